"""The evaluator of constants, held to what Python itself computes."""

import random

import pytest
from support import build_program

from smellscan.dataflow.evaluate import (
    UNKNOWN,
    WILDCARD,
    Evaluator,
    constant,
    constants,
    contents,
    decided,
    patterns,
)

SETTINGS = """
import enum
from dataclasses import dataclass
BASE = "https://example.org"
KIB = 2 ** 10
NAMES = ["a", "b"]
GROWS = ["a"]
GROWS.append("b")
PATCHED = 1
class Unit(enum.Enum):
    HOUR = 60 * 60
class Mode(str, enum.Enum):
    FAST = "fast"
class Limits:
    SIZE = 4 * KIB
@dataclass
class Options:
    size: int = 3
"""
HEAD = "import settings\nfrom settings import *\nsettings.PATCHED = 2\n"
CONSTANTS = {
    "KIB": 1024,
    "settings.Limits.SIZE >> 2": 1024,
    "f'{BASE}/x/{KIB}'": "https://example.org/x/1024",
    "'%s/%s' % (BASE.upper()[:5], 1)": "HTTPS/1",
    "Unit.HOUR.value": 3600,
    "Unit.HOUR.name": "HOUR",
    "Unit.HOUR is Unit.HOUR": True,
    "Mode.FAST": "fast",
    "{'a': 1}.get('b', 2)": 2,
    "'a' if KIB > 1 else x": "a",
    "f'a{x}' is None": False,
    "x": ...,
    "PATCHED": ...,
    "Options.size": ...,
    "'c' in NAMES": ...,  # a list can be changed by whoever holds it
    "1 / 0": ...,
    "9 ** 9 ** 9": ...,
    "'a' * 10 ** 12": ...,
}


def returned(folder, expressions):
    source = HEAD + "".join(f"def f{n}(x): return {text}\n" for n, text in enumerate(expressions))
    program = build_program(folder, {"settings.py": SETTINGS, "main.py": source})
    functions = program.project.module("main.py").scope.children
    return [(program, function, function.body.returns[0]) for function in functions]


def test_constants_through_imports_classes_and_enums(tmp_path):
    found = [constant(*place) for place in returned(tmp_path, CONSTANTS)]
    assert dict(zip(CONSTANTS, found, strict=True)) == CONSTANTS


def test_texts_with_holes_and_the_items_of_containers(tmp_path):
    texts = ["f'get_{x}' if x else None", "[f'_{name}' for name in NAMES]", "GROWS"]
    holed, listed, grown = (constants(*place) for place in returned(tmp_path, texts))
    assert patterns(holed) == {"get_" + WILDCARD}
    assert patterns(contents(listed)) == {"_a", "_b"}
    assert contents(grown) == (UNKNOWN,)


@pytest.mark.parametrize(
    ("other", "is_known"),
    [
        ("from main import NAMES as names\nnames.append(1)", False),
        ("import main\ndef add():\n    names = main.NAMES\n    names[0] = 1", False),
        ("import main\nmain.NAMES = []", False),
        ("from main import NAMES\nprint(NAMES)  # NAMES.append(1)", True),
        ("NAMES = []\ndef add():\n    NAMES.append(1)", True),
        ("class Other: ...\nother = Other()\nother.NAMES = []\nother.NAMES.append(1)", True),
    ],
)
def test_only_a_write_to_that_container_hides_its_items(tmp_path, other, is_known):
    files = {"main.py": "NAMES = ['a']\ndef read(): return NAMES\n", "other.py": other}
    program = build_program(tmp_path, files)
    (read,) = program.project.module("main.py").scope.children
    found = contents(constants(program, read, read.body.returns[0]))
    assert found == (("a",) if is_known else (UNKNOWN,))


@pytest.mark.parametrize(("argument", "outcome"), [("FAST", True), ("slow", False)])
def test_a_test_is_decided_under_the_arguments_of_a_call(tmp_path, argument, outcome):
    [(program, function, test)] = returned(tmp_path, ["x.lower() in (Mode.FAST, 'auto')"])
    assert decided(program, function, test) is None
    assert Evaluator(program, function, {0: (argument,)}).truth(test) is outcome


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["0", "1", "3", "-2", "2.5", "True", "None", "''", "'ab'", "(1, 'a')"])
    left, right = (random_expression(rng, rng.randrange(depth)) for _ in range(2))
    infix = ["+", "-", "*", "/", "//", "%", "&", "==", "!=", "<", "in", "not in", "and", "or"]
    forms = [f"({left} {op} {right})" for op in infix]
    forms += [f"(not {left})", f"({left}, {right})", f"len({left})", f"str({left})"]
    return rng.choice([*forms, f"({left} if {right} else 7)"])


def test_a_known_constant_is_what_python_computes(tmp_path):
    rng = random.Random(1)
    expected = {}
    for text in (random_expression(rng, 3) for _ in range(1500)):
        try:
            expected[text] = eval(text)
        except (TypeError, ArithmeticError):
            continue
    found = dict(zip(expected, (constant(*at) for at in returned(tmp_path, expected)), strict=True))
    known = {text: repr(value) for text, value in found.items() if value is not ...}
    assert known == {text: repr(expected[text]) for text in known}
    assert len(known) > 0.7 * len(expected)
