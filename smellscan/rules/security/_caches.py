"""Finds where a function serves its result from a shared cache, and what each value depends on."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import ClassVar

from msgspec import Struct

from smellscan.core.knowledge import Regex, Table
from smellscan.core.patterns import regex
from smellscan.dataflow.slices import inflows
from smellscan.dataflow.writes.local import writes_before, writes_in
from smellscan.dataflow.writes.plain import entry_of
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.calls import own_targets

_SETS = regex(r"(?:^|_)(?:set|setex|hset|put|store|save|write|add)(?:_|$)|^_?cache_")
_GETS = regex(r"(?:^|_)(?:get|hget|load|lookup|read|from|check)(?:_|$)")


class Caches(Table, frozen=True):
    """See `rules/knowledge/caches.toml`."""

    table_name: ClassVar[str] = "caches"

    caches: Regex
    packages: tuple[str, ...]
    plumbing: Regex
    whole_keys: Regex
    users: Regex
    credentials: Regex
    registries: Regex
    audiences: Regex


class Access(Struct, frozen=True):
    """A read of a shared container, or a write to it."""

    at: Id
    name: str  # the container, as it is spelled
    keys: tuple[Id, ...]  # outer keys first
    values: tuple[Id, ...] = ()


class Memo(Struct, frozen=True):
    """A store that is made on a miss, and the reads of the same entry."""

    store: Access
    reads: tuple[Access, ...]


def fillers(module: Module) -> Iterator[Scope]:
    """The functions with parameters and a result that store an item or call a setter."""
    keys = [key for key in module.keys_starting("call:") if _is_setter(key[5:])]
    setters = {number for key in keys for number in module.facts.index[key]}
    for scope in module.scopes:
        if scope.kind == "function" and scope.header.parameters and scope.body.returns:
            stores = scope.body.stores
            if scope.number in setters or (
                stores and any(type(scope.values[store.target]) is v.Subscript for store in stores)
            ):
                yield scope


@cache
def _is_setter(name: str) -> bool:
    return _SETS.search(name) is not None


def memos(program: Program, function: Scope) -> Iterator[Memo]:
    """The caches that a function looks in, fills, and returns from."""
    for call_id, call in function.calls_named("get_or_set"):
        if len(call.args) > 1:
            access = Access(call_id, function.path(call.func), (call.args[0],), (call.args[1],))
            yield Memo(access, (access,))
    stores = list(_stores(program, function))
    names = {store.name for store in stores}
    every_read = [read for read in _reads(function) if read.name in names] if stores else []
    served: set[Id] = set()
    for store in stores:
        reads = tuple(read for read in every_read if _is_same_entry(function, read, store))
        if not any(read.at < store.at for read in reads):
            continue
        served = served or inputs(program, function, function.body.returns, with_tests=False)
        is_served = any(read.at in served for read in reads)
        if is_served and _is_on_a_miss(program, function, store, reads):
            stored = inputs(program, function, store.values, with_tests=False)
            # What is computed from the old entry, as a counter is, is an update.
            made = function.values[function.origin(store.values[0])]
            if isinstance(made, (v.Choice, v.OneOf)) or not any(
                read.at in stored for read in reads
            ):
                yield Memo(store, reads)


def inputs(
    program: Program,
    scope: Scope,
    starts: Iterable[Id],
    *,
    with_tests: bool = True,
    into_helpers: bool = False,
) -> set[Id]:
    """Some values, and all those in their function that they are computed from."""
    found: set[Id] = set()
    pending = list(starts)
    filled, plumbing = writes_in(program, scope), program.knowledge.load(Caches).plumbing
    while pending:
        value_id = pending.pop()
        if value_id == NONE or value_id in found:
            continue
        found.add(value_id)
        value = scope.values[value_id]
        if type(value) is v.Keyword and re.search(plumbing, value.name):
            continue
        if into_helpers and type(value) is v.Call and (unread := _unread(program, scope, value_id)):
            pending += {value.func, *scope.arguments(value)} - unread
            continue
        pending += inflows(value)
        if with_tests and type(value) is v.Choice:
            pending.append(value.test)
        if type(value) is v.Local and value.name in filled and not _shared(scope, value_id):
            for write in writes_before(program, scope, value_id):
                pending += [write.value, write.key if write.method else NONE]
                pending += (
                    _deciding(scope, write.at) - _deciding(scope, value_id) if with_tests else ()
                )
    return found


def _unread(program: Program, scope: Scope, call_id: Id) -> set[Id]:
    """The arguments that the project's one function behind a call never looks at."""
    sites = own_targets(program, scope, call_id)
    if len(sites) != 1 or sites[0].callee.is_placeholder or sites[0].callee.children:
        return set()
    callee = sites[0].callee
    read = {
        value.name for value in callee.values if type(value) is v.Local or type(value) is v.Outer
    }
    return {
        argument
        for number, argument in sites[0].match().passed
        if read.isdisjoint((callee.header.parameters[number].name, "locals", "vars"))
    }


def _deciding(scope: Scope, value_id: Id) -> set[Id]:
    """The tests and loops around a value."""
    value = scope.values[value_id]
    return {*scope.loops(value), *(test for test, _ in scope.tests(value))}


def _stores(program: Program, scope: Scope) -> Iterator[Access]:
    values = scope.values
    for store in scope.body.stores:
        is_item = type(values[store.target]) is v.Subscript and store.value != NONE
        if is_item and (place := _shared(scope, store.target)):
            yield Access(store.target, *place, (store.value,))
    for call_id, call in scope.calls():
        name = scope.last_name(call_id) if len(call.args) > 1 else ""
        if name and _is_setter(name) and _is_cache_call(program, scope, call):
            holder, outer = _holder(scope, call)
            given = call.args[1:2] if name in ("set", "add", "put") else call.args[-1:]
            yield Access(call_id, holder, (*outer, call.args[0]), tuple(given))


def _is_cache_call(program: Program, scope: Scope, call: v.Call) -> bool:
    """By its spelling, or by the package whose client it is made on."""
    if is_named_cache(program, scope.path(call.func)):
        return True
    index = scope.module.facts.index
    packages = [
        name for name in program.knowledge.load(Caches).packages if "import:" + name in index
    ]
    names = dotted_names(program, scope, call.func) if packages else ()
    return any(name.partition(".")[0] in packages for name in names)


def is_named_cache(program: Program, name: str) -> bool:
    """Whether a name says that it is a cache."""
    return re.search(program.knowledge.load(Caches).caches, name) is not None


def _reads(scope: Scope) -> Iterator[Access]:
    targets = {store.target for store in scope.body.stores}
    for value_id, value in enumerate(scope.values):
        if type(value) is v.Subscript and value_id not in targets:
            if place := _shared(scope, value_id):
                yield Access(value_id, *place)
        elif type(value) is v.Compare and value.ops in (["in"], ["not in"]):
            if place := _shared(scope, value.operands[1]):
                yield Access(value_id, place[0], (*place[1], value.operands[0]))
        elif type(value) is v.Call and value.args and _GETS.search(scope.last_name(value_id)):
            name, outer = _holder(scope, value)
            is_plain = scope.last_name(value_id) == "get"  # whose second argument is a default
            keys = value.args[:1] if is_plain else [*value.args, *value.keywords]
            yield Access(value_id, name, (*outer, *keys))


def _holder(scope: Scope, call: v.Call) -> tuple[str, tuple[Id, ...]]:
    func = scope.get(call.func, v.Attr)
    if func is None:
        return "", ()
    return _shared(scope, func.base) or (scope.path(func.base), ())


def _shared(scope: Scope, value_id: Id) -> tuple[str, tuple[Id, ...]] | None:
    """If a value is, or is inside, something that outlives the call: its name, and the keys."""
    value = scope.values[scope.origin(value_id)]
    if entry := entry_of(scope, scope.origin(value_id)):
        outer = _shared(scope, entry[0])
        return outer and (outer[0], (*outer[1], entry[1]))
    if type(value) is v.Attr:
        is_own = scope.method_of_self(value.base) is not None
        outer = (scope.path(value.base), ()) if is_own else _shared(scope, value.base)
        return outer and (f"{outer[0]}.{value.name}", outer[1])
    is_per_request = type(value) is v.Outer and value.name in ("g", "session", "request")
    return (value.name, ()) if type(value) is v.Outer and not is_per_request else None


def _is_same_entry(scope: Scope, read: Access, store: Access) -> bool:
    spelled = [
        [scope.source(key) for key in access.keys[: len(store.keys)]] for access in (read, store)
    ]
    return read.name == store.name and spelled[0] == spelled[1]


def _is_on_a_miss(program: Program, scope: Scope, store: Access, reads: tuple[Access, ...]) -> bool:
    """Whether an earlier look at the entry decides that the store is made."""
    earlier = {read.at for read in reads if read.at < store.at}
    first = min(earlier)
    for index, statement in enumerate(scope.body.statements):
        test = statement.operands[0] if statement.kind == "if" else store.at
        if not first <= test < store.at or earlier.isdisjoint(inputs(program, scope, [test])):
            continue
        inside = scope.value_range(index)
        results = [result for result in scope.body.returns if result in inside]
        if store.at in inside and not _is_on_a_hit(scope, test, store.at):
            return True
        if store.at not in inside and not earlier.isdisjoint(inputs(program, scope, results)):
            return True
    return any(
        context.kind is Within.TRY
        or (context.kind is Within.WITH and scope.last_name(context.value) == "suppress")
        for read in earlier
        if scope.get(read, v.Subscript)
        for context in scope.contexts(scope.values[read])
    )


def _is_on_a_hit(scope: Scope, test: Id, place: Id) -> bool:
    compare = scope.get(test, v.Compare)
    if compare is None or compare.ops[0] not in ("in", "not in", "is", "is not"):
        return False
    is_hit = compare.ops[0] in ("in", "is not")
    return (test, is_hit) in scope.tests(scope.values[place])
