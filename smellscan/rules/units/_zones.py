"""Follows a datetime back to the places that decide whether it has a time zone."""

from __future__ import annotations

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from smellscan.core.knowledge import Table
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.dataflow.writes.parts import Path, first_attribute
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import Column, Kind, orms
from smellscan.program.calls.callgraph import class_names, dotted_names, shipped_callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Instance, NoneValue, without_none


class TimeZones(Table, frozen=True):
    """See `rules/knowledge/time-zones.toml`."""

    table_name: ClassVar[str] = "time-zones"

    aware: frozenset[str]
    naive: frozenset[str]
    configured: frozenset[str]
    parsers: frozenset[str]
    zones: frozenset[str]
    durations: frozenset[str]
    probes: frozenset[str]
    reloads: frozenset[str]
    zoned: dict[str, tuple[int, str]]


class Zone(StrEnum):
    """What is known of a datetime's time zone."""

    NAIVE = "naive"
    AWARE = "aware"
    UNKNOWN = "unknown"


class Origin(Struct, frozen=True):
    """A place that a datetime may come from."""

    zone: Zone
    source: Source
    column: Column | None = None


class Moment(Struct, frozen=True):
    """All that a value may be."""

    origins: tuple[Origin, ...]  # the nearest first
    zone: Zone  # that of all of them
    is_local: bool  # it is made in its own function
    is_normalised: bool  # on some way to it, the code asks whether it has a zone


@query(on_cycle=frozenset())
def maker_names(program: Program) -> frozenset[str]:
    """The last names of the calls and constants that decide about a zone."""
    table = program.knowledge.load(TimeZones)
    names = (*table.aware, *table.naive, *table.configured, *table.parsers, *table.zoned)
    return frozenset(name.rpartition(".")[2] for name in names)


def moment_of(program: Program, scope: Scope, value_id: Id, *, if_settled: bool = False) -> Moment:
    """What shipped code gives to a value, None aside. `if_settled` gives up at an unknown zone."""
    flows = _Flows(program)
    known: list[Origin] = []

    def goes_on(source: Source) -> bool:
        givers = [source.scope, *(step.scope for step in source.steps)]
        if any(giver.module.is_test for giver in givers) or _adds_nothing(program, source):
            return True
        is_doubtful = any(_is_sibling(program, scope, giver) for giver in givers)
        known.append(Origin(Zone.UNKNOWN, source) if is_doubtful else _classified(program, source))
        return not if_settled or Zone.UNKNOWN is not known[-1].zone is known[0].zone

    found = origins(flows, scope, value_id, into_callers=True, needs=goes_on)
    zones = {origin.zone for origin in known}
    is_settled = len(zones) == 1 and found.is_complete and not flows.is_normalised
    is_local = all(
        move.scope is scope and type(scope.values[move.id]) is not v.Param for move in found.route
    )
    return Moment(
        tuple(known), zones.pop() if is_settled else Zone.UNKNOWN, is_local, flows.is_normalised
    )


class _Flows(Flows):
    """Goes through arithmetic, and stops at columns and where the code looks at the zone."""

    is_normalised = False

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        program = self.program
        is_probed = _is_probed(program, scope, value_id, path)
        self.is_normalised |= is_probed
        if is_probed or scope.module.is_test or (not path and _column(program, scope, value_id)):
            return ()
        return super().moves(scope, value_id, path)

    def operation(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        value = scope.get(value_id, v.Binary)
        if path or value is None or value.op not in ("+", "-"):
            yield from super().operation(scope, value_id, path)
            return
        durations = self.program.knowledge.load(TimeZones).durations
        if durations & class_names(self.program, scope, value.right):
            yield Move(scope, value.left)
        elif value.op == "+" and durations & class_names(self.program, scope, value.left):
            yield Move(scope, value.right)

    def library_call(self, scope: Scope, call_id: Id, call: v.Call, path: Path) -> Moves:
        method = scope.get(call.func, v.Attr)
        if method and method.name == "replace" and not path and not call.args:
            if all(
                word.name not in ("", "tzinfo") for _, word in scope.each(call.keywords, v.Keyword)
            ):
                yield Move(scope, method.base)
        else:
            yield from super().library_call(scope, call_id, call, path)


def _is_sibling(program: Program, user: Scope, giver: Scope) -> bool:
    """Whether the trace may have got to a method only through a base that two classes share."""
    if user.owner is None or giver.owner is None:
        return False
    mine, theirs = own_ancestors(program, user.owner), own_ancestors(program, giver.owner)
    return giver.owner not in mine and user.owner not in theirs and not set(mine).isdisjoint(theirs)


def _adds_nothing(program: Program, source: Source) -> bool:
    """None, or a parameter whose arguments are sources themselves."""
    value = source.scope.values[source.id]
    if type(value) is v.Param:
        is_receiver = source.id == 0 and bool(source.scope.receiver)
        return is_receiver or bool(shipped_callers(program, source.scope))
    return type(value) is v.Const and value.value is None


def _classified(program: Program, source: Source) -> Origin:
    scope = source.scope
    if source.path or _is_probed(program, scope, source.id, ()):
        return Origin(Zone.UNKNOWN, source)
    column, read = _column(program, scope, source.id), scope.get(source.id, v.Attr)
    if column and read and read.refined != NONE:  # what was assigned, or else what is loaded
        return Origin(Zone.UNKNOWN, source)
    is_aware = column.is_aware if column else _is_made_aware(program, scope, source.id)
    return Origin(
        {True: Zone.AWARE, False: Zone.NAIVE, None: Zone.UNKNOWN}[is_aware], source, column
    )


def _is_made_aware(program: Program, scope: Scope, value_id: Id) -> bool | None:
    table, call = program.knowledge.load(TimeZones), scope.get(value_id, v.Call)
    name = scope.last_name(value_id)
    if call and name == "replace" and (zone := scope.argument(call, None, "tzinfo")) != NONE:
        return _is_zone(program, scope, zone)
    if not name:
        return None
    names = dotted_names(program, scope, value_id)
    if names & (table.aware | table.naive):
        return bool(names & table.aware)
    if names & table.configured:
        answers = (orm.uses_time_zones(program) for orm in orms(program))
        return next((answer for answer in answers if answer is not None), None)
    if call is None or any(scope.each(call.args, v.Starred)):
        return None
    if names & table.parsers:
        pattern = constant(program, scope, scope.argument(call, 1)) if call.args[1:] else None
        return "%z" in pattern if isinstance(pattern, str) else None
    is_spread = any(not word.name for _, word in scope.each(call.keywords, v.Keyword))
    for known in sorted(names & table.zoned.keys()) if not is_spread else ():
        zone = scope.argument(call, *table.zoned[known])
        return zone != NONE and _is_zone(program, scope, zone)
    return None


def _is_zone(program: Program, scope: Scope, value_id: Id) -> bool | None:
    if literal := scope.get(value_id, v.Const):
        return literal.value is not None
    names = class_names(program, scope, value_id) | dotted_names(program, scope, value_id)
    may_be_none = NoneValue() in type_of(program, scope, value_id)
    return True if names & program.knowledge.load(TimeZones).zones and not may_be_none else None


def _column(program: Program, scope: Scope, value_id: Id) -> Column | None:
    """The datetime column that an attribute is loaded from. A new row holds what it was given."""
    read = scope.get(value_id, v.Attr)
    if read is None or not any(orms(program)):
        return None
    if read.refined != NONE and not _may_reload(program, scope, read.refined, value_id):
        return None
    rows = without_none(type_of(program, scope, read.base))
    for row in rows:
        if type(row) is Instance and scope.last_name(scope.origin(read.base)) != row.cls.name:
            for orm in orms(program):
                column = orm.column(program, row.cls, read.name)
                if column and column.kind is Kind.DATETIME:
                    return column
    return None


def _may_reload(program: Program, scope: Scope, first: Id, last: Id) -> bool:
    reloads = program.knowledge.load(TimeZones).reloads
    return any(first < at < last and scope.last_name(at) in reloads for at in scope.body.calls)


def _is_probed(program: Program, scope: Scope, value_id: Id, path: Path) -> bool:
    """Whether its function asks if a value has a zone, or one that does so assigns the field."""
    value = scope.values[value_id]
    if type(value) is v.Attr and not path and _is_field_normalised(program, value.name):
        return True
    probed = _probed(program, scope)
    if not probed or not isinstance(value, (v.Attr, v.Subscript, v.Local, v.Outer)):
        return False
    member = first_attribute(path)
    return scope.path(value_id) + ("." + member if member else "") in probed


@query(on_cycle=frozenset())
def _probed(program: Program, scope: Scope) -> frozenset[str]:
    """How a scope spells the values whose zone it asks about."""
    probes, index = program.knowledge.load(TimeZones).probes, scope.module.facts.index
    keys = (kind + name for kind in ("use:", "call:", "text:") for name in probes)
    if not any(scope.number in index.get(key, ()) for key in keys):
        return frozenset()
    asked = [read.base for _, read in scope.each(scope.body.reads, v.Attr) if read.name in probes]
    for call_id, call in scope.calls():
        if scope.last_name(call_id) in probes or any(
            scope.literal(name) in probes for name in call.args[1:2]
        ):
            asked += call.args[:1]
    return frozenset(filter(None, map(scope.path, asked)))


@query(on_cycle=False)
def _is_field_normalised(program: Program, name: str) -> bool:
    """By a function that stores it, or by a method of a class that names it, as validators do."""
    scopes_with = program.project.scopes_with
    naming = (scope for scope in scopes_with("text:" + name) if scope.kind == "class")
    methods = (method for cls in naming for method in cls.children if method.header.decorators)
    return any(_probed(program, method) for method in methods) or any(
        path.endswith(name)
        for scope in scopes_with("store:" + name)
        if scope.name in ("__post_init__", "model_post_init") or scope.decorator_names
        for path in _probed(program, scope)
    )
