"""Fixes a project on disk, scanning again until nothing is left to fix."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from smellscan.core.finding import Finding
from smellscan.core.result import ScanResult
from smellscan.core.wording import counted
from smellscan.fixes.files import CHANGED, EditableFile
from smellscan.fixes.planning import Planner
from smellscan.fixes.text import CannotFix

# Nested repairs take a round each. A rule that needs more is not curing what it reports.
MAX_ROUNDS = 8


@dataclass(frozen=True)
class FixOutcome:
    """What is left after fixing."""

    result: ScanResult
    notices: tuple[str, ...]
    has_failed: bool  # a file could not be read or written


@dataclass
class _History:
    """What has been done to one file."""

    original: bytes | None = None
    written: bytes | None = None
    fixed: int = 0
    rounds: Counter[str] = field(default_factory=Counter)  # by rule
    unsettled: set[str] = field(default_factory=set)  # rules that are no longer applied
    obstacle: str = ""  # why the file is left alone from now on
    has_failed: bool = False


def fix_project(scan: Callable[[], ScanResult], *, unsafe: bool = False) -> FixOutcome:
    """Apply repairs until a scan offers none that fits. `scan` must read the disk afresh."""
    histories: dict[str, _History] = defaultdict(_History)
    has_changed = True
    while has_changed:
        result = scan()
        has_changed = False
        refusals: list[str] = []
        for path, findings in _repairable(result, unsafe).items():
            history = histories[path]
            try:
                if not history.obstacle:
                    has_changed |= _fix_file(result, findings, history, refusals)
            except CannotFix as error:
                history.obstacle = str(error)
            except OSError as error:
                history.obstacle, history.has_failed = error.strerror or str(error), True
    has_failed = any(history.has_failed for history in histories.values())
    return FixOutcome(result, (*_notices(histories), *refusals), has_failed)


def _repairable(result: ScanResult, unsafe: bool) -> dict[str, list[Finding]]:
    """By file; safe repairs come first, so that they win where two overlap."""
    by_path: dict[str, list[Finding]] = defaultdict(list)
    for safe in (True, False) if unsafe else (True,):
        for finding in result.findings:
            if finding.repair is not None and finding.repair.safe == safe:
                by_path[finding.location.path].append(finding)
    return by_path


def _fix_file(
    result: ScanResult, findings: Sequence[Finding], history: _History, refusals: list[str]
) -> bool:
    """One round on one file. True if it was written."""
    path = findings[0].location.path
    file = EditableFile(result.root, path)
    is_as_scanned = file.text.lines == list(result.source_lines(path))
    if not is_as_scanned or history.written not in (None, file.data):
        raise CannotFix(CHANGED)
    revision = Planner(file.text).revise(f for f in findings if f.rule not in history.unsettled)
    refusals += [f"{f.location}: did not fix {f.rule}: {why}" for f, why in revision.refused]
    if not revision.fixed:
        return False
    if history.original is None:
        history.original = file.data
    history.rounds.update({finding.rule for finding in revision.fixed})
    if endless := {rule for rule, rounds in history.rounds.items() if rounds > MAX_ROUNDS}:
        file.write(history.original)  # start again without those rules
        history.unsettled |= endless
        history.rounds.clear()
        history.fixed = 0
    else:
        file.write(file.encoded(revision.source))
        history.fixed += len(revision.fixed)
    history.written = file.data
    return True


def _notices(histories: dict[str, _History]) -> list[str]:
    counts = [history.fixed for history in histories.values() if history.fixed]
    notices = []
    if counts:
        notices.append(f"fixed {counted(sum(counts), 'finding')} in {counted(len(counts), 'file')}")
    for path, history in sorted(histories.items()):
        if history.obstacle:
            notices.append(f"{path}: left alone: {history.obstacle}")
        for rule in sorted(history.unsettled):
            notices.append(f"{path}: undid the fixes for {rule}: the finding kept coming back")
    return notices
