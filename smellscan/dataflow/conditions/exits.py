"""Calls that never return, and the statements that they cut off."""

from bisect import bisect_left
from collections.abc import Iterator

from smellscan.dataflow.conditions.table import ConditionsTable
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


@query(on_cycle=False)
def never_returns(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call is to a known exit, or to functions that are `NoReturn` or always raise."""
    if scope.get(call_id, v.Call) is None:
        return False
    if program.knowledge.load(ConditionsTable).exits & dotted_names(program, scope, call_id):
        return True
    functions = [site.callee for site in callees(program, scope, call_id)]
    return bool(functions) and all(_always_leaves(program, function) for function in functions)


def is_in_force(program: Program, scope: Scope, tested: v.Tested) -> bool:
    """Whether the test's other outcome cannot get here."""
    return tested.exit == NONE or never_returns(program, scope, tested.exit)


def cuts_off(program: Program, scope: Scope, statement: int) -> bool:
    """Whether a statement is a call that never returns."""
    written = scope.body.statements[statement]
    return written.kind == "expr" and never_returns(program, scope, written.operands[0])


def earlier_statements(program: Program, scope: Scope, index: int, kind: str = "") -> Iterator[int]:
    """The statements, of one kind or all, that have run to their end whenever one is reached."""
    statements, blocks = scope.bare_body.statements, _blocks(program, scope, kind)
    while 0 <= index < len(statements):
        statement = statements[index]
        if statement.block != "clauses":
            siblings = blocks.get((statement.parent, statement.block), [])
            yield from siblings[: bisect_left(siblings, index)]
        if statement.block == "else" and statements[statement.parent].kind == "try":
            yield from blocks.get((statement.parent, "body"), ())
        index = statement.parent


@query(on_cycle={})
def _blocks(program: Program, scope: Scope, kind: str) -> dict[tuple[int, str], list[int]]:
    blocks: dict[tuple[int, str], list[int]] = {}
    body = scope.body if kind in ("", "def", "class") else scope.bare_body
    for index, statement in enumerate(body.statements):
        if kind in ("", statement.kind):
            blocks.setdefault((statement.parent, statement.block), []).append(index)
    return blocks


def _always_leaves(program: Program, function: Scope) -> bool:
    header = function.header
    if header.is_async or function.kind != "function":
        return False
    if function.outer.last_name(header.returns) in ("NoReturn", "Never"):
        return True
    is_wrapped = not {"staticmethod", "classmethod"}.issuperset(function.decorator_names)
    if not function.module.in_project or is_wrapped or function.is_placeholder:
        return False
    body = function.body
    return not (body.returns or body.yields) and (
        not body.falls_through
        or any(cuts_off(program, function, statement) for statement in function.block(NONE))
    )
