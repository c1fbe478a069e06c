"""The writes that one scope makes."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.parts import (
    ANY_ITEM,
    ITERATED,
    Path,
    attribute,
    below,
    entry_parts,
    first_attribute,
    item,
    unindexed,
)
from smellscan.dataflow.writes.plain import Action, Write, entry_of, plain_writes
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.mutations import KEYED
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

WRITTEN_OUT = (v.Display, v.DictDisplay, v.Comprehension)


@query(on_cycle={})
def writes_through(program: Program, scope: Scope) -> dict[Id, list[Write]]:
    """For each expression, the writes to it and to its parts, in order."""
    found: dict[Id, list[Write]] = {}
    for write in sorted(plain_writes(scope), key=lambda write: write.at):
        for root, into in _wholes(program, scope, write.holder):
            found.setdefault(root, []).append(replace(write, root=root, into=into))
    return found


@query(on_cycle={})
def writes_in(program: Program, scope: Scope) -> dict[str, list[Write]]:
    """A scope's stores and mutating calls in order, by the variable that each goes through."""
    found: dict[str, list[Write]] = {}
    for root, writes in writes_through(program, scope).items():
        if isinstance(variable := scope.values[root], (v.Local, v.Outer)):
            for write in writes:
                if not write.is_in_place:
                    found.setdefault(variable.name, []).append(write)
    return found


def writes_before(program: Program, scope: Scope, read_id: Id) -> list[Write]:
    """The writes that a read of a local may see, also those made under another local name."""
    read = scope.get(read_id, v.Local)
    if read is None or not writes_through(program, scope):
        return []
    named = writes_in(program, scope).get(read.name, ())
    bindings = set(scope.reaching(read.value) if named else ())
    writes = [
        write
        for write in named
        if (root := scope.get(write.root, v.Local))
        and not bindings.isdisjoint(scope.reaching(root.value))
    ]
    shared = _by_object(program, scope).get(_made_at(scope, read_id), ())
    writes += [write for write in shared if scope.path(write.root) != read.name]
    return [
        write
        for write in sorted(writes, key=lambda write: write.at)
        if may_precede(scope, write.at, read_id) and can_run(program, scope, write.at)
    ]


def key_of(program: Program, write: Write) -> object:
    """The key, keyword or attribute that a write names; `...` if it is not known."""
    key = write.scope.get(write.key, v.Value)
    if type(key) is v.Keyword or (type(key) is v.Attr and write.key == write.at):
        return key.name
    return ... if key is None else constant(program, write.scope, write.key)


def put_by(program: Program, write: Write, path: Path) -> Iterator[tuple[Id, Path]]:
    """The values, or the parts of them, that a write puts into a part of its root."""
    scope, target = write.scope, write.scope.values[write.at]
    sections = target.args[:-2] if type(target) is v.Call and write.method in KEYED else ()
    rest = below((*write.into, *(item(constant(program, scope, key)) for key in sections)), path)
    if rest is None or write.value == NONE or write.action is Action.REMOVES:
        return
    if type(target) is v.Attr:
        if first_attribute(rest) == target.name:
            yield write.value, rest[1:]
    elif first_attribute(rest):
        return
    elif write.action is Action.SPREADS or scope.get(write.key, v.Slice):
        yield write.value, unindexed(rest)
    elif write.key == NONE:
        yield write.value, rest[1:]
    else:
        key = key_of(program, write)
        if type(key) is int and rest[:1] == (ITERATED,):
            rest = (ANY_ITEM, *rest[1:])
        if key is ... and rest and rest[0][0] == "item" and (copied := _copied_from(write)) != NONE:
            yield copied, rest
            return
        key_id = NONE if scope.get(write.key, v.Keyword) else write.key
        yield from (part for part in entry_parts(key, key_id, write.value, rest) if part[0] != NONE)


def _copied_from(write: Write) -> Id:
    """The `old` of `new[key] = old[key]`, or of a loop over `old.items()`; else NONE."""
    scope = write.scope
    key, value = scope.origin(write.key), scope.values[scope.origin(write.value)]
    text = scope.source(scope.values[write.value])
    tests = [test for test, _ in scope.tests(scope.values[write.at])]
    if any(scope.source(scope.values[at]) == text for at in sources(scope, *tests)):
        return NONE  # going straight to `old` would skip what a test shows about the entry
    if type(value) is v.Subscript:
        return value.base if scope.origin(value.index) == key else NONE
    first = scope.get(key, v.Unpacked)
    if type(value) is v.Unpacked and first and first.value == value.value:
        pair = scope.get(value.value, v.Element) if (first.index, value.index) == (0, 1) else None
        call = scope.get(pair.iterable, v.Call) if pair else None
        method = scope.get(call.func, v.Attr) if call else None
        return method.base if method and method.name == "items" else NONE
    if type(value) is v.Call and len(value.args) == 1 and scope.origin(value.args[0]) == key:
        method = scope.get(value.func, v.Attr)
        return method.base if method and method.name in ("get", "pop") else NONE
    return NONE


def replaces(program: Program, write: Write, path: Path) -> bool:
    """Whether a write leaves nothing of what a part of its root held."""
    if write.into or not write.scope.get(write.at, v.Subscript):
        return write.method == "clear" and not write.into
    key = key_of(program, write)
    return isinstance(key, str) and path[:1] == (item(key),) and write.value < write.at


def may_precede(scope: Scope, earlier: Id, later: Id) -> bool:
    """Whether one value may be worked out before another, if only in an earlier round of a loop."""
    return (
        earlier < later or share_a_loop(scope, earlier, later) or scope.in_two_cells(earlier, later)
    )


def always_precedes(scope: Scope, earlier: Id, later: Id) -> bool:
    """Whether whatever reaches `later` has been through `earlier`."""
    around = {id(context) for context in scope.contexts(scope.values[later])}
    return (
        earlier < later
        and not scope.in_two_cells(earlier, later)
        and all(
            id(context) in around or context.kind in (Within.WITH, Within.FINALLY)
            for context in scope.contexts(scope.values[earlier])
        )
    )


def share_a_loop(scope: Scope, first: Id, second: Id) -> bool:
    """Whether one loop is around both of two values."""
    loops = {id(at) for at in scope.contexts(scope.values[first]) if at.kind is Within.LOOP}
    return bool(loops) and any(id(at) in loops for at in scope.contexts(scope.values[second]))


@query(on_cycle={})
def _by_object(program: Program, scope: Scope) -> dict[Id, list[Write]]:
    found: dict[Id, list[Write]] = {}
    for root, writes in writes_through(program, scope).items():
        if scope.get(root, v.Local):
            made = _made_at(scope, root)
            value = scope.values[made]
            is_mutable = isinstance(value, WRITTEN_OUT) and getattr(value, "kind", "") != "tuple"
            for write in writes if type(value) is not v.Opaque else ():
                if not write.is_in_place or (is_mutable and not write.into):
                    found.setdefault(made, []).append(write)
    return found


def _made_at(scope: Scope, value_id: Id) -> Id:
    """`Scope.origin`, also through `+=`, which keeps the object."""
    made = scope.origin(value_id)
    while (update := scope.get(made, v.Binary)) and update.in_place:
        made = scope.origin(update.left)
    return made


def _wholes(program: Program, scope: Scope, value_id: Id) -> Iterator[tuple[Id, Path]]:
    """A value and each that it is taken out of, with the part that it is of that one."""
    into: Path = ()
    while True:
        yield value_id, into
        value = scope.values[value_id]
        if type(value) is v.Attr:
            value_id, into = value.base, (attribute(value.name), *into)
        elif entry := entry_of(scope, value_id):
            value_id, into = entry[0], (item(constant(program, scope, entry[1])), *into)
        else:
            return
