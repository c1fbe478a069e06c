"""Names for the parts of a value: its attributes, its items and its keys."""

from collections.abc import Iterator

from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope

Place = tuple[Scope, Id]
Selector = tuple[str, object]
Path = tuple[Selector, ...]  # which part of a value is wanted; empty for the whole
ITERATED: Selector = ("iterated", None)  # a list's items, a dict's keys
ANY_ITEM: Selector = ("item", ...)  # a list's items, a dict's values


def attribute(name: str) -> Selector:
    """`value.name`."""
    return "attribute", name


def item(key: object) -> Selector:
    """`value[key]`; any item where the key is `...`."""
    return "item", key


def first_attribute(path: Path) -> str:
    """The attribute that a path starts with; else empty."""
    return str(path[0][1]) if path and path[0][0] == "attribute" else ""


def unindexed(path: Path) -> Path:
    """The same path, for a sequence whose items may have moved."""
    is_index = bool(path) and path[0][0] == "item" and isinstance(path[0][1], int)
    return (ANY_ITEM, *path[1:]) if is_index else path


def may_be_same(one: object, other: object) -> bool:
    """Whether two keys, each perhaps `...`, may be equal."""
    return one is ... or other is ... or one == other


def entry_parts(key: object, key_id: Id, value_id: Id, path: Path) -> Iterator[tuple[Id, Path]]:
    """Which of a dict entry's key and value a path selects."""
    if not path or path[0] == ITERATED:
        yield key_id, path[1:]
    if not path or (path[0][0] == "item" and may_be_same(path[0][1], key)):
        yield value_id, path[1:]


def below(into: Path, path: Path) -> Path | None:
    """What is left of `path` inside the part `into`; None if they are different parts."""
    for position, (kind, key) in enumerate(into):
        if position >= len(path):
            if kind == "attribute":
                return None
        elif path[position][0] != kind or not may_be_same(path[position][1], key):
            return None
    return path[len(into) :]
