"""Retries that never make a second attempt."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.exceptions import handlers, leaves
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import innermost_loop
from smellscan.rules.reliability._dead.model import Dead

_ON_EXCEPTIONS = frozenset(
    {"tenacity.retry", "backoff.on_exception", "stamina.retry", "retry.retry"}
)


def single_attempts(program: Program, scope: Scope) -> Iterator[Dead]:
    """Counted loops around a `try` that every path leaves, and retriers that see no failure."""
    statements = scope.body.statements
    for index, loop in enumerate(statements):
        if loop.kind not in ("for", "while") or not _is_counted(scope, index):
            continue
        inside = statements[index + 1 : loop.end]
        continues = (innermost_loop(scope, inner) for inner in inside if inner.kind == "continue")
        if (
            any(inner.kind == "except" for inner in inside)
            and not any(context and context.statement == index for context in continues)
            and _always_leaves(program, scope, scope.block(index))
        ):
            yield Dead(
                scope.head(loop),
                "every path leaves this loop in its first round, so nothing is tried again",
                "let the handler go on to the next round until the last",
            )
    if scope.kind == "function" and {"retry", "on_exception"} & set(scope.decorator_names):
        yield from _unseen_failures(program, scope)


def _is_counted(scope: Scope, index: int) -> bool:
    head = scope.values[scope.body.statements[index].operands[0]]
    if type(head) is v.Element:
        return scope.last_name(head.iterable) == "range"
    return type(head) is v.Compare and head.ops[0] in ("<", "<=", ">", ">=")


def _always_leaves(program: Program, scope: Scope, block: list[int]) -> bool:
    if not block:
        return False
    last = block[-1]
    kind = scope.body.statements[last].kind
    if kind == "if":
        arms = [scope.block(last), scope.block(last, "else")]
    elif kind == "try":
        arms = [
            scope.block(last) + scope.block(last, "else"),
            *map(scope.block, scope.block(last, "clauses")),
        ]
    elif kind == "with" and not any(
        handler.statement == last for handler in handlers(program, scope)
    ):
        arms = [scope.block(last)]
    else:
        return kind in ("return", "raise", "break")
    return all(_always_leaves(program, scope, arm) for arm in arms)


def _unseen_failures(program: Program, function: Scope) -> Iterator[Dead]:
    """A decorator that waits for an exception, on a function that catches them all."""
    outer, top = function.outer, function.block(NONE)
    clauses = [handler for handler in handlers(program, function) if handler.opening in top]
    if not any(handler.is_broad for handler in clauses) or any(
        leaves(program, handler) for handler in clauses
    ):
        return
    covered = clauses[0].opening
    if any(
        at not in function.value_range(covered) and function.last_name(at) not in ("debug", "info")
        for at in function.body.calls
    ):
        return
    if function.block(covered, "else") or any(
        function.body.statements[at].kind == "raise"
        for at in range(len(function.body.statements))
        if at not in clauses[0].covered.statements
    ):
        return
    for decorator in function.header.decorators:
        by_result = any("result" in outer.last_name(part) for part in sources(outer, decorator))
        if not by_result and _ON_EXCEPTIONS & dotted_names(program, outer, decorator):
            broad = next(handler for handler in clauses if handler.is_broad)
            yield Dead(
                outer.head(decorator),
                f"`{function.name}` catches every exception itself, so it is never tried again",
                "raise the errors that are worth another attempt",
                (Evidence("they are caught here", broad.location),),
            )
