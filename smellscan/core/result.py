"""What a scan hands to reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.rule_info import RuleInfo
from smellscan.core.secrets import Finder, spans_in
from smellscan.core.settings import FailOn, LevelName


class Coverage(Struct):
    """How many uses of one kind were checked, and why the rest were not."""

    checked: int = 0
    unchecked: dict[str, int] = {}  # reason to count


class Graph(Struct, frozen=True):
    """An import or call graph, sorted."""

    nodes: dict[str, str]  # name to the path that defines it; empty outside the project
    edges: tuple[tuple[str, str], ...]


class SubProject(Struct, frozen=True):
    """A folder that has its own environment or settings."""

    path: str
    environment: str
    settings: str  # the nested file that governs it; empty if the project's own settings do
    fail_on: FailOn
    min_level: LevelName


class Suppression(Struct, frozen=True):
    """A `# smellscan: ignore` comment."""

    location: Location
    rules: tuple[str, ...]  # rules or families, as written
    whole_file: bool
    reason: str
    first_line: int  # the lines that it covers, unless it covers the whole file
    last_line: int
    symbol: str = ""  # the enclosing function or class


@dataclass(frozen=True, kw_only=True)
class ScanResult:
    """Findings, and what is needed to show them."""

    root: Path
    findings: tuple[Finding, ...]  # sorted by `Finding.sort_key`
    rules: tuple[RuleInfo, ...]  # those that ran
    rules_off: tuple[str, ...] = ()  # those that run by default, and did not
    environment: str  # names the interpreter that libraries were checked against
    line_counts: dict[str, int]  # each file that could draw findings
    source_lines: Callable[[str], Sequence[str]]  # a file's lines, without their ends
    notices: tuple[str, ...] = ()  # lesser things that were not done
    failures: tuple[str, ...] = ()  # internal failures; the command exits 2
    coverage: dict[str, Coverage] = field(default_factory=dict)  # by kind of use
    exemptions: tuple[Exemption, ...] = ()  # in no fixed order
    left_out: dict[str, int] = field(default_factory=dict)  # Python files, by the reason
    baselined: int = 0  # findings left out because they are not new
    hidden: int = 0  # new findings left out because they are below `min_level`
    min_level: LevelName = "note"
    import_graph: Graph | None = None  # only where it was asked for
    fail_on: FailOn = "warning"  # that of the settings which the scan went by
    sub_projects: tuple[SubProject, ...] = ()  # outer ones first
    # The fingerprints of the `loosened-gate` notes whose hidden finding would have failed it.
    evasions: frozenset[str] = frozenset()
    find_secrets: Finder = field(default=spans_in, compare=False, repr=False)

    def has_findings_at(self, fail_on: FailOn) -> bool:
        """Whether any finding is at or above a level."""
        return any(fails(finding, fail_on) for finding in self.findings)

    def sub_project_of(self, path: str) -> SubProject | None:
        """The innermost that holds a file."""
        holders = (sub for sub in reversed(self.sub_projects) if path.startswith(sub.path + "/"))
        return next(holders, None)

    def fail_on_for(self, finding: Finding) -> FailOn:
        """The level from which a finding fails the scan, where it lies."""
        return (self.sub_project_of(finding.location.path) or self).fail_on

    def is_failing(self, finding: Finding) -> bool:
        """Whether a finding fails the scan."""
        return fails(finding, self.fail_on_for(finding))

    def rule(self, name: str) -> RuleInfo | None:
        """A rule that ran, with the level that the settings give it."""
        return next((rule for rule in self.rules if rule.name == name), None)


def fails(finding: Finding, fail_on: FailOn) -> bool:
    """Whether a finding is at or above a level."""
    return fail_on != "never" and finding.level.rank >= Level(fail_on).rank
