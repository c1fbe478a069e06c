"""A file's role comes from the manifest and the import graph before its name."""

import pytest
from support import build_program, make_scanner, places, write_project

from smellscan.program.store.masks import ASPECTS
from smellscan.program.store.roles import Role

TEST = "def test_total():\n    assert 1 + 1 == 2\n"
CASE = "from kit import UiTestCase\nclass Login(UiTestCase):\n    def test_form(self): ...\n"
PACKAGE = {"app/__init__.py": ""}
SUITE = PACKAGE | {"app/tests/__init__.py": "", "app/tests/test_a.py": TEST}
ELSEWHERE = PACKAGE | {"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = ['tests']\n"}
CASES = {
    "named and not imported": ("app/speed_test.py", Role.TEST, PACKAGE),
    "imported": ("app/speed_test.py", Role.SHIPPED, {"app/main.py": "from . import speed_test"}),
    "imported in a function": (
        "testing/views.py",
        Role.SHIPPED,
        {"main.py": "def urls():\n    import testing.views"},
    ),
    "package on the way": (
        "app/testing/__init__.py",
        Role.SHIPPED,
        PACKAGE | {"app/main.py": "from app.testing.views import run"},
    ),
    "namesake imported": (
        "app/testing/views.py",
        Role.TEST,
        PACKAGE | {"app/views.py": "", "app/main.py": "from app import views"},
    ),
    "cycle with a way in": (
        "b_test.py",
        Role.SHIPPED,
        {"main.py": "import a_test", "a_test.py": "import b_test", "b_test.py": "import a_test"},
    ),
    "cycle alone": (
        "b_test.py",
        Role.TEST,
        {"a_test.py": "import b_test", "b_test.py": "import a_test"},
    ),
    "stray script and a test": (
        "test_a.py",
        Role.TEST,
        {"test_a.py": TEST, "go.py": "import test_a"},
    ),
    "stray script and a helper": (
        "app/tests/data.py",
        Role.TEST,
        SUITE | {"seed.py": "from app.tests import data"},
    ),
    "script folder": ("app/a_test.py", Role.TEST, PACKAGE | {"scripts/go.py": "import app.a_test"}),
    "helper outside the folder": (
        "app/tests/data.py",
        Role.TEST,
        SUITE
        | {
            "app/factory.py": "from .tests import data",
            "app/tests/test_b.py": "import app.factory",
        },
    ),
    "helper that the product uses": (
        "app/tests/data.py",
        Role.SHIPPED,
        SUITE | {"app/demo.py": "from .tests import data"},
    ),
    "fixtures anywhere": (
        "kit/db.py",
        Role.TEST,
        {"kit/db.py": "import pytest\n@pytest.fixture\ndef db(): ..."},
    ),
    "library that only tests import": ("lib.py", Role.SHIPPED, {"tests/test_a.py": "import lib"}),
    "entry point": (
        "app/load_test.py",
        Role.SHIPPED,
        PACKAGE | {"pyproject.toml": "[project.scripts]\nload = 'app.load_test:main'"},
    ),
    "beyond testpaths": ("app/tests/rule.py", Role.SHIPPED, ELSEWHERE),
    "beyond testpaths, beside tests": ("app/tests/data.py", Role.TEST, ELSEWHERE | SUITE),
    "suite that gathers its cases": (
        "sim_tests/test_a.py",
        Role.TEST,
        ELSEWHERE | {"sim_tests/__init__.py": "from . import test_a"},
    ),
    "feature named like a suite": ("ab_tests/views.py", Role.SHIPPED, {"ab_tests/__init__.py": ""}),
    "cases under any name": ("app/ui_checks.py", Role.TEST, PACKAGE | {"app/ui_checks.py": CASE}),
    "helper among tests": (
        "app/tests_ui/pages.py",
        Role.TEST,
        ELSEWHERE | {f"app/tests_ui/ui_{name}.py": TEST for name in "abc"},
    ),
    "feature with its own tests": (
        "ab_tests/views.py",
        Role.SHIPPED,
        {"ab_tests/__init__.py": "", "ab_tests/tests.py": TEST},
    ),
    "imported by what only tests import": (
        "app/test_link.py",
        Role.SHIPPED,
        PACKAGE
        | {
            "app/test_link.py": TEST,
            "app/main.py": "import app.test_link",
            "tests/test_a.py": "import app.main",
        },
    ),
    "mocks on testpaths": (
        "main.py",
        Role.SHIPPED,
        {"main.py": "import unittest.mock", "pytest.ini": "[pytest]\ntestpaths = ."},
    ),
    "python_files": (
        "check_a.py",
        Role.TEST,
        {"check_a.py": TEST, "setup.cfg": "[tool:pytest]\npython_files = check_*.py"},
    ),
    "testpaths": (
        "qa/kit.py",
        Role.TEST,
        {"qa/kit.py": "import pytest", "pytest.ini": "[pytest]\ntestpaths = qa"},
    ),
    "doctests": ("app/a.py", Role.SHIPPED, PACKAGE | {"tox.ini": "[pytest]\ntestpaths = app"}),
    "damaged settings": ("app/a_test.py", Role.TEST, PACKAGE | {"pyproject.toml": "[tool.pytest"}),
    "script": ("tools/release.py", Role.SCRIPT, {}),
    "imported tool": ("tools/chat.py", Role.SHIPPED, {"server.py": "from tools import chat"}),
    "tools of a package": ("app/tools/chat.py", Role.SHIPPED, PACKAGE),
    "example": ("docs/examples/a.py", Role.EXAMPLE, {}),
    "vendored": ("vendor/six.py", Role.VENDORED, {"main.py": "from vendor import six"}),
    "revision": ("db/versions/a.py", Role.MIGRATION, {"db/versions/a.py": "import alembic"}),
}


@pytest.mark.parametrize("case", CASES)
def test_role(case, tmp_path):
    path, role, files = CASES[case]
    module = build_program(tmp_path, {path: ""} | files).project.module(path)
    assert (module.role, module.is_test) == (role, role is Role.TEST)


@pytest.mark.parametrize("path", ["app/main.py", "tests/support.py"])
def test_most_files_need_no_other(path, tmp_path):
    files = ELSEWHERE | {"app/main.py": "", "tests/support.py": "", "tests/test_a.py": TEST}
    program = build_program(tmp_path, files)
    module = program.project.module(path)
    with program.tracker.recording() as recording:
        assert module.is_test == path.startswith("tests/")
    assert not recording.mask & ~ASPECTS  # which are of its own file


def test_a_cached_scan_follows_a_role_that_another_file_changes(tmp_path):
    injection = "import os, sys\n\ndef run():\n    os.system('ping ' + sys.argv[1])\n"
    write_project(tmp_path, PACKAGE | {"app/testing/views.py": injection, "pyproject.toml": ""})
    found = [("app/testing/views.py", 4, "string-built-command")]
    steps = [
        ({"app/main.py": "import app\n"}, []),
        ({"app/main.py": "from app.testing import views\n"}, found),
        ({"app/main.py": "from django import views\n"}, []),
        ({"pyproject.toml": "[project.scripts]\nping = 'app.testing.views:run'\n"}, found),
        ({"pyproject.toml": ""}, []),
        ({"pytest.ini": "[pytest]\ntestpaths = tests\n"}, found),
        ({"app/testing/test_views.py": TEST}, []),
    ]
    alive = make_scanner(tmp_path, ["string-built-command"], use_cache=False)
    for change, expected in steps:
        write_project(tmp_path, change)
        assert places(alive.scan()) == expected, change
        assert places(make_scanner(tmp_path, ["string-built-command"]).scan()) == expected, change
