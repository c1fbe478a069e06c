"""One scan, from the request to the result."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from smellscan.core.finding import Finding
from smellscan.core.result import Coverage, Graph, ScanResult, Suppression
from smellscan.core.settings import Settings
from smellscan.core.snapshot import Snapshot
from smellscan.engine.cache.records import FileRecord
from smellscan.engine.findings.assembly import Report, assemble
from smellscan.engine.findings.identity import Identity, Lines, identities, known
from smellscan.engine.request import Request
from smellscan.engine.run.context import Context
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.sources.discovery import Discovery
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
        self._notices: tuple[str, ...] = ()
        self._accepted: list[Identity] = []
        self.baseline_path = Path(settings.baseline or root / BASELINE_NAME)

    def is_shown(self, path: str) -> bool:
        """Whether the request asks for a file's findings."""
        return not self._named or any(is_within(path, one) for one in self._named)

    def read(self) -> Analysis:
        """Bring the facts up to date, and run no program rule."""
        self._notices = self._advance(self._current, self._snapshot, "current")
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
            result = self._result(assemble(self._current.state, self._settings))
        self._current.save()
        return result

    def _advance(self, analysis: Analysis, snapshot: StampedSnapshot, slot: str) -> tuple[str, ...]:
        listing, exclude = self._disk.listing, self._settings.exclude
        sources = self._discovery.sources(snapshot, listing, exclude, self._named, slot)
        unsaved = self._request.unsaved if snapshot is self._disk else ()
        analysis.advance(snapshot, sources, self._request.progress, unsaved)
        return sources.notices

    def _publish_first(self) -> None:
        if self._request.on_first:
            report = assemble(self._current.state, self._settings, only=self._request.first)
            self._request.on_first(self._result(report))

    def _has_staged_changes(self) -> bool:
        from smellscan.engine.sources.git import has_staged_changes

        return has_staged_changes(self._root)

    def _scan_change(self) -> ScanResult:
        from smellscan.engine.run.comparing import (
            added_suppressions,
            changed_paths,
            run_change_rules,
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
        olds, comparisons, additions = [], [], []
        for commit in commits:
            earlier = repository.commit(commit)
            paths = changed_paths(earlier, current)
            base = self._base(earlier, commit)
            comparisons.append(run_change_rules(base, current, paths))
            findings = assemble(base.state, self._settings).findings
            olds.append(identities(findings, _lines_in(earlier, base.state.files)))
            additions.append(added_suppressions(base.state, current.state))
            base.save()
        # A merge brings in only what is new to both of its parents.
        compared = comparisons[0]
        compared.findings = tuple(
            one for one in compared.findings if one in comparisons[-1].findings
        )
        added = [one for one in additions[0] if one in additions[-1]]
        report = assemble(current.state, self._settings, compared)
        return self._result(report, olds, {one.sort_key() for one in compared.findings}, added)

    def _base(self, snapshot: StampedSnapshot, commit: str) -> Analysis:
        base = self._workspace.analysis("base")
        if base.state.revision != commit or not base.state.files:
            base.start_from(self._current)
            base.state.revision = commit
        self._advance(base, snapshot, "base")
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
                indexes = known(earlier, identities(findings, lines_of), set(state.listed))
                old_ones.update(findings[index].fingerprint for index in indexes)
        shown = [one for one in report.findings if self.is_shown(one.location.path)]
        new = [one for one in shown if one.fingerprint not in old_ones]
        verified, notices = self._verified(new)
        is_change = self._request.diff is not None or self._snapshot is not self._disk
        return ScanResult(
            root=self._root,
            findings=tuple(verified),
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
            notices=(*self._notices, *self._shown_notices(report.notices), *notices),
            failures=tuple(report.failures),
            coverage=self._coverage() if self._request.stats else {},
            exemptions=tuple(one for one in report.exemptions if self.is_shown(one.location.path)),
            baselined=len(shown) - len(new),
            import_graph=self._import_graph() if self._request.import_graph else None,
            added_suppressions=tuple(one for one in added if self.is_shown(one.location.path)),
        )

    def _shown_notices(self, notices: list[str]) -> list[str]:
        """A notice about one file starts with its path."""
        files = self._current.state.files
        subjects = [notice.partition(": ")[0] for notice in notices]
        return [
            notice
            for notice, path in zip(notices, subjects, strict=True)
            if path not in files or self.is_shown(path)
        ]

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
