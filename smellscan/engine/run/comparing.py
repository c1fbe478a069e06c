"""Compares a snapshot with an earlier one: which files differ, and what the change rules say."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from smellscan.core.finding import Finding
from smellscan.core.result import Suppression
from smellscan.engine.cache.entries import key_of
from smellscan.engine.cache.records import Outcome, State, Version
from smellscan.engine.findings.identity import Identity, match
from smellscan.engine.run.failures import Collector
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.sources.listing import PYTHON_SUFFIXES
from smellscan.engine.sources.revisions import GitSnapshot
from smellscan.engine.sources.snapshots import StampedSnapshot, content_digest, version_of
from smellscan.environment.disk import read_bytes


def changed_paths(before: GitSnapshot, current: Analysis) -> tuple[str, ...]:
    """Files of any kind that were added, edited or removed. Line ends alone are no edit."""
    after = current.snapshot.inner
    old, new = set(before.files()), set(after.files())
    suspects = [
        path
        for path, digest in _digests(current, sorted(new.intersection(before.ids))).items()
        if _whole_digest(after, path, digest) != before.ids[path]
        and (path.endswith(PYTHON_SUFFIXES) or not digest.startswith("!"))
    ]
    before.fetch([*suspects, *(old - new)])
    edited = [path for path in suspects if _differs(before, after, path)]
    return tuple(sorted({*edited, *(old ^ new)}))


def run_change_rules(before: Analysis, after: Analysis, paths: tuple[str, ...]) -> Outcome:
    """What the change rules find."""
    if not paths:
        return Outcome()
    from smellscan.engine.findings.symbols import with_symbols
    from smellscan.engine.run.selection import active_rules
    from smellscan.program.store.tracking import OUT_OF_STEPS
    from smellscan.rules.base import Change, ChangeRule

    collector = Collector(subject="the change")
    for rule in active_rules(after.context.settings, ChangeRule):
        change = Change(before.program(), after.program(), paths)
        with change.before.tracker.recording() as old, change.after.tracker.recording() as new:
            collector.run(rule.name, rule.compare, change)
        if (old.mask | new.mask) & OUT_OF_STEPS:
            collector.note_stop(rule.name, "comparing the change took too many steps")
    if collector.findings:
        collector.findings = with_symbols(collector.findings, after.program().project.module)
    return collector.outcome(Outcome)


def untouched_gaps(earlier: Iterable[Finding], paths: Sequence[str]) -> set[tuple[str, str]]:
    """The path and subject of each gap that was there before, in a place that has not changed."""
    touched = {*paths, *(str(folder) for path in paths for folder in PurePosixPath(path).parents)}
    return {(gap.location.path, gap.subject) for gap in earlier if gap.location.path not in touched}


def added_suppressions(before: State, after: State) -> list[Suppression]:
    """The comments that silence a rule which they did not silence before."""
    old, new = list(_suppressed(before)), list(_suppressed(after))
    kept = match([one for one, _ in old], [one for one, _ in new], after.files)
    return list(dict.fromkeys(comment for at, (_, comment) in enumerate(new) if at not in kept))


def _suppressed(state: State) -> Iterator[tuple[Identity, Suppression]]:
    for path, record in state.files.items():
        for one in record.summary.suppressions if record.is_reported else ():
            for rule in one.rules:
                yield Identity(path, rule, one.symbol, str(one.whole_file), one.reason), one


def _digests(current: Analysis, paths: list[str]) -> dict[str, str]:
    """Those of files that no rule reads are cached too: a repository may hold many large ones."""
    snapshot, files, cache = current.snapshot.inner, current.state.files, current.context.cache
    if isinstance(snapshot, GitSnapshot):
        return {path: snapshot.ids.get(path, "") for path in paths}
    name = key_of("digests", snapshot.root)
    known = cache.load(name, dict[str, Version]) or {}
    others = {
        path: version_of(snapshot, path, known.get(path)) for path in paths if path not in files
    }
    if others != known:
        cache.store(name, others)
    return {path: (files[path].version if path in files else others[path]).digest for path in paths}


def _whole_digest(snapshot: StampedSnapshot, path: str, digest: str) -> str:
    """An edit to Python that is too large to scan is still an edit."""
    if digest.startswith("!") and path.endswith(PYTHON_SUFFIXES):
        return content_digest(read_bytes(snapshot.root / path) or b"")
    return digest


def _differs(before: StampedSnapshot, after: StampedSnapshot, path: str) -> bool:
    try:
        old, new = (side.read(path).replace(b"\r\n", b"\n") for side in (before, after))
    except OSError:
        return path.endswith(PYTHON_SUFFIXES)
    return old != new
