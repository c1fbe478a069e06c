"""Blocks that were copied and then only had names and literals changed."""

from collections.abc import Iterable, Iterator

from smellscan.conventions.lexicon import Lexicon
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.wording import counted
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._clones.duplicates import (
    Copy,
    DuplicateLimits,
    Group,
    NotWorthIt,
    duplicates_from,
)
from smellscan.rules.structure._clones.homes import known_name
from smellscan.rules.structure._clones.index import scope_at
from smellscan.rules.structure._clones.steps import Block, span, steps_at, steps_in
from smellscan.rules.structure._clones.worth import (
    are_siblings,
    calls_own_versions,
    closure_tokens,
    is_whole_body,
    parameter_count,
    result_count,
    substance,
    varying_literals,
)
from smellscan.rules.structure._copies import (
    SHOWN_COPIES,
    DuplicateOptions,
    inline_limits,
    selected_drift,
)
from smellscan.rules.structure._wording import listed, quoted
from smellscan.rules.wording import named

_SEPARATE_FINDINGS = 3  # files that share more blocks than this call for one decision
_LOGIC = 3  # decisions; every use of a framework or a resource brings one or two of its own
_DENSE_TOKENS = 5  # for each statement of the minimum, which makes up for one decision
_MANY = 10  # copies, which make up for one too
_FEW_LITERALS = 2
_PARAMETERISED_EXTRA = 4  # further working statements that make up for changed literals
_IDENTICAL = 0.9  # of a short copy's tokens; under that, its literals are its substance
_MOSTLY_IDENTICAL = 2 / 3
_HABIT = 4  # copies, among which a function pays even if it takes their literals
_NARROW = 6  # values that pass into and out of a short block
_FEW_INPUTS = 2
_MOST_RESULTS = 5
_WEIGHTY_TOKENS = 6  # for each statement that a warning needs


class DuplicateLogic(ProgramRule):
    """One finding for each group of copies."""

    name = "duplicate-logic"
    family = "structure"
    level = Level.WARNING
    tables = (Lexicon,)
    options_type = DuplicateOptions
    options: DuplicateOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report the groups that begin in a module."""
        reinvented = self.selected.get("reinvented-helper")
        limits = DuplicateLimits(
            self.options.min_statements,
            self.options.min_similarity,
            selected_drift(self),
            inline_limits(self, reinvented) if reinvented else None,
        )
        by_files: dict[frozenset[str], list[Group]] = {}
        for found in duplicates_from(program, module.path, limits):
            for group in found.groups:
                by_files.setdefault(_paths(group), []).append(group)
            for block, reason in found.spared.items():
                yield self.exempt(reason, _locations(program, block)[0])
        for paths, groups in by_files.items():
            if len(paths) > 1 and len(groups) > _SEPARATE_FINDINGS:
                groups.sort(key=lambda group: (not self._is_large(group), -group[0].same))
                yield self._verdict(program, groups)
            else:
                yield from (self._verdict(program, [group]) for group in groups)

    def _verdict(self, program: Program, groups: list[Group]) -> Finding | Exemption:
        """Weighed after grouping, so that what is spared never regroups into other findings."""
        first, *more = groups
        plain = [(group, copy) for group in groups if (copy := self._plain_copy(program, group))]
        if plain:
            is_weighty = any(self._is_weighty(program, group[0], copy) for group, copy in plain)
            return self._finding(program, first, more, Level.WARNING if is_weighty else Level.NOTE)
        if not any(self._is_logic(program, group) for group in groups):
            reason = NotWorthIt.BOILERPLATE
        elif not more and _are_back_ends(program, first):
            reason = NotWorthIt.SIBLING_OVERRIDES
        elif not more and self._is_frame(program, first) and _are_namesakes(program, first):
            reason = NotWorthIt.OWN_VERSIONS
        elif not more and not self._pays(program, first):
            reason = NotWorthIt.LITTLE_GAIN
        else:
            return self._finding(program, first, more, Level.NOTE)
        return self.exempt(reason, _locations(program, first[1].block)[0])

    def _is_logic(self, program: Program, group: Group) -> bool:
        """Whether copies share decisions, and not only the form that their setting asks for."""
        least = self.options.min_statements
        is_shipped = any(_is_shipped(program, copy) for copy in group[:SHOWN_COPIES])
        for copy in group[1:SHOWN_COPIES]:
            shared = substance(program, group[0].block, copy.block)
            is_long = shared.working >= least + _PARAMETERISED_EXTRA
            is_dense = shared.tokens - shared.verbatim >= _DENSE_TOKENS * least  # keywords aside
            is_much = is_long or is_dense or len(group) >= _MANY
            is_alike = is_long or shared.verbatim >= least or shared.varying <= _FEW_LITERALS
            is_logic = is_alike and shared.decisions + is_much >= _LOGIC
            if (is_logic and is_shipped) or shared.verbatim >= 2 * least:
                return True
        return False

    def _pays(self, program: Program, group: Group) -> bool:
        """Whether copies are large or many, or are one procedure with a narrow way in and out."""
        least = self.options.min_statements
        first, *others = group[:SHOWN_COPIES]
        for copy in others:
            shared = substance(program, first.block, copy.block)
            is_close = shared.identical >= _MOSTLY_IDENTICAL
            is_large = shared.verbatim >= (2 if is_close else 3) * least
            if is_large or len(group) + (copy.same >= 2 * least) >= _HABIT:
                return True
            passed = parameter_count(program, copy.block, first.block)
            if is_close and passed <= _FEW_INPUTS and is_whole_body(program, copy.block):
                return True
            is_loop = shared.loops and shared.working >= least - 1
            is_one = is_loop or shared.identical >= _IDENTICAL
            if is_one and passed + result_count(program, copy.block) <= _NARROW:
                return True
        return False

    def _plain_copy(self, program: Program, group: Group) -> Copy | None:
        """One by which shipped files repeat logic nearly word for word, or at length."""
        least = self.options.warning_statements
        first, *others = group[:SHOWN_COPIES]
        for copy in others:
            is_apart = copy.unbroken >= least and len(_paths((first, copy))) > 1
            if is_apart and _is_shipped(program, first) and _is_shipped(program, copy):
                shared = substance(program, first.block, copy.block)
                is_close = shared.verbatim >= max(least, 0.75 * copy.same)
                is_much = is_close or shared.verbatim >= 1.5 * least
                if is_much and shared.decisions - shared.lookups >= _LOGIC:
                    return None if self._is_frame(program, group) else copy
        return None

    def _is_weighty(self, program: Program, model: Copy, copy: Copy) -> bool:
        """Whether there is enough identical text to outweigh the call that would replace it."""
        shared = substance(program, model.block, copy.block)
        least = _WEIGHTY_TOKENS * self.options.warning_statements
        if shared.tokens >= 2 * least:
            return True
        if shared.identical < _MOSTLY_IDENTICAL:
            return False
        return is_whole_body(program, copy.block) or (
            shared.tokens >= least and result_count(program, copy.block) <= _MOST_RESULTS
        )

    def _is_frame(self, program: Program, group: Group) -> bool:
        """Whether two short blocks are each the frame around their own module's function."""
        one, other, *rest = group
        is_short = not rest and other.same < 2 * self.options.min_statements
        return is_short and calls_own_versions(program, one.block, other.block)

    def _is_large(self, group: Group) -> bool:
        least = self.options.warning_statements
        return len(_paths(copy for copy in group if copy.unbroken >= least)) > 1

    def _finding(self, program: Program, group: Group, more: list[Group], level: Level) -> Finding:
        first, *others = group
        scope = scope_at(program, first.block.place)
        head, extent = _locations(program, first.block)
        size = min(first.same, max(copy.same for copy in others))
        paths = _paths(group)
        where = _where(program, group) if len(others) == 1 else counted(len(others), "other place")
        spread = f", across {len(paths)} files" if len(paths) > 1 and len(others) > 1 else ""
        is_exact = all(copy.unbroken == first.same and not copy.differing for copy in group)
        is_exact = is_exact and len({closure_tokens(program, copy.block) for copy in group}) == 1
        almost = "" if is_exact else ", with small differences"
        evidence = [_evidence(program, copy) for copy in others[:SHOWN_COPIES]]
        if len(others) > SHOWN_COPIES:
            evidence.append(Evidence(f"and {len(others) - SHOWN_COPIES:,} more"))
        evidence += [_further(program, one) for one in more[:SHOWN_COPIES]]
        also = f"; these files share {len(more)} more blocks" if more else ""
        return self.finding(
            f"{size} statements of {named(scope)} are repeated in {where}{spread}{almost}{also}",
            head,
            level=level,
            evidence=evidence,
            help=_help(program, group),
            extent=extent,
            subject=_subject(program, first),
        )


def _paths(copies: Iterable[Copy]) -> frozenset[str]:
    return frozenset(copy.block.place.path for copy in copies)


def _is_shipped(program: Program, copy: Copy) -> bool:
    return scope_at(program, copy.block.place).module.role is Role.SHIPPED


def _are_namesakes(program: Program, group: Group) -> bool:
    return len({scope_at(program, copy.block.place).name for copy in group}) == 1


def _are_back_ends(program: Program, group: Group) -> bool:
    """Whether overrides of one method are just two, or share steps and hardly a decision."""
    first, *others = (copy.block for copy in group[:SHOWN_COPIES])
    return all(
        first.place.path != other.place.path and are_siblings(program, first.place, other.place)
        for other in others
    ) and (len(others) == 1 or substance(program, first, others[0]).decisions < _LOGIC)


def _further(program: Program, group: Group) -> Evidence:
    one, other = (scope_at(program, copy.block.place) for copy in group[:2])
    text = f"they also share {group[1].same} statements of {named(one)} and {named(other)}"
    return Evidence(text, _locations(program, group[1].block)[0])


def _locations(program: Program, block: Block) -> tuple[Location, Location]:
    scope, steps = scope_at(program, block.place), steps_in(program, block)
    return scope.head(scope.body.statements[steps[0].statement]), span(scope, steps)


def _where(program: Program, group: Group) -> str:
    one, other = (scope_at(program, copy.block.place) for copy in group)
    if one is other:
        return "another part of it"
    is_near = one.module is other.module or other.parent is None
    return named(other) if is_near else f"`{known_name(program, other)}`"


def _evidence(program: Program, copy: Copy) -> Evidence:
    scope, steps = scope_at(program, copy.block.place), steps_at(program, copy.block.place)
    lines = [str(scope.body.statements[steps[at].statement].line) for at in copy.differing]
    differing = f", differing at line{'s' * (len(lines) > 1)} {listed(lines, 5)}" if lines else ""
    return Evidence(f"a copy in {named(scope)}{differing}", *_locations(program, copy.block))


def _help(program: Program, group: Group) -> str:
    """Names the literals that the shared function would take as parameters."""
    first, *others = (copy.block for copy in group[:SHOWN_COPIES])
    varying = dict.fromkeys(it for one in others for it in varying_literals(program, first, one))
    advice = "move the block into one function and call it from each place"
    shortened = (one if len(one) <= 30 else one[:27] + "..." for one in varying)
    return f"{advice}; what varies is {quoted(shortened, 4)}" if varying else advice


def _subject(program: Program, copy: Copy) -> str:
    step = steps_at(program, copy.block.place)[copy.block.start]
    return " ".join([step.kind, *step.tokens[:12]])
