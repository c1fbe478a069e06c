"""How far the declared type of a field can be relied on."""

from smellscan.absence.hooks import maker_of
from smellscan.absence.library_search import package_of
from smellscan.absence.stores import may_be
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import Orm, orms
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, known_ancestors
from smellscan.program.types.inference import evaluators, plain_type_of, type_of
from smellscan.program.types.model import (
    ClassValue,
    Instance,
    Type,
    Unknown,
    without_none,
)
from smellscan.program.types.operations import element_type
from smellscan.program.types.stores import project_stores
from smellscan.rules.api._misfits.needs import Need, may_lack


def _field_read(program: Program, scope: Scope, operand: Id) -> tuple[v.Attr | None, list[Scope]]:
    """The attribute that an operand is, or is an item of, and the classes that it is read from."""
    value = scope.values[scope.origin(operand)]
    while isinstance(value, (v.Element, v.Subscript)):
        value = scope.values[scope.origin(operands(value)[0])]
    if type(value) is not v.Attr:
        return None, []
    atoms = type_of(program, scope, value.base)
    return value, [atom.cls for atom in atoms if type(atom) is Instance]


def is_enforced(program: Program, scope: Scope, operand: Id, need: Need, seen: Type) -> bool:
    """Whether a type that is left when the project's annotations are set aside can be relied on."""
    holders = _field_read(program, scope, operand)[1]
    if any(cls.module.in_project and maker_of(program, cls) is None for cls in holders):
        return False  # a field of a class that takes any value, whatever it declares
    # A library that declares `float` may give an `int`. A quotient is never one.
    is_float = any(type(atom) is Instance and atom.cls.name == "float" for atom in seen)
    is_computed = scope.get(scope.origin(operand), v.Binary) is not None
    return not (is_float and need.methods == ("__index__",)) or is_computed


def validated_field(program: Program, scope: Scope, operand: Id, need: Need) -> v.Attr | None:
    """The field that it comes from, if a model enforces its type and no store gives what fits."""
    read, holders = _field_read(program, scope, operand)
    makers = [maker_of(program, cls) for cls in holders]
    if read is None or not makers or not all(maker and maker.validates for maker in makers):
        return None
    if any(orm.column(program, cls, read.name) for orm in orms(program) for cls in holders):
        return None  # a model that is also a table takes anything
    if any(has_hook_for(program, cls, read.name) for cls in holders) or any(
        "enum.Enum" in ancestor_names(program, atom.cls)  # a model may keep the value instead
        or (maker_of(program, atom.cls) is None and not _is_plain_class(program, atom.cls))
        for atom in plain_type_of(program, scope, operand)
        if type(atom) is Instance
    ):
        return None
    is_item = type(scope.values[scope.origin(operand)]) is not v.Attr
    types = evaluators(program)[0]
    given = (
        plain_type_of(program, store.scope, store.value)
        for store in project_stores(program, read.name)
        if store.value != NONE and store.scope.module.is_test <= scope.module.is_test
        if any(may_be(program, store.scope, store.base, Instance(cls)) for cls in holders)
    )
    is_kept = all(
        type(atom) is Unknown or may_lack(program, need, atom)
        for type_ in given
        for atom in without_none(element_type(types, type_) if is_item else type_)
    )
    return read if is_kept else None


def _is_plain_class(program: Program, cls: Scope) -> bool:
    """Another library's class may only say how to validate, and stand for a `str`."""
    library = program.libraries.find(package_of(cls)) if not cls.module.in_project else None
    return library is not None and library.is_stdlib


def has_hook_for(program: Program, model: Scope, name: str) -> bool:
    """Whether a decorator of one of a model's methods names a field, as a validator's does."""
    return any(
        cls.literal(given) in (name, "*")
        for cls in known_ancestors(program, model)
        for method in cls.children
        for _, call in cls.each(method.header.decorators, v.Call)
        for given in call.args
    )


def is_of_unsaved_row(program: Program, scope: Scope, operand: Id) -> bool:
    """Until it is loaded, a row holds what it was given. Those of tests often never are."""
    read, holders = _field_read(program, scope, operand)
    if read is None or not any(isinstance(maker_of(program, cls), Orm) for cls in holders):
        return False
    made = scope.get(scope.origin(read.base), v.Call)
    return scope.module.is_test or (
        made is not None
        and (
            scope.last_name(made.func) == "create"
            or ClassValue in map(type, type_of(program, scope, made.func))
        )
    )
