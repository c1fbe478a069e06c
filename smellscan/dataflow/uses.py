"""Where one value goes within its scope."""

from collections.abc import Callable, Iterator
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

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
    for number, value in enumerate(scope.values):
        if type(value) is v.Local:
            sources = [
                getattr(scope.values[one], "value", NONE) for one in scope.reaching(value.value)
            ]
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
