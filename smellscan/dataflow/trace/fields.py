"""Moves to what the attributes of the project's own objects hold."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.trace.model import Event, Move, Step, written
from smellscan.dataflow.writes.local import writes_in
from smellscan.dataflow.writes.parts import Path, Place, first_attribute
from smellscan.dataflow.writes.plain import Write
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.descriptors import descriptor_of
from smellscan.program.types.fields import declared_fields
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue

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


def for_instance(program: Program, move: Move, made_at: Place) -> list[Move]:
    """A move to what a method stores, without the calls of it that are on other objects."""
    method = move.scope
    if move.site or not method.receiver or method.name == "__init__":
        return [move]
    sites = callers(program, method)
    own = [site for site in sites if _construction(program, site) in (None, made_at)]
    return [move] if len(own) == len(sites) else [replace(move, site=site) for site in own]


def _construction(program: Program, site: CallSite) -> Place | None:
    """The call of a class that made the object whose method is called, if that is plain to see."""
    scope, call = site.scope, site.scope.get(site.id, v.Call)
    method = scope.get(call.func, v.Attr) if call else None
    if method is None:
        return None
    made = scope.origin(method.base)
    if scope.get(made, v.Outer) and (binding := only_binding(program, scope, made)):
        scope, made = binding.scope, binding.scope.origin(binding.id)
    maker = scope.get(made, v.Call)
    classes = plain_type_of(program, scope, maker.func) if maker else ()
    is_new = bool(classes) and all(
        type(atom) is ClassValue
        and not any("__new__" in cls.body.bindings for cls in own_ancestors(program, atom.cls))
        for atom in classes
    )
    return (scope, made) if is_new else None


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
    yield from (replace(move, on_self="") for move in field_moves(program, cls, path, lasts))
    if "__init__" not in cls.body.bindings and first_attribute(path) in cls.body.bindings:
        for scope in program.project.scopes_with("call:" + cls.name):
            if not scope.module.is_test:
                yield from (Move(scope, at, path) for at, _ in scope.calls_named(cls.name))
