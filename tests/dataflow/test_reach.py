"""The walk of the call graph."""

from functools import partial

import pytest
from support import build_program

from smellscan.dataflow.reach import Walk, above, below, steps

SOURCE = """
    def first(): second(); third()
    def second(): third(); first()
    def third(): print(key=fourth)
    def fourth(): ...
    first()
"""


@pytest.fixture
def program(tmp_path):
    return build_program(tmp_path, {"a.py": SOURCE, "test_a.py": "import a\na.fourth()\n"})


def function(program, name):
    return next(program.project.scopes_with("def:" + name))


def paths(walk):
    return [(at.scope.name, *(step.callee.name for step in at.path)) for at in walk]


def test_each_callee_comes_once_by_its_shortest_path(program):
    assert paths(below(program, function(program, "first"), 5)) == [
        ("first",),
        ("second", "second"),
        ("third", "third"),
        ("fourth", "third", "fourth"),
    ]


def test_callers_lead_to_the_module_and_leave_tests_out(program):
    assert paths(above(program, function(program, "second"))) == [
        ("second",),
        ("first", "second"),
        ("a", "first", "second"),
    ]
    assert paths(above(program, function(program, "fourth"))) == [("fourth",)]


@pytest.mark.parametrize(
    ("depth", "limit", "count", "is_cut_off"),
    [(0, 9, 1, True), (1, 9, 3, True), (2, 9, 4, False), (9, 2, 3, True), (9, 3, 4, False)],
)
def test_a_walk_is_cut_off_only_if_something_is_left(program, depth, limit, count, is_cut_off):
    walk = Walk([function(program, "first")], partial(steps, program), depth=depth, limit=limit)
    assert (len(list(walk)), walk.is_cut_off()) == (count, is_cut_off)
