"""Only what is new: the baseline, `--diff` and the staged changes."""

import ast
import json
import re

import pytest
from support import (
    REPOSITORY,
    commit_all,
    git,
    make_scanner,
    places,
    read_project,
    scan_project,
    write_project,
)

from smellscan import Level, UsageError

pytestmark = pytest.mark.usefixtures("sample_rules")

RULES = ["sample"]
BASELINE = ".smellscan-baseline.json"
OLD = {
    "app.py": "from shop import price\n\ndef run():\n    print('start', price)\n",
    "shop.py": "price = 1\n",
}
# Each edit, and the findings that it adds.
EDITS = {
    "nothing": ({}, []),
    "moved lines": ({"app.py": "#\n\n" + OLD["app.py"]}, []),
    "reformatted": (
        {"app.py": 'from shop import price\ndef run():\n  print(\n    "start",\n    price,\n  )\n'},
        [],
    ),
    "renamed file": ({"app.py": None, "main/cli.py": OLD["app.py"]}, []),
    "renamed function": ({"app.py": OLD["app.py"].replace("run", "go")}, []),
    "copied file": ({"a.py": OLD["app.py"]}, [("a.py", 4, "sample-print")]),
    "second copy above": (
        {"app.py": OLD["app.py"].replace("run():", "run():\n    print('first')")},
        [("app.py", 4, "sample-print")],
    ),
    "caused elsewhere": ({"shop.py": "cost = 1\n"}, [("app.py", 1, "sample-import")]),
}


def new(folder, **request):
    return places(scan_project(folder, RULES, **request))


@pytest.mark.parametrize(("edit", "expected"), EDITS.values(), ids=EDITS)
def test_baseline_shows_only_what_an_edit_adds(tmp_path, edit, expected):
    make_scanner(write_project(tmp_path, OLD), RULES).write_baseline()
    result = scan_project(write_project(tmp_path, edit), RULES)
    assert (places(result), result.baselined) == (expected, 1)


@pytest.mark.parametrize(("edit", "expected"), EDITS.values(), ids=EDITS)
def test_diff_shows_only_what_an_edit_adds(tmp_path, edit, expected):
    commit_all(write_project(tmp_path, OLD))
    git(tmp_path, "switch", "--quiet", "--create", "feature")
    write_project(tmp_path, edit)
    status = git(tmp_path, "status", "--porcelain")
    assert new(tmp_path, diff="main") == expected
    assert git(tmp_path, "status", "--porcelain") == status
    commit_all(tmp_path)
    assert new(tmp_path, diff="main") == expected


def test_fingerprints_survive_moved_lines_and_tell_copies_apart(tmp_path):
    source = "class A:\n    def run(self):\n        print(1)\n        print(1)\n"
    before = scan_project(write_project(tmp_path, {"a.py": source}), RULES).findings
    after = scan_project(write_project(tmp_path, {"a.py": "#\n" + source}), RULES).findings
    assert [one.symbol for one in before] == ["A.run", "A.run"]
    assert [one.fingerprint for one in before] == [one.fingerprint for one in after]
    assert before[0].fingerprint != before[1].fingerprint


def test_real_findings_survive_reformatting_and_a_renamed_package(tmp_path):
    demo = {
        path: data.decode() for path, data in read_project(REPOSITORY / "fixtures/demo").items()
    }
    update = make_scanner(write_project(tmp_path, demo)).write_baseline()
    moved = {
        path.replace("shop/", "store/"): ast.unparse(ast.parse(re.sub(r"\bshop\b", "store", text)))
        for path, text in demo.items()
        if path.startswith("shop/") and path.endswith(".py")
    }
    gone = dict.fromkeys(path.replace("store/", "shop/") for path in moved)
    result = scan_project(write_project(tmp_path, gone | moved))
    assert (places(result), result.baselined) == ([], update.entries)
    assert update.entries > 5


def test_one_more_copy_of_a_duplicate_is_new(tmp_path):
    steps = "".join(f"    total = step{n}(total, order.part{n}, rate={n})\n" for n in range(12))
    source = (
        f"def settle(order, total):\n    if not order:\n        return 0\n{steps}    return total\n"
    )
    scanner = make_scanner(
        write_project(tmp_path, {"a.py": source, "b.py": source}), ["duplicate-logic"]
    )
    assert scanner.write_baseline().entries == 1
    write_project(tmp_path, {"c.py": source})
    scanner.write_baseline(prune=True)
    assert len(scanner.scan().findings) == 1
    scanner.write_baseline()
    write_project(tmp_path, {"c.py": None})
    assert (scanner.scan().findings, scanner.scan().baselined) == ((), 1)


def test_pruning_drops_mended_entries_and_adds_none(tmp_path):
    scanner = make_scanner(write_project(tmp_path, {"a.py": "print()", "b.py": "print()"}), RULES)
    assert scanner.write_baseline().added == 2
    write_project(tmp_path, {"a.py": "", "c.py": "print()"})
    update = scanner.write_baseline(prune=True)
    assert (update.entries, update.added, update.removed) == (1, 0, 1)
    assert new(tmp_path) == [("c.py", 1, "sample-print")]


def test_a_partial_baseline_keeps_the_other_entries(tmp_path):
    make_scanner(write_project(tmp_path, {"a.py": "print()"}), RULES).write_baseline()
    write_project(tmp_path, {"b.py": "print()", "c.py": "print()"})
    make_scanner(tmp_path, RULES).write_baseline([tmp_path / "b.py"])
    make_scanner(tmp_path, ["meta"]).write_baseline()
    assert new(tmp_path) == [("c.py", 1, "sample-print")]


def test_baselines_from_two_branches_merge(tmp_path):
    scanner = make_scanner(write_project(tmp_path, {f"{n}.py": "print()" for n in "bdf"}), RULES)
    scanner.write_baseline()
    start = commit_all(tmp_path)
    for branch in "cg":
        git(tmp_path, "switch", "--quiet", "--create", branch, start)
        write_project(tmp_path, {f"{branch}.py": "print()"})
        scanner.write_baseline()
        commit_all(tmp_path)
    git(tmp_path, "merge", "--quiet", "--no-edit", "c")
    entries = json.loads((tmp_path / BASELINE).read_text())["findings"]
    assert [entry["path"] for entry in entries] == [f"{name}.py" for name in "bcdfg"]
    assert new(tmp_path) == []


def test_a_baseline_saved_on_windows_is_read(tmp_path):
    make_scanner(write_project(tmp_path, {"é.py": "print()"}), RULES).write_baseline()
    saved = b"\xef\xbb\xbf" + (tmp_path / BASELINE).read_bytes().replace(b"\n", b"\r\n")
    assert new(write_project(tmp_path, {BASELINE: saved})) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"version": 1, "findings": [', "damaged"),
        (b'{"version": 1, "findings": [{"path": 3}]}', "damaged"),
        (b'{"version": 1, "findings": [\n<<<<<<< HEAD\n]}', "merge conflict"),
        (b'{"version": 2, "other": {}}', "format 2 is newer"),
        (b"\x80", "not UTF-8"),
    ],
)
def test_a_bad_baseline_is_refused_and_left_alone(tmp_path, content, cause):
    scanner = make_scanner(write_project(tmp_path, {**OLD, BASELINE: content}), RULES)
    for action in (scanner.scan, scanner.write_baseline):
        with pytest.raises(UsageError, match=f"{BASELINE}: .*{cause}"):
            action()
    assert (tmp_path / BASELINE).read_bytes() == content


def test_diff_is_against_the_merge_base(tmp_path):
    start = commit_all(write_project(tmp_path, OLD))
    commit_all(write_project(tmp_path, {"app.py": ""}))
    git(tmp_path, "switch", "--quiet", "--create", "feature", start)
    assert new(tmp_path, diff="main") == []


def test_diff_in_a_subfolder_of_a_linked_worktree(tmp_path):
    commit_all(write_project(tmp_path / "main", {f"svc/{path}": OLD[path] for path in OLD}))
    git(tmp_path / "main", "worktree", "add", "--quiet", tmp_path / "linked")
    project = write_project(tmp_path / "linked/svc", {"shop.py": ""})
    assert new(project, diff="main") == [("app.py", 1, "sample-import")]


def test_ignored_files_are_in_both_versions(tmp_path):
    write_project(
        tmp_path, {".gitignore": "local.py", "local.py": "", "a.py": "from local import x"}
    )
    commit_all(tmp_path)
    assert new(tmp_path) == [("a.py", 1, "sample-import")]
    assert new(tmp_path, diff="HEAD") == []


def test_a_change_finding_replaces_the_plain_one(tmp_path):
    commit_all(write_project(tmp_path, {"legacy.py": "", "gone.txt": "", "same.txt": "a\n"}))
    assert new(tmp_path, diff="HEAD") == []
    edits = {"legacy.py": "A = 1", "gone.txt": None, "new.md": "", "same.txt": b"a\r\n"}
    (finding,) = scan_project(write_project(tmp_path, edits), RULES, diff="HEAD").findings
    assert (finding.level, finding.message) == (Level.ERROR, "Edited: gone.txt legacy.py new.md")


def test_added_suppressions_are_told_apart_from_old_ones(tmp_path):
    old = "print(1)  # smellscan: ignore[sample-print] old\n"
    commit_all(write_project(tmp_path, {"a.py": old}))
    write_project(tmp_path, {"a.py": "print(2)  # smellscan: ignore[sample-print] new\n" + old})
    assert new(tmp_path, diff="HEAD") == [("a.py", 1, "loosened-gate")]


def test_diff_says_what_to_do_when_it_cannot_compare(tmp_path):
    origin = write_project(tmp_path / "origin", OLD)
    with pytest.raises(UsageError, match="not in a git repository"):
        new(origin, diff="main")
    commit_all(origin)
    commit_all(origin)
    for revision in ("nope", "--output=x", ""):
        with pytest.raises(UsageError, match=r"no revision.*git fetch"):
            new(origin, diff=revision)
    git(tmp_path, "clone", "--quiet", "--depth=1", origin.as_uri(), "shallow")
    with pytest.raises(UsageError, match=r"shallow.*--unshallow.*fetch-depth"):
        new(tmp_path / "shallow", diff="HEAD~1")


def test_staged_mode_sees_the_index_and_nothing_else(tmp_path):
    commit_all(write_project(tmp_path, OLD))
    assert new(tmp_path, staged=True) == []
    git(write_project(tmp_path, {"shop.py": ""}), "add", "shop.py")
    write_project(tmp_path, {"shop.py": "price = 1\nprint()\n", "untracked.py": "print()"})
    assert new(tmp_path, staged=True) == [("app.py", 1, "sample-import")]


def test_staged_mode_before_the_first_commit(tmp_path):
    git(write_project(tmp_path, OLD), "init", "--quiet")
    git(tmp_path, "add", "--all")
    assert new(tmp_path, staged=True) == [("app.py", 4, "sample-print")]


def test_a_merge_is_not_blamed_for_the_other_branch(tmp_path):
    start = commit_all(write_project(tmp_path, OLD))
    commit_all(write_project(tmp_path, {"theirs.py": "print()"}))
    git(tmp_path, "switch", "--quiet", "--create", "feature", start)
    commit_all(write_project(tmp_path, {"ours.py": "print()"}))
    git(tmp_path, "merge", "--quiet", "--no-commit", "main")
    git(write_project(tmp_path, {"during.py": "print()"}), "add", "during.py")
    assert new(tmp_path, staged=True) == [("during.py", 1, "sample-print")]
