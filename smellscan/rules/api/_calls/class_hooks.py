"""What metaclasses, `__init_subclass__` and class decorators may do to a class's methods."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.reach import below
from smellscan.dataflow.writes.local import key_of
from smellscan.dataflow.writes.plain import Action, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import Ancestor, ancestor_names, known_ancestors, metaclass
from smellscan.program.types.decorators import decorator_effect
from smellscan.program.types.fields import RECORD_MAKERS, record_decorator
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import ClassValue, Function
from smellscan.rules.api._calls.binding import NO_LEEWAY, Leeway
from smellscan.rules.api._calls.runtime import declared_in, only_functions, running, runtime_order
from smellscan.rules.api._calls.wrappers import decorator_sources, forwarding_leeway, is_transparent

_ANY_METHOD = ...  # a computed name


def keeps_constructor(program: Program, cls: Scope) -> bool:
    """Whether a class's decorators give back the class, with no constructor that cannot be read."""
    for decorator in _unknown_decorators(program, cls):
        if cls.module.is_stub:
            if cls.outer.last_name(decorator) not in ("final", "disjoint_base", "deprecated"):
                return False
            continue
        effect = decorator_effect(evaluators(program)[0], cls.outer, decorator)
        if not (effect.keeps_signature and decorator_sources(program, cls.outer, decorator)):
            return False
        if not effect.keeps_identity and "__init__" not in cls.body.bindings:
            return False
    return True


def is_rewritten(program: Program, order: Sequence[Ancestor], method: str) -> bool:
    """Whether a hook that is given one of some classes may replace a method."""
    names = {method, "__new__"} if method == "__init__" else {method, _ANY_METHOD}
    return any(isinstance(cls, Scope) and names & _rewritten(program, cls) for cls in order)


@query(on_cycle=frozenset({_ANY_METHOD}))
def _rewritten(program: Program, cls: Scope) -> frozenset[object]:
    if cls.module.is_stub or cls.module.name == "abc":
        return frozenset()
    written = (_set_by(program, hook) if hook else {_ANY_METHOD} for hook in _hooks(program, cls))
    return frozenset().union(*written)


def _hooks(program: Program, cls: Scope) -> Iterator[Scope | None]:
    """The functions that get a class as it is made; None for one that cannot be read."""
    meta = metaclass(program, cls)
    makers = runtime_order(program, meta) if isinstance(meta, Scope) else ()
    for owners, names in (
        (runtime_order(program, cls)[1:], ("__init_subclass__",)),
        (makers, ("__new__", "__init__")),
    ):
        for owner in owners:
            if isinstance(owner, Scope) and not owner.module.is_stub and owner.name != "ABCMeta":
                yield from (method for method in owner.children if method.name in names)
    if meta is not None and not makers:
        yield None
    applied = [(cls.outer, decorator) for decorator in _unknown_decorators(program, cls)]
    for scope, function in (*applied, *_applied_later(program, cls)):
        sources = [source for source, _ in decorator_sources(program, scope, function)]
        yield from sources
        if not sources and cls.module.in_project:
            yield None


def _unknown_decorators(program: Program, cls: Scope) -> list[Id]:
    record = record_decorator(program, cls) if cls.header.decorators else None
    return [
        decorator
        for decorator in cls.header.decorators
        if not (record and decorator == record[1])
        and not is_transparent(program, cls.outer, decorator)
    ]


def _applied_later(program: Program, cls: Scope) -> Iterator[tuple[Scope, Id]]:
    """The functions that a class alone is passed to, as if to a decorator, for no result."""
    users = program.project.scopes_with("value:" + cls.name) if cls.module.in_project else ()
    for scope in dict.fromkeys([cls.outer, *(user for user in users if not user.module.is_test)]):
        dropped = [each.operands[0] for each in scope.bare_body.statements if each.kind == "expr"]
        for _, call in scope.each(dropped, v.Call):
            is_alone = len(call.args) == 1 and scope.last_name(call.args[0]) == cls.name
            if is_alone and ClassValue(cls) in plain_type_of(program, scope, call.args[0]):
                callee = plain_type_of(program, scope, call.func)
                if not any(
                    type(atom) is Function and atom.scopes[-1].module.is_stub for atom in callee
                ):
                    yield scope, call.func


@query(on_cycle=frozenset())
def _set_by(program: Program, hook: Scope) -> frozenset[object]:
    """The members that a hook sets. A library's is taken to set only data under computed names."""
    is_own = hook.module.in_project
    functions = [reached.scope for reached in below(program, hook, 1)] if is_own else [hook]
    scopes = (scope for function in functions for scope in function.walk())
    names = frozenset(name for scope in scopes for name in _set_in(program, scope))
    return names if is_own else names - {_ANY_METHOD}


def _set_in(program: Program, scope: Scope) -> Iterator[object]:
    writes = [
        (key_of(program, write), write.value)
        for write in plain_writes(scope)
        if write.action is Action.ADDS and write.key != NONE
        if write.key == write.at or scope.get(write.holder, v.Local)  # not into a registry
    ]
    for call_id, call in scope.calls():
        name = scope.last_name(call_id)
        if name == "setattr" and len(call.args) == 3:
            writes.append((constant(program, scope, call.args[1]), call.args[2]))
        elif scope.module.in_project:
            if dotted_names(program, scope, call_id) & RECORD_MAKERS.keys():
                yield "__init__"
        elif "dataclass" in name:
            yield "__init__"
    for value in scope.values:
        if type(value) is v.Comprehension and value.kind == "dict":
            writes.append((_ANY_METHOD, value.item))
        elif type(value) is v.Const and value.value in ("__init__", "__new__"):
            yield value.value
    for key, stored in writes:
        is_made = isinstance(
            scope.get(scope.origin(stored), v.Value), (v.Call, v.Defined, v.Choice)
        )
        if key is not _ANY_METHOD or is_made:
            yield key


def metaclass_call(program: Program, cls: Scope) -> Scope | Leeway | None:
    """What a metaclass's `__call__` allows, or else that method; None if it cannot be read."""
    meta = metaclass(program, cls)
    if meta is None:
        return None if _gets_metaclass_by_call(program, cls) else NO_LEEWAY
    if not isinstance(meta, Scope) or (meta.module.is_stub and not running(program, meta)):
        return None
    owner, symbols = declared_in(program, runtime_order(program, meta), "__call__") or (None, ())
    if owner and owner.full_name == "builtins.type":
        return NO_LEEWAY
    defined = only_functions(program, symbols)
    if len(defined) != 1 or defined[0].header.decorators or defined[0].module.is_stub:
        return None
    method = defined[0]
    calls = [(method, call) for at, call in method.calls() if method.last_name(at) == "__call__"]
    leeway = forwarding_leeway(program, method, calls, frozenset())
    is_plain = len(method.header.parameters) == 3 and all(len(call.args) == 1 for _, call in calls)
    # `super().__call__(*args)` leaves out `cls`, which moves nothing.
    return Leeway(leeway.keywords, leeway.adds_keywords, not is_plain) if leeway else method


def _gets_metaclass_by_call(program: Program, cls: Scope) -> bool:
    """As by `class Packet(with_metaclass(Meta, Base))`, of a metaclass that has a `__call__`."""
    return any(
        type(given) is ClassValue
        and "builtins.type" in ancestor_names(program, given.cls)
        and "__call__" in given.cls.body.bindings
        for base in known_ancestors(program, cls)
        for _, call in base.outer.each(base.header.bases, v.Call)
        for argument in call.args
        for given in plain_type_of(program, base.outer, argument)
    )
