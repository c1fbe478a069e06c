"""The value of arithmetic on literals and on named constants."""

import math
import operator
from collections.abc import Callable
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Binding, own_symbols, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_OPERATIONS: dict[str, Callable[[float, float], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "**": operator.pow,
    "<<": lambda left, right: left * 2**right,
}
_MATHEMATICAL = {"pi": math.pi, "tau": math.tau}
_LARGEST = 1e30


def number(program: Program, scope: Scope, value_id: Id) -> float | None:
    """The number that a value always is."""
    value = scope.values[value_id] if value_id != NONE else None
    if type(value) is v.Const:
        return _bounded(value.value) if type(value.value) in (int, float) else None
    is_possible = isinstance(value, (v.Binary, v.Local, v.Bound, v.Tested, v.Outer, v.Attr, v.Call))
    return _computed(program, scope, value_id) if is_possible else None


@query(on_cycle=None)
def _computed(program: Program, scope: Scope, value_id: Id) -> float | None:
    value = scope.values[value_id]
    if type(value) is v.Binary:
        return _operated(program, scope, value)
    if isinstance(value, (v.Local, v.Bound, v.Tested)):
        return number(program, scope, value.value)
    if type(value) is v.Call:
        is_cast = scope.last_name(value_id) in ("float", "Decimal") and len(value.args) == 1
        text = scope.literal(value.args[0]) if is_cast else None
        if isinstance(text, str) and text.replace(".", "", 1).isdecimal():
            return _bounded(float(text))
        return number(program, scope, value.args[0]) if is_cast else None
    assert isinstance(value, (v.Outer, v.Attr))
    if value.name in _MATHEMATICAL:
        return _MATHEMATICAL[value.name]
    method = scope.method_of_self(value.base) if type(value) is v.Attr else None
    if method and method.owner and value.name.isupper():
        symbols = own_symbols(program, method.owner, value.name)
    elif type(value) is v.Outer or value.name.isupper():
        symbols = reference_symbols(program, scope, value_id)
    else:
        return None
    only = symbols[0] if len(symbols) == 1 else None
    return number(program, only.scope, only.id) if type(only) is Binding else None


def _operated(program: Program, scope: Scope, binary: v.Binary) -> float | None:
    right = number(program, scope, binary.right) if binary.op in _OPERATIONS else None
    left = number(program, scope, binary.left) if right is not None else None
    if left is None or right is None:
        return None
    try:
        return _bounded(_OPERATIONS[binary.op](left, right))
    except ArithmeticError:
        return None


def _bounded(result: complex) -> float | None:
    """Only real numbers of a size that products of factors can hold."""
    if not isinstance(result, (int, float)):
        return None
    return float(result) if result == 0 or 1 / _LARGEST < abs(result) < _LARGEST else None
