"""From all that a snapshot draws to the result: what is shown, and the counts of the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from smellscan.core.finding import Finding, Level
from smellscan.core.result import Coverage, ScanResult, SubProject, fails
from smellscan.core.secrets import masked
from smellscan.core.snapshot import Snapshot
from smellscan.core.versions import content_digest
from smellscan.core.wording import counted
from smellscan.engine.cache.records import SYNTAX_ERROR, UNCHECKED_CODE, FileRecord
from smellscan.engine.findings.assembly import Report, with_levels
from smellscan.engine.findings.cells import with_cells
from smellscan.engine.findings.gaps import SKIPPED, as_notices, one_for_each_cause
from smellscan.engine.findings.identity import Lines
from smellscan.engine.sources.discovery import GENERATED

if TYPE_CHECKING:
    from smellscan.engine.run.scan import Scan


def result_of(
    scan: Scan,
    report: Report,
    old_ones: Collection[str],
    records: Mapping[str, FileRecord],
    lines_of: Lines,
) -> ScanResult:
    """`old_ones` are the fingerprints of the findings that a base or a baseline has."""
    request, division, settings = scan.request, scan.division, scan.gate.settings
    shown = [finding for finding in report.findings if scan.is_shown(finding.location.path)]
    new = [finding for finding in shown if finding.fingerprint not in old_ones]
    kept = [f for f in new if fails(f, division.settings_of(f.location.path).min_level)]
    accepted = [] if request.is_change else [f for f in shown if f.fingerprint in old_ones]
    warnings, lesser = _shown_gaps(scan, report.open_gaps, [*kept, *accepted])
    read = partial(_as_scanned, scan.snapshot, records)
    kept, warnings = with_cells(kept, read), with_cells(warnings, read)
    verified, notices = _verified(scan, kept) if request.verify else (kept, [])
    unread = [f"{path}: not scanned: not a Python file" for path in scan.unread_named()]
    context = division.parts[0].context
    mask = partial(masked, find=context.find_secrets)
    selections = [analysis.state.selection for analysis in scan.analyses]
    idle = () if request.is_change else selections[0].change_only
    rules = {info.name: info for selection in reversed(selections) for info in selection.active}
    return ScanResult(
        root=context.root,
        findings=tuple(sorted([*verified, *warnings], key=Finding.sort_key)),
        rules=tuple(rules[name] for name in sorted(rules) if name not in idle),
        rules_off=tuple(name for name in selections[0].off if name not in (*idle, *rules)),
        environment=context.environment.label,
        line_counts={
            path: record.summary.line_count
            for path, record in records.items()
            if record.is_reported and scan.is_shown(path)
            if path in (state := scan.state_of(path)).files or state.has_checked(path)
        },
        source_lines=lines_of,
        notices=tuple(map(mask, (*scan.sources.notices, *unread, *lesser, *notices))),
        failures=tuple(map(mask, report.failures)),
        left_out=_left_out(scan, records),
        coverage=_coverage(scan) if request.stats else {},
        exemptions=tuple(e for e in report.exemptions if scan.is_shown(e.location.path)),
        baselined=len(shown) - len(new),
        hidden=len(new) - len(kept),
        min_level=settings.min_level,
        import_graph=scan.import_graph() if request.import_graph else None,
        fail_on=settings.fail_on,
        sub_projects=tuple(
            SubProject(folder, environment.label, file, own.fail_on, own.min_level)
            for folder, (own, environment, file) in division.members.items()
            if folder
        ),
        find_secrets=context.find_secrets,
    )


def lines_in(snapshot: Snapshot, files: Mapping[str, FileRecord]) -> Lines:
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


def _shown_gaps(
    scan: Scan, gaps: Iterable[Finding], told: Iterable[Finding]
) -> tuple[list[Finding], list[str]]:
    """Findings, which no minimum hides, and notices. A `told` syntax error needs neither."""
    unparsed = {SKIPPED + error.location.path for error in told if error.rule == SYNTAX_ERROR}
    gaps = [
        gap
        for gap in gaps
        if gap.subject not in unparsed
        and (gap.location.path == "." or scan.is_shown(gap.location.path))
    ]
    findings: list[Finding] = []
    notices: list[str] = []
    for part in scan.division.parts:  # each has its own packages to install
        own = [gap for gap in gaps if scan.division.part_of(gap.location.path) is part]
        selection = part.analysis().state.selection
        is_on = any(info.name == UNCHECKED_CODE for info in selection.active)
        warned = [gap for gap in own if is_on and gap.level is Level.WARNING]
        warnings = one_for_each_cause(warned, by_file=scan.request.gaps_by_file)
        findings += with_levels(warnings, selection.levels)
        notices += [f"{part.name}: " * bool(part.name) + text for text in as_notices(own, warned)]
    return findings, notices


def _left_out(scan: Scan, records: Mapping[str, FileRecord]) -> dict[str, int]:
    reasons = Counter(
        scan.sources.silent.get(path, records[path].summary.left_out or GENERATED)
        for path in scan.sources.paths
        if not records[path].is_reported and scan.is_shown(path)
    )
    return dict(sorted(reasons.items()))


def _verified(scan: Scan, findings: list[Finding]) -> tuple[list[Finding], list[str]]:
    """Only the project's own interpreter is started: no nested folder chooses what runs."""
    from smellscan.engine.findings.verification import verify

    division = scan.division
    context = division.parts[0].context
    own = [finding for finding in findings if context.environment.serves(finding.location.path)]
    others = [f for f in findings if not context.environment.serves(f.location.path)]
    verified, notices = verify(own, context.environment, context.root, context.jobs)
    passed = Counter(division.folder_of(f.location.path) for f in others if f.reproduce)
    notices += [
        f"{folder}: did not verify {counted(count, 'finding')}, since that would start the"
        " sub-project's own interpreter; run --verify in that folder"
        for folder, count in passed.items()
    ]
    return [*verified, *others], notices


def _coverage(scan: Scan) -> dict[str, Coverage]:
    from smellscan.engine.findings.statistics import total_coverage

    return total_coverage(scan.analyses, scan.is_shown)
