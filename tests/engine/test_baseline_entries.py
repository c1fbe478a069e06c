"""A baseline's entries outlast new releases, and scans that cannot see everything."""

import json

import pytest
from msgspec.structs import replace
from support import (
    REPOSITORY,
    commit_all,
    git,
    make_environment,
    make_scanner,
    places,
    read_project,
    run_smellscan,
    scan_project,
    write_project,
)

from smellscan.engine.findings import assembly

BASELINE = ".smellscan-baseline.json"
# Version 0.1.0 wrote its baseline. Never write that again: users' files are not rewritten either.
RELEASED = read_project(REPOSITORY / "fixtures/released-baseline")
ENTRIES = json.loads(RELEASED[BASELINE])["findings"]
RULES = sorted({entry["rule"] for entry in ENTRIES})
FAULT = "import json\n\njson.parse(1)\n"


@pytest.fixture
def reword(monkeypatch):
    real = assembly.with_fingerprints

    def reworded(findings):
        return real([replace(one, message=f"Now `{one.rule}` says this") for one in findings])

    return lambda: monkeypatch.setattr(assembly, "with_fingerprints", reworded)


def test_a_baseline_of_the_first_release_hides_the_same_findings(tmp_path, reword):
    write_project(tmp_path, RELEASED)
    assert len(RULES) >= 20
    for _ in ("as they are", "reworded"):
        result = scan_project(tmp_path, RULES)
        assert (places(result), result.baselined) == ([], len(ENTRIES))
        reword()
    update = make_scanner(tmp_path, RULES).write_baseline(prune=True)
    assert (update.entries, update.removed) == (len(ENTRIES), 0)


def test_an_old_entry_hides_no_new_finding(tmp_path, reword):
    edits = {
        "unknown_key.py": (b'"word_count"]', b'"line_count"]'),
        "calls.py": (b"    time.sleep(delay_ms)\n", b"    time.sleep(delay_ms)\n" * 2),
    }
    write_project(tmp_path, RELEASED | {at: RELEASED[at].replace(*edits[at]) for at in edits})
    reword()
    found = [rule for _, _, rule in places(scan_project(tmp_path, RULES))]
    assert found == ["unit-mismatch", "unknown-key"]


def test_another_defect_on_an_unchanged_line_is_new(tmp_path, reword):
    source = "def sizes():\n    return {%r: 1}\n\nprint(sizes()['wide'], sizes()['tall'])\n"
    make_scanner(write_project(tmp_path, {"a.py": source % "wide"})).write_baseline()
    reword()
    assert scan_project(tmp_path).baselined == 1
    result = scan_project(write_project(tmp_path, {"a.py": source % "tall"}))
    assert places(result) == [("a.py", 4, "unknown-key")]


def test_pruning_keeps_what_could_not_be_checked(tmp_path):
    package = {"acme.py": "def real(): ...\n", "acme-1.dist-info/RECORD": "acme.py,,"}
    full, bare = make_environment(tmp_path / "full", package), make_environment(tmp_path / "bare")
    files = {
        "requirements.txt": "acme\n",
        "direct.py": "import acme\n\nacme.invented()\n",
        "indirect.py": "from direct import acme\n\nacme.imagined()\n",
        "mended.py": FAULT,
        "plain.py": FAULT,
        "sub/deep.py": FAULT,
    }
    project = write_project(tmp_path / "project", files)

    def paths_after(*options):
        done = run_smellscan("baseline", *options, cwd=project)
        assert done.returncode == 0, done.stderr
        return [entry["path"] for entry in json.loads((project / BASELINE).read_text())["findings"]]

    assert paths_after("--python", full) == list(files)[1:]
    commit_all(write_project(project, {"mended.py": ""}))
    rest = ["direct.py", "indirect.py", "plain.py", "sub/deep.py"]
    assert paths_after("--python", bare) == rest
    assert paths_after("--prune", "--python", full, "--exclude", "sub") == rest
    write_project(project, {"plain.py": FAULT + "def (\n"})
    assert paths_after("--prune", "--python", full) == rest
    git(project, "checkout", "plain.py")
    git(project, "sparse-checkout", "set", "other")
    assert paths_after("--prune", "--python", full) == rest
    git(project, "sparse-checkout", "disable")
    write_project(project, {"sub/deep.py": None})
    assert paths_after("--prune", "--python", full) == rest[:-1]


def test_pruning_keeps_the_entries_of_a_rule_that_stopped(tmp_path, monkeypatch):
    source = "import time\ndef f(delay_ms):\n    a = delay_ms\n    b = a\n    time.sleep(b)\n"
    write_project(tmp_path, {"a.py": source})
    assert make_scanner(tmp_path).write_baseline().entries == 1
    monkeypatch.setattr("smellscan.rules.units._inference.inference._MAX_STEPS", 2)
    update = make_scanner(tmp_path, use_cache=False).write_baseline(prune=True)
    assert places(update.result) == [("a.py", 1, "unchecked-code")]
    assert (update.entries, update.removed) == (1, 0)


@pytest.mark.parametrize("path", ["run", "build/lib/a.py"])
def test_a_file_that_is_scanned_only_when_named_keeps_its_entries(tmp_path, path):
    write_project(tmp_path, {"setup.cfg": "", "a.py": "", path: "#!/usr/bin/python\n" + FAULT})
    assert "1 added" in run_smellscan("baseline", path, cwd=tmp_path).stdout
    assert "0 removed" in run_smellscan("baseline", "--prune", cwd=tmp_path).stdout
    (tmp_path / path).unlink()
    assert "1 removed" in run_smellscan("baseline", "--prune", cwd=tmp_path).stdout
