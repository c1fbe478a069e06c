"""Retries that never make a second attempt."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.effects import OUTPUT, action_of
from smellscan.dataflow.exceptions import Handler, handlers, leaves
from smellscan.dataflow.reach import Region
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import innermost_loop
from smellscan.rules.reliability._dead.model import Dead, DeadLogic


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
    if scope.kind == "function" and scope.header.decorators:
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
    outer, retriers = function.outer, program.knowledge.load(DeadLogic).retriers
    for decorator, name in zip(function.header.decorators, function.decorator_names, strict=True):
        if (
            any(retrier.endswith("." + name) for retrier in retriers)
            and retriers & dotted_names(program, outer, decorator)
            and not any("result" in outer.last_name(part) for part in sources(outer, decorator))
            and (handler := _catch_all(program, function))
        ):
            yield Dead(
                outer.head(decorator),
                f"`{function.name}` catches every exception itself, so it is never tried again",
                "raise the errors that are worth another attempt",
                (Evidence("they are caught here", handler.location),),
            )


def _catch_all(program: Program, function: Scope) -> Handler | None:
    """The broad clause of a `try` outside of which the function only logs."""
    every = list(handlers(program, function))
    broad = next((handler for handler in every if handler.is_broad), None)
    if broad is None or function.block(broad.opening, "else"):
        return None
    clauses = (handler for handler in every if handler.opening == broad.opening)
    whole = Region.run(function, broad.opening)
    statements = enumerate(function.body.statements)
    may_fail = (
        any(leaves(program, clause) for clause in clauses)
        or any(other.kind == "raise" and at not in whole.statements for at, other in statements)
        or any(
            at not in whole.values and not action_of(program, function, at, OUTPUT)
            for at in function.body.calls
        )
    )
    return None if may_fail else broad
