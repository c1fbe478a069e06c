"""A file's exact text, and changes to it by offset."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from smellscan.core.location import Location

# Python and editors end lines at these alone; `str.splitlines` also splits at form feeds.
LINE_END = re.compile(r"\r\n?|\n")


class CannotFix(Exception):
    """A repair does not fit the text. The message is a clause that says why."""


class Splice(NamedTuple):
    """Put `text` in place of the code points from `start` up to `end`."""

    start: int
    end: int
    text: str


class Text:
    """Source with its line ends as they are, addressed as a `Location` addresses it."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.lines = LINE_END.split(source)
        self._starts = [0, *(end.end() for end in LINE_END.finditer(source))]

    def offset(self, line: int, column: int) -> int:
        """The index into `source` of a line and column."""
        if not (1 <= line <= len(self.lines) and 1 <= column <= len(self.lines[line - 1]) + 1):
            raise CannotFix(f"the file has no column {column} on line {line}")
        return self._starts[line - 1] + column - 1

    def span(self, location: Location) -> tuple[int, int]:
        """The offsets at which a range starts and ends."""
        start = self.offset(location.line, location.column)
        end = self.offset(location.end_line, location.end_column)
        if end < start:
            raise CannotFix("its range ends before it starts")
        return start, end

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an index into `source`."""
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def line_end(self, line: int) -> str:
        """What ends a line, or else the one before it, so that new lines match their neighbours."""
        end = LINE_END.search(self.source, self._starts[line - 1])
        if end is None and line > 1:
            end = LINE_END.search(self.source, self._starts[line - 2])
        return end.group() if end else "\n"

    def spliced(self, splices: Iterable[Splice]) -> str:
        """The source after the changes. Insertions at one offset keep their order."""
        pieces = []
        done = 0
        for start, end, text in in_order(splices):
            if start < done:
                raise CannotFix("its edits overlap")
            pieces += [self.source[done:start], text]
            done = end
        return "".join(pieces) + self.source[done:]


def in_order(splices: Iterable[Splice]) -> list[Splice]:
    """Sorted by place alone."""
    return sorted(splices, key=lambda splice: (splice.start, splice.end))
