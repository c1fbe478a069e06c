"""Decides whether a call in the project fails to bind, for every callee that it may have."""

from collections.abc import Iterator

from smellscan.absence.library_search import package_of
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.resolution import (
    Binding,
    defined_scopes,
    own_symbols,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, ancestry, known_ancestors, subclasses
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.members import declaring
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Super,
    Type,
    Unknown,
    Why,
    without_none,
)
from smellscan.rules.api._calls.binding import Fault, Problem, Shape, Signature, bind
from smellscan.rules.api._calls.consumers import consumers_of
from smellscan.rules.api._calls.runtime import only_functions, source_module
from smellscan.rules.api._calls.targets import (
    Target,
    method_target,
    other_targets,
    target_of,
)
from smellscan.rules.api._calls.tracing import refusal, refusal_by_target
from smellscan.rules.api._calls.walking import Probe

_CREATING = ("create", "acreate")
_DOUBTS = (Why.DYNAMIC, Why.REPLACED)
_CALLABLE = (Function, ClassValue, Instance)


def call_problem(
    program: Program, scope: Scope, call: v.Call, callee: Type, shape: Shape
) -> Problem | None:
    """Why a call cannot bind, if that is proven."""
    if not callee or type(callee[0]) not in _CALLABLE:
        return None
    method = scope.values[call.func]
    if type(method) is v.Attr and scope.last_name(method.base) == "super":
        return _super_problem(program, scope, method, shape)
    first = shape_problem(program, callee[0], shape)
    if first is None or not all(shape_problem(program, one, shape) for one in callee[1:]):
        return None
    seen = seen_callees(program, scope, call, callee)
    return first if all(shape_problem(program, one, shape) for one in seen) else None


def plainly_fits(atom: Atom, call: v.Call) -> bool:
    """Most calls pass a few arguments by position, and need no more thought than this."""
    if call.keywords or type(atom) is not Function:
        return False
    count = len(call.args) + atom.is_bound
    for function in atom.scopes:
        parameters = function.header.parameters
        if count > len(parameters) or (
            count and parameters[count - 1].kind > ParameterKind.VAR_POSITIONAL
        ):
            continue
        for one in parameters[count:]:
            if one.default == NONE and one.kind not in VARIADIC:
                break
        else:
            return True
    return False


def created_model(program: Program, scope: Scope, call: v.Call) -> Type:
    """The Django model whose constructor `Model.objects.create(...)` runs; else empty."""
    method = scope.get(call.func, v.Attr)
    manager = scope.get(method.base, v.Attr) if method and method.name in _CREATING else None
    if manager is None or manager.name != "objects":
        return ()
    owner = type_of(program, scope, manager.base)
    if len(owner) != 1 or type(owner[0]) is not ClassValue:
        return ()
    own = [cls for cls in known_ancestors(program, owner[0].cls) if package_of(cls) != "django"]
    is_model = "django.Model" in ancestor_names(program, owner[0].cls)
    return owner if is_model and not any("objects" in cls.body.bindings for cls in own) else ()


def behind_stub_variable(program: Program, scope: Scope, call: v.Call, callee: Type) -> Type:
    """A stub may declare a function as an alias of a like one, or as an object with `__call__`."""
    atom = callee[0]
    if type(atom) is Function:
        last = atom.scopes[-1]
        is_variable = last.module.is_stub and last.name != scope.last_name(call.func)
    else:
        is_variable = type(atom) is Instance and atom.cls.module.is_stub
    symbols = reference_symbols(program, scope, call.func) if is_variable else ()
    symbol = symbols[0] if len(symbols) == len(callee) == 1 else None
    if type(symbol) is not Binding or symbol.scope.parent or not symbol.scope.module.is_stub:
        return callee
    source = source_module(program, symbol.scope.module.name)
    written = own_symbols(program, source.scope, symbol.name) if source else ()
    defined = only_functions(program, written)
    if defined and not defined[-1].owner:
        return (Function(tuple(defined)),)
    is_compiled = not any(type(one) is Binding for one in written)
    return (Instance(atom.cls, exact=is_compiled),) if type(atom) is Instance else callee


def seen_callees(program: Program, scope: Scope, call: v.Call, declared: Type) -> list[Atom]:
    """What else a callee is seen to be, whatever the project's annotations say."""
    usual = type_of(program, scope, call.func)
    return [
        atom
        for atom in without_none(observed_type_of(program, scope, call.func))
        if atom not in declared
        and atom not in usual
        and not (type(atom) is Unknown and atom.why not in _DOUBTS)
    ]


@query(on_cycle=None)
def shape_problem(program: Program, atom: Atom, shape: Shape) -> Problem | None:
    """Why one alternative of a callee refuses a call of some shape, if it does."""
    if type(atom) not in _CALLABLE or _fits_as_declared(program, atom, shape):
        return None
    if consumers_of(program, atom):
        found = (refusal(program, [atom], Probe(shape, name)) for name in shape.keywords)
        if problem := next(filter(None, found), None):
            return problem
    problem = target_problem(program, target_of(program, atom), shape)
    others = other_targets(program, atom) if problem else ()
    return problem if all(target_problem(program, one, shape) for one in others) else None


def _fits_as_declared(program: Program, atom: Atom, shape: Shape) -> bool:
    """The common case, which needs neither decorators nor the source behind a stub."""
    if type(atom) is Function:
        functions, implicit = list(atom.scopes), int(atom.is_bound)
    elif type(atom) is ClassValue and atom.cls.module.is_stub:
        order = ancestry(program, atom.cls)[:-1]
        functions = [
            one
            for name in ("__init__", "__new__")
            for one in defined_scopes(declaring(program, order, name)[1])
        ]
        implicit = 1
    elif type(atom) is ClassValue and "__new__" not in atom.cls.body.bindings:
        functions, implicit = [one for one in atom.cls.children if one.name == "__init__"][-1:], 1
    else:
        return False
    for function in functions:
        signature = Signature(function, function.header.parameters, implicit)
        if bind(signature, shape) is None and not any(_collected(signature, shape)):
            return True
    return False


def _collected(signature: Signature, shape: Shape) -> Iterator[str]:
    if shape.keywords and signature.collector(ParameterKind.VAR_KEYWORD) is not None:
        yield from (name for name in shape.keywords if signature.number_of(name) is None)


def target_problem(program: Program, target: Target, shape: Shape) -> Problem | None:
    """Why one of the functions that a call runs refuses it, if one does."""
    for overloads in target:
        problems = [_signature_problem(program, one, shape) for one in overloads]
        if all(problems):
            return _most_telling([one for one in problems if one])
    return None


def _signature_problem(program: Program, signature: Signature, shape: Shape) -> Problem | None:
    problem = bind(signature, shape)
    if problem is not None:
        return problem
    for name in _collected(signature, shape):
        if problem := refusal_by_target(program, ((signature,),), Probe(shape, name)):
            return problem
    return None


def _most_telling(problems: list[Problem]) -> Problem:
    """Of the problems with each overload, that with the one which the call comes nearest to."""
    order = [Fault.MISSING, Fault.REPEATED, Fault.POSITIONAL_ONLY, Fault.SURPLUS]
    return min(
        problems,
        key=lambda one: (
            order.index(one.fault) if one.fault in order else len(order),
            len(one.names),
            -len(one.signature.parameters),
        ),
    )


def _super_problem(program: Program, scope: Scope, method: v.Attr, shape: Shape) -> Problem | None:
    """What `super()` finds depends on the class of `self`, so each subclass has its say."""
    owners = type_of(program, scope, method.base)
    if len(owners) != 1 or type(owners[0]) is not Super:
        return None
    cls, first = owners[0].cls, None
    for one in (cls, *subclasses(program, cls)):
        is_bound = scope.receiver == "instance"
        target = method_target(program, one, cls, method.name, is_bound)
        problem = target_problem(program, target, shape)
        if problem is None:
            return None
        first = first or problem
    if first and first.signature.scope.full_name.startswith("builtins.object."):
        # A class that nothing here makes may be a mixin for the classes of another project.
        return (
            first if method.name == scope.name == "__init__" and callers(program, scope) else None
        )
    return first
