"""Python's operators and pure functions, on alternatives. What would raise is unknown."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import product
from typing import Any

from smellscan.core.printf import printf_fields
from smellscan.dataflow.evaluate.model import (
    ANY_VALUE,
    UNKNOWN,
    WILDCARD,
    Constants,
    Items,
    Member,
    Reference,
    Text,
    contents,
    is_scalar,
    only,
    union,
)
from smellscan.program.names.version_tests import COMPARISONS

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
SIGNS: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.inv}
_NUMBERS = (int, float, Decimal)
_MAX_COMBINATIONS = 2_000
_LONGEST = 10_000
_LARGEST = 10**30
_LARGEST_EXPONENT = 128


def combined(operation: Callable[..., Any], *operands: Constants) -> Constants:
    """An operation's result for each combination of alternatives."""
    if not 0 < math.prod(map(len, operands)) <= _MAX_COMBINATIONS:
        operands = tuple(operand if len(operand) == 1 else ANY_VALUE for operand in operands)
    return union([tuple(_attempt(operation, chosen) for chosen in product(*operands))])


def on_scalars(function: Callable[..., Any]) -> Callable[..., Any]:
    """A real function, which is called only with values that are known."""

    def call(*arguments: Any) -> Any:
        plain = [as_plain(argument) for argument in arguments]
        return UNKNOWN if UNKNOWN in plain else function(*plain)

    return call


def as_plain(alternative: Any) -> Any:
    """A scalar or a tuple of scalars as Python has it; else UNKNOWN."""
    if type(alternative) is Items and alternative.kind == "tuple":
        scalars = alternative.scalars
        return UNKNOWN if scalars is None else scalars
    return alternative if is_scalar(alternative) else UNKNOWN


def binary(op: str, left: Any, right: Any) -> Any:
    """`left op right`."""
    if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
        is_huge = op in ("**", "<<") and abs(float(right)) > _LARGEST_EXPONENT
        return UNKNOWN if is_huge else _ARITHMETIC[op](left, right)
    if op == "+" and (isinstance(left, (str, Text)) or isinstance(right, (str, Text))):
        return concatenated(left, right)
    if type(left) is Items and op == "-":
        return Items(left.kind, left.items, is_exact=False)
    if type(left) is Items and op in ("+", "|"):
        return gathered(left.kind, [(left,), (right,)])
    return left + right if op == "+" and type(left) is type(right) is bytes else UNKNOWN


def concatenated(*pieces: Any) -> str | Text:
    """Strings in a row, with a hole for each piece that is not known to be one."""
    text = "".join(
        piece if type(piece) is str else piece.pattern if type(piece) is Text else WILDCARD
        for piece in pieces
    )
    if all(type(piece) is str for piece in pieces):
        return text
    while WILDCARD * 2 in text:
        text = text.replace(WILDCARD * 2, WILDCARD)
    return Text(text)


def shown(alternative: Any) -> str | Text:
    """`str(alternative)`."""
    return str(alternative) if is_scalar(alternative) else concatenated(alternative)


def interpolated(template: str, argument: Constants) -> Constants:
    """`template % argument`. Only a plain `%s` is filled in."""
    given = only(argument)
    is_tuple = type(given) is Items and given.kind == "tuple" and given.is_exact
    arguments = iter(given.items if is_tuple else [argument])
    pieces: list[Constants] = []
    end = 0
    for field in printf_fields(template):
        filled = next(arguments, ANY_VALUE)
        pieces.append((template[end : field.start()].replace("%%", "%"),))
        pieces.append(combined(shown, filled) if field[0] == "%s" else ANY_VALUE)
        end = field.end()
    return combined(concatenated, *pieces, (template[end:].replace("%%", "%"),))


def gathered(kind: str, parts: Iterable[Constants]) -> Items:
    """A container of all that some others hold."""
    items: list[Constants] = []
    is_exact = True
    for part in parts:
        container = only(part)
        is_known = type(container) is Items
        items += container.items if is_known else [contents(part)]
        is_exact = is_exact and is_known and container.is_exact
    return Items(kind, tuple(items), is_exact)


def compared(op: str, left: Any, right: Any) -> Any:
    """`left op right`, for a comparison."""
    if op in ("in", "not in") and type(right) is Items:
        answers = {_equal(left, only(item)) for item in right.items} if right.is_exact else {None}
        return op == "in" if True in answers else UNKNOWN if None in answers else op == "not in"
    if op in ("is", "is not"):
        is_unique = any(side is None or type(side) in (bool, Member) for side in (left, right))
        same = _equal(left, right) if is_unique else None
        return UNKNOWN if same is None else (same and type(left) is type(right)) == (op == "is")
    if op in ("==", "!=") and (same := _equal(left, right)) is not None:
        return same == (op == "==")
    return on_scalars(COMPARISONS[op])(left, right)


def item_of(container: Any, index: Any) -> Constants:
    """`container[index]`, for a sequence."""
    if type(container) is not Items:
        return combined(on_scalars(operator.getitem), (container,), (index,))
    items: Sequence[Constants] = container.items
    if container.kind != "tuple" or not items:
        return ANY_VALUE
    is_placed = container.is_exact and type(index) is int and -len(items) <= index < len(items)
    return items[index] if is_placed else ANY_VALUE


def sliced(sequence: Any, *bounds: Any) -> Any:
    """`sequence[lower:upper:step]`."""
    if type(sequence) is Items and sequence.is_exact and sequence.kind in ("tuple", "list"):
        return Items(sequence.kind, sequence.items[slice(*bounds)])
    return sequence[slice(*bounds)] if isinstance(sequence, (str, bytes)) else UNKNOWN


def _equal(left: Any, right: Any) -> bool | None:
    if (is_scalar(left) and is_scalar(right)) or type(left) is type(right) is Member:
        return bool(left == right)
    for known, other in ((left, right), (right, left)):
        if known is None and isinstance(other, (Text, Items, Member, Reference)):
            return False
    return None


def _attempt(operation: Callable[..., Any], arguments: Iterable[Any]) -> Any:
    try:
        result = operation(*arguments)
        if isinstance(result, _NUMBERS):
            return result if -_LARGEST < result < _LARGEST else UNKNOWN
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return UNKNOWN
    if type(result) in (list, tuple):
        return Items(type(result).__name__, tuple((item,) for item in result))
    if type(result) is Items:
        return UNKNOWN if len(result.items) > _LONGEST else result
    text = result.pattern if type(result) is Text else result
    is_long = isinstance(text, (str, bytes)) and len(text) > _LONGEST
    return UNKNOWN if is_long or type(result) is complex else result
