"""Moves to what the attributes of the project's own objects hold."""

from collections.abc import Callable, Iterator

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.trace.model import Event, Move, Step, written
from smellscan.dataflow.writes.local import writes_in
from smellscan.dataflow.writes.parts import Path, first_attribute
from smellscan.dataflow.writes.plain import Write
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.descriptors import descriptor_of
from smellscan.program.types.fields import declared_fields

Lasts = Callable[[Write], bool]  # whether what a write stores is still there afterwards


def getters(program: Program, cls: Scope, name: str) -> list[Scope]:
    """The properties of one name that an instance of a class may have."""
    return [
        method
        for owner in (*own_ancestors(program, cls), *subclasses(program, cls))
        if name in owner.body.bindings
        for method in owner.children
        if method.name == name and method.owner and descriptor_of(program, method).is_getter
    ]


def field_moves(
    program: Program,
    cls: Scope,
    path: Path,
    lasts: Lasts,
    made_by: CallSite | None = None,
    *,
    exact: bool = False,
) -> Iterator[Move]:
    """What is stored in an attribute of a class's instances, or of the one `made_by` a call."""
    name = first_attribute(path)
    owners = [*own_ancestors(program, cls), *(() if exact else subclasses(program, cls))]
    for owner in owners:
        for binding, bound in owner.each(owner.body.bindings.get(name, ()), v.Bound):
            if bound.value != NONE:
                yield Move(owner, binding, path[1:])
        index = owner.module.facts.index
        users = {*index.get("store:" + name, ()), *index.get("use:" + name, ())}
        for method in owner.children:
            if method.number in users and method.receiver:
                site = made_by if made_by and made_by.callee is method else None
                yield from parameter_writes(program, method, 0, path, lasts, site)


def parameter_writes(
    program: Program, function: Scope, number: int, path: Path, lasts: Lasts, site: CallSite | None
) -> Iterator[Move]:
    """What a function puts into a part of one of its arguments."""
    for write in writes_in(program, function).get(function.header.parameters[number].name, ()):
        moves = list(written(program, write, path))
        if moves and can_run(program, function, write.at) and lasts(write):
            yield from (Move(function, move.id, move.path, move.step, site) for move in moves)


def record_moves(
    program: Program, scope: Scope, call_id: Id, cls: Scope, path: Path
) -> Iterator[Move]:
    """The argument that a call gives to a field of a dataclass, a named tuple or a model."""
    call, name = scope.get(call_id, v.Call), first_attribute(path)
    fields = declared_fields(program, cls)
    if call is None or name not in fields:
        return
    step = Step(Event.STORED, scope, call_id, f"{cls.name}.{name}")
    argument = scope.argument(call, fields.index(name), name)
    if argument != NONE:
        yield Move(scope, argument, path[1:], step)
    for _, keyword in scope.each(call.keywords, v.Keyword):
        if not keyword.name:
            yield Move(scope, keyword.value, (("item", name), *path[1:]), step)


def own_ancestors(program: Program, cls: Scope) -> list[Scope]:
    """A class and those of its ancestors that are in the project."""
    return [base for base in known_ancestors(program, cls) if base.module.in_project]


def receiver_moves(program: Program, cls: Scope, path: Path, lasts: Lasts) -> Iterator[Move]:
    """What an attribute of `self` holds, in any instance of a class."""
    if not first_attribute(path):
        return
    yield from field_moves(program, cls, path, lasts)
    if "__init__" not in cls.body.bindings and first_attribute(path) in cls.body.bindings:
        for scope in program.project.scopes_with("call:" + cls.name):
            if not scope.module.is_test:
                yield from (Move(scope, at, path) for at, _ in scope.calls_named(cls.name))
