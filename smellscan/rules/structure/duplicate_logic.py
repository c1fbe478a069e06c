"""Blocks that were copied and then only had names and literals changed."""

from collections.abc import Iterator

from smellscan.analysis.clones.duplicates import Copy, DuplicateLimits, Group, duplicates_from
from smellscan.analysis.clones.index import scope_at
from smellscan.analysis.clones.steps import span, steps_at
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.program.program import Program
from smellscan.program.scope import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._copies import (
    SHOWN_COPIES,
    DuplicateOptions,
    inline_limits,
    selected_drift,
)
from smellscan.rules.structure._wording import counted, listed, named, quoted

_SEPARATE_WARNINGS = 3  # files that share more blocks than this call for one decision


class DuplicateLogic(ProgramRule):
    """One finding for each group of copies."""

    name = "duplicate-logic"
    family = "structure"
    level = Level.WARNING
    options_type = DuplicateOptions
    options: DuplicateOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Report the groups that begin in a module."""
        reinvented = self.selected.get("reinvented-helper")
        limits = DuplicateLimits(
            self.options.min_statements,
            self.options.min_similarity,
            selected_drift(self),
            inline_limits(self, reinvented) if reinvented else None,
        )
        by_files: dict[frozenset[str], list[Group]] = {}
        for group in duplicates_from(program, module.path, limits):
            large = (copy for copy in group if copy.unbroken >= self.options.warning_statements)
            paths = frozenset(copy.block.place.path for copy in large)
            if len(paths) > 1:
                by_files.setdefault(paths, []).append(group)
            else:
                yield self._finding(program, group, Level.NOTE)
        for groups in by_files.values():
            largest, *rest = sorted(groups, key=lambda group: -group[0].same)
            is_one_matter = len(groups) > _SEPARATE_WARNINGS
            yield self._finding(program, largest, Level.WARNING, len(rest) * is_one_matter)
            for group in rest:
                yield self._finding(program, group, Level.NOTE if is_one_matter else Level.WARNING)

    def _finding(self, program: Program, group: Group, level: Level, more: int = 0) -> Finding:
        first, *others = group
        scope = scope_at(program, first.block.place)
        head, extent = _locations(program, first)
        size = min(first.same, max(copy.same for copy in others))
        paths = {copy.block.place.path for copy in group}
        where = _where(program, group) if len(others) == 1 else counted(len(others), "other place")
        spread = f", across {len(paths)} files" if len(paths) > 1 and len(others) > 1 else ""
        is_exact = all(copy.unbroken == first.same and not copy.differing for copy in group)
        almost = "" if is_exact else ", with small differences"
        evidence = [_evidence(program, copy) for copy in others[:SHOWN_COPIES]]
        if len(others) > SHOWN_COPIES:
            evidence.append(Evidence(f"and {len(others) - SHOWN_COPIES:,} more"))
        if more:
            evidence.append(Evidence(f"these files share {more} more large blocks, given as notes"))
        return self.finding(
            f"{size} statements of {named(scope)} are repeated in {where}{spread}{almost}",
            head,
            level=level,
            evidence=evidence,
            help=_help(program, group),
            extent=extent,
            subject=_subject(program, first),
        )


def _locations(program: Program, copy: Copy) -> tuple[Location, Location]:
    place, start, stop = copy.block
    scope, steps = scope_at(program, place), steps_at(program, place)[start:stop]
    return scope.head(scope.body.statements[steps[0].statement]), span(scope, steps)


def _where(program: Program, group: Group) -> str:
    one, other = (scope_at(program, copy.block.place) for copy in group)
    if one is other:
        return "another part of it"
    is_near = one.module is other.module or other.parent is None
    return named(other) if is_near else f"`{other.full_name}`"


def _evidence(program: Program, copy: Copy) -> Evidence:
    scope, steps = scope_at(program, copy.block.place), steps_at(program, copy.block.place)
    lines = [str(scope.body.statements[steps[at].statement].line) for at in copy.differing]
    differing = f", differing at line{'s' * (len(lines) > 1)} {listed(lines)}" if lines else ""
    return Evidence(f"a copy in {named(scope)}{differing}", *_locations(program, copy))


def _help(program: Program, group: Group) -> str:
    """Names the literals that the shared function would take as parameters."""
    own, *others = (
        [
            one
            for step in steps_at(program, place)[start:stop]
            if not step.is_log
            for one in step.literals
        ]
        for place, start, stop in (copy.block for copy in group[:SHOWN_COPIES])
    )
    varying = [one[1:] for one in dict.fromkeys(own) if any(one not in other for other in others)]
    advice = "move the block into one function and call it from each place"
    shortened = (one if len(one) <= 30 else one[:27] + "..." for one in varying)
    return f"{advice}; what varies is {quoted(shortened, 4)}" if varying else advice


def _subject(program: Program, copy: Copy) -> str:
    step = steps_at(program, copy.block.place)[copy.block.start]
    return " ".join([step.kind, *step.tokens[:12]])
