"""The kinds of rule.

A rule is the one Rule subclass in `smellscan/rules/FAMILY/RULE.py`. Modules there whose names
start with an underscore hold what a family's rules share.
"""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar

import msgspec

from smellscan.core.exemption import PREVIEW, Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.knowledge import Table
from smellscan.core.location import Location
from smellscan.core.repair import Repair
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope


class RuleOptions(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """The shape of `[tool.smellscan.rules.RULE]`."""


class Rule:
    """A declaration. The engine itself reports the rules that are of no more specific kind."""

    name: ClassVar[str]
    family: ClassVar[str]
    level: ClassVar[Level]  # the highest that it usually reports
    # For a fault that later edits often mend: its level in a finished change that adds it.
    level_when_added: ClassVar[Level | None] = None
    preview: ClassVar[bool] = False
    reports_generated: ClassVar[bool] = False  # its faults in a tool's output are mended by hand
    tags: ClassVar[tuple[str, ...]] = ()
    security_severity: ClassVar[float | None] = None
    options_type: ClassVar[type[RuleOptions]] = RuleOptions
    tables: ClassVar[tuple[type[Table], ...]] = ()  # those it reads, so settings can be checked

    options: Any  # an `options_type`
    selected: Mapping[str, Any] = MappingProxyType({})  # the options of each rule in this scan
    shows_preview: bool = False  # under `--preview`, or when it is selected by its own name

    def __init__(self, options: RuleOptions) -> None:
        self.options = options

    def finding(
        self,
        message: str,
        location: Location,
        *,
        level: Level | None = None,
        evidence: Iterable[Evidence] = (),
        trace: Iterable[Evidence] = (),
        help: str = "",
        reproduce: str = "",
        repair: Repair | None = None,
        extent: Location | None = None,
        subject: str = "",
    ) -> Finding:
        """A finding of this rule. The engine fills in its symbol and fingerprint."""
        return Finding(
            rule=self.name,
            level=level or self.level,
            message=message,
            location=location,
            evidence=tuple(evidence),
            trace=tuple(trace),
            help=help,
            reproduce=reproduce,
            repair=repair,
            extent=extent,
            subject=subject,
        )

    def exempt(self, reason: Reason, location: Location) -> Exemption:
        """What to yield in place of a finding that is withheld, so that silence is counted."""
        return Exemption(location, self.name, reason.value)

    def tentative(self, finding: Finding) -> Finding | Exemption:
        """What to yield for a finding on weak evidence: a note in preview, else an exemption."""
        if self.shows_preview:
            return msgspec.structs.replace(finding, level=Level.NOTE)
        return Exemption(finding.location, self.name, PREVIEW)


@dataclass(frozen=True)
class SourceFile:
    """The file that a file rule is shown."""

    path: str
    lines: Sequence[str]

    def location(self, node: ast.stmt | ast.expr) -> Location:
        """The range of a syntax node."""
        end_line = node.end_lineno or node.lineno
        column = self._column(node.lineno, node.col_offset)
        end_column = self._column(end_line, node.end_col_offset or 0)
        return Location(self.path, node.lineno, column, end_line, end_column)

    def _column(self, line: int, byte_offset: int) -> int:
        return len(self.lines[line - 1].encode()[:byte_offset].decode(errors="ignore")) + 1


class FileRule(Rule):
    """Sees syntax nodes, in the worker that reads the file."""

    nodes: ClassVar[tuple[type[ast.AST], ...]]

    def visit(self, node: Any, file: SourceFile) -> Iterable[Finding | Exemption]:
        """Check one node whose type is in `nodes`."""
        raise NotImplementedError


class ProgramRule(Rule):
    """Sees facts, graphs and analyses. It keeps no state: what it remembers is a `@query`."""

    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that `check_file` is given
    checks_tests: ClassVar[bool] = True  # whether `check_scope` is given the scopes of tests
    # Whether a framework that is a little ahead of its pin is worth a look; see `run.drift`.
    tolerates_drift: ClassVar[bool] = True

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        """Check one module. This is run again only when something that it consulted changes.

        A finding may be placed in another file. Equal findings are reported once.
        """
        return ()

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Finding | Exemption]:
        """`check`, for each scope of a module. After an edit, most of these are not run again."""
        return ()

    def check_file(self, path: str, program: Program) -> Iterable[Finding | Exemption]:
        """`check`, for each of the project's own files with one of `suffixes`.

        Read it through `program.project`, and count lines as `facts.source.source_lines` does.
        Dismiss a file by its path where that will do: one that is never read costs nothing later.
        """
        return ()

    def check_project(self, program: Program) -> Iterable[Finding | Exemption]:
        """Check what belongs to no one module. Most edits run this again, so keep it cheap."""
        return ()


@dataclass(frozen=True)
class Change:
    """Two versions of a project, under `--diff`."""

    before: Program
    after: Program
    paths: tuple[str, ...]  # files of any kind that were added, edited or removed, sorted


class ChangeRule(Rule):
    """Sees the code before and after. Its findings are placed in the later version."""

    def compare(self, change: Change) -> Iterable[Finding | Exemption]:
        """Check one change."""
        raise NotImplementedError
