"""The signatures that a call has to satisfy."""

import sys
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from smellscan.absence.hooks import may_change_class
from smellscan.absence.library_search import is_handed_over_in_package, is_stubbed_apart, package_of
from smellscan.absence.stores import is_remade
from smellscan.dataflow.conditions import is_for_type_checkers
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    Ancestor,
    ancestry,
    is_protocol,
    is_typed_dict,
    known_ancestors,
    metaclass,
)
from smellscan.program.types.descriptors import descriptor_of
from smellscan.program.types.members import declaring
from smellscan.program.types.model import Atom, ClassValue, Function, Instance
from smellscan.program.types.stores import self_stores
from smellscan.rules.api._calls import models, records
from smellscan.rules.api._calls.binding import NO_LEEWAY, Leeway, Problem, Signature
from smellscan.rules.api._calls.class_hooks import (
    is_rewritten,
    keeps_constructor,
    metaclass_call,
)
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.api._calls.runtime import (
    declared_in,
    is_accelerated,
    only_functions,
    possible_subclasses,
    running,
    runtime_order,
)
from smellscan.rules.api._calls.wrappers import (
    leeway_of,
)

Overloads = tuple[Signature, ...]  # a call must fit one of them
Target = tuple[Overloads, ...]  # and does so for each of these: `__new__`, then `__init__`
Judge = Callable[[Signature], Problem | None]
UNKNOWN: Target = ()  # nothing is known to refuse the call

_ABSTRACT_MODULES = ("typing", "typing_extensions", "_typeshed", "_collections_abc", "abc")
_COLLECTORS = {"args": ParameterKind.VAR_POSITIONAL, "kwargs": ParameterKind.VAR_KEYWORD}


@query(on_cycle=UNKNOWN)
def target_of(program: Program, atom: Atom) -> Target:
    """What calling a value runs, taking its class to be exactly the one stated."""
    if type(atom) is ClassValue:
        return _constructor(program, atom.cls)
    if type(atom) is Instance:
        return method_target(program, atom.cls, None, "__call__", True)
    if type(atom) is not Function:
        return UNKNOWN
    last = atom.scopes[-1]
    if last.owner and atom.receiver:
        # Under another name, as in `text2d = Base.text`, it is not what its own name finds.
        found = declared_in(program, ancestry(program, atom.receiver.cls), last.name)
        if found and found[0] is last.owner:
            return method_target(program, atom.receiver.cls, None, last.name, True)
    is_unbound = last.receiver == "instance" and not (atom.is_bound or last.module.is_stub)
    if last.owner and is_unbound and not keeps_constructor(program, last.owner):
        return UNKNOWN  # a decorator may have bound the class's name to an instance
    if last.owner and last.module.is_stub:
        return method_target(program, last.owner, None, last.name, atom.is_bound)
    if last.owner and is_rewritten(program, runtime_order(program, last.owner), last.name):
        return UNKNOWN
    sources = running(program, last) if last.module.is_stub else atom.scopes
    if sources is None:
        return UNKNOWN
    return _functions(program, sources or atom.scopes, int(atom.is_bound), None)


def target_refusal(target: Target, judge: Judge) -> Problem | None:
    """Why one of the functions that a call runs refuses it, going by the nearest overload."""
    for overloads in target:
        problems = [problem for signature in overloads if (problem := judge(signature))]
        if len(problems) == len(overloads):
            return min(problems, key=Problem.distance)
    return None


def callee_refusal(
    program: Program, atom: Atom, judge: Judge, *, is_shipped: bool = False
) -> Problem | None:
    """`target_refusal`, if every override of the callee refuses the call too."""
    problem = target_refusal(target_of(program, atom), judge)
    others = other_targets(program, atom, is_shipped=is_shipped) if problem else ()
    return problem if all(target_refusal(target, judge) for target in others) else None


def other_targets(program: Program, atom: Atom, *, is_shipped: bool = False) -> list[Target]:
    """What the call runs if the value is of a subclass, or of a class that fits its protocol."""
    holder = atom.receiver if type(atom) is Function else atom
    if not isinstance(holder, (Instance, ClassValue)):
        return []
    cls, name = holder.cls, atom.scopes[-1].name if type(atom) is Function else "__call__"
    own = [base for base in known_ancestors(program, cls) if base.module.in_project]
    if own and (
        is_remade(program, holder) or any(may_change_class(program, base, name) for base in own)
    ):
        return [UNKNOWN]
    if holder.exact:
        return []
    is_structural = is_protocol(program, cls)
    is_open = is_structural or type(atom) is ClassValue or cls.module.name in _ABSTRACT_MODULES
    if is_open and not cls.module.in_project:
        return [UNKNOWN]
    classes = possible_subclasses(program, cls, name)
    if is_structural:
        owners = (method.owner for method in program.project.scopes_with("def:" + name))
        classes += tuple(owner for owner in owners if owner and _conforms(program, owner, cls))
    if is_shipped:  # a fake that takes the call hides the fault from the tests
        classes = tuple(heir for heir in classes if not heir.module.is_test)
    if type(atom) is ClassValue:
        return [_constructor(program, heir) for heir in classes]
    return [method_target(program, heir, None, name, True) for heir in classes]


def _conforms(program: Program, cls: Scope, protocol: Scope) -> bool:
    order = ancestry(program, cls)
    required = (method.name for method in protocol.children if not method.header.decorators)
    return all(declaring(program, order, name)[0] is not None for name in required)


@query(on_cycle=UNKNOWN)
def method_target(
    program: Program, cls: Scope, after: Scope | None, name: str, is_bound: bool
) -> Target:
    """A method of a class; with `after`, the one that `super()` finds from there."""
    whole = order = runtime_order(program, cls)
    if after is not None:
        if after not in order:
            return UNKNOWN
        order = order[order.index(after) + 1 :]
    if name == "__init__":
        found = _initialiser(program, cls, order)
        return UNKNOWN if found is None or not is_bound else (found,)
    if name == "__new__" and any(
        isinstance(one, Scope) and records.is_named_tuple(program, one) for one in order
    ):
        return UNKNOWN  # it is generated
    owner, symbols = declared_in(program, order, name) or (None, ())
    if owner is None or is_rewritten(program, whole, name):
        return UNKNOWN
    if owner.module.name == "builtins" and _is_instrumented(program, order[: order.index(owner)]):
        return UNKNOWN
    if any(isinstance(one, Scope) and self_stores(program, one, name) for one in whole):
        return UNKNOWN
    defined = only_functions(program, symbols)
    if not defined or not _is_described(program, owner):
        return UNKNOWN
    if any(descriptor_of(program, function).is_getter for function in defined):
        return UNKNOWN
    if defined[-1].module.is_stub and not owner.module.is_stub:
        return UNKNOWN  # an alias of a compiled function, which does not bind `self`
    decorators = defined[-1].decorator_names
    is_static = "staticmethod" in decorators or name == "__new__"
    return _functions(
        program, defined, int(not is_static and (is_bound or defined[-1].receiver == "class")), cls
    )


def _is_instrumented(program: Program, classes: Sequence[Ancestor]) -> bool:
    """Whether a library may wrap the methods that its container inherits from a builtin."""
    return any(
        isinstance(one, Scope)
        and not (one.module.in_project or one.module.is_stub)
        and package_of(one) not in sys.stdlib_module_names
        and is_handed_over_in_package(program, one)
        for one in classes
    )


def _is_described(program: Program, owner: Scope) -> bool:
    """Whether a stub that declares a method is that of a compiled class, so the last word."""
    if not owner.module.is_stub:
        return True
    is_compiled = owner.outer.parent is None and running(program, owner) == ()
    return is_compiled and owner.module.name not in _ABSTRACT_MODULES


def _functions(
    program: Program, defined: Sequence[Scope], implicit: int, receiver: Scope | None
) -> Target:
    """The alternatives are a stub's overloads, or the source's conditional definitions."""
    real = [one for one in defined if one.module.is_stub or "overload" not in one.decorator_names]
    replaced = program.knowledge.load(CallsTable).replaced_packages
    signatures = []
    for one in real:
        if package_of(one) in replaced and not one.module.in_project:
            return UNKNOWN
        leeway = _stub_leeway(program, one) if one.module.is_stub else leeway_of(program, one)
        if leeway is None or one.kind == "class" or _is_for_checkers(one):
            return UNKNOWN
        if implicit and _only_describes(program, one):
            return UNKNOWN
        leeway |= _mangled(one)
        signatures.append(Signature(one, _parameters(program, one), implicit, leeway, receiver))
    return (tuple(signatures),) if signatures else UNKNOWN


def _parameters(program: Program, function: Scope) -> list[Parameter]:
    """A stub also writes `/` where a compiled twin and its source name a parameter differently."""
    parameters, unnamed = function.header.parameters, ParameterKind.POSITIONAL_ONLY
    kinds = {parameter.kind for parameter in parameters}
    is_doubtful = function.module.is_stub and unnamed in kinds
    if not is_doubtful or ParameterKind.VAR_KEYWORD in kinds:
        return parameters
    if not is_accelerated(program, function.owner or function):
        return parameters
    return [replace(each, kind=max(each.kind, ParameterKind.ORDINARY)) for each in parameters]


def _only_describes(program: Program, method: Scope) -> bool:
    """An empty method under a base that cannot be read may lack `self`, as in `zope.interface`."""
    bases = ancestry(program, method.owner) if method.owner else ()
    siblings = method.owner.children if method.owner else ()
    is_listed = any(
        one.kind == "function"
        and one.is_placeholder
        and not (one.header.parameters or one.header.decorators)
        for one in siblings
    )
    return (method.is_placeholder or is_listed) and any(
        not isinstance(base, Scope) or (is_stubbed_apart(base) and not source_twins(program, base))
        for base in bases
    )


def _mangled(function: Scope) -> Leeway:
    """In a class `C`, the parameter `__n` is passed as `_C__n`."""
    if function.owner is None or function.module.is_stub:
        return NO_LEEWAY
    prefix = "_" + function.owner.name.lstrip("_")
    names = [one.name for one in function.header.parameters]
    private = [name for name in names if name.startswith("__") and not name.endswith("__")]
    return Leeway(frozenset(prefix + name for name in private), adds_keywords=bool(private))


def _stub_leeway(program: Program, function: Scope) -> Leeway | None:
    """Outside the standard library, only listed stubs of compiled code count, for keywords."""
    table, package = program.knowledge.load(CallsTable), package_of(function)
    found = program.libraries.find(package)
    if any(fnmatchcase(function.full_name, one) for one in table.loose_stubs):
        return None
    if found and found.is_stdlib:
        return NO_LEEWAY
    if package not in table.stub_gaps:
        return None
    parameters = function.header.parameters
    unnamed = [one.name for one in parameters if one.kind is ParameterKind.POSITIONAL_ONLY]
    words = {*unnamed, *"_".join(unnamed).split("_"), *table.stub_gaps.get(package, ())}
    return Leeway(frozenset(words), adds_keywords=True, moves_positions=True)


def _is_for_checkers(definition: Scope) -> bool:
    return is_for_type_checkers(definition.outer, definition.outer.values[definition.header.value])


@query(on_cycle=UNKNOWN)
def _constructor(program: Program, cls: Scope) -> Target:
    if cls.module.is_stub and (cls.outer.parent or running(program, cls) is None):
        return UNKNOWN
    order = runtime_order(program, cls)
    if is_typed_dict(program, cls) or _is_for_checkers(cls) or len(source_twins(program, cls)) > 1:
        return UNKNOWN
    if required := program.knowledge.load(CallsTable).compiled_constructors.get(cls.full_name):
        kinds = {**dict.fromkeys(required, ParameterKind.ORDINARY), **_COLLECTORS}
        return ((Signature(cls, [Parameter(*each, NONE, NONE) for each in kinds.items()]),),)
    leeway = metaclass_call(program, cls)
    if not isinstance(leeway, Leeway):
        return _functions(program, [leeway], 1, None) if leeway else UNKNOWN
    initialiser, creator = _initialiser(program, cls, order), _creator(program, cls, order)
    if initialiser is None or creator is None:
        return UNKNOWN
    if creator and (_is_objects(initialiser) or _may_make_another(creator)):
        initialiser = ()
    return tuple(
        tuple(replace(one, leeway=one.leeway | leeway) for one in step)
        for step in (creator, initialiser)
        if step
    )


def _is_objects(overloads: Overloads) -> bool:
    return overloads[0].scope.full_name == "builtins.object.__init__"


def _may_make_another(creator: Overloads) -> bool:
    """Whether `__new__` may give an object of another class, which has its own `__init__`."""
    for signature in creator:
        function = signature.scope
        if function.kind == "function" and not function.module.is_stub:
            own = function.header.parameters[0].name if function.header.parameters else ""
            made = [
                call for number, call in function.calls() if function.last_name(number) == "__new__"
            ]
            if not made or len(function.body.bindings.get(own, ())) > 1:
                return True
            if any(not call.args or function.path(call.args[0]) != own for call in made):
                return True
            results = (function.origin(one) for one in function.body.returns)
            if any(
                one in function.body.calls and function.last_name(one) != "__new__"
                for one in results
            ):
                return True
    return False


def _creator(program: Program, cls: Scope, order: Sequence[Ancestor]) -> Overloads | None:
    """The signatures of `__new__`; empty if that is `object`'s, None if it cannot be read."""
    for one in order:
        if not isinstance(one, Scope):
            return ()  # it would have to accept what a readable `__init__` does
        if records.is_named_tuple(program, one):
            return None if one.module.is_stub else (records.named_tuple_signature(program, one),)
        if one.full_name == "builtins.object":
            break
        if "__new__" in one.body.bindings:
            found = declared_in(program, [one], "__new__")
            defined = only_functions(program, found[1]) if found else []
            if found and not (defined and _is_described(program, one)):
                return None
            if found:
                return (_functions(program, defined, 1, cls) or (None,))[0]
    return ()


def _initialiser(program: Program, cls: Scope, order: Sequence[Ancestor]) -> Overloads | None:
    whole = runtime_order(program, cls)
    for number, one in enumerate(order):
        if not isinstance(one, Scope):
            return None
        if models.is_model_base(program, one):
            return _alone(models.model_signature(program, whole, one))
        if records.is_named_tuple(program, one):
            return _object_initialiser(order)
        if not keeps_constructor(program, one):
            return None
        if records.generates_init(program, one):
            found = records.record_signature(program, runtime_order(program, one))
            return None if is_rewritten(program, whole, "__init__") else _alone(found)
        declared = declared_in(program, [one], "__init__")
        if declared:
            if one.module.is_stub and not _is_stub_initialiser(program, order[:number], one, cls):
                return None
            if is_rewritten(program, whole[: whole.index(one) + 1], "__init__"):
                return None
            return (_functions(program, only_functions(program, declared[1]), 1, cls) or (None,))[0]
    return None


def _alone(signature: Signature | None) -> Overloads | None:
    return (signature,) if signature else None


def _object_initialiser(order: Sequence[Ancestor]) -> Overloads | None:
    root = order[-1]
    found = (
        [one for one in root.children if one.name == "__init__"] if isinstance(root, Scope) else []
    )
    return tuple(Signature(one, one.header.parameters, 1) for one in found) or None


def _is_stub_initialiser(
    program: Program, before: Sequence[Ancestor], owner: Scope, cls: Scope
) -> bool:
    """Whether an `__init__` that is found in a stub is the one that runs."""
    stubs = [one for one in before if isinstance(one, Scope) and one.module.is_stub]
    if owner.full_name != "builtins.object":
        return _is_described(program, owner) and all(one.module.name == "builtins" for one in stubs)
    if any("__new__" in one.body.bindings for one in stubs):
        # A compiled class often has an `__init__` that its stub leaves out.
        return not any(
            isinstance(one, Scope) and "__init__" in one.body.bindings
            for one in runtime_order(program, cls)[:-1]
        )
    hooks = any(
        isinstance(one, Scope) and "__init_subclass__" in one.body.bindings for one in before
    )
    return not stubs and not hooks and metaclass(program, cls) is None
