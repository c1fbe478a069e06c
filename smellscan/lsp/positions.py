"""Converts places to the client's units."""

from collections.abc import Sequence

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from smellscan.core.location import Location


def position(lines: Sequence[str], line: int, column: int, codec: PositionCodec) -> lsp.Position:
    """A line and column that count from 1, in code points, as the client counts them."""
    before = "".join(lines[line - 1 : line])[: column - 1]
    return lsp.Position(line - 1, codec.client_num_units(before))


def range_of(lines: Sequence[str], at: Location, codec: PositionCodec) -> lsp.Range:
    """A location's range; in a notebook, that in its cell."""
    if at.cell:
        lines, at = lines[at.line - at.cell.line :], at.in_cell
    start = position(lines, at.line, at.column, codec)
    return lsp.Range(start, position(lines, at.end_line, at.end_column, codec))


def range_in_json(at: Location) -> lsp.Range:
    """A range in a notebook that is not open, counted in code points."""
    at = at.in_file
    start = lsp.Position(at.line - 1, at.column - 1)
    return lsp.Range(start, lsp.Position(at.end_line - 1, at.end_column - 1))


def overlap(first: lsp.Range, second: lsp.Range) -> bool:
    """Whether two ranges share a position, their ends included."""
    return first.start <= second.end and second.start <= first.end
