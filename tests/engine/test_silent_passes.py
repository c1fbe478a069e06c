"""Code in unusual places is checked, and what tools made is not."""

import json

import pytest
from support import commit_all, git, run_smellscan, write_project

FAULT = "import json\n\njson.parse('1')\n"
PROJECT = {"pyproject.toml": "", "app.py": ""}
MARKS = ["env/pyvenv.cfg", "dist/app-1.0-py3-none-any.whl", "build/html/.buildinfo"]
MARKS += ["dist/lambda/six-1.0.dist-info/RECORD", "build/envs/a/pyvenv.cfg"]
MADE = ["build/lib/app.py", "build/lib.linux-x86_64/app.py", "build/html/_downloads/a.py"]
MADE += ["dist/app-1.0/app.py", "dist/lambda/six.py", "build/envs/a/bin/tool.py", ".cache/a.py"]
MADE += ["env/bin/tool.py", "env/lib/python3.12/site-packages/a.py", "node_modules/gyp/a.py"]
OUTPUT = dict.fromkeys(MARKS, "") | dict.fromkeys(MADE, FAULT)


def flagged(folder, *options):
    done = run_smellscan("--format", "concise", *options, cwd=folder)
    paths = [line.partition(":")[0] for line in done.stdout.splitlines() if ".py" in line]
    assert done.returncode == bool(paths), done.stdout + done.stderr
    return paths


@pytest.mark.parametrize("in_git", [True, False])
def test_new_code_among_build_output_and_environments_is_checked(tmp_path, in_git):
    write_project(tmp_path, PROJECT)
    if in_git:
        commit_all(tmp_path)
    assert flagged(write_project(tmp_path, OUTPUT)) == []
    new = ["build/steps/pack.py", "dist/publish/upload.py", "env/views.py"]
    assert flagged(write_project(tmp_path, dict.fromkeys(new, FAULT))) == new
    if in_git:
        assert flagged(tmp_path, "--diff", "HEAD") == new
        assert flagged(write_project(tmp_path, {".gitignore": "build\nenv\n"})) == [new[1]]


def test_the_hook_sees_new_code_in_a_build_folder(tmp_path):
    commit_all(write_project(tmp_path, PROJECT))
    write_project(tmp_path, OUTPUT | {"build/steps/pack.py": FAULT})
    event = json.dumps({"hook_event_name": "Stop", "cwd": str(tmp_path)})
    reply = run_smellscan("hook", "codex", input=event).stdout
    assert "build/steps/pack.py" in reply
    assert "build/lib" not in reply


def test_tracked_python_is_checked_or_counted(tmp_path):
    own = [".cache/warm.py", "node_modules/own/a.py", "window.pyw"]
    files = dict.fromkeys([*own, "node_modules/@a/gyp/lib/a.py"], FAULT)
    commit_all(write_project(tmp_path, PROJECT | files | {"node_modules/@a/gyp/package.json": ""}))
    assert flagged(tmp_path) == own
    assert "Left out: 1 installed by npm." in run_smellscan(cwd=tmp_path).stdout
    assert flagged(tmp_path, "--diff", "HEAD") == []
    write_project(tmp_path, dict.fromkeys(own, FAULT + "json.stringify(1)\n"))
    assert flagged(tmp_path, "--diff", "HEAD") == own


@pytest.mark.parametrize("former", ["backend/", "services/old/", ""])
def test_findings_stay_known_when_the_projects_folder_is_renamed(tmp_path, former):
    files = {"pyproject.toml": "[tool.smellscan]\nexclude = ['/old.py']\n"}
    files |= dict.fromkeys(["app.py", "old.py"], FAULT)
    commit_all(write_project(tmp_path, {former + path: text for path, text in files.items()}))
    project = write_project(tmp_path / "server", files)
    assert flagged(project, "--diff", "HEAD") == ["app.py", "old.py"]  # a copy is new
    for path in files:
        (tmp_path / former / path).unlink()
    assert flagged(project, "--diff", "HEAD") == []
    write_project(project, {"new.py": FAULT})
    git(tmp_path, "add", "--all")
    assert flagged(project, "--diff", "HEAD") == ["new.py"]


def test_findings_stay_known_when_a_package_is_renamed(tmp_path):
    commit_all(write_project(tmp_path, PROJECT | {"shop/__init__.py": "", "shop/a.py": FAULT}))
    git(tmp_path, "mv", "shop", "store")
    assert flagged(tmp_path, "--diff", "HEAD") == []


@pytest.mark.parametrize(
    "arguments",
    ["'app.testing.views'", "'.testing.views', __package__", "'..views', 'app.testing.a'"],
)
def test_a_module_that_shipped_code_loads_by_name_is_no_test(tmp_path, arguments):
    injection = "import os, sys\n\ndef run():\n    os.system('ping ' + sys.argv[1])\n"
    loader = "from importlib import import_module\n\nimport_module({})\n"
    files = {"app/__init__.py": "", "app/testing/views.py": injection, "pyproject.toml": ""}
    write_project(tmp_path, files | {"app/main.py": loader.format("'django.views'")})
    assert flagged(tmp_path, "--fail-on", "note") == []
    write_project(tmp_path, {"app/main.py": loader.format(arguments)})
    assert flagged(tmp_path, "--fail-on", "note") == ["app/testing/views.py"]
