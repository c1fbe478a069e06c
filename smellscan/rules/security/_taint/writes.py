"""What is put into containers and objects after they are made."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.constants import can_run, constant
from smellscan.facts import values as v
from smellscan.facts.model import Context, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.model import (
    ANY_ITEM,
    ITERATED,
    Event,
    Move,
    Path,
    Step,
    attribute,
    item,
    may_be_same,
    unindexed,
)

_ADDS = ("append", "appendleft", "add", "insert", "put", "put_nowait", "write")
_SPREADS = ("extend", "extendleft", "update", "writelines", "read_dict")
_KEYED = ("setdefault", "set")
_REARRANGES = ("pop", "popleft", "remove", "clear", "sort", "reverse")
_METHODS = frozenset((*_ADDS, *_SPREADS, *_KEYED, *_REARRANGES))
_MAX_NESTING = 40


class Write(Struct, frozen=True):
    """A store or a mutating call, made to the part `into` of the variable that `root` reads."""

    at: Id  # the call, or the store's target
    root: Id
    into: Path
    method: str  # empty for a store or `del`
    value: Id  # of a store


@query(on_cycle={})
def writes_in(program: Program, scope: Scope) -> dict[str, list[Write]]:
    """A scope's writes in order, by the name of the variable that each goes through."""
    found = []
    for call_id, call in scope.calls():
        func = scope.values[call.func]
        if type(func) is v.Attr and func.name in _METHODS:
            found.append(Write(call_id, *_place(program, scope, func.base), func.name, NONE))
    for store in scope.body.stores:
        target = scope.values[store.target]
        if isinstance(target, (v.Attr, v.Subscript)):
            found.append(Write(store.target, *_place(program, scope, target.base), "", store.value))
    by_name: dict[str, list[Write]] = {}
    for write in sorted(found, key=lambda write: write.at):
        if isinstance(root := scope.values[write.root], (v.Local, v.Outer)):
            by_name.setdefault(root.name, []).append(write)
    return by_name


def writes_before(program: Program, scope: Scope, read_id: Id) -> list[Write]:
    """The writes that a read of a local may see."""
    read = scope.get(read_id, v.Local)
    writes = writes_in(program, scope).get(read.name, ()) if read else ()
    if read is None or not writes:
        return []
    bindings = set(scope.reaching(read.value))
    return [
        write
        for write in writes
        if (write.at < read_id or _share_a_loop(scope, write.at, read_id))
        and (root := scope.get(write.root, v.Local))
        and not bindings.isdisjoint(scope.reaching(root.value))
        and can_run(program, scope, write.at)
    ]


def always_precedes(scope: Scope, earlier: Id, later: Id) -> bool:
    """Whether whatever reaches `later` has been through `earlier`."""
    around = {id(context) for context in scope.contexts(scope.values[later])}
    return earlier < later and all(
        id(context) in around or _is_always_entered(context)
        for context in scope.contexts(scope.values[earlier])
    )


def replaces(program: Program, scope: Scope, write: Write, path: Path) -> bool:
    """Whether a write leaves nothing of what a part of its variable held."""
    target = scope.values[write.at]
    if write.method == "clear":
        return not write.into
    if type(target) is v.Subscript and not write.into:
        key = constant(program, scope, target.index)
        return isinstance(key, str) and path[:1] == (item(key),) and write.value < write.at
    return False


def written(program: Program, scope: Scope, write: Write, path: Path) -> Iterator[Move]:
    """What a write puts into a part of its variable."""
    rest = _below(write.into, path)
    if rest is None:
        return
    target = scope.values[write.at]
    holder = target.func if type(target) is v.Call else write.at
    name = scope.path(holder if type(target) is v.Attr else _base(scope, holder))
    step = Step(Event.STORED, scope, write.at, name or scope.path(write.root))
    for value_id, part in _put(program, scope, write, rest):
        if value_id != NONE:
            yield Move(scope, value_id, part, step)


def entry_parts(key: object, key_id: Id, value_id: Id, path: Path) -> Iterator[tuple[Id, Path]]:
    """Which of a dict entry's key and value a path selects."""
    if not path or path[0] == ITERATED:
        yield key_id, path[1:]
    if not path or (path[0][0] == "item" and may_be_same(path[0][1], key)):
        yield value_id, path[1:]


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
            is_sure = is_sure and not _share_a_loop(scope, write.at, value_id)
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
    if write.method == "extend" and arguments:
        return _joined(items, list_items(program, scope, arguments[0], depth + 1))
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


def _put(program: Program, scope: Scope, write: Write, path: Path) -> Iterator[tuple[Id, Path]]:
    target = scope.values[write.at]
    if type(target) is v.Attr:
        if path[:1] == (attribute(target.name),):
            yield write.value, path[1:]
    elif type(target) is v.Subscript:
        key = constant(program, scope, target.index)
        wanted = (ANY_ITEM, *path[1:]) if type(key) is int and path[:1] == (ITERATED,) else path
        yield from entry_parts(key, target.index, write.value, wanted)
    elif type(target) is v.Call and not (path and path[0][0] == "attribute"):
        yield from _put_by_call(program, scope, write.method, target, path)


def _put_by_call(
    program: Program, scope: Scope, method: str, call: v.Call, path: Path
) -> Iterator[tuple[Id, Path]]:
    if method in _ADDS and call.args:
        yield call.args[-1], path[1:]
    elif method in _SPREADS:
        yield from ((one, unindexed(path)) for one in call.args)
        for _, keyword in scope.each(call.keywords, v.Keyword):
            yield from entry_parts(keyword.name or ..., NONE, keyword.value, path)
    elif method in _KEYED and len(call.args) > 1:
        *outer, key, value = call.args
        rest = _below(tuple(item(constant(program, scope, one)) for one in outer), path)
        if rest is not None:
            yield from entry_parts(constant(program, scope, key), key, value, rest)


def _below(into: Path, path: Path) -> Path | None:
    """What is left of `path` inside the part `into`; None if they are different parts."""
    for position, (kind, key) in enumerate(into):
        if position >= len(path):
            if kind == "attribute":
                return None
        elif path[position][0] != kind or not may_be_same(path[position][1], key):
            return None
    return path[len(into) :]


def _place(program: Program, scope: Scope, value_id: Id) -> tuple[Id, Path]:
    into: Path = ()
    while True:
        value = scope.values[value_id]
        if type(value) is v.Attr:
            value_id, into = value.base, (attribute(value.name), *into)
        elif type(value) is v.Subscript:
            value_id, into = value.base, (item(constant(program, scope, value.index)), *into)
        elif (
            type(value) is v.Call
            and value.args
            and (func := scope.get(value.func, v.Attr))
            and func.name in ("setdefault", "get")
        ):
            value_id, into = func.base, (item(constant(program, scope, value.args[0])), *into)
        else:
            return value_id, into


def _base(scope: Scope, value_id: Id) -> Id:
    value = scope.values[value_id]
    return value.base if isinstance(value, (v.Attr, v.Subscript)) else value_id


def _is_always_entered(context: Context) -> bool:
    return context.kind in (Within.WITH, Within.FINALLY)


def _share_a_loop(scope: Scope, one: Id, other: Id) -> bool:
    loops = {id(at) for at in scope.contexts(scope.values[one]) if at.kind is Within.LOOP}
    return bool(loops) and any(id(at) in loops for at in scope.contexts(scope.values[other]))
