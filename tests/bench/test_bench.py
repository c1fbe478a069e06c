"""The benchmark's arithmetic, and its commands on a corpus of one small project."""

import subprocess
import sys

import pytest
from support import REPOSITORY, make_environment, write_project

from bench.compare import differences
from bench.field_tables import Verdict
from bench.precision import Spot, report_precision, report_regressions, sample
from bench.scanning import Found, Place


def found(line, level="warning", message="wrong"):
    return Found(Place("a.py", line, 1), "some-rule", level, message)


def test_differences_tell_gone_new_and_reworded_apart():
    old, new = [found(1), found(2), found(3)], [found(1), found(3, message="worse"), found(4)]
    signs = [(one.location.line, sign) for one, sign in differences(old, new)]
    assert signs == [(2, "-"), (3, "~"), (4, "+")]


def spot(line):
    return Spot("acme/shop", "abcdef0", "some-rule", "a.py", line)


def verdict(line, word, level="warning", cause="why"):
    return Verdict("acme/shop", "abcdef0", "some-rule", level, "a.py", line, word, cause)


def test_a_sample_is_seeded_and_mostly_survives_a_change():
    spots = [spot(line) for line in range(200)]
    drawn = sample(spots, 30, 0)
    assert len(drawn) == 30
    assert drawn == sample(spots[::-1], 30, 0) != sample(spots, 30, 1)
    assert set(drawn[1:]) < set(sample(set(spots) - {drawn[0]}, 30, 0))


@pytest.mark.parametrize(
    ("level", "is_met", "row"),
    [
        ("warning", True, "|warning|11|10|9|90%|90%|met|"),
        ("error", False, "|error|11|2|1|50%|97%|"),
    ],
)
def test_errors_count_by_cause_and_warnings_one_by_one(capsys, level, is_met, row):
    verdicts = {spot(line): verdict(line, "right") for line in range(9)}
    verdicts[spot(9)] = verdict(9, "false", cause="another")
    findings = {spot(line): found(line, level) for line in range(11)}
    assert report_precision(findings, verdicts) is is_met
    assert f"\n{row}" in capsys.readouterr().out.replace(" ", "")


@pytest.mark.parametrize(
    ("word", "then", "now", "printed", "is_well"),
    [
        ("right", "error", "note", "Still", True),
        ("right", "note", None, "lost", False),
        ("false", "error", None, "Still", True),
        ("false", "error", "warning", "false", False),
        ("false", "warning", "error", "false", False),
        ("false", "warning", "warning", "false", True),
        ("meant", "error", "error", "meant", True),
        ("meant", "error", "warning", "Still", True),
    ],
)
def test_what_counts_as_a_regression(capsys, word, then, now, printed, is_well):
    findings = {spot(1): found(1, now)} if now else {}
    assert report_regressions(findings, {spot(1): verdict(1, word, then)}) is is_well
    assert capsys.readouterr().out.split()[0] == printed


def test_a_right_finding_that_went_to_preview_is_named_and_no_regression(capsys):
    assert report_regressions({}, {spot(1): verdict(1, "right", "note")}, {spot(1)})
    assert capsys.readouterr().out.startswith("only in preview: note")


@pytest.fixture
def bench(tmp_path):
    files = {"requirements.txt": "", "flask/__init__.py": "def (\n" + "\n" * 99}
    write_project(tmp_path / "src" / "flask", files)
    environment = make_environment(tmp_path / "envs" / "flask")

    def run(*arguments):
        places = ["--corpus", tmp_path, "--libraries", environment]
        command = [sys.executable, "-m", "bench", *places, *arguments, "--release", "flask"]
        done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_scan_counts_findings_by_rule(bench):
    output = bench("scan")
    assert "|syntax-error|error|0|1|" in output.replace(" ", "")
    assert "100 lines: 1 errors, 0.00 warnings per 10,000 lines" in output


def test_recall_draws_private_members_apart(bench, tmp_path):
    code = """
        import json

        def save():
            json.dumps(1)

        def load(source):
            source._read(1)

        def close(source):
            source._close(1)
    """
    write_project(tmp_path / "src" / "flask", {"flask/__init__.py": code})
    header, _, row = bench("recall").replace(" ", "").split()
    assert "|Publicmemberrenamed(1)|Privatememberrenamed(2)|Either(3)|" in header
    assert row == "|smellscan|100%|0%|33%||0|"
