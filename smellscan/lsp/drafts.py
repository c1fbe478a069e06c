"""Unsaved text, and what to analyse in its place while it does not parse."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.engine.cache.records import SYNTAX_ERROR
from smellscan.engine.sources.listing import PYTHON_SUFFIXES
from smellscan.facts.source import decode, parse
from smellscan.fixes.text import LINE_END


@dataclass(frozen=True)
class Document:
    """An open file, as the editor last described it."""

    uri: str
    version: int
    text: str
    cells: tuple["Document", ...] | None = None  # of a notebook, whose `text` is made from them


class Draft:
    """Stands the last text that parsed in for a half-typed one, so other files are unmoved."""

    def __init__(self, path: Path, document: Document) -> None:
        self._path = path
        self.document = document
        self.is_python = path.name.endswith(PYTHON_SUFFIXES)
        self.error = _syntax_error(document.text) if self.is_python else None
        self.analysed = self._saved_text() if self.error else document.text

    def update(self, document: Document) -> None:
        """Take in an edit."""
        if document.text != self.document.text:
            self.error = _syntax_error(document.text) if self.is_python else None
            if self.error is None:
                self.analysed = document.text
        self.document = document

    def adjusted(self, path: str, findings: list[Finding], level: Level | None) -> list[Finding]:
        """Findings on the analysed text, as they apply to the editor's.

        Those away from the edited lines stay, without their repairs; the syntax error is added,
        if it has a `level`.
        """
        if self.error is None or self.analysed == self.document.text:
            return findings
        old, new = LINE_END.split(self.analysed), LINE_END.split(self.document.text)
        same_above = _common_length(old, new)
        same_below = _common_length(old[same_above:][::-1], new[same_above:][::-1])
        kept = []
        for finding in findings:
            at = finding.location
            if at.line > len(old) - same_below:
                shift = len(new) - len(old)
                at = replace(at, line=at.line + shift, end_line=at.end_line + shift)
            elif at.end_line > same_above:
                continue
            if finding.rule != SYNTAX_ERROR:
                kept.append(replace(finding, location=at, repair=None, evidence=(), trace=()))
        return [_finding(path, self.error, new, level), *kept] if level else kept

    def _saved_text(self) -> str:
        try:
            return decode(self._path.read_bytes())
        except (OSError, SyntaxError):
            return self.document.text


def _syntax_error(text: str) -> SyntaxError | None:
    try:
        parse(LINE_END.sub("\n", text) if "\r" in text else text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))
    return None


def _common_length(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def _finding(path: str, error: SyntaxError, lines: list[str], level: Level) -> Finding:
    line = min(max(error.lineno or 1, 1), len(lines))
    column = max(min(error.offset or 1, len(lines[line - 1])), 1)
    return Finding(
        rule=SYNTAX_ERROR,
        level=level,
        message=f"This file does not parse: {error.msg}",
        location=Location(path, line, column, line, column + 1),
    )
