"""Checks that cannot fail, and tests that have no others."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from smellscan.analysis.effects import ASSERTS, Kind, Region, effects, first_effect
from smellscan.analysis.handlers import Catch, catches
from smellscan.analysis.terms import is_literal, subterms, term_of
from smellscan.analysis.testing.cases import preparations
from smellscan.analysis.testing.checks import Check, Testing, checks_in
from smellscan.analysis.uses import consumers, mentions
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.scope import Scope

_FAILING = ASSERTS | {Kind.RAISE}
_SOUNDS_LIKE_A_CHECK = re.compile(
    r"assert|check|verify|expect|validate|ensure|compare|match|should|test|fail|raise|warn|"
    r"snapshot|benchmark|^eq_|^ne_|^is_|^in_|^not_in",
    re.IGNORECASE,
)


class Hollow(Enum):
    """Why something that looks like a check is none."""

    CONSTANT = auto()
    ALWAYS_TRUE = auto()
    SELF_COMPARISON = auto()
    TUPLE = auto()
    MADE_UP_BY_MOCK = auto()
    NOT_CALLED = auto()
    NOT_ASSERTED = auto()
    CAUGHT = auto()


class HollowCheck(Struct, frozen=True):
    """One statement of a test."""

    statement: int
    why: Hollow
    catch: Catch | None = None


def hollow_checks(program: Program, test: Scope) -> list[HollowCheck] | None:
    """What stands in for checks in a test that has no real one; None if it has."""
    checks = checks_in(program, test)
    found = []
    for check in checks:
        catch = _swallowing(program, test, check.statement)
        why = _why_hollow(program, check) or (catch and Hollow.CAUGHT)
        if not why:
            return None
        found.append(HollowCheck(check.statement, why, catch if why is Hollow.CAUGHT else None))
    own = {check.statement for check in checks}
    for effect in effects(program, test, _FAILING):
        is_in_tests = effect.scope.module.is_test or effect.scope.module is test.module
        statement = test.statement_of(effect.start) if effect.start != NONE else effect.statement
        if (
            is_in_tests
            and (effect.chain or statement not in own)
            and not _is_skip(effect.scope, effect.statement)
        ):
            return None
    if _may_check_out_of_sight(program, test, own):
        return None
    found += _look_alikes(program, test)
    return sorted(found, key=lambda one: one.statement)


def drops_a_result(program: Program, test: Scope) -> bool:
    """Whether a test gets an answer from the project's code and at most prints it."""
    for call_id in test.body.calls:
        functions = [site.callee for site in callees(program, test, call_id)]
        if not functions or not all(map(_answers, functions)):
            continue
        result = call_id + 1 if test.get(call_id + 1, v.Await) else call_id
        ids = mentions(test, result, surely=False)
        users = [user for _, user, _ in consumers(test, ids)]
        if all(isinstance(user, v.Formatted) or _is_output(test, user) for user in users):
            return True
    return False


def _answers(function: Scope) -> bool:
    module = function.module
    has_result = any(
        one != NONE and not function.method_of_self(one) for one in function.body.returns
    )
    return module.in_project and not module.is_test and has_result


def _is_output(scope: Scope, user: v.Value) -> bool:
    return isinstance(user, v.Call) and scope.last_name(user.func) in ("print", "pprint", "info")


def _why_hollow(program: Program, check: Check) -> Hollow | None:
    scope, relation = check.scope, check.relation
    left = scope.get(check.left, v.Value)
    if relation == "true":
        return _why_always_true(program, scope, check.left)
    if relation in ("other", "raises") or left is None:
        return None
    terms = [term_of(scope, one) for one in (check.left, check.right) if one != NONE]
    operands = [scope.origin(one) for one in (check.left, check.right) if one != NONE]
    if all(map(is_literal, terms)) and all(scope.get(one, v.Const) for one in operands):
        holds = _evaluate(relation, [scope.literal(one) for one in operands])
        return Hollow.CONSTANT if holds and not _is_rebound_elsewhere(scope) else None
    if relation in ("==", "is", "close", "<=", ">=") and check.right != NONE:
        is_pure = all(kind != "Call" for kind, _, _ in subterms(terms[0]))
        is_same = scope.source(check.left) == scope.source(check.right) and scope.path(check.left)
        if is_same or (is_pure and operands[0] == operands[1]):
            return Hollow.SELF_COMPARISON
    is_length = isinstance(left, v.Call) and scope.path(left.func) == "len"
    if is_length and relation == ">=" and scope.source(check.right) == "0":
        return Hollow.ALWAYS_TRUE
    return (
        Hollow.ALWAYS_TRUE
        if relation == "instance" and scope.path(check.right) == "object"
        else None
    )


def _why_always_true(program: Program, scope: Scope, value_id: Id) -> Hollow | None:
    value = scope.values[value_id]
    if isinstance(value, v.Const):
        return Hollow.CONSTANT if value.value else None
    if isinstance(value, v.Display) and value.kind == "tuple" and value.items:
        return Hollow.TUPLE
    if isinstance(value, v.Logical) and value.op == "or":
        is_sure = any(scope.get(one, v.Const) and scope.literal(one) for one in value.operands)
        return Hollow.ALWAYS_TRUE if is_sure else None
    if isinstance(value, (v.FString, v.Defined)) or getattr(value, "kind", "") == "generator":
        return Hollow.ALWAYS_TRUE
    name = scope.last_name(value_id)
    if isinstance(value, v.Attr) and name.startswith("assert_"):
        return Hollow.NOT_CALLED
    is_made_up = name in program.knowledge.load(Testing).silent_mock_checks
    is_own = program.project.paths_with("def:" + name) or program.project.paths_with(
        "store:" + name
    )
    return Hollow.MADE_UP_BY_MOCK if is_made_up and not is_own else None


def _evaluate(relation: str, constants: list[object]) -> bool:
    first, last = constants[0], constants[-1]
    outcomes = {
        "==": first == last,
        "is": first == last,
        "!=": first != last,
        "false": not first,
        "is none": first is None,
        "is not none": first is not None,
    }
    return outcomes.get(relation, False)


def _is_rebound_elsewhere(scope: Scope) -> bool:
    return any(inner.body.outer_writes for inner in scope.walk())


def _swallowing(program: Program, test: Scope, statement: int) -> Catch | None:
    """The handler that turns this statement's failed assertion into a pass or a skip."""
    for catch in catches(test):
        if statement in catch.covered.statements and (
            catch.is_broad or "AssertionError" in catch.names
        ):
            failures = effects(program, catch.body, _FAILING | {Kind.EXIT}, 2)
            if all(_is_skip(one.scope, one.statement) for one in failures):
                return catch
            return None
    return None


def _is_skip(scope: Scope, statement: int) -> bool:
    operands = scope.body.statements[statement].operands
    return bool(operands) and "skip" in scope.last_name(operands[0]).lower()


def _look_alikes(program: Program, test: Scope) -> Iterator[HollowCheck]:
    for index, statement in enumerate(test.body.statements):
        if statement.kind == "expr":
            operand = statement.operands[0]
            why = _why_always_true(program, test, operand)
            if why in (Hollow.MADE_UP_BY_MOCK, Hollow.NOT_CALLED):
                yield HollowCheck(index, why or Hollow.NOT_CALLED)
            elif (compare := test.get(operand, v.Compare)) and compare.ops in (["=="], ["is"]):
                yield HollowCheck(index, Hollow.NOT_ASSERTED)


def _may_check_out_of_sight(program: Program, test: Scope, own: set[int]) -> bool:
    """In a closure, a fixture, a decorator, or a call whose name suggests it and that is unread."""
    helpers = [*list(test.walk())[1:], *preparations(program, test)]
    if any(first_effect(program, Region.whole(one), ASSERTS, 0) for one in helpers):
        return True
    if any(map(_SOUNDS_LIKE_A_CHECK.search, test.decorator_names)):
        return True
    for call_id, call in test.calls():
        name = test.last_name(call.func)
        if test.statement_of(call_id) in own or "skip" in name.lower():
            continue
        sites = callees(program, test, call_id)
        is_read = bool(sites) and all(site.callee.module.is_test for site in sites)
        is_inherited = test.path(call.func) == "self." + name and not sites
        if is_inherited or (_SOUNDS_LIKE_A_CHECK.search(name) and not is_read):
            return True
    return False
