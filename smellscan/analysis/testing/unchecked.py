"""Signs that a test without checks was meant to have one, rather than only to run."""

import re
from enum import Enum, auto

from smellscan.analysis.testing.cases import prose
from smellscan.analysis.testing.hollow import gives_an_answer
from smellscan.analysis.uses import consumers, mentions
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.callgraph import callees
from smellscan.program.classes import known_ancestors
from smellscan.program.program import Program
from smellscan.program.scope import Scope

_PROMISE = re.compile(
    r"\b(?:returns|creates|adds|removes|deletes|updates|saves|stores|sends|writes|sets|applies|"
    r"calculates|computes|produces|generates|contains|includes|increases|reduces|marks|records|"
    r"sorts|converts|clears|correct(?:ly)?|is (?:sent|saved|stored|written|created|applied))\b"
)
# A test of an odd input, or of a success, passes by not raising.
_ONLY_RUNS = re.compile(
    r"\b(?:no|not|none|null|empty|missing|without|invalid|valid|unknown|errors?|twice|ok|"
    r"handl\w+|accept\w*|allow\w*|ignor\w+|skips|pass(?:es)?|succe\w+|works?|runs|can)\b"
)


class Unchecked(Enum):
    """What shows that a check is missing."""

    EMPTY = auto()
    RETURNED = auto()
    PRINTED = auto()
    UNREAD = auto()
    PROMISED = auto()


def missing_check(program: Program, test: Scope) -> Unchecked | None:
    """For a test that has no check, why it needs one."""
    if test.is_placeholder:
        return None if _switches_off_inherited(program, test) else Unchecked.EMPTY
    if any(one != NONE and not test.get(test.origin(one), v.Call) for one in test.body.returns):
        return Unchecked.RETURNED
    if _prints_its_result(test):
        return Unchecked.PRINTED
    last = _last_action(test)
    if last == NONE:
        return None
    name = prose(test.name)
    if _PROMISE.search(name):
        return Unchecked.PROMISED
    return (
        Unchecked.UNREAD
        if not _ONLY_RUNS.search(name) and _is_dropped(program, test, last)
        else None
    )


def _switches_off_inherited(program: Program, test: Scope) -> bool:
    ancestors = known_ancestors(program, test.owner)[1:] if test.owner else []
    return any(test.name in one.body.bindings for one in ancestors)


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
        readers = consumers(test, mentions(test, statement.operands[0], surely=False) | {call_id})
        is_read = any(not isinstance(reader, v.Await) for _, reader, _ in readers)
        return target is not None and not target.name.startswith("_") and not is_read
    functions = [site.callee for site in callees(program, test, call_id)]
    is_subject = f" {prose(test.last_name(call_id)).strip()} " in prose(test.name) + " "
    return is_subject and bool(functions) and all(map(gives_an_answer, functions))
