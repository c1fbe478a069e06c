"""The types of parameters: declared, implied by the language, or passed by every caller."""

from itertools import islice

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
    bases = (base for base in known_ancestors(program, owner)[1:] if base.module.in_project)
    inherited = next(filter(None, (_receiver_names(program, base) for base in bases)), None)
    if inherited and first not in inherited:
        return True
    decorators = function.header.decorators
    if first == "cls" and not all(is_standard(program, owner, one) for one in decorators):
        return True  # pydantic makes a class method of a validator by this very name
    if function.name in _used_plainly(program, owner):
        return True
    return owner.module.in_project and (
        any(base.receiver != "instance" for base in _overridden(program, function))
        or _is_taken_from_class(program, function, owner)
    )


@query(on_cycle=frozenset())
def _receiver_names(program: Program, cls: Scope) -> frozenset[str]:
    """What the methods that the interpreter calls, such as `__init__`, name the instance."""
    return frozenset(
        method.header.parameters[0].name
        for method in cls.children
        if method.name.startswith("__") and method.name.endswith("__")
        if method.receiver == "instance"
        if method.name == "__init__" or not method.header.decorators
    )


@query(on_cycle=frozenset())
def _used_plainly(program: Program, cls: Scope) -> frozenset[str]:
    """The names that a class body reads, other than to give an alias or to make a property."""
    as_methods = {value.value for value in cls.values if type(value) is v.Bound}
    as_methods.difference_update(store.value for store in cls.body.stores)
    as_methods.update(read.base for _, read in cls.each(cls.body.reads, v.Attr))
    for _, call in cls.calls():
        as_methods.update(call.args if cls.path(call.func) == "property" else ())
    reads = cls.every(v.Local)
    return frozenset(read.name for number, read in reads if number not in as_methods)


def _is_taken_from_class(program: Program, function: Scope, owner: Scope) -> bool:
    """Whether `Owner.function` is read, other than to call it with a method's own instance."""
    project, name = program.project, function.name
    naming = {owner.module.path, *project.paths_with("value:" + owner.name)}
    return any(
        not any(
            call.func == number and call.args and scope.method_of_self(call.args[0])
            for _, call in scope.calls()
        )
        for key in ("call:" + name, "value:" + name)
        for path in project.paths_with(key)
        if path in naming and (module := project.module(path))
        for scope in module.scopes_with(key)
        for number, read in scope.each(scope.body_for("." + name).reads, v.Attr)
        if read.name == name and scope.path(read.base).rpartition(".")[2] == owner.name
    )


def _overridden(program: Program, method: Scope) -> list[Scope]:
    """The definitions, in the nearest base that has any, that a method takes the place of."""
    if method.owner is None or method.name in _CONSTRUCTORS:
        return []
    return defined_scopes(declaring(program, ancestry(program, method.owner)[1:], method.name)[1])


def injected_parameter(evaluator: Evaluator, scope: Scope, number: int) -> Type:
    """What a framework passes; empty if none does."""
    program = evaluator.program
    for model in models_in_use(program):
        if injected := model.parameter(evaluator, scope, number):
            return join(_seen_from_outside(program, atom) for atom in injected)
    return ()


def passed_parameter(evaluator: Evaluator, plain: Evaluator, scope: Scope, number: int) -> Type:
    """What a framework or the callers pass. `plain` finds them without asking this question."""
    program = evaluator.program
    if injected := injected_parameter(evaluator, scope, number):
        return injected
    parameter = scope.header.parameters[number]
    if not evaluator.doubts_annotations and (inherited := _inherited(program, scope, number)):
        return inherited
    sites = seen_callers(plain, scope, all_needed=not evaluator.doubts_annotations)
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
    defined = _overridden(program, method)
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


def seen_callers(plain: Evaluator, scope: Scope, *, all_needed: bool) -> list[CallSite]:
    """The calls of a function; none if it may have others that cannot be seen."""
    if scope.kind != "function" or (all_needed and _has_hidden_callers(plain, scope)):
        return []
    sites = list(sites_of_function(plain, scope))
    if not all_needed:
        return sites[:_MAX_CALLERS]
    # What tests pass is often a stand-in.
    sites = [site for site in sites if scope.module.is_test or not site.scope.module.is_test]
    if sites:
        fitting = (site for site in unresolved_sites(plain, scope) if site.match().fits)
        sites += islice(fitting, _MAX_CALLERS)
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
