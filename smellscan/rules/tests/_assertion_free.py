"""Signs that a test without checks was meant to have one, rather than only to run."""

from enum import Enum
from itertools import islice

from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.pytest.cases import marks
from smellscan.program.store.scope import Scope


class Omission(Enum):
    """What shows that a check is missing."""

    EMPTY = "is empty, and counts as a test that passes"
    RETURNED = "returns its outcome and asserts nothing, so any outcome passes"
    PRINTED = "prints its verdict and asserts nothing, so any result passes"
    UNREAD = "never looks at its result, so any result passes"


def missing_check(test: Scope) -> Omission | None:
    """For a test that has no check, why it needs one."""
    if test.is_placeholder:
        return Omission.EMPTY if _is_a_promise(test) else None
    # A returned call may be a helper's check, or work that the runner waits for.
    returned = (test.origin(result) for result in test.body.returns if result != NONE)
    if test.body.calls and any(not test.get(result, v.Call) for result in returned):
        return Omission.RETURNED
    if _prints_verdict(test):
        return Omission.PRINTED
    return Omission.UNREAD if _leaves_result_unread(test) else None


def _is_a_promise(test: Scope) -> bool:
    """Whether it says what it would test. One that may be skipped reports by its skip."""
    may_skip = any("skip" in scope.last_name(mark).lower() for scope, mark in marks(test))
    return bool(test.header.docstring) and not may_skip


def _prints_verdict(test: Scope) -> bool:
    """Whether it prints one thing or another by a test. To print values is only to report."""
    outcomes = {
        outcome
        for _, call in test.calls()
        if test.path(call.func) in ("print", "pprint")
        for outcome in islice(test.tests(call), 1)
    }
    return any((condition, not holds) in outcomes for condition, holds in outcomes)


def _leaves_result_unread(test: Scope) -> bool:
    """Whether it ends, clean-up aside, by naming a call's result that nothing reads."""
    for statement in reversed(test.body.statements):
        if statement.kind in ("expr", "assign", "annassign") and statement.block != "finally":
            awaited = test.get(statement.operands[0], v.Await)
            call = test.get(awaited.value if awaited else statement.operands[0], v.Call)
            target = test.get(statement.operands[-1], v.Bound)
            if not (call and target) or target.name.startswith("_"):
                return False
            values = (value for scope in test.walk() for value in scope.values)
            return target.name not in {
                value.name for value in values if isinstance(value, (v.Local, v.Outer))
            }
    return False
