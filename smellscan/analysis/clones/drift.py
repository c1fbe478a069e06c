"""Functions in several modules that began as one and no longer behave alike."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from smellscan.analysis.clones.index import (
    Place,
    component,
    holders,
    is_clause,
    lowest_neighbour,
    scope_at,
    shape_at,
    shared_keys,
)
from smellscan.analysis.clones.roles import is_free_standing
from smellscan.analysis.clones.steps import (
    LITERAL,
    READ,
    WRITE,
    Renaming,
    Step,
    are_twins,
    steps_at,
)
from smellscan.facts.shapes import BLOCKS, Shape
from smellscan.program.program import Program
from smellscan.program.tracking import query

_REMEMBERED = 12  # earlier functions kept for each statement, which bounds the comparisons
_COMPARED = 3
_LONGEST_EDIT = 400  # tokens; a longer stretch that differs is not searched for what it shares
_LEAST_SHARED_TOKENS = 14  # what a function under the size limit must share with its namesake
_LITERAL_EDITS = 2


class DriftLimits(NamedTuple):
    """How large and how alike two functions must be."""

    statements: int
    similarity: float
    same_name_similarity: float


class Line(NamedTuple):
    """A step that bears on behaviour."""

    step: Step
    text: tuple[str, ...]  # its kind and level, then its tokens


class Difference(NamedTuple):
    """How one function departs from another."""

    removed: list[Step]
    added: list[Step]
    shared: int  # tokens
    similarity: float
    swaps: int  # different names or literals put in place of others
    literal_swaps: int
    reshaped: bool  # something more than such swaps


Family = tuple[tuple[Place, ...], ...]  # each behaviour's functions, the most common first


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


@query(on_cycle=())
def _family(program: Program, start: Place, limits: DriftLimits) -> Family:
    places = component(start, partial(_links, program, limits))
    if len({place.path for place in places}) < 2:
        return ()
    behaviours: dict[object, list[Place]] = {}
    for place in places:
        behaviours.setdefault(_behaviour(program, place), []).append(place)
    ordered = sorted(behaviours.values(), key=len, reverse=True)
    return tuple(tuple(some) for some in ordered) if len(ordered) > 1 else ()


def _links(program: Program, limits: DriftLimits, place: Place) -> list[tuple[Place, ...]]:
    keys = shared_keys(program, place.path, "like:").get(place.number, ())
    found = (_clusters(program, key, limits).get(place) for key in keys)
    return [cluster for cluster in found if cluster]


@query(on_cycle={})
def _clusters(program: Program, key: str, limits: DriftLimits) -> dict[Place, tuple[Place, ...]]:
    """Sort the holders of a key into sets of copies, each around its first member."""
    clusters: dict[Place, list[Place]] = {}
    firsts_by_step: dict[int | str, list[Place]] = {}
    for place in holders(program, key):
        shape = shape_at(program, place)
        marks: list[int | str] = [shape.name, *dict.fromkeys(shape.exact)]
        votes = Counter(first for mark in marks for first in firsts_by_step.get(mark, ()))
        for first, _ in votes.most_common(_COMPARED):
            if _may_be_copies(shape_at(program, first), shape, limits) and _are_copies(
                program, first, place, limits
            ):
                clusters[first].append(place)
                break
        else:
            clusters[place] = [place]
            for mark in marks:
                firsts_by_step[mark] = [*firsts_by_step.get(mark, ())[1 - _REMEMBERED :], place]
    sets = [tuple(cluster) for cluster in clusters.values() if len(cluster) > 1]
    return {place: cluster for cluster in sets for place in cluster}


def _size(shape: Shape) -> int:
    return sum(not is_clause(level) for level in shape.levels)


def _is_namesake(one: Shape, other: Shape) -> bool:
    return one.name.strip("_") == other.name.strip("_")


def _may_be_copies(one: Shape, other: Shape, limits: DriftLimits) -> bool:
    """A test on hashes alone, which spares most bodies from being decoded."""
    if _is_namesake(one, other):
        return True
    if min(_size(one), _size(other)) < limits.statements:
        return False
    shared = (Counter(one.exact) & Counter(other.exact)).total()
    return 2 * shared >= (limits.similarity - 0.2) * (len(one.exact) + len(other.exact))


@query(on_cycle=False)
def _are_copies(program: Program, one: Place, other: Place, limits: DriftLimits) -> bool:
    shapes = shape_at(program, one), shape_at(program, other)
    if not _is_drift(difference(program, one, other), shapes, limits):
        return False
    scopes = scope_at(program, one), scope_at(program, other)
    if one.path == other.path and _behaviour(program, one) != _behaviour(program, other):
        return False  # variants side by side are meant to differ
    return not are_twins(*scopes) and all(is_free_standing(program, scope) for scope in scopes)


def _is_drift(found: Difference, shapes: tuple[Shape, Shape], limits: DriftLimits) -> bool:
    """Copies drift by a guard, an operator or a limit. Adapted ones swap names and literals."""
    if not _is_namesake(*shapes):
        is_equal = not found.added and not found.removed
        return is_equal or (
            found.similarity >= limits.similarity and found.reshaped and not found.swaps
        )
    if max(map(_size, shapes)) < limits.statements and (
        found.shared < _LEAST_SHARED_TOKENS or found.swaps or found.similarity < limits.similarity
    ):
        return False
    return (
        found.similarity >= limits.same_name_similarity
        and found.literal_swaps <= _LITERAL_EDITS
        and found.swaps <= _LITERAL_EDITS
    )


def difference(program: Program, one: Place, other: Place) -> Difference:
    """Compare two functions, step by step and then token by token."""
    old, new = _lines(program, one), _lines(program, other)
    matcher = SequenceMatcher(None, [one.text for one in old], [one.text for one in new], False)
    removed: list[Step] = []
    added: list[Step] = []
    edits: list[tuple[tuple[str, ...], tuple[str, ...]]] = []
    renaming, shared, reshaped = Renaming(), 0, False
    for action, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        before, after = old[old_start:old_stop], new[new_start:new_stop]
        if action == "equal":
            shared += sum(len(line.text) for line in before)
            pairs = zip(before, after, strict=True)
            crossed = [pair for pair in pairs if not renaming.agrees(pair[0].step, pair[1].step)]
            before, after = [pair[0] for pair in crossed], [pair[1] for pair in crossed]
            reshaped = reshaped or bool(crossed)
        else:
            shared += _compare_tokens(before, after, edits)
        removed += [line.step for line in before]
        added += [line.step for line in after]
    swaps = {edit for edit in edits if _is_swap(*edit)}
    literal_swaps = sum(was[0][0] == LITERAL for was, _ in swaps)
    total = sum(len(line.text) for line in (*old, *new))
    reshaped = reshaped or not swaps.issuperset(edits)
    similarity = 2 * shared / (total or 1)
    return Difference(removed, added, shared, similarity, len(swaps), literal_swaps, reshaped)


def _compare_tokens(
    before: list[Line], after: list[Line], edits: list[tuple[tuple[str, ...], tuple[str, ...]]]
) -> int:
    """Add the edits between two stretches, and count the tokens that they share."""
    old, new = (tuple(token for line in some for token in line.text) for some in (before, after))
    if max(len(old), len(new)) > _LONGEST_EDIT:
        edits.append((old, new))
        return 0
    shared = 0
    matcher = SequenceMatcher(None, old, new, False)
    for action, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        if action == "equal":
            shared += old_stop - old_start
        elif len(was := old[old_start:old_stop]) == len(now := new[new_start:new_stop]):
            edits += [((mine,), (theirs,)) for mine, theirs in zip(was, now, strict=True)]
        else:
            edits.append((was, now))
    return shared


def _is_swap(was: tuple[str, ...], now: tuple[str, ...]) -> bool:
    """Whether an edit puts other names or literals in place of some."""
    return all(any(map(_is_word, tokens)) for tokens in (was, now))


def _is_word(token: str) -> bool:
    is_operator = token in ("and", "or", "not", "in", "is")
    return token[0] in (LITERAL, ".") or (token.isidentifier() and not is_operator)


@query(on_cycle=[])
def _lines(program: Program, place: Place) -> list[Line]:
    """The steps but for logging and the wording of errors, with `x = E; return x` as one."""
    lines: list[Line] = []
    for step, level in zip(steps_at(program, place), shape_at(program, place).levels, strict=True):
        if step.is_log or step.kind == "pass":
            continue
        if step.kind == "raise":
            raised = step.tokens[:1] if step.tokens[:1] != (READ,) else ()
            step = step._replace(tokens=raised, names=())
        if lines and _returns_result_of(lines[-1], step, level):
            last = lines.pop().step
            step = last._replace(kind="return", tokens=last.tokens[:-1], names=last.names[:-1])
        lines.append(Line(step, (_heading(step.kind, level), *step.tokens)))
    return lines


def _heading(kind: str, level: int) -> str:
    return f"<{kind} {BLOCKS[level % len(BLOCKS)]} {level // len(BLOCKS)}>"


def _returns_result_of(last: Line, step: Step, level: int) -> bool:
    return (
        step.kind == "return"
        and step.tokens == (READ,)
        and last.text[0] == _heading("assign", level)
        and last.text[-1] == WRITE
        and last.text[-2] != WRITE
        and last.step.names[-1][0] == step.names[0][0]
    )


def _behaviour(program: Program, place: Place) -> object:
    """Equal for functions that differ only in local names, logging and the wording of errors."""
    lines = _lines(program, place)
    numbers: dict[str, int] = {}
    reads: list[int] = []
    for position, (name, is_write) in enumerate(one for line in lines for one in line.step.names):
        if is_write:
            numbers[name] = position
        else:
            reads.append(numbers.setdefault(name, position))
    return tuple(line.text for line in lines), tuple(reads)
