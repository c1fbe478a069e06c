"""Finds the calls that reach a function under another name: as a callback, or from a table."""

from collections.abc import Iterator

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.plain import entry_of
from smellscan.dataflow.writes.sharing import own_callees
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import defined_scopes
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

Indirect = tuple[CallSite, CallSite | None]  # a call, and the one that handed it the function


@query(on_cycle=())
def indirect_sites(program: Program, function: Scope) -> tuple[Indirect, ...]:
    """The calls of a plain function by a helper that is given it, or out of a global dict."""
    found: list[Indirect] = []
    for name in () if function.owner else spellings(program, function.name):
        for scope in program.project.scopes_with("use:" + name):
            if not scope.module.is_test:
                found += _by_helpers(program, function, scope, name)
                found += _by_tables(program, function, scope, name)
    return tuple(
        (site, handed_by)
        for site, handed_by in found
        if site.match().fits and can_run(program, site.scope, site.id)
    )


def _refers_to(program: Program, function: Scope, scope: Scope, value_id: Id, name: str) -> bool:
    is_named = scope.last_name(value_id) == name and not scope.get(value_id, v.Call)
    return is_named and function in defined_scopes(global_symbols(program, scope, value_id))


def _by_helpers(program: Program, function: Scope, scope: Scope, name: str) -> Iterator[Indirect]:
    for call_id, call in scope.calls():
        for given in scope.arguments(call):
            if _refers_to(program, function, scope, given, name):
                yield from (
                    (CallSite(site.callee, inner_id, function, 0), site)
                    for site in own_callees(program, scope, call_id)
                    for inner_id, inner in site.callee.calls()
                    if (site.callee.origin(inner.func), given) in site.match().passed
                )


def _by_tables(program: Program, function: Scope, scope: Scope, name: str) -> Iterator[Indirect]:
    bindings = scope.body.bindings.values() if scope.kind == "module" else ()
    for _, bound in scope.each([each for ids in bindings for each in ids], v.Bound):
        table = scope.get(bound.value, v.DictDisplay)
        for held in table.items if table else ():
            if _refers_to(program, function, scope, held, name):
                for user, call_id, route in _entry_calls(program, bound.name):
                    if Move(scope, held) in route:
                        yield CallSite(user, call_id, function, 0), None


@query(on_cycle=())
def _entry_calls(program: Program, table: str) -> tuple[tuple[Scope, Id, tuple[Move, ...]], ...]:
    """Where a name is used, the calls of a container's entry, each with all that it may be."""
    return tuple(
        (scope, call_id, origins(Flows(program), scope, call.func).route)
        for scope in program.project.scopes_with("use:" + table)
        if not scope.module.is_test
        for call_id, call in scope.calls()
        if entry_of(scope, scope.origin(call.func))
    )
