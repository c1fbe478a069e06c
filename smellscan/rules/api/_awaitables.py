"""Which calls certainly give a coroutine, and which values certainly cannot be awaited."""

import sys
from itertools import takewhile

from smellscan.absence.doubts import is_interface
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.callsites import overrides
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, known_ancestors, metaclass, subclasses
from smellscan.program.types.decorators import UNCHANGED, decorator_effect
from smellscan.program.types.inference import evaluators, observed_type_of, type_of
from smellscan.program.types.members import member_type
from smellscan.program.types.model import (
    Atom,
    Function,
    Instance,
    NoneValue,
    Type,
    Unknown,
    is_known,
    without_none,
)
from smellscan.program.types.results import COROUTINE, is_coroutine_function, overloads
from smellscan.rules.api._none.uses import exposed


def may_give_coroutine(callee: Type) -> bool:
    """Rules out most calls, more quickly than `coroutine_function` does."""
    if not callee or type(callee[0]) is not Function:
        return False
    last = callee[0].scopes[-1]
    return last.header.is_async or not (last.module.is_stub or last.module.in_project)


def coroutine_function(program: Program, scope: Scope, call: v.Call) -> Scope | None:
    """The `async def` that a call runs, if whatever it may run gives a coroutine."""
    first = None
    for atom in type_of(program, scope, call.func):
        if type(atom) is not Function:
            return None
        if not atom.scopes[-1].header.is_async:
            return _forwarded_to(program, scope, call, atom)
        if not atom.keeps_result or not all(map(is_coroutine_function, _candidates(program, atom))):
            return None
        if _has_look_alike_decorator(program, atom.scopes[-1]):
            return None
        first = first or atom.scopes[-1]
    return first


def gives_coroutine(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a value is a coroutine by its type, as what an `async def` forgot to await is."""
    type_ = type_of(program, scope, value_id)
    return bool(type_) and all(
        type(atom) is Instance and atom.exact and atom.cls.full_name == COROUTINE for atom in type_
    )


def plain_function(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Scope | None:
    """The ordinary function that a call runs, if its result certainly cannot be awaited."""
    functions = []
    for atom in without_none(type_of(program, scope, call.func)):
        if type(atom) is not Function or not atom.keeps_result or _serves_both_ways(program, atom):
            return None
        functions += _candidates(program, atom)
        if _is_contract(atom.scopes[-1]) or _relies_on_override(program, atom):
            return None
    bodies = (one for one in functions if "overload" not in one.decorator_names)
    if (
        not functions
        or any(map(is_coroutine_function, functions))
        or any(map(_is_contract, bodies))
    ):
        return None
    if any("coroutine" in one.decorator_names for one in functions):
        return None
    if all(map(_parses_json, functions)):
        return functions[0]
    results = type_of(program, scope, call_id)
    if not results or not all(_is_plain(program, atom) for atom in results):
        return None
    is_procedure = not without_none(results)
    if any(_may_return_awaitable(program, one, is_procedure) for one in functions):
        return None
    observed = observed_type_of(program, scope, call_id)
    is_contradicted = any(
        type(one) is not Unknown and not _is_plain(program, one) for one in observed
    )
    return None if is_contradicted else functions[0]


def _may_return_awaitable(program: Program, function: Scope, is_procedure: bool) -> bool:
    """Whether a body belies its annotation, as one that serves sync and async callers does.

    A result of unknown type counts in a library, beside `async def`s that it could come from.
    """
    for body in source_twins(program, function) or (function,):
        if body.module.is_stub or body.header.is_async or body.body.yields:
            continue
        is_open = not (is_procedure or body.module.in_project) and _has_async_method(body.outer)
        for result in (at for at in body.body.returns if at != v.NONE):
            for part in exposed(body, result):
                type_ = type_of(program, body, part)
                if (is_open and not is_known(type_)) or any(
                    type(atom) is Instance and _is_awaitable(program, atom.cls) for atom in type_
                ):
                    return True
    return False


def _is_awaitable(program: Program, cls: Scope) -> bool:
    return any("__await__" in base.body.bindings for base in known_ancestors(program, cls))


def is_plain_value(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether something other than a function's result certainly cannot be awaited."""
    declared = without_none(type_of(program, scope, value_id))
    is_shared = "global:" + scope.last_name(value_id) in scope.module.facts.index
    if not declared or not is_known(declared) or is_shared:
        return False
    seen = without_none(observed_type_of(program, scope, value_id))
    return all(
        not atom.scopes[-1].header.decorators
        if type(atom) is Function
        else type(atom) is Instance and atom.exact and _is_plain(program, atom)
        for atom in (*declared, *seen)
    )


def _forwarded_to(program: Program, scope: Scope, call: v.Call, method: Function) -> Scope | None:
    """The `async def` whose coroutine a method returns, where a sync client shares that method."""
    receiver, body = method.receiver, method.scopes[-1]
    if (
        type(receiver) is not Instance
        or not _serves_both_ways(program, method)
        or not method.keeps_result
    ):
        return None
    callee = type_of(program, scope, call.func)
    read = scope.get(call.func, v.Attr)
    is_argument = read is None or scope.get(scope.origin(read.base), v.Param) is not None
    if len(callee) > 1 or is_argument:
        return None  # it may be of a subclass that only queues commands
    returned = [body.get(one, v.Call) for one in body.body.returns]
    names = {body.own_member(forwarding.func) if forwarding else "" for forwarding in returned}
    name = names.pop() if len(names) == 1 else ""
    found = member_type(evaluators(program)[0], receiver, name) if name else None
    target = found[0] if found and len(found) == 1 else None
    if type(target) is not Function or not target.keeps_result:
        return None
    is_async = all(map(is_coroutine_function, _candidates(program, target)))
    return target.scopes[-1] if is_async else None


def _has_look_alike_decorator(program: Program, function: Scope) -> bool:
    """Types take any `@contextmanager` for the standard one, and aiosqlite has its own."""
    outer, types = function.outer, evaluators(program)[0]
    return any(
        decorator_effect(types, outer, decorator) is UNCHANGED
        and not any(
            name.partition(".")[0] in (*sys.stdlib_module_names, "typing_extensions")
            for name in dotted_names(program, outer, decorator)
        )
        for decorator in function.header.decorators
    )


def _candidates(program: Program, function: Function) -> list[Scope]:
    found, receiver = list(overloads(function)), function.receiver
    if receiver and not receiver.exact:
        found += overrides(program, receiver.cls, function.scopes[-1].name)
    return found


def _parses_json(function: Scope) -> bool:
    """Declared as Any, but only ever plain data."""
    if function.module.in_project or function.module.is_stub:
        return function.full_name in ("json.loads", "json.load")
    calls = [function.get(one, v.Call) for one in function.body.returns]
    paths = [function.path(call.func) if call else "" for call in calls]
    return bool(paths) and all("json" in path and path.endswith(".loads") for path in paths)


def _is_contract(function: Scope) -> bool:
    """An empty body leaves it to others whether the real thing is `async`."""
    return not function.module.is_stub and function.owner is not None and function.is_placeholder


def _relies_on_override(program: Program, method: Function) -> bool:
    """Whether an inherited method returns the result of another, which a subclass replaces."""
    last, receiver = method.scopes[-1], method.receiver
    if receiver is None or last.owner is None:
        return False
    names = {
        body.own_member(call.func)
        for body in source_twins(program, last) or (last,)
        for _, call in body.each([body.origin(at) for at in body.body.returns], v.Call)
    }
    nearer = takewhile(lambda cls: cls is not last.owner, known_ancestors(program, receiver.cls))
    below = () if receiver.exact else subclasses(program, receiver.cls)
    return any(
        cls.module.in_project and not names.isdisjoint(cls.body.bindings)
        for cls in (*nearer, *below)
    )


def _serves_both_ways(program: Program, function: Function) -> bool:
    """A method that a sync and an async client share returns whatever their transport does."""
    owner, receiver = function.scopes[-1].owner, function.receiver
    if owner is None or receiver is None or owner.module.in_project or owner.module.is_stub:
        return False
    nearer = takewhile(lambda cls: cls is not owner, known_ancestors(program, receiver.cls))
    return any(map(_has_async_method, nearer)) and not _has_async_method(owner)


def _has_async_method(cls: Scope) -> bool:
    return any(method.header.is_async for method in cls.children)


def _is_plain(program: Program, atom: Atom) -> bool:
    if type(atom) is not Instance:
        return type(atom) is NoneValue
    cls = atom.cls
    if not atom.exact and is_interface(program, cls) and cls.name != "tuple":
        return False
    family = [cls, *(() if atom.exact else subclasses(program, cls))]
    meta = metaclass(program, cls)
    return (meta is None or isinstance(meta, Scope)) and all(
        len(ancestry(program, one)) == len(known_ancestors(program, one))
        and not _is_awaitable(program, one)
        for one in family
    )
