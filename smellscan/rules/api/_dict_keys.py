"""The keys of the dicts that a function returns, where those are fixed."""

from msgspec import Struct

from smellscan.dataflow.uses import consumers, is_captured, mentions, names_bound_to
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function

_READING_METHODS = ("get", "items", "keys", "values", "copy")
_READING_CALLS = ("len", "print", "str", "repr", "isinstance", "dumps", "dump", "debug", "info")


class FixedKeys(Struct, frozen=True):
    """Every key that a result may have, and the dict displays that say so."""

    keys: frozenset[object]
    displays: tuple[tuple[Scope, Id], ...]
    holders: tuple[tuple[Scope, Id], ...] = ()  # each value that the dict is on its way here

    def may_change(self) -> bool:
        """Whether anything on the way may add to it. This is slow, so ask it last."""
        return any(_may_change(*holder) for holder in self.holders)


def keys_of(program: Program, scope: Scope, value_id: Id) -> FixedKeys | None:
    """The keys that a display, or a call's result, starts with."""
    value = scope.values[value_id]
    if type(value) is v.DictDisplay:
        constants = [scope.get(key, v.Const) for key in value.keys]
        if None in constants:
            return None
        keys = frozenset(one.value for one in constants if one)
        found: FixedKeys | None = FixedKeys(keys, ((scope, value_id),))
    elif type(value) is v.Call and scope.path(value.func) == "dict" and not value.args:
        names = frozenset(one.name for _, one in scope.each(value.keywords, v.Keyword))
        found = None if "" in names else FixedKeys(names, ((scope, value_id),))
    else:
        found = _result_keys(program, scope, value_id)
    return found and FixedKeys(found.keys, found.displays, (*found.holders, (scope, value_id)))


def _result_keys(program: Program, scope: Scope, value_id: Id) -> FixedKeys | None:
    awaited = scope.get(value_id, v.Await)
    call_id = awaited.value if awaited else value_id
    call = scope.get(call_id, v.Call)
    callee = type_of(program, scope, call.func) if call else ()
    if not callee or not all(type(one) is Function and one.keeps_result for one in callee):
        return None
    functions = [site.callee for site in callees(program, scope, call_id)]
    if any(not one.module.in_project or one.header.is_async != bool(awaited) for one in functions):
        return None
    found = _merged([_returned_keys(program, one) for one in functions])
    is_replaced = found and program.project.paths_with("store:" + functions[0].name)
    return None if is_replaced else found


@query(on_cycle=None)
def _returned_keys(program: Program, function: Scope) -> FixedKeys | None:
    if function.body.yields or any("cache" in name for name in function.decorator_names):
        return None
    returned = [function.origin(one) for one in function.body.returns if one != NONE]
    dicts = [one for one in returned if not function.get(one, v.Const)]
    return _merged([keys_of(program, function, one) for one in dicts])


def _merged(parts: list[FixedKeys | None]) -> FixedKeys | None:
    known = [one for one in parts if one]
    if not known or len(known) < len(parts):
        return None
    keys = frozenset(key for one in known for key in one.keys)
    displays = tuple(display for one in known for display in one.displays)
    holders = tuple(dict.fromkeys(holder for one in known for holder in one.holders))
    return FixedKeys(keys, displays, holders)


def _may_change(scope: Scope, value_id: Id) -> bool:
    ids = mentions(scope, value_id, surely=False)
    if is_captured(scope, names_bound_to(scope, ids)) and scope.kind != "module":
        return True
    targets = {store.target for store in scope.body.stores}
    for user_id, user, _ in consumers(scope, ids):
        if type(user) is v.Attr:
            is_reading = user.name in _READING_METHODS
        elif type(user) is v.Call:
            is_reading = scope.last_name(user.func) in _READING_CALLS
        else:
            is_reading = isinstance(user, (v.Subscript, v.Compare, v.Formatted, v.Unary, v.Element))
        if not is_reading or user_id in targets:
            return True
    return any(store.value in ids for store in scope.body.stores)
