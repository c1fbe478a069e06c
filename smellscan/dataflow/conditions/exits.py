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
from smellscan.program.types.actuals import WrittenArguments
from smellscan.program.types.inference import evaluators
from smellscan.program.types.model import Function
from smellscan.program.types.results import applicable


@query(on_cycle=False)
def never_returns(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call is to a known exit, or to functions that are `NoReturn` or always raise."""
    call = scope.get(call_id, v.Call)
    if call is None:
        return False
    if program.knowledge.load(ConditionsTable).exits & dotted_names(program, scope, call_id):
        return True
    functions = [site.callee for site in callees(program, scope, call_id)]
    return bool(functions) and all(
        _always_leaves(program, function) or _overload_leaves(program, scope, call, function)
        for function in functions
    )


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


def _overload_leaves(program: Program, scope: Scope, call: v.Call, function: Scope) -> bool:
    """Whether each overload of a function that a call may use is `NoReturn`."""
    evaluator = evaluators(program)[1]
    for atom in evaluator.type_of(scope, call.func):
        if type(atom) is not Function or function not in atom.scopes[1:]:
            continue
        if any(map(_is_declared_to_leave, atom.scopes)):
            chosen = applicable(program, atom, WrittenArguments(evaluator, scope, call))
            return bool(chosen) and all(map(_is_declared_to_leave, chosen))
    return False


def _is_declared_to_leave(function: Scope) -> bool:
    header = function.header
    return not header.is_async and function.outer.last_name(header.returns) in ("NoReturn", "Never")


def _always_leaves(program: Program, function: Scope) -> bool:
    if function.header.is_async or function.kind != "function":
        return False
    if _is_declared_to_leave(function):
        return True
    is_wrapped = not {"staticmethod", "classmethod"}.issuperset(function.decorator_names)
    if not function.module.in_project or is_wrapped or function.is_placeholder:
        return False
    body = function.body
    return not (body.returns or body.yields) and (
        not body.falls_through
        or any(cuts_off(program, function, statement) for statement in function.block(NONE))
    )
