"""Binds the shape of a call to a signature."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import NAMED
from smellscan.program.store.scope import Scope

Place = int | str  # an argument's position, or its keyword


class Shape(Struct, frozen=True):
    """What a call passes."""

    count: int  # the positional arguments before any `*args`
    keywords: tuple[str, ...] = ()
    has_star: bool = False
    has_double_star: bool = False
    constants: tuple[tuple[Place, Any], ...] = ()  # arguments whose values are known


class Leeway(Struct, frozen=True):
    """What the decorators of a function let a caller do that its own signature does not."""

    keywords: frozenset[str] = frozenset()  # those that a wrapper may take for itself
    adds_keywords: bool = False
    moves_positions: bool = False

    def __or__(self, other: "Leeway") -> "Leeway":
        return Leeway(
            self.keywords | other.keywords,
            self.adds_keywords or other.adds_keywords,
            self.moves_positions or other.moves_positions,
        )


NO_LEEWAY = Leeway()


class Signature(Struct, frozen=True, eq=False):
    """What one function accepts, or the constructor that is generated for a class."""

    scope: Scope
    parameters: list[Parameter]
    implicit: int = 0
    leeway: Leeway = NO_LEEWAY
    receiver: Scope | None = None  # the class of `self` or `cls`
    maker: str = ""  # what generates it: "dataclass", "attrs" or a framework
    drops_unknown: bool = False
    may_add: Callable[[str], bool] | None = None  # whether a model takes a name it does not declare
    raises: tuple[str, ...] = ()  # how a framework that validates refuses a call

    @property
    def names(self) -> tuple[str, ...]:
        """The keywords that it takes."""
        return tuple(one.name for one in self.parameters[self.implicit :] if one.kind in NAMED)

    @property
    def slots(self) -> list[int]:
        """The parameters that positional arguments fill, in order."""
        kinds = enumerate(one.kind for one in self.parameters)
        return [number for number, kind in kinds if kind <= ParameterKind.ORDINARY][self.implicit :]

    def may_consume(self, keyword: Place) -> bool:
        """Whether a wrapper or a framework may take a keyword before any parameter does."""
        if self.may_add and isinstance(keyword, str) and self.number_of(keyword) is None:
            return self.may_add(keyword)
        return keyword in self.leeway.keywords

    def collector(self, kind: ParameterKind) -> int | None:
        """The number of the `*args` or the `**kwargs` parameter."""
        return next((n for n, one in enumerate(self.parameters) if one.kind is kind), None)

    def number_of(self, place: Place) -> int | None:
        """The parameter, other than `*args` and `**kwargs`, that an argument fills."""
        if isinstance(place, int):
            slots = self.slots
            return slots[place] if place < len(slots) else None
        named = enumerate(self.parameters)
        return next((n for n, one in named if one.name == place and one.kind in NAMED), None)


class Fault(Enum):
    """Why a call fails, the slightest first."""

    MISSING = auto()
    REPEATED = auto()
    POSITIONAL_ONLY = auto()
    SURPLUS = auto()
    UNEXPECTED = auto()
    DROPPED = auto()  # it does not fail, but the argument is lost
    OPTION = auto()


class Problem(Struct, frozen=True):
    """A fault, and the way from the call to where it shows."""

    fault: Fault
    names: tuple[str, ...]  # the keywords or parameters at fault
    signature: Signature  # the one that refuses
    accepted: tuple[str, ...] = ()  # the keywords or values that would do
    chain: tuple[tuple[Scope, Id], ...] = ()  # the calls that pass the argument on
    check: tuple[Scope, Id] | None = None  # the test or look-up that refuses it
    reason: str = ""  # what a knowledge table says instead
    is_declared: bool = False  # only an annotation says so

    def distance(self) -> tuple[int, int, int]:
        """How far the call is from fitting the signature."""
        return self.fault.value, len(self.names), -len(self.signature.parameters)


def arguments_of(scope: Scope, call: v.Call) -> dict[Place, Id]:
    """The arguments whose place is certain. A `**spread` is under the empty name."""
    placed: dict[Place, Id] = {}
    values = scope.values
    for position, argument in enumerate(call.args):
        if type(values[argument]) is v.Starred:
            break
        placed[position] = argument
    for keyword in call.keywords:
        if type(word := values[keyword]) is v.Keyword:
            placed[word.name] = word.value
    return placed


def shape_of(scope: Scope, call: v.Call) -> Shape:
    """The shape of a call in the source. Only a keyword's fate can depend on its strings."""
    placed = arguments_of(scope, call)
    names = [place for place in placed if type(place) is str] if call.keywords else []
    count, keywords = len(placed) - len(names), tuple(filter(None, names))
    texts = [
        (place, text)
        for place in (placed if keywords else ())
        if type(text := scope.literal(placed[place])) is str
    ]
    return Shape(count, keywords, count < len(call.args), "" in placed, tuple(texts))


def bind(signature: Signature, shape: Shape) -> Problem | None:
    """Why a call cannot bind, if it cannot."""
    leeway, slots = signature.leeway, signature.slots
    keywords = [name for name in shape.keywords if not signature.may_consume(name)]
    if signature.collector(ParameterKind.VAR_KEYWORD) is None:
        unexpected = [name for name in keywords if signature.number_of(name) is None]
        if unexpected:
            return unexpected_keywords(signature, unexpected)
    if leeway.moves_positions:
        return None
    if shape.count > len(slots) and signature.collector(ParameterKind.VAR_POSITIONAL) is None:
        return Problem(Fault.SURPLUS, (), signature)
    filled = slots[: shape.count]
    repeated = tuple(name for name in keywords if signature.number_of(name) in filled)
    if repeated:
        return Problem(Fault.REPEATED, repeated, signature)
    missing = () if leeway.adds_keywords else _missing(signature, shape, slots)
    return Problem(Fault.MISSING, missing, signature) if missing else None


def unexpected_keywords(signature: Signature, names: list[str]) -> Problem:
    """The problem of keywords that no parameter takes."""
    own = {signature.parameters[number].name for number in signature.slots}
    fault = Fault.DROPPED if signature.drops_unknown else Fault.UNEXPECTED
    if own.issuperset(names):
        fault = Fault.POSITIONAL_ONLY
    elif not own.isdisjoint(names):
        names = [name for name in names if name not in own]
    return Problem(fault, tuple(names), signature, signature.names)


def _missing(signature: Signature, shape: Shape, slots: list[int]) -> tuple[str, ...]:
    unfilled = () if shape.has_star else slots[shape.count :]
    return tuple(
        one.name
        for number, one in enumerate(signature.parameters)
        if one.default == NONE
        and (number in unfilled or one.kind is ParameterKind.KEYWORD_ONLY)
        and not (one.kind in NAMED and (shape.has_double_star or one.name in shape.keywords))
        and one.name not in signature.leeway.keywords
    )
