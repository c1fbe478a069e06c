"""What pytest passes to tests and fixtures, and which calls expect a failure."""

import re
from collections.abc import Iterator

from smellscan.dataflow.effects_table import spelled_name
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock.patches import passed_mocks, patches_on
from smellscan.frameworks.pytest.cases import marks, tests_in
from smellscan.frameworks.pytest.checks import Testing
from smellscan.frameworks.pytest.fixtures import (
    fixture,
    fixture_name,
    holders,
    is_fixture,
    results,
)
from smellscan.frameworks.pytest.parameters import Cases
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import Model
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import is_subclass
from smellscan.program.types.model import Evaluator, Type, Why, join, unknown

_UNKNOWN = unknown(Why.PARAMETER)


class Pytest(Model):
    """pytest, and the part of unittest that it shares."""

    def parameter(self, types: Evaluator, function: Scope, number: int) -> Type | None:
        """What the fixture of that name gives, and each that may override it."""
        program = types.program
        if makers := suppliers(program, function, number):
            return join(_given(types, giver) for giver in makers)
        if not _asks_for_fixture(program, function, number):
            return None
        name = function.header.parameters[number].name
        own = program.knowledge.load(Testing).fixtures.get(name)
        is_redefined = bool(own and program.project.paths_with("def:" + name))
        return instance_of(program, own) if own and not is_redefined else None

    def expects_failure(self, program: Program, scope: Scope, call: v.Call) -> bool:
        """`pytest.raises`, `assertRaises` and the like."""
        pattern = program.knowledge.load(Testing).expectations
        return re.search(pattern, spelled_name(scope, call)) is not None

    def outcome(self, program: Program, function: Scope, test: Id) -> bool | None:
        """Over the cases of `parametrize`, or a fixture's `params`."""
        is_decorated = function.kind == "function" and function.header.decorators
        return Cases(program, function).truth(test) if is_decorated else None

    def module_marks(self, top: Scope) -> Iterator[Id]:
        """The items of `pytestmark`."""
        for _, bound in top.each(top.body.bindings.get("pytestmark", ()), v.Bound):
            listed = top.get(bound.value, v.Display)
            yield from listed.items if listed else {bound.value} - {NONE}


def suppliers(program: Program, function: Scope, number: int) -> tuple[Scope, ...]:
    """The project's fixture that fills a parameter, and each that may override it."""
    name = function.header.parameters[number].name
    maker = (
        fixture(program, function, name) if _asks_for_fixture(program, function, number) else None
    )
    return (maker, *_overrides(program, function, name)) if maker else ()


@query(on_cycle=False)
def _asks_for_fixture(program: Program, function: Scope, number: int) -> bool:
    if not function.module.is_test:
        return False
    parameter = function.header.parameters[number]
    is_by_name = parameter.kind in (ParameterKind.ORDINARY, ParameterKind.KEYWORD_ONLY)
    if function.kind != "function" or not is_by_name or parameter.default != NONE:
        return False
    if is_fixture(program, function):
        users = _parametrizing(program, function, parameter.name)
    elif function in tests_in(program, function.module):
        users = [function]
    else:
        return False
    return (
        number - bool(function.receiver) >= _filled_by_decorators(program, function)
        and not any(_is_parametrized(user, parameter.name) for user in users)
        and not any(
            "pytest_generate_tests" in at.body.bindings for at in holders(program, function)
        )
    )


@query(on_cycle=0)
def _filled_by_decorators(program: Program, function: Scope) -> int:
    """How many of the first parameters get mocks. A decorator that is not known may fill all."""
    known = {patch.id for patch in patches_on(program, function) if patch.form != "multiple"}
    for decorated in filter(None, (function, function.owner)):
        for decorator in decorated.header.decorators:
            if decorator not in known and not _is_of_pytest(program, decorated.outer, decorator):
                return len(function.header.parameters)
    return passed_mocks(program, function)


def _is_of_pytest(program: Program, scope: Scope, decorator: Id) -> bool:
    names = dotted_names(program, scope, decorator)
    return any(name.startswith(("pytest.", "pytest_asyncio.")) for name in names)


def _parametrizing(program: Program, maker: Scope, name: str) -> list[Scope]:
    """The tests that may give a fixture's parameter a value of their own."""
    paths = set(program.project.paths_with("call:parametrize"))
    modules = map(program.project.module, program.project.paths_with("text:" + name))
    naming = (module for module in modules if module and module.path in paths)
    tests = (test for module in naming for test in tests_in(program, module))
    return [test for test in tests if _serves(program, maker, test)]


def _is_parametrized(test: Scope, name: str) -> bool:
    """Whether a mark gives the parameter its values, which then no fixture does."""
    for scope, mark in marks(test):
        call = scope.get(scope.origin(mark), v.Call)
        if call is None or scope.last_name(call.func) != "parametrize":
            continue
        if scope.literal(scope.argument(call, 2, "indirect")) is True:
            continue
        listed = scope.origin(scope.argument(call, 0, "argnames"))
        display = scope.get(listed, v.Display)
        texts = [scope.literal(item) for item in (display.items if display else [listed])]
        if any(not isinstance(text, str) or name in re.findall(r"\w+", text) for text in texts):
            return True
    return False


def _overrides(program: Program, user: Scope, name: str) -> Iterator[Scope]:
    """The fixtures that stand in when a subclass runs a test, or a nearer test uses a fixture."""
    if user.owner is None and not is_fixture(program, user):
        return
    for rival in _fixtures_defined_as(program, name):
        if rival is not user and _serves(program, user, rival):
            yield rival


@query(on_cycle=())
def _fixtures_defined_as(program: Program, name: str) -> tuple[Scope, ...]:
    """Sorted out once for each name, since thousands of tests can ask for one."""
    namesakes = program.project.scopes_with("def:" + name)
    return tuple(one for one in namesakes if one.kind == "function" and fixture_name(program, one))


def _serves(program: Program, function: Scope, other: Scope) -> bool:
    """Whether a test or fixture is in force where another is defined."""
    if function.owner:
        return other.owner is not None and is_subclass(program, other.owner, function.owner)
    is_imported = bool(program.project.paths_with("import:" + function.name))
    return is_imported or function.module.scope in holders(program, other)


def _given(types: Evaluator, maker: Scope) -> Type:
    """What a fixture is seen to give. Its annotation often names what a mock stands in for."""
    yields = [value for _, value in maker.each(maker.body.yields, v.Yield)]
    if len(maker.header.decorators) > 1 or any(value.delegates for value in yields):
        return _UNKNOWN
    return join(types.type_of(maker, result) for result in results(maker)) or _UNKNOWN


MODEL = Pytest()
