"""Handlers that turn a failure into an empty value, and signs that a fallback is meant."""

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.docstrings import (
    sentences_of,
)
from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import as_prose, says
from smellscan.dataflow.exceptions import Handler
from smellscan.dataflow.reach import Region, steps_in
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import defining_value

_EMPTY_CLASSES = frozenset(
    {"list", "dict", "set", "tuple", "frozenset", "str", "bytes", "DataFrame", "Counter", "Series"}
)


def is_empty(program: Program, scope: Scope, value_id: Id, *, is_part: bool = False) -> bool:
    """Whether a value is `[]`, `{}`, `""`, `0`, or a tuple or dict of such values."""
    if value_id == NONE or _is_filled(scope, value_id):
        return False
    if scope.last_name(value_id).isupper():
        scope, value_id = defining_value(program, scope, value_id)
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.Const:
        return not value.value and value.value is not None and value.value is not False
    if type(value) is v.Call:
        name = scope.last_name(value.func)
        if name == "Decimal" and value.args:
            return str(scope.literal(value.args[0])).strip("0.") == ""
        if name in _EMPTY_CLASSES:
            return not value.args and not value.keywords
        return not is_part and _gives_empty(program, scope, scope.origin(value_id))
    if not isinstance(value, (v.Display, v.DictDisplay)):
        return False
    is_record = not is_part and (type(value) is v.DictDisplay or value.kind == "tuple")
    return not value.items or (
        is_record and all(is_empty(program, scope, one, is_part=True) for one in value.items)
    )


def _gives_empty(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call is to a helper whose only result is empty."""
    helpers = [step.callee for step in steps_in(program, Region.call(scope, call_id))]
    return bool(helpers) and all(
        len(one.body.returns) == 1 and is_empty(program, one, one.body.returns[0], is_part=True)
        for one in helpers
    )


def answer_after(catch: Handler) -> tuple[Statement, Id] | None:
    """The `return` that ends the function once a handler has run, and the value that it gives."""
    scope = catch.scope
    if not catch.falls_through:
        last = scope.body.statements[scope.block(catch.statement)[-1]]
        return (last, last.operands[0]) if last.kind == "return" else None
    returns = catch.returns
    if returns and returns[-1].block == "else" and returns[-1].end == catch.clause.end:
        is_unanimous = len(returns) > 1 and len({scope.source(one) for one in returns}) == 1
        return (returns[-1], returns[-1].operands[0]) if is_unanimous else None
    following = statement_after(scope, catch.opening)
    if following is None or following.kind != "return" or following.operands[0] == NONE:
        return None
    returned = following.operands[0]
    local = scope.get(returned, v.Local)
    if local is None:
        return following, returned
    reaching, covered = scope.reaching(local.value), catch.covered
    assigned = [one for one in reaching if one in catch.body.values]
    earlier = [one for one in reaching if one not in covered.values]
    if not assigned and len(earlier) == 1 and not _is_read(scope, local.name, earlier[0], returned):
        # Set beforehand, and replaced on success.
        end = scope.value_range(covered.statements[-1])
        assigned = earlier if all(one in end for one in reaching if one not in earlier) else []
    return (following, assigned[0]) if len(assigned) == 1 else None


def statement_after(scope: Scope, index: int) -> Statement | None:
    """What runs next when a statement ends normally; None at the end of a loop or the scope."""
    statements = scope.body.statements
    while index != NONE:
        statement = statements[index]
        following = statements[statement.end] if statement.end < len(statements) else None
        if following and (following.parent, following.block) == (statement.parent, statement.block):
            return following
        index = statement.parent
        if index != NONE and statements[index].kind not in ("if", "with"):
            break
    return None


def is_documented(program: Program, catch: Handler) -> bool:
    """Whether a comment, the docstring or the name says that a failure is meant to be absorbed."""
    opening, words = catch.scope.body.statements[catch.opening], lexicon(program).failures
    above = joined(comments_on(catch.scope.module, opening.line - 2, opening.line))
    inside = comment_on(catch)
    is_meant = says(f"{above} {inside}", words.deliberate) or says(inside, words.fallback)
    return is_meant or promises_fallback(program, catch.scope)


def comment_on(catch: Handler) -> str:
    """The comments in a handler, and on the line above it."""
    last = catch.clause.line if catch.is_suppress else catch.clause.end_line
    return joined(comments_on(catch.scope.module, catch.clause.line - 1, last))


def promises_fallback(program: Program, function: Scope) -> bool:
    """Whether callers are told what a function gives when it fails."""
    words = lexicon(program).failures
    return says(as_prose(function.name), words.promising_names) or any(
        says(text, words.deliberate) or (says(text, words.condition) and says(text, words.outcome))
        for text in sentences_of(function)
    )


def _is_filled(scope: Scope, value_id: Id) -> bool:
    """A local container that something may have been put into."""
    local = scope.get(value_id, v.Local)
    if local is None:
        return False
    made = scope.origin(value_id)
    return not scope.get(made, v.Const) and _is_read(scope, local.name, made, value_id)


def _is_read(scope: Scope, name: str, start: Id, stop: Id) -> bool:
    return any(one.name == name for _, one in scope.each(range(start, stop), v.Local))
