"""What is known of a number's unit, and whether two such things contradict each other."""

from collections.abc import Sequence
from enum import Enum

from msgspec import Struct
from msgspec.structs import replace

from smellscan.conventions.units.scales import (
    Unit,
    is_close,
    is_conversion,
    magnitude,
    ratio,
    shift,
    unit_after,
)
from smellscan.dataflow.writes.parts import Path
from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope

_PLAIN_MULTIPLE = 10  # a smaller factor may be anything: a backoff, a half, a margin
_COUNT_LIKE = 100  # up to here a conversion factor is also a likely count: 60 frames, 100 items
_FAR_OFF = 500
_TEMPERATURE_MARGIN = 15


class Link(Enum):
    """One kind of step in the account of a unit, and how a finding tells it."""

    NAME = "the name {code} says {unit}"
    ANNOTATION = "the annotation of {code} says {unit}"
    DOCSTRING = "the documentation of {code} says {unit}"
    COMMENT = "the comment on {code} says {unit}"
    HELP = "the help for {code} says {unit}"
    HINT = "{code} is by custom {state}"
    WITNESS = "{code} bears that out"
    OTHER_USE = "`{callee}` takes the same {code} {state}"
    API_RESULT = "{code} is known to be {state}"
    API_PARAMETER = "`{callee}` is known to take {code} {state}"
    QUOTIENT = "{code} divides like by like, which gives a fraction"
    PERCENT_FORMAT = "the `%` format takes a fraction"
    LABEL = "the text labels it as {unit}"
    WHOLE = "{code} treats 1 as the whole"
    SCALED = "{code} converts it to {unit}"
    ASSIGNED = "it is assigned to {code}"
    RETURNED = "{code} returns it"
    PASSED = "it is passed to `{function}` as {code}"
    USED = "{code} uses it as {unit}"


class Step(Struct, frozen=True):
    """One step, at a value of a scope."""

    link: Link
    scope: Scope
    id: Id
    name: str = ""
    unit: Unit | None = None


class Variable(Struct, frozen=True):
    """A function's parameter or a class's field, or a part of it, whose unit is not stated."""

    scope: Scope
    name: str
    path: Path = ()


class Measure(Struct, frozen=True):
    """A number that was in `unit`, or came from `variables`, times `factor` plus `offset`."""

    unit: Unit | None
    steps: tuple[Step, ...] = ()
    variables: tuple[Variable, ...] = ()
    factor: float = 1.0
    offset: float = 0.0
    is_weak: bool = False  # a share that may be a fraction or a percentage
    is_deliberate: bool = False  # the factor is known to be a conversion, not a count
    is_converted: bool = False  # part of the factor is a conversion, whatever the rest is
    is_counted: bool = False  # also multiplied by a number that is not known
    is_integer: bool = False  # an API that rejects floats
    named: Unit | None = None  # what a name says that it has been converted to

    @property
    def dimension(self) -> str:
        """What it measures; empty for a variable."""
        return self.unit.dimension if self.unit else ""

    @property
    def current(self) -> Unit | None:
        """The unit that the arithmetic has led to, if it is measure."""
        return unit_after(self.unit, self.factor, self.offset) if self.unit else None

    def then(self, step: Step) -> "Measure":
        """The same, one step later."""
        return replace(self, steps=(*self.steps, step))

    def times(self, factor: float) -> "Measure":
        """Multiplied by a constant. A sign says nothing about the unit."""
        return replace(self, factor=self.factor * abs(factor), offset=self.offset * abs(factor))

    def plus(self, offset: float) -> "Measure":
        """With a constant added."""
        return replace(self, offset=self.offset + offset)


class Fault(Enum):
    """What is wrong with the conversion between two sides, and how a message ends to say so."""

    MISSING = ""
    NEEDLESS = ": it needed no conversion"
    DOUBLED = ": it is converted twice"
    PARTIAL = ": it is only partly converted"
    REVERSED = ": it is converted the wrong way"
    WRONG = ": it is converted by the wrong factor"


def stated(unit: Unit, link: Link, scope: Scope, value_id: Id, name: str = "") -> Measure:
    """A unit at the place that is the evidence for it."""
    return Measure(unit, (Step(link, scope, value_id, name, unit),))


def checked_by_literal(said: Measure | None, amount: float | None) -> Measure | None:
    """A stated unit, confirmed or put in doubt by the constant that the name is given."""
    if said is None or said.unit is None or not amount:
        return said
    unit = said.unit
    if unit in (Unit.PERCENT, Unit.FRACTION):
        return replace(said, is_weak=(abs(amount) > 1) == (unit is Unit.FRACTION))
    # `LIMIT_MB = 10 * 1024 * 1024` holds bytes, whatever it is called.
    is_large = unit.dimension in ("size", "time") and unit.scale >= Unit.HOURS.scale
    return None if is_large and amount % unit.scale == 0 else said


def fault(given: Measure, wanted: Measure) -> Fault | None:
    """Why one number cannot stand where the other does; None if it can, or may."""
    if given.unit is None or wanted.unit is None or given.dimension != wanted.dimension:
        return None
    dimension = given.dimension
    needed, applied = ratio(given.unit, wanted.unit), given.factor / wanted.factor
    if dimension == "temperature":
        offset = (given.offset - wanted.offset) / wanted.factor
        return _temperature_fault(applied, offset, needed, shift(given.unit, wanted.unit))
    if (given.is_weak or wanted.is_weak) and magnitude(applied / needed) <= _COUNT_LIKE + 1:
        is_beyond_percent = wanted.current is Unit.PERCENT and applied / needed > _PLAIN_MULTIPLE
        if given.is_weak or not is_beyond_percent:
            return None
    if is_close(applied, needed, dimension) or _fits_as_fraction(given, wanted):
        return None
    if not is_close(needed, 1):
        is_other_unit = wanted.factor == 1 and given.current not in (None, given.unit)
        if is_other_unit and dimension == "length":
            return Fault.WRONG
        found = _conversion_fault(applied, needed, dimension)
        is_hidden = (given.is_converted or wanted.is_converted) and not is_close(applied, 1)
        return None if found is Fault.MISSING and is_hidden else found
    if _is_as_named(given) and _is_as_named(wanted):
        return Fault.NEEDLESS
    is_meant = given.is_deliberate or wanted.is_deliberate or dimension in ("share", "angle")
    is_clear = (is_meant and not given.is_counted) or magnitude(applied) > _COUNT_LIKE + 1
    return Fault.NEEDLESS if is_clear and is_conversion(applied, dimension) else None


def _fits_as_fraction(given: Measure, wanted: Measure) -> bool:
    """Whether a `_pct` that nothing confirms would be right if it held a fraction."""
    is_open = given.is_weak and given.unit is Unit.PERCENT
    return is_open and not fault(replace(given, unit=Unit.FRACTION, is_weak=False), wanted)


def _is_as_named(measure: Measure) -> bool:
    """Whether a number has no factor that could be a count."""
    return measure.factor == 1 or (measure.named is not None and measure.named is measure.current)


def agreed(options: Sequence[Measure | None]) -> Measure | None:
    """What holds for a value that is any of several; None if those that are known differ."""
    measures = list(filter(None, options))
    known = [measure for measure in measures if measure.unit]
    if known:
        return known[0] if all(_are_alike(known[0], measure) for measure in known[1:]) else None
    if not measures or any(
        not is_close(measure.factor, measures[0].factor) or measure.offset != measures[0].offset
        for measure in measures
    ):
        return None
    variables = dict.fromkeys(held for measure in measures for held in measure.variables)
    return replace(measures[0], variables=tuple(variables))


def _are_alike(first: Measure, second: Measure) -> bool:
    if first.unit is None or second.unit is None or first.dimension != second.dimension:
        return False
    if first.current and second.current:
        return first.current is second.current
    rest = first.factor / second.factor / ratio(first.unit, second.unit)
    return magnitude(rest) < _PLAIN_MULTIPLE and not fault(first, second)


def _conversion_fault(applied: float, needed: float, dimension: str) -> Fault | None:
    if is_close(applied, 1):
        return Fault.MISSING
    if is_close(applied, 1 / needed, dimension):
        return Fault.REVERSED
    if is_close(applied, needed**2, dimension):
        return Fault.DOUBLED
    rest = applied / needed
    if magnitude(applied) < _PLAIN_MULTIPLE and magnitude(applied) ** 3 < magnitude(needed):
        return Fault.MISSING
    is_mistyped = dimension == "time" and is_close(magnitude(rest), 10) and magnitude(needed) > 999
    if not (is_conversion(rest, dimension) or magnitude(rest) >= _FAR_OFF or is_mistyped):
        return None
    is_on_the_way = min(1, needed) < applied < max(1, needed)
    return Fault.PARTIAL if is_on_the_way and not is_mistyped else Fault.WRONG


def _temperature_fault(
    applied: float, offset: float, needed: float, needed_offset: float
) -> Fault | None:
    def has(factor: float) -> bool:
        return is_close(applied, factor, "temperature")

    if has(needed) and abs(offset - needed_offset) < (1 if needed != 1 else _TEMPERATURE_MARGIN):
        return None
    if not needed_offset:
        is_shifted = abs(abs(offset) - shift(Unit.CELSIUS, Unit.KELVIN)) < 1
        return Fault.NEEDLESS if is_shifted or (offset and (has(1.8) or has(1 / 1.8))) else None
    if has(1) and abs(offset) < _TEMPERATURE_MARGIN:
        return Fault.MISSING
    if has(1 / needed) and offset * needed_offset < 0:
        return Fault.REVERSED
    if has(needed**2) and needed != 1:
        return Fault.DOUBLED
    if has(needed) and offset in (0, -32):
        return Fault.WRONG if offset else Fault.PARTIAL
    is_shift_only = has(1) and abs(offset) == 32
    return Fault.PARTIAL if is_shift_only else Fault.WRONG if has(1 / needed) else None
