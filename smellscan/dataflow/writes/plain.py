"""Writes as they are spelled. Nothing is resolved or evaluated, so the evaluator may ask."""

from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.mutations import ADDING, KEYED, REMOVING, SPREADING, mutations
from smellscan.program.store.scope import Scope


class Action(Enum):
    """What a write does."""

    ADDS = auto()  # `value`, under `key` if there is one
    SPREADS = auto()  # all that `value` holds
    REMOVES = auto()  # `key`; anything at all if there is none
    REORDERS = auto()


class Write(Struct, frozen=True):
    """A store, a mutating call or an operator such as `+=`. Its `Id`s are values of `scope`."""

    scope: Scope
    at: Id  # the store's target, the call or the operation
    holder: Id  # what is changed
    action: Action
    method: str = ""  # or the operator; empty for a store or `del`
    key: Id = NONE
    value: Id = NONE
    root: Id = NONE  # the value that was asked about
    into: Path = ()  # the part of that which the holder is

    @property
    def is_in_place(self) -> bool:
        """Whether it is an operator, which changes a list but leaves a string as it is."""
        return self.method.endswith("=")


def plain_writes(scope: Scope) -> Iterator[Write]:
    """Every write of a scope, with nothing resolved."""
    for at, holder, method, given in mutations(scope):
        place = scope.values[at]
        if type(place) is v.Call:
            for action, key, value in _call_actions(scope, method, place):
                yield Write(scope, at, holder, action, method, key, value)
        elif method:
            action = Action.SPREADS if method in ("+=", "|=", "^=") else Action.REMOVES
            yield Write(scope, at, holder, action, method, NONE, given)
        else:
            key = place.index if type(place) is v.Subscript else at
            action = Action.REMOVES if given == NONE else Action.ADDS
            yield Write(scope, at, holder, action, "", key, given)


def _call_actions(scope: Scope, method: str, call: v.Call) -> Iterator[tuple[Action, Id, Id]]:
    first, last = (call.args[0], call.args[-1]) if call.args else (NONE, NONE)
    if method in ADDING:
        yield Action.ADDS, NONE, last
    elif method in KEYED:
        yield (Action.ADDS, call.args[-2], last) if first != last else (Action.ADDS, first, NONE)
    elif method in SPREADING:
        yield from ((Action.SPREADS, NONE, argument) for argument in call.args)
        for keyword_id, keyword in scope.each(call.keywords, v.Keyword):
            action, key = (Action.ADDS, keyword_id) if keyword.name else (Action.SPREADS, NONE)
            yield action, key, keyword.value
    else:
        yield (
            (Action.REMOVES, first, NONE) if method in REMOVING else (Action.REORDERS, NONE, NONE)
        )


def entry_of(scope: Scope, value_id: Id) -> tuple[Id, Id] | None:
    """The container and the key of `table[key]`, `table.get(key)` or `table.setdefault(key)`."""
    value = scope.values[value_id]
    if type(value) is v.Call and value.args and (func := scope.get(value.func, v.Attr)):
        return (func.base, value.args[0]) if func.name in ("setdefault", "get") else None
    return (value.base, value.index) if type(value) is v.Subscript else None


def mentioning(scope: Scope, name: str) -> Iterator[Scope]:
    """A library has no index of uses, so its text tells which bodies are worth reading."""
    yield scope
    for child in scope.children:
        lines = scope.module.lines[child.header.line - 1 : child.header.end_line]
        if any(name in line for line in lines):
            yield from mentioning(child, name)
