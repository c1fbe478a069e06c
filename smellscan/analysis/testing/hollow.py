"""Whether anything in a test, its helpers or its fixtures can make it fail."""

import re

from msgspec import Struct

from smellscan.analysis.effects import ASSERTS, Effect, Kind, effects, first_effect
from smellscan.analysis.handlers import Catch, catches
from smellscan.analysis.testing.cases import preparations, prose
from smellscan.analysis.testing.checks import checks_in
from smellscan.analysis.testing.tautologies import Hollow, look_alikes, why_hollow
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.scope import Scope

_FAILING = ASSERTS | {Kind.RAISE}
_SOUNDS_LIKE_A_CHECK = re.compile(
    r"\b(?:assert\w*|check|verify|expect\w*|validate|ensure|compare|match|should|test|fails?|"
    r"raises?|warns?|snapshot|benchmark|count|profile|simplefilter|filterwarnings|clean|exit)\b|"
    r"^(?:eq|ne|is|in|not in) (?:$|not|true|false|none)"
)
# What pytest raises for these is no Exception.
_PYTEST_FAILURES = ("raises", "warns", "fail")


class HollowCheck(Struct, frozen=True):
    """One statement of a test."""

    statement: int
    why: Hollow
    catch: Catch | None = None


def hollow_checks(program: Program, test: Scope) -> list[HollowCheck] | None:
    """What stands in for checks in a test that has no real one; None if it has."""
    found = {}
    for check in checks_in(program, test):
        why = why_hollow(program, check)
        hollow = (
            HollowCheck(check.statement, why) if why else _caught(program, test, check.statement)
        )
        if hollow is None:
            return None
        found[check.statement] = hollow
    if _has_checks_around(program, test):
        return None
    for effect in filter(_is_a_tests_failure, effects(program, test, _FAILING)):
        statement = test.statement_of(effect.start) if effect.chain else effect.statement
        hollow = _in_hollow_helper(program, effect, statement) or _caught(program, test, statement)
        if hollow is None and (effect.chain or statement not in found):
            return None
        if hollow:
            found.setdefault(statement, hollow)
    if any(_may_check(program, test, one) for one in _uncaught_calls(program, test, set(found))):
        return None
    for statement, why in look_alikes(program, test):
        found[statement] = HollowCheck(statement, why)
    return [found[statement] for statement in sorted(found)]


def _is_a_tests_failure(effect: Effect) -> bool:
    caller = effect.chain[0].scope if effect.chain else effect.scope
    is_in_tests = effect.scope.module.is_test or effect.scope.module is caller.module
    return is_in_tests and "skip" not in _name_in(effect.scope, effect.statement).lower()


def _name_in(scope: Scope, statement: int) -> str:
    """The name of what a statement calls, raises or enters."""
    operands = scope.body.statements[statement].operands
    entered = scope.get(operands[0], v.Entered) if operands else None
    return scope.last_name(entered.manager if entered else operands[0]) if operands else ""


def _in_hollow_helper(program: Program, effect: Effect, statement: int) -> HollowCheck | None:
    checks = [one for one in checks_in(program, effect.scope) if one.statement == effect.statement]
    reasons = [why_hollow(program, check) for check in checks]
    return HollowCheck(statement, reasons[0]) if reasons and reasons[0] and all(reasons) else None


def _caught(program: Program, test: Scope, statement: int) -> HollowCheck | None:
    """A statement under a handler that turns its failure into a pass or a skip."""
    first_matches: dict[int, Catch] = {}
    for catch in catches(test):
        if statement in catch.covered.statements and _catches_failure(catch, statement):
            first_matches.setdefault(catch.opening, catch)
    for catch in first_matches.values():
        failures = effects(program, catch.body, _FAILING | {Kind.EXIT}, 2)
        if all("skip" in _name_in(one.scope, one.statement).lower() for one in failures):
            return HollowCheck(statement, Hollow.CAUGHT, catch)
    return None


def _catches_failure(catch: Catch, statement: int) -> bool:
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
    functions = [site.callee for site in callees(program, test, call_id)]
    if functions and all(one.module.is_test for one in functions):
        return False
    if _SOUNDS_LIKE_A_CHECK.search(prose(name)):
        return not (functions and all(map(gives_an_answer, functions)))
    is_inherited = test.path(call.func) == "self." + name
    return not functions and (is_inherited or _is_name_of_a_checker(program, name))


def gives_an_answer(function: Scope) -> bool:
    """Whether a function is shipped code that returns something other than its own object."""
    answers = (one for one in function.body.returns if one != NONE)
    is_shipped = function.module.in_project and not function.module.is_test
    return is_shipped and any(not function.method_of_self(one) for one in answers)


def _is_name_of_a_checker(program: Program, name: str) -> bool:
    helpers = (one for one in program.project.scopes_with("def:" + name) if one.module.is_test)
    return any(first_effect(program, one, ASSERTS, 1) for one in helpers)
