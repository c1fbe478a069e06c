"""Checks of single files in a tree that has neither a manifest nor git."""

import json

import pytest
from support import make_environment, run_smellscan, write_project

USES = "from shop.core import total\nfrom taxes import RATE\n\ntotal(RATE, 2)\n"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return make_environment(tmp_path_factory.mktemp("venv"))


def shop(folder, under=""):
    files = {
        "shop/__init__.py": "",
        "shop/core.py": "def total(rate):\n    return rate\n",
        "shop/api/__init__.py": "",
        "taxes.py": "RATE = 1\n",
    }
    return write_project(folder, {under + path: text for path, text in files.items()})


def found(python, path, cwd, env=None):
    options = ("--python", python, "--select", "unknown-module,bad-call", "--format", "json")
    report = json.loads(run_smellscan("check", path, *options, cwd=cwd, env=env).stdout)
    return [(one["rule"], one["location"]["path"]) for one in report["findings"]]


@pytest.mark.parametrize(
    ("under", "path", "text"),
    [
        ("", "shop/api/views.py", USES),
        ("", "shop/api/plain/views.py", USES),
        ("", "tests/test_core.py", USES),
        ("", "tests/unit/test_core.py", "import os, shop.core as core\n\ncore.total()\n"),
        ("src/", "src/shop/api/views.py", USES),
        ("src/", "tests/test_core.py", USES),
    ],
)
def test_the_code_that_a_file_imports_is_found(tmp_path, python, under, path, text):
    top = write_project(shop(tmp_path / "top", under), {path: text})
    (tmp_path / "elsewhere").mkdir()
    for cwd, spelling in ((top, path), (tmp_path / "elsewhere", top / path)):
        assert [rule for rule, _ in found(python, spelling, cwd)] == ["bad-call"]


@pytest.mark.parametrize("source", ["shop.core", "..core"])
def test_a_package_that_needs_only_itself_is_the_project(tmp_path, python, source):
    text = f"from {source} import total\n\ntotal()\n"
    top = write_project(shop(tmp_path), {"shop/api/views.py": text})
    assert found(python, "shop/api/views.py", top) == [("bad-call", "api/views.py")]


def test_a_package_needs_no_init_file(tmp_path, python):
    text = "from shop import core\n\ncore.total()\n"
    write_project(tmp_path, {"shop/core.py": "def total(rate): ...\n", "jobs/run.py": text})
    assert found(python, "jobs/run.py", tmp_path) == [("bad-call", "jobs/run.py")]


def test_a_namesake_above_draws_nothing_in(tmp_path, python):
    text = "import json\nimport quill\n"
    write_project(tmp_path, {"json.py": "", "quill/tool.py": "", "jobs/run.py": text})
    assert found(python, "jobs/run.py", tmp_path) == [("unknown-module", "run.py")]


def test_the_home_folder_is_not_drawn_in(tmp_path, python):
    write_project(tmp_path, {"quill.py": "", "jobs/run.py": "import quill\n"})
    home = {"HOME": tmp_path, "USERPROFILE": tmp_path}
    assert found(python, "jobs/run.py", tmp_path, home) == [("unknown-module", "run.py")]
