"""The types of the values that a class assigns to an attribute."""

import sys

from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    defined_scopes,
    reference_symbols,
)
from smellscan.program.types.annotations import annotation_type, instance_of, solution_for
from smellscan.program.types.classes import reads_overridden, subclasses
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Evaluator,
    Instance,
    Type,
    Why,
    is_known,
    join,
    substitute,
    unknown,
    without_literals,
    without_none,
)
from smellscan.program.types.stores import (
    AttributeStore,
    project_stores,
)

Receiver = Instance | ClassValue
_MAX_PASSES = 3


def keeps_declared_parameter(store: AttributeStore) -> bool:
    """`self.store = store`, with `store: Store`, declares the attribute as well."""
    scope = store.scope
    param = scope.get(scope.origin(store.value), v.Param)
    return param is not None and scope.header.parameters[param.index].annotation != NONE


def old_values(evaluator: Evaluator, store: AttributeStore) -> list[Id]:
    """The reads of the same attribute, of this or another instance, that give the new value."""
    scope = store.scope
    own = scope.path(store.base)
    return [
        number
        for number, read in store.namesakes()
        if scope.path(read.base) == own
        or (
            type(scope.values[read.base]) is v.Local
            and scope.get(scope.origin(read.base), v.Param)
            and all(
                type(atom) is Instance and atom.cls is store.owner
                for atom in (evaluator.plain or evaluator).type_of(scope, read.base)
            )
        )
    ]


def reworked_type(
    evaluator: Evaluator, first: Type, stores: dict[AttributeStore, list[Id]]
) -> Type:
    """What `self.rest = self.rest[1:]` and its like assign, given what the others do."""
    supposed = without_literals(first)
    for _ in range(_MAX_PASSES if stores else 0):
        if not without_none(supposed) or not is_known(supposed):
            break
        later = (
            evaluator.supposing(store.scope, dict.fromkeys(reads, supposed)).type_of(
                store.scope, store.value
            )
            for store, reads in stores.items()
        )
        widened = without_literals(join((supposed, *later)))
        if widened == supposed:
            return supposed
        supposed = widened
    return unknown(Why.RECURSIVE) if stores else ()


def stray_field(evaluator: Evaluator, receiver: Receiver, symbols: Symbols) -> Type:
    """`dataclasses.field()` stays a Field in a class that nothing turns into a dataclass."""
    program = evaluator.program
    only = symbols[0] if len(symbols) == 1 and receiver.cls.module.in_project else None
    if type(only) is not Binding or only.bound is None or only.scope.kind != "class":
        return ()
    cls = only.scope
    call = None if cls.header.decorators else cls.get(only.bound.value, v.Call)
    if call is None or cls.header.bases or cls.header.keywords or subclasses(program, cls):
        return ()
    makers = defined_scopes(reference_symbols(program, cls, call.func))
    is_stray = bool(makers) and makers[-1].full_name == "dataclasses.field"
    if not is_stray:
        return ()
    for store in project_stores(program, only.name):
        bases = evaluator.type_of(store.scope, store.base)
        if not is_known(bases) or any(
            isinstance(base, (Instance, ClassValue)) and base.cls is cls for base in bases
        ):
            return ()
    return instance_of(program, "dataclasses.Field", exact=True)


def may_be_field(atom: Atom) -> bool:
    """Whether it is an object of a kind that a model's metaclass could turn into a value."""
    if type(atom) is not Instance:
        return False
    module = atom.cls.module
    return module.in_project or module.name.partition(".")[0] not in sys.stdlib_module_names


def stored_type(evaluator: Evaluator, receiver: Receiver, store: AttributeStore) -> Type:
    """What a store assigns. `self.item = item`, with `item: T`, has the receiver's own `T`."""
    program, scope = evaluator.program, store.scope
    param = scope.get(scope.origin(store.value), v.Param) if receiver.args else None
    annotation = scope.header.parameters[param.index].annotation if param else NONE
    if annotation == NONE or store.owner is None or evaluator.doubts_annotations:
        is_made = scope.get(scope.origin(store.value), v.Call) and scope.receiver == "instance"
        if is_made and reads_overridden(program, scope, receiver.cls):
            evaluator = evaluator.supposing(scope, {0: (Instance(receiver.cls, receiver.args),)})
        assigned = evaluator.type_of(scope, store.value)
        return assigned if scope.module.in_project else loosened(assigned)
    declared = annotation_type(program, scope.outer, annotation)
    return substitute(declared, solution_for(program, receiver, store.owner))


def loosened(type_: Type) -> Type:
    """A library's attribute is often a placeholder that other code replaces."""
    loose = tuple(replace(one, exact=False) if type(one) is Instance else one for one in type_)
    return without_literals(loose)
