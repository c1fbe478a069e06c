"""What holds at a place, and the excuse that each kind of guard gives."""

from support import build_program

from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.dataflow.conditions import conditions_at

GUARDED = """
import sys
def is_small(n):
    return n > 0 and not n > 9
def halt():
    sys.exit(1)
def f(a, b, c):
    flag = a is None or b
    if c:
        halt()
    if not flag and is_small(b):
        return 1
"""
EXCUSED = {
    "os.nope": None,
    "if TYPE_CHECKING: os.nope": Excuse.NEVER_RUNS,
    "sys.exit(); os.nope": Excuse.NEVER_RUNS,
    "if sys.version_info < (3,): os.nope": Excuse.OTHER_ENVIRONMENT,
    "if sys.version_info > (3,): os.nope": None,
    "if x.version_info < (3,): os.nope": None,
    "try: os.nope\n except AttributeError: pass": Excuse.EXPECTED_FAILURE,
    "try: import x\n except ImportError: os.nope": Excuse.OTHER_ENVIRONMENT,
    "try: x.y\n except AttributeError: os.nope": None,
}


def test_conditions_through_flags_predicates_and_exits(tmp_path):
    program = build_program(tmp_path, {"a.py": GUARDED})
    function = program.project.module("a.py").scope.children[-1]
    conditions = conditions_at(program, function, function.values[function.body.returns[0]])
    assert {each.scope.source(each.test): each.holds for each in conditions} == {
        "flag": False,
        "a is None": False,
        "b": False,
        "is_small(b)": True,
        "n > 0": True,
        "n > 9": False,
        "c": False,
    }


def test_each_excuse_is_named(tmp_path):
    source = "import os, sys\nfrom typing import TYPE_CHECKING\n"
    source += "".join(f"def f{n}(x):\n {body}\n" for n, body in enumerate(EXCUSED))
    program = build_program(tmp_path, {"a.py": source})
    found = [
        excuse_for(program, function, value, "AttributeError")
        for function in program.project.module("a.py").scope.children
        for value in function.values
        if getattr(value, "name", "") == "nope"
    ]
    assert dict(zip(EXCUSED, found, strict=True)) == EXCUSED
