"""Signs that a test without checks was meant to have one, rather than only to run."""

import re
from enum import Enum, auto

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.cases import comments, marks, prose
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.rules.tests._hollow import gives_an_answer

_PROMISE = regex(
    r"\b(?:returns|creates|adds|removes|deletes|updates|saves|stores|sends|writes|sets|applies|"
    r"calculates|computes|produces|generates|contains|includes|increases|reduces|marks|"
    r"sorts|converts|clears|correctly|is (?:sent|saved|stored|written|created|applied))\b"
)
# A test of an odd input, or of a success, passes by not raising.
_ONLY_RUNS = regex(
    r"\b(?:no|not|none|null|empty|missing|without|invalid|valid|unknown|errors?|twice|ok|"
    r"handl\w+|accept\w*|allow\w*|ignor\w+|skips|pass(?:es)?|succe\w+|works?|runs|can)\b"
)
_CIRCUMSTANCES = regex(r" (?:with|for|of|when) .*")
_PLAIN_MARK = regex(r"(?:pytest|mark|unittest|mock|patch|skip|freeze)")
_EXPLAINS = regex(r"\w+ \w+ \w+")
_POSTPONES = regex(r"todo|fixme|later|implement|yet|placeholder|would", re.IGNORECASE)


class Unchecked(Enum):
    """What shows that a check is missing."""

    EMPTY = auto()
    RETURNED = auto()
    PRINTED = auto()
    UNREAD = auto()
    PROMISED = auto()


def missing_check(program: Program, test: Scope) -> Unchecked | None:
    """For a test that has no check, why it needs one."""
    if not all(_PLAIN_MARK.match(scope.source(mark)) for scope, mark in marks(test)):
        return None  # a decorator may do the checking
    if test.is_placeholder:
        return None if _is_empty_on_purpose(program, test) else Unchecked.EMPTY
    if _returns_its_outcome(test):
        return Unchecked.RETURNED
    if _prints_its_result(test):
        return Unchecked.PRINTED
    last = _last_action(test)
    if last == NONE:
        return None
    name = prose(test.name)
    if _PROMISE.search(name) and not test.children:
        return Unchecked.PROMISED
    return (
        Unchecked.UNREAD
        if not _ONLY_RUNS.search(name) and _is_dropped(program, test, last)
        else None
    )


def _is_empty_on_purpose(program: Program, test: Scope) -> bool:
    """Whether a comment explains it, it switches off an inherited test, or a subclass fills it."""
    remark = comments(test.module, test.header.line, test.header.end_line)
    if _EXPLAINS.search(remark) and not _POSTPONES.search(remark):
        return True
    if test.owner is None:
        return False
    relatives = (*known_ancestors(program, test.owner)[1:], *subclasses(program, test.owner))
    return any(test.name in one.body.bindings for one in relatives)


def _returns_its_outcome(test: Scope) -> bool:
    """A returned call may be a helper's check, or work that the runner waits for."""
    returned = (test.origin(one) for one in test.body.returns if one != NONE)
    return bool(test.body.calls) and any(not test.get(one, v.Call) for one in returned)


def _prints_its_result(test: Scope) -> bool:
    prints = [call for _, call in test.calls() if test.path(call.func) in ("print", "pprint")]
    return any(not test.get(argument, v.Const) for call in prints for argument in call.args)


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
        return target is not None and _is_never_read(test, target.name)
    if _CIRCUMSTANCES.sub("", prose(test.name)) != "test " + prose(test.last_name(call_id)).strip():
        return False
    if re.search(r"side_effect=\w*(?:Error|Exception)\b", test.source(call_id)):
        return False  # it passes by not raising what it hands in
    functions = [site.callee for site in callees(program, test, call_id)]
    return bool(functions) and all(
        gives_an_answer(one) and not _gives_one_constant(one) for one in functions
    )


def _gives_one_constant(function: Scope) -> bool:
    """A `return True` at the end of an action, which leaves nothing to look at."""
    answers = {function.source(one) for one in function.body.returns if one != NONE}
    return answers == {"True"}


def _is_never_read(test: Scope, name: str) -> bool:
    values = (value for scope in test.walk() for value in scope.values)
    is_read = any(isinstance(one, (v.Local, v.Outer)) and one.name == name for one in values)
    return not is_read and not name.startswith("_")
