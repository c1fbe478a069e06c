"""Finds the calls, made through a base class, that an override cannot take."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Reason
from smellscan.dataflow.conditions import consulted_at
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite, unresolved_sites
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, is_subclass
from smellscan.program.types.inference import evaluators, observed_type_of, type_of
from smellscan.program.types.model import Function, Instance
from smellscan.rules.api._calls.binding import Problem, bind, shape_of
from smellscan.rules.api._calls.runtime import declared_in, only_functions, runtime_order, text_of
from smellscan.rules.api._calls.targets import Target, method_target
from smellscan.rules.api._calls.verdicts import target_problem

_CONSTRUCTORS = ("__init__", "__new__", "__init_subclass__", "__post_init__")
_MAX_DISTANCE = 4


class Spared(Reason):
    """Why a call that an override would refuse may never reach it."""

    STEERED = "steered-away"
    OTHER_CALLS = "serves-other-calls"


class Clash(Struct, frozen=True):
    """A call that fits a base's method and not the override."""

    base: Scope
    scope: Scope
    call: Id
    problem: Problem
    exemption: Reason | None


class _Call(NamedTuple):
    """A call of a base's method."""

    scope: Scope
    id: Id
    call: v.Call
    is_on_self: bool


def clashes(program: Program, override: Scope) -> Iterator[Clash]:
    """The calls through a base with arguments that an override refuses."""
    cls, name = override.outer, override.name
    if name in _CONSTRUCTORS or not _is_narrower(program, override) or override.is_placeholder:
        return
    target = method_target(program, cls, None, name, True)
    if not target or target[0][0].scope is not override:
        return
    inherited = method_target(program, cls, cls, name, True)
    if not inherited:
        return
    calls = list(_calls_through_bases(program, cls, name))
    problems = [target_problem(program, target, shape_of(at.scope, at.call)) for at in calls]
    for candidate, problem in zip(calls, problems, strict=True):
        scope, call_id, call, _ = candidate
        # An override that raises for the argument itself means to refuse it.
        if problem is None or problem.check:
            continue
        if all(bind(signature, shape_of(scope, call)) for signature in inherited[0]):
            continue
        if not _may_reach(program, candidate, cls):
            continue
        taken = (at for at, refusal in zip(calls, problems, strict=True) if not refusal)
        base, definition = inherited[0][0].scope, cls.outer.values[cls.header.value]
        reason: Reason | None = excuse_for(program, scope, call, "TypeError") or excuse_for(
            program, cls.outer, definition
        )
        if _is_steered(program, scope, call, cls) or _is_picked_by_key(scope, call, base):
            reason = Spared.STEERED
        elif not _is_seen_on(program, candidate, cls) and (
            any(_may_reach(program, at, cls) for at in taken)
            or _is_called_as_written(program, override, target)
        ):
            reason = Spared.OTHER_CALLS
        yield Clash(base, scope, call_id, problem, reason)


def _is_called_as_written(program: Program, override: Scope, target: Target) -> bool:
    """Whether the project has a call that may run an override, and that fits it."""
    sites = (*callers(program, override), *unresolved_sites(evaluators(program)[1], override))
    return any(
        target_problem(program, target, shape_of(site.scope, site.call)) is None
        for site in sites
        if not site.is_override
    )


def _is_seen_on(program: Program, at: _Call, cls: Scope) -> bool:
    """Whether an object of a class is seen at a call, or at one that leads there through `self`."""
    pending = [(at.scope, at.call)]
    for scope, call in pending:
        read = scope.get(call.func, v.Attr)
        method = scope.method_of_self(read.base) if read else None
        if method and method.owner is not cls:
            if method.owner in runtime_order(program, cls) and _is_inherited(
                program, cls, method, 0
            ):
                places = [(site.scope, site.call) for site in callers(program, method)]
                pending += [place for place in places if place not in pending]
        elif read and any(
            type(atom) is Instance and is_subclass(program, atom.cls, cls)
            for atom in observed_type_of(program, scope, read.base)
        ):
            return True
    return False


def _is_narrower(program: Program, override: Scope) -> bool:
    """Whether it overrides a method that has other parameters."""
    found = declared_in(program, ancestry(program, override.outer)[1:], override.name)
    bases = only_functions(program, found[1]) if found else []
    return any(_outline(one) != _outline(override) for one in bases)


def _outline(function: Scope) -> list[tuple[str, int, bool]]:
    parameters = function.header.parameters
    return [
        (one.name, one.kind, one.default != NONE) for one in parameters[bool(function.receiver) :]
    ]


def _calls_through_bases(program: Program, cls: Scope, name: str) -> Iterator[_Call]:
    ancestors = [one for one in runtime_order(program, cls)[1:] if isinstance(one, Scope)]
    for base in ancestors:
        for method in _methods_calling(base, name):
            yield from _own_calls(method, name)
    if cls.module.is_test:
        return  # a stand-in need only serve the calls that its own tests make
    for ancestor in ancestry(program, cls)[1:]:
        found = declared_in(program, [ancestor], name)
        for function in only_functions(program, found[1])[-1:] if found else ():
            for site in callers(program, function):
                is_open = not site.is_override and not site.scope.module.is_test
                if is_open and (function.module.in_project or _is_on_parameter(site)):
                    yield _Call(site.scope, site.id, site.call, is_on_self=False)


def _may_reach(program: Program, at: _Call, cls: Scope) -> bool:
    """Whether a call may run a class's override. This searches the project, so ask it last."""
    if at.is_on_self:
        return _is_inherited(program, cls, at.scope, 0)
    return _may_be_on(program, at.scope, at.call, cls)


def _is_on_parameter(site: CallSite) -> bool:
    """Whether the object of a call is a parameter, and not one that a library has just made."""
    scope = site.scope
    method = scope.get(site.call.func, v.Attr)
    return method is not None and scope.get(scope.origin(method.base), v.Param) is not None


def _methods_calling(cls: Scope, name: str) -> list[Scope]:
    """Those that call a method, or hand it on to be called. The text spares reading most bodies."""
    if cls.module.is_stub or not (cls.module.in_project or f".{name}" in text_of(cls)):
        return []
    return [
        method
        for method in cls.children
        if method.kind == "function" and f".{name}" in text_of(method)
        if any(
            read.name == name and inner.method_of_self(read.base)
            for inner in method.walk()
            for _, read in inner.each(inner.body.reads, v.Attr)
        )
    ]


def _own_calls(method: Scope, name: str) -> Iterator[_Call]:
    for call_id, call in method.calls():
        attribute = method.get(call.func, v.Attr)
        if attribute and attribute.name == name and method.method_of_self(attribute.base):
            yield _Call(method, call_id, call, is_on_self=True)


def _is_inherited(program: Program, cls: Scope, method: Scope, distance: int) -> bool:
    """Whether a base's method runs for a class: no override hides it, nor all that call it."""
    order = [one for one in runtime_order(program, cls) if isinstance(one, Scope)]
    for one in order[: order.index(method.outer)]:
        if method.name in one.body.bindings and not _calls_base(one, method.name):
            return False
    if method.module.in_project:
        owners = (site.scope.owner for site in callers(program, method))
        is_internal = all(owner and is_subclass(program, owner, method.outer) for owner in owners)
    else:
        is_internal = method.name.startswith("_") and not method.name.endswith("__")
    if not is_internal or distance > _MAX_DISTANCE:
        return True
    users = [
        user for one in order for user in _methods_calling(one, method.name) if user is not method
    ]
    return not users or any(_is_inherited(program, cls, user, distance + 1) for user in users)


def _calls_base(cls: Scope, name: str) -> bool:
    return any(
        attribute.name == name
        and (
            method.last_name(attribute.base) == "super"
            or bool(call.args and method.method_of_self(call.args[0]))
        )
        for method in cls.children
        for _, call in method.calls()
        for _, attribute in method.each([call.func], v.Attr)
    )


def _may_be_on(program: Program, scope: Scope, call: v.Call, cls: Scope) -> bool:
    """Whether the object of a method call, other than `self`, may be an instance of a class."""
    method = scope.get(call.func, v.Attr)
    if (
        method is None
        or scope.method_of_self(method.base)
        or scope.last_name(method.base) == "super"
    ):
        return False

    def is_open(atom: object) -> bool:
        receiver = atom.receiver if type(atom) is Function else None
        return (
            receiver is not None
            and not (receiver.exact or receiver.is_self)
            and is_subclass(program, cls, receiver.cls)
        )

    return any(map(is_open, type_of(program, scope, call.func))) and not all(
        type(one) is Function and one.receiver and one.receiver.cls is not cls and not is_open(one)
        for one in observed_type_of(program, scope, call.func)
    )


def _is_steered(program: Program, scope: Scope, call: v.Call, cls: Scope) -> bool:
    """Whether a test around a call could keep this class from it: by name, or by what it sets."""
    own = {cls.name, *cls.body.bindings, "isinstance", "type", "signature", "hasattr", "getattr"}
    own.update(
        inner.last_name(store.target) for inner in cls.children for store in inner.body.stores
    )
    method = scope.get(call.func, v.Attr)
    receiver = scope.path(method.base) if method else ""
    parts = [part.id for part in consulted_at(program, scope, call) if part.scope is scope]
    return receiver in map(scope.path, parts) and not own.isdisjoint(map(scope.last_name, parts))


def _is_picked_by_key(scope: Scope, call: v.Call, base: Scope) -> bool:
    """The base leaves the arguments to each subclass, and the caller has looked one up by name."""
    if any(each.kind not in VARIADIC for each in base.header.parameters[bool(base.receiver) :]):
        return False
    method = scope.get(call.func, v.Attr)
    source = scope.values[scope.origin(method.base)] if method else None
    keys = source.args if type(source) is v.Call else [getattr(source, "index", NONE)]
    return isinstance(source, (v.Call, v.Subscript)) and str in map(type, map(scope.literal, keys))
