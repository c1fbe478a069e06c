"""Finds the calls that reach a function under another name: as a callback, or from a table."""

from collections.abc import Iterator

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.dataflow.trace.calls import arguments_of
from smellscan.dataflow.writes.parts import may_be_same
from smellscan.dataflow.writes.sharing import own_callees
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import Binding, defined_scopes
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
        for given in arguments_of(scope, call):
            if _refers_to(program, function, scope, given, name):
                yield from (
                    (CallSite(site.callee, inner_id, function, 0), site)
                    for site in own_callees(program, scope, call_id)
                    for inner_id, inner in site.callee.calls()
                    if (site.callee.origin(inner.func), given) in site.match().passed
                )


def _by_tables(program: Program, function: Scope, scope: Scope, name: str) -> Iterator[Indirect]:
    bindings = scope.body.bindings.values() if scope.kind == "module" else ()
    for bound_id, bound in scope.each([each for ids in bindings for each in ids], v.Bound):
        for _, table in scope.each([bound.value], v.DictDisplay):
            for key, held in zip(table.keys, table.items, strict=True):
                if key != NONE and _refers_to(program, function, scope, held, name):
                    entry = constant(program, scope, key)
                    for user, call_id in _entry_calls(program, Binding(scope, bound_id), entry):
                        yield CallSite(user, call_id, function, 0), None


def _entry_calls(program: Program, table: Binding, key: object) -> Iterator[tuple[Scope, Id]]:
    """The calls of `table[...]` and `table.get(...)` that may pick one key."""
    for scope in program.project.scopes_with("use:" + table.name):
        for call_id, call in () if scope.module.is_test else scope.calls():
            picked = scope.values[scope.origin(call.func)]
            if type(picked) is v.Subscript:
                holder, index = picked.base, picked.index
            elif type(picked) is v.Call and (getter := scope.get(picked.func, v.Attr)):
                holder, index = getter.base, scope.argument(picked, 0)
            else:
                continue
            is_ours = index != NONE and table in global_symbols(program, scope, holder)
            if is_ours and may_be_same(key, constant(program, scope, index)):
                yield scope, call_id
