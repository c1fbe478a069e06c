"""Functions that were copied between modules and no longer agree."""

from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._clones.differences import difference
from smellscan.rules.structure._clones.drift import Family, families_from, missed_guard, variants_in
from smellscan.rules.structure._clones.homes import known_name
from smellscan.rules.structure._clones.index import Place, scope_at
from smellscan.rules.structure._clones.steps import Step
from smellscan.rules.structure._copies import SHOWN_COPIES, DivergedOptions, drift_limits
from smellscan.rules.wording import named

_SHOWN_LINES = 3  # for each side of each difference
_SHOWN_DIFFERENCES = 5


class DivergedCopies(ProgramRule):
    """One finding for each family of copies, with the lines that differ."""

    name = "diverged-copies"
    family = "structure"
    level = Level.WARNING
    tables = (Lexicon,)
    options_type = DivergedOptions
    options: DivergedOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report the families that begin in a module."""
        limits = drift_limits(self, self.options)
        for place, reason in variants_in(program, module.path, limits):
            yield self.exempt(reason, scope_at(program, place).name_location)
        for family in families_from(program, module.path, limits):
            model = scope_at(program, family[0][0])
            count = sum(map(len, family))
            if count == 2:
                other = scope_at(program, family[1][0])
                message = f"{named(model)} and its copy `{known_name(program, other)}` now differ"
            else:
                message = f"{named(model)} exists in {count:,} copies, in {len(family):,} versions"
            finding = self.finding(
                message,
                model.name_location,
                evidence=_evidence(program, family),
                help="decide which version is right, keep it and call it from the other places",
                extent=model.extent,
                subject=model.name,
            )
            yield finding if missed_guard(program, family, limits) else self.tentative(finding)


def _evidence(program: Program, family: Family) -> Iterator[Evidence]:
    model, *equals = family[0]
    shown = 0
    for number, (first, *rest) in enumerate(family[1 : SHOWN_COPIES // 2]):
        yield _copy(program, first, "differs")
        if number < _SHOWN_DIFFERENCES:
            yield from _differing_lines(program, model, first)
        more = rest[: max(SHOWN_COPIES // 4 - shown, 0)]
        yield from (_copy(program, place, "differs in the same way") for place in more)
        shown += len(more)
    yield from (_copy(program, place, "is the same") for place in equals[: SHOWN_COPIES // 4])


def _copy(program: Program, place: Place, verdict: str) -> Evidence:
    scope = scope_at(program, place)
    return Evidence(f"{named(scope)} {verdict}", scope.name_location, scope.extent)


def _differing_lines(program: Program, model: Place, copy: Place) -> Iterator[Evidence]:
    found = difference(program, model, copy)
    yield from _lines(scope_at(program, copy), found.added, "it has")
    yield from _lines(
        scope_at(program, model), found.removed, "in place of" if found.added else "it lacks"
    )


def _lines(scope: Scope, steps: list[Step], lead: str) -> Iterator[Evidence]:
    for number, step in enumerate(steps[:_SHOWN_LINES], 1):
        statement = scope.body.statements[step.statement]
        is_compound = statement.end > step.statement + 1
        text = (
            scope.source(statement).partition("\n")[0]
            if is_compound
            else scope.quote(statement, 100)
        )
        left = len(steps) - number if number == _SHOWN_LINES else 0
        more = f" and {left} more" if left else ""
        yield Evidence(f"{lead} `{text.strip()[:100]}`{more}", scope.head(statement))
