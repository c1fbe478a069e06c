"""What the two dependency rules say. Where they say it is covered by their fixtures."""

import pytest
from support import (
    LIBRARIES,
    make_environment,
    run_smellscan,
    scan_change,
    scan_project,
    write_project,
)


def test_a_package_that_a_declared_one_requires_is_only_a_note(tmp_path):
    files = {
        "requirements.txt": "pandas",
        "a.py": "import numpy\nimport jinja2",
        "b.py": "import numpy",
    }
    note, warning = scan_project(write_project(tmp_path, files), ["undeclared-dependency"]).findings
    assert note.level == "note" and "through `pandas`" in note.message
    assert [str(one.location) for one in note.evidence[1:]] == ["requirements.txt:1", "b.py:1"]
    assert warning.level == "warning"  # only an extra of pandas requires it
    assert warning.help == "add `jinja2` to requirements.txt"


def test_namespaces_and_metapackages(tmp_path):
    packages = {"suite-1.dist-info/METADATA": "Name: suite\nRequires-Dist: cloud-c"}
    packages["suite-1.dist-info/RECORD"] = "suite-1.dist-info/RECORD,,"
    for part in "abc":
        packages[f"cloud/{part}/__init__.py"] = ""
        packages[f"cloud_{part}-1.dist-info/RECORD"] = f"cloud/{part}/__init__.py,,"
    python = make_environment(tmp_path / "venv", packages)
    files = {"requirements.txt": "cloud-a\nsuite", "main.py": "from cloud import a, b, c"}
    project = write_project(tmp_path / "project", files)
    findings = scan_project(project, ["undeclared-dependency"], python=python).findings
    assert [one.subject for one in findings] == ["cloud-b"]


@pytest.mark.parametrize(
    ("after", "ending"),
    [
        ("requests\nhttpx", "though `requests` is already declared for HTTP requests"),
        ("httpx", "is a new dependency"),
        ("requests\nreqeusts", "one edit from `requests`, which is declared"),
        ("requests\nnumpyy", "one edit from `numpy`, which is installed"),
        ("requests\nscapy-http", "is a new dependency"),
    ],
)
def test_what_is_said_of_a_new_dependency(tmp_path, after, ending):
    before = {"requirements.txt": "requests", "a.py": ""}
    result = scan_change(tmp_path, before, before | {"requirements.txt": after}, ["new-dependency"])
    assert [one.message[-len(ending) :] for one in result.findings] == [ending]


def test_an_interpreter_that_nobody_chose_gives_one_warning_for_what_it_lacks(tmp_path):
    files = {
        "setup.cfg": "",
        "app.py": "import json\nimport helpers\nimport warpdrive\n",
        "helpers.py": "def go():\n    from fluxlib.core import spin\n    spin()\n",
    }
    write_project(tmp_path, files)
    unchosen = {"VIRTUAL_ENV": None, "CONDA_PREFIX": None, "PATH": LIBRARIES / "bin"}
    done = run_smellscan(cwd=tmp_path, env=unchosen)
    assert done.returncode == 1
    assert (
        "`warpdrive` is not installed, so its use is not checked; likewise `fluxlib`" in done.stdout
    )
    assert "name it with --python" in done.stdout

    write_project(tmp_path, {"helpers.py": "", "app.py": "import hyperloop\n"})
    assert "`hyperloop` is not installed" in run_smellscan(cwd=tmp_path, env=unchosen).stdout
    chosen = run_smellscan("--python", LIBRARIES, cwd=tmp_path)
    assert "unknown-module" in chosen.stdout
    assert "not checked" not in chosen.stdout + chosen.stderr


@pytest.mark.parametrize(
    ("declared", "level"), [("quillbase", "warning"), ("xgboost", "error"), ("", "error")]
)
def test_an_import_that_an_uninstalled_package_may_bring_is_no_error(tmp_path, declared, level):
    files = {"requirements.txt": declared, "shop/__init__.py": "import quillrecords\n"}
    findings = scan_project(write_project(tmp_path, files), ["unknown-module"]).findings
    assert [one.level for one in findings] == [level]


def test_what_an_extra_or_a_companion_brings_is_not_undeclared(tmp_path):
    needs = ["wire", "store; extra == 'cache' or extra == 'all'", "clock"]
    packages = {f"{name}/__init__.py": "" for name in ("queue_kit", "wire", "store", "clock")}
    packages |= {f"{path[:-12]}-1.dist-info/RECORD": f"{path},," for path in packages}
    packages["queue_kit-1.dist-info/METADATA"] = "\nRequires-Dist: ".join(["Name: kit", *needs])
    python = make_environment(tmp_path / "venv", packages)
    files = {
        "requirements.txt": "queue-kit[all]",
        "a.py": "import queue_kit, wire",
        "b.py": "import store, clock",
    }
    project = write_project(tmp_path / "project", files)
    findings = scan_project(project, ["undeclared-dependency"], python=python).findings
    assert [finding.subject for finding in findings] == ["clock"]
