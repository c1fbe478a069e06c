"""The containers that `watching` hands out. Each tells the tracker what a read of it shows."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import attrgetter, or_
from typing import TYPE_CHECKING, Any

from smellscan.facts.shapes import COPY_KEYS
from smellscan.facts.values import Id
from smellscan.program.store.changes import WHOLE_FILE_KEYS
from smellscan.program.store.masks import (
    EVERYTHING,
    Mask,
    holders_mask,
    presence_mask,
)
from smellscan.program.store.tracking import Tracker

if TYPE_CHECKING:
    from smellscan.program.store.watching import ProjectModule, ProjectScope

_LINE = attrgetter("line")
_WHOLE_TEXT = ("bodies", "body", "shapes", "sections", "bound_names", "line_count")


def _noting(method: Callable[..., Any]) -> Any:
    """A container's method that shows all its items."""

    def noted(self: Any, *args: Any) -> Any:
        self.tracker.note(self.aspect)
        return method(self, *args)

    return noted


class WatchedList(list[Any]):
    """A list that other definitions add to. An index into it came from something consulted."""

    __slots__ = ("aspect", "tracker")

    def __init__(self, items: Sequence[Any], tracker: Tracker, aspect: Mask) -> None:
        super().__init__(items)
        self.tracker, self.aspect = tracker, aspect

    __iter__, __reversed__ = _noting(list.__iter__), _noting(list.__reversed__)
    __len__, __contains__ = _noting(list.__len__), _noting(list.__contains__)
    __add__, index = _noting(list.__add__), _noting(list.index)


class WatchedBindings(dict[str, list[Id]]):
    """Those of a module or class."""

    __slots__ = ("_consult", "aspect", "tracker")

    def __init__(self, bindings: dict[str, list[Id]], scope: ProjectScope, aspect: Mask) -> None:
        super().__init__(bindings)
        self.tracker, self.aspect, self._consult = scope.tracker, aspect, scope.consult_name

    def __contains__(self, name: Any) -> bool:
        self._consult(name)
        return dict.__contains__(self, name)

    def __getitem__(self, name: str) -> list[Id]:
        self._consult(name)
        return dict.__getitem__(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        self._consult(name)
        return dict.get(self, name, default)

    __iter__, __reversed__ = _noting(dict.__iter__), _noting(dict.__reversed__)
    __len__, keys = _noting(dict.__len__), _noting(dict.keys)
    values, items = _noting(dict.values), _noting(dict.items)


class WatchedFacts:
    """Stands in for `FileFacts`."""

    def __init__(self, module: ProjectModule) -> None:
        self._module = module
        self.index = _Index(module)
        self.parents = WatchedList(module.plain_facts.parents, module.tracker, module.aspect)

    def __getattr__(self, name: str) -> Any:
        if name in _WHOLE_TEXT:
            self._module.tracker.note(self._module.aspect)
        return getattr(self._module.plain_facts, name)


@lru_cache(maxsize=4096)
def _aspect_of(key: str, mask_of: Callable[[str], Mask] = holders_mask) -> Mask:
    if key.startswith(WHOLE_FILE_KEYS):
        return 0
    return EVERYTHING if key.startswith(COPY_KEYS) else mask_of(key)


@lru_cache(maxsize=256)
def presence_of(keys: frozenset[str]) -> Mask:
    """The aspects that say which of some keys a file has; EVERYTHING if only its text does."""
    return reduce(or_, (_aspect_of(key, presence_mask) for key in keys), 0)


class _Index(Mapping[str, Any]):
    """Stands in for `FileFacts.index`."""

    def __init__(self, module: ProjectModule) -> None:
        self.tracker, self.aspect = module.tracker, module.aspect
        self._index = module.plain_facts.index

    def __contains__(self, key: Any) -> bool:
        if aspect := _aspect_of(key, presence_mask):
            self.tracker.add(self.aspect if aspect is EVERYTHING else aspect)
        return key in self._index

    def __getitem__(self, key: str) -> Any:
        numbers = self.get(key)
        if numbers is None:
            raise KeyError(key)
        return numbers

    def get(self, key: str, default: Any = None) -> Any:
        if aspect := _aspect_of(key):
            self.tracker.add(self.aspect if aspect is EVERYTHING else aspect)
        return self._index.get(key, default)

    __iter__ = _noting(lambda self: iter(self._index))
    __reversed__ = _noting(lambda self: reversed(self._index))
    __len__ = _noting(lambda self: len(self._index))


class WatchedLines(Sequence[str]):
    """Stands in for a module's lines."""

    def __init__(self, module: ProjectModule, lines: Sequence[str]) -> None:
        self.tracker, self.aspect = module.tracker, module.aspect
        self._module, self._lines = module, lines

    def __getitem__(self, index: Any) -> Any:
        start, stop = (index.start, index.stop) if type(index) is slice else (index, index + 1)
        spans = self._module.sections.spans
        before = bisect_right(spans, (start or 0) + 1, key=_LINE)
        if before and stop and 0 < stop <= spans[before - 1].end_line:
            self.tracker.note(self._module.mask_of(spans[before - 1].section))
        else:
            self.tracker.note(self.aspect)
        return self._lines[index]

    __iter__ = _noting(lambda self: iter(self._lines))
    __len__ = _noting(lambda self: len(self._lines))
