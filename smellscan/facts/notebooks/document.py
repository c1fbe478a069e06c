"""Reads a notebook's JSON. Its outputs go no further than here."""

import json
from bisect import bisect_right
from typing import Any, NamedTuple

from smellscan.core.lazy import lazy
from smellscan.core.patterns import regex
from smellscan.facts.model import NotebookFacts, Problem
from smellscan.facts.notebooks.magics import as_python, rebinding, timed_lines

LINE_END = regex(r"\r\n?|\n")
# Indented, so that a fix does not take it for the comment of the statement below. As the first
# line, it outranks an encoding that the first cell declares.
_MARK = " # %% coding: utf-8"
_SURROGATE = regex("[\ud800-\udfff]")
_PYTHON_3 = regex(r"(?i)(?!i?python ?2)(?:.*python|pyspark|$)")
_DATABRICKS = "application/vnd.databricks.v1+notebook"
_LFS_POINTER = "version https://git-lfs"
_FAILING_TAGS = ("raises-exception", "skip-execution")


class CodeCell(NamedTuple):
    """One cell that the kernel runs."""

    number: int  # from 1, among the cells of every kind
    start: int  # its first line in `Notebook.lines`
    pieces: list[str]  # its source, as the JSON strings divide it
    lines: list[str]
    keys: tuple[str | int, ...]  # those that lead to its source in the JSON
    tags: list[object]

    @property
    def may_fail(self) -> bool:
        """Whether it is tagged as raising an exception, or as not to be run."""
        return any(tag in _FAILING_TAGS for tag in self.tags)


class Notebook:
    """The code cells, one after another, each below a spare line.

    The rest of a scan counts lines in that text. A damaged notebook has no cells.
    """

    def __init__(self, data: bytes) -> None:
        self.cells: list[CodeCell] = []
        self.lines: list[str] = []  # as they were written
        self.text = ""  # the JSON, without a byte order mark
        self.damage: Problem | None = None  # placed in the JSON
        self.left_out = ""  # why it is not to be checked
        self._metadata: dict[str, Any] = {}
        try:
            self.text = data.decode("utf-8-sig")
            if self.text.startswith(_LFS_POINTER):
                self.left_out = "kept in Git LFS"
            elif self.text and not self.text.isspace():  # editors open an empty file as a notebook
                self._read(json.loads(self.text))
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            message = f"it is not valid JSON ({cause})"
            self.damage = Problem("syntax", message, error.lineno, error.colno - 1)
        except UnicodeError:
            self.damage = Problem("syntax", "it is not valid UTF-8")
        except RecursionError:
            self.damage = Problem("syntax", "its JSON is nested too deeply")
        except ValueError as error:
            self.damage = Problem("syntax", str(error))
        if self.damage:
            self.cells, self.lines = [], []
        else:
            self.lines.append("")

    @property
    def code(self) -> list[str]:
        """`lines` as valid Python, in which all that is kept stands where it stood."""
        return self._python[0]

    @property
    def errors(self) -> list[Problem]:
        """One for each cell that is left out of `code` because it does not parse."""
        return self._python[1]

    def facts(self) -> NotebookFacts:
        """What `code` does not show."""
        failing = [cell.start for cell in self.cells if cell.may_fail]
        timed = [cell.start + at for cell in self.cells for at in timed_lines(cell.lines)]
        starts = [*(cell.start for cell in self.cells), len(self.lines) + 1]
        return NotebookFacts(starts, failing, timed, sorted(self._metadata))

    def cell_at(self, line: int) -> CodeCell:
        """The cell that holds a line, or that it is the spare line of."""
        return self.cells[max(bisect_right(self.cells, line + 1, key=lambda at: at.start) - 1, 0)]

    @lazy
    def _python(self) -> tuple[list[str], list[Problem]]:
        code, errors = list(self.lines), []
        for cell in self.cells:
            lines, error = as_python(cell.lines, is_databricks=_DATABRICKS in self._metadata)
            code[cell.start - 2 : cell.start - 1 + len(lines)] = [_MARK, *lines]
            if "parameters" in cell.tags:  # papermill overrides them, in a cell of its own
                code += [_MARK, rebinding(lines)]
            if error and not cell.may_fail:
                line = min(max(error.lineno or 1, 1), len(lines)) + cell.start - 1
                errors.append(Problem("syntax", error.msg, line, max((error.offset or 1) - 1, 0)))
        return code, errors

    def _read(self, top: Any) -> None:
        self._metadata = _table(top, "metadata")
        if not _PYTHON_3.match(_language(self._metadata)):
            self.left_out = "in another language"
        sheets: list[tuple[tuple[str | int, ...], Any]] = [((), top)]
        field = "source"
        if isinstance(top, dict) and isinstance(top.get("worksheets"), list):  # nbformat 3
            sheets = [(("worksheets", at), sheet) for at, sheet in enumerate(top["worksheets"])]
            field = "input"
        number = 0
        for keys, sheet in sheets:
            if not (isinstance(sheet, dict) and isinstance(sheet.get("cells"), list)):
                raise ValueError("it has no list of cells")
            for index, cell in enumerate(sheet["cells"]):
                number += 1
                if not (isinstance(cell, dict) and "cell_type" in cell):
                    raise ValueError(f"cell {number} has no type")
                if cell["cell_type"] == "code" and not self.left_out:
                    self._add(cell, number, (*keys, "cells", index, field))

    def _add(self, cell: dict[str, Any], number: int, keys: tuple[str | int, ...]) -> None:
        source, metadata = cell.get(str(keys[-1])), _table(cell, "metadata")
        pieces: list[Any] = source if isinstance(source, list) else [source]
        if not all(isinstance(piece, str) for piece in pieces):
            raise ValueError(f"the source of cell {number} is not text")
        if keys[-1] == "input" and pieces and not pieces[0].endswith(("\n", "\r")):
            pieces = [piece + "\n" for piece in pieces[:-1]] + pieces[-1:]  # as early writers split
        language = _table(metadata, "vscode").get("languageId") or cell.get("language") or ""
        if not (any(pieces) and _PYTHON_3.match(str(language))):
            return
        tags = metadata["tags"] if isinstance(metadata.get("tags"), list) else []
        lines = LINE_END.split(_SURROGATE.sub("\ufffd", "".join(pieces)))
        self.cells.append(CodeCell(number, len(self.lines) + 2, pieces, lines, keys, tags))
        self.lines += ["", *lines]


def _table(holder: Any, key: str) -> dict[str, Any]:
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, dict) else {}


def _language(metadata: dict[str, Any]) -> str:
    """Such as "python 3.12.1" or "R"; empty where the notebook does not say."""
    info, kernel = _table(metadata, "language_info"), _table(metadata, "kernelspec")
    name = info.get("name") or kernel.get("language") or metadata.get("language")
    if name := name or _table(metadata, _DATABRICKS).get("language"):
        return f"{name} {info.get('version', '')}"
    # Colab records only the kernel. Any other name may be that of an environment.
    return str(kernel["name"]) if kernel.get("name") in ("ir", "julia", "python2") else ""
