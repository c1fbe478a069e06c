"""Numbers of one dimension and different scale that meet."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.repair import Repair
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.units._conversions import conversion
from smellscan.rules.units._inference.clashes import PAIRS, Clash
from smellscan.rules.units._inference.measures import Fault, Link, Measure, Step
from smellscan.rules.units._inference.meetings import Way
from smellscan.rules.units._inference.scales import Unit, magnitude
from smellscan.rules.units._inference.spread import clashes
from smellscan.rules.units._inference.table import UnitApis, Units

_FAULTS = {
    Fault.MISSING: "",
    Fault.NEEDLESS: ": it needed no conversion",
    Fault.DOUBLED: ": it is converted twice",
    Fault.PARTIAL: ": it is only partly converted",
    Fault.REVERSED: ": it is converted the wrong way",
    Fault.WRONG: ": it is converted by the wrong factor",
}
_VERBS = {Way.COMPARISON: "compared with", Way.SUM: "summed with", Way.CHOICE: "weighed against"}
_SOURCES = (Link.NAME, Link.ANNOTATION, Link.DOCSTRING, Link.API_RESULT, Link.API_PARAMETER)


class UnitMismatch(ProgramRule):
    """Two values whose units differ, each with evidence for its own."""

    name = "unit-mismatch"
    family = "units"
    level = Level.WARNING
    tables = (Units, UnitApis)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Report each meeting of two units."""
        for clash in clashes(program, module):
            yield self._report(program, clash)

    def _report(self, program: Program, clash: Clash) -> Finding:
        scope, given, wanted = clash.scope, clash.given, clash.wanted
        mend = conversion(program, clash)
        advice = f"write `{mend.text}`" if mend else f"convert it to {_unit(wanted.unit)}"
        is_pair = clash.meeting.way in PAIRS
        has_route = len(given.steps) + len(wanted.steps) > 2
        steps = (*given.steps, *(wanted.steps if is_pair else reversed(wanted.steps)))
        return self.finding(
            _message(clash),
            scope.head(clash.value) if scope.get(clash.value, v.Call) else _first_line(clash),
            evidence=[_evidence(step) for step in (*_key_steps(given), *_key_steps(wanted))],
            trace=[_evidence(step) for step in steps] if has_route else (),
            help=advice + ", or correct whichever side misstates its unit",
            repair=Repair(f"Write `{mend.text}`", mend.edits) if mend and mend.edits else None,
        )


def _first_line(clash: Clash) -> Location:
    value = clash.scope.values[clash.value]
    return clash.scope.location(value) if value.line == value.end_line else clash.scope.head(value)


def _message(clash: Clash) -> str:
    scope, meeting, wanted = clash.scope, clash.meeting, clash.wanted
    start = f"`{scope.quote(clash.value)}` is {_state(clash.given, clash)}"
    last, state = wanted.steps[-1], _state(wanted, clash)
    if last.link is Link.WHOLE:
        end = f"`{scope.quote(meeting.at)}` needs a fraction"
    elif last.link is Link.PERCENT_FORMAT:
        end = "the `%` format multiplies by 100"
    elif meeting.way is Way.FORMAT:
        end = f"is shown as {_unit(wanted.unit)}"
    elif meeting.way in PAIRS:
        is_difference = getattr(scope.values[meeting.at], "op", "") == "-"
        verb = "reduced by" if is_difference else _VERBS[meeting.way]
        end = f"is {verb} `{scope.quote(meeting.other)}`, which is {state}"
    elif meeting.way is Way.ARGUMENT:
        call = scope.values[meeting.other]
        assert type(call) is v.Call
        end = f"`{scope.quote(call.func)}` takes {state.removeprefix('in ')}"
    elif meeting.way is Way.RETURN:
        end = f"`{scope.name}` is meant to return {state.removeprefix('in ')}"
    elif meeting.way is Way.DEFAULT:
        end = f"is the default of a parameter that is {state}"
    else:
        end = f"`{scope.quote(meeting.other)}` is meant to be {state}"
    return f"{start}, but {end}{_diagnosis(clash)}"


def _diagnosis(clash: Clash) -> str:
    """What went wrong with the conversion, if one was written at this spot."""
    steps = clash.given.steps
    if clash.given.dimension != "share" and any(one.unit is Unit.PERCENT for one in steps):
        return ": the percentage is not divided by 100"
    is_here = (steps[-1].link, steps[-1].scope) == (Link.SCALED, clash.scope)
    return _FAULTS[clash.fault] if is_here or clash.fault is not Fault.NEEDLESS else ""


def _state(measure: Measure, clash: Clash) -> str:
    """ "in seconds", or "in seconds times 1000" where the arithmetic leads to no unit."""
    unit = measure.unit if clash.fault is Fault.MISSING else measure.current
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
        if position == 0 or step.link in (*_SOURCES, Link.SCALED, Link.MET)
    ]


def _evidence(step: Step) -> Evidence:
    scope = step.scope
    defined = scope.get(step.id, v.Defined)
    location = scope.children[defined.index].name_location if defined else scope.head(step.id)
    return Evidence(_account(step), location)


def _account(step: Step) -> str:
    scope, unit = step.scope, _unit(step.unit)
    code = f"`{step.name or scope.quote(step.id)}`"
    match step.link:
        case Link.NAME:
            return f"the name {code} says {unit}"
        case Link.ANNOTATION:
            return f"the annotation of {code} says {unit}"
        case Link.DOCSTRING:
            return f"the documentation of {code} says {unit}"
        case Link.API_RESULT:
            return f"{code} is known to be {_in(step.unit)}"
        case Link.API_PARAMETER:
            parameter = f"{code} " if step.name else "this argument "
            return f"`{scope.last_name(step.id)}` is known to take {parameter}{_in(step.unit)}"
        case Link.QUOTIENT:
            return f"{code} divides like by like, which gives a fraction"
        case Link.PERCENT_FORMAT:
            return "the `%` format takes a fraction"
        case Link.LABEL:
            return f"the text labels it as {unit}"
        case Link.WHOLE:
            return f"{code} treats 1 as the whole"
        case Link.SCALED:
            return f"{code} converts it to {unit}" if step.unit else f"{code} scales it"
        case Link.ASSIGNED:
            return f"it is assigned to {code}"
        case Link.RETURNED:
            return f"{code} returns it"
        case Link.PASSED:
            return f"it is passed to `{scope.qualname}` as {code}"
        case Link.MET:
            return f"{code} uses it as {unit}" if step.unit else f"{code} uses it"
