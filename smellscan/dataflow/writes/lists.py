"""The items that a list has, in order, after the writes to it."""

from msgspec import Struct

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.local import always_precedes, share_a_loop, writes_before
from smellscan.dataflow.writes.plain import Write
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_MAX_NESTING = 40


class Items(Struct, frozen=True):
    """What a list may hold, in order. Unless `exact`, some may be missing or Starred."""

    ids: tuple[Id, ...]
    exact: bool


def list_items(program: Program, scope: Scope, value_id: Id, depth: int = 0) -> Items | None:
    """The items of a list that is written out, and perhaps added to, in this scope."""
    value = scope.get(value_id, v.Value) if depth < _MAX_NESTING else None
    if type(value) is v.Display and value.kind != "set":
        return Items(tuple(value.items), not any(scope.each(value.items, v.Starred)))
    if isinstance(value, (v.Bound, v.Tested)):
        return list_items(program, scope, value.value, depth + 1)
    if type(value) is v.Binary and value.op == "+":
        left = list_items(program, scope, value.left, depth + 1)
        return left and _joined(left, list_items(program, scope, value.right, depth + 1))
    if type(value) is v.Choice:
        return _either(program, scope, value.when_true, value.when_false, depth)
    return _local_items(program, scope, value_id, depth) if type(value) is v.Local else None


@query(on_cycle=None)
def _local_items(program: Program, scope: Scope, value_id: Id, depth: int) -> Items | None:
    read = scope.get(value_id, v.Local)
    items = list_items(program, scope, read.value, depth + 1) if read else None
    for write in writes_before(program, scope, value_id) if items else ():
        if items and not write.into:
            is_sure = items.exact and always_precedes(scope, write.at, value_id)
            is_sure = is_sure and not share_a_loop(scope, write.at, value_id)
            items = _after(program, scope, Items(items.ids, is_sure), write, depth)
    return items


@query(on_cycle=None)
def _either(program: Program, scope: Scope, one: Id, other: Id, depth: int) -> Items | None:
    arms = [list_items(program, scope, arm, depth + 1) for arm in (one, other)]
    ids = {held for arm in arms if arm for held in arm.ids}
    return Items(tuple(sorted(ids)), False) if any(arms) else None


def _joined(left: Items, right: Items | None) -> Items:
    if right is None:
        return Items(left.ids, False)
    return Items(left.ids + right.ids, left.exact and right.exact)


def _after(program: Program, scope: Scope, items: Items, write: Write, depth: int) -> Items:
    call = scope.get(write.at, v.Call)
    arguments = call.args if call else []
    if write.method == "append":
        return Items((*items.ids, *arguments), items.exact)
    if write.method in ("extend", "+="):
        return _joined(items, list_items(program, scope, write.value, depth + 1))
    target = scope.get(write.at, v.Subscript)
    place = target.index if target else arguments[0] if arguments else NONE
    index = -1 if place == NONE else constant(program, scope, place)
    ids = list(items.ids)
    if items.exact and type(index) is int:
        if write.method == "insert":
            ids.insert(index, arguments[-1])
            return Items(tuple(ids), True)
        if -len(ids) <= index < len(ids) and (write.method == "pop" or target):
            index %= len(ids)
            ids[index : index + 1] = [] if write.value == NONE else [write.value]
            return Items(tuple(ids), True)
    return Items(items.ids, False)
