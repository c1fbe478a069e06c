"""A pass means that the code was checked."""

import json
import os

import pytest
from support import (
    commit_all,
    git,
    make_environment,
    make_scanner,
    places,
    run_smellscan,
    scan_project,
    site_packages,
    write_project,
)

from smellscan.cli.check import FORMATS
from smellscan.facts.limits import MAX_FILE_SIZE

TOO_LARGE = b"#" * (MAX_FILE_SIZE + 1)
NUMPY = {
    "numpy/__init__.py": "def trapezoid(y): ...\n",
    "numpy-2.4.6.dist-info/RECORD": "numpy/__init__.py,,",
}
OLD_CALL = "import numpy as np\n\nnp.trapz([1, 2])\n"
MISSING = {"requirements.txt": "acme\nquill\n", "a.py": "import acme\n", "b.py": "import quill\n"}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("venv"), NUMPY)


def gaps(folder, python, select=(), **request):
    found = places(scan_project(folder, select, python=python, **request))
    return [path for path, _, rule in found if rule == "unchecked-code"]


@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_and_the_exit_code_tell(tmp_path, python, format_name):
    write_project(tmp_path, MISSING | {"big.py": TOO_LARGE})
    done = run_smellscan("--python", python, "--format", format_name, cwd=tmp_path)
    assert done.returncode == 1
    assert all(words in done.stdout for words in ("`acme`", "`quill`", "5 MB"))


@pytest.mark.parametrize("format_name", ["json", "sarif", "html"])
def test_an_absent_extra_is_a_notice_in_the_report(tmp_path, python, format_name):
    write_project(tmp_path, {"requirements-dev.txt": "acme\n", "a.py": "import acme\n"})
    done = run_smellscan("--python", python, "--format", format_name, cwd=tmp_path)
    assert done.returncode == 0
    assert "`acme` is not installed" in done.stdout


def test_the_hook_tells_of_unchecked_code_that_the_agent_edits(tmp_path, python):
    commit_all(write_project(tmp_path, MISSING))
    event = json.dumps({"hook_event_name": "Stop", "session_id": "s", "cwd": str(tmp_path)})
    assert run_smellscan("hook", "codex", "--python", python, input=event).stdout == "{}\n"
    write_project(tmp_path, {"b.py": "import quill\n\nquill.invented()\n"})
    reason = json.loads(run_smellscan("hook", "codex", "--python", python, input=event).stdout)
    assert "`quill` is not installed" in reason["reason"]
    assert "acme" not in reason["reason"]


def test_what_hides_a_gap_and_what_does_not(tmp_path, python):
    write_project(tmp_path, MISSING)
    assert gaps(tmp_path, python) == gaps(tmp_path, python, ["bad-call"]) == ["a.py"]
    assert gaps(tmp_path, python, ["long-method"]) == []
    assert gaps(tmp_path, python, paths=(tmp_path / "b.py",)) == ["b.py"]
    assert make_scanner(tmp_path, python=python).write_baseline().entries == 0
    ignored = scan_project(tmp_path, python=python, settings={"ignore": ["unchecked-code"]})
    assert (ignored.findings, len(ignored.notices)) == ((), 1)
    write_project(tmp_path, {"a.py": "import acme  # smellscan: ignore[unchecked-code]\n"})
    assert places(scan_project(tmp_path, python=python)) == [("b.py", 1, "unchecked-code")]


@pytest.mark.parametrize("request_", [{"diff": "HEAD"}, {"staged": True}])
@pytest.mark.parametrize("path", ["b.py", "big.py", "broken.py", "fine.py"])
def test_a_change_hears_of_the_old_gaps_that_it_touches(tmp_path, python, path, request_):
    files = MISSING | {"big.py": TOO_LARGE, "broken.py": "def (\n", "fine.py": ""}
    commit_all(write_project(tmp_path, files))
    write_project(tmp_path, {path: (tmp_path / path).read_bytes() + b"\n# edited\n"})
    git(tmp_path, "add", "--all")
    assert gaps(tmp_path, python, **request_) == ([] if path == "fine.py" else [path])


def test_a_change_of_pins_brings_its_gap_and_no_old_findings(tmp_path, python):
    commit_all(write_project(tmp_path, {"requirements.txt": "numpy>=2", "a.py": OLD_CALL}))
    write_project(tmp_path, {"requirements.txt": "numpy<2"})
    assert gaps(tmp_path, python, diff="HEAD") == ["a.py"]
    commit_all(tmp_path)
    write_project(tmp_path, {"requirements.txt": "numpy>=2"})
    assert scan_project(tmp_path, python=python, diff="HEAD").findings == ()


@pytest.mark.parametrize(
    ("files", "is_forbidden"),
    [
        ({"requirements.txt": "numpy==1.26.4 --hash=sha256:00"}, True),
        ({"requirements.txt": "numpy==1.26.4; python_version < '3'\nnumpy>=2"}, False),
        ({"requirements.txt": "numpy", "examples/requirements.txt": "numpy<2"}, False),
        ({"pyproject.toml": "[project]\ndependencies = ['numpy[x] (>=1, <2)']"}, True),
        (
            {"pyproject.toml": "[project.optional-dependencies]\na=['numpy<2']\nb=['numpy>2']"},
            False,
        ),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = '^1.26'"}, True),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = '^2.1'"}, False),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = '>= 1.20 <2'"}, True),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = '~1.24 || ^1.26'"}, True),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = '^1.26 || ^2'"}, False),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = '^1.26 || *'"}, False),
        (
            {"pyproject.toml": "[tool.poetry.dependencies]\nnumpy=[{version='^1',python='>3'}]"},
            True,
        ),
        ({"requirements.txt": "-c pins.txt\nnumpy", "pins.txt": "numpy<2\nabsent==1"}, True),
        ({"requirements.txt": "-c pins.txt\nnumpy", "pins.txt": "numpy>2\nabsent==1"}, False),
        ({"pyproject.toml": "[tool.poetry.dependencies]\nnumpy = {version = '~2.1'}"}, True),
        (
            {"setup.py": "from setuptools import setup\nsetup(install_requires=['numpy~=1.26'])"},
            True,
        ),
        ({"app/requirements.txt": "numpy<2"}, True),
        ({"app/a.py": '# /// script\n# dependencies = ["numpy<2"]\n# ///\n' + OLD_CALL}, True),
    ],
)
def test_nothing_rests_on_a_forbidden_version(tmp_path, python, files, is_forbidden):
    write_project(tmp_path, {"app/a.py": OLD_CALL} | files)
    done = run_smellscan("--python", python, "--fix", "--select", "api", cwd=tmp_path)
    assert ("np.trapz" in (tmp_path / "app/a.py").read_text()) == is_forbidden
    assert ("warning[unchecked-code]: `numpy` 2.4.6" in done.stdout) == is_forbidden
    assert "error[" not in done.stdout


@pytest.mark.parametrize(
    ("pin", "levels"),
    [
        ("pydantic>=2", ["error", "error"]),
        ("pydantic==2.5.1", ["warning", "error"]),
        ("pydantic>=2.1,<2.3", ["warning", "error"]),
        ("pydantic==1.10.2", ["error"]),
        ("pydantic==2.999", ["error"]),
    ],
)
def test_a_framework_a_little_ahead_of_its_pin_gives_warnings(tmp_path, pin, levels):
    source = """
        import os
        from pydantic import BaseModel

        class Order(BaseModel):
            total: int

        print(Order(total=1).totl)
        os.getcwdd()
    """
    write_project(tmp_path, {"a.py": source, "requirements.txt": pin})
    found = [one for one in scan_project(tmp_path).findings if one.rule == "unknown-member"]
    assert [finding.level for finding in found] == levels
    assert [finding.repair is None for finding in found] == [one == "warning" for one in levels]


def test_a_running_scanner_follows_the_pins(tmp_path, python):
    scanner = make_scanner(write_project(tmp_path, {"a.py": OLD_CALL}), python=python)
    for pin, rule in [(">2", "unknown-member"), ("<2", "unchecked-code"), (">1", "unknown-member")]:
        write_project(tmp_path, {"requirements.txt": "numpy" + pin})
        assert [finding.rule for finding in scanner.scan().findings] == [rule]


def test_a_plain_scan_of_no_python_is_refused(tmp_path):
    commit_all(write_project(tmp_path, {"notes.md": ""}))
    done = run_smellscan(cwd=tmp_path)
    assert (done.returncode, "no Python file to check" in done.stderr) == (2, True)
    write_project(tmp_path, {"a.py": ""})
    assert "left out (1 excluded)" in run_smellscan("--exclude", "*.py", cwd=tmp_path).stderr
    write_project(tmp_path, {"a.py": None})
    assert run_smellscan("--diff", "HEAD", cwd=tmp_path).returncode == 0
    assert run_smellscan(cwd=tmp_path, env={"PRE_COMMIT": "1"}).returncode == 0
    event = json.dumps({"hook_event_name": "Stop", "cwd": str(tmp_path)})
    assert run_smellscan("hook", "codex", input=event).returncode == 0


def test_a_library_file_of_the_same_size_and_time_is_read_again(tmp_path):
    python = make_environment(tmp_path / "venv")
    project = write_project(tmp_path / "project", {"a.py": "import ext\n\next.go()\n"})
    for name, code in (("go", 0), ("ga", 1)):
        write_project(site_packages(python), {"ext.py": f"def {name}(): ...\n"})
        os.utime(site_packages(python) / "ext.py", (0, 0))
        assert run_smellscan("--python", python, cwd=project).returncode == code
