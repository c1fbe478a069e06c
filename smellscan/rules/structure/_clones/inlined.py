"""Blocks that do what an existing function does, and could call it."""

from collections.abc import Iterator
from operator import ne
from typing import NamedTuple

from smellscan.core.exemption import Reason
from smellscan.facts import values as v
from smellscan.facts.shapes import Shape
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.calling import Callee, callee, is_helper
from smellscan.rules.structure._clones.drift import DriftLimits, drift_of
from smellscan.rules.structure._clones.index import (
    Place,
    holders,
    scope_at,
    shape_at,
    size_of,
    watch_copies,
)
from smellscan.rules.structure._clones.steps import (
    Block,
    Step,
    is_logic,
    is_named_constant,
    literals_at,
    literals_in,
    steps_at,
)
from smellscan.rules.structure._clones.substitution import Listing, Substitution, substitution

_SHAPES_PER_KEY = 24
_HELPERS_PER_SHAPE = 6
_LEAST_WORKING_STEPS = 3
_IDIOM_STEPS = 3
_BUILT_IN_CALLS = frozenset(
    {"isinstance()", "len()", "list()", "set()", "dict()"}
    | {"get()", "items()", "values()", "append()", "extend()", "add()", "update()"}
)


class Coincidence(Reason):
    """Why a block that a call could replace is left. See reinvented-helper's page."""

    OTHER_LOG_LEVEL = "other-log-level"
    SIBLING_OPERATION = "sibling-operation"
    OTHER_SUBJECT = "other-subject"
    IDIOM = "idiom"


class InlineLimits(NamedTuple):
    """How large a helper must be, and which other kinds of copy take a place first."""

    statements: int
    drift: DriftLimits | None
    duplicate_statements: int | None  # a whole function of this size is a plain duplicate


class Inlined(NamedTuple):
    """A block, and the call that would do the same."""

    block: Block
    helper: Place
    substitution: Substitution
    callee: Callee
    is_whole_function: bool
    spared: Coincidence | None


class _Candidates(NamedTuple):
    """Helpers whose loose hashes are all the same."""

    loose: tuple[int, ...]
    anchor: int  # where the window of their key starts
    places: list[Place]


@query(on_cycle=())
def inlined_at(program: Program, place: Place, limits: InlineLimits) -> tuple[Inlined, ...]:
    """The blocks of one place that a call could replace. Only spared ones may overlap."""
    found: list[Inlined] = []
    taken: set[int] = set()
    possible = dict.fromkeys(_possible_starts(program, place, limits.statements))
    starts = [one for one in possible if _has_literals_of(program, place, one[0])]
    if starts and limits.drift and drift_of(program, place, limits.drift):
        return ()
    for helper, start in sorted(starts, key=lambda one: _preference(program, place, one[0])):
        inlined = None if start in taken else _inlined(program, helper, place, start)
        if inlined and taken.isdisjoint(steps := range(start, inlined.block.stop)):
            taken.update(() if inlined.spared else steps)
            if not (inlined.is_whole_function and _is_other_matter(program, inlined, limits)):
                found.append(inlined)
    return tuple(sorted(found, key=lambda inlined: inlined.block))


def _possible_starts(program: Program, place: Place, least: int) -> Iterator[tuple[Place, int]]:
    shape = shape_at(program, place)
    watch_copies(program, place.path)
    count = program.project.keys.count
    for at, probe in enumerate(shape.probes):
        if probe and count(f"helper:{probe:x}"):
            for loose, anchor, helpers in _candidates(program, probe, least):
                if helpers != [place] and _fits(loose, shape, at - anchor):
                    yield from ((helper, at - anchor) for helper in helpers if helper != place)


def _has_literals_of(program: Program, site: Place, helper: Place) -> bool:
    """A quick test before the full one. A named constant may stand for any literal."""
    own = literals_at(program, site)
    lacking = literals_at(program, helper) - own
    return all(map(is_named_constant, lacking)) or any(map(is_named_constant, own))


def _fits(loose: tuple[int, ...], shape: Shape, start: int) -> bool:
    """An argument may change a step or two, and the `return` may have no counterpart."""
    own = shape.loose[start : start + len(loose) - 1] if start >= 0 else []
    return len(own) == len(loose) - 1 and sum(map(ne, loose, own)) <= 1 + len(loose) // 8


@query(on_cycle=[])
def _candidates(program: Program, probe: int, least: int) -> list[_Candidates]:
    found: dict[tuple[int, ...], _Candidates] = {}
    for place in holders(program, f"helper:{probe:x}"):
        shape = shape_at(program, place)
        if size_of(shape) >= least:
            loose = tuple(shape.loose)
            if loose not in found:
                found[loose] = _Candidates(loose, shape.probes.index(probe), [])
            found[loose].places.append(place)
    for candidates in found.values():
        candidates.places.sort(key=lambda place: _rank(program, place))
        del candidates.places[_HELPERS_PER_SHAPE:]
    return list(found.values())[:_SHAPES_PER_KEY]


def _rank(program: Program, place: Place) -> tuple[bool, bool, Place]:
    """Of equal functions, the one to keep is at the top level of its module, and public."""
    module = program.project.module(place.path)
    is_nested = bool(module and module.facts.parents[place.number])
    return is_nested, shape_at(program, place).name.startswith("_"), place


def _preference(program: Program, site: Place, helper: Place) -> tuple[object, ...]:
    size = len(shape_at(program, helper).loose)
    return -size, _rank(program, helper)[:2], helper.path != site.path, helper


def _inlined(program: Program, helper: Place, site: Place, start: int) -> Inlined | None:
    function, scope = scope_at(program, helper), scope_at(program, site)
    if not is_helper(function, scope):
        return None
    own, its = steps_at(program, helper), steps_at(program, site)
    work = sum(min(len(step.calls), 2) or 1 for step in own if step.works)
    if sum(step.works for step in own) < _LEAST_WORKING_STEPS - 1 or work < _LEAST_WORKING_STEPS:
        return None
    is_at_top = shape_at(program, site).levels[start] == 0
    found = substitution(
        Listing(function, own),
        Listing(scope, its[start : start + len(own)]),
        ends_site=is_at_top and start + len(own) >= len(its),
    )
    call = callee(program, function, scope, found.arguments) if found else None
    if found is None or call is None:
        return None
    is_whole = start == 0 and found.length == len(its) and scope.kind == "function"
    is_other_formula = is_whole and any(scope.each([*found.arguments.values()], v.Binary))
    spared = None
    if is_whole and own[-1].is_log and own[-1].calls != its[-1].calls:
        spared = Coincidence.OTHER_LOG_LEVEL
    elif is_whole and _are_sibling_operations(function, scope):
        spared = Coincidence.SIBLING_OPERATION
    elif is_other_formula or _check_other_things(own, its[start : start + found.length]):
        spared = Coincidence.OTHER_SUBJECT
    elif not is_whole and helper.path != site.path and _is_idiom(function, own, found.length):
        spared = Coincidence.IDIOM
    return Inlined(Block(site, start, start + found.length), helper, found, call, is_whole, spared)


def _are_sibling_operations(one: Scope, other: Scope) -> bool:
    """Two public methods of a class mean different things, as `commit` and `abort` do."""
    is_public = not one.name.startswith("_") and not other.name.startswith("_")
    return is_public and one.owner is not None and one.owner is other.owner


def _check_other_things(own: list[Step], its: list[Step]) -> bool:
    """Whether steps only test a plain value and raise, and share no message."""
    mine, theirs = (
        literals_in(step for step in some if step.kind == "raise") for some in (own, its)
    )
    is_only_checks = all(step.kind in ("if", "raise", "return") for step in own)
    reads_fields = any(token[0] == "." for step in own for token in step.tokens)
    return is_only_checks and not reads_fields and bool(mine) and mine.keys().isdisjoint(theirs)


def _is_idiom(helper: Scope, steps: list[Step], length: int) -> bool:
    """A few steps on built-in types alone, which code about anything may share."""
    if not helper.name.startswith("_") and any(step.kind == "raise" for step in steps):
        return False  # a public check is there to be shared
    calls = {name for step in steps if step.kind != "raise" for name in step.calls}
    return length <= _IDIOM_STEPS and calls <= _BUILT_IN_CALLS


def _is_other_matter(program: Program, inlined: Inlined, limits: InlineLimits) -> bool:
    """Whether a function that equals another is the one to keep, or is a plain duplicate."""
    site, helper = inlined.block.place, inlined.helper
    shape = shape_at(program, site)
    if (
        limits.duplicate_statements is not None
        and size_of(shape) >= limits.duplicate_statements
        and shape.exact == shape_at(program, helper).exact
        and is_logic(steps_at(program, site))
    ):
        return True
    is_first = _rank(program, site) < _rank(program, helper)
    reverse = _inlined(program, site, helper, 0) if is_first else None
    return reverse is not None and (not reverse.spared or bool(inlined.spared))
