"""Numbers of one dimension and different scale that must agree."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from smellscan.conventions.lexicon import Lexicon
from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.scales import Unit, magnitude
from smellscan.conventions.units.table import Units
from smellscan.conventions.words import has_word, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.repair import Repair
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.units._branches import (
    is_chosen_by_branch,
    is_of_either_unit,
    is_overruled_by_tag,
)
from smellscan.rules.units._conversions import conversion
from smellscan.rules.units._inference.constraints import PAIRS, Kind
from smellscan.rules.units._inference.forms import name_of, text_at
from smellscan.rules.units._inference.measures import Fault, Link, Measure, Step, fault
from smellscan.rules.units._inference.propagation import solved_constraints
from smellscan.rules.units._inference.solver import Sides
from smellscan.rules.units._inference.table import UnitApis

_VERBS = {Kind.COMPARISON: "compared with", Kind.SUM: "summed with", Kind.CHOICE: "weighed against"}
_WITHOUT_UNIT = {Link.SCALED: "{code} scales it", Link.USED: "{code} uses it"}
_SOURCES = (
    Link.NAME,
    Link.ANNOTATION,
    Link.DOCSTRING,
    Link.COMMENT,
    Link.HELP,
    Link.WITNESS,
    Link.API_RESULT,
    Link.API_PARAMETER,
)


class Spared(Reason):
    """See the rule's page."""

    AMBIGUOUS_SHARE = "ambiguous-share"
    MAY_BE_COUNT = "may-be-count"
    LOOSE_LABEL = "loose-label"
    INITIALS = "initials"
    UNIT_PASSED_BESIDE = "unit-passed-beside"
    EQUATED_CASES = "equated-cases"
    UNCONFIRMED_HINT = "unconfirmed-hint"
    UNIT_CHOSEN_BY_BRANCH = "unit-chosen-by-branch"
    EITHER_UNIT = "either-unit"
    UNIT_IN_A_TAG = "unit-in-a-tag"


class UnitMismatch(ProgramRule):
    """Two values whose units differ, each with evidence for its own."""

    name = "unit-mismatch"
    family = "units"
    level = Level.WARNING
    tables = (Units, UnitApis, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report each constraint whose sides differ, for the first of its values that does."""
        for solved in solved_constraints(program, module):
            for sides in solved:
                found = fault(sides.given, sides.wanted)
                if reason := _doubt(program, sides, found):
                    yield self.exempt(reason, _location(sides))
                elif found:
                    yield self._report(program, sides, found)
                    break

    def _report(self, program: Program, sides: Sides, found: Fault) -> Finding:
        given, wanted = sides.given, sides.wanted
        mend = conversion(program, sides, found)
        advice = f"write `{mend.text}`" if mend else f"convert it to {_unit(wanted.unit)}"
        is_pair = sides.constraint.kind in PAIRS
        has_route = len(given.steps) + len(wanted.steps) > 2
        steps = (*given.steps, *(wanted.steps if is_pair else reversed(wanted.steps)))
        return self.finding(
            _message(sides, found),
            _location(sides),
            evidence=[_evidence(step) for step in (*_key_steps(given), *_key_steps(wanted))],
            trace=[_evidence(step) for step in steps] if has_route else (),
            help=advice + ", or correct whichever side misstates its unit",
            repair=Repair(f"Write `{mend.text}`", mend.edits) if mend and mend.edits else None,
        )


def _doubt(program: Program, sides: Sides, found: Fault | None) -> Spared | None:
    """Why two sides that differ, if taken at their word, may agree all the same."""
    given, wanted, names = sides.given, sides.wanted, vocabulary(program)
    if found is None:
        if fault(replace(given, is_weak=False), replace(wanted, is_weak=False)):
            return Spared.AMBIGUOUS_SHARE if given.dimension == "share" else Spared.UNCONFIRMED_HINT
        is_count = not given.is_counted and fault(replace(given, is_deliberate=True), wanted)
        return Spared.MAY_BE_COUNT if is_count else None
    if is_chosen_by_branch(program, sides):
        return Spared.UNIT_CHOSEN_BY_BRANCH
    if is_of_either_unit(program, sides):
        return Spared.EITHER_UNIT
    if found is Fault.MISSING and is_overruled_by_tag(program, sides):
        return Spared.UNIT_IN_A_TAG
    if found is Fault.MISSING and _is_initials(program, sides):
        return Spared.INITIALS
    if found is Fault.MISSING and _passes_its_unit(program, sides):
        return Spared.UNIT_PASSED_BESIDE
    if found is Fault.MISSING and _equates_cases(sides):
        return Spared.EQUATED_CASES
    if wanted.steps[0].link is Link.LABEL:
        is_plain = found is Fault.MISSING or given.current is not None
        return None if is_plain and not names.is_weak(given.steps[0].name) else Spared.LOOSE_LABEL
    if found is Fault.NEEDLESS and all(
        names.is_weak(side.steps[0].name) for side in (given, wanted)
    ):
        return Spared.AMBIGUOUS_SHARE if sides.constraint.kind in PAIRS else None
    is_average = found is Fault.NEEDLESS and has_word(wanted.steps[-1].name, names.table.averages)
    return Spared.MAY_BE_COUNT if is_average else None


def _is_initials(program: Program, sides: Sides) -> bool:
    """Whether a name like `mb` is given, unconverted, what is spelled in the other side's unit."""
    names = vocabulary(program)
    for own, other in ((sides.given, sides.wanted), (sides.wanted, sides.given)):
        step = own.steps[0]
        bound = step.scope.get(step.id, v.Bound) if step.link is Link.NAME else None
        if not bound or len(bound.name) != 2 or bound.value in (NONE, sides.value):
            continue
        parts = step.scope.value_range(step.scope.statement_of(step.id))
        spellings = (name_of(step.scope, part) for part in parts)
        words = (word for name in spellings if not names.unit(name) for word in words_of(name))
        is_spelled = other.unit in (names.table.words.get(word + "s") for word in words)
        if is_spelled and not any(step.scope.each(parts, v.Binary)):
            return True
    return False


def _passes_its_unit(program: Program, sides: Sides) -> bool:
    """In `Size(limit_mb, "M")` another argument overrules the parameter's name."""
    scope, constraint, names = sides.scope, sides.constraint, vocabulary(program)
    call = scope.get(constraint.other, v.Call) if constraint.kind is Kind.ARGUMENT else None
    if call is None or sides.wanted.steps[0].link is not Link.NAME:
        return False
    beside = [after for before, after in pairwise(call.args) if before == constraint.value]
    beside += [keyword.value for _, keyword in scope.each(call.keywords, v.Keyword)]
    texts = filter(None, (text_at(scope, argument) for argument in beside))
    units = (names.word_unit(text + ending) for text in texts for ending in ("", "b"))
    return any(unit and unit is sides.given.current for unit in units)


def _equates_cases(sides: Sides) -> bool:
    """Whether a test equates two bare words, such as `seconds` and `minutes`."""
    scope, at = sides.scope, sides.constraint.at
    is_equality = getattr(scope.values[at], "ops", None) == ["=="]
    sources = (sides.given.steps[0], sides.wanted.steps[0])
    return (
        scope.module.is_test
        and (is_equality or scope.last_name(at) == "assertEqual")
        and all(step.link is Link.NAME and len(words_of(step.name)) == 1 for step in sources)
    )


def _location(sides: Sides) -> Location:
    scope, value = sides.scope, sides.scope.values[sides.value]
    is_whole = value.line == value.end_line and type(value) is not v.Call
    return scope.location(value) if is_whole else scope.head(value)


def _message(sides: Sides, found: Fault) -> str:
    scope, constraint, wanted = sides.scope, sides.constraint, sides.wanted
    start = f"`{scope.quote(sides.value)}` is {_state(sides.given, found)}"
    if sides.given.steps[0].link is Link.OTHER_USE:
        start = f"`{scope.quote(sides.value)}` is used elsewhere as {_unit(sides.given.unit)}"
    last, state = wanted.steps[-1], _state(wanted, found)
    if last.link is Link.WHOLE:
        end = f"`{scope.quote(constraint.at)}` needs a fraction"
    elif last.link is Link.PERCENT_FORMAT:
        end = "the `%` format multiplies by 100"
    elif last.link is Link.LABEL:
        end = f"is shown as {_unit(wanted.unit)}"
    elif constraint.kind in PAIRS:
        is_difference = getattr(scope.values[constraint.at], "op", "") == "-"
        verb = "reduced by" if is_difference else _VERBS[constraint.kind]
        end = f"is {verb} `{scope.quote(constraint.other)}`, which is {state}"
    elif constraint.kind is Kind.ARGUMENT:
        callee = getattr(scope.values[constraint.other], "func", constraint.other)
        end = f"`{scope.quote(callee)}` takes {state.removeprefix('in ')}"
    elif constraint.kind is Kind.RETURN:
        end = f"`{scope.name}` is meant to return {state.removeprefix('in ')}"
    elif constraint.kind is Kind.DEFAULT:
        end = f"is the default of a parameter that is {state}"
    else:
        end = f"`{scope.quote(constraint.other)}` is meant to be {state}"
    return f"{start}, but {end}{_diagnosis(sides, found)}"


def _diagnosis(sides: Sides, found: Fault) -> str:
    """What went wrong with the conversion, if one was written at this spot."""
    steps = sides.given.steps
    if sides.given.dimension != "share" and any(step.unit is Unit.PERCENT for step in steps):
        return ": the percentage is not divided by 100"
    is_here = (steps[-1].link, steps[-1].scope) == (Link.SCALED, sides.scope)
    return found.value if is_here or found is not Fault.NEEDLESS else ""


def _state(measure: Measure, found: Fault) -> str:
    """ "in seconds", or "in seconds times 1000" where the arithmetic leads to no unit."""
    unit = measure.unit if found is Fault.MISSING else measure.current
    if unit:
        return _in(unit)
    if measure.dimension == "temperature":
        return f"computed from {_unit(measure.unit)}"
    operation = "times" if measure.factor > 1 else "divided by"
    return f"{_in(measure.unit)} {operation} {magnitude(measure.factor):,.10g}"


def _unit(unit: Unit | None) -> str:
    return "a fraction" if unit is Unit.FRACTION else _in(unit).removeprefix("in ")


def _in(unit: Unit | None) -> str:
    if unit is Unit.FRACTION:
        return "a fraction"
    return f"in {unit.title() if unit in (Unit.CELSIUS, Unit.FAHRENHEIT) else unit}"


def _key_steps(measure: Measure) -> list[Step]:
    """Where a unit came from and what changed it. The trace has the hops between."""
    return [
        step
        for position, step in enumerate(measure.steps)
        if position == 0 or step.link in (*_SOURCES, Link.SCALED, Link.USED)
    ]


def _evidence(step: Step) -> Evidence:
    scope, unit = step.scope, _unit(step.unit)
    defined = scope.get(step.id, v.Defined)
    location = scope.children[defined.index].name_location if defined else scope.head(step.id)
    code = f"`{step.name or scope.quote(step.id)}`"
    account = step.link.value
    if step.unit is None:
        account = _WITHOUT_UNIT.get(step.link, account)
    if step.link is Link.API_PARAMETER and not step.name:
        code = "this argument"
    names = {"callee": scope.last_name(step.id), "function": scope.qualname}
    return Evidence(account.format(code=code, unit=unit, state=_in(step.unit), **names), location)
