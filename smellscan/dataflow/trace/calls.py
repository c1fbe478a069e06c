"""Moves into a function by its results, and out of it by its parameters."""

from collections.abc import Iterator

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.conditions.atoms import parts_of_test
from smellscan.dataflow.evaluate import Evaluator, constants
from smellscan.dataflow.trace.model import Event, Move, Step
from smellscan.dataflow.trace.receivers import member_of_self
from smellscan.dataflow.writes.parts import (
    ITERATED,
    Path,
    entry_parts,
    item,
    may_be_same,
    unindexed,
)
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of

Tests = tuple[tuple[Id, bool], ...]  # of one function, each with its outcome


def result_moves(program: Program, site: CallSite, path: Path) -> Iterator[Move]:
    """What a function returns or yields."""
    callee = site.callee
    step = Step(Event.RETURNED, site.scope, site.id, callee.name)
    for result in callee.body.returns:
        if result != NONE and can_run(program, callee, result):
            yield Move(callee, result, path, step, site=site)
    is_manager = any(name.endswith("contextmanager") for name in callee.decorator_names)
    for _, given in callee.each(callee.body.yields, v.Yield):
        if given.value != NONE:
            part = path if given.delegates or is_manager else path[1:]
            yield Move(callee, given.value, part, step, site=site)


def argument_moves(site: CallSite, number: int, path: Path) -> Iterator[Move]:
    """What a call, a property's read or a `map` gives to a part of a parameter."""
    scope, value, callee = site.scope, site.scope.values[site.id], site.callee
    on_self = member_of_self(site)
    if type(value) is not v.Call:
        if type(value) is v.Attr and callee.owner and number == 0:
            yield Move(scope, value.base, path, on_self=on_self)
        return
    if scope.path(value.func) == "map" and callee.name != "map":
        yield from (Move(scope, iterable, (ITERATED, *path)) for iterable in value.args[1:])
    elif number < site.implicit:
        func = scope.get(value.func, v.Attr)
        if func and callee.name != "__init__":
            receiver = 0 if scope.last_name(func.base) == "super" else func.base
            yield Move(scope, receiver, path, on_self=on_self)
    else:
        name = callee.owner.name if callee.owner and callee.name == "__init__" else callee.name
        for holder, argument, part in _passed(site, number, path):
            step = Step(Event.PASSED, scope, argument, name) if holder is scope else None
            yield Move(holder, argument, part, step, on_self=on_self)


def _passed(site: CallSite, number: int, path: Path) -> Iterator[tuple[Scope, Id, Path]]:
    scope, parameter, match = site.scope, site.callee.header.parameters[number], site.match()
    given = [argument for position, argument in match.passed if position == number]
    stars = [star.value for _, star in scope.each(site.call.args, v.Starred)]
    spreads = [word.value for _, word in scope.each(site.call.keywords, v.Keyword) if not word.name]
    if parameter.kind is ParameterKind.VAR_KEYWORD:
        for _, word in scope.each(match.collected, v.Keyword):
            parts = entry_parts(word.name, NONE, word.value, path)
            yield from ((scope, one, part) for one, part in parts if one != NONE)
        yield from ((scope, spread, path) for spread in spreads)
    elif parameter.kind is ParameterKind.VAR_POSITIONAL:
        wanted = path[0][1] if path and path[0][0] == "item" else ...
        for position, argument in enumerate(given):
            if may_be_same(wanted, position) or may_be_same(wanted, position - len(given)):
                yield scope, argument, path[1:]
        yield from ((scope, star, unindexed(path) if given else path) for star in stars)
    elif given:
        yield scope, given[0], path
    else:
        position = number - site.implicit - (len(site.call.args) - len(stars))
        yield from ((scope, star, (item(position), *path)) for star in stars[:1])
        yield from ((scope, spread, (item(parameter.name), *path)) for spread in spreads)
        if parameter.default != NONE:
            yield site.callee.outer, parameter.default, path


def parameter_tests(function: Scope, value_id: Id) -> Tests:
    """The tests around a value that read a parameter, and so that some calls may fail."""
    return tuple(
        (test, holds)
        for test, holds in function.tests(function.values[value_id])
        if any(parameters_in(function, test))
    )


def may_pass(program: Program, site: CallSite, tests: Tests) -> bool:
    """Whether a call's constant arguments, and the defaults that it leaves, agree with tests."""
    return False not in agreements(program, site, tests)


def agreements(program: Program, site: CallSite, tests: Tests) -> Iterator[bool | None]:
    """For each test, whether a call's constants give it its outcome; None if they leave it open."""
    callee, call = site.callee, site.scope.get(site.id, v.Call)
    if not tests or call is None or site.scope.path(call.func) == "map":
        yield from (None for _ in tests)
        return
    match, given = site.match(), {}
    for number in {read.index for test, _ in tests for read in parameters_in(callee, test)}:
        place, parameter = (site.scope, match.argument(number)), callee.header.parameters[number]
        if place[1] == NONE and not match.is_spread:
            place = callee.outer, parameter.default
        if parameter.kind not in VARIADIC:
            given[number] = constants(program, *place)
    evaluator = Evaluator(program, callee, given)
    for test, holds in tests:
        truth = evaluator.truth(test)
        yield None if truth is None else truth == holds


def parameters_in(function: Scope, test: Id) -> Iterator[v.Param]:
    """The parameters that a test reads."""
    read = list(map(function.origin, parts_of_test(function, function.origin(test))))
    return (parameter for _, parameter in function.each(read, v.Param))


def runs_one_of_many(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a helper calls what it is given, and each caller gives it something else.

    Following them all would hand the result of one caller's function to another caller.
    """
    is_given = scope.get(scope.origin(call.func), v.Param) or (
        scope.parent
        and scope.outer.kind == "function"
        and scope.get(call.func, v.Outer)
        and any(
            parameter.name == scope.path(call.func) for parameter in scope.outer.header.parameters
        )
    )
    return bool(is_given) and len(type_of(program, scope, call.func)) > 1
