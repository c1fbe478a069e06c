"""Every rule has its module, its page and its fixtures, and the page's examples are true."""

import pkgutil
import re
from importlib import import_module
from textwrap import dedent

import pytest
from support import (
    REPOSITORY,
    expected_exemptions,
    expected_lines,
    read_project,
    scan_change,
    scan_project,
    write_project,
)

import smellscan
from smellscan.core.exemption import Reason
from smellscan.engine.run.catalogue import builtin_modules, catalogue, describe

RULES = {
    name: rule
    for name, rule in catalogue().rules.items()
    if rule.__module__.startswith("smellscan.rules.")
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_LINE = re.compile(r"# file: (\S+)\n")


def example_projects(page, heading):
    """A section's named blocks make one project. Each other Python block is a project itself."""
    section = re.search(rf"^## {heading}\n((?:```.*?\n```|.)*?)(?=^## |\Z)", page, re.M | re.S)
    assert section, f"the page has no `## {heading}`"
    named, projects = {}, []
    for language, block in FENCE.findall(section[1]):
        if header := FILE_LINE.match(block):
            named[header[1]] = dedent(block[header.end() :])
        elif language == "python":
            projects.append({"example.py": block})
    projects = [named | project for project in projects] or [named]
    assert all(projects), f"`## {heading}` has no example"
    return projects


def findings_in(files, rule, folder):
    select = [] if rule in ("unused-suppression", "loosened-gate") else [rule]
    if any(path.startswith("after/") for path in files):
        before, after = (
            {path.removeprefix(side): text for path, text in files.items() if path.startswith(side)}
            for side in ("before/", "after/")
        )
        result = scan_change(folder, before, after, select)
    else:
        result = scan_project(write_project(folder, files), select)
    if rule != "syntax-error":
        errors = scan_project(folder, ["syntax-error"], may_be_empty=True).findings
        assert not errors, "the example does not parse"
    return [f"{one.location}: {one.message}" for one in result.findings if one.rule == rule]


@pytest.mark.parametrize("rule", RULES)
def test_bad_example_draws_the_rule(rule, tmp_path):
    for number, files in enumerate(example_projects(describe(RULES[rule]).page, "Bad")):
        assert findings_in(files, rule, tmp_path / f"bad{number}")


@pytest.mark.parametrize("rule", RULES)
def test_good_example_does_not(rule, tmp_path):
    for number, files in enumerate(example_projects(describe(RULES[rule]).page, "Good")):
        assert findings_in(files, rule, tmp_path / f"good{number}") == []


@pytest.mark.parametrize("rule", RULES)
def test_rule_has_its_module_page_and_fixtures(rule):
    family, info = RULES[rule].family, describe(RULES[rule])
    assert RULES[rule].__module__ == f"smellscan.rules.{family}.{rule.replace('-', '_')}"
    assert (REPOSITORY / "rules" / family / f"{rule}.md").is_file()
    assert info.page.startswith(f"# {rule}\n\n")
    assert info.summary.endswith(".")
    for option in RULES[rule].options_type.__struct_encode_fields__:
        assert option in info.page.partition("\n## Options\n")[2]
    files = read_project(REPOSITORY / "fixtures" / family / rule)
    assert expected_lines(files, rule)
    assert bool(expected_lines(files, rule, "preview")) == ("\n## In preview\n" in info.page)


def reasons_on_page(rule):
    section = describe(RULES[rule]).page.partition("\n## Exemptions\n")[2].partition("\n## ")[0]
    return set(re.findall(r"^\| `([\w-]+)` \|", section, re.MULTILINE))


@pytest.mark.parametrize("rule", RULES)
def test_page_gives_the_reason_for_each_exemption_that_a_fixture_pins(rule):
    files = read_project(REPOSITORY / "fixtures" / RULES[rule].family / rule)
    assert reasons_on_page(rule) == {reason for _, _, reason in expected_exemptions(files)}


def test_every_exemption_in_the_code_is_on_a_page():
    for module in pkgutil.walk_packages(smellscan.__path__, "smellscan."):
        if module.name != "smellscan.__main__":
            import_module(module.name)  # some are imported only when a scan needs them
    in_code = {reason.value for group in Reason.__subclasses__() for reason in group}
    assert in_code == {reason for rule in RULES for reason in reasons_on_page(rule)}


def test_every_module_page_and_fixture_folder_belongs_to_a_rule():
    assert catalogue().failures == []
    assert sorted(builtin_modules()) == sorted(rule.__module__ for rule in RULES.values())
    names = {f"{rule.family}/{name}" for name, rule in RULES.items()}
    pages = (REPOSITORY / "rules").glob("*/*.md")
    assert {f"{page.parent.name}/{page.stem}" for page in pages} == names
    families = {rule.family for rule in RULES.values()}
    folders = [one for family in families for one in (REPOSITORY / "fixtures" / family).iterdir()]
    assert {f"{one.parent.name}/{one.name}" for one in folders} == names
