"""Finds functions by the keys of `facts.shapes`, without decoding their bodies."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from smellscan.facts.shapes import BLOCKS, Shape, Shapes, decode_shapes
from smellscan.program.program import Program
from smellscan.program.store.masks import own_copies_mask
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import Recording, query

_BLOCK_COUNT, _CLAUSES = len(BLOCKS), BLOCKS.index("clauses")


class Place(NamedTuple):
    """A function, or a module's top level."""

    path: str
    number: int


@query(on_cycle=False)
def is_compared(program: Program, module: Module) -> bool:
    """Whether copies in a module count."""
    return (
        module.role in (Role.SHIPPED, Role.SCRIPT)
        and not module.is_stub
        and "import:cython" not in module.facts.index  # compiled code is inlined for speed
        and program.project.is_reported(module.path)
    )


def watch_copies(program: Program, path: str) -> None:
    """Make the work in hand stale when a key that a file holds or probes for comes or goes."""
    program.tracker.mask |= own_copies_mask(path)


@query(on_cycle=Shapes())
def shapes_in(program: Program, path: str) -> Shapes:
    """The shapes of one file."""
    module = program.project.module(path)
    return decode_shapes(module.facts.shapes) if module else Shapes()


@query(on_cycle=None)
def shape_at(program: Program, place: Place) -> Shape:
    """The shape of a place that has a key."""
    with _only(program, place):
        return shapes_in(program, place.path).by_scope[place.number]


@query(on_cycle=())
def keys_at(program: Program, place: Place, prefix: str) -> Sequence[str]:
    """`shared_keys`, of one place."""
    watch_copies(program, place.path)
    module = program.project.module(place.path)
    if module is None or not is_compared(program, module):
        return ()
    with _only(program, place):
        return shared_keys(program, place.path, prefix).get(place.number, ())


def _only(program: Program, place: Place) -> Recording:
    """For reading, from what is known of a whole file, the part that rests on one place's text."""
    module = program.project.module(place.path)
    assert module is not None
    module.consult_text_of(place.number)
    return program.tracker.recording()


def scope_at(program: Program, place: Place) -> Scope:
    """The scope of a place."""
    module = program.project.module(place.path)
    assert module is not None
    return module.numbered(place.number)


@query(on_cycle=())
def holders(program: Program, key: str) -> tuple[Place, ...]:
    """The compared places that have a key, sorted."""
    places: list[Place] = []
    for path in program.project.keys.paths(key):
        watch_copies(program, path)
        module = program.project.module(path)
        if module and is_compared(program, module):
            places += [Place(path, number) for number in module.plain_facts.index[key]]
    return tuple(places)


@query(on_cycle={})
def shared_keys(program: Program, path: str, prefix: str) -> dict[int, list[str]]:
    """By scope number, the keys of one kind that a file's scopes share with some other scope."""
    module = program.project.module(path)
    if module is None or not is_compared(program, module):
        return {}
    watch_copies(program, path)
    count, index = program.project.keys.count, module.plain_facts.index
    shared: dict[int, list[str]] = {}
    for key in module.keys_starting(prefix):
        numbers = index[key]  # listing the keys has consulted the text
        if len(numbers) > 1 or count(key) > 1:
            for number in numbers:
                shared.setdefault(number, []).append(key)
    return shared


Links = Callable[[Place], Iterable[tuple[Place, ...]]]  # the sorted sets that a place belongs to


def lowest_neighbour(place: Place, links: Links) -> Place:
    """The first of a place and those linked to it."""
    return min([place, *(linked[0] for linked in links(place) if linked)])


def component(start: Place, links: Links, *, unless_before: bool = False) -> list[Place]:
    """Every place that links lead to, sorted. Each set of places is gone through once.

    With `unless_before`, the result is empty as soon as one of them comes before `start`.
    """
    found = {start}
    seen: dict[int, tuple[Place, ...]] = {}  # by identity: hashing a large set is not cheap
    pending = [start]
    while pending:
        for linked in links(pending.pop()):
            if unless_before and linked and linked[0] < start:
                return []
            if id(linked) not in seen:
                seen[id(linked)] = linked
                pending += [place for place in linked if place not in found]
                found.update(linked)
    return sorted(found)


def step_ends(levels: list[int]) -> list[int]:
    """For each step, the position after the last step nested in it."""
    ends = [len(levels)] * len(levels)
    around: list[int] = []
    for position, level in enumerate(levels):
        while around and levels[around[-1]] // _BLOCK_COUNT >= level // _BLOCK_COUNT:
            ends[around.pop()] = position
        around.append(position)
    return ends


def size_of(shape: Shape) -> int:
    """The statements in a shape."""
    return len([level for level in shape.levels if level % _BLOCK_COUNT != _CLAUSES])


def is_clause(level: int) -> bool:
    """Whether a step is an `except` or `case` clause, which is not counted as a statement."""
    return level % _BLOCK_COUNT == _CLAUSES
