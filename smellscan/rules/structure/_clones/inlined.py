"""Blocks that do what an existing function does, and could call it."""

from collections.abc import Iterator
from operator import ne
from posixpath import basename, dirname
from typing import NamedTuple

from smellscan.conventions.words import has_word
from smellscan.core.exemption import Reason
from smellscan.facts import values as v
from smellscan.facts.shapes import Shape
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._clones.calling import Callee, callee, is_helper
from smellscan.rules.structure._clones.drift import DriftLimits, is_taken
from smellscan.rules.structure._clones.homes import why_unshared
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
    steps_in,
)
from smellscan.rules.structure._clones.substitution import Listing, Substitution, substitution

_SHAPES_PER_KEY = 24
_HELPERS_PER_SHAPE = 6
_LEAST_WORKING_STEPS = 3
SHORT_STEPS = 3  # a call in place of so few saves little
_MIGRATIONS = frozenset({"migration", "migrations"})
_BUILT_IN_CALLS = frozenset(
    {"isinstance()", "len()", "int()", "float()", "str()", "list()", "set()", "dict()"}
    | {"bool()", "strip()", "lower()"}
    | {"get()", "items()", "values()", "append()", "extend()", "add()", "update()"}
)


class Coincidence(Reason):
    """Why a block that a call could replace is left. See reinvented-helper's page."""

    OTHER_LOG_LEVEL = "other-log-level"
    SIBLING_OPERATION = "sibling-operation"
    OTHER_SUBJECT = "other-subject"
    IDIOM = "idiom"
    INJECTED = "injected"
    OTHER_SCRIPT = "other-script"
    UNRELATED = "unrelated-helper"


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
    is_reworded: bool  # its errors or its log say something else than the helper's
    spared: Reason | None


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
    if starts and limits.drift and is_taken(program, place, limits.drift):
        return ()
    for helper, start in sorted(starts, key=lambda one: _preference(program, place, one[0])):
        inlined = None if start in taken else _inlined(program, helper, place, start)
        if inlined and taken.isdisjoint(steps := range(start, inlined.block.stop)):
            if inlined.spared in (None, Coincidence.SIBLING_OPERATION):
                taken.update(steps)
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
    block = Block(site, start, start + found.length)
    is_reworded = _says_otherwise(own, its[start : block.stop])
    inlined = Inlined(block, helper, found, call, is_whole, is_reworded, None)
    return inlined._replace(spared=_coincidence(program, inlined))


def _says_otherwise(helper: list[Step], block: list[Step]) -> bool:
    """Whether a helper raises or logs a text that a block does not."""
    mine, theirs = (
        literals_in(step for step in some if step.kind == "raise" or step.is_log)
        for some in (helper, block)
    )
    return not mine.keys() <= theirs.keys()


def _coincidence(program: Program, inlined: Inlined) -> Reason | None:
    """A sign that the block means something else than the helper, though it does the same."""
    function, scope = scope_at(program, inlined.helper), scope_at(program, inlined.block.place)
    own, its = steps_at(program, inlined.helper), steps_in(program, inlined.block)
    given = [*inlined.substitution.arguments.values()]
    if function.module.role is Role.SCRIPT and function.module is not scope.module:
        return Coincidence.OTHER_SCRIPT
    if reason := why_unshared(program, function, scope):
        return reason
    if _is_unrelated(function, scope, own):
        return Coincidence.UNRELATED
    if not inlined.is_whole_function:
        # A closing line of the log reports on the whole function, and can stay after the call.
        if _says_otherwise(own[:-1] if own[-1].is_log else own, its):
            return Coincidence.OTHER_SUBJECT
        is_last = inlined.block.stop == len(steps_at(program, inlined.block.place))
        if is_last and _are_peers(function, scope):
            return Coincidence.SIBLING_OPERATION
        defaults = [parameter.default for parameter in function.header.parameters]
        if any(function.outer.get(default, v.Call) for default in defaults):
            return Coincidence.INJECTED
        is_idiom = len(its) <= SHORT_STEPS and _is_idiom(function, scope, own)
        return Coincidence.IDIOM if is_idiom else None
    if own[-1].is_log and own[-1].calls != its[-1].calls:
        return Coincidence.OTHER_LOG_LEVEL
    is_renamed = function.name.strip("_") != scope.name.strip("_")
    reports_otherwise = inlined.is_reworded or (own[-1].is_log and own[-1].tokens != its[-1].tokens)
    if (reports_otherwise and is_renamed) or any(scope.each(given, v.Binary)):
        return Coincidence.OTHER_SUBJECT
    is_alias = all(scope.get(scope.origin(one), v.Param) for one in given)
    is_public = not function.name.startswith("_") and not scope.name.startswith("_")
    if function.outer is scope.outer and (is_alias or (is_public and scope.owner)):
        return Coincidence.SIBLING_OPERATION
    return None


def _is_unrelated(helper: Scope, site: Scope, steps: list[Step]) -> bool:
    """Whether a helper serves another module's own ends, and nothing ties the site to it."""
    home = helper.module.name.rpartition(".")[2]
    if helper.module is site.module or "import:" + home in site.module.facts.index:
        return False
    if any(has_word(basename(each.module.path), _MIGRATIONS) for each in (helper, site)):
        return True
    is_near = dirname(helper.module.path) == dirname(site.module.path)
    is_namesake = helper.name.strip("_") == site.name.strip("_")
    return helper.name.startswith("_") and _is_general(steps) and not (is_near or is_namesake)


def _are_peers(helper: Scope, site: Scope) -> bool:
    """Whether two are public methods of one class, with the same parameters."""
    if not site.owner or site.owner is not helper.owner or "_" in (helper.name[0], site.name[0]):
        return False
    own, its = ([one.name for one in each.header.parameters] for each in (helper, site))
    return own == its


def _is_idiom(helper: Scope, site: Scope, steps: list[Step]) -> bool:
    """Whether a few steps are too general to be the helper's own, or it is not there to share."""
    if helper.name.startswith("_"):
        return helper.module is not site.module or _is_general(steps)
    has_checks = any(step.kind == "raise" for step in steps)
    return helper.module is not site.module and not has_checks and _is_general(steps)


def _is_general(steps: list[Step]) -> bool:
    """Work on built-in types alone, which code about anything may share."""
    return {
        name for step in steps if step.kind != "raise" for name in step.calls
    } <= _BUILT_IN_CALLS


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
