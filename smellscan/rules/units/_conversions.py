"""The conversion that mends a mismatch, as text and as edits."""

from msgspec import Struct

from smellscan.conventions.units.scales import Unit, is_close, magnitude, ratio
from smellscan.core.repair import AddImport, Edit, Replace, Wrap
from smellscan.dataflow.evaluate import number
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.rules.units._inference.constraints import PAIRS, Kind
from smellscan.rules.units._inference.forms import without_factors
from smellscan.rules.units._inference.inference import Inference
from smellscan.rules.units._inference.measures import Fault, Link, Measure
from smellscan.rules.units._inference.solver import Sides

_TEMPERATURES = {
    (Unit.CELSIUS, Unit.FAHRENHEIT): ("", " * 9 / 5 + 32"),
    (Unit.CELSIUS, Unit.KELVIN): ("", " + 273.15"),
    (Unit.FAHRENHEIT, Unit.CELSIUS): ("(", " - 32) * 5 / 9"),
    (Unit.FAHRENHEIT, Unit.KELVIN): ("(", " - 32) * 5 / 9 + 273.15"),
    (Unit.KELVIN, Unit.CELSIUS): ("", " - 273.15"),
    (Unit.KELVIN, Unit.FAHRENHEIT): ("(", " - 273.15) * 9 / 5 + 32"),
}


class Conversion(Struct, frozen=True):
    """What to write in place of one expression. There are no edits where it is only advice."""

    text: str
    edits: tuple[Edit, ...]


def conversion(program: Program, sides: Sides, fault: Fault) -> Conversion | None:
    """How to bring the two sides to one unit."""
    scope, value, given, wanted = sides.scope, sides.value, sides.given, sides.wanted
    assert given.unit and wanted.unit
    factor = ratio(given.unit, wanted.unit) * wanted.factor / given.factor
    if fault is Fault.MISSING:
        factor = ratio(given.unit, wanted.unit)
    if _is_other_side_better(sides, fault, factor):
        value, given, wanted, factor = sides.constraint.other, wanted, given, 1 / factor
    core = value
    if fault is not Fault.MISSING and given.dimension == "temperature":
        while (binary := scope.get(core, v.Binary)) and number(program, scope, binary.right):
            core = binary.left
        given = Inference(program).measure(scope, core) or given
    elif fault is not Fault.MISSING:
        # Take off the mistaken conversion, so that the right one replaces it.
        core, mistaken = without_factors(program, scope, value)
        factor *= mistaken
    around = _around(factor, given, wanted)
    if around is None:
        return None
    before, after = around
    source = scope.source(core)
    is_loose = isinstance(scope.values[core], (v.Choice, v.Logical)) or (
        getattr(scope.values[core], "op", "*") not in ("*", "/", "//", "**")
    )
    text = before + (f"({source})" if is_loose and after not in ("", ")") else source) + after
    edits: tuple[Edit, ...] = (Wrap(scope.location(value), before, after),)
    if core != value:
        edits = (Replace(scope.location(value), text),) if "\n" not in source else ()
    if sides.constraint.kind is Kind.FORMAT:
        is_operand = getattr(scope.values[sides.constraint.other], "right", None) == value
        text = f"({text})" if is_operand and after not in ("", ")") else text  # of `%`
        edits = ()  # before Python 3.12, ranges inside an f-string are not exact
    if edits and before.startswith("math."):
        edits += (AddImport("math"),)
    return Conversion(" ".join(text.split()), edits)


def _is_other_side_better(sides: Sides, fault: Fault, factor: float) -> bool:
    """In a sum or `min` the first operand sets the unit. A comparison avoids a division."""
    if sides.wanted.steps[-1].link is Link.WHOLE:
        return False
    if sides.constraint.kind not in PAIRS:
        return False
    if (sides.given.factor == 1) != (sides.wanted.factor == 1) and fault is not Fault.MISSING:
        return sides.given.factor == 1
    return factor < 1 if sides.constraint.kind is Kind.COMPARISON else True


def _around(factor: float, given: Measure, wanted: Measure) -> tuple[str, str] | None:
    dimension = given.dimension
    if dimension == "temperature":
        source, target = given.current, wanted.current
        return _TEMPERATURES.get((source, target), ("", "")) if source and target else None
    if is_close(factor, 1, dimension):
        return "", ""
    if dimension == "angle":
        if not is_close(magnitude(factor), ratio(Unit.RADIANS, Unit.DEGREES), dimension):
            return None
        return "math.degrees(" if factor > 1 else "math.radians(", ")"
    operator = "*" if factor > 1 else "//" if wanted.is_integer else "/"
    if dimension == "length" and factor < 1 and len(f"{factor:.10g}") < len(f"{1 / factor:.10g}"):
        return "", f" * {factor:.10g}"
    return "", f" {operator} {_spelled(magnitude(factor), dimension)}"


def _spelled(factor: float, dimension: str) -> str:
    for power in (2, 3, 4) if dimension == "size" else ():
        if is_close(factor, 1024**power, dimension):
            return f"1024**{power}"
    if is_close(factor, round(factor)):
        return f"{round(factor):_}" if factor >= 100_000 else str(round(factor))
    return f"{factor:.10g}"
