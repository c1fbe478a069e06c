"""Groups of blocks that are equal but for local names, literals and a few statements.

Places that share a window form a component, which is grouped once and on its own. There, each
block not yet in a group is aligned with all its copies, which leaves them nothing to do in turn.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from smellscan.core.exemption import Reason
from smellscan.facts.shapes import CLONE_WINDOW
from smellscan.program.program import Program
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.alignment import Match, Track, align, overlap, whole_blocks
from smellscan.rules.structure._clones.drift import DriftLimits, is_taken
from smellscan.rules.structure._clones.homes import why_unshared
from smellscan.rules.structure._clones.index import (
    Place,
    component,
    holders,
    is_clause,
    keys_at,
    lowest_neighbour,
    scope_at,
    shape_at,
    shared_keys,
    step_ends,
)
from smellscan.rules.structure._clones.inlined import InlineLimits, inlined_at
from smellscan.rules.structure._clones.steps import (
    Block,
    Renaming,
    Step,
    are_twins,
    is_async,
    is_logic,
    literals_in,
    steps_at,
    steps_in,
)
from smellscan.rules.structure._clones.worth import (
    are_siblings,
    closure_tokens,
    is_idiom,
    is_liftable,
    parameter_count,
)

_TRIES = 8  # times that one window may start a search, so that failures do not cost all pairs
_MOST_TURNS = 8
_CANDIDATE_BLOCKS = 16
_MOST_PARAMETERS = 5
_SHORT_EXTRA = 2  # a block is short until it has this many statements more than the minimum
_NEAR_MISS_EXTRA = 3  # further equal statements that a copy needs if differences break it up


class NotWorthIt(Reason):
    """Why copies are left as they are. See duplicate-logic's page."""

    ASYNC_TWINS = "async-twins"
    MANY_LITERALS = "many-literals"
    CONTAINER_IDIOM = "container-idiom"
    PARTIAL_PAIR = "partial-pair"
    HARD_TO_LIFT = "hard-to-lift"
    MANY_PARAMETERS = "many-parameters"
    OTHER_CLOSURES = "other-closures"
    OWN_VERSIONS = "own-versions"
    SIBLING_OVERRIDES = "sibling-overrides"
    BOILERPLATE = "boilerplate"


class DuplicateLimits(NamedTuple):
    """What counts as a copy, and which other kinds of copy take a place first."""

    statements: int
    similarity: float
    drift: DriftLimits | None
    inline: InlineLimits | None


class Copy(NamedTuple):
    """One member of a group."""

    block: Block
    same: int  # statements equal to the model's
    unbroken: int  # the most of those in a row
    differing: tuple[int, ...]  # its steps that the model lacks or has otherwise
    solid: Block  # its longest run of whole statements without a difference


Group = tuple[Copy, ...]  # the model first


class Duplicates(NamedTuple):
    """The groups of some places, and the blocks that were spared from being in one."""

    groups: list[Group]
    spared: dict[Block, Reason]


def duplicates_from(program: Program, path: str, limits: DuplicateLimits) -> Iterator[Duplicates]:
    """Those of every component whose first place is in a file."""
    links = partial(_links, program)
    for number in shared_keys(program, path, "clone:"):
        place = Place(path, number)
        if lowest_neighbour(place, links) == place:
            yield _component_groups(program, place, limits)


def _links(program: Program, place: Place) -> list[tuple[Place, ...]]:
    keys = keys_at(program, place, "clone:")
    return [holders(program, key) for key in keys]


@query(on_cycle=Duplicates([], {}))
def _component_groups(program: Program, first: Place, limits: DuplicateLimits) -> Duplicates:
    places = component(first, partial(_links, program), unless_before=True)
    return _Grouping(program, places, limits).groups()


class _Grouping:
    """The search through one component."""

    def __init__(self, program: Program, places: list[Place], limits: DuplicateLimits) -> None:
        self._program = program
        self._limits = limits
        self._tracks = {place: self._track(place) for place in places}
        self._claimed: dict[Place, set[int]] = {place: set() for place in places}
        self._spared: dict[Block, Reason] = {}
        self._tries: Counter[tuple[int, ...]] = Counter()
        self._windows: dict[tuple[int, ...], list[tuple[Track, int]]] = {}
        for track in self._tracks.values():
            for at, window in _windows_of(track):
                self._windows.setdefault(window, []).append((track, at))

    def groups(self) -> Duplicates:
        groups: list[Group] = []
        for track in self._tracks.values():
            matches = self._matches(track)
            while matches := [match for match in matches if self._is_news(match)]:
                model = self._best_block(matches)
                members = [match for match in matches if self._covers(match, model)]
                matches = [match for match in matches if not self._covers(match, model)]
                if group := self._group(model, members):
                    groups.append(group)
        return Duplicates(groups, {at: why for at, why in self._spared.items() if self._fresh(at)})

    def _track(self, place: Place) -> Track:
        program, limits = self._program, self._limits
        shape = shape_at(program, place)
        barred: set[int] = set()
        if limits.drift and is_taken(program, place, limits.drift):
            barred.update(range(len(shape.exact)))
        elif limits.inline:
            for inlined in inlined_at(program, place, limits.inline):
                if not inlined.spared:
                    barred.update(range(inlined.block.start, inlined.block.stop))
        return Track(place, shape.exact, shape.levels, step_ends(shape.levels), frozenset(barred))

    def _matches(self, track: Track) -> list[Match]:
        """The copies of whatever in a track is in no group yet."""
        matches: list[Match] = []
        aligned: set[tuple[Place, int, int]] = set()
        claimed = self._claimed[track.place]
        for at, window in _windows_of(track):
            others = self._windows[window]
            if len(others) == 1 or not claimed.isdisjoint(range(at, at + CLONE_WINDOW)):
                continue
            self._tries[window] += 1
            if self._tries[window] > _TRIES:
                continue
            most = self._longest_match(track, others)
            for other, other_at in others:
                is_behind = other is track and other_at < at + CLONE_WINDOW
                if not is_behind and (other.place, at, other_at) not in aligned:
                    pairs = align(track, at, other, other_at, most)
                    aligned.update((other.place, *pair) for pair in pairs.items())
                    matches += whole_blocks(track, other, pairs, self._limits.statements)
        return matches

    def _longest_match(self, track: Track, found: list[tuple[Track, int]]) -> int:
        """Code that repeats itself matches at every shift, so there a match is a turn or two."""
        starts = [at for other, at in found if other is track]
        if len(starts) <= _MOST_TURNS:
            return len(track.exact)
        turn = min(later - earlier for earlier, later in pairwise(starts))
        return turn * ceil(self._limits.statements / turn)

    def _fresh(self, block: Block) -> bool:
        """Whether enough of a block is in no group to be worth a finding."""
        claimed = self._claimed[block.place]
        free = sum(at not in claimed for at in range(block.start, block.stop))
        return free >= self._limits.statements and 2 * free > block.stop - block.start

    def _is_news(self, match: Match) -> bool:
        return self._fresh(match.own) or self._fresh(match.copy)

    def _covers(self, match: Match, model: Block) -> bool:
        return overlap(match.own, model) >= self._limits.similarity * (model.stop - model.start)

    def _best_block(self, matches: list[Match]) -> Block:
        """The block whose copies come to the most code."""
        common = Counter(match.own for match in matches).most_common(_CANDIDATE_BLOCKS)

        def saving(block: Block) -> int:
            return sum(overlap(one.own, block) for one in matches if self._covers(one, block))

        return max((block for block, _ in common), key=saving)

    def _group(self, model: Block, members: list[Match]) -> Group:
        if not is_logic(steps_in(self._program, model)):
            return ()
        size = _size(self._tracks[model.place], model)
        copies = [Copy(model, size, size, (), model)]
        taken = {(model.place, at) for at in range(model.start, model.stop)}
        for match in members:
            if copy := self._checked(model, match):
                steps = {(copy.block.place, at) for at in range(copy.block.start, copy.block.stop)}
                if taken.isdisjoint(steps):
                    taken |= steps
                    copies.append(copy)
        first = next((copy for copy in copies if self._fresh(copy.block)), None)
        if len(copies) == 1 or first is None:
            return ()
        if reason := self._excuse(copies):
            self._spared.setdefault(copies[1].block, reason)
            return ()
        for place, at in taken:
            self._claimed[place].add(at)
        return (first, *(copy for copy in copies if copy is not first))

    def _excuse(self, copies: list[Copy]) -> NotWorthIt | None:
        """A function for a short block, or for just two, saves little, so it must come easily."""
        program, least = self._program, self._limits.statements
        model, other = copies[:2]
        if model.same < least + _SHORT_EXTRA and is_idiom(program, model.block):
            return NotWorthIt.CONTAINER_IDIOM
        is_apart = model.block.place.path != other.block.place.path
        if len(copies) > 2 or other.same >= (least + _SHORT_EXTRA if is_apart else 2 * least):
            return None
        size = _size(self._tracks[other.block.place], other.solid)
        if size >= least + _SHORT_EXTRA:
            return None
        if size < least:
            return NotWorthIt.PARTIAL_PAIR
        if not is_liftable(program, other.solid):
            return NotWorthIt.HARD_TO_LIFT
        if parameter_count(program, other.solid, model.block) > _MOST_PARAMETERS:
            return NotWorthIt.MANY_PARAMETERS
        if len(closure_tokens(program, model.block)) != len(closure_tokens(program, other.block)):
            return NotWorthIt.OTHER_CLOSURES
        if is_apart and are_siblings(program, model.block.place, other.block.place):
            return NotWorthIt.SIBLING_OVERRIDES
        return None

    def _checked(self, model: Block, match: Match) -> Copy | None:
        """The part of a match that answers to the model, if it holds up on the real statements."""
        program, limits, track = self._program, self._limits, self._tracks[match.copy.place]
        pairs = [pair for pair in match.pairs.items() if model.start <= pair[0] < model.stop]
        if len(pairs) < limits.statements:
            return None
        block = Block(track.place, pairs[0][1], max(track.ends[theirs] for _, theirs in pairs))
        own, its = steps_at(program, model.place), steps_at(program, block.place)
        renaming = Renaming()
        agreed = [
            (mine, theirs)
            for mine, theirs in pairs
            if its[theirs].is_log or renaming.agrees(own[mine], its[theirs])
        ]
        size = max(model.stop - model.start, block.stop - block.start)
        same = sum(not is_clause(track.levels[theirs]) for _, theirs in agreed)
        unbroken = _longest_run(agreed, track)
        substance = sum(not its[theirs].output for _, theirs in agreed)
        if (
            (unbroken < limits.statements and substance < limits.statements + _NEAR_MISS_EXTRA)
            or substance < limits.statements - 1
            or len(agreed) < limits.similarity * size
            or not track.barred.isdisjoint(range(block.start, block.stop))
        ):
            return None
        if reason := self._why_no_copy(model, block, same, unbroken):
            self._spared.setdefault(block, reason)
            return None
        differing = set(range(block.start, block.stop)) - {theirs for _, theirs in agreed}
        solid = _solid_block(agreed, self._tracks[model.place], track)
        return Copy(block, same, unbroken, tuple(sorted(differing)), solid)

    def _why_no_copy(self, model: Block, block: Block, same: int, unbroken: int) -> Reason | None:
        """Why one function could not, or would not, stand for two blocks that match."""
        program = self._program
        one, other = (scope_at(program, each.place) for each in (model, block))
        own, its = steps_in(program, model), steps_in(program, block)
        if _is_pattern(own, its, same, unbroken):
            return NotWorthIt.MANY_LITERALS
        is_mixed = is_async(one) != is_async(other) and any(step.awaits for step in (*own, *its))
        if is_mixed or are_twins(program, one, other):
            return NotWorthIt.ASYNC_TWINS
        return why_unshared(program, one, other)


def _windows_of(track: Track) -> Iterator[tuple[int, tuple[int, ...]]]:
    windows = zip(*(track.exact[offset:] for offset in range(CLONE_WINDOW)), strict=False)
    return ((at, window) for at, window in enumerate(windows) if at not in track.barred)


def _is_pattern(own: list[Step], its: list[Step], same: int, unbroken: int) -> bool:
    """Whether so many literals differ that a shared function would be all parameters."""
    allowed = max(1.5 * same - 3, same) if unbroken == same else 0.6 * same
    return len(literals_in(own).keys() - literals_in(its)) > allowed


def _size(track: Track, block: Block) -> int:
    return sum(not is_clause(level) for level in track.levels[block.start : block.stop])


def _solid_block(pairs: list[tuple[int, int]], own: Track, its: Track) -> Block:
    """The longest run of whole statements, one after another, whose steps are all in `pairs`."""
    partners = {theirs: mine for mine, theirs in pairs}
    best = Block(its.place, 0, 0)
    for mine, start in pairs:
        if best.start <= start < best.stop:
            continue
        shift, stop = mine - start, start
        while (
            stop in partners
            and its.levels[stop] == its.levels[start]
            and own.ends[partners[stop]] == its.ends[stop] + shift
            and all(partners.get(at) == at + shift for at in range(stop, its.ends[stop]))
        ):
            stop = its.ends[stop]
        if stop - start > best.stop - best.start:
            best = Block(its.place, start, stop)
    return best


def _longest_run(pairs: list[tuple[int, int]], track: Track) -> int:
    """The most statements in a row that match, given pairs whose second steps are in `track`."""
    longest = run = 0
    previous = (-2, -2)
    for mine, theirs in pairs:
        run = run if previous == (mine - 1, theirs - 1) else 0
        run += not is_clause(track.levels[theirs])
        longest, previous = max(longest, run), (mine, theirs)
    return longest
