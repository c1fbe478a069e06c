"""Reads the field's tables: real defects, verdicts on findings, and renames to plant."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import click
import msgspec

from bench.corpus import CHECKOUT

TABLES = CHECKOUT / "bench" / "field"
HELD_OUT = "held-out"

_Repository = Annotated[str, msgspec.Meta(pattern=r"^[\w.-]+/[\w.-]+$")]
_Commit = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{7,64}$")]
_Row = TypeVar("_Row")


class Revision(msgspec.Struct, frozen=True):
    """Some folders of a repository, at a commit."""

    repo: str
    commit: str
    folders: str = "."


class Defect(msgspec.Struct, frozen=True):
    """A bug that is in `commit`, and that its project mended in `fix`."""

    repo: _Repository
    commit: _Commit
    fix: _Commit
    folders: str
    file: str
    first: int
    last: int
    kind: str
    rules: str
    what: str

    @property
    def buggy(self) -> Revision:
        """The code with the bug."""
        return Revision(self.repo, self.commit, self.folders)

    @property
    def fixed(self) -> Revision:
        """The code after the fix."""
        return Revision(self.repo, self.fix, self.folders)

    def covers(self, path: str, line: int) -> bool:
        """Whether a report at this place points at the bug."""
        return path == self.file and self.first <= line <= self.last

    def __str__(self) -> str:
        return f"{self.repo}@{self.commit[:10]} {self.file}:{self.first} {self.kind}: {self.what}"


class Verdict(msgspec.Struct, frozen=True):
    """What a reader made of a finding, at the level that it had then."""

    repo: _Repository
    commit: _Commit
    rule: str
    level: Literal["error", "warning", "note"]
    file: str
    line: int
    verdict: Literal["right", "meant", "false"]
    cause: str


class Rename(msgspec.Struct, frozen=True):
    """A definition to rename. `name` is as its uses write it; a template has no line."""

    repo: _Repository
    commit: _Commit
    draw: str
    kind: Literal["field", "method", "route", "template"]
    name: str
    file: str
    line: int

    @property
    def revision(self) -> Revision:
        """The application."""
        return Revision(self.repo, self.commit)


def read_table(file: Path, row_type: type[_Row]) -> Iterator[_Row]:
    """The rows of a tab-separated file whose header names the fields of `row_type`."""
    if not file.is_file():
        raise click.ClickException(f"{file}: no such table")
    with file.open(encoding="utf-8", newline="") as lines:
        rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
        for row in rows:
            try:
                yield msgspec.convert(row, row_type, strict=False)
            except msgspec.ValidationError as error:
                raise click.ClickException(f"{file}:{rows.line_num}: {error}") from None
