"""The models of pytest and mock against pytest and mock themselves."""

import re
import subprocess
import sys

from support import build_program, places, scan_project, write_project

from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, Unknown

SUITE = {
    "pytest.ini": "",
    "kinds.py": "".join(f"class {name}: ...\n" for name in "ABCDEFG"),
    "shared.py": """
        import pytest, kinds
        @pytest.fixture
        def imported(): return kinds.G()
    """,
    "conftest.py": """
        import pytest, kinds
        from pytest import fixture as provide
        @pytest.fixture
        def thing(): return kinds.A()
        @pytest.fixture
        def part(): return kinds.A()
        @pytest.fixture
        def passed_on(part): return part
        @provide
        def yielded():
            yield kinds.B()
            return
        @pytest.fixture(name="renamed")
        def make_it(): return kinds.C()
        @pytest.fixture
        def misdeclared() -> kinds.A: return kinds.D()
    """,
    "test_top.py": """
        from unittest import mock
        import pytest, kinds
        from shared import imported
        def test_plain(thing): print("test_plain", type(thing))
        def test_yield(yielded): print("test_yield", type(yielded))
        def test_renamed(renamed): print("test_renamed", type(renamed))
        def test_misdeclared(misdeclared): print("test_misdeclared", type(misdeclared))
        def test_imported(imported): print("test_imported", type(imported))
        def test_builtin(monkeypatch): print("test_builtin", type(monkeypatch))
        @pytest.mark.parametrize("other, thing", [(1, kinds.B())])
        def test_direct(other, thing): print("test_direct", type(thing))
        @pytest.mark.parametrize("thing", [1], indirect=True)
        def test_indirect(thing): print("test_indirect", type(thing))
        @mock.patch("kinds.F")
        def test_mocked(thing): print("test_mocked", type(thing))
        @mock.patch("kinds.F")
        def test_after_mock(fake, thing): print("test_after_mock", type(thing))
        class Base:
            @pytest.fixture
            def own(self): return kinds.E()
        class TestHeir(Base):
            def test_inherited(self, own): print("test_inherited", type(own))
    """,
    "inner/__init__.py": "",
    "inner/conftest.py": """
        import pytest, kinds
        @pytest.fixture
        def thing(): return kinds.F()
        @pytest.fixture
        def part(): return kinds.F()
        @pytest.fixture
        def yielded(yielded): return yielded
    """,
    "inner/test_inner.py": """
        def test_override(thing): print("test_override", type(thing))
        def test_extended(yielded): print("test_extended", type(yielded))
        def test_override_of_a_part(passed_on): print("test_override_of_a_part", type(passed_on))
    """,
    "test_generated.py": """
        def pytest_generate_tests(metafunc): metafunc.parametrize("thing", [1])
        def test_generated(thing): print("test_generated", type(thing))
    """,
}
PATCHES = {
    "pytest.ini": "",
    "pkg/__init__.py": "from .run import run\nfrom .pkg import pkg\n",
    "pkg/run.py": "class run: ...\ndef helper(): ...\n",
    "pkg/pkg.py": "class pkg: ...\ndef helper(): ...\n",
    "test_patches.py": """
        from unittest import mock
        from unittest.mock import patch as replace
        import pytest
        import pkg
        def test_4(): mock.patch("pkg.run.helper").start()
        def test_5(): mock.patch("pkg.pkg.helper").start()
        def test_6(): replace("pkg.run.missing").start()
        def test_7(): mock.patch.multiple("pkg.run", helper=1).start()
        def test_8(): mock.patch.multiple("pkg.run", missing=1).start()
        def test_9(): mock.patch("pkg.run.added", create=True).start()
        def test_10(monkeypatch): monkeypatch.setattr("pkg.run.helper", 1)
        def test_11(monkeypatch): monkeypatch.setattr("pkg.run", 1)
        def test_12(monkeypatch): monkeypatch.delattr(pkg, "missing")
        def test_13(): pytest.MonkeyPatch().setattr(pkg, "missing", 1)
    """,
}


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-qs", "-rf", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_parameters_have_the_types_that_pytest_passes(tmp_path):
    program = build_program(tmp_path, SUITE)
    real = dict(re.findall(r"(test_\w+) <class '[\w.]*?(\w+)'>", run_pytest(tmp_path)))
    ours = {}
    for test in (scope for module in program.project.modules() for scope in module.scopes):
        if test.kind == "function" and test.name.startswith("test_"):
            atoms = type_of(program, test, len(test.header.parameters) - 1)
            names = {atom.cls.name for atom in atoms if type(atom) is Instance}
            ours[test.name] = None if Unknown in map(type, atoms) else names
    expected = {test: {name} for test, name in real.items()}
    expected |= dict.fromkeys(("test_direct", "test_mocked", "test_generated"))
    expected["test_override_of_a_part"].add("A")  # as it is for the tests further up
    assert ours == expected


def test_a_member_that_a_fixture_lacks_is_reported(tmp_path):
    files = SUITE | {"test_more.py": "def test_it(yielded):\n    yielded.invented()\n"}
    result = scan_project(write_project(tmp_path, files), ["unknown-member"])
    assert places(result) == [("test_more.py", 2, "unknown-member")]


def test_the_patches_that_fail_are_the_ones_reported(tmp_path):
    write_project(tmp_path, PATCHES)
    failed = [
        int(number) + 1 for number in re.findall(r"FAILED \S+test_(\d+)", run_pytest(tmp_path))
    ]
    assert len(failed) == 5
    assert [line for _, line, _ in places(scan_project(tmp_path, ["unknown-member"]))] == failed
