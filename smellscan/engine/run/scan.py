"""One scan, from the request to the result."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.core.finding import Finding
from smellscan.core.result import Graph, ScanResult
from smellscan.core.wording import by_reason
from smellscan.engine.cache.records import FileRecord, Outcome, State
from smellscan.engine.findings.assembly import Report, assemble, assemble_parts
from smellscan.engine.findings.identity import Identity, identities, known
from smellscan.engine.findings.suppression import Use
from smellscan.engine.request import Gate, Request
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.run.parts import Division, Part, SharedReader
from smellscan.engine.run.results import lines_in, result_of
from smellscan.engine.sources.discovery import BORROWED, GENERATED, IGNORED, Discovery, Sources
from smellscan.engine.sources.listing import CODE_SUFFIXES
from smellscan.engine.sources.roots import is_within, relative_to_root
from smellscan.engine.sources.snapshots import DiskSnapshot, StampedSnapshot

if TYPE_CHECKING:
    from smellscan.engine.run.comparing import Base
    from smellscan.engine.sources.revisions import GitSnapshot


def named_in(request: Request, root: Path) -> list[str]:
    """The paths that were asked for, as findings spell them."""
    return sorted({relative_to_root(path, root) for path in request.paths})


class Scan:
    """Used once.

    One that repeats the scan `again` of a change goes by the earlier marks in the code: the
    change's comments silence nothing, and the `revealed` files draw findings.
    """

    def __init__(
        self,
        division: Division,
        discovery: Discovery,
        disk: DiskSnapshot,
        gate: Gate,
        request: Request,
        again: Scan | None = None,
        revealed: Collection[str] = (),
    ) -> None:
        self.division = division
        self._parts = division.parts
        self._discovery = discovery
        self.disk = disk
        self.gate = gate
        self.request = request
        self._again = again
        self._revealed = revealed
        self._root = disk.root
        self._named = named_in(request, disk.root)
        self._reader = SharedReader(division)
        self.snapshot: StampedSnapshot = disk
        self.sources = Sources()
        self._accepted: list[Identity] = []
        # These are known once `run` has returned.
        self.gaps: list[Finding] = []  # all that was not checked
        self.bases: list[Base] = []
        self.unseen: Collection[str] = ()  # files on disk that git does not see
        self.only_in_baseline: list[Finding] = []  # accepted, though no base has them

    @property
    def analyses(self) -> list[Analysis]:
        """Each part's, of the snapshot that is scanned."""
        return [part.analysis() for part in self._parts]

    def state_of(self, path: str) -> State:
        """The results of the part that holds a file."""
        return self.division.part_of(path).analysis().state

    def records(self, slot: str = "current") -> dict[str, FileRecord]:
        """Of Python files and of inputs, each from the part that holds it."""
        first, *others = (part.analysis(slot).state for part in self._parts)
        records = first.records()
        for state in others:
            records |= {path: file for path, file in state.files.items() if file.is_reported}
            records |= state.input_records
        return records

    @property
    def listed(self) -> Collection[str]:
        """Every file that the scan saw, checked or not."""
        return set(self.snapshot.files())

    def is_shown(self, path: str) -> bool:
        """Whether the request asks for a file's findings."""
        return not self._named or any(is_within(path, one) for one in self._named)

    def read(self) -> list[Analysis]:
        """Bring the facts up to date, and run no program rule."""
        self.sources = self._discover(self.snapshot, "current")
        request = self.request
        unsaved = request.unsaved if self.snapshot is self.disk else ()
        for part, sources in self._divided(self.sources, "current"):
            analysis = part.analysis()
            analysis.advance(self.snapshot, sources, request.progress, unsaved, first=request.first)
        return self.analyses

    def run(self) -> ScanResult:
        """Do all that the request asks."""
        request = self.request
        if any(baseline.data is not None for baseline in self.gate.baselines):
            from smellscan.engine.findings.baseline import accepted_by

            self._accepted = accepted_by(self.gate.baselines)
        if request.is_change:
            result = self._scan_change()
        else:
            self.read()
            self._check()
            result = self._result(self._assemble())
        for analysis in self.analyses:
            analysis.save()
        is_plain = not (request.is_change or request.may_be_empty)
        if is_plain and not (result.line_counts or result.findings or result.failures):
            raise UsageError(self._why_empty(result))
        return result

    def import_graph(self) -> Graph:
        """Which of the modules that can draw findings import which."""
        from smellscan.program.calls.graphs import import_graph

        return import_graph(*(analysis.program() for analysis in self.analyses))

    def importers_of(self, paths: Collection[str]) -> set[str]:
        """Some files, and all that import one of them, at any remove."""
        graph, found = self.import_graph(), set(paths)
        edges = [(graph.nodes[source], graph.nodes[target]) for source, target in graph.edges]
        while more := {source for source, target in edges if target in found} - found:
            found |= more
        return found

    def unread_named(self) -> list[str]:
        """The paths that were asked for, if all are files that are neither Python nor checked."""
        if not self._named:
            return []
        records, listed = self.records(), self.listed
        is_unread = all(path not in records and path in listed for path in self._named)
        return self._named if is_unread else []

    def added_comments(self) -> set[Use]:
        """The names in suppression comments that no base has."""
        return set.intersection(*[base.added_comments for base in self.bases] or [set()])

    def _discover(self, snapshot: StampedSnapshot, slot: str) -> Sources:
        listing, exclude = self.disk.listing, self.gate.settings.exclude
        suffixes = self.state_of("").selection.suffixes
        sources = self._discovery.sources(snapshot, listing, exclude, self._named, suffixes, slot)
        silent = sources.silent
        if not self.request.is_change:  # a change answers for what it breaks there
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

    def _divided(self, sources: Sources, slot: str) -> list[tuple[Part, Sources]]:
        """To each part, the files of the others are as excluded ones are: they only resolve."""
        if len(self._parts) == 1:
            return [(self._parts[0], sources)]
        holders = {path: self.division.part_of(path) for path in (*sources.paths, *sources.inputs)}
        divided = []
        for part in self._parts:
            part.analysis(slot).read_through(self._reader)
            foreign = {path: "another's" for path in holders if holders[path] is not part}
            divided.append((part, replace(sources, silent=foreign | sources.silent)))
        return divided

    def _check(self) -> None:
        """The parts that hold the `first` files come first."""
        first, on_first = self.request.first, self.request.on_first
        holders = [self.division.part_of(path) for path in first]
        *early, last = dict.fromkeys(holders or self._parts[:1])
        for part in early:
            part.analysis().check()
        own = [path for path, holder in zip(first, holders, strict=True) if holder is last]
        last.analysis().check(own, self._publish_first if on_first else None)
        for part in self.division.in_turn(p for p in self._parts if p not in (*early, last)):
            part.analysis().check()

    def _publish_first(self) -> None:
        if self.request.on_first:
            self.request.on_first(self._result(self._assemble(only=self.request.first)))

    def _assemble(
        self,
        compared: Outcome | None = None,
        only: Collection[str] = (),
        void: Collection[Use] = (),
        slot: str = "current",
    ) -> Report:
        def report(part: Part, handed: Sequence[Finding]) -> Report:
            settings, given = (
                self.division.members[part.name].settings,
                (*self.sources.gaps, *handed),
            )
            return assemble(states[part], settings, given, compared, only, void)

        states = {part: part.analysis(slot).state for part in self._parts}
        return assemble_parts(states, self.division.part_of, report)

    def _why_empty(self, result: ScanResult) -> str:
        place = ", ".join(filter(None, self._named)) or self._root
        cause = "there is none outside environments, caches and build output"
        if result.left_out:
            cause = f"all are left out ({by_reason(result.left_out)})"
        elif self.unread_named():
            cause = "no rule reads such a file"
        return f"no Python file to check in {place}: {cause}"

    def _scan_change(self) -> ScanResult:
        from smellscan.engine.run.comparing import found_before
        from smellscan.engine.sources import history
        from smellscan.engine.sources.revisions import Repository

        request = self.request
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
                stored.fetch(chain(python, *(analysis.state.others for analysis in self.analyses)))
                self.snapshot = stored
        self.read()
        self._check()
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
        raised = {
            (part, info.name): info.level_when_added
            for part in self._parts
            for info in part.analysis().state.selection.active
        }
        report.findings = [  # those that a base has too are dropped below
            replace(finding, level=level)
            if (level := raised.get((self.division.part_of(finding.location.path), finding.rule)))
            else finding
            for finding in report.findings
        ]
        old_gaps = {gap for base in bases for gap in base.old_gaps}
        report.open_gaps = [
            gap for gap in report.open_gaps if (gap.location.path, gap.subject) not in old_gaps
        ]
        # What moved together with the setting that hides it is old under the later gate only.
        olds = (*bases, *(self._again.bases if self._again else ()))
        always_new = {one.sort_key() for one in compared.findings}
        findings = [one for one in report.findings if one.sort_key() not in always_new]
        matched = [found_before(base, findings, self.records(), self.snapshot) for base in olds]
        return self._result(report, {one.fingerprint for one in chain(*matched)})

    def _compare(self, earlier: GitSnapshot, commit: str) -> Base:
        from smellscan.engine.run import comparing

        paths = comparing.changed_paths(earlier, self.analyses[0])
        self.division.follow_renames(earlier.files(), self.snapshot.files())
        touched = set(map(self.division.part_of, paths))
        compared, dropped, added = Outcome(), set[Use](), set[Use]()
        sources = dict(self._divided(self._discover(earlier, "base"), "base"))
        for part in self.division.in_turn(self._parts):
            base, current = self._base(part, earlier, sources[part], commit), part.analysis()
            if part in touched:
                compared = self._joined(
                    compared, comparing.run_change_rules(base, current, paths), part
                )
                gone, new = comparing.changed_comments(base, current, paths)
                dropped, added = dropped | gone, added | new
        before = self._assemble(void=dropped if self._again else (), slot="base")
        files, findings = self.records("base"), before.findings
        for part in self._parts:
            part.analysis("base").save()
        old_gaps = comparing.untouched_gaps(before.gaps, paths)
        return comparing.Base(commit, earlier, paths, files, findings, compared, old_gaps, added)

    def _joined(self, others: Outcome, outcome: Outcome, part: Part) -> Outcome:
        """With what a part's change rules say about its own files."""

        def holds(path: str) -> bool:
            return path == "." or self.division.part_of(path) is part

        return Outcome(
            findings=(*others.findings, *(f for f in outcome.findings if holds(f.location.path))),
            exemptions=(
                *others.exemptions,
                *(spared for spared in outcome.exemptions if holds(spared.location.path)),
            ),
            failures=others.failures + outcome.failures,
            unfinished=others.unfinished + outcome.unfinished,
        )

    def _base(
        self, part: Part, snapshot: StampedSnapshot, sources: Sources, commit: str
    ) -> Analysis:
        base, current = part.analysis("base"), part.analysis()
        if base.state.revision != commit or not base.state.files:
            base.start_from(current)
            base.state.revision = commit
        base.advance(snapshot, sources, self.request.progress, beside=current)
        base.check()
        return base

    def _result(self, report: Report, in_bases: Collection[str] = ()) -> ScanResult:
        """`in_bases` are the fingerprints of the findings that a base has."""
        records, old_ones = self.records(), set(in_bases)
        lines_of = lines_in(self.snapshot, records)
        self.gaps = report.gaps
        if self._accepted:
            present = identities(report.findings, lines_of)
            indexes = known(self._accepted, present, self.listed, reworded=True)
            matched = [report.findings[at] for at in indexes]
            self.only_in_baseline = [one for one in matched if one.fingerprint not in old_ones]
            old_ones.update(one.fingerprint for one in matched)
        return result_of(self, report, old_ones, records, lines_of)
