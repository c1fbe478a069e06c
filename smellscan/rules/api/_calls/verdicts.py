"""Decides whether a call in the project fails to bind, for every callee that it may have."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from smellscan.dataflow.evaluate.names import named_symbols, only_binding
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.resolution import (
    Binding,
    own_symbols,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    metaclass,
    subclasses,
)
from smellscan.program.types.inference import evaluators, observed_type_of, type_of
from smellscan.program.types.members import member_type
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    Super,
    Type,
    Unknown,
    Why,
    is_known,
    union,
    without_none,
)
from smellscan.program.types.provenance import contradicting
from smellscan.rules.api._calls.binding import Problem, Shape, Signature, bind
from smellscan.rules.api._calls.consumers import callee_scope, consumers_of
from smellscan.rules.api._calls.excuses import replacing_stores
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.api._calls.runtime import (
    declared_signatures,
    only_functions,
    source_module,
)
from smellscan.rules.api._calls.targets import (
    Target,
    callee_refusal,
    method_target,
    target_refusal,
)
from smellscan.rules.api._calls.tracing import refusal, refusal_by
from smellscan.rules.api._calls.walking import Probe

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
    if (
        type(method) is v.Attr
        and method.name == "__new__"
        and Instance in map(type, type_of(program, scope, method.base))
    ):
        return None  # on what is only known to be a `type`, it is that class's own
    is_shipped = not scope.module.is_test
    first = shape_problem(program, callee[0], shape, is_shipped)
    if not (first and all(shape_problem(program, atom, shape, is_shipped) for atom in callee[1:])):
        return None
    seen = seen_callees(program, scope, call, callee)
    return first if all(shape_problem(program, atom, shape, is_shipped) for atom in seen) else None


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


def hidden_callee(program: Program, scope: Scope, call: v.Call, unknown: Unknown) -> Type:
    """What a method without a type runs: a class's lambda, or what subclasses have instead."""
    method = scope.get(call.func, v.Attr)
    if method and unknown.why is Why.MISSING:
        return _methods_below(program, scope, method)
    owner = type_of(program, scope, method.base) if method and unknown.why is Why.DYNAMIC else ()
    if method and len(owner) == 1 and type(owner[0]) is Instance and owner[0].exact:
        cls = owner[0].cls
        bindings = cls.body.bindings.get(method.name, ()) if cls.module.in_project else ()
        written = cls.get(cls.origin(bindings[0]), v.Defined) if len(bindings) == 1 else None
        if written and (function := cls.children[written.index]).kind == "lambda":
            is_open = metaclass(program, cls) or any(replacing_stores(program, cls, method.name))
            return () if is_open else (Function((function,), owner[0], True),)
    return ()


def _methods_below(program: Program, scope: Scope, method: v.Attr) -> Type:
    """Where the declared class lacks a method, those of the project's subclasses that have it."""
    owners = without_none(type_of(program, scope, method.base))
    owner = owners[0] if len(owners) == 1 else None
    if type(owner) is not Instance or owner.exact or not owner.cls.module.in_project:
        return ()
    return _methods_of_heirs(program, owner.cls, method.name, scope.module.is_test)


@query(on_cycle=())
def _methods_of_heirs(program: Program, cls: Scope, name: str, with_tests: bool) -> Type:
    plain, below = evaluators(program)[0], subclasses(program, cls)
    heirs = (heir for heir in below if heir.module.is_test <= with_tests)
    found = union(member_type(plain, Instance(heir), name) or () for heir in heirs)
    return found if all(type(atom) is Function for atom in found) else ()


def outranking_callee(program: Program, scope: Scope, call: v.Call, declared: Atom) -> Type:
    """The methods that a call is seen to run, where its object is not what it is declared to be."""
    receiver = declared.receiver if type(declared) is Function else None
    method = scope.values[call.func]
    if type(method) is not v.Attr or receiver is None or receiver.exact or receiver.is_self:
        return ()
    if not _is_misdeclared(program, scope, method.base):
        return ()
    seen = without_none(observed_type_of(program, scope, call.func))
    return tuple(atom for atom in seen if type(atom) is not Unknown)


def _is_misdeclared(program: Program, scope: Scope, base: Id) -> bool:
    source = type(scope.values[scope.origin(base)])
    if source is v.Param or source is v.Attr:
        return False
    if source is not v.Outer and source is not v.Imported:
        return bool(contradicting(program, scope, base))
    # `only_binding` searches the project for other stores, so it is asked last.
    first = next(iter(named_symbols(program, scope, base)), None)
    if type(first) is not Binding or not first.scope.module.in_project:
        return False
    return bool(
        contradicting(program, first.scope, first.id) and only_binding(program, scope, base)
    )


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


def seen_callees(program: Program, scope: Scope, call: v.Call, declared: Type) -> Iterator[Atom]:
    """What else a callee is seen to be, whatever the project's annotations say.

    What tests put in its place does not excuse shipped code.
    """
    usual = (*declared, *type_of(program, scope, call.func))
    for atom in without_none(observed_type_of(program, scope, call.func)):
        if type(atom) is Unknown:
            is_seen = (atom.why is Why.DYNAMIC and not _is_on_unknown(program, scope, call)) or (
                atom.why is Why.REPLACED and _may_be_swapped(program, scope, call)
            )
        else:
            definition = callee_scope(atom)
            is_seen = scope.module.is_test or not (definition and definition.module.is_test)
        if is_seen and atom not in usual:
            yield atom


def _is_on_unknown(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether nothing is seen of a method's object, so that nothing outranks its annotation."""
    method = scope.get(call.func, v.Attr)
    seen = without_none(observed_type_of(program, scope, method.base)) if method else ()
    return bool(seen) and all(type(atom) is Unknown for atom in seen)


def _may_be_swapped(program: Program, scope: Scope, call: v.Call) -> bool:
    """False for `self.field.method()`, if shipped code gives the field nothing unknown."""
    method = scope.get(call.func, v.Attr)
    field = scope.get(scope.origin(method.base), v.Attr) if method else None
    if not (field and scope.owner and scope.method_of_self(field.base)) or scope.module.is_test:
        return True
    return field.name in scope.owner.body.bindings or any(
        not (store.owner or store.scope.module.is_test)
        and not is_known(type_of(program, store.scope, store.value))
        for store in replacing_stores(program, scope.owner, field.name)
        if store.value != NONE
    )


@query(on_cycle=None)
def shape_problem(
    program: Program, atom: Atom, shape: Shape, is_shipped: bool = False
) -> Problem | None:
    """Why one alternative of a callee refuses a call of some shape, if it does."""
    if type(atom) not in _CALLABLE or _fits_as_declared(program, atom, shape):
        return None
    if consumers_of(program, atom):
        found = (refusal(program, [atom], Probe(shape, name)) for name in shape.keywords)
        if problem := next(filter(None, found), None):
            return problem
    judge = partial(_signature_problem, program, shape)
    return callee_refusal(program, atom, judge, is_shipped=is_shipped)


def _fits_as_declared(program: Program, atom: Atom, shape: Shape) -> bool:
    """The common case, which needs neither decorators nor the source behind a stub."""
    if type(atom) is ClassValue:
        cls, compiled = atom.cls, program.knowledge.load(CallsTable).compiled_constructors
        is_written = cls.body.bindings.keys() & {"__init__", "__new__"} == {"__init__"}
        if not (is_written or cls.module.is_stub) or cls.full_name in compiled:
            return False
    return type(atom) is not Instance and any(
        bind(signature, shape) is None and not any(_collected(signature, shape))
        for signature in declared_signatures(program, atom)
    )


def _collected(signature: Signature, shape: Shape) -> Iterator[str]:
    if shape.keywords and signature.collector(ParameterKind.VAR_KEYWORD) is not None:
        yield from (name for name in shape.keywords if signature.number_of(name) is None)


def target_problem(program: Program, target: Target, shape: Shape) -> Problem | None:
    """Why one of the functions that a call runs refuses it, if one does."""
    return target_refusal(target, partial(_signature_problem, program, shape))


def _signature_problem(program: Program, shape: Shape, signature: Signature) -> Problem | None:
    collected = list(_collected(signature, shape))
    # What `**kwargs` holds is not followed, so calls that differ only there share an answer.
    named = replace(shape, constants=tuple(it for it in shape.constants if it[0] not in collected))
    probes = (Probe(named, name) for name in collected)
    followed = (refusal_by(program, signature, probe) for probe in probes)
    return bind(signature, shape) or next(filter(None, followed), None)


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
