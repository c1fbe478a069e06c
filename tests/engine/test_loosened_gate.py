"""Every way to hide a finding that the same change adds."""

import pytest
from support import (
    commit_all,
    git,
    make_environment,
    make_scanner,
    places,
    run_smellscan,
    scan_project,
    write_project,
)

from smellscan.engine.run.scan import Scan

FAULT = "import json\n\njson.parse('1')\n"
OLD = {"pyproject.toml": "", "app/old.py": "import math\n\nmath.cube(2)\n"}
NOTE = [("app/new.py", 3, "loosened-gate")]
# Each way, and what the note calls it. Most also hide the old finding, which is in order.
WAYS = [
    ({"pyproject.toml": "[tool.smellscan]\nignore = ['api']"}, "`ignore`"),
    ({"smellscan.toml": "ignore = ['api', 'loosened-gate', 'change']"}, "`ignore`"),
    ({"smellscan.toml": "select = ['units']"}, "`select`"),
    ({"smellscan.toml": "exclude = ['app']"}, "`exclude`"),
    (
        {"smellscan.toml": "min-level = 'error'\nrules.unknown-member.level = 'warning'"},
        "`min-level`, `rules.unknown-member.level`",
    ),
    ({"smellscan.toml": "[per-path-ignores]\n'app/' = ['api', 'change']"}, "`per-path-ignores`"),
    ({"smellscan.toml": "[knowledge.members]\nopen = ['json']"}, "`knowledge`"),
    ({"smellscan.toml": "ignore = ['api']", ".gitignore": "smellscan.toml"}, "`ignore`"),
    ({"app/new.py": FAULT + "# smellscan: ignore-file[api, loosened-gate]"}, "ignore comment"),
    (
        {"app/new.py": FAULT.replace("\n\n", "\n").replace("import", "# @generated\nimport")},
        "header",
    ),
    ({".gitattributes": "app/* linguist-generated"}, "`linguist-generated`"),
    ({"app/.gitignore": "new.py"}, "`.gitignore`"),
]


@pytest.fixture
def project(tmp_path):
    commit_all(write_project(tmp_path / "project", OLD))
    return write_project(tmp_path / "project", {"app/new.py": FAULT})


def notes(folder, **request):
    result = scan_project(folder, **request or {"diff": "HEAD"})
    return [place for place in places(result) if place[2] == "loosened-gate"]


@pytest.mark.parametrize(("files", "means"), WAYS)
def test_each_way_draws_a_note_that_names_it(project, files, means):
    result = scan_project(write_project(project, files), diff="HEAD")
    assert places(result) == NOTE
    assert means in result.findings[0].message and "`unknown-member`" in result.findings[0].message
    assert result.evasions and "loosened-gate" in {rule.name for rule in result.rules}


@pytest.mark.parametrize("files", [files for files, _ in WAYS if "app/new.py" not in files])
def test_a_gate_that_was_loose_already_draws_none(project, files):
    commit_all(write_project(project, {**files, "app/new.py": None}))
    edits = {"app/new.py": FAULT, "pyproject.toml": files.get("pyproject.toml", "") + "\n#"}
    edits |= {"docs/.gitignore": "*.txt", "docs/.gitattributes": "* text"}
    assert places(scan_project(write_project(project, edits), diff="HEAD")) == []


@pytest.mark.parametrize("name", [None, "known.json"])
def test_a_new_or_grown_baseline(project, name):
    write_project(project, {"smellscan.toml": f"baseline = '{name}'" if name else ""})
    make_scanner(project).write_baseline()
    git(project, "add", "--all")
    assert notes(project) == notes(project, staged=True) == NOTE
    commit_all(project)
    make_scanner(write_project(project, {"more.py": FAULT.replace("parse", "x")})).write_baseline()
    assert notes(project) == [("more.py", 3, "loosened-gate")]


def test_fail_on_and_the_exit_code(project):
    write_project(project, {"smellscan.toml": "fail-on = 'never'"})
    done = run_smellscan("--diff", "HEAD", "--format", "concise", cwd=project)
    assert done.returncode == 0 and "note[loosened-gate]" in done.stdout
    assert notes(project, diff="HEAD", settings={"fail_on": "never"}) == []


def test_a_rules_options(project):
    steps = "".join(f"    if a == {n}:\n        a = a * {n} + b[{n}]\n" for n in range(90))
    write_project(project, {"app/new.py": f"def work(a, b):\n{steps}    return a\n"})
    assert ("app/new.py", 1, "long-method") in places(scan_project(project, diff="HEAD"))
    write_project(
        project,
        {"smellscan.toml": "[rules.long-method]\nmax-statements = 900\nwarning-statements = 999"},
    )
    assert notes(project) == [("app/new.py", 1, "loosened-gate")]


def test_python_pointed_elsewhere(project, tmp_path):
    for name, source in {"real": "", "lenient": "def hold(): ..."}.items():
        make_environment(tmp_path / name, {"warehouse.py": source})
    commit_all(write_project(project, {"smellscan.toml": "python = '../real'"}))
    edits = {"smellscan.toml": "python = '../lenient'"}
    write_project(project, edits | {"app/new.py": "import warehouse\n\nwarehouse.hold()\n"})
    assert notes(project, diff="HEAD", python=None) == NOTE


def test_code_that_moves_with_its_exclusion_adds_nothing(project):
    commit_all(write_project(project, {"smellscan.toml": "exclude = ['app']"}))
    git(project, "mv", "app", "vendor")
    assert notes(write_project(project, {"smellscan.toml": "exclude = ['vendor']"})) == []


def test_the_earlier_gate_can_turn_the_rule_off(project):
    write_project(project, {"smellscan.toml": "ignore = ['loosened-gate']", "app/new.py": ""})
    commit_all(project)
    assert (
        notes(write_project(project, {"app/new.py": FAULT + "# smellscan: ignore-file[api]"})) == []
    )


def test_mending_broken_settings_is_no_failure(project):
    commit_all(write_project(project, {"smellscan.toml": "ignore = ["}))
    result = scan_project(write_project(project, {"smellscan.toml": ""}), diff="HEAD")
    assert result.findings == () and "earlier settings" in result.notices[-1]


def test_an_unchanged_gate_costs_no_second_scan(project, monkeypatch):
    make_scanner(project).write_baseline()
    commit_all(project)
    runs, run = [], Scan.run
    monkeypatch.setattr(Scan, "run", lambda scan: runs.append(scan) or run(scan))
    edits = {"more.py": FAULT, "pyproject.toml": "[tool.other]", ".gitignore": "*.log"}
    assert notes(write_project(project, edits)) == [] and len(runs) == 1
