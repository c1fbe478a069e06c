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
from smellscan.program.types.classes import ancestor_names, is_subclass
from smellscan.program.types.inference import evaluators, observed_type_of, plain_type_of, type_of
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Type,
    is_known,
    without_none,
)
from smellscan.program.types.parameters import injected_parameter
from smellscan.program.types.results import declared_result
from smellscan.program.types.value_types import is_cast

Classes = tuple[Scope, ...]
_MAX_STEPS = 6


def is_observed(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether all that a value may be is seen, so that nothing rests on an annotation alone."""
    return is_known(observed_type_of(program, scope, value_id))


def contradicting(program: Program, scope: Scope, value_id: Id) -> Type:
    """The instances that a value is seen to be, of classes that its declared type rules out.

    It is cheap where there are none, so it may be asked of any value.
    """
    misfits = misfits_of(program, scope, value_id)
    if not misfits:
        return ()
    declared = type_of(program, scope, value_id)
    observed = without_none(observed_type_of(program, scope, value_id))
    found = tuple(
        atom
        for atom in observed
        if type(atom) is Instance
        and atom.exact
        and _rules_out(program, declared, atom)
        and any(is_subclass(program, atom.cls, misfit) for misfit in misfits)
    )
    return found if found == observed or not _may_choose(program, scope, value_id) else ()


def misfits_of(program: Program, scope: Scope, value_id: Id) -> Classes:
    """Whatever is `contradicting` derives from one of these. Finding them looks at no caller."""
    value = scope.values[value_id]
    if type(value) is v.Local:
        return _misfits_bound(program, scope, value.value)
    return _misfits(program, scope, value_id, _MAX_STEPS)


def _may_choose(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether the code knows which alternative it gets: it says so, or asks for one by name."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Local:
        return any(_may_choose(program, scope, one) for one in scope.reaching(value.value))
    if type(value) is v.Bound or type(value) is v.Await:
        is_annotated = type(value) is v.Bound and value.annotation != NONE
        return is_annotated or _may_choose(program, scope, value.value)
    if type(value) is not v.Call or is_cast(plain_type_of(program, scope, value.func), value):
        return True
    return any(
        type(atom) is ClassValue
        or (
            type(atom) is Instance
            and (type(atom.literal) is str or "enum.Enum" in ancestor_names(program, atom.cls))
        )
        for argument in scope.arguments(value)
        for atom in plain_type_of(program, scope, argument)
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


def _differing(program: Program, declared: Type, scope: Scope, value_id: Id) -> Classes:
    given = (atom for atom in plain_type_of(program, scope, value_id) if type(atom) is Instance)
    misfits = (atom.cls for atom in given if _rules_out(program, declared, atom))
    return tuple(cls for cls in misfits if cls.full_name != "builtins.object")  # a sentinel


@query(on_cycle=())
def _misfits_bound(program: Program, scope: Scope, binding: Id) -> Classes:
    """The same for every read that gets one binding."""
    return _misfits_of_arms(program, scope, binding, _MAX_STEPS)


def _misfits_of_arms(program: Program, scope: Scope, binding: Id, steps: int) -> Classes:
    found: Classes = ()
    for arm in scope.reaching(binding):
        found += _misfits(program, scope, arm, steps - 1)
    return found


def _misfits(program: Program, scope: Scope, value_id: Id, steps: int) -> Classes:
    """The classes that, on the way to a value, stand under a declaration which they do not fit."""
    value = scope.values[value_id] if steps and value_id != NONE else None
    if type(value) is v.Local or type(value) is v.Choice:
        binding = value.value if type(value) is v.Local else value_id
        return _misfits_of_arms(program, scope, binding, steps)
    if type(value) is v.Bound and value.value != NONE and value.annotation != NONE:
        own = _differing(program, plain_type_of(program, scope, value_id), scope, value.value)
        return own + _misfits(program, scope, value.value, steps)
    if type(value) is v.Bound or type(value) is v.Await:
        return _misfits(program, scope, value.value, steps)
    if type(value) is v.Param and scope.kind == "function" and not scope.module.is_test:
        given = injected_parameter(evaluators(program)[0], scope, value.index)
        declared = plain_type_of(program, scope, value_id) if given else ()
        return tuple(
            it.cls for it in given if type(it) is Instance and _rules_out(program, declared, it)
        )
    if type(value) is not v.Call:
        return ()
    callee = plain_type_of(program, scope, value.func)
    if is_cast(callee, value):
        if not is_known(plain_type_of(program, scope, value.args[1])):
            return ()  # it picks the alternative that is not seen
        return _differing(program, plain_type_of(program, scope, value_id), scope, value.args[1])
    functions = (atom.scopes[-1] for atom in callee if type(atom) is Function)
    return tuple(cls for f in functions if f.module.in_project for cls in _returned(program, f))


@query(on_cycle=())
def _returned(program: Program, function: Scope) -> Classes:
    declared = declared_result(program, function) or ()
    if not any(type(one) is Instance and one.cls.module.in_project for one in declared):
        return ()
    promised = [atom.cls for atom in declared if type(atom) is Instance]
    return tuple(
        cls
        for returned in function.body.returns
        if returned != NONE
        for cls in _differing(program, declared, function, returned)
        + _misfits(program, function, returned, _MAX_STEPS)
        # A method that narrows what its base holds is not given what other subclasses store there.
        if not (
            function.own_member(returned)
            and any(is_subclass(program, narrower, cls) for narrower in promised)
        )
    )
