"""Turns what a framework refuses into findings, with the same evidence as for any API."""

from collections.abc import Iterable, Iterator

from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.core.spelling import suggest
from smellscan.dataflow.conditions import conditions_at
from smellscan.facts import values as v
from smellscan.frameworks.wiring import Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.rules.base import Rule
from smellscan.rules.evidence import handler_evidence
from smellscan.rules.wording import asked


def reported(
    rule: Rule, program: Program, verdicts: Iterable[Verdict]
) -> Iterator[Finding | Exemption]:
    """A finding for each, unless it is in doubt, does not run, or is expected to fail."""
    for verdict in verdicts:
        if not isinstance(verdict, Miswiring):
            yield rule.exempt(verdict.reason, verdict.location)
        elif _is_asked_for(program, verdict):
            yield rule.exempt(Excuse.NEVER_RUNS, verdict.location)
        elif verdict.use and (
            excuse := excuse_for(
                program, *verdict.use, *verdict.raises, fails_anywhere=verdict.fails_anywhere
            )
        ):
            yield rule.exempt(excuse, verdict.location)
        else:
            yield _finding(rule, program, verdict)


def _is_asked_for(program: Program, fault: Miswiring) -> bool:
    """Whether it runs only where `hasattr` has found the very name that is missing."""
    return any(
        condition.holds
        and (probe := condition.scope.get(condition.test, v.Call))
        and condition.scope.path(probe.func) == "hasattr"
        and condition.scope.literal(condition.scope.argument(probe, 1)) == fault.name
        for condition in (conditions_at(program, *fault.use) if fault.use else ())
    )


def _finding(rule: Rule, program: Program, fault: Miswiring) -> Finding:
    hiding = handler_evidence(program, *fault.use) if fault.use and fault.raises else []
    nearest = suggest(fault.name, fault.choices).candidates
    level = Level.ERROR if fault.is_certain else Level.WARNING
    return rule.finding(
        fault.message,
        fault.location,
        level=Level.NOTE if fault.is_harmless else level,
        evidence=[*fault.evidence, *hiding],
        help=asked(nearest) or fault.help,
        subject=fault.subject,
    )
