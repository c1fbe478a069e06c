"""Reads what the engine itself needs of an input: its size, its header and its suppressions.

A project may hold thousands that mean nothing to any rule, so only those are read that a rule has
read or has reported on.
"""

from collections.abc import Collection

from msgspec.structs import replace

from smellscan.core.finding import Level
from smellscan.core.versions import Version, version_of
from smellscan.engine.cache.records import FileRecord, State, Summary
from smellscan.engine.findings.comments import input_comments
from smellscan.engine.findings.gaps import skipped
from smellscan.engine.findings.suppression import find_suppressions
from smellscan.engine.sources.generated import is_generated
from smellscan.engine.sources.snapshots import WatchedSnapshot

_HEADER_LINES = 40


def input_records(
    state: State, snapshot: WatchedSnapshot, handwritten: Collection[str]
) -> dict[str, FileRecord]:
    """Their versions are kept in `state.others`, where an edit is noticed."""
    wanted = {
        finding.location.path
        for checks in state.checks.values()
        for check in checks.values()
        for finding in check.findings
    }
    wanted.update(filter(state.has_checked, state.checks))
    records = {}
    for path in sorted(wanted & state.inputs):
        if path not in state.others:
            state.others[path] = version_of(snapshot.inner, path)
        version, old = state.others[path], state.input_records.get(path)
        is_known = old and old.version.digest == version.digest
        summary = old.summary if old and is_known else _summary(snapshot, path, version)
        records[path] = FileRecord(
            version, summary, path in handwritten or not summary.is_generated
        )
    return records


def _summary(snapshot: WatchedSnapshot, path: str, version: Version) -> Summary:
    from smellscan.facts.source import source_lines

    try:
        lines = source_lines(snapshot.read(path))
    except OSError as error:  # a notice will do: most that are too large are data
        gap = replace(skipped(path, str(error.strerror)), level=Level.NOTE)
        return Summary(has_facts=False, findings=(gap,))
    finally:
        snapshot.is_torn |= snapshot.seen[path].digest != version.digest
    return Summary(
        line_count=len(lines) - (lines[-1:] == [""]),
        is_generated=is_generated(path, _header(path, lines[:_HEADER_LINES]), ""),
        suppressions=tuple(find_suppressions(path, lines)),
    )


def _header(path: str, lines: list[str]) -> list[str]:
    """The comments above the first line of code, as Python would write them."""
    header: list[str] = []
    done = int("".join(lines[:1]).startswith("<?xml"))
    for comment in input_comments(path, lines):
        if "".join(
            [*lines[done : comment.line - 1], lines[comment.line - 1][: comment.start]]
        ).strip():
            break
        header += [f"# {line.strip(' *')}" for line in comment.text.split("\n")]
        done = comment.line + comment.text.count("\n")
    return header
