"""The units, and what converts one to another."""

import math
from enum import StrEnum
from functools import cache


class Unit(StrEnum):
    """A unit, as knowledge tables and messages spell it."""

    NANOSECONDS = "nanoseconds"
    MICROSECONDS = "microseconds"
    MILLISECONDS = "milliseconds"
    SECONDS = "seconds"
    MINUTES = "minutes"
    HOURS = "hours"
    DAYS = "days"
    WEEKS = "weeks"
    CENTS = "cents"
    DOLLARS = "dollars"
    EUROS = "euros"
    POUNDS = "pounds"
    BITS = "bits"
    BYTES = "bytes"
    KILOBYTES = "kilobytes"
    MEGABYTES = "megabytes"
    GIGABYTES = "gigabytes"
    TERABYTES = "terabytes"
    RADIANS = "radians"
    DEGREES = "degrees"
    FRACTION = "fraction"
    PERCENT = "percent"
    BASIS_POINTS = "basis points"
    MILLIMETRES = "millimetres"
    CENTIMETRES = "centimetres"
    METRES = "metres"
    KILOMETRES = "kilometres"
    INCHES = "inches"
    FEET = "feet"
    YARDS = "yards"
    MILES = "miles"
    CELSIUS = "celsius"
    FAHRENHEIT = "fahrenheit"
    KELVIN = "kelvin"

    @property
    def dimension(self) -> str:
        """What it measures."""
        return _DIMENSIONS[self]

    @property
    def scale(self) -> float:
        """Its size, in the base unit of its dimension."""
        return _SCALES[self.dimension][self]


_SCALES: dict[str, dict[str, float]] = {
    "time": {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1}
    | {"minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800},
    "money": {"cents": 0.01, "dollars": 1, "euros": 1, "pounds": 1},
    "size": {"bits": 1 / 8, "bytes": 1, "kilobytes": 2**10, "megabytes": 2**20}
    | {"gigabytes": 2**30, "terabytes": 2**40},
    "angle": {"radians": 1, "degrees": math.pi / 180},
    "share": {"fraction": 1, "percent": 0.01, "basis points": 0.0001},
    "length": {"millimetres": 0.001, "centimetres": 0.01, "metres": 1, "kilometres": 1000}
    | {"inches": 0.0254, "feet": 0.3048, "yards": 0.9144, "miles": 1609.344},
    "temperature": {"celsius": 1, "fahrenheit": 5 / 9, "kelvin": 1},
}
_DIMENSIONS = {unit: dimension for dimension, units in _SCALES.items() for unit in units}
_FREEZING_POINTS = {Unit.CELSIUS: 0.0, Unit.FAHRENHEIT: 32.0, Unit.KELVIN: 273.15}
# How far two factors may differ and be the same: 1000 does for 1024, and 3.14 for pi.
_TOLERANCES = {"size": 0.11, "length": 0.02, "angle": 0.01, "temperature": 0.02}
# Smaller steps, such as 7 days or 8 bits, are ordinary multipliers more often than conversions.
_SMALLEST_STEP = 10


def ratio(source: Unit, target: Unit) -> float:
    """What to multiply by to convert."""
    return source.scale / target.scale


def shift(source: Unit, target: Unit) -> float:
    """What to add after multiplying: zero, but for temperatures."""
    zero = _FREEZING_POINTS.get(source, 0.0)
    return _FREEZING_POINTS.get(target, 0.0) - zero * ratio(source, target)


def is_close(first: float, second: float, dimension: str = "") -> bool:
    """Whether two factors make the same conversion."""
    return math.isclose(first, second, rel_tol=_TOLERANCES.get(dimension, 1e-6))


def magnitude(factor: float) -> float:
    """A factor or its inverse, whichever is larger."""
    return max(factor, 1 / factor)


def is_conversion(factor: float, dimension: str) -> bool:
    """Whether a factor, or its inverse, leads from some unit of a dimension to another."""
    return any(is_close(magnitude(factor), step, dimension) for step in _steps(dimension))


def unit_after(unit: Unit, factor: float, offset: float = 0.0) -> Unit | None:
    """The unit that `number * factor + offset` is in, if there is one."""
    for other in (unit, *map(Unit, _SCALES[unit.dimension])):
        is_aligned = unit.dimension != "temperature" or abs(offset - shift(unit, other)) < 1
        if is_aligned and is_close(factor, ratio(unit, other), unit.dimension):
            return other
    return None


@cache
def _steps(dimension: str) -> tuple[float, ...]:
    scales = [scale for unit, scale in _SCALES[dimension].items() if unit != Unit.BITS]
    steps = {large / small for large in scales for small in scales}
    return tuple(sorted(step for step in steps if step >= _SMALLEST_STEP - 1e-9))
