"""Signs that a test without checks was meant to have one, rather than only to run."""

from enum import Enum
from itertools import islice

from smellscan.conventions.words import as_prose, says
from smellscan.core.patterns import regex
from smellscan.dataflow.exceptions import exception_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.tests._vacuity import gives_an_answer
from smellscan.rules.tests._wording import Wording

_CIRCUMSTANCES = regex(r" (?:with|for|of|when) .*")


class Omission(Enum):
    """What shows that a check is missing."""

    EMPTY = "is empty, and counts as a test that passes"
    RETURNED = "returns its outcome and asserts nothing, so any outcome passes"
    PRINTED = "prints its verdict and asserts nothing, so any result passes"
    UNREAD = "never looks at its result, so any result passes"
    PROMISED = "does not check the outcome that its name promises"


def missing_check(program: Program, test: Scope) -> Omission | None:
    """For a test that has no check, why it needs one."""
    if test.is_placeholder:
        return Omission.EMPTY
    # A returned call may be a helper's check, or work that the runner waits for.
    returned = (test.origin(result) for result in test.body.returns if result != NONE)
    if test.body.calls and any(not test.get(result, v.Call) for result in returned):
        return Omission.RETURNED
    if _prints_verdict(test):
        return Omission.PRINTED
    last, name, wording = _last_action(test), as_prose(test.name), program.knowledge.load(Wording)
    if last == NONE:
        return None
    # A last call that is not to the code under test, such as a query, checks by not raising.
    is_promised = says(name, wording.promise) and not test.children
    if is_promised and all(site.callee.module.in_project for site in callees(program, test, last)):
        return Omission.PROMISED
    is_unread = not says(name, wording.not_raising) and _is_dropped(program, test, last)
    return Omission.UNREAD if is_unread else None


def leaves_nothing_to_read(program: Program, test: Scope) -> bool:
    """Whether the last call is to survive an injected error, or can only answer True."""
    last = _last_action(test)
    if test.body.statements[test.statement_of(last)].kind != "expr":
        return False
    for keyword in test.values:
        if type(keyword) is v.Keyword and keyword.name == "side_effect":
            made = test.get(keyword.value, v.Call)
            for cls in exception_classes(program, test, made.func if made else keyword.value):
                if "builtins.BaseException" in cls.bases or cls.name.endswith("Error"):
                    return True
    return all(
        site.callee.literal(result) is True
        for site in callees(program, test, last)
        for result in site.callee.body.returns
        if result != NONE
    )


def _prints_verdict(test: Scope) -> bool:
    """Whether it prints one thing or another by a test. To print values is only to report."""
    outcomes = {
        outcome
        for _, call in test.calls()
        if test.path(call.func) in ("print", "pprint")
        for outcome in islice(test.tests(call), 1)
    }
    return any((condition, not holds) in outcomes for condition, holds in outcomes)


def _last_action(test: Scope) -> Id:
    """The call that the test ends with, clean-up aside."""
    for statement in reversed(test.body.statements):
        if statement.kind in ("expr", "assign", "annassign") and statement.block != "finally":
            awaited = test.get(statement.operands[0], v.Await)
            action = awaited.value if awaited else statement.operands[0]
            return action if test.get(action, v.Call) else NONE
    return NONE


def _is_dropped(program: Program, test: Scope, call_id: Id) -> bool:
    """Whether a result is named and not read, or comes from what the test is named for."""
    statement = test.body.statements[test.statement_of(call_id)]
    if statement.kind != "expr":
        target = test.get(statement.operands[-1], v.Bound)
        values = (value for scope in test.walk() for value in scope.values)
        read = {value.name for value in values if isinstance(value, (v.Local, v.Outer))}
        return target is not None and target.name not in read and not target.name.startswith("_")
    if _CIRCUMSTANCES.sub("", as_prose(test.name)) != "test " + as_prose(test.last_name(call_id)):
        return False
    functions = [site.callee for site in callees(program, test, call_id)]
    return bool(functions) and all(map(gives_an_answer, functions))
