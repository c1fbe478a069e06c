"""The types of parameters: declared, implied by the language, or passed by every caller."""

from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE
from smellscan.program.calls.callsites import CallSite, sites_of_function, unresolved_sites
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.framework import models_in_use
from smellscan.program.names.resolution import Unresolved, defined_scopes
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import ANY, annotation_type, instance_of
from smellscan.program.types.classes import ancestry, known_ancestors
from smellscan.program.types.decorators import combined_effect, is_standard
from smellscan.program.types.descriptors import descriptor_of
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
_CONSTRUCTORS = ("__init__", "__new__")


def declared_parameter(program: Program, scope: Scope, number: int) -> Type:
    """What a signature says of a parameter."""
    parameter, owner = scope.header.parameters[number], scope.owner
    declared = UNANNOTATED
    if parameter.annotation != NONE:
        own = {SELF: (Instance(owner),)} if owner else {}
        declared = substitute(annotation_type(program, scope.outer, parameter.annotation), own)
    if number == 0 and owner and scope.receiver and not is_known(declared):
        return _receiver_type(program, scope, owner)
    if parameter.kind is ParameterKind.VAR_POSITIONAL:
        return instance_of(program, "builtins.tuple", _items(declared), exact=True)
    if parameter.kind is ParameterKind.VAR_KEYWORD:
        keys = instance_of(program, "builtins.str")
        return instance_of(program, "builtins.dict", keys, _items(declared), exact=True)
    return declared


def _receiver_type(program: Program, method: Scope, owner: Scope) -> Type:
    receiver = descriptor_of(program, method).receiver
    if receiver == "class":
        return (ClassValue(owner, exact=False, is_self=True),)
    if receiver != "instance" or _may_be_no_method(program, method, owner):
        return ANY
    return (Instance(owner, is_self=True),)


def _may_be_no_method(program: Program, function: Scope, owner: Scope) -> bool:
    """Whether a function in a class body may be given something other than an instance."""
    first = function.header.parameters[0].name
    if own := _receiver_names(program, owner):
        return first not in own
    decorators = function.header.decorators
    if first == "cls" and not all(is_standard(program, owner, one) for one in decorators):
        return True  # pydantic makes a class method of a validator by this very name
    return function.name in _applied_plainly(program, owner) or (
        owner.module.in_project and _is_called_on_class(program, function, owner)
    )


@query(on_cycle=frozenset())
def _receiver_names(program: Program, cls: Scope) -> frozenset[str]:
    """What the methods that the interpreter calls, such as `__init__`, name the instance."""
    return frozenset(
        method.header.parameters[0].name
        for method in cls.children
        if method.name.startswith("__") and method.name.endswith("__")
        if method.receiver == "instance"
    )


@query(on_cycle=frozenset())
def _applied_plainly(program: Program, cls: Scope) -> frozenset[str]:
    """The names that a class body calls, decorates with, or makes a static or class method of."""
    applied = [one for definition in cls.body.definitions for one in definition.decorators]
    for _, call in cls.calls():
        is_rebinding = cls.path(call.func) in ("staticmethod", "classmethod")
        applied += call.args if is_rebinding else [call.func]
    return frozenset(read.name for _, read in cls.each(applied, v.Local))


def _is_called_on_class(program: Program, function: Scope, owner: Scope) -> bool:
    """Whether `Owner.function(x)` is called with an `x` that is no method's own instance."""
    key = "call:" + function.name
    modules = filter(None, map(program.project.module, program.project.paths_with(key)))
    return any(
        scope.last_name(method.base) == owner.name and not scope.method_of_self(call.args[0])
        for module in modules
        if module is owner.module or "use:" + owner.name in module.facts.index
        for scope in module.scopes_with(key)
        for _, call in scope.calls()
        if call.args and (method := scope.get(call.func, v.Attr)) and method.name == function.name
        if not scope.get(method.base, v.Call)
    )


def passed_parameter(evaluator: Evaluator, plain: Evaluator, scope: Scope, number: int) -> Type:
    """What a framework or the callers pass. `plain` finds them without asking this question."""
    program = evaluator.program
    for model in models_in_use(program):
        if injected := model.parameter(evaluator, scope, number):
            return join(_seen_from_outside(program, atom) for atom in injected)
    parameter = scope.header.parameters[number]
    if not evaluator.doubts_annotations and (inherited := _inherited(program, scope, number)):
        return inherited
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
    return join(_seen_from_outside(program, atom) for atom in passed) if scope.owner else passed


def _inherited(program: Program, method: Scope, number: int) -> Type:
    """What the method that it overrides declares for the same parameter, which callers go by."""
    if method.owner is None or method.name in _CONSTRUCTORS:
        return ()
    bases = ancestry(program, method.owner)[1:]
    defined = defined_scopes(declaring(program, bases, method.name)[1])
    if len(defined) != 1 or defined[0].kind != "function" or defined[0].receiver != method.receiver:
        return ()
    own, theirs = method.header.parameters[number], defined[0].header.parameters[number:]
    if not theirs or (theirs[0].name, theirs[0].kind in VARIADIC) != (own.name, False):
        return ()
    declared = declared_parameter(program, defined[0], number)
    if declared == UNANNOTATED:
        return _inherited(program, defined[0], number)
    return declared if is_known(declared) and own.default == NONE else ()


def _seen_from_outside(program: Program, atom: Atom) -> Type:
    """The caller's `self` is not that of the method which receives it."""
    if not isinstance(atom, (Instance, ClassValue)) or not atom.is_self:
        return (atom,)
    # A class that sets up no state, and that nothing makes, is only a part of the real one.
    is_whole = any(
        "__init__" in one.body.bindings for one in known_ancestors(program, atom.cls)[:-1]
    )
    is_whole = is_whole or bool(program.project.paths_with("call:" + atom.cls.name))
    return (replace(atom, is_self=False),) if is_whole else UNANNOTATED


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
    if owner and any(
        type(base) is Unresolved
        or (not base.module.in_project and scope.name in base.body.bindings)
        for base in ancestry(program, owner)[1:]
    ):
        return True  # a library calls it
    return bool(program.project.paths_with("use:" + scope.name))


def _items(declared: Type) -> Type:
    return ANY if declared == UNANNOTATED else declared
