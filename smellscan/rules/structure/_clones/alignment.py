"""Grows a window that two places share into the blocks that match, across small differences."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.facts.shapes import BLOCKS
from smellscan.rules.structure._clones.index import Place, is_clause
from smellscan.rules.structure._clones.steps import Block

Pairs = dict[int, int]  # a step of one track to the step of another that matches it

_GAPS = ((1, 1), (1, 0), (0, 1), (2, 2), (2, 0), (0, 2), (2, 1), (1, 2), (3, 0), (0, 3))
_OVERHANG = 2  # unmatched steps that the last compound statement of a block may end with


class Track(NamedTuple):
    """The hashes of one place. `barred` steps belong to another finding and stop a match."""

    place: Place
    exact: list[int]
    levels: list[int]
    ends: list[int]
    barred: frozenset[int]


class Match(NamedTuple):
    """A block of one track and its copy in another."""

    own: Block
    copy: Block
    pairs: Pairs


def align(one: Track, at: int, other: Track, other_at: int, most: int) -> Pairs:
    """At most `most` steps that match on both sides of a matching pair, in order."""
    shift = one.levels[at] // len(BLOCKS) - other.levels[other_at] // len(BLOCKS)
    # Two blocks of one place must not run into each other.
    room = min(abs(at - other_at), most) if one is other else most

    def matches(mine: int, theirs: int) -> bool:
        return (
            0 <= mine < len(one.exact)
            and 0 <= theirs < len(other.exact)
            and one.exact[mine] == other.exact[theirs]
            and one.levels[mine] // len(BLOCKS) - other.levels[theirs] // len(BLOCKS) == shift
        )

    def resumes(mine: int, theirs: int, way: int) -> bool:
        at_edges = not (0 <= mine + way < len(one.exact) or 0 <= theirs + way < len(other.exact))
        return matches(mine, theirs) and (at_edges or matches(mine + way, theirs + way))

    pairs: Pairs = {}
    for way, mine, theirs in ((1, at, other_at), (-1, at - 1, other_at - 1)):
        while len(pairs) < room:
            if not matches(mine, theirs):
                after_gaps = ((mine + way * own, theirs + way * its) for own, its in _GAPS)
                mine, theirs = next((pair for pair in after_gaps if resumes(*pair, way)), (-1, -1))
            if mine < 0 or mine in one.barred or theirs in other.barred:
                break
            pairs[mine] = theirs
            mine, theirs = mine + way, theirs + way
    return dict(sorted(pairs.items()))


def whole_blocks(one: Track, other: Track, pairs: Pairs, least: int) -> Iterator[Match]:
    """The runs of whole statements, of `least` steps or more, that an alignment covers."""
    if len(pairs) < least:
        return
    start, highest = min(pairs), max(pairs)
    while start <= highest:
        last = _last_sibling(one, other, pairs, start, highest)
        if last is None:
            start += 1
            continue
        own = Block(one.place, start, one.ends[last])
        copy = Block(other.place, pairs[start], other.ends[pairs[last]])
        if own.stop - own.start >= least and not overlap(own, copy):
            inside = {mine: pairs[mine] for mine in range(start, own.stop) if mine in pairs}
            yield Match(own, copy, inside)
        start = own.stop


def overlap(one: Block, other: Block) -> int:
    """The number of steps that are in both."""
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return max(shared, 0) if one.place == other.place else 0


def _last_sibling(one: Track, other: Track, pairs: Pairs, start: int, highest: int) -> int | None:
    """The last statement, from `start` on in its block, that matches to its end."""
    if start not in pairs or is_clause(one.levels[start]):
        return None
    last, at, other_at = None, start, pairs[start]
    while at <= highest and one.levels[at] == one.levels[start]:
        if at in pairs:
            while other_at < pairs[at] and other.levels[other_at] == other.levels[pairs[start]]:
                other_at = other.ends[other_at]
            if (
                other_at != pairs[at]
                or other.levels[other_at] != other.levels[pairs[start]]
                or one.ends[at] > highest + 1 + _OVERHANG
                or other.ends[other_at] > pairs[highest] + 1 + _OVERHANG
            ):
                break
            last = at
        at = one.ends[at]
    return last
