"""From a place in a notebook's code to its cell, and to its place in the JSON."""

import json
import re
from bisect import bisect_right
from itertools import accumulate

from msgspec.structs import replace

from smellscan.core.location import Cell, Location
from smellscan.core.patterns import regex
from smellscan.facts.notebooks.document import LINE_END, CodeCell, Notebook

_BETWEEN = regex(r"[\s,:]*")
_CHARACTER = regex(
    r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\u\w{4}|\\.|[^\"]"
)  # of a string; a pair of surrogates is one
_WORDS = regex(r"[^\s,\[\]{}].*")
_skip = json.JSONDecoder().raw_decode


class SourceMap:
    """It goes through the JSON again, so it is made only for a notebook that has findings."""

    def __init__(self, notebook: Notebook) -> None:
        self._notebook, self._text = notebook, notebook.text
        self._children: dict[int, dict[str | int, int]] = {}
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", self._text))]

    def placed(self, at: Location) -> Location:
        """A range of the code, with its cell. One that runs on into later cells is cut."""
        cell = self._notebook.cell_at(at.line)
        first, last = (
            min(max(line - cell.start + 1, 1), len(cell.lines)) for line in (at.line, at.end_line)
        )
        start, end = self.offset(cell, first, at.column), self.offset(cell, last, at.end_column)
        in_file = (*self._position(start), *self._position(max(start, end)))
        return replace(at, cell=Cell(cell.number, first, len(cell.lines), in_file))

    def offset(self, cell: CodeCell, line: int, column: int) -> int:
        """The index into the JSON of a cell's line and column."""
        line_starts = [0, *(end.end() for end in LINE_END.finditer("".join(cell.pieces)))]
        index = line_starts[line - 1] + min(column - 1, len(cell.lines[line - 1]))
        piece_starts = [0, *accumulate(map(len, cell.pieces[:-1]))]
        piece = bisect_right(piece_starts, index) - 1
        at = self._strings(cell)[piece] + 1
        for _ in range(index - piece_starts[piece]):
            if character := _CHARACTER.match(self._text, at):
                at = character.end()
        return at

    def line_break(self, cell: CodeCell) -> str:
        """What starts a new line in the middle of one of a cell's strings."""
        source, first = self._find(cell.keys), self._strings(cell)[0]
        return "\\n" if source == first else f'\\n",{self._text[source + 1 : first]}"'

    def output_lines(self) -> set[int]:
        """The lines of the JSON that hold some of an output, beyond brackets."""
        top, lines = self._next(0), set[int]()
        old = self._inside(top).get("worksheets")  # nbformat 3
        for sheet in self._inside(old).values() if old and self._text[old] == "[" else [top]:
            for cell in self._inside(self._inside(sheet)["cells"]).values():
                if start := self._inside(cell).get("outputs"):
                    words = _WORDS.finditer(self._text, start, _skip(self._text, start)[1])
                    lines.update(self._position(word.start())[0] for word in words)
        return lines

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def _strings(self, cell: CodeCell) -> list[int]:
        source = self._find(cell.keys)
        return [source] if self._text[source] == '"' else list(self._inside(source).values())

    def _find(self, keys: tuple[str | int, ...]) -> int:
        at = self._next(0)
        for key in keys:
            at = self._inside(at)[key]
        return at

    def _inside(self, start: int) -> dict[str | int, int]:
        """Where each value of an object or an array starts."""
        if start not in self._children:
            text, at = self._text, self._next(start + 1)
            found = self._children[start] = {}
            while text[at] not in "]}":
                key, at = _skip(text, at) if text[start] == "{" else (len(found), at)
                found[key] = at = self._next(at)
                at = self._next(_skip(text, at)[1])
        return self._children[start]

    def _next(self, at: int) -> int:
        between = _BETWEEN.match(self._text, at)
        return between.end() if between else at
