"""What else an item may be, where its container's first items or annotation gave its type."""

from collections.abc import Iterator

from smellscan.absence.doubts import is_interface
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.conditions.exits import is_in_force
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.dataflow.writes.changes import Changes, Exit, changes
from smellscan.dataflow.writes.local import WRITTEN_OUT, may_precede, put_by
from smellscan.dataflow.writes.parts import (
    ANY_ITEM,
    ITERATED,
    Path,
    Place,
    first_attribute,
    unindexed,
)
from smellscan.dataflow.writes.sharing import field_reads, project_classes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.model import Atom, Instance, Type, is_known
from smellscan.program.types.operations import element_type

_CONTAINERS = ("builtins.list", "builtins.set", "builtins.dict", "collections.defaultdict")


def later_items(program: Program, scope: Scope, value_id: Id) -> Iterator[Type]:
    """The types of all that the containers which a value was taken out of may be given."""
    if _is_tested_for_class(program, scope, value_id):
        return
    is_annotated = _is_annotated(scope, value_id)
    flows = Flows(program)
    found = origins(flows, scope, value_id, into_callers=True)
    holders: dict[Path, list[Place]] = {}
    for move in found.route:
        if move.path and not first_attribute(move.path):
            holders.setdefault(move.path, []).append((move.scope, move.id))
    for path, places in holders.items():
        kinds = [
            atom
            for atom in type_of(program, *places[0])
            if type(atom) is Instance and atom.cls.full_name in _CONTAINERS
        ]
        if not kinds:
            continue
        # A container that shows no type for its items did not give the value the one it has.
        is_declared = is_annotated or not any(
            atom.exact and atom.args and is_known(atom.args[-1]) for atom in kinds
        )
        later = changes(program, (*places, *_same_fields(program, places)))
        given = [source for source in found.sources if not source.path]
        for write in later.writes:
            for part in put_by(program, write, unindexed(path)):
                given += origins(flows, write.scope, *part).sources
        for source in given:
            type_ = _type_of_part(program, source)
            # An annotation gives way only to what is seen, and not to a test's stand-in.
            is_seen = (
                is_known(type_)
                and source.scope.module.is_test <= scope.module.is_test
                and not any(_is_only_an_interface(program, atom) for atom in type_)
            )
            if is_seen or not is_declared:
                yield type_
        is_written_out = any(isinstance(home.values[at], WRITTEN_OUT) for home, at in places)
        if is_written_out and not is_declared and _is_lost_before(later, scope, value_id, places):
            yield ANY


def _is_only_an_interface(program: Program, atom: Atom) -> bool:
    return type(atom) is Instance and not atom.exact and is_interface(program, atom.cls)


def _is_tested_for_class(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether `isinstance` has let only one kind of item through."""
    value = scope.values[value_id]
    binding = value.value if type(value) is v.Local else getattr(value, "refined", NONE)
    while tested := scope.get(binding, v.Tested):
        for test, holds in atoms_of(scope, tested.test, tested.holds):
            call = scope.get(test, v.Call)
            is_on_value = holds and call and scope.path(scope.argument(call, 0)) == tested.path
            is_class_test = is_on_value and "builtins.isinstance" in dotted_names(
                program, scope, test
            )
            if is_class_test and is_in_force(program, scope, tested):
                return True
        binding = tested.value
    return False


def _is_annotated(scope: Scope, value_id: Id) -> bool:
    """Whether it is a parameter that has its type from its annotation."""
    local = scope.get(value_id, v.Local)
    return local is not None and all(
        (parameter := scope.get(binding, v.Param))
        and scope.header.parameters[parameter.index].annotation != NONE
        for binding in scope.reaching(local.value)
    )


def _same_fields(program: Program, places: list[Place]) -> Iterator[Place]:
    """The other reads of the fields among some places. A generated `__init__` shows no store."""
    for scope, value_id in places:
        field = scope.get(value_id, v.Attr)
        if field and (owners := project_classes(program, scope, field.base)):
            yield from field_reads(program, owners, field.name)


def _type_of_part(program: Program, source: Source) -> Type:
    whole = type_of(program, source.scope, source.id)
    if source.path in ((ITERATED,), (ANY_ITEM,)):
        return element_type(evaluators(program)[1], whole)
    return ANY if source.path else whole


def _is_lost_before(later: Changes, scope: Scope, read: Id, holders: list[Place]) -> bool:
    """A function's own container is safe from what the function does with it after the read."""
    is_own = all(home is scope for home, _ in holders)
    return not later.is_complete or any(
        escape.exit is not Exit.RETURNED
        and not (is_own and escape.scope is scope and not may_precede(scope, escape.at, read))
        for escape in later.escapes
    )
