"""What evaluation gives: the alternatives that a value may be.

An alternative is a scalar (a string, bytes, a number, a bool or None), a `Text`, `Items`, a
`Member`, a `Reference`, or a `Marker`. A *pattern* is a string in which `WILDCARD` is any text.
"""

import re
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum, auto
from typing import Any, final

from msgspec import Struct

from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope

Constants = tuple[Any, ...]  # empty only for a binding that is never made
Patterns = frozenset[str]
WILDCARD = "\0"
ANYTHING: Patterns = frozenset({WILDCARD})
_SCALARS = frozenset({str, bytes, int, float, Decimal, bool, type(None)})


class Marker(Enum):
    """An alternative whose value is not known."""

    UNKNOWN = auto()
    GLOBAL_NAME = auto()  # one of the names that the module has


UNKNOWN = Marker.UNKNOWN
ANY_VALUE: Constants = (UNKNOWN,)


@final
class Text(Struct, frozen=True):
    """A string with holes."""

    pattern: str


@final
class Items(Struct, frozen=True, cache_hash=True):
    """A container. If exact it holds each of `items`; else any of them, so far as is seen."""

    kind: str  # "tuple", "frozenset", "list", "set" or "dict"
    items: tuple[Constants, ...]  # a dict's keys
    is_exact: bool = True
    values: tuple[tuple[Scope, Id], ...] = ()  # a dict's, by key, where they are all written out

    @property
    def is_mutable(self) -> bool:
        """Whether code that holds it can change it."""
        return self.kind not in ("tuple", "frozenset")

    @property
    def scalars(self) -> tuple[Any, ...] | None:
        """The items, if each is one known scalar."""
        found = tuple(map(only, self.items))
        return found if self.is_exact and all(map(is_scalar, found)) else None


@final
class Member(Struct, frozen=True):
    """A member of an enum that is not also a string or a number."""

    enum: str
    name: str
    value: Constants


@final
class Reference(Struct, frozen=True):
    """A function or class, as some scope spells it."""

    scope: Scope
    id: Id


def is_scalar(alternative: object) -> bool:
    """Whether it is a string, bytes, a number, a bool or None."""
    return type(alternative) in _SCALARS


def only(found: Constants) -> Any:
    """The one alternative, or UNKNOWN."""
    return found[0] if len(found) == 1 else UNKNOWN


def union(groups: Iterable[Constants]) -> Constants:
    """All the alternatives, in order. `1`, `1.0` and `True` stay apart."""
    return tuple({(type(each), each): each for group in groups for each in group}.values())


def contents(found: Constants) -> Constants:
    """What iterating over a value may give."""
    return union(
        item for each in found for item in (each.items if type(each) is Items else (ANY_VALUE,))
    )


def truth_of(found: Constants) -> bool | None:
    """The truth that all the alternatives share."""
    truths = set(map(_truth, found))
    return truths.pop() if len(truths) == 1 else None


def patterns(found: Constants) -> Patterns:
    """The strings that a value may be. The names that a module has anyway are left out."""
    return frozenset(
        each if type(each) is str else each.pattern if type(each) is Text else WILDCARD
        for each in found
        if type(each) is str or not (is_scalar(each) or each is Marker.GLOBAL_NAME)
    )


def overlap(first: Iterable[str], second: Patterns) -> bool:
    """Whether some text could match a pattern of each."""
    wild = [pattern for pattern in second if WILDCARD in pattern]
    for pattern in first:
        if WILDCARD in pattern:
            if wild or any(_matches(pattern, text) for text in second):
                return True
        elif pattern in second or any(_matches(other, pattern) for other in wild):
            return True
    return False


def _matches(pattern: str, text: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split(WILDCARD))), text, re.S) is not None


def _truth(alternative: object) -> bool | None:
    if type(alternative) is Items:
        return bool(alternative.items) if alternative.is_exact else None
    if type(alternative) is Text:
        return bool(alternative.pattern.strip(WILDCARD)) or None
    if type(alternative) is Reference:
        return True
    return bool(alternative) if is_scalar(alternative) else None
