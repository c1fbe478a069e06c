"""Functions in several modules that began as one and no longer behave alike."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b
from typing import NamedTuple

from smellscan.core.exemption import Reason
from smellscan.facts.shapes import Shape
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.differences import (
    Difference,
    behaviour,
    difference,
    is_rearranged,
)
from smellscan.rules.structure._clones.homes import why_unshared
from smellscan.rules.structure._clones.index import (
    Place,
    component,
    holders,
    keys_at,
    lowest_neighbour,
    scope_at,
    shape_at,
    shared_keys,
    size_of,
)
from smellscan.rules.structure._clones.steps import literals_at
from smellscan.rules.structure._clones.variants import Variant, why_both_stay, why_they_differ

_REMEMBERED = 12  # earlier functions kept for each statement, which bounds the comparisons
_COMPARED = 3
_WEIGHED_VERSIONS = 5
_HASH_SLACK = 0.25  # one changed token costs a whole statement when hashes are compared
_LEAST_SHARED_TOKENS = 14  # what a function under the size limit must share with its namesake
_MOST_LITERAL_SWAPS = 2
_MOST_RENAMED_CHANGES = 3  # steps; a copy that was given a name and more changes has its own job


class DriftLimits(NamedTuple):
    """How large and how alike two functions must be."""

    statements: int
    similarity: float
    same_name_similarity: float
    warning_statements: int  # that match in a row


Family = tuple[tuple[Place, ...], ...]  # each behaviour's functions, the most common first


class _Clusters(NamedTuple):
    """The holders of one key."""

    copies: dict[Place, tuple[Place, ...]]
    spared: dict[Place, Reason]  # each differs from an earlier holder as a copy would


def variants_in(program: Program, path: str, limits: DriftLimits) -> Iterator[tuple[Place, Reason]]:
    """The functions of a file that would be in a family, were they not meant to differ."""
    for number, keys in shared_keys(program, path, "like:").items():
        place = Place(path, number)
        reasons = (_clusters(program, key, limits).spared.get(place) for key in keys)
        if (reason := next(filter(None, reasons), None)) and not drift_of(program, place, limits):
            yield place, reason


def families_from(program: Program, path: str, limits: DriftLimits) -> Iterator[Family]:
    """The families whose first function is in a file."""
    links = partial(_links, program, limits)
    for number in shared_keys(program, path, "like:"):
        place = Place(path, number)
        if lowest_neighbour(place, links) == place:
            family = _family(program, place, limits)
            if family and min(places[0] for places in family) == place:
                yield family


def drift_of(program: Program, place: Place, limits: DriftLimits) -> Family:
    """The family that a function is in; empty if it has no copy that differs."""
    links = partial(_links, program, limits)
    while (lower := lowest_neighbour(place, links)) != place:
        place = lower
    return _family(program, place, limits)


def missed_guard(program: Program, family: Family, limits: DriftLimits) -> bool:
    """Whether long namesakes differ in that one has every check of the other, and more."""
    for other, *_ in family[1 : 1 + _WEIGHED_VERSIONS]:
        model = family[0][0]
        if is_namesake(shape_at(program, model), shape_at(program, other)):
            found = difference(program, model, other)
            if found.adds_guard and found.unbroken >= limits.warning_statements:
                return True
    return False


def is_taken(program: Program, place: Place, limits: DriftLimits) -> bool:
    """Whether diverged-copies warns of a function. A preview finding displaces no other."""
    return missed_guard(program, drift_of(program, place, limits), limits)


@query(on_cycle=())
def _family(program: Program, start: Place, limits: DriftLimits) -> Family:
    places = component(start, partial(_links, program, limits))
    if len({place.path for place in places}) < 2:
        return ()
    if len(places) == 2 and all(
        size_of(shape_at(program, one)) < limits.statements for one in places
    ):
        return ()  # two small namesakes may be alike by chance
    texts: dict[bytes, list[Place]] = {}
    for place in places:
        texts.setdefault(_text_digest(program, place), []).append(place)
    behaviours: dict[object, list[Place]] = {}
    for same in texts.values() if len(texts) > 1 else ():
        behaviours.setdefault(behaviour(program, same[0]), []).extend(same)
    versions: list[list[Place]] = []
    for some in behaviours.values():
        alike = (one for one in versions[:_REMEMBERED] if is_rearranged(program, one[0], some[0]))
        if version := next(alike, None):
            version += some
        else:
            versions.append(some)
    ordered = sorted(map(sorted, versions), key=len, reverse=True)
    return tuple(tuple(some) for some in ordered) if len(ordered) > 1 else ()


def _links(program: Program, limits: DriftLimits, place: Place) -> list[tuple[Place, ...]]:
    keys = keys_at(program, place, "like:")
    found = (_clusters(program, key, limits).copies.get(place) for key in keys)
    return [cluster for cluster in found if cluster]


@query(on_cycle=_Clusters({}, {}))
def _clusters(program: Program, key: str, limits: DriftLimits) -> _Clusters:
    """Sort the holders of a key into sets of copies, each around its first member."""
    clusters: dict[Place, list[Place]] = {}
    spared: dict[Place, Reason] = {}
    firsts_by_step: dict[int | str, list[Place]] = {}
    for place in holders(program, key):
        shape = shape_at(program, place)
        marks: list[int | str] = [shape.name, *dict.fromkeys(shape.exact)]
        votes = Counter(first for mark in marks for first in firsts_by_step.get(mark, ()))
        for first, _ in votes.most_common(_COMPARED):
            if _may_be_copies(shape_at(program, first), shape, limits):
                is_copy, reason = _compare(program, first, place, limits)
                if reason:
                    spared.setdefault(place, reason)
                if is_copy:
                    clusters[first].append(place)
                    break
        else:
            clusters[place] = [place]
            for mark in marks:
                firsts_by_step[mark] = [*firsts_by_step.get(mark, ())[1 - _REMEMBERED :], place]
    sets = [tuple(cluster) for cluster in clusters.values() if len(cluster) > 1]
    return _Clusters({place: cluster for cluster in sets for place in cluster}, spared)


def is_namesake(one: Shape, other: Shape) -> bool:
    """Whether two functions have one name, private or not."""
    return one.name.strip("_") == other.name.strip("_")


def _may_be_copies(one: Shape, other: Shape, limits: DriftLimits) -> bool:
    """A test on hashes alone, which spares most bodies from being decoded."""
    if is_namesake(one, other):
        return True
    own, its = set(one.exact), set(other.exact)
    is_alike = 2 * len(own & its) >= (limits.similarity - _HASH_SLACK) * (len(own) + len(its))
    return is_alike and min(size_of(one), size_of(other)) >= limits.statements


@query(on_cycle=b"")
def _text_digest(program: Program, place: Place) -> bytes:
    """Equal for verbatim copies, which are the commonest and need no other comparison."""
    scope = scope_at(program, place)
    lines = scope.module.lines[scope.header.line - 1 : scope.header.end_line]
    return blake2b("\n".join(lines).encode(errors="replace"), digest_size=16).digest()


@query(on_cycle=(False, None))
def _compare(
    program: Program, one: Place, other: Place, limits: DriftLimits
) -> tuple[bool, Reason | None]:
    """Whether two functions are copies, and what excuses a difference that looks like drift."""
    scopes = scope_at(program, one), scope_at(program, other)
    shapes = shape_at(program, one), shape_at(program, other)
    if _has_closures(program, one) or _has_closures(program, other):
        return False, None
    is_verbatim = shapes[0].exact == shapes[1].exact and (
        _text_digest(program, one) == _text_digest(program, other)
    )
    if not (is_verbatim or is_namesake(*shapes)):
        own, its = literals_at(program, one), literals_at(program, other)
        if own - its and its - own:
            return False, None  # a quick sign of what `_is_drift` would find
    if is_verbatim or behaviour(program, one) == behaviour(program, other):
        return not (why_both_stay(program, *scopes) or why_unshared(program, *scopes)), None
    # Variants side by side are meant to differ.
    if one.path == other.path or not _is_drift(
        found := difference(program, one, other), shapes, limits
    ):
        return False, None
    excuses = (why(program, *scopes) for why in (why_both_stay, why_they_differ, why_unshared))
    if reason := next(filter(None, excuses), None):
        return False, reason
    if not (found.reshaped or found.callee_swaps) and _are_counterparts(*scopes):
        return False, Variant.ADAPTED
    if not is_namesake(*shapes) and len(found.removed) != len(found.added):
        return False, Variant.ADAPTED  # the new name says what the further steps are for
    if not _looks_like_fix(found):
        return False, Variant.NO_FIX
    return True, Variant.REARRANGED if is_rearranged(program, one, other) else None


def _looks_like_fix(found: Difference) -> bool:
    """Whether one checks otherwise, only takes further steps, or has another limit or callee."""
    return found.changes_checks or not (found.removed and found.added and found.reshaped)


def _are_counterparts(one: Scope, other: Scope) -> bool:
    """Whether two methods have the same module, class and name, each in its own package."""
    own, its = ((each.module.name.rpartition(".")[2], each.qualname) for each in (one, other))
    return one.owner is not None and own == its


def _has_closures(program: Program, place: Place) -> bool:
    """What such a function does is in its closures, which are compared by themselves."""
    return any(child.kind != "lambda" for child in scope_at(program, place).children)


def _is_drift(found: Difference, shapes: tuple[Shape, Shape], limits: DriftLimits) -> bool:
    """Copies drift by a guard, an operator or a limit. Adapted ones swap names and literals."""
    if found.data_swaps or found.callee_swaps > 1 or found.literal_swaps > _MOST_LITERAL_SWAPS:
        return False
    has_swaps = bool(found.callee_swaps or found.literal_swaps)
    if not (found.reshaped or has_swaps):
        return False  # the same thing, spelled otherwise
    if not is_namesake(*shapes):
        is_one_edit = len(found.removed) + len(found.added) <= _MOST_RENAMED_CHANGES
        is_mended = is_one_edit and not (has_swaps or found.unshared)
        return is_mended and found.similarity >= limits.similarity
    # One name for another may be a fix. More show that each was fitted to its own place.
    least = limits.similarity if found.unshared > 1 else limits.same_name_similarity
    if max(map(size_of, shapes)) < limits.statements:
        return not has_swaps and found.shared >= _LEAST_SHARED_TOKENS and found.similarity >= least
    return found.similarity >= least
