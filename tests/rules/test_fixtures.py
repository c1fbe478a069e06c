"""Each `fixtures/FAMILY/RULE/CASE` draws its rule on exactly the lines marked `# expect: RULE`.

It spares exactly those marked `# exempt: REASON`, so a failed look-up cannot pass for an exemption.
A line marked `# preview: RULE` draws a note when the rule is named, and nothing by default.
"""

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

from smellscan.core.exemption import PREVIEW
from smellscan.engine.run.catalogue import catalogue, describe

FIXTURES = REPOSITORY / "fixtures"
CASES = [
    case
    for case in sorted(FIXTURES.glob("*/*/*"))
    if (REPOSITORY / "smellscan" / "rules" / case.parent.parent.name).is_dir()
    and (case.suffix == ".py" or (case.is_dir() and case.name != "__pycache__"))
]


def spared_by(rule, result):
    own = [one for one in result.exemptions if one.rule == rule]
    return sorted({(one.location.path, one.location.line, one.reason) for one in own})


def scan_by_default(project, family, rule):
    """Runs one rule without naming it."""
    others = [name for name, it in catalogue().rules.items() if it.family == family]
    others.remove(rule)
    return scan_project(project, [family], settings={"ignore": others})


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_case(case, tmp_path):
    rule, project = case.parent.name, tmp_path / "project"
    select = [] if rule in ("unused-suppression", "loosened-gate") else [rule]  # these judge others
    if (case / "after").is_dir():
        files = read_project(case / "after")
        result = scan_change(project, read_project(case / "before"), files, select)
    else:
        files = read_project(case)
        result = scan_project(write_project(project, files), select)

    findings = [one for one in result.findings if one.rule == rule]
    found = sorted({(one.location.path, one.location.line) for one in findings})
    listing = "\n".join(f"{one.location}: {one.message}" for one in findings)
    sure, tentative = expected_lines(files, rule), expected_lines(files, rule, "preview")
    assert found == sorted(sure + tentative), listing
    assert spared_by(rule, result) == expected_exemptions(files)
    if "\n## In preview\n" in describe(catalogue().rules[rule]).page:
        default = scan_by_default(project, case.parent.parent.name, rule)
        shown = [one for one in default.findings if one.rule == rule]
        assert sorted({(one.location.path, one.location.line) for one in shown}) == sure
        assert {one.level for one in findings if one not in shown} <= {"note"}
        withheld = [(path, line) for path, line, why in spared_by(rule, default) if why == PREVIEW]
        assert withheld == tentative
    for finding in findings:
        assert finding.message and not finding.message.endswith("."), listing
        assert "\n" not in finding.message + finding.reproduce, listing
    if rule != "syntax-error":
        errors = scan_project(project, ["syntax-error"], may_be_empty=True).findings
        assert not errors, "the case does not parse"
