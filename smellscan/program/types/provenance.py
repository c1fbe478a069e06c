"""Where a type came from: declared by an annotation or a `cast`, or observed.

What is observed comes from a constructor, a literal, a return or a caller, and outranks what is
declared. `inference.observed_type_of` gives all of it, to excuse a use. `contradicting` gives the
part that the declaration rules out, to accuse one.
"""

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass
from smellscan.program.types.inference import observed_type_of, plain_type_of, type_of
from smellscan.program.types.model import Atom, Function, Instance, Type, is_known, without_none
from smellscan.program.types.results import declared_result
from smellscan.program.types.value_types import is_cast

_MAX_STEPS = 6


def is_observed(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether all that a value may be is seen, so that nothing rests on an annotation alone."""
    return is_known(observed_type_of(program, scope, value_id))


def contradicting(program: Program, scope: Scope, value_id: Id) -> Type:
    """The instances that a value is seen to be, of classes that its declared type rules out.

    It is cheap where there are none, so it may be asked of any value.
    """
    if not _may_mislead(program, scope, value_id, _MAX_STEPS):
        return ()
    declared = type_of(program, scope, value_id)
    observed = observed_type_of(program, scope, value_id)
    return tuple(
        atom
        for atom in observed
        if type(atom) is Instance and atom.exact and _rules_out(program, declared, atom)
    )


def _rules_out(program: Program, declared: Type, atom: Atom) -> bool:
    classes = without_none(declared)
    return (
        type(atom) is Instance
        and bool(classes)
        and all(
            type(one) is Instance and not is_subclass(program, atom.cls, one.cls) for one in classes
        )
    )


def _differs(program: Program, declared: Type, scope: Scope, value_id: Id) -> bool:
    given = plain_type_of(program, scope, value_id)
    return any(_rules_out(program, declared, atom) for atom in given)


def _may_mislead(program: Program, scope: Scope, value_id: Id, steps: int) -> bool:
    """Whether a value comes by way of a declaration that its own operand does not fit."""
    value = scope.get(value_id, v.Value) if steps else None
    if type(value) is v.Local or type(value) is v.Choice:
        arms = scope.reaching(value.value if type(value) is v.Local else value_id)
        return any(_may_mislead(program, scope, arm, steps - 1) for arm in arms)
    if type(value) is v.Bound and value.value != NONE:
        return _may_mislead(program, scope, value.value, steps) or (
            value.annotation != NONE
            and _differs(program, plain_type_of(program, scope, value_id), scope, value.value)
        )
    if type(value) is v.Await:
        return _may_mislead(program, scope, value.value, steps)
    if type(value) is not v.Call:
        return False
    callee = plain_type_of(program, scope, value.func)
    if is_cast(callee, value):
        return _differs(program, plain_type_of(program, scope, value_id), scope, value.args[1])
    functions = (atom.scopes[-1] for atom in callee if type(atom) is Function)
    return any(one.module.in_project and _returns_other(program, one) for one in functions)


@query(on_cycle=False)
def _returns_other(program: Program, function: Scope) -> bool:
    declared = declared_result(program, function) or ()
    if not any(type(one) is Instance and one.cls.module.in_project for one in declared):
        return False
    return any(
        _differs(program, declared, function, returned)
        or _may_mislead(program, function, returned, _MAX_STEPS)
        for returned in function.body.returns
        if returned != NONE
    )
