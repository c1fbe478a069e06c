"""Compares a snapshot with an earlier one: which files differ, and what the change rules say."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from smellscan.core.finding import Finding
from smellscan.core.versions import Version, content_digest, version_of
from smellscan.engine.cache.entries import key_of
from smellscan.engine.cache.records import FileRecord, Outcome
from smellscan.engine.findings.identity import Identity, code_digest, identities, known, match
from smellscan.engine.findings.suppression import Use
from smellscan.engine.run.failures import Collector
from smellscan.engine.run.incremental import Analysis
from smellscan.engine.run.results import lines_in
from smellscan.engine.sources.listing import CODE_SUFFIXES
from smellscan.engine.sources.revisions import GitSnapshot
from smellscan.engine.sources.snapshots import StampedSnapshot
from smellscan.environment.disk import read_bytes


class Base(NamedTuple):
    """A commit that a change was compared with."""

    commit: str
    snapshot: GitSnapshot
    changed: tuple[str, ...]
    files: Mapping[str, FileRecord]
    findings: list[Finding]
    compared: Outcome  # of the change rules
    old_gaps: set[tuple[str, str]]
    added_comments: set[Use]


def changed_paths(before: GitSnapshot, current: Analysis) -> tuple[str, ...]:
    """Files of any kind that were added, edited or removed. Line ends alone are no edit."""
    after = current.snapshot.inner
    foreign = tuple(
        before.submodules + (after.submodules if isinstance(after, GitSnapshot) else [])
    )
    old, new = ({p for p in side.files() if not p.startswith(foreign)} for side in (before, after))
    common = [p for p in sorted(new.intersection(before.ids)) if after.stamp(p) != before.ids[p]]
    suspects = [
        path
        for path, digest in _digests(current, common).items()
        if _whole_digest(after, path, digest) != before.ids[path]
        and (path.endswith(CODE_SUFFIXES) or not digest.startswith("!"))
    ]
    before.fetch([*suspects, *(old - new)])
    edited = [path for path in suspects if _differs(before, after, path)]
    return tuple(sorted({*edited, *(old ^ new)}))


def run_change_rules(before: Analysis, after: Analysis, paths: tuple[str, ...]) -> Outcome:
    """What the change rules find."""
    if not paths:
        return Outcome()
    from smellscan.engine.findings.symbols import with_symbols
    from smellscan.program.store.masks import OUT_OF_STEPS
    from smellscan.rules.base import Change

    collector = Collector(subject="the change")
    for rule in map(after.rules.rule, after.rules.defining("compare")):
        change = Change(before.program(), after.program(), paths)
        with change.before.tracker.recording() as old, change.after.tracker.recording() as new:
            collector.run(rule.name, rule.compare, change)
        if (old.mask | new.mask) & OUT_OF_STEPS:
            collector.note_stop(rule.name, "comparing the change took too many steps")
    if collector.findings:
        collector.findings = with_symbols(collector.findings, after.program().project.module)
    return collector.outcome(Outcome)


def found_before(
    base: Base, findings: Sequence[Finding], files: Mapping[str, FileRecord], now: StampedSnapshot
) -> list[Finding]:
    """Those that a base accounts for. A file with the same text and findings need not be read."""
    old, new = _by_path(base.findings), _by_path(findings)
    same = {
        path
        for path in new.keys() & files.keys() & base.files.keys()
        if old.get(path) == new[path]
        and base.files[path].version.digest == files[path].version.digest
    }
    earlier, rest = (
        [one for one in side if one.location.path not in same] for side in (base.findings, findings)
    )
    indexes = known(
        identities(earlier, lines_in(base.snapshot, base.files)),
        identities(rest, lines_in(now, files)),
        set(now.files()),
        reworded=False,
    )
    return [one for one in findings if one.location.path in same] + [rest[at] for at in indexes]


def _by_path(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {}
    for finding in findings:
        found.setdefault(finding.location.path, []).append(finding)
    return found


def untouched_gaps(earlier: Iterable[Finding], paths: Sequence[str]) -> set[tuple[str, str]]:
    """The path and subject of each gap that was there before, in a place that has not changed."""
    touched = {*paths, *(str(folder) for path in paths for folder in PurePosixPath(path).parents)}
    return {(gap.location.path, gap.subject) for gap in earlier if gap.location.path not in touched}


def changed_comments(
    before: Analysis, after: Analysis, paths: Sequence[str]
) -> tuple[set[Use], set[Use]]:
    """The names in suppression comments that only `before` has, and those that only `after` has."""
    old, new = list(_suppressed(before, paths)), list(_suppressed(after, paths))
    kept = match([name for name, _ in old], [name for name, _ in new], after.state.records())
    dropped = set(range(len(old))).difference(kept.values())
    return {old[at][1] for at in dropped}, {new[at][1] for at in range(len(new)) if at not in kept}


def _suppressed(side: Analysis, paths: Sequence[str]) -> Iterator[tuple[Identity, Use]]:
    """A comment is known by its function and its line of code, as a finding is."""
    records = side.state.records()
    for path in paths:
        record = records.get(path)
        if not (record and record.is_reported and record.summary.suppressions):
            continue
        from smellscan.facts.source import code_lines

        lines = code_lines(path, side.snapshot.read(path))
        for comment in record.summary.suppressions:
            symbol = "" if comment.whole_file else comment.symbol
            line = "" if comment.whole_file else "".join(lines[comment.first_line - 1 :][:1])
            for rule in comment.rules:
                name = Identity(
                    path, rule, symbol, str(comment.whole_file), code_digest(line, symbol)
                )
                yield name, (comment.location, rule)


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
    if digest.startswith("!") and path.endswith(CODE_SUFFIXES):
        return content_digest(read_bytes(snapshot.root / path) or b"")
    return digest


def _differs(before: StampedSnapshot, after: StampedSnapshot, path: str) -> bool:
    try:
        old, new = (side.read(path).replace(b"\r\n", b"\n") for side in (before, after))
    except OSError:
        return path.endswith(CODE_SUFFIXES)
    return old != new
