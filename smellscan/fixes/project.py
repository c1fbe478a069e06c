"""Fixes a project in memory, scanning again until nothing is left to fix, and then writes it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from smellscan.core.finding import Finding
from smellscan.core.result import ScanResult
from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.core.wording import counted
from smellscan.engine.sources.listing import is_python
from smellscan.facts.notebooks.document import Notebook
from smellscan.fixes.files import CHANGED, EditableFile
from smellscan.fixes.notebooks import CellPlanner
from smellscan.fixes.planning import Planner
from smellscan.fixes.text import CannotFix, Text

# Nested repairs take a round each. A rule that needs more is not curing what it reports.
MAX_ROUNDS = 8

Scan = Callable[[Mapping[str, str]], ScanResult]  # given the text that stands in for some files


@dataclass(frozen=True)
class FixOutcome:
    """What fixing did, or would do."""

    result: ScanResult  # of the files as they now are on disk
    changes: dict[str, tuple[bytes, bytes]]  # by path, the content before and after
    notices: tuple[str, ...]
    has_failed: bool  # a file could not be read or written


@dataclass
class _Draft:
    """What has been done to one file."""

    file: EditableFile | None = None
    source: str = ""
    fixed: int = 0
    rounds: Counter[str] = field(default_factory=Counter)  # by rule
    unsettled: set[str] = field(default_factory=set)  # rules that are no longer applied
    obstacle: str = ""  # why the file is left alone
    has_failed: bool = False

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Give the file up if the block fails."""
        try:
            yield
        except CannotFix as error:
            self.obstacle, self.fixed = str(error), 0
        except OSError as error:
            self.obstacle, self.fixed, self.has_failed = error.strerror or str(error), 0, True


def fix_project(scan: Scan, *, unsafe: bool = False, dry_run: bool = False) -> FixOutcome:
    """Apply repairs until a scan offers none that fits. Each file is written once, at the end."""
    drafts: dict[str, _Draft] = defaultdict(_Draft)
    first = result = scan({})
    while True:
        before = _unsaved(drafts)
        refusals: list[str] = []
        for path, findings in _repairable(result, unsafe).items():
            if not drafts[path].obstacle:
                with drafts[path].attempt():
                    refusals += _revise(result, findings, drafts[path])
        if _unsaved(drafts) == before:
            break
        result = scan(_unsaved(drafts))
    changes = {}
    for draft in drafts.values():
        if draft.file and draft.fixed:
            with draft.attempt():
                data = draft.file.encoded(draft.source)
                if not dry_run:
                    draft.file.write(data)
                changes[draft.file.path] = draft.file.data, data
    if _unsaved(drafts) != before:
        result = scan({})
    notices = (*_notices(drafts, "would fix" if dry_run else "fixed"), *refusals)
    has_failed = any(draft.has_failed for draft in drafts.values())
    return FixOutcome(first if dry_run else result, changes, notices, has_failed)


def _unsaved(drafts: Mapping[str, _Draft]) -> dict[str, str]:
    return {path: draft.source for path, draft in drafts.items() if draft.fixed}


def _repairable(result: ScanResult, unsafe: bool) -> dict[str, list[Finding]]:
    """By file; safe repairs come first, so that they win where two overlap."""
    by_path: dict[str, list[Finding]] = defaultdict(list)
    for safe in (True, False) if unsafe else (True,):
        for finding in result.findings:
            if finding.repair is not None and finding.repair.safe == safe:
                by_path[finding.location.path].append(finding)
    return by_path


def _revise(result: ScanResult, findings: Sequence[Finding], draft: _Draft) -> list[str]:
    """One round on one file. Returns a notice for each repair that does not fit."""
    path = findings[0].location.path
    if draft.file is None:
        draft.file = EditableFile(result.root, path)
        draft.source = draft.file.source
    planner = _planner(path, draft.source, list(result.source_lines(path)))
    revision = planner.revise(f for f in findings if f.rule not in draft.unsettled)
    draft.file.encoded(revision.source)  # or the next scan would see other text
    draft.source = revision.source
    draft.fixed += len(revision.fixed)
    draft.rounds.update({finding.rule for finding in revision.fixed})
    if endless := {rule for rule, rounds in draft.rounds.items() if rounds > MAX_ROUNDS}:
        draft.source, draft.fixed = draft.file.source, 0  # start again without those rules
        draft.unsettled |= endless
        draft.rounds.clear()
    return [f"{f.location}: did not fix {f.rule}: {why}" for f, why in revision.refused]


def _planner(path: str, source: str, scanned: list[str]) -> Planner:
    if path.endswith(NOTEBOOK_SUFFIX):
        notebook = Notebook(source.encode())
        if notebook.lines == scanned:
            return CellPlanner(notebook)
    elif (text := Text(source)).lines == scanned:
        return Planner(text, is_python=is_python(path, text.lines[0]))
    raise CannotFix(CHANGED)


def _notices(drafts: Mapping[str, _Draft], verb: str) -> Iterator[str]:
    if counts := [draft.fixed for draft in drafts.values() if draft.fixed]:
        yield f"{verb} {counted(sum(counts), 'finding')} in {counted(len(counts), 'file')}"
    for path, draft in sorted(drafts.items()):
        if draft.obstacle:
            yield f"{path}: left alone: {draft.obstacle}"
        for rule in sorted(draft.unsettled):
            yield f"{path}: undid the fixes for {rule}: the finding kept coming back"
