"""Bounds what a large project keeps in memory. What is freed is worked out again on demand."""

from collections import deque
from typing import Protocol

from smellscan.program.store.tracking import Tracker

# For all the processes of a scan. Each of the two comes to about half a gigabyte.
_DECODED_VALUES = 1_600_000
_ANSWERS = 600_000
_MOST_SHARES = 5  # a smaller share would be spent on doing things again


class Unloadable(Protocol):
    """Something decoded that can be decoded again."""

    def unload(self) -> None:
        """Free it."""


class Memory:
    """One process's share."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._decoded: deque[tuple[Unloadable, int]] = deque()
        self._values = 0
        self.share(1)

    def share(self, processes: int) -> None:
        """Leave room for the other processes."""
        shares = min(processes, _MOST_SHARES)
        self._most_values = _DECODED_VALUES // shares
        self._answers_share = self._most_answers = _ANSWERS // shares

    def note_decoded(self, item: Unloadable, values: int) -> None:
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
