"""One scan, from the request to the result."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from smellscan.core.errors import UsageError
from smellscan.core.finding import Finding, Level
from smellscan.core.result import Coverage, Graph, ScanResult, Suppression
from smellscan.core.secrets import masked
from smellscan.core.settings import Settings
from smellscan.core.snapshot import Snapshot
from smellscan.core.wording import by_reason
from smellscan.engine.cache.records import SYNTAX_ERROR, UNCHECKED_CODE, FileRecord, Outcome
from smellscan.engine.findings.assembly import Report, assemble
from smellscan.engine.findings.gaps import SKIPPED, as_notices, one_for_each_cause
from smellscan.engine.findings.identity import Identity, Lines, identities, known
from smellscan.engine.request import Request
from smellscan.engine.run.context import Context
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.sources.discovery import GENERATED, Discovery, Sources
from smellscan.engine.sources.listing import PYTHON_SUFFIXES, list_files
from smellscan.engine.sources.roots import is_within, relative_to_root
from smellscan.engine.sources.snapshots import DiskSnapshot, StampedSnapshot, content_digest

BASELINE_NAME = ".smellscan-baseline.json"


class Workspace:
    """The analyses that stay in memory for as long as their context holds."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._analyses: dict[str, Analysis] = {}

    def analysis(self, slot: str) -> Analysis:
        """The analysis of "current" snapshots, or of the "base" of a change."""
        if slot not in self._analyses:
            self._analyses[slot] = Analysis(self.context, slot)
        return self._analyses[slot]


class Scan:
    """Used once."""

    def __init__(
        self, workspace: Workspace, discovery: Discovery, settings: Settings, request: Request
    ) -> None:
        self._workspace = workspace
        self._discovery = discovery
        self._settings = settings
        self._request = request
        self._root = root = workspace.context.root
        self._current = workspace.analysis("current")
        self._named = sorted({relative_to_root(path, root) for path in request.paths})
        self._disk = DiskSnapshot(root, list_files(root, self._named), request.unsaved)
        self._snapshot: StampedSnapshot = self._disk
        self._sources = Sources()
        self.gaps: list[Finding] = []  # all that was not checked, once `run` has returned
        self._accepted: list[Identity] = []
        self.baseline_path = Path(settings.baseline or root / BASELINE_NAME)

    def is_shown(self, path: str) -> bool:
        """Whether the request asks for a file's findings."""
        return not self._named or any(is_within(path, one) for one in self._named)

    def read(self) -> Analysis:
        """Bring the facts up to date, and run no program rule."""
        self._sources = self._discover(self._snapshot, "current")
        unsaved = self._request.unsaved if self._snapshot is self._disk else ()
        self._current.advance(self._snapshot, self._sources, self._request.progress, unsaved)
        return self._current

    def run(self) -> ScanResult:
        """Do all that the request asks."""
        request = self._request
        if request.use_baseline and (
            self._settings.baseline or os.path.lexists(self.baseline_path)
        ):
            from smellscan.engine.findings.baseline import read_baseline

            self._accepted = read_baseline(self.baseline_path)
        if request.diff is not None or (request.staged and self._has_staged_changes()):
            result = self._scan_change()
        else:
            self.read().check(request.first, self._publish_first if request.on_first else None)
            result = self._result(self._assemble())
        self._current.save()
        is_plain = request.diff is None and not (request.staged or request.may_be_empty)
        if is_plain and not (result.line_counts or result.findings or result.failures):
            raise UsageError(self._why_empty(result))
        return result

    @property
    def listed(self) -> Collection[str]:
        """Every file that the scan saw, checked or not."""
        return set(self._current.state.listed)

    def importers_of(self, paths: Collection[str]) -> set[str]:
        """Some files, and all that import one of them, at any remove."""
        graph, found = self._import_graph(), set(paths)
        edges = [(graph.nodes[source], graph.nodes[target]) for source, target in graph.edges]
        while more := {source for source, target in edges if target in found} - found:
            found |= more
        return found

    def _discover(self, snapshot: StampedSnapshot, slot: str) -> Sources:
        listing, exclude = self._disk.listing, self._settings.exclude
        return self._discovery.sources(snapshot, listing, exclude, self._named, slot)

    def _assemble(self, compared: Outcome | None = None, only: Collection[str] = ()) -> Report:
        return assemble(self._current.state, self._settings, self._sources.gaps, compared, only)

    def _why_empty(self, result: ScanResult) -> str:
        place = ", ".join(filter(None, self._named)) or self._root
        cause = "there is none outside environments, caches and build output"
        if result.left_out:
            cause = f"all are left out ({by_reason(result.left_out)})"
        return f"no Python file to check in {place}: {cause}"

    def _publish_first(self) -> None:
        if self._request.on_first:
            self._request.on_first(self._result(self._assemble(only=self._request.first)))

    def _has_staged_changes(self) -> bool:
        from smellscan.engine.sources.git import has_staged_changes

        return has_staged_changes(self._root)

    def _scan_change(self) -> ScanResult:
        from smellscan.engine.run.comparing import (
            added_suppressions,
            changed_paths,
            run_change_rules,
            untouched_gaps,
        )
        from smellscan.engine.sources import git
        from smellscan.engine.sources.revisions import Repository

        commits = git.base_commits(self._root, self._request.diff)
        repository = Repository(self._disk)
        if self._request.staged:
            self._snapshot = index = repository.index()
            index.fetch(path for path in index.ids if path.endswith(PYTHON_SUFFIXES))
        current = self.read()
        current.check()
        olds, comparisons, additions, untouched = [], [], [], set()
        for commit in commits:
            earlier = repository.commit(commit)
            paths = changed_paths(earlier, current)
            base = self._base(earlier, commit)
            comparisons.append(run_change_rules(base, current, paths))
            before = assemble(base.state, self._settings, self._sources.gaps)
            olds.append(identities(before.findings, _lines_in(earlier, base.state.files)))
            untouched |= untouched_gaps(before.gaps, paths)
            additions.append(added_suppressions(base.state, current.state))
            base.save()
        # A merge brings in only what is new to both of its parents.
        compared = comparisons[0]
        compared.findings = tuple(
            one for one in compared.findings if one in comparisons[-1].findings
        )
        added = [one for one in additions[0] if one in additions[-1]]
        report = self._assemble(compared)
        report.open_gaps = [
            gap for gap in report.open_gaps if (gap.location.path, gap.subject) not in untouched
        ]
        return self._result(report, olds, {one.sort_key() for one in compared.findings}, added)

    def _base(self, snapshot: StampedSnapshot, commit: str) -> Analysis:
        base = self._workspace.analysis("base")
        if base.state.revision != commit or not base.state.files:
            base.start_from(self._current)
            base.state.revision = commit
        sources, pins = self._discover(snapshot, "base"), self._current.state.broken_pins
        base.advance(snapshot, sources, self._request.progress, broken_pins=pins)
        base.check()
        return base

    def _result(
        self,
        report: Report,
        olds: Sequence[Sequence[Identity]] = (),
        always_new: Collection[object] = (),
        added: Sequence[Suppression] = (),
    ) -> ScanResult:
        state = self._current.state
        lines_of = _lines_in(self._snapshot, state.files)
        old_ones: set[str] = set()
        for earlier, exempt in (*((old, always_new) for old in olds), (self._accepted, ())):
            if earlier:
                findings = [one for one in report.findings if one.sort_key() not in exempt]
                present, reworded = identities(findings, lines_of), earlier is self._accepted
                indexes = known(earlier, present, set(state.listed), reworded=reworded)
                old_ones.update(findings[index].fingerprint for index in indexes)
        shown = [one for one in report.findings if self.is_shown(one.location.path)]
        new = [one for one in shown if one.fingerprint not in old_ones]
        is_change = self._request.diff is not None or self._snapshot is not self._disk
        self.gaps = report.gaps
        warnings, lesser = self._shown_gaps(report.open_gaps, new if is_change else shown)
        verified, notices = self._verified(new)
        return ScanResult(
            root=self._root,
            findings=tuple(sorted([*verified, *warnings], key=Finding.sort_key)),
            rules=tuple(
                info
                for info in state.selection.active
                if is_change or info.name not in state.selection.change_only
            ),
            environment=self._workspace.context.environment.label,
            line_counts={
                path: record.summary.line_count
                for path, record in state.files.items()
                if record.is_reported and self.is_shown(path)
            },
            source_lines=lines_of,
            notices=tuple(map(masked, (*self._sources.notices, *lesser, *notices))),
            failures=tuple(map(masked, report.failures)),
            left_out=self._left_out(),
            coverage=self._coverage() if self._request.stats else {},
            exemptions=tuple(one for one in report.exemptions if self.is_shown(one.location.path)),
            baselined=len(shown) - len(new),
            import_graph=self._import_graph() if self._request.import_graph else None,
            added_suppressions=tuple(one for one in added if self.is_shown(one.location.path)),
        )

    def _shown_gaps(
        self, gaps: list[Finding], told: list[Finding]
    ) -> tuple[list[Finding], list[str]]:
        """Warnings and notices. A file whose syntax error is `told` needs neither."""
        unparsed = {SKIPPED + error.location.path for error in told if error.rule == SYNTAX_ERROR}
        gaps = [
            gap
            for gap in gaps
            if gap.subject not in unparsed
            and (gap.location.path == "." or self.is_shown(gap.location.path))
        ]
        is_on = any(info.name == UNCHECKED_CODE for info in self._current.state.selection.active)
        warned = [gap for gap in gaps if is_on and gap.level is Level.WARNING]
        warnings = one_for_each_cause(warned, by_file=self._request.gaps_by_file)
        return warnings, list(as_notices(gaps, warned))

    def _left_out(self) -> dict[str, int]:
        reasons = Counter(
            self._sources.silent.get(path, GENERATED)
            for path, record in self._current.state.files.items()
            if not record.is_reported and self.is_shown(path)
        )
        return dict(sorted(reasons.items()))

    def _verified(self, findings: list[Finding]) -> tuple[list[Finding], list[str]]:
        if not self._request.verify:
            return findings, []
        from smellscan.engine.findings.verification import verify

        context = self._workspace.context
        return verify(findings, context.environment, self._root, context.jobs)

    def _coverage(self) -> dict[str, Coverage]:
        from smellscan.engine.findings.statistics import total_coverage

        return total_coverage(self._current, self.is_shown)

    def _import_graph(self) -> Graph:
        from smellscan.program.calls.graphs import import_graph

        return import_graph(self._current.program())


def _lines_in(snapshot: Snapshot, files: Mapping[str, FileRecord]) -> Lines:
    """Files' lines as they were scanned. One that has been edited since has none."""

    @cache
    def lines(path: str) -> Sequence[str]:
        from smellscan.facts.source import source_lines

        try:
            data = snapshot.read(path)
        except OSError:
            return ()
        is_edited = path in files and files[path].version.digest != content_digest(data)
        return () if is_edited else source_lines(data)

    return lines
