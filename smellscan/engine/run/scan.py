"""One scan, from the request to the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.finding import Finding, Level
from smellscan.core.result import Coverage, Graph, ScanResult, fails
from smellscan.core.secrets import masked
from smellscan.core.settings import Settings
from smellscan.core.snapshot import Snapshot
from smellscan.core.wording import by_reason
from smellscan.engine.cache.records import SYNTAX_ERROR, UNCHECKED_CODE, FileRecord, Outcome, State
from smellscan.engine.findings.assembly import Report, assemble, with_levels
from smellscan.engine.findings.cells import with_cells
from smellscan.engine.findings.gaps import SKIPPED, as_notices, one_for_each_cause
from smellscan.engine.findings.identity import Identity, Lines, identities, known
from smellscan.engine.findings.suppression import Use
from smellscan.engine.request import Gate, Request
from smellscan.engine.run.context import Context
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.sources.discovery import (
    BORROWED,
    GENERATED,
    IGNORED,
    Discovery,
    Sources,
)
from smellscan.engine.sources.listing import CODE_SUFFIXES, list_files
from smellscan.engine.sources.roots import is_within, relative_to_root
from smellscan.engine.sources.snapshots import DiskSnapshot, StampedSnapshot, content_digest

if TYPE_CHECKING:
    from smellscan.engine.run.comparing import Base
    from smellscan.engine.sources.revisions import GitSnapshot

BASELINE_NAME = ".smellscan-baseline.json"


def baseline_path(root: Path, settings: Settings) -> Path:
    """Where the baseline is, if there is one."""
    return Path(settings.baseline or root / BASELINE_NAME)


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
    """Used once.

    One that repeats the scan `again` of a change goes by the earlier marks in the code: the
    change's comments silence nothing, and the `revealed` files draw findings.
    """

    def __init__(
        self,
        workspace: Workspace,
        discovery: Discovery,
        gate: Gate,
        request: Request,
        again: Scan | None = None,
        revealed: Collection[str] = (),
    ) -> None:
        self._workspace = workspace
        self._discovery = discovery
        self.gate = gate
        self._settings = gate.settings
        self._request = request
        self._again = again
        self._revealed = revealed
        self._root = root = workspace.context.root
        self._current = workspace.analysis("current")
        self._named = sorted({relative_to_root(path, root) for path in request.paths})
        self.disk: DiskSnapshot = (
            again.disk
            if again
            else DiskSnapshot(root, list_files(root, self._named), request.unsaved)
        )
        self.snapshot: StampedSnapshot = self.disk
        self.sources = Sources()
        self._accepted: list[Identity] = []
        # These are known once `run` has returned.
        self.gaps: list[Finding] = []  # all that was not checked
        self.bases: list[Base] = []
        self.unseen: Collection[str] = ()  # files on disk that git does not see
        self.only_in_baseline: list[Finding] = []  # accepted, though no base has them

    @property
    def state(self) -> State:
        """The results for the snapshot that is scanned."""
        return self._current.state

    def is_shown(self, path: str) -> bool:
        """Whether the request asks for a file's findings."""
        return not self._named or any(is_within(path, one) for one in self._named)

    def read(self) -> Analysis:
        """Bring the facts up to date, and run no program rule."""
        self.sources = self._discover(self.snapshot, "current")
        unsaved = self._request.unsaved if self.snapshot is self.disk else ()
        self._current.advance(self.snapshot, self.sources, self._request.progress, unsaved)
        return self._current

    def run(self) -> ScanResult:
        """Do all that the request asks."""
        request = self._request
        if self.gate.baseline is not None:
            from smellscan.engine.findings.baseline import parse_baseline

            path = baseline_path(self._root, self._settings)
            self._accepted = parse_baseline(self.gate.baseline, path)
        if request.is_change:
            result = self._scan_change()
        else:
            self.read().check(request.first, self._publish_first if request.on_first else None)
            result = self._result(self._assemble())
        self._current.save()
        is_plain = not (request.is_change or request.may_be_empty)
        if is_plain and not (result.line_counts or result.findings or result.failures):
            raise UsageError(self._why_empty(result))
        return result

    @property
    def listed(self) -> Collection[str]:
        """Every file that the scan saw, checked or not."""
        return set(self.state.listed)

    def importers_of(self, paths: Collection[str]) -> set[str]:
        """Some files, and all that import one of them, at any remove."""
        graph, found = self._import_graph(), set(paths)
        edges = [(graph.nodes[source], graph.nodes[target]) for source, target in graph.edges]
        while more := {source for source, target in edges if target in found} - found:
            found |= more
        return found

    def _discover(self, snapshot: StampedSnapshot, slot: str) -> Sources:
        listing, exclude = self.disk.listing, self._settings.exclude
        suffixes = self.state.selection.suffixes
        sources = self._discovery.sources(snapshot, listing, exclude, self._named, suffixes, slot)
        silent = sources.silent
        if not self._request.is_change:  # a change answers for what it breaks there
            silent |= dict.fromkeys(listing.sparse, "outside the sparse checkout")
        if submodules := tuple(getattr(snapshot, "submodules", ())):
            silent |= {
                path: BORROWED
                for path in (*sources.paths, *sources.inputs)
                if path.startswith(submodules)
            }
        for path in self._revealed:
            if silent.get(path) in (GENERATED, IGNORED):
                del silent[path]
        return replace(sources, named=sources.named.union(self._revealed))

    def _assemble(
        self,
        compared: Outcome | None = None,
        only: Collection[str] = (),
        void: Collection[Use] = (),
    ) -> Report:
        return assemble(self.state, self._settings, self.sources.gaps, compared, only, void)

    def _why_empty(self, result: ScanResult) -> str:
        place = ", ".join(filter(None, self._named)) or self._root
        cause = "there is none outside environments, caches and build output"
        if result.left_out:
            cause = f"all are left out ({by_reason(result.left_out)})"
        elif self._unread_named():
            cause = "no rule reads such a file"
        return f"no Python file to check in {place}: {cause}"

    def _unread_named(self) -> list[str]:
        """The paths that were asked for, if all are files that are neither Python nor checked."""
        records, listed = self.state.records(), self.state.listed
        is_unread = all(path not in records and path in listed for path in self._named)
        return self._named if is_unread else []

    def _publish_first(self) -> None:
        if self._request.on_first:
            self._request.on_first(self._result(self._assemble(only=self._request.first)))

    def _scan_change(self) -> ScanResult:
        from smellscan.engine.sources import history
        from smellscan.engine.sources.revisions import Repository

        request = self._request
        commits: Sequence[str] = request.bases or ()
        if request.diff is not None:
            commits = history.merge_bases(self._root, request.diff)
        elif request.staged:
            commits = history.parents(self._root) or [""]
        earlier = {}
        if commits or request.commit:
            repository = Repository(self.disk, self._revealed)
            self.unseen = repository.unseen
            earlier = {commit: repository.commit(commit) for commit in commits}
            if request.staged or request.commit:
                stored = repository.commit(request.commit) if request.commit else repository.index()
                python = (path for path in stored.ids if path.endswith(CODE_SUFFIXES))
                stored.fetch([*python, *self.state.others])
                self.snapshot = stored
        self.read().check()
        self.bases = bases = [
            self._compare(snapshot, commit) for commit, snapshot in earlier.items()
        ]
        if not bases:
            return self._result(self._assemble())
        # A merge brings in only what is new to all of its parents.
        compared = bases[0].compared
        compared.findings = tuple(
            finding
            for finding in compared.findings
            if all(
                finding.sort_key() in map(Finding.sort_key, b.compared.findings) for b in bases[1:]
            )
        )
        report = self._assemble(compared, void=self.added_comments() if self._again else ())
        raised = {info.name: info.level_when_added for info in self.state.selection.active}
        report.findings = [  # those that a base has too are dropped below
            replace(finding, level=level) if (level := raised.get(finding.rule)) else finding
            for finding in report.findings
        ]
        old_gaps = {gap for base in bases for gap in base.old_gaps}
        report.open_gaps = [
            gap for gap in report.open_gaps if (gap.location.path, gap.subject) not in old_gaps
        ]
        # What moved together with the setting that hides it is old under the later gate only.
        olds = [base.findings for base in (*bases, *(self._again.bases if self._again else ()))]
        return self._result(report, olds, {one.sort_key() for one in compared.findings})

    def added_comments(self) -> set[Use]:
        """The names in suppression comments that no base has."""
        return set.intersection(*[base.added_comments for base in self.bases] or [set()])

    def _compare(self, earlier: GitSnapshot, commit: str) -> Base:
        from smellscan.engine.run import comparing

        paths = comparing.changed_paths(earlier, self._current)
        base = self._base(earlier, commit)
        compared = comparing.run_change_rules(base, self._current, paths)
        dropped, added = comparing.changed_comments(base, self._current, paths)
        void = dropped if self._again else ()
        before = assemble(base.state, self._settings, self.sources.gaps, void=void)
        files = base.state.records()
        findings = identities(before.findings, _lines_in(earlier, files))
        base.save()
        old_gaps = comparing.untouched_gaps(before.gaps, paths)
        return comparing.Base(commit, earlier, paths, files, findings, compared, old_gaps, added)

    def _base(self, snapshot: StampedSnapshot, commit: str) -> Analysis:
        base = self._workspace.analysis("base")
        if base.state.revision != commit or not base.state.files:
            base.start_from(self._current)
            base.state.revision = commit
        sources, pins = self._discover(snapshot, "base"), self.state.broken_pins
        base.advance(snapshot, sources, self._request.progress, broken_pins=pins)
        base.check()
        return base

    def _result(
        self,
        report: Report,
        olds: Sequence[Sequence[Identity]] = (),
        always_new: Collection[object] = (),
    ) -> ScanResult:
        state = self.state
        records = state.records()
        lines_of = _lines_in(self.snapshot, records)
        old_ones = self._known(report, olds, always_new, lines_of)
        shown = [one for one in report.findings if self.is_shown(one.location.path)]
        new = [one for one in shown if one.fingerprint not in old_ones]
        is_change = self._request.is_change
        self.gaps = report.gaps
        kept = [finding for finding in new if fails(finding, self._settings.min_level)]
        accepted = [] if is_change else [one for one in shown if one.fingerprint in old_ones]
        warnings, lesser = self._shown_gaps(report.open_gaps, [*kept, *accepted])
        read = partial(_as_scanned, self.snapshot, records)
        verified, notices = self._verified(with_cells(kept, read))
        warnings = with_cells(warnings, read)
        unread = [f"{path}: not scanned: not a Python file" for path in self._unread_named()]
        find_secrets = self._workspace.context.find_secrets
        mask = partial(masked, find=find_secrets)
        return ScanResult(
            root=self._root,
            findings=tuple(sorted([*verified, *warnings], key=Finding.sort_key)),
            rules=tuple(
                info
                for info in state.selection.active
                if is_change or info.name not in state.selection.change_only
            ),
            rules_off=tuple(
                name
                for name in state.selection.off
                if is_change or name not in state.selection.change_only
            ),
            environment=self._workspace.context.environment.label,
            line_counts={
                path: record.summary.line_count
                for path, record in records.items()
                if record.is_reported and self.is_shown(path)
                if path in state.files or state.has_checked(path)
            },
            source_lines=lines_of,
            notices=tuple(map(mask, (*self.sources.notices, *unread, *lesser, *notices))),
            failures=tuple(map(mask, report.failures)),
            left_out=self._left_out(),
            coverage=self._coverage() if self._request.stats else {},
            exemptions=tuple(one for one in report.exemptions if self.is_shown(one.location.path)),
            baselined=len(shown) - len(new),
            hidden=len(new) - len(kept),
            min_level=self._settings.min_level,
            import_graph=self._import_graph() if self._request.import_graph else None,
            fail_on=self._settings.fail_on,
            find_secrets=find_secrets,
        )

    def _known(
        self,
        report: Report,
        olds: Sequence[Sequence[Identity]],
        always_new: Collection[object],
        lines_of: Lines,
    ) -> set[str]:
        """The fingerprints of the findings that a base or the baseline has."""
        old_ones: set[str] = set()
        for earlier, exempt in (*((old, always_new) for old in olds), (self._accepted, ())):
            if earlier:
                findings = [one for one in report.findings if one.sort_key() not in exempt]
                present, reworded = identities(findings, lines_of), earlier is self._accepted
                indexes = known(earlier, present, self.listed, reworded=reworded)
                matched = [
                    findings[at] for at in indexes if findings[at].fingerprint not in old_ones
                ]
                old_ones.update(finding.fingerprint for finding in matched)
                self.only_in_baseline = matched if reworded else []
        return old_ones

    def _shown_gaps(
        self, gaps: list[Finding], told: list[Finding]
    ) -> tuple[list[Finding], list[str]]:
        """Findings, which no minimum hides, and notices. A `told` syntax error needs neither."""
        unparsed = {SKIPPED + error.location.path for error in told if error.rule == SYNTAX_ERROR}
        gaps = [
            gap
            for gap in gaps
            if gap.subject not in unparsed
            and (gap.location.path == "." or self.is_shown(gap.location.path))
        ]
        is_on = any(info.name == UNCHECKED_CODE for info in self.state.selection.active)
        warned = [gap for gap in gaps if is_on and gap.level is Level.WARNING]
        warnings = one_for_each_cause(warned, by_file=self._request.gaps_by_file)
        return with_levels(warnings, self.state.selection.levels), list(as_notices(gaps, warned))

    def _left_out(self) -> dict[str, int]:
        reasons = Counter(
            self.sources.silent.get(path, record.summary.left_out or GENERATED)
            for path, record in self.state.files.items()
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
        from smellscan.facts.source import written_lines

        data = _as_scanned(snapshot, files, path)
        return () if data is None else written_lines(path, data)

    return lines


def _as_scanned(snapshot: Snapshot, files: Mapping[str, FileRecord], path: str) -> bytes | None:
    try:
        data = snapshot.read(path)
    except OSError:
        return None
    return None if path in files and files[path].version.digest != content_digest(data) else data
