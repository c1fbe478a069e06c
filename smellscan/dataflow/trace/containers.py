"""Moves past Python's own containers: their displays, functions and methods."""

from collections.abc import Iterator

from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.parts import (
    ANY_ITEM,
    ITERATED,
    Path,
    Selector,
    attribute,
    entry_parts,
    first_attribute,
    item,
    may_be_same,
    unindexed,
)
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

Parts = Iterator[tuple[Id, Path]]
_SEQUENCES = ("list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "deque")
_FUNCTIONS = {
    name: "builtins." + name
    for name in (*_SEQUENCES, "dict", "enumerate", "filter", "getattr", "max", "min", "next", "zip")
} | {"deque": "collections.deque", "OrderedDict": "collections.OrderedDict", "cast": "typing.cast"}
_LOOKUPS = ("get", "pop", "setdefault", "popleft", "get_nowait")


def contents(
    program: Program, scope: Scope, value: v.Display | v.DictDisplay | v.Comprehension, path: Path
) -> Parts:
    """What a display or a comprehension holds at a path."""
    if first_attribute(path):
        return
    if type(value) is v.DictDisplay:
        for key, held in zip(value.keys, value.items, strict=True):
            if key == NONE:
                yield held, path
            else:
                yield from entry_parts(constant(program, scope, key), key, held, path)
    elif type(value) is v.Comprehension:
        if value.kind == "dict":
            yield from entry_parts(..., value.key, value.item, path)
        else:
            yield value.item, path[1:]
    else:
        index = path[0][1] if path and path[0] != ANY_ITEM else None
        is_spread = any(scope.each(value.items, v.Starred))
        for position, held in enumerate(value.items):
            if scope.get(held, v.Starred):
                yield held, (ITERATED, *path[1:])
            elif is_spread or index in (None, position, position - len(value.items)):
                yield held, path[1:]


def taken_out(program: Program, scope: Scope, call: v.Call, path: Path) -> Parts:
    """Where the result of a call lay before, if it is one that hands over what it finds."""
    name, func = _function(program, scope, call), scope.get(call.func, v.Attr)
    if name == "cast":
        yield call.args[-1], path
    elif name == "next" or (name in ("min", "max") and len(call.args) == 1):
        yield call.args[0], (ITERATED, *path)
        yield scope.argument(call, 1, "default"), path
    elif name == "getattr" and len(call.args) > 1:
        member = constant(program, scope, call.args[1])
        if isinstance(member, str):
            yield call.args[0], (attribute(member), *path)
        yield scope.argument(call, 2), path
    elif func and func.name in _LOOKUPS:
        key = constant(program, scope, call.args[0]) if call.args else ...
        yield func.base, (item(key), *path)
        yield scope.argument(call, 1, "default"), path


def repacked(program: Program, scope: Scope, call: v.Call, path: Path) -> Parts:
    """Where the content of a call's result comes from, if it is a copy or a view."""
    name, first = _function(program, scope, call), call.args[0] if call.args else NONE
    func = scope.get(call.func, v.Attr)
    if name in _SEQUENCES:
        yield first, (ITERATED, *path[1:])
    elif name == "filter":
        yield call.args[-1], unindexed(path)
    elif name in ("dict", "OrderedDict"):
        is_pairs = scope.last_name(first) in ("zip", "items") or scope.get(first, v.Comprehension)
        side = item(int(path[:1] != (ITERATED,)))
        yield first, (ITERATED, side, *path[1:]) if is_pairs and path else path
        for _, word in scope.each(call.keywords, v.Keyword):
            yield from entry_parts(word.name or ..., NONE, word.value, path)
    elif name in ("enumerate", "zip"):
        columns = [NONE, first] if name == "enumerate" else call.args
        yield from _columns([(column, ITERATED) for column in columns], path)
    elif func and func.name == "items":
        yield from _columns([(func.base, ITERATED), (func.base, ANY_ITEM)], path)
    elif func and func.name in ("keys", "values"):
        yield func.base, (ITERATED if func.name == "keys" else ANY_ITEM, *path[1:])
    elif func and func.name == "copy":
        yield (first, path) if call.args else (func.base, path)


def _columns(columns: list[tuple[Id, Selector]], path: Path) -> Parts:
    """Of something that yields tuples, the columns that a path selects."""
    wanted = path[1][1] if len(path) > 1 and path[1][0] == "item" else ...
    for position, (column, selector) in enumerate(columns):
        if may_be_same(wanted, position):
            yield column, (selector, *path[2:])


def _function(program: Program, scope: Scope, call: v.Call) -> str:
    """Which of `_FUNCTIONS` a call with arguments is to; else empty."""
    name = scope.last_name(call.func)
    is_candidate = name in _FUNCTIONS and (call.args or name in ("dict", "OrderedDict"))
    is_meant = is_candidate and _FUNCTIONS[name] in dotted_names(program, scope, call.func)
    return name if is_meant else ""
