"""Writes as they are spelled. Nothing is resolved or evaluated, so the evaluator may ask."""

from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

_ADDING = ("append", "appendleft", "add", "insert", "put", "put_nowait", "write")
_SPREADING = ("extend", "extendleft", "update", "writelines", "read_dict")
KEYED = ("setdefault", "set", "__setitem__")
_REMOVING = ("pop", "popleft", "popitem", "remove", "discard", "clear", "__delitem__")
MUTATORS = frozenset((*_ADDING, *_SPREADING, *KEYED, *_REMOVING, "sort", "reverse"))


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
    for call_id, call in scope.calls():
        func = scope.values[call.func]
        if type(func) is v.Attr and func.name in MUTATORS:
            for action, key, value in _call_actions(scope, func.name, call):
                yield Write(scope, call_id, func.base, action, func.name, key, value)
    for store in scope.body.stores:
        target = scope.values[store.target]
        if isinstance(target, (v.Attr, v.Subscript)):
            key = target.index if type(target) is v.Subscript else store.target
            action = Action.REMOVES if store.value == NONE else Action.ADDS
            yield Write(scope, store.target, target.base, action, "", key, store.value)
    for statement in scope.body.statements:
        if statement.kind != "augassign":
            continue
        for at, update in scope.each(statement.operands[:1], v.Binary):
            action = Action.SPREADS if update.op in ("+", "|", "^") else Action.REMOVES
            yield Write(scope, at, update.left, action, update.op + "=", NONE, update.right)


def _call_actions(scope: Scope, method: str, call: v.Call) -> Iterator[tuple[Action, Id, Id]]:
    first, last = (call.args[0], call.args[-1]) if call.args else (NONE, NONE)
    if method in _ADDING:
        yield Action.ADDS, NONE, last
    elif method in KEYED:
        yield (Action.ADDS, call.args[-2], last) if first != last else (Action.ADDS, first, NONE)
    elif method in _SPREADING:
        yield from ((Action.SPREADS, NONE, argument) for argument in call.args)
        for keyword_id, keyword in scope.each(call.keywords, v.Keyword):
            action, key = (Action.ADDS, keyword_id) if keyword.name else (Action.SPREADS, NONE)
            yield action, key, keyword.value
    else:
        yield (
            (Action.REMOVES, first, NONE) if method in _REMOVING else (Action.REORDERS, NONE, NONE)
        )


def mentioning(scope: Scope, name: str) -> Iterator[Scope]:
    """A library has no index of uses, so its text tells which bodies are worth reading."""
    yield scope
    for child in scope.children:
        lines = scope.module.lines[child.header.line - 1 : child.header.end_line]
        if any(name in line for line in lines):
            yield from mentioning(child, name)
