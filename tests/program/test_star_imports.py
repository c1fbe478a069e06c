"""A module with many star imports gives the names that one with few does."""

import pytest
from support import build_program, make_environment

from smellscan.program.names.resolution import Binding, Unresolved, own_symbols

SOURCES = {
    "app/__init__.py": "",
    "app/plain.py": "from app.deep import *\nfirst = twice = _private = 1\n",
    "app/deep.py": "from math import *\ndeep = 1\ndef setup():\n    global late\n    late = 1\n",
    "app/listed.py": "__all__ = ['shown', '_listed']\nshown = hidden = _listed = 1\n",
    "app/later.py": "twice = 2\n",
    "app/inner/__init__.py": "",
    "app/inner/part.py": "",
}
HOMES = {
    "first": ["app.plain"],
    "twice": ["app.later"],
    "deep": ["app.deep"],
    "late": ["app.deep"],
    "tau": ["math"],
    "shown": ["app.listed"],
    "_listed": ["app.listed"],
    "part": ["app.inner.part"],
    "hidden": [],
    "_private": [],
    "nowhere": [],
}


def star_importer(folder, modules, empty):
    fillers = {f"app/empty{number}.py": "" for number in range(empty)}
    names = [*modules, *(f"app.empty{number}" for number in range(empty))]
    text = "".join(f"from {name} import *\n" for name in names)
    program = build_program(folder, {**SOURCES, **fillers, "use.py": text})
    return program, program.project.module("use.py").scope


@pytest.mark.parametrize("empty", [0, 20])
def test_each_name_comes_from_the_last_module_that_gives_it(tmp_path, empty):
    modules = ["app.plain", "app.listed", "app.later", "app.inner"]
    program, top = star_importer(tmp_path, modules, empty)
    homes = {
        name: [
            symbol.scope.module.name if type(symbol) is Binding else symbol.name
            for symbol in own_symbols(program, top, name)
        ]
        for name in HOMES
    }
    assert homes == HOMES


@pytest.mark.parametrize("empty", [0, 20])
def test_a_module_that_is_not_found_may_give_anything(tmp_path, empty):
    program, top = star_importer(tmp_path, ["not_installed", "app.later"], empty)
    assert own_symbols(program, top, "nowhere") == (Unresolved(),)


def test_a_library_binds_what_its_imported_version_flags_allow(tmp_path):
    library = {
        "lib/__init__.py": """
            from lib.compat import NEW, FUTURE, CIRCULAR
            if NEW:
                present = 1
            if FUTURE:
                absent = 1
            if CIRCULAR:
                undecided = 1
            """,
        "lib/compat.py": """
            import sys
            from lib import CIRCULAR
            NEW = sys.version_info >= (3, 8)
            FUTURE = NEW and sys.version_info >= (3, 99)
            """,
    }
    python = make_environment(tmp_path / "env", library)
    program = build_program(tmp_path / "p", {"use.py": "from lib import *\n"}, python=python)
    top = program.project.module("use.py").scope
    bound = [name for name in ("present", "absent", "undecided") if own_symbols(program, top, name)]
    assert bound == ["present", "undecided"]
