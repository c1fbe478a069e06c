"""What the attributes of the project's own objects hold, and what their types rule out."""

from collections.abc import Iterator

from smellscan.dataflow.constants import can_run
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, known_ancestors, subclasses
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue, Instance, NoneValue, Type
from smellscan.rules.security._taint.checks import Subject, is_checked, subject_of
from smellscan.rules.security._taint.model import (
    ITERATED,
    Event,
    Move,
    Path,
    Step,
    first_attribute,
)
from smellscan.rules.security._taint.sources import converts, declarations
from smellscan.rules.security._taint.tables import Flow
from smellscan.rules.security._taint.writes import Write, writes_in, written

_MAPPINGS = frozenset({"builtins.dict", "typing.Mapping"})
_VALIDATORS = ("field_validator", "validator", "validates")


def is_harmless(program: Program, type_: Type, path: Path) -> bool:
    """Whether a part of a value of this type can only be a number, a date, an enum or the like."""
    atoms = [atom for atom in type_ if type(atom) is not NoneValue]
    return bool(atoms) and all(
        type(atom) is Instance and _is_harmless(program, atom, path) for atom in atoms
    )


def _is_harmless(program: Program, atom: Instance, path: Path) -> bool:
    names = ancestor_names(program, atom.cls)
    if not program.knowledge.load(Flow).harmless_types.isdisjoint(names):
        return True
    if atom.literal is not None:
        return True
    if atom.cls.module.in_project or not atom.args or first_attribute(path):
        return False
    held = atom.args
    if path and len(held) == 2 and not _MAPPINGS.isdisjoint(names):
        held = held[:1] if path[0] == ITERATED else held[1:]
    return all(is_harmless(program, one, path[1:]) for one in held)


def project_classes(program: Program, scope: Scope, value_id: Id) -> list[Scope]:
    """The project's classes that a value is, or is an instance of."""
    return [
        atom.cls
        for atom in plain_type_of(program, scope, value_id)
        if isinstance(atom, (Instance, ClassValue)) and atom.cls.module.in_project
    ]


def is_limited_field(program: Program, cls: Scope, name: str) -> bool:
    """Whether a model gives a field a pattern, choices or a validator of its own."""
    for owner in _own_ancestors(program, cls):
        for _, bound in owner.each(owner.body.bindings.get(name, ()), v.Bound):
            calls = declarations(program, owner, bound.annotation, bound.value)
            if any(converts(program, *call) for call in calls):
                return True
        for call_id, call in owner.calls():
            if owner.last_name(call_id) in _VALIDATORS and name in map(owner.literal, call.args):
                return True
        for method in owner.children:
            if method.name == "__post_init__" and method.receiver:
                field = Subject(f"{method.header.parameters[0].name}.{name}", frozenset([0]))
                if is_checked(program, method, field, NONE):
                    return True
    return False


def getters(program: Program, cls: Scope, name: str) -> list[Scope]:
    """The properties of one name that an instance of a class may have."""
    return [
        method
        for owner in (*_own_ancestors(program, cls), *subclasses(program, cls))
        if name in owner.body.bindings
        for method in owner.children
        if method.name == name and any(one.endswith("property") for one in method.decorator_names)
    ]


def field_moves(
    program: Program,
    cls: Scope,
    path: Path,
    made_by: CallSite | None = None,
    *,
    exact: bool = False,
) -> Iterator[Move]:
    """What is stored in an attribute of a class's instances, or of the one `made_by` a call."""
    name = first_attribute(path)
    owners = [*_own_ancestors(program, cls), *(() if exact else subclasses(program, cls))]
    for owner in owners:
        for binding, bound in owner.each(owner.body.bindings.get(name, ()), v.Bound):
            if bound.value != NONE:
                yield Move(owner, binding, path[1:])
        index = owner.module.facts.index
        users = {*index.get("store:" + name, ()), *index.get("use:" + name, ())}
        for method in owner.children:
            if method.number in users and method.receiver:
                site = made_by if made_by and made_by.callee is method else None
                yield from parameter_writes(program, method, 0, path, site)


def parameter_writes(
    program: Program, function: Scope, number: int, path: Path, site: CallSite | None
) -> Iterator[Move]:
    """What a function puts into a part of one of its arguments."""
    for write in writes_in(program, function).get(function.header.parameters[number].name, ()):
        if can_run(program, function, write.at) and not _is_checked_later(program, function, write):
            for move in written(program, function, write, path):
                yield Move(function, move.id, move.path, move.step, site=site)


def _is_checked_later(program: Program, function: Scope, write: Write) -> bool:
    """Whether a constructor raises for a bad value after it has stored it."""
    places = (write.at, write.value) if function.name == "__init__" and write.value != NONE else ()
    return any(is_checked(program, function, subject_of(function, one), NONE) for one in places)


def record_moves(
    program: Program, scope: Scope, call_id: Id, cls: Scope, path: Path
) -> Iterator[Move]:
    """The argument that a call gives to a field of a dataclass, a named tuple or a model."""
    call, name = scope.get(call_id, v.Call), first_attribute(path)
    fields = [
        field
        for owner in reversed(_own_ancestors(program, cls))
        for field, bindings in owner.body.bindings.items()
        if any(bound.annotation != NONE for _, bound in owner.each(bindings, v.Bound))
    ]
    if call is None or name not in fields:
        return
    step = Step(Event.STORED, scope, call_id, f"{cls.name}.{name}")
    argument = scope.argument(call, fields.index(name), name)
    if argument != NONE:
        yield Move(scope, argument, path[1:], step)
    for _, keyword in scope.each(call.keywords, v.Keyword):
        if not keyword.name:
            yield Move(scope, keyword.value, (("item", name), *path[1:]), step)


def _own_ancestors(program: Program, cls: Scope) -> list[Scope]:
    return [one for one in known_ancestors(program, cls) if one.module.in_project]
