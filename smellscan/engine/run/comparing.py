"""Compares a snapshot with an earlier one: which files differ, and what the change rules say."""

from collections.abc import Iterator

from smellscan.core.result import Suppression
from smellscan.engine.cache.entries import key_of
from smellscan.engine.cache.records import Outcome, State, Version
from smellscan.engine.findings.identity import Identity, match
from smellscan.engine.run.failures import Collector
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.sources.revisions import GitSnapshot
from smellscan.engine.sources.snapshots import StampedSnapshot, version_of


def changed_paths(before: GitSnapshot, current: Analysis) -> tuple[str, ...]:
    """Files of any kind that were added, edited or removed. Line ends alone are no edit."""
    after = current.snapshot.inner
    old, new = set(before.files()), set(after.files())
    suspects = [
        path
        for path, digest in _digests(current, sorted(new.intersection(before.ids))).items()
        if digest != before.ids[path] and not digest.startswith("!")
    ]
    before.fetch([*suspects, *(old - new)])
    edited = [path for path in suspects if _text(before, path) != _text(after, path)]
    return tuple(sorted({*edited, *(old ^ new)}))


def run_change_rules(before: Analysis, after: Analysis, paths: tuple[str, ...]) -> Outcome:
    """What the change rules find."""
    if not paths:
        return Outcome()
    from smellscan.engine.findings.symbols import with_symbols
    from smellscan.engine.run.selection import active_rules
    from smellscan.program.store.tracking import OUT_OF_STEPS
    from smellscan.rules.base import Change, ChangeRule

    collector = Collector("the change")
    for rule in active_rules(after.context.settings, ChangeRule):
        change = Change(before.program(), after.program(), paths)
        with change.before.tracker.recording() as old, change.after.tracker.recording() as new:
            collector.run(rule.name, rule.compare, change)
        if (old.mask | new.mask) & OUT_OF_STEPS:
            collector.notices.append(
                f"the change: {rule.name} is incomplete: it took too many steps"
            )
    if collector.findings:
        collector.findings = with_symbols(collector.findings, after.program().project.module)
    return collector.outcome(Outcome)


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


def _text(snapshot: StampedSnapshot, path: str) -> bytes | None:
    try:
        return snapshot.read(path).replace(b"\r\n", b"\n")
    except OSError:
        return None
