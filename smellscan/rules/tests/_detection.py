"""Expressions by which shipped code finds out that it is under test."""

from collections.abc import Iterator
from enum import Enum

from smellscan.dataflow.evaluate import constants, contents
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope

_LOOK_UPS = ("get", "getenv", "startswith", "endswith")


class Detected(Enum):
    """What the code finds out."""

    RUNNER = "the test runner"
    COMMAND = "the `test` command"
    MOCK = "a mock"


def detections(program: Program, module: Module) -> Iterator[tuple[Scope, Id, Detected]]:
    """Each such expression in a module."""
    table, index = program.knowledge.load(Testing), module.facts.index
    signs = (*table.runners, *table.runner_variables, *table.mock_signs, *table.mock_makers)
    names = ["isinstance"] if "import:mock" in index else []
    if module.keys_among(frozenset(["text:" + sign for sign in (*signs, "mock", "test", "test_")])):
        names += ["hasattr", "getattr", *(place.rpartition(".")[2] for place in table.probed)]
    keys = frozenset(kind + name for name in names for kind in ("use:", "call:"))
    for scope in module.scopes_with_any(keys):
        for value_id, _ in scope.every(v.Compare, v.Subscript, v.Call):
            if detected := _detected(program, scope, value_id):
                yield scope, value_id, detected


def _detected(program: Program, scope: Scope, value_id: Id) -> Detected | None:
    match scope.values[value_id]:
        case v.Compare(operands=[left, right]):
            return _probed(program, scope, right, left) or _probed(program, scope, left, right)
        case v.Subscript(base=base, index=key):
            return _probed(program, scope, base, key)
        case v.Call(func=func, args=[first, *_]) if scope.last_name(func) in _LOOK_UPS:
            return _probed(program, scope, func, first)
        case v.Call(func=func, args=[_, second, *_]):
            return Detected.MOCK if _asks_for_mock(program, scope, func, second) else None
    return None


def _probed(program: Program, scope: Scope, place: Id, sought: Id) -> Detected | None:
    """What it tells to look for a text in some place."""
    table, found = program.knowledge.load(Testing), constants(program, scope, sought)
    texts = {text for text in (*found, *contents(found)) if isinstance(text, str)}
    if not texts:
        return None
    signs = {
        "variables": table.runner_variables,
        "modules": table.runners,
        "arguments": [*table.runners, "test"],
        "stack": [*table.runners, "test", "test_"],
        "class": [*table.mock_makers, "mock", "unittest.mock"],
    }
    kinds = {kind for kind, listed in signs.items() if texts.intersection(listed)}
    for source in sources(scope, place) if kinds else ():
        name = scope.last_name(source)
        names = ("." + name, *sorted(dotted_names(program, scope, source))) if name else ()
        for kind in kinds.intersection(map(table.probed.get, names)):
            if kind == "arguments" and texts.isdisjoint(table.runners):
                return Detected.COMMAND if scope.last_name(scope.origin(place)) == name else None
            return Detected.MOCK if kind == "class" else Detected.RUNNER
    return None


def _asks_for_mock(program: Program, scope: Scope, function: Id, argument: Id) -> bool:
    if scope.path(function) in ("hasattr", "getattr"):
        name = scope.literal(argument)
        is_sign = name in program.knowledge.load(Testing).mock_signs
        return is_sign and not _is_own_attribute(program, str(name))
    classes = sources(scope, argument) if scope.path(function) == "isinstance" else ()
    names = (name for cls in classes for name in dotted_names(program, scope, cls))
    return "import:mock" in scope.module.facts.index and any(
        name.startswith(("unittest.mock.", "mock.")) for name in names
    )


def _is_own_attribute(program: Program, name: str) -> bool:
    holders = (program.project.scopes_with(key + name) for key in ("store:", "def:"))
    return any(not scope.module.is_test for scopes in holders for scope in scopes)
