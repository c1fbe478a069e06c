"""From the records of a snapshot to its findings: the rules that are on, less what is silenced."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, compress
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.exemption import PREVIEW, Exemption
from smellscan.core.finding import Finding, Level
from smellscan.core.ignoring import glob_matcher
from smellscan.core.settings import Settings
from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.engine.cache.records import SYNTAX_ERROR, UNCHECKED_CODE, Outcome, State
from smellscan.engine.findings.gaps import skipped
from smellscan.engine.findings.identity import with_fingerprints
from smellscan.engine.findings.suppression import Silencer, Use
from smellscan.engine.sources.listing import CODE_SUFFIXES

Part = TypeVar("Part")


class Report(Struct):
    """Everything that one snapshot draws."""

    findings: list[Finding]  # sorted
    gaps: list[Finding]  # all of them, whatever is silenced
    open_gaps: list[Finding]  # those that no comment or setting accepts
    failures: list[str]
    exemptions: set[Exemption]


def assemble(
    state: State,
    settings: Settings,
    unlisted: Iterable[Finding] = (),
    compared: Outcome | None = None,
    only: Collection[str] = (),
    void: Collection[Use] = (),
) -> Report:
    """`compared` holds the change rules' findings, which replace others of their rule and place.

    `unlisted` are found elsewhere: the gaps in the list of files, and what other parts hand over.
    `only` names the files to report on while others are still unchecked.
    `void` are the names in comments that silence nothing.
    """
    outcomes, records = _outcomes(state), state.records()
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    if compared:
        places = {(finding.rule, finding.location) for finding in compared.findings}
        findings = [
            one
            for one in findings
            if (one.rule, one.location) not in places or one.rule == UNCHECKED_CODE
        ]
        findings += compared.findings
        outcomes.append(compared)
    findings += unlisted
    gaps = _gaps_among(findings, settings)
    silencers = {
        path: Silencer(record.summary.suppressions, state.selection, void)
        for path, record in records.items()
        if record.is_reported and record.summary.suppressions
    }
    findings = _unsilenced(findings, silencers)
    if only:
        findings = [one for one in findings if one.location.path in only]
    else:
        findings += _unsilenced(_unused(state, outcomes, silencers), silencers)
    is_allowed = path_filter(state, settings)
    open_gaps = _unsilenced(_gaps_among(filter(is_allowed, findings), settings), silencers)
    active = {info.name for info in state.selection.active} - {UNCHECKED_CODE}

    def is_wanted(finding: Finding | Exemption) -> bool:
        return finding.rule in active and is_allowed(finding)

    unique = {one.sort_key(): one for one in reversed(findings) if is_wanted(one)}
    failures = dict.fromkeys(failure for outcome in outcomes for failure in outcome.failures)
    return Report(
        with_fingerprints(
            with_levels(map(unique.__getitem__, sorted(unique)), state.selection.levels)
        ),
        gaps,
        list(filter(is_allowed, open_gaps)),
        [*state.selection.failures, *failures],
        {one for outcome in outcomes for one in outcome.exemptions if is_wanted(one)},
    )


def assemble_parts(
    states: Mapping[Part, State],
    part_of: Callable[[str], Part],
    report_of: Callable[[Part, Sequence[Finding]], Report],
) -> Report:
    """One report from those of several parts, each of which answers for the files that it holds.

    Checking a file can show a fault in another part's, as when a shared function runs the SQL that
    a service builds. That part is handed the finding, and judges it by its own settings.
    """
    if len(states) == 1:
        return report_of(next(iter(states)), ())
    found = {
        part: [
            finding
            for path, checks in sorted(state.checks.items())
            for name in (sorted(checks) if path in state.files else ())
            for finding in checks[name].findings
            if finding.location.path in state.files
        ]
        for part, state in states.items()
    }
    places = {
        (finding.rule, finding.location)
        for part, findings in found.items()
        for finding in findings
        if part_of(finding.location.path) is part
    }
    handed: dict[Part, list[Finding]] = {part: [] for part in states}
    for finding in chain(*found.values()):
        if (place := (finding.rule, finding.location)) not in places:
            places.add(place)
            handed[part_of(finding.location.path)].append(finding)
    whole = Report([], [], [], [], set())
    for part in states:
        report = report_of(part, handed[part])
        whole.findings += [f for f in report.findings if part_of(f.location.path) is part]
        for joined, gaps in ((whole.gaps, report.gaps), (whole.open_gaps, report.open_gaps)):
            paths = [gap.location.path for gap in gaps]
            joined += compress(gaps, (path == "." or part_of(path) is part for path in paths))
        whole.failures += [failure for failure in report.failures if failure not in whole.failures]
        whole.exemptions |= {e for e in report.exemptions if part_of(e.location.path) is part}
    whole.findings.sort(key=Finding.sort_key)
    return whole


def with_levels(findings: Iterable[Finding], levels: Mapping[str, Level]) -> list[Finding]:
    """Each at the level that the settings give its rule, if they do."""
    return [
        replace(finding, level=levels[finding.rule]) if finding.rule in levels else finding
        for finding in findings
    ]


def _gaps_among(findings: Iterable[Finding], settings: Settings) -> list[Finding]:
    """A syntax error also leaves a gap: its file."""
    level = Level.NOTE if SYNTAX_ERROR in settings.ignore else Level.WARNING
    gaps = []
    for finding in findings:
        if finding.rule == UNCHECKED_CODE:
            gaps.append(finding)
        elif finding.rule == SYNTAX_ERROR:
            place = finding.location
            is_notebook = place.path.endswith(NOTEBOOK_SUFFIX)
            cause = "syntax error" if is_notebook else f"syntax error on line {place.line}"
            gap = skipped(place.path, cause, partly=is_notebook)
            gaps.append(replace(gap, level=level))
    return gaps


def _outcomes(state: State) -> list[Outcome]:
    """In an order that does not depend on which were redone."""
    outcomes: list[Outcome] = [one.summary for one in state.records().values() if one.is_reported]
    for _, checks in sorted(state.checks.items()):
        outcomes += [checks[name] for name in sorted(checks)]
    return outcomes


def _unused(state: State, outcomes: list[Outcome], silencers: dict[str, Silencer]) -> list[Finding]:
    unfinished = {rule for outcome in outcomes for rule in outcome.unfinished}
    for spared in chain.from_iterable(outcome.exemptions for outcome in outcomes):
        if spared.reason == PREVIEW and spared.location.path in silencers:
            silencers[spared.location.path].silences(spared)  # the comment is needed in preview
    parsed = [
        silencer
        for path, silencer in silencers.items()
        if state.has_checked(path) or (path in state.files and state.files[path].summary.has_facts)
    ]
    return [finding for silencer in parsed for finding in silencer.unused(unfinished)]


def _unsilenced(findings: Iterable[Finding], silencers: dict[str, Silencer]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if (silencer := silencers.get(finding.location.path)) is None
        or not silencer.silences(finding)
    ]


def path_filter(state: State, settings: Settings) -> Callable[[Finding | Exemption], bool]:
    """Tests whether a rule may report on a file."""
    families, records = state.selection.families, state.records()
    ignores = [
        (glob_matcher([glob], "per-path-ignores"), names)
        for glob, names in settings.per_path_ignores.items()
    ]
    excluded: list[Callable[[str], bool]] = []

    def may_draw_findings(path: str) -> bool:
        if path in records:
            return records[path].is_reported
        if path.endswith(state.selection.suffixes):
            return path in state.inputs
        if not excluded:  # rarely needed, and slow to import
            excluded.append(glob_matcher(settings.exclude, "exclude"))
        return not path.endswith(CODE_SUFFIXES) and not excluded[0](path)

    def is_mended(rule: str, path: str) -> bool:
        """Whether a file is silent only for being generated, and the rule reports on such."""
        if not any(info.name == rule and info.reports_generated for info in state.selection.active):
            return False
        is_generated = path in state.files and state.files[path].summary.is_generated
        return is_generated and not glob_matcher(settings.exclude, "exclude")(path)

    def is_allowed(finding: Finding | Exemption) -> bool:
        rule, path = finding.rule, finding.location.path
        if rule != UNCHECKED_CODE and not (may_draw_findings(path) or is_mended(rule, path)):
            return False
        return not any(
            (rule in names or families.get(rule) in names) and matches(path)
            for matches, names in ignores
        )

    return is_allowed
