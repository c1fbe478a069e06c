"""Fixing files on disk. A text search stands in for the rules, so that any repair can be tried."""

import re

import pytest

from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.repair import Repair, Replace
from smellscan.core.result import ScanResult
from smellscan.facts.source import source_lines
from smellscan.fixes.project import fix_project
from smellscan.fixes.text import Text


def searcher(root, renames, *, safe=True, afterwards=lambda: None):
    """A scan in which each pattern of `renames` is a rule."""

    def scan(unsaved):
        files = {path.name: source_lines(path.read_bytes()) for path in root.glob("*.py")}
        files |= {name: Text(source).lines for name, source in unsaved.items()}
        findings = []
        for name, lines in sorted(files.items()):
            for number, line in enumerate(lines, 1):
                for pattern, new in renames.items():
                    for match in re.finditer(pattern, line):
                        at = Location(name, number, match.start() + 1, number, match.end() + 1)
                        repair = Repair("rename", (Replace(at, match.expand(new)),), safe)
                        finding = Finding(
                            rule=pattern, level=Level.ERROR, message="", location=at, repair=repair
                        )
                        findings.append(finding)
        afterwards()
        return ScanResult(
            root=root,
            findings=tuple(findings),
            rules=(),
            environment="",
            line_counts={},
            source_lines=files.__getitem__,
        )

    return scan


@pytest.mark.parametrize(
    "data",
    [
        b"x  =  old   # kept\n\n\n",
        b"\xef\xbb\xbfold = '\xf0\x9f\x98\x80', old\r\n",
        b"# coding: latin-1\nx = '\xe9', old\n",
        "# coding: shift_jis\nx = '日本', old\n".encode("shift_jis"),
        b"a = 1\r\nb = old\rc = old\n\x0cd = old",
    ],
)
def test_every_other_byte_and_the_mode_are_kept(tmp_path, data):
    file = tmp_path / "a.py"
    file.write_bytes(data)
    file.chmod(0o751)
    outcome = fix_project(searcher(tmp_path, {"old": "newer"}))
    assert file.read_bytes() == data.replace(b"old", b"newer")
    assert file.stat().st_mode & 0o777 == 0o751
    assert outcome.result.findings == ()
    assert list(tmp_path.iterdir()) == [file]


def test_unsafe_repairs_wait_to_be_asked_for(tmp_path):
    (tmp_path / "a.py").write_text("old\n")
    scan = searcher(tmp_path, {"old": "new"}, safe=False)
    assert len(fix_project(scan).result.findings) == 1
    assert fix_project(scan, unsafe=True).notices == ("fixed 1 finding in 1 file",)


def test_overlapping_repairs_land_in_turn_and_a_second_run_changes_nothing(tmp_path):
    file = tmp_path / "a.py"
    file.write_text("x = outer(inner)\n")
    scan = searcher(tmp_path, {r"outer\((\w+)\)": r"[\1]", "inner": "1"})
    assert fix_project(scan).notices == ("fixed 2 findings in 1 file",)
    assert file.read_text() == "x = [1]\n"
    written = file.stat()
    assert fix_project(scan).notices == ()
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)


def test_repair_that_never_cures_its_finding_is_undone(tmp_path):
    file = tmp_path / "a.py"
    file.write_text("x = delay\ny = old\n")
    outcome = fix_project(searcher(tmp_path, {"delay": "delay / 1000", "old": "new"}))
    assert file.read_text() == "x = delay\ny = new\n"
    assert outcome.notices == (
        "fixed 1 finding in 1 file",
        "a.py: undid the fixes for delay: the finding kept coming back",
    )


def test_result_that_does_not_parse_is_never_written(tmp_path):
    (tmp_path / "a.py").write_text("x = old\n")
    outcome = fix_project(searcher(tmp_path, {"old": "new("}))
    assert (tmp_path / "a.py").read_text() == "x = old\n"
    assert outcome.notices == ("a.py:1: did not fix old: the result would not be valid Python",)


def test_file_that_changed_after_the_scan_is_left_alone(tmp_path):
    file = tmp_path / "a.py"
    file.write_text("x = old\n")
    scan = searcher(tmp_path, {"old": "new"}, afterwards=lambda: file.write_text("x = own\n"))
    assert fix_project(scan).notices == ("a.py: left alone: it changed after the scan",)
    assert file.read_text() == "x = own\n"


def test_files_that_cannot_be_fixed_are_named_and_the_rest_are_fixed(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    (tmp_path / "outside.py").write_text("old\n")
    (root / "link.py").symlink_to(tmp_path / "outside.py")
    (root / "locked.py").write_text("old\n")
    (root / "locked.py").chmod(0o444)
    (root / "narrow.py").write_text("# coding: ascii\nold\n")
    (root / "plain.py").write_text("old\n")
    assert fix_project(searcher(root, {"old": "né"})).notices == (
        "fixed 1 finding in 1 file",
        "link.py: left alone: it is a link to a file outside the project",
        "locked.py: left alone: it is read-only",
        "narrow.py: left alone: the result cannot be written as ascii",
    )
    assert (tmp_path / "outside.py").read_text() == "old\n"


def test_failure_to_reach_a_file_is_a_failure(tmp_path):
    file = tmp_path / "a.py"
    file.write_text("old\n")
    outcome = fix_project(searcher(tmp_path, {"old": "new"}, afterwards=file.unlink))
    assert outcome.has_failed
    assert outcome.notices == ("a.py: left alone: No such file or directory",)
