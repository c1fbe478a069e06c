"""What one manifest declares, and the steps that its readers share."""

import codecs
import re
from posixpath import dirname, join, normpath
from typing import Literal

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.environment.distributions import normalised

Kind = Literal["main", "extra", "dev"]

_REQUIREMENT = regex(
    r"\s*([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*(?:\[([^\]]*)\])?\s*(?:$|[<>=!~;@(,])", re.ASCII
)
_DEVELOPMENT = regex(
    r"(?<![a-z])(?:dev|develop(?:ment)?|tests?|testing|docs?|lint(?:ing)?|typing|mypy|ci|qa"
    r"|bench(?:marks?)?|examples?)(?![a-z])"
)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Requirement(Struct, frozen=True, kw_only=True):
    """One package named in a dependency list."""

    name: str  # normalised
    spelling: str
    path: str
    line: int
    column: int  # from 1
    kind: Kind
    specifier: str = ""  # the versions, as in PEP 440; `||` parts alternatives
    marker: str = ""
    extras: tuple[str, ...] = ()
    is_conda: bool = False  # may be no Python package at all
    is_generated: bool = False  # a tool wrote it, from another list

    @property
    def location(self) -> Location:
        """The package's name in its list."""
        end = self.column + len(self.spelling)
        return Location(self.path, self.line, self.column, self.line, end)


class Manifest(Struct):
    """What a reader found in one file."""

    path: str
    text: str
    names: list[str] = []  # of the project itself, normalised
    requirements: list[Requirement] = []
    entry_points: list[str] = []  # "module" or "module:attribute"
    plugins: list[tuple[str, str]] = []  # a host, and the module it loads
    build_hooks: list[str] = []  # files that its build back end runs
    includes: list[tuple[str, Kind | None]] = []  # None for a constraints file
    python: str = ""  # the versions of Python that it allows, as `Requirement.specifier`
    is_complete: bool = True  # false if it is damaged, or part of its main list is computed
    damage: str = ""  # why it cannot be read

    def require(
        self, text: str, kind: Kind, offset: int, *, marker: str = "", is_conda: bool = False
    ) -> None:
        """Add a PEP 508 requirement, or a bare name, that starts at an offset in the file."""
        match = _REQUIREMENT.match(text)
        if match is None:
            return
        marker = marker or text.partition(";")[2].strip()
        versions = text[match.end() - 1 :].partition(";")[0]
        requirement = Requirement(
            name=normalised(match[1]),
            spelling=match[1],
            path=self.path,
            line=self.text.count("\n", 0, offset) + 1,
            column=offset - self.text.rfind("\n", 0, offset),
            kind="extra" if kind == "main" and "extra" in marker else kind,
            specifier=re.sub(r"[\s()]", "", versions) if versions[:1] in "<>=!~(" else "",
            marker=marker,
            extras=tuple(re.findall(r"[\w.-]+", match[2] or "")),
            is_conda=is_conda,
        )
        self.requirements.append(requirement)

    def refuse(self, cause: object) -> None:
        """Note that the file cannot be read."""
        self.damage, self.is_complete = str(cause), False

    def include(self, relative: str, kind: Kind | None) -> None:
        """Add a requirements file, named relative to this one."""
        self.includes.append((normpath(join(dirname(self.path), relative.strip("'\""))), kind))

    def add_entry_point(self, text: str) -> None:
        """Add `module:attribute`, perhaps after `name =` and before `[extras]`."""
        if match := re.match(r"\s*([\w.]+)(?:\s*(:)\s*([\w.]+))?", text.rpartition("=")[2]):
            self.entry_points.append("".join(match.groups("")))


def kind_named(name: str, otherwise: Kind) -> Kind:
    """The kind of a list: "dev" if its file or group name says so."""
    return "dev" if _DEVELOPMENT.search(name.lower()) else otherwise


def decoded(data: bytes) -> str:
    """Text with `\\n` line ends. PowerShell's `pip freeze >` saves UTF-16."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    return data.decode(encoding or "utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
