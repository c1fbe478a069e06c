"""Which expressions are pieces of SQL, and not values."""

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.sqlalchemy.mapping import attributes, is_mapped
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue

_OVERLOADED = ("==", "!=", "<", "<=", ">", ">=")


def is_criterion(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a value is a model class's mapped attribute, a comparison of one or its method's."""
    value = scope.values[value_id]
    if type(value) is v.Compare and value.ops[0] in _OVERLOADED:
        return any(is_criterion(program, scope, operand) for operand in value.operands)
    if type(value) is v.Call and (method := scope.get(value.func, v.Attr)):
        return is_criterion(program, scope, method.base)
    if type(value) is not v.Attr:
        return False
    owners = type_of(program, scope, value.base)
    return bool(owners) and all(
        type(owner) is ClassValue
        and is_mapped(program, owner.cls)
        and value.name in attributes(program, owner.cls)
        for owner in owners
    )
