"""Bounds what a large project keeps in memory. What is freed is worked out again on demand."""

from collections import deque
from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import astuple

from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import Tracker

# For all the processes of a scan. The two come to about a gigabyte.
_DECODED_VALUES = 2_400_000
_ANSWERS = 300_000  # new ones; see `Tracker.thin_out` for those that last
_MOST_SHARES = 5  # a smaller share would be spent on doing things again
# Finding what a replaced module left takes a look at every answer, so some may pile up first.
_MOST_REPLACED = 100
_MOST_REPLACED_SHARE = 0.2  # of the lines


class Memory:
    """One process's share."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._decoded: deque[tuple[Module | Scope, int]] = deque()
        self._replaced: set[Module] = set()
        self._values = 0
        self.share(1)

    def share(self, processes: int) -> None:
        """Leave room for the other processes."""
        shares = min(processes, _MOST_SHARES)
        self._most_values = _DECODED_VALUES // shares
        self._answers_share = self._most_answers = _ANSWERS // shares

    def note_decoded(self, item: Module | Scope, values: int) -> None:
        """Make room for something by unloading the oldest. One query can decode a whole project."""
        while self._decoded and self._values + values > self._most_values:
            oldest, size = self._decoded.popleft()
            oldest.unload()
            self._values -= size
        self._decoded.append((item, values))
        self._values += values

    def tidy(self) -> None:
        """Drop answers if there are too many. Not for use inside a query."""
        tracker = self._tracker
        if len(tracker.answers) > self._most_answers:
            tracker.thin_out()
            self._most_answers = len(tracker.answers) + self._answers_share

    def retire(self, replaced: Iterable[Module], current: Collection[Module]) -> None:
        """Let go of edited modules. No change reaches an answer that consulted only its key."""
        gone = self._replaced
        gone.update(replaced)
        if len(gone) > _MOST_REPLACED or _lines(gone) > _lines(current) * _MOST_REPLACED_SHARE:
            self._tracker.drop([key for key in self._tracker.answers if _mentions(key, gone)])
            for item, size in self._decoded:
                if _mentions(item, gone):
                    item.unload()  # now, since the collector seldom runs
                    self._values -= size
            self._decoded = deque(pair for pair in self._decoded if not _mentions(pair[0], gone))
            gone.clear()


def _lines(modules: Iterable[Module]) -> int:
    return sum(module.facts.line_count for module in modules)


def _mentions(key: object, modules: set[Module]) -> bool:
    parts = [key]
    for part in parts:
        if type(part) is tuple or type(part) is frozenset:
            parts += part
        elif isinstance(part, (Scope, Module)):
            if (part.module if isinstance(part, Scope) else part) in modules:
                return True
        elif isinstance(part, Struct):
            parts += astuple(part)
    return False
