"""Gives each place in a notebook its cell, once findings are ready to be shown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from smellscan.core.advice import Part
from smellscan.core.finding import Evidence, Finding
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.core.snapshot import NOTEBOOK_SUFFIX

if TYPE_CHECKING:
    from smellscan.facts.notebooks.source_map import SourceMap

_LINES = regex(r"\blines (\d+)-(\d+)")


def with_cells(findings: Sequence[Finding], read: Callable[[str], bytes | None]) -> list[Finding]:
    """`read` gives a file as it was scanned."""

    @cache
    def map_of(path: str) -> SourceMap | None:
        from smellscan.facts.notebooks.document import Notebook
        from smellscan.facts.notebooks.source_map import SourceMap

        notebook = Notebook(read(path) or b"")
        return SourceMap(notebook) if notebook.cells else None

    def placed(item: Any) -> Any:
        if isinstance(item, Location):
            source_map = map_of(item.path) if item.path.endswith(NOTEBOOK_SUFFIX) else None
            return source_map.placed(item) if source_map else item
        if isinstance(item, tuple):
            return tuple(map(placed, item))
        if not isinstance(item, Struct):
            return item
        fields = {name: placed(value) for name, value in asdict(item).items()}
        return _renumbered(replace(item, **fields))

    return [placed(finding) if _touches_notebook(finding) else finding for finding in findings]


def _touches_notebook(finding: Finding) -> bool:
    places = (finding.location, *(step.location for step in (*finding.evidence, *finding.trace)))
    return any(place and place.path.endswith(NOTEBOOK_SUFFIX) for place in places)


def _renumbered(item: Struct) -> Struct:
    """The lines that a step or a part gives by number, as their cell counts them."""
    if not (isinstance(item, (Evidence, Part)) and item.location and item.location.cell):
        return item
    shift = item.location.line - item.location.cell.line
    if isinstance(item, Part):
        return replace(item, exits=tuple(line - shift for line in item.exits))
    text = _LINES.sub(
        lambda span: f"lines {int(span[1]) - shift}-{int(span[2]) - shift}", item.text
    )
    return replace(item, text=text) if f"lines {item.location.line}-" in item.text else item
