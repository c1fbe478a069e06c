"""The command as a process: arguments, exit codes and streams."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from support import run_smellscan, write_project

from smellscan.cli import progress
from smellscan.cli.check import FORMATS
from smellscan.cli.commands import cli
from smellscan.cli.main import main

COMMAND = [sys.executable, "-m", "smellscan"]


@pytest.fixture
def project(tmp_path):
    files = {
        "pyproject.toml": "",
        "shop/__init__.py": "",
        "shop/broken.py": "price = 'é€' +\n",
        "shop/cart.py": "from shop.tax import rate\n\ndef total():\n    return rate()\n",
        "shop/tax.py": "def rate():  # smellscan: ignore[syntax-error]\n    return 0.2\n",
    }
    write_project(tmp_path, files)
    return tmp_path


def on_a_terminal(*arguments, cwd, **variables):
    reader, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "FORCE_COLOR": ""} | variables
    with subprocess.Popen([*COMMAND, *arguments], cwd=cwd, env=environment, stdout=terminal):
        os.close(terminal)
        return read_terminal(reader)


def read_terminal(reader):
    output = b""
    with open(reader, "rb", buffering=0) as stream:
        try:
            while chunk := stream.read(4096):
                output += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    return output.decode()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([], 1),
        (["check", "shop/broken.py"], 1),
        (["shop/cart.py"], 0),
        (["--fail-on", "never"], 0),
        (["shop/tax.py"], 0),
        (["shop/tax.py", "--fail-on", "note"], 1),
        (["--ignore", "syntax-error"], 0),
        (["--exclude", "shop/broken.py"], 0),
    ],
)
def test_exit_codes(project, arguments, code):
    done = run_smellscan(*arguments, cwd=project)
    assert done.returncode == code, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "nowhere"),
        (["--select", "syntax-eror"], "syntax-error"),
        (["--select", ","], "--select"),
        (["--python", "no/python"], "no/python"),
        (["--config", "no.toml"], "no.toml"),
        (["--format", "xml"], "xml"),
        (["--jobs", "0"], "--jobs"),
        (["--formt", "json"], "--format"),
        (["--output", "shop"], "cannot write shop"),
        (["--diff", "main"], "git"),
        (["rule", "syntax-eror"], "syntax-error"),
        (["graph", "nowhere"], "nowhere"),
    ],
)
def test_a_wrong_call_exits_2_with_one_line(project, arguments, cause):
    done = run_smellscan(*arguments, cwd=project)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith("smellscan: error: ") and cause in line


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_report_is_the_same_in_a_file(project, format_name):
    printed = run_smellscan("--format", format_name, cwd=project).stdout
    done = run_smellscan("--format", format_name, "--output", "out/report", cwd=project)
    assert "shop/broken.py" in printed
    assert (project / "out/report").read_text("utf-8") == printed
    assert (done.returncode, done.stdout) == (1, "")
    assert "1 error, 1 note in 4 files" in done.stderr


def test_paths_suit_their_reader(project):
    def report(format_name):
        return run_smellscan("--format", format_name, cwd=project / "shop").stdout

    assert report("concise").startswith("broken.py:1:")
    assert '"path": "shop/broken.py"' in report("json")
    assert '"uri": "shop/broken.py"' in report("sarif")


def test_stats_leave_the_report_alone(project):
    done = run_smellscan("--stats", "--format", "json", cwd=project)
    assert len(json.loads(done.stdout)["findings"]) == 2
    assert re.search(r"1 +syntax-error", done.stderr)


def test_colour_only_on_a_terminal_and_not_under_no_color(project):
    assert "\x1b[1;31merror[" in on_a_terminal(cwd=project)
    assert "\x1b" not in on_a_terminal(cwd=project, NO_COLOR="1")
    assert "\x1b" not in run_smellscan(cwd=project, env={"FORCE_COLOR": ""}).stdout


def test_the_progress_bar_shows_only_on_a_terminal(monkeypatch):
    with progress.progress_bar() as update:
        assert update is None
    reader, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    with open(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        with progress.progress_bar() as update:
            update("reading", 3, 7)
    assert re.search(r"reading.*3/7", read_terminal(reader))


def test_a_stream_that_is_not_utf8_gets_escapes(project):
    done = run_smellscan(cwd=project, env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1
    assert r"'\xe9\u20ac'" in done.stdout


def test_a_closed_pipe_changes_nothing(project):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(COMMAND, cwd=project, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_a_failure(project):
    with open("/dev/full", "w") as full:
        done = subprocess.run(COMMAND, cwd=project, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "smellscan: error: cannot write the report: No space left on device\n"


def test_ctrl_c_is_quiet(project):
    os.mkfifo(project / "report")
    arguments = [*COMMAND, "--output", "report"]
    write_project(project, {f"broken_{'x' * 200}_{number}.py": "(" for number in range(400)})
    scan = subprocess.Popen(arguments, cwd=project, stderr=subprocess.PIPE)
    with open(project / "report", "rb") as report:
        report.read(1)  # the rest overfills the pipe, so the command is still running
        scan.send_signal(signal.SIGINT)
        report.read()
    assert (scan.communicate()[1].strip(), scan.returncode) == (b"", 130)


@pytest.mark.parametrize("asked", ["", "1"])
def test_a_traceback_only_when_asked_for(monkeypatch, capsys, asked):
    monkeypatch.setenv("SMELLSCAN_TRACEBACK", asked)
    monkeypatch.setattr(cli.commands["rule"], "callback", lambda name: 1 / 0)
    assert main(["rule"]) == 2
    said = capsys.readouterr().err
    assert "ZeroDivisionError" in said
    assert ("Traceback" in said) == bool(asked)


def test_modules_in_the_current_folder_are_not_run(project):
    trap = "open('ran', 'w')\n"
    names = ("click", "msgspec", "typing", "json", "ast", "pathlib", "multiprocessing", "gc")
    write_project(project, {f"{name}.py": trap for name in names})
    done = subprocess.run([*COMMAND, "--no-cache"], cwd=project, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert not (project / "ran").exists()


def test_an_unchanged_scan_loads_nothing_heavy(project):
    run_smellscan(cwd=project)
    done = run_smellscan(cwd=project, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"astroid", "libcst", "networkx", "pygls", "radon", "rich", "sarif_om"}


def test_rule_lists_and_explains(project):
    assert re.search(r"\nmeta\n  syntax-error +error +\w", "\n" + run_smellscan("rule").stdout)
    assert run_smellscan("rule", "syntax-error").stdout.startswith("# syntax-error\n")
    assert "# syntax-error" not in on_a_terminal("rule", "syntax-error", cwd=project)


def test_graph_exports_imports_and_calls(project):
    imports = json.loads(run_smellscan("graph", cwd=project).stdout)
    assert {"from": "shop.cart", "to": "shop.tax"} in imports["edges"]
    calls = run_smellscan(
        "graph", "shop/cart.py", "--kind", "calls", "--format", "dot", cwd=project
    )
    assert '"shop.cart.total" -> "shop.tax.rate";' in calls.stdout


def test_baseline_hides_what_is_known_and_prunes_what_is_gone(project):
    assert "2 known findings (2 added, 0 removed)" in run_smellscan("baseline", cwd=project).stdout
    assert run_smellscan(cwd=project).returncode == 0
    write_project(project, {"shop/broken.py": "", "shop/new.py": "def ("})
    pruned = run_smellscan("baseline", "--prune", cwd=project)
    assert "1 known finding (0 added, 1 removed)" in pruned.stdout
    assert run_smellscan("--format", "concise", cwd=project).stdout.startswith("shop/new.py:1")
