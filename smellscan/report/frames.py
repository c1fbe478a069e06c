"""A line of source with the faulty range underlined."""

from unicodedata import combining, east_asian_width

from smellscan.core.location import Location
from smellscan.report.inert import inert

_CONTEXT = 60  # characters kept on each side of the range, in a line too long to show
_LONGEST_LINE = 160


def excerpt(line: str, location: Location) -> tuple[str, str]:
    """The line, safe to print, and the carets that go under it."""
    line = line.rstrip()
    start = location.column - 1
    end = max(start, location.end_column - 1) if location.end_line == location.line else len(line)
    if len(line) > _LONGEST_LINE:
        line, start, end = _shortened(line, start, end)
    left, right = _width(_shown(line[:start])), _width(_shown(line[:end]))
    return _shown(line), " " * left + "^" * max(1, right - left)


def _shortened(line: str, start: int, end: int) -> tuple[str, int, int]:
    end = min(end, start + _CONTEXT)
    first, last = max(0, start - _CONTEXT), end + _CONTEXT
    head, tail = "..." if first else "", "..." if last < len(line) else ""
    shift = len(head) - first
    return head + line[first:last] + tail, start + shift, end + shift


def _shown(text: str) -> str:
    return inert(text.replace("\t", "    "))


def _width(text: str) -> int:
    """Terminal cells."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
