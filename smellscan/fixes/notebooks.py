"""Carries changes to a notebook's code over to its JSON, of which no other byte changes."""

import json
from collections.abc import Sequence

from smellscan.facts.notebooks.document import Notebook
from smellscan.facts.notebooks.source_map import SourceMap
from smellscan.fixes.planning import Planner
from smellscan.fixes.text import CannotFix, Splice, Text


class CellPlanner(Planner):
    """Plans against the cells' code, and gives back the JSON."""

    def __init__(self, notebook: Notebook) -> None:
        super().__init__(Text("\n".join(notebook.code)))
        self._notebook, self._map = notebook, SourceMap(notebook)
        self._written, self._file = Text("\n".join(notebook.lines)), Text(notebook.text)

    def applied(self, splices: Sequence[Splice]) -> str:
        if not splices:
            return self._file.source
        pairs = [self._carried_over(splice) for splice in splices]
        source = self._file.spliced(in_file for _, in_file in pairs)
        after = Notebook(source.encode())
        if "\n".join(after.lines) != self._written.spliced(written for written, _ in pairs):
            raise CannotFix("the notebook cannot be edited in place")
        if len(after.errors) > len(self._notebook.errors):
            raise CannotFix("the result would not be valid Python")
        return source

    def _carried_over(self, splice: Splice) -> tuple[Splice, Splice]:
        """The same change to the lines as they were written, and to the JSON."""
        ends = self.text.position(splice.start), self.text.position(splice.end)
        cell = self._notebook.cell_at(ends[0][0])
        if not all(0 <= line - cell.start < len(cell.lines) for line, _ in ends):
            raise CannotFix("it is not within one cell")
        start, end = (self._written.offset(*place) for place in ends)
        if self._written.source[start:end] != self.text.source[splice.start : splice.end]:
            raise CannotFix("it would rewrite a magic")
        first, last = (self._map.offset(cell, line - cell.start + 1, at) for line, at in ends)
        lines = (json.dumps(line, ensure_ascii=False)[1:-1] for line in splice.text.split("\n"))
        escaped = self._map.line_break(cell).join(lines)
        return Splice(start, end, splice.text), Splice(first, last, escaped)
