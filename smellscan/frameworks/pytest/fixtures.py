"""Fixtures: which one a parameter asks for, and what runs around a test."""

from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import defined_scopes, own_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.inference import type_of
from smellscan.program.types.members import declaring
from smellscan.program.types.model import Instance

_AROUND_A_TEST = regex(
    r"(?i)(?:async)?(?:set_?up|tear_?down)_?(?:class|method|function|module|test(?:data)?)?"
)
_DECORATORS = ("pytest.fixture", "pytest_asyncio.fixture")


@query(on_cycle=NONE)
def fixture_decorator(program: Program, function: Scope) -> Id:
    """The decorator that makes a function a fixture; else NONE."""
    outer = function.outer
    for decorator in function.header.decorators:
        is_spelled_so = outer.last_name(decorator) in spellings(program, "fixture")
        if is_spelled_so and not dotted_names(program, outer, decorator).isdisjoint(_DECORATORS):
            return decorator
    return NONE


def is_fixture(program: Program, function: Scope) -> bool:
    """Whether a function is a fixture."""
    return fixture_decorator(program, function) != NONE


def fixture(program: Program, user: Scope, name: str) -> Scope | None:
    """The project's fixture that a parameter of a test, or of another fixture, asks for."""
    nearest = (
        maker for holder in holders(program, user) for maker in offered(program, holder, name)
    )
    return next((maker for maker in nearest if maker is not user), None)


def holders(program: Program, user: Scope) -> Iterator[Scope]:
    """Where pytest looks for a function's fixtures: its classes, its module, then each conftest."""
    scope = user.parent
    while scope and scope.kind == "class":
        yield from (cls for cls in known_ancestors(program, scope) if cls.module.in_project)
        scope = scope.parent
    yield user.module.scope
    folder = user.module.path
    while folder:
        folder = folder.rpartition("/")[0]
        conftest = program.project.module(f"{folder}/conftest.py".lstrip("/"))
        if conftest and conftest is not user.module:
            yield conftest.scope


@query(on_cycle=())
def offered(program: Program, holder: Scope, name: str) -> tuple[Scope, ...]:
    """The fixtures of a name that a class or module defines or imports, the last first."""
    found = defined_scopes(own_symbols(program, holder, name))
    if "text:" + name in holder.module.facts.index:  # `@fixture(name=...)`
        found += holder.children
    functions = (scope for scope in dict.fromkeys(found[::-1]) if scope.kind == "function")
    return tuple(maker for maker in functions if fixture_name(program, maker) == name)


def fixture_name(program: Program, function: Scope) -> str:
    """The name by which a fixture is asked for; empty if a function is none."""
    if not is_fixture(program, function):
        return ""
    return str(function.outer.literal(_option(program, function, "name")) or function.name)


def results(function: Scope) -> list[Id]:
    """What a fixture or helper returns or yields."""
    yielded = [one.value for _, one in function.each(function.body.yields, v.Yield)]
    return [one for one in (*function.body.returns, *yielded) if one != NONE]


def supplied(program: Program, scope: Scope, value_id: Id) -> list[tuple[Scope, Id]]:
    """For a parameter that a fixture fills, what the fixture gives; else the value itself."""
    parameter = scope.get(scope.origin(value_id), v.Param)
    maker = fixture(program, scope, parameter.name) if parameter else None
    return [(maker, one) for one in results(maker)] if maker else [(scope, value_id)]


def member(program: Program, scope: Scope, attribute: v.Attr) -> Scope | None:
    """The method or property of an object, which may come from a fixture."""
    for atom in type_of(program, scope, attribute.base):
        if type(atom) is Instance:
            symbols = declaring(program, ancestry(program, atom.cls), attribute.name)[1]
            return next(iter(defined_scopes(symbols)), None)
    return None


def preparations(program: Program, test: Scope) -> list[Scope]:
    """The fixtures, set-up and tear-down methods that run around a test."""
    users = [test, *_run_unasked(program, test.outer)]
    for user in users:
        users += [wanted for wanted in _asked_for(program, user) if wanted not in users]
    return users[1:]


@query(on_cycle=())
def _asked_for(program: Program, user: Scope) -> tuple[Scope, ...]:
    parameters = user.header.parameters[bool(user.receiver) :]
    return tuple(filter(None, (fixture(program, user, each.name) for each in parameters)))


@query(on_cycle=())
def _run_unasked(program: Program, holder: Scope) -> tuple[Scope, ...]:
    """What runs around every test of a class or module."""
    classes = known_ancestors(program, holder) if holder.kind == "class" else []
    holders = [holder.module.scope, *(one for one in classes if one.module.in_project)]
    return tuple(function for one in holders for function in _own_set_up(program, one))


@query(on_cycle=())
def _own_set_up(program: Program, holder: Scope) -> tuple[Scope, ...]:
    return tuple(
        function
        for function in holder.children
        if _AROUND_A_TEST.fullmatch(function.name) or _option(program, function, "autouse") != NONE
    )


def _option(program: Program, function: Scope, name: str) -> Id:
    """What a fixture's decorator is given by a keyword."""
    call = function.outer.get(fixture_decorator(program, function), v.Call)
    return function.outer.argument(call, None, name) if call else NONE
