"""From the records of a snapshot to its findings: the rules that are on, less what is silenced."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from smellscan.core.finding import Finding
from smellscan.core.settings import Settings
from smellscan.engine.identity import with_fingerprints
from smellscan.engine.ignoring import glob_matcher
from smellscan.engine.listing import PYTHON_SUFFIXES
from smellscan.engine.records import SYNTAX_ERROR, Outcome, State
from smellscan.engine.suppression import Silencer


@dataclass
class Report:
    """Everything that one snapshot draws."""

    findings: list[Finding]  # sorted
    notices: list[str]
    failures: list[str]


def assemble(
    state: State, settings: Settings, compared: Outcome | None = None, only: Collection[str] = ()
) -> Report:
    """`compared` holds the change rules' findings, which replace others of their rule and place.

    `only` names the files to report on while others are still unchecked.
    """
    selection = state.selection
    reported = {path: one.summary for path, one in state.files.items() if one.is_reported}
    outcomes: list[Outcome] = [*reported.values()]
    for _, checks in sorted(state.checks.items()):
        outcomes += [checks[name] for name in sorted(checks)]
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    if compared:
        places = {(finding.rule, finding.location) for finding in compared.findings}
        findings = [one for one in findings if (one.rule, one.location) not in places]
        findings += compared.findings
        outcomes.append(compared)
    silencers = {
        path: Silencer(summary.suppressions, selection)
        for path, summary in reported.items()
        if summary.suppressions
    }
    findings = [one for one in findings if not only or one.location.path in only]
    findings = _unsilenced(findings, silencers)
    unfinished = {rule for outcome in outcomes for rule in outcome.unfinished}
    for path, silencer in silencers.items():
        if reported[path].has_facts and not only:
            findings += _unsilenced(list(silencer.unused(unfinished)), silencers)
    is_wanted = _filter(state, settings)
    unique = {one.sort_key(): one for one in reversed(findings) if is_wanted(one)}
    notices = [notice for outcome in outcomes for notice in outcome.notices]
    if all(info.name != SYNTAX_ERROR for info in selection.active):
        unparsed = [one.location for one in findings if one.rule == SYNTAX_ERROR]
        notices += [f"{at.path}: not scanned: syntax error on line {at.line}" for at in unparsed]
    return Report(
        with_fingerprints([unique[key] for key in sorted(unique)]),
        list(dict.fromkeys(notices)),
        [*selection.failures, *(failure for outcome in outcomes for failure in outcome.failures)],
    )


def _unsilenced(findings: Iterable[Finding], silencers: dict[str, Silencer]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if (silencer := silencers.get(finding.location.path)) is None
        or not silencer.silences(finding)
    ]


def _filter(state: State, settings: Settings) -> Callable[[Finding], bool]:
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

    def is_wanted(finding: Finding) -> bool:
        rule, path = finding.rule, finding.location.path
        if rule not in families or not may_draw_findings(path):
            return False
        return not any(
            (rule in names or families[rule] in names) and matches(path)
            for matches, names in ignores
        )

    return is_wanted
