"""From the records of a snapshot to its findings: the rules that are on, less what is silenced."""

from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct

from smellscan.core.exemption import Exemption
from smellscan.core.finding import Finding
from smellscan.core.settings import Settings
from smellscan.engine.cache.records import SYNTAX_ERROR, Outcome, State
from smellscan.engine.findings.identity import with_fingerprints
from smellscan.engine.findings.suppression import Silencer
from smellscan.engine.sources.ignoring import glob_matcher
from smellscan.engine.sources.listing import PYTHON_SUFFIXES


class Report(Struct):
    """Everything that one snapshot draws."""

    findings: list[Finding]  # sorted
    notices: list[str]
    failures: list[str]
    exemptions: set[Exemption]


def assemble(
    state: State, settings: Settings, compared: Outcome | None = None, only: Collection[str] = ()
) -> Report:
    """`compared` holds the change rules' findings, which replace others of their rule and place.

    `only` names the files to report on while others are still unchecked.
    """
    outcomes = _outcomes(state)
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    if compared:
        places = {(finding.rule, finding.location) for finding in compared.findings}
        findings = [one for one in findings if (one.rule, one.location) not in places]
        findings += compared.findings
        outcomes.append(compared)
    silencers = {
        path: Silencer(record.summary.suppressions, state.selection)
        for path, record in state.files.items()
        if record.is_reported and record.summary.suppressions
    }
    findings = _unsilenced(findings, silencers)
    if only:
        findings = [one for one in findings if one.location.path in only]
    else:
        findings += _unsilenced(_unused(state, outcomes, silencers), silencers)
    is_wanted = _filter(state, settings)
    unique = {one.sort_key(): one for one in reversed(findings) if is_wanted(one)}
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    return Report(
        with_fingerprints([unique[key] for key in sorted(unique)]),
        list(dict.fromkeys(_notices(state, outcomes, findings))),
        [*state.selection.failures, *failures],
        {one for outcome in outcomes for one in outcome.exemptions if is_wanted(one)},
    )


def _outcomes(state: State) -> list[Outcome]:
    """In an order that does not depend on which were redone."""
    outcomes: list[Outcome] = [one.summary for one in state.files.values() if one.is_reported]
    for _, checks in sorted(state.checks.items()):
        outcomes += [checks[name] for name in sorted(checks)]
    return outcomes


def _unused(state: State, outcomes: list[Outcome], silencers: dict[str, Silencer]) -> list[Finding]:
    unfinished = {rule for outcome in outcomes for rule in outcome.unfinished}
    parsed = [one for path, one in silencers.items() if state.files[path].summary.has_facts]
    return [finding for silencer in parsed for finding in silencer.unused(unfinished)]


def _notices(state: State, outcomes: list[Outcome], findings: list[Finding]) -> Iterator[str]:
    for outcome in outcomes:
        yield from outcome.notices
    if all(info.name != SYNTAX_ERROR for info in state.selection.active):
        for place in (one.location for one in findings if one.rule == SYNTAX_ERROR):
            yield f"{place.path}: not scanned: syntax error on line {place.line}"
    records = state.files.values()
    generated = sum(one.summary.is_generated and not one.is_reported for one in records)
    if generated > len(records) / 2:
        yield f"{generated:,} of {len(records):,} files are generated, and so were not checked"


def _unsilenced(findings: Iterable[Finding], silencers: dict[str, Silencer]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if (silencer := silencers.get(finding.location.path)) is None
        or not silencer.silences(finding)
    ]


def _filter(state: State, settings: Settings) -> Callable[[Finding | Exemption], bool]:
    families = {info.name: info.family for info in state.selection.active}
    ignores = [
        (glob_matcher([glob], "per-path-ignores"), names)
        for glob, names in settings.per_path_ignores.items()
    ]
    excluded: list[Callable[[str], bool]] = []

    def may_draw_findings(path: str) -> bool:
        if path in state.files:
            return state.files[path].is_reported
        if not excluded:  # rarely needed, and slow to import
            excluded.append(glob_matcher(settings.exclude, "exclude"))
        return not path.endswith(PYTHON_SUFFIXES) and not excluded[0](path)

    def is_wanted(finding: Finding | Exemption) -> bool:
        rule, path = finding.rule, finding.location.path
        if rule not in families or not may_draw_findings(path):
            return False
        return not any(
            (rule in names or families[rule] in names) and matches(path)
            for matches, names in ignores
        )

    return is_wanted
