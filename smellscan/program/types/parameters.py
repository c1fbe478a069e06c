"""The types of parameters: declared, implied by the language, or passed by every caller."""

from msgspec.structs import replace

from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE
from smellscan.program.calls.callsites import CallSite, sites_of_function, unresolved_sites
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY, annotation_type, instance_of
from smellscan.program.types.classes import ancestry
from smellscan.program.types.decorators import combined_effect
from smellscan.program.types.members import declaring
from smellscan.program.types.model import (
    SELF,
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
)

UNANNOTATED = unknown(Why.PARAMETER)
_MAX_CALLERS = 40


def declared_parameter(program: Program, scope: Scope, number: int) -> Type:
    """What a signature says of a parameter."""
    parameter, owner = scope.header.parameters[number], scope.owner
    declared = UNANNOTATED
    if parameter.annotation != NONE:
        own = {SELF: (Instance(owner),)} if owner else {}
        declared = substitute(annotation_type(program, scope.outer, parameter.annotation), own)
    if number == 0 and owner and scope.receiver and not is_known(declared):
        if scope.receiver == "class":
            return (ClassValue(owner, exact=False, is_self=True),)
        # A function in a class body whose first parameter has another name is often a helper.
        return (Instance(owner, is_self=True),) if parameter.name == "self" else ANY
    if parameter.kind is ParameterKind.VAR_POSITIONAL:
        return instance_of(program, "builtins.tuple", _items(declared), exact=True)
    if parameter.kind is ParameterKind.VAR_KEYWORD:
        keys = instance_of(program, "builtins.str")
        return instance_of(program, "builtins.dict", keys, _items(declared), exact=True)
    return declared


def passed_parameter(evaluator: Evaluator, plain: Evaluator, scope: Scope, number: int) -> Type:
    """What a framework or the callers pass. `plain` finds them without asking this question."""
    for model in models_in_use(evaluator.program):
        if injected := model.parameter(evaluator, scope, number):
            return join(map(_seen_from_outside, injected))
    parameter = scope.header.parameters[number]
    sites = _callers(plain, scope, all_needed=not evaluator.doubts_annotations)
    types = []
    for site in sites:
        match = site.match()
        argument = match.argument(number)
        if argument != NONE:
            types.append(evaluator.type_of(site.scope, argument))
        elif match.is_spread:
            types.append(UNANNOTATED)
        elif parameter.default != NONE:
            types.append(evaluator.type_of(scope.outer, parameter.default))
    passed = join(types) or UNANNOTATED
    return join(map(_seen_from_outside, passed)) if scope.owner else passed


def _seen_from_outside(atom: Atom) -> Type:
    """The caller's `self` is not that of the method which receives it."""
    if not isinstance(atom, (Instance, ClassValue)) or not atom.is_self:
        return (atom,)
    return UNANNOTATED if "mixin" in atom.cls.name.lower() else (replace(atom, is_self=False),)


def _callers(plain: Evaluator, scope: Scope, *, all_needed: bool) -> list[CallSite]:
    """The calls of a function; none if it may have others that cannot be seen."""
    if scope.kind != "function" or (all_needed and _has_hidden_callers(plain, scope)):
        return []
    sites = list(sites_of_function(plain, scope))
    if not all_needed:
        return sites[:_MAX_CALLERS]
    # What tests pass is often a stand-in.
    sites = [site for site in sites if scope.module.is_test or not site.scope.module.is_test]
    if sites:
        sites += [site for site in unresolved_sites(plain, scope) if site.match().fits]
    return sites if len(sites) <= _MAX_CALLERS else []


def _has_hidden_callers(plain: Evaluator, scope: Scope) -> bool:
    program, owner = plain.program, scope.owner
    if any(name not in ("staticmethod", "classmethod") for name in scope.decorator_names):
        effect = combined_effect(plain, scope)
        if effect.keeps_identity or not effect.keeps_signature:
            return True  # registered somewhere, or wrapped
    if scope.name == "__init__":
        return False
    if scope.name.startswith("__") and scope.name.endswith("__"):
        return True
    if owner and declaring(program, ancestry(program, owner)[1:], scope.name)[0] is not None:
        return True
    return bool(program.project.paths_with("use:" + scope.name))


def _items(declared: Type) -> Type:
    return ANY if declared == UNANNOTATED else declared
