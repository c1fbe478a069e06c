"""A place in a project file."""

from msgspec import Struct


class Location(Struct, frozen=True, order=True):
    """A range of text. Lines and columns count from 1, in code points; the end is exclusive."""

    path: str  # relative to the project root, with forward slashes
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"
