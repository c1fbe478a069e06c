"""What Windows and macOS do otherwise, forced here: workers are spawned, and paths have drives."""

import ntpath
import os
import subprocess
import sys
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest
from support import (
    LIBRARIES,
    REPOSITORY,
    commit_all,
    install_plugin,
    read_project,
    run_smellscan,
    write_project,
)

from smellscan.core import atomic
from smellscan.engine.sources import roots

# Beside another thread the engine does not fork. Each spawned worker leaves a mark.
NO_FORK = """
    import os, sys, threading
    del os.fork
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    if "-P" in sys.orig_argv:
        os.mkdir(os.path.join(os.environ["MARKS"], f"started-{os.getpid()}"))
    else:
        os.environ["MAIN"] = str(os.getpid())
"""
# The main process is held up until a worker has checked something, however slow the machine.
PLUGIN = """
    import os, threading, time
    from smellscan.plugin import Level, ProgramRule

    class Witness(ProgramRule):
        name, family, level = "witness", "plugin", Level.NOTE

        def __init__(self, options):
            super().__init__(options)
            self.lock = threading.Lock()

        def check(self, module, program):
            marks = os.environ.get("MARKS")
            if marks and os.environ["MAIN"] != str(os.getpid()):
                open(os.path.join(marks, "checked"), "a").close()
            elif "WAIT" in os.environ and not module.is_package:
                for _ in range(1200):
                    if "checked" in os.listdir(marks) or time.sleep(0.1):
                        break
                else:
                    os._exit(9)
            for statement in module.scope.body.statements[:1]:
                yield self.finding(f"Ends in {module.lines[-2]}", module.scope.head(statement))
"""
PADDING = b"\n" + b"# enough to be worth sharing out among processes\n" * 3000
MORE_FILES = {"bad.py": "("} | {f"empty_{number}.py": "" for number in range(40)}  # for `--stats`
UNSAVED = """
import sys
from pathlib import Path
from smellscan.engine.request import Request
from smellscan.engine.scanner import Scanner
texts = {path.as_posix(): path.read_text() + "unsaved\\n" for path in Path().glob("shop/*.py")}
scanner = Scanner(Path(), overrides={"python": sys.argv[1]}, jobs=int(sys.argv[2]))
result = scanner.scan(Request(unsaved=texts, first=("shop/__init__.py",), on_first=id))
print(result.findings, result.failures)
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return install_plugin(tmp_path_factory.mktemp("plugin"), PLUGIN)


@pytest.fixture
def no_fork(tmp_path, plugin):
    site = write_project(tmp_path / "site", {"sitecustomize.py": NO_FORK})
    marks = write_project(tmp_path / "marks", {})
    return {"PYTHONPATH": f"{site}{os.pathsep}{plugin['PYTHONPATH']}", "MARKS": str(marks)}


@pytest.fixture
def project(tmp_path):
    demo = read_project(REPOSITORY / "fixtures" / "demo")
    files = {path: data + PADDING if path.endswith(".py") else data for path, data in demo.items()}
    folder = write_project(tmp_path / "project", files | MORE_FILES)
    commit_all(folder)
    edits = {path: data + b"edited\n" for path, data in files.items() if path.endswith(".py")}
    return write_project(folder, edits)


@pytest.mark.parametrize("mode", [(), ("--no-cache", "--diff", "HEAD")])
def test_spawned_workers_give_the_same_bytes(project, plugin, no_fork, mode):
    options = ["--python", LIBRARIES, "--format", "json", "--stats", "--fail-on", "note", *mode]
    shared = run_smellscan(*options, "--jobs", 3, cwd=project, env=no_fork | {"WAIT": "1"})
    alone = run_smellscan(*options, "--jobs", 1, "--no-cache", cwd=project, env=plugin)
    assert (alone.returncode, "Ends in edited" in alone.stdout) == (1, True), alone.stderr
    assert (shared.returncode, shared.stdout, shared.stderr) == (1, alone.stdout, alone.stderr)
    assert "checked" in os.listdir(no_fork["MARKS"])


def test_spawned_workers_see_unsaved_text(project, plugin, no_fork):
    def scan(jobs, variables):
        command = [sys.executable, "-c", UNSAVED, LIBRARIES, jobs]
        return subprocess.check_output(command, cwd=project, env=os.environ | variables, text=True)

    shared = scan("3", no_fork | {"WAIT": "1"})
    assert "checked" in os.listdir(no_fork["MARKS"])
    assert "Ends in unsaved" in shared and shared == scan("1", plugin)


def test_a_small_project_starts_no_worker(no_fork):
    options = ["--python", LIBRARIES, "--no-cache", "--jobs", 4]
    done = run_smellscan(REPOSITORY / "fixtures" / "demo", *options, env=no_fork)
    assert (done.returncode, os.listdir(no_fork["MARKS"])) == (1, []), done.stderr


@pytest.mark.parametrize(
    ("path", "expected"),
    [(r"c:\WORK\app\a.toml", "app/a.toml"), (r"C:\a.toml", "../a.toml"), (r"D:\a\b", "D:/a/b")],
)
def test_paths_across_drives(monkeypatch, path, expected):
    monkeypatch.setattr(roots, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    assert roots.path_from(PureWindowsPath(r"C:\work"), PureWindowsPath(path)) == expected


def test_a_write_waits_for_a_reader_to_close_the_file(tmp_path, monkeypatch):
    refusals, replace = [PermissionError()] * 2, os.replace

    def replace_unless_open(*paths):
        if refusals:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(atomic, "_WAITS_FOR_READERS", (0, 0))
    monkeypatch.setattr(os, "replace", replace_unless_open)
    atomic.write_atomically(tmp_path / "entry", b"new")
    assert read_project(tmp_path) == {"entry": b"new"}
