"""An open notebook: its cells as one document for the engine, and its report cell by cell."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lsprotocol import types as lsp
from msgspec import structs
from pygls.workspace import PositionCodec

from smellscan.core.finding import Finding
from smellscan.core.location import Location
from smellscan.core.repair import AddImport
from smellscan.fixes.text import Splice, Text
from smellscan.lsp.diagnostics import FileReport
from smellscan.lsp.drafts import Document


class OpenNotebook:
    """Follows the editor's changes. Those to a cell's text come as ranges, whatever was asked."""

    def __init__(self, params: lsp.DidOpenNotebookDocumentParams, codec: PositionCodec) -> None:
        notebook = params.notebook_document
        self._uri, self._version, self._codec = notebook.uri, notebook.version, codec
        self._metadata, self._cells = notebook.metadata, list(notebook.cells)
        self._texts: dict[str, Document] = {}
        self._languages: dict[str, str] = {}
        self._open(params.cell_text_documents)

    def change(self, params: lsp.DidChangeNotebookDocumentParams) -> None:
        """Take in an edit."""
        self._version, change = params.notebook_document.version, params.change
        self._metadata = self._metadata if change.metadata is None else change.metadata
        cells = change.cells or lsp.NotebookDocumentCellChanges()
        if structure := cells.structure:
            start = structure.array.start
            self._cells[start : start + structure.array.delete_count] = structure.array.cells or ()
            self._open(structure.did_open or ())
        changed = {cell.document: cell for cell in cells.data or ()}
        self._cells = [changed.get(cell.document, cell) for cell in self._cells]
        for content in cells.text_content or ():
            uri = content.document.uri
            text = self._texts[uri].text
            for edit in content.changes:
                text = self._edited(Text(text), edit)
            self._texts[uri] = Document(uri, content.document.version, text)

    def document(self) -> Document:
        """As it would be saved, without outputs."""
        texts = [self._texts[cell.document] for cell in self._cells]
        cells = [
            {
                "cell_type": "code" if cell.kind == lsp.NotebookCellKind.Code else "markdown",
                "language": self._languages[text.uri],
                "metadata": _as_saved(cell.metadata),
                "source": text.text,
            }
            for cell, text in zip(self._cells, texts, strict=True)
        ]
        saved = json.dumps({"metadata": _as_saved(self._metadata), "cells": cells})
        return Document(self._uri, self._version, saved, tuple(texts))

    def _open(self, items: Sequence[lsp.TextDocumentItem]) -> None:
        for item in items:
            self._texts[item.uri] = Document(item.uri, item.version, item.text)
            self._languages[item.uri] = item.language_id

    def _edited(self, text: Text, edit: lsp.TextDocumentContentChangeEvent) -> str:
        if isinstance(edit, lsp.TextDocumentContentChangeWholeDocument):
            return edit.text
        start, end = (self._offset(text, at) for at in (edit.range.start, edit.range.end))
        return text.spliced([Splice(start, end, edit.text)])

    def _offset(self, text: Text, at: lsp.Position) -> int:
        if at.line >= len(text.lines):
            return len(text.source)
        offset, units = text.offset(at.line + 1, 1), 0
        for character in text.lines[at.line]:
            units += self._codec.client_num_units(character)
            offset += units <= at.character
        return offset


def by_cell(report: FileReport) -> Iterator[FileReport]:
    """An open notebook's report as one for each cell, and an empty one for the file."""
    if not (report.document and report.document.cells):
        yield report
        return
    yield replace(report, findings=(), diagnostics=())
    pairs = list(zip(report.findings, report.diagnostics, strict=True))
    for number, cell in enumerate(report.document.cells, 1):
        own = [pair for pair in pairs if (at := pair[0].location.cell) and at.number == number]
        findings = [_within_cell(finding) for finding, _ in own]
        yield FileReport(cell.uri, cell, findings, [shown for _, shown in own], report.rules)


def _within_cell(finding: Finding) -> Finding:
    """A repair stays only if it keeps to the finding's cell."""
    repair, number = finding.repair, _number(finding.location)
    if repair and all(
        isinstance(edit, AddImport) or _number(edit.location) == number for edit in repair.edits
    ):
        edits = tuple(
            edit
            if isinstance(edit, AddImport)
            else structs.replace(edit, location=edit.location.in_cell)
            for edit in repair.edits
        )
        repair = structs.replace(repair, edits=edits)
    else:
        repair = None
    return structs.replace(finding, location=finding.location.in_cell, repair=repair)


def _number(at: Location) -> int:
    return at.cell.number if at.cell else 0


def _as_saved(metadata: Any) -> Any:
    """VS Code keeps the file's metadata one level down in its own."""
    return metadata.get("metadata", metadata) if isinstance(metadata, dict) else {}
