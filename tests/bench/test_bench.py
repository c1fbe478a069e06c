"""The benchmark's arithmetic, and its commands on a corpus of one small project."""

import subprocess
import sys

import pytest
from support import REPOSITORY, make_environment, write_project

from bench.compare import differences
from bench.precision import Spot, report_precision, report_stale, sample
from bench.scanning import Found, Place

HEADER = "release\tpath\tline\tverdict\treason\n"


def found(line, level="warning", message="wrong"):
    return Found(Place("a.py", line, 1), "some-rule", level, message)


def test_differences_tell_gone_new_and_reworded_apart():
    old, new = [found(1), found(2), found(3)], [found(1), found(3, message="worse"), found(4)]
    signs = [(one.location.line, sign) for one, sign in differences(old, new)]
    assert signs == [(2, "-"), (3, "~"), (4, "+")]


def test_a_sample_is_seeded_and_mostly_survives_a_change():
    spots = [Spot("flask", "a.py", line) for line in range(200)]
    drawn = sample(spots, 0)
    assert len(drawn) == 30
    assert drawn == sample(spots[::-1], 0) != sample(spots, 1)
    assert set(drawn[1:]) < set(sample([spot for spot in spots if spot != drawn[0]], 0))


@pytest.mark.parametrize(("level", "is_met"), [("warning", True), ("error", False)])
def test_one_wrong_in_ten_meets_the_bar_except_for_errors(tmp_path, capsys, level, is_met):
    rows = [
        f"flask\ta.py\t{n}\t{'wrong' if n in (1, 99) else 'right'}\twhy\n" for n in (*range(10), 99)
    ]
    file = tmp_path / "some-rule.tsv"
    file.write_text(HEADER + "".join(rows))
    findings = {"flask": [found(line, level) for line in range(11)]}
    report_stale(findings, [file])
    assert report_precision(findings, tmp_path, 0) is is_met
    stale, unread, *table = capsys.readouterr().out.splitlines()
    assert stale == "stale\tsome-rule\tflask\ta.py\t99"
    assert unread == "unread\tsome-rule\tflask\ta.py\t10\twrong"
    assert table[3].replace(" ", "").startswith("|some-rule|11|10|9|90%|1|")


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
