"""Where one value goes within its scope."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_SLOTS: dict[type, Callable[[Any], list[Id]]] = {
    **dict.fromkeys(
        (v.Keyword, v.Starred, v.Await, v.Yield, v.Unpacked, v.Formatted), lambda one: [one.value]
    ),
    **dict.fromkeys((v.Logical, v.Compare), lambda one: one.operands),
    v.Attr: lambda one: [one.base],
    v.Element: lambda one: [one.iterable],
    v.Entered: lambda one: [one.manager],
    v.Subscript: lambda one: [one.base, one.index],
    v.Slice: lambda one: [one.lower, one.upper, one.step],
    v.Call: lambda one: [one.func, *one.args, *one.keywords],
    v.Display: lambda one: one.items,
    v.FString: lambda one: one.parts,
    v.DictDisplay: lambda one: one.keys + one.items,
    v.Comprehension: lambda one: [one.item, one.key, *one.conditions],
    v.Binary: lambda one: [one.left, one.right],
    v.Unary: lambda one: [one.operand],
    v.Matches: lambda one: [one.subject],
    v.Choice: lambda one: [one.test, one.when_true, one.when_false],
}
_PROTOCOLS: dict[type, str] = {
    v.Element: "loop",
    v.Starred: "spread",
    v.Unpacked: "unpacking",
    v.Entered: "with",
}
_ORDERINGS = ("<", "<=", ">", ">=")
_OPERATING: tuple[Any, ...] = (
    *_PROTOCOLS,
    v.Subscript,
    v.Keyword,
    v.DictDisplay,
    v.Compare,
    v.Binary,
)


class Operation(Struct, frozen=True, gc=False):
    """A place where the language applies a protocol or an operator to one operand."""

    at: Id
    operand: Id
    kind: str  # "item", "loop", "spread", "unpacking", "with", "mapping", "in", or an operator
    other: Id = NONE  # an operator's other operand
    is_left: bool = True


@query(on_cycle=())
def operations(program: Program, scope: Scope) -> tuple[Operation, ...]:
    """Those of a scope, in order, but for calls and attributes. Of `a < b < c`, the first."""
    found = []
    value: Any
    for at, value in scope.every(*_OPERATING):
        kind = type(value)
        if kind is v.Subscript:
            found.append(Operation(at, value.base, "item"))
        elif kind is v.Keyword:
            if not value.name:
                found.append(Operation(at, value.value, "mapping"))
        elif kind is v.Compare and value.ops[0] in ("in", "not in"):
            found.append(Operation(at, value.operands[1], "in"))
        elif kind is v.Binary or (kind is v.Compare and value.ops[0] in _ORDERINGS):
            symbol = value.op if kind is v.Binary else value.ops[0]
            left, right = _SLOTS[kind](value)[:2]
            found += Operation(at, left, symbol, right), Operation(at, right, symbol, left, False)
        elif kind is v.DictDisplay:
            pairs = zip(value.keys, value.items, strict=True) if NONE in value.keys else ()
            found += [Operation(item, item, "mapping") for key, item in pairs if key == NONE]
        elif kind in _PROTOCOLS:
            found.append(Operation(at, _SLOTS[kind](value)[0], _PROTOCOLS[kind]))
    return tuple(found)


def operands(value: v.Value) -> list[Id]:
    """The expressions directly inside an expression."""
    slots = _SLOTS.get(type(value))
    found = slots(value) if slots else ()
    return [one for one in found if one != NONE] if NONE in found else [*found]


def operand_slots(value: v.Value) -> list[Id]:
    """`operands`, with NONE for each that is left out, so that `x[n:]` differs from `x[:n]`."""
    slots = _SLOTS.get(type(value))
    return slots(value) if slots else []


def mentions(scope: Scope, value_id: Id, *, surely: bool) -> set[Id]:
    """A value, and the reads of local names that hold it: on every path, or on any."""
    found = {value_id}
    for number, read in scope.every(v.Local):
        sources = [getattr(scope.values[one], "value", NONE) for one in scope.reaching(read.value)]
        if (all if surely else any)(source in found for source in sources):
            found.add(number)
    return found


def consumers(scope: Scope, ids: set[Id]) -> Iterator[tuple[Id, v.Value, Id]]:
    """Each expression that has one of `ids` as an operand, and that operand."""
    for number in range(min(ids) + 1, len(scope.values)):
        value = scope.values[number]
        for operand in operands(value):
            if operand in ids:
                yield number, value, operand
