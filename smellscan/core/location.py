"""A place in a project file."""

from msgspec import Struct


class Cell(Struct, frozen=True, order=True):
    """Where a range of a notebook's code lies."""

    number: int  # from 1, among the cells of every kind
    line: int  # the range's first, as the cell counts them
    length: int  # of the cell, in lines
    in_file: tuple[int, int, int, int]  # the range in the JSON, in the order of a Location


class Location(Struct, frozen=True, order=True, omit_defaults=True):
    """A range of text. Lines and columns count from 1, in code points; the end is exclusive.

    A notebook's text is its code cells, one after another. The engine sets `cell` in its results.
    """

    path: str  # relative to the project root, with forward slashes
    line: int
    column: int
    end_line: int
    end_column: int
    cell: Cell | None = None

    @property
    def in_file(self) -> "Location":
        """The range in the file as it is saved, which differs for a notebook."""
        return Location(self.path, *self.cell.in_file) if self.cell else self

    @property
    def in_cell(self) -> "Location":
        """The range as its cell counts lines, if it is in a notebook."""
        if self.cell is None:
            return self
        end_line = min(self.cell.line + self.end_line - self.line, self.cell.length)
        return Location(self.path, self.cell.line, self.column, end_line, self.end_column)

    @property
    def line_label(self) -> str:
        """`12`, or `cell 3:2`."""
        return f"cell {self.cell.number}:{self.cell.line}" if self.cell else str(self.line)

    def __str__(self) -> str:
        return f"{self.path}:{self.line_label}"
