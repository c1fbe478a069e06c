"""Tells a route that only computes on what it is sent from one that has something to protect."""

from smellscan.dataflow.effects import IO, OUTPUT, action_of, own_effects
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.reach import below
from smellscan.dataflow.slices import GROWING, sources
from smellscan.dataflow.writes.local import writes_through
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

WRITES = ("save", "delete", "create", "update", "bulk_create", "get_or_create", "commit")
_DEPTH = 3


def is_self_contained(program: Program, route: Scope) -> bool:
    """Whether all that a route runs can be seen, and none of it does I/O or changes shared data."""
    walk = below(program, route, _DEPTH)
    return all(_only_computes(program, reached.scope) for reached in walk) and not walk.is_cut_off()


def _only_computes(program: Program, scope: Scope) -> bool:
    if scope.is_placeholder or scope.body.outer_writes or own_effects(program, scope, IO):
        return False
    changed = sources(scope, *writes_through(program, scope), parts=_holder)
    if scope.name != "__init__" and any(
        isinstance(scope.values[root], (v.Outer, v.Param, v.Call)) for root in changed
    ):
        return False
    return all(_is_plain_call(program, scope, call_id, call) for call_id, call in scope.calls())


def _holder(value: v.Value) -> list[Id]:
    """What a value is a part of, or another name for."""
    if isinstance(value, (v.Local, v.Bound, v.Tested, v.Await)):
        return [value.value]
    return [value.base] if isinstance(value, (v.Attr, v.Subscript)) else []


def _is_plain_call(program: Program, scope: Scope, call_id: Id, call: v.Call) -> bool:
    name, method = scope.last_name(call_id), scope.get(call.func, v.Attr)
    if action_of(program, scope, call_id, OUTPUT):
        return True
    if name in WRITES or name == "setattr":
        return False
    dropped = [line.operands[0] for line in scope.body.statements if line.kind == "expr"]
    if call_id in sources(scope, *dropped, parts=_holder):
        return name in GROWING  # any other call whose result is dropped is made for its effect
    for root, _ in scope.each(sources(scope, call.func, parts=_holder), v.Outer) if method else ():
        binding = only_binding(program, scope, root)
        if binding and binding.scope.get(binding.scope.origin(binding.id), v.Call):
            return False  # an object that all requests share, such as a scheduler or a client
    is_read = method is not None and (hasattr(str, name) or name in ("get", "items", "values"))
    sites = callees(program, scope, call_id)
    return (
        is_read
        or bool(sites)
        or any(dotted.startswith("builtins.") for dotted in dotted_names(program, scope, call_id))
    )
