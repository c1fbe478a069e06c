"""Whether anything in a test, its helpers or its fixtures can make it fail."""

from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.dataflow.effects import ASSERTS, Effect, Kind, effects, first_effect, own_effects
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.exceptions import Handler, handlers
from smellscan.dataflow.reach import Step, Walk, defining_step
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.cases import prose
from smellscan.frameworks.pytest.checks import checks_in
from smellscan.frameworks.pytest.fixtures import preparations
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue, Function
from smellscan.rules.tests._tautologies import Hollow, look_alikes, why_hollow

_FAILING = ASSERTS | {Kind.RAISE}
_MAX_HELPERS = 40
_SOUNDS_LIKE_A_CHECK = regex(
    r"\b(?:assert\w*|check|verify|expect\w*|validate|ensure|compare|match|should|test|fails?|"
    r"raise[sd]?|warns?|snapshot|benchmark|count|profile|simplefilter|filterwarnings|clean|exit)\b|"
    r"^(?:eq|ne|is|in|not in) (?:$|not|true|false|none)"
)
# What pytest raises for these is no Exception.
_PYTEST_FAILURES = ("raises", "warns", "fail")


class HollowCheck(Struct, frozen=True):
    """One statement of a test."""

    statement: int
    why: Hollow
    catch: Handler | None = None


def hollow_checks(program: Program, test: Scope) -> list[HollowCheck] | None:
    """What stands in for checks in a test that has no real one; None if it has."""
    found: dict[int, HollowCheck] = {}
    for statement, why in _failure_points(program, test):
        hollow = HollowCheck(statement, why) if why else _caught(program, test, statement)
        if hollow is None:
            return None
        found.setdefault(statement, hollow)
    calls = _uncaught_calls(program, test, set(found))
    if _has_checks_around(program, test) or any(_may_check(program, test, one) for one in calls):
        return None
    for statement, why in look_alikes(program, test):
        found[statement] = HollowCheck(statement, why)
    return [found[statement] for statement in sorted(found)]


def gives_an_answer(function: Scope) -> bool:
    """Whether a function is shipped code that returns something other than its own object."""
    answers = (one for one in function.body.returns if one != NONE)
    is_shipped = function.module.in_project and not function.module.is_test
    return is_shipped and any(not function.method_of_self(one) for one in answers)


def _failure_points(program: Program, test: Scope) -> Iterator[tuple[int, Hollow | None]]:
    """Each statement that asserts or raises, itself or in a helper, and why it cannot fail."""
    yield from _own_failure_points(program, test)
    for call_id in test.body.calls:
        called = _helpers_at(program, test, call_id)
        if not called:
            continue
        helpers = Walk(called, partial(_helper_steps, program), limit=_MAX_HELPERS)
        for helper in helpers:
            for _, why in _own_failure_points(program, helper.scope):
                yield test.statement_of(call_id), why
        if helpers.is_cut_off():  # one that is left unread may hold a check
            yield test.statement_of(call_id), None


def _own_failure_points(program: Program, scope: Scope) -> Iterator[tuple[int, Hollow | None]]:
    checks = checks_in(program, scope)
    yield from ((check.statement, why_hollow(program, check)) for check in checks)
    known = {check.statement for check in checks}
    for effect in own_effects(program, scope, _FAILING):
        if effect.statement not in known and not _is_skip(effect):
            yield effect.statement, None


def _helper_steps(program: Program, helper: Scope) -> Iterator[Step]:
    yield from map(defining_step, helper.children)
    for call_id in helper.body.calls:
        yield from (
            Step(helper, call_id, called) for called in _helpers_at(program, helper, call_id)
        )


def _helpers_at(program: Program, scope: Scope, call_id: Id) -> list[Scope]:
    """The functions and classes among the tests that a call runs or is handed."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    keywords = [one.value for _, one in scope.each(call.keywords, v.Keyword)]
    names = {one: scope.last_name(one) for one in (*call.args, *keywords) if scope.path(one)}
    names[call.func] = spelled_name(scope, call)
    found: list[Scope] = []
    for value_id, name in names.items():
        if namesakes := _helpers_named(program, name):
            known = _definitions(program, scope, value_id)
            # The method of an object whose type is not known goes by name.
            found += known or (namesakes if value_id == call.func else ())
    return [one for one in found if one.module.is_test]


def _definitions(program: Program, scope: Scope, value_id: Id) -> list[Scope]:
    atoms = plain_type_of(program, scope, value_id)
    functions = [one.scopes[-1] for one in atoms if type(one) is Function]
    return functions + [one.cls for one in atoms if type(one) is ClassValue]


@query(on_cycle=())
def _helpers_named(program: Program, name: str) -> tuple[Scope, ...]:
    modules = map(program.project.module, program.project.paths_with("def:" + name))
    of_tests = (module for module in modules if module and module.is_test)
    return tuple(one for module in of_tests for one in module.scopes_with("def:" + name))


def _is_skip(effect: Effect) -> bool:
    return "skip" in _name_in(effect.scope, effect.statement).lower()


def _name_in(scope: Scope, statement: int) -> str:
    """The name of what a statement calls, raises or enters."""
    operands = scope.body.statements[statement].operands
    entered = scope.get(operands[0], v.Entered) if operands else None
    return scope.last_name(entered.manager if entered else operands[0]) if operands else ""


def _caught(program: Program, test: Scope, statement: int) -> HollowCheck | None:
    """A statement under a handler that turns its failure into a pass or a skip."""
    first_matches: dict[int, Handler] = {}
    for catch in handlers(program, test):
        if statement in catch.covered.statements and _catches_failure(catch, statement):
            first_matches.setdefault(catch.opening, catch)
    for catch in first_matches.values():
        failures = effects(program, catch.body, _FAILING | {Kind.EXIT}, 2)
        if all(map(_is_skip, failures)):
            return HollowCheck(statement, Hollow.CAUGHT, catch)
    return None


def _catches_failure(catch: Handler, statement: int) -> bool:
    test = catch.scope
    is_from_pytest = _name_in(test, statement) in _PYTEST_FAILURES
    if is_from_pytest and not test.source(test.body.statements[statement]).startswith("self."):
        return "BaseException" in catch.names
    return catch.is_broad or "AssertionError" in catch.names


def _has_checks_around(program: Program, test: Scope) -> bool:
    """Whether a decorator, closure, fixture or tear-down may do the checking."""
    if any(_SOUNDS_LIKE_A_CHECK.search(prose(name)) for name in test.decorator_names):
        return True
    scopes = (inner for one in (test, *preparations(program, test)) for inner in one.walk())
    own = (one for one in scopes if one is not test and not _is_of_a_framework(one, test))
    return any(first_effect(program, one, ASSERTS, 0) for one in own)


def _is_of_a_framework(scope: Scope, test: Scope) -> bool:
    """Whether a set-up serves every test of many files, and so says nothing of this one."""
    return scope.module is not test.module and scope.owner is not None


def _uncaught_calls(program: Program, test: Scope, known: set[int]) -> list[Id]:
    statements = {one: test.statement_of(one) for one in test.body.calls}
    return [
        call_id
        for call_id, statement in statements.items()
        if statement not in known and not _caught(program, test, statement)
    ]


def _may_check(program: Program, test: Scope, call_id: Id) -> bool:
    """Whether a call may be a check that following the call graph did not show."""
    call, name = test.get(call_id, v.Call), test.last_name(call_id)
    if call is None or "skip" in name.lower():
        return False
    if test.literal(test.argument(call, None, "check")) is True:
        return True
    sounds_like_one = bool(_SOUNDS_LIKE_A_CHECK.search(prose(name)))
    if not sounds_like_one and test.path(call.func) != "self." + name:
        return False
    functions = [site.callee for site in callees(program, test, call_id)]
    if not functions:
        return True
    return sounds_like_one and not all(
        one.module.is_test or gives_an_answer(one) for one in functions
    )
