"""Dicts, tuples and rows with known keys, which stay closed until they escape or are changed."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.evaluate.names import is_reassigned
from smellscan.dataflow.trace.calls import result_moves
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.changes import Containers, Escape, changes
from smellscan.dataflow.writes.local import key_of
from smellscan.dataflow.writes.parts import Path, Place
from smellscan.dataflow.writes.plain import Action, Write
from smellscan.dataflow.writes.sharing import may_be_own, own_callees
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.framework import Keys
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_typed_dict
from smellscan.program.types.fields import declared_fields
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import ClassValue, Function

Entries = dict[object, Place]


class Layout(Struct, frozen=True):
    """One expression that makes a record, and the value that it gives to each key.

    A tuple's keys are its positions. A row is an instance of a class that only declares fields,
    and has those that its constructor is given, each under its name and under its position.
    """

    scope: Scope
    id: Id
    kind: Literal["dict", "tuple", "row"]
    entries: Entries
    given: Keys | None = None  # where a library or a declaration says what the keys are


class Record(Struct, frozen=True):
    """A value that is made in one of a few known ways."""

    layouts: tuple[Layout, ...]
    holders: tuple[Place, ...]  # each value that it is on its way here

    @property
    def keys(self) -> list[object]:
        """The keys that it may start with."""
        return list(dict.fromkeys(key for layout in self.layouts for key in layout.entries))


class Closed(Struct, frozen=True):
    """All that a record can ever hold."""

    values: dict[object, list[Place]]  # for each key that it may have
    required: frozenset[object]  # the keys that it always has
    removed: frozenset[object] = frozenset()  # those that something may take out


@query(on_cycle=None)
def record_of(program: Program, scope: Scope, value_id: Id) -> Record | None:
    """How a value is made, if every way that can be taken makes a record or a constant."""
    found = origins(_Making(program), scope, value_id)
    layouts = []
    for source in found.sources:
        if source.path or not source.scope.get(source.id, v.Const):
            layout = None if source.path else layout_of(program, source.scope, source.id)
            if layout is None:
                return None
            layouts.append(layout)
    holders = tuple(dict.fromkeys((move.scope, move.id) for move in found.route if not move.path))
    return Record(tuple(layouts), holders) if layouts and found.is_complete else None


def closed(
    program: Program, record: Record, is_harmless: Callable[[Escape], bool] | None = None
) -> Closed | None:
    """A record after the writes to it; None if it escapes, or is given a key that is not known.

    This is slow, so ask it last.
    """
    found = changes(program, record.holders)
    if is_harmless:
        found = replace(found, escapes=tuple(way for way in found.escapes if not is_harmless(way)))
    if found.is_lost:
        return None
    layouts = record.layouts
    values = {
        key: [layout.entries[key] for layout in layouts if key in layout.entries]
        for key in record.keys
    }
    required = {key for key, places in values.items() if len(places) == len(layouts)}
    removed: set[object] = set()
    for write in found.writes:
        if write.action is Action.REMOVES and not write.into:
            removed.add(key_of(program, write))
        added = added_by(program, write)
        if added is None:
            return None
        for name, place in added.items():
            values.setdefault(name, []).append(place)
    gone = frozenset(values if ... in removed else removed)
    return Closed(values, frozenset(required - gone), gone)


def added_by(program: Program, write: Write) -> Entries | None:
    """What a write puts into the record itself; None if the keys are not known."""
    update = write.scope.get(write.value, v.Binary)
    is_there_already = update is not None and update.left == write.at  # `counts["a"] += 1`
    if write.into or is_there_already or write.action in (Action.REORDERS, Action.REMOVES):
        return {}
    if write.action is Action.SPREADS:
        return _spread(program, write.scope, write.value)
    key = key_of(program, write)
    return None if key is ... else {key: (write.scope, write.value)}


def spread_keywords(program: Program, scope: Scope, call: v.Call) -> Closed | None:
    """What the `**` arguments of a call pass, if they are all closed records."""
    total = Closed({}, frozenset())
    for _, keyword in scope.each(call.keywords, v.Keyword):
        if not keyword.name:
            record = record_of(program, scope, keyword.value)
            part = closed(program, record) if record else None
            if part is None:
                return None
            total = Closed(
                total.values | part.values,
                total.required | part.required,
                total.removed | part.removed,
            )
    return total


class _Making(Flows):
    """Goes only where nothing can be missed: through locals, and the results of plain functions."""

    def reference(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        yield from ()

    def call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        for site in plain_sites(self.program, scope, call_id, call):
            yield from result_moves(self.program, site, path)


def plain_sites(program: Program, scope: Scope, call_id: Id, call: v.Call) -> list[CallSite]:
    """The project's functions that a call runs, if its result is just what they return."""
    sites = own_callees(program, scope, call_id)
    is_awaited = any(
        waiting.value == call_id
        for _, waiting in scope.each(range(call_id + 1, len(scope.values))[:1], v.Await)
    )
    is_plain = (
        sites
        and all(_hands_over(program, site.callee, is_awaited) for site in sites)
        and all(
            type(atom) is Function and atom.keeps_result and atom.scopes[-1].module.in_project
            for atom in type_of(program, scope, call.func)
        )
    )
    return sites if is_plain else []


def _hands_over(program: Program, function: Scope, is_awaited: bool) -> bool:
    """Whether what a function returns is what its caller gets, and no other caller."""
    header, body = function.header, function.body
    if header.is_async != is_awaited or body.yields or not body.returns:
        return False
    memoizers = program.knowledge.load(Containers).memoizers if header.decorators else frozenset()
    by_tests = False  # what a test puts in its place says nothing of shipped code
    return not is_reassigned(program, function.outer, function.name, by_tests) and all(
        memoizers.isdisjoint(dotted_names(program, function.outer, decorator))
        for decorator in header.decorators
    )


def layout_of(program: Program, scope: Scope, value_id: Id) -> Layout | None:
    """The record that one expression makes."""
    value = scope.values[value_id]
    if (
        type(value) is v.Display
        and value.kind == "tuple"
        and not any(scope.each(value.items, v.Starred))
    ):
        items: Entries = {position: (scope, held) for position, held in enumerate(value.items)}
        return Layout(scope, value_id, "tuple", items)
    if type(value) is v.Call and not _makes_dict(program, scope, value):
        fields = _row(program, scope, value)
        return Layout(scope, value_id, "row", fields) if fields else None
    pairs = _pairs(program, scope, value)
    if pairs is None:
        return None
    entries: Entries = {}
    for key, held in pairs:
        added = _spread(program, scope, held) if key is _SPREAD else {key: (scope, held)}
        if key is ... or added is None:
            return None
        entries |= added
    return Layout(scope, value_id, "dict", entries)


_SPREAD = object()  # stands for the key of `**other`


def _makes_dict(program: Program, scope: Scope, call: v.Call) -> bool:
    if scope.path(call.func) == "dict":
        return "builtins.dict" in dotted_names(program, scope, call.func)
    atoms = plain_type_of(program, scope, call.func) if may_be_own(program, scope, call) else ()
    return len(atoms) == 1 and type(atoms[0]) is ClassValue and is_typed_dict(program, atoms[0].cls)


def _pairs(program: Program, scope: Scope, value: v.Value) -> list[tuple[object, Id]] | None:
    if type(value) is v.DictDisplay:
        keys = [_SPREAD if key == NONE else constant(program, scope, key) for key in value.keys]
        return list(zip(keys, value.items, strict=True))
    if type(value) is not v.Call:
        return None
    keywords = [keyword for _, keyword in scope.each(value.keywords, v.Keyword)]
    return [
        *((_SPREAD, argument) for argument in value.args),
        *((keyword.name or _SPREAD, keyword.value) for keyword in keywords),
    ]


@query(on_cycle=None)
def _spread(program: Program, scope: Scope, value_id: Id) -> Entries | None:
    """The entries that a dict gives to another, if it always has the same ones."""
    record = record_of(program, scope, value_id)
    if record is None or any(layout.kind != "dict" for layout in record.layouts):
        return None
    content = closed(program, record)
    if content is None or len(content.required) < sum(map(len, content.values.values())):
        return None
    return {key: places[0] for key, places in content.values.items()}


def _row(program: Program, scope: Scope, call: v.Call) -> Entries:
    atoms = plain_type_of(program, scope, call.func) if may_be_own(program, scope, call) else ()
    if len(atoms) != 1 or type(atoms[0]) is not ClassValue:
        return {}
    cls = atoms[0].cls
    if any(
        name in owner.body.bindings
        for owner in own_ancestors(program, cls)
        for name in ("__init__", "__new__", "__post_init__")
    ):
        return {}
    return {
        key: (scope, argument)
        for position, name in enumerate(declared_fields(program, cls))
        if (argument := scope.argument(call, position, name)) != NONE
        for key in (name, position)
    }
