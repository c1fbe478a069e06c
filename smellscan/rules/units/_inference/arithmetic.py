"""The unit of a sum, a product or a quotient."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit, is_close, is_conversion, magnitude, ratio
from smellscan.conventions.words import has_word, words_of
from smellscan.dataflow.evaluate import number
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.forms import is_text, name_of
from smellscan.rules.units._inference.measures import Link, Measure, Step, agreed, fault, stated

Read = Callable[[Scope, Id], Measure | None]
_RANGE = 1e100


def combined(measures: Sequence[Measure | None]) -> Measure | None:
    """The unit of a sum, or of the least of some numbers: one that has a unit gives it to all."""
    known = sorted(
        (term for term in measures if term and term.unit), key=lambda term: not term.current
    )
    if not known:
        return agreed(measures)
    # `delay + random()` adds up to one of the delay's units.
    known = [term for term in known if term.dimension != "share"] or known
    is_mixed = any(term.dimension != known[0].dimension or fault(term, known[0]) for term in known)
    return None if is_mixed else known[0]


def _is_radians(measure: Measure) -> bool:
    """Whether a number is in radians, though perhaps doubled or halved."""
    if measure.unit is None or measure.dimension != "angle":
        return False
    return magnitude(measure.factor / ratio(measure.unit, Unit.RADIANS)) <= 2.1


class Arithmetic:
    """The operations of one scope."""

    def __init__(self, program: Program, scope: Scope, read: Read) -> None:
        self._program, self._scope, self._read = program, scope, read
        self._names = vocabulary(program)

    def result(self, value_id: Id, binary: v.Binary) -> Measure | None:
        """The unit of an operation."""
        left, right = binary.left, binary.right
        if binary.op in ("+", "-"):
            total = self._sum(binary)
            return None if total and is_text(self._scope, value_id) else total
        if binary.op == "%":
            return self._read(self._scope, left)
        if binary.op == "*":
            return self._product(value_id, left, right)
        if binary.op in ("/", "//"):
            return self.quotient(value_id, left, right)
        bits = self._number(right) if binary.op in ("<<", ">>") else None
        if bits is None or not 0 <= bits < 64:
            return None
        return self._scaled(value_id, left, 2 ** (bits if binary.op == "<<" else -bits), right)

    def quotient(self, value_id: Id, left: Id, right: Id) -> Measure | None:
        """The unit of `left / right`."""
        if unit := self._one_of(right):
            return stated(unit, Link.API_RESULT, self._scope, value_id)
        if self._is_count(right):
            return self._counted(left) or self._share(value_id, left, right)
        top, amount = self._read(self._scope, left), self._number(right)
        if not (top and top.unit):
            if amount:
                return self._scaled(value_id, left, 1 / amount, right)
            share = self._share(value_id, left, right)
            bottom = share and self._read(self._scope, right)
            return None if bottom and bottom.unit else share
        bottom = self._read(self._scope, right)
        if bottom and bottom.unit and not self._is_factor(right):
            if top.dimension == "share" or top.unit is not bottom.unit:
                return None
            is_division = getattr(self._scope.values[value_id], "op", "") == "/"
            share = stated(Unit.FRACTION, Link.QUOTIENT, self._scope, value_id)
            return share.times(top.factor / bottom.factor) if is_division else None
        return self._scaled(value_id, left, 1 / amount, right) if amount else None

    def _one_of(self, value_id: Id) -> Unit | None:
        """The unit of `timedelta(hours=1)`, by which a duration is divided to get a number."""
        scope = self._scope
        call = scope.get(value_id, v.Call)
        if not call or scope.last_name(value_id).lower() != "timedelta" or len(call.keywords) != 1:
            return None
        only = scope.get(call.keywords[0], v.Keyword)
        return self._names.unit(only.name) if only and scope.literal(only.value) == 1 else None

    def _number(self, value_id: Id) -> float | None:
        return number(self._program, self._scope, value_id)

    def _sum(self, binary: v.Binary) -> Measure | None:
        left, right = (self._read(self._scope, side) for side in (binary.left, binary.right))
        for side, other_id in ((left, binary.right), (right, binary.left)):
            is_temperature = side is not None and side.dimension == "temperature"
            if side and (is_temperature or not side.unit) and (amount := self._number(other_id)):
                is_subtracted = binary.op == "-" and side is left
                return side.plus(-amount if is_subtracted else amount)
            if is_temperature:
                return None  # perhaps a difference, which has no zero point
        return combined([left, right])

    def _product(self, value_id: Id, left: Id, right: Id) -> Measure | None:
        for side, other in ((left, right), (right, left)):
            if self._is_rate(other, side):
                return None
            if self._is_count(other):
                return self._counted(side)
        first, second = self._read(self._scope, left), self._read(self._scope, right)
        for whole, share in ((first, second), (second, first)):
            if whole and share and share.dimension == "share" and whole.dimension != "share":
                return self._share_of(value_id, whole, share)
            if whole and share and whole.dimension == "length" and _is_radians(share):
                return replace(whole, is_counted=True)  # the length of an arc
        for side, measure, other, other_measure in (
            (left, first, right, second),
            (right, second, left, first),
        ):
            is_bare = not (other_measure and other_measure.unit) or self._is_factor(other)
            if measure and is_bare and (amount := self._number(other)):
                return self._scaled(value_id, side, amount, other)
        return None

    def _scaled(self, value_id: Id, side: Id, factor: float, factor_id: Id) -> Measure | None:
        measure = self._read(self._scope, side)
        if measure is None or not 1 / _RANGE < abs(measure.factor * factor) < _RANGE:
            return None
        if self._is_limit(factor_id):
            return None
        source = measure.steps[0].name if measure.unit is Unit.FRACTION else ""
        if (
            is_close(factor, Unit.PERCENT.scale)
            and measure.factor == 1
            and self._names.is_weak(source)
        ):
            return None  # that `_ratio` was a percentage
        measure = measure.times(factor)
        if measure.unit and is_conversion(abs(factor), measure.dimension):
            measure = replace(measure, is_converted=True)
        if self._names.is_factor(self._scope.last_name(factor_id)):
            measure = replace(measure, is_deliberate=True)
        return measure.then(Step(Link.SCALED, self._scope, value_id, "", measure.current))

    def _counted(self, side: Id) -> Measure | None:
        measure = self._read(self._scope, side)
        if measure is None or measure.dimension in ("share", "temperature"):
            return None
        return replace(measure, is_counted=True)

    def _share_of(self, value_id: Id, whole: Measure, share: Measure) -> Measure | None:
        """`price * percent` is a hundred times too large until it is divided."""
        if share.is_weak or share.unit is None:
            return None
        factor = share.factor / share.unit.scale
        if is_close(factor, 1):
            return whole
        if whole.unit is None or not 1 / _RANGE < whole.factor * factor < _RANGE:
            return None
        scaled = replace(whole.times(factor), steps=whole.steps + share.steps, is_deliberate=True)
        return scaled.then(Step(Link.SCALED, self._scope, value_id, "", None))

    def _share(self, value_id: Id, part: Id, whole: Id) -> Measure | None:
        """`passed / total` is a fraction, though neither side has a unit."""
        scope, factor = self._scope, 1.0
        product = scope.get(part, v.Binary)
        if product and product.op == "*":
            is_left = self._number(product.left) is not None
            factor = self._number(product.left if is_left else product.right) or 0.0
            part = product.right if is_left else product.left
        above, below = (set(words_of(scope.last_name(side))) for side in (part, whole))
        wholes, sums = self._names.table.wholes, self._names.table.sums
        is_whole = below & wholes and not (below - wholes) & sums
        is_part = above and not above & sums and not scope.get(part, v.Call)
        if not (factor and is_whole and is_part) or self._number(whole) is not None:
            return None
        return stated(Unit.FRACTION, Link.QUOTIENT, scope, value_id).times(factor)

    def _is_factor(self, value_id: Id) -> bool:
        """Whether a constant such as `HOUR_MS` converts, though its name ends in a unit."""
        is_period = has_word(self._scope.last_name(value_id), self._names.context.singulars)
        return is_period and self._number(value_id) is not None

    def _is_rate(self, value_id: Id, side: Id) -> bool:
        """Whether a named constant may be so much for each unit that `side` was converted to."""
        name = self._scope.last_name(value_id)
        amount = self._number(value_id) if name.isupper() else None
        if not amount or self._names.is_factor(name) or self._is_factor(value_id):
            return False
        measure, own = self._read(self._scope, side), self._read(self._scope, value_id)
        return bool(
            measure
            and measure.is_converted
            and measure.dimension == "time"
            and not (own and own.unit)
            and not is_conversion(abs(amount), measure.dimension)
        )

    def _is_limit(self, value_id: Id) -> bool:
        """Whether a constant is named as the most of something: its value converts nothing."""
        name = self._scope.last_name(value_id)
        return name.isupper() and name.lstrip("_").startswith("MAX_")

    def _is_count(self, value_id: Id) -> bool:
        """Whether a factor has no unit: a quantity, a length, `2**n`, `1 + rate`, a random."""
        scope = self._scope
        value = scope.values[value_id]
        if type(value) is not v.Binary:
            return self._names.is_count(name_of(scope, value_id))
        if self._number(value_id) is not None:
            return False
        if value.op == "**":
            return (self._number(value.left) or 0) < 10 and (
                self._number(value.left) is not None or self._is_count(value.right)
            )
        sides = (value.left, value.right)
        amounts = [self._number(side) for side in sides]
        if value.op not in ("+", "-") or 100 in amounts:
            return False
        return 1 in amounts or any(map(self._is_count, sides))
