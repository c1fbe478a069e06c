"""Keeps credentials out of all that is shown. Identities and fixes use the result as it was."""

import dataclasses
from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from smellscan.core.finding import Evidence, Finding
from smellscan.core.result import ScanResult
from smellscan.core.secrets import masked, secrets_in

_MOST_LINES = 150  # of one place, to look through for what a message may quote


def without_secrets(result: ScanResult) -> ScanResult:
    """The result to show: its source and its findings' words are masked, and edits are not."""

    @cache
    def source_lines(path: str) -> Sequence[str]:
        lines = result.source_lines(path)
        text = "\n".join(lines)
        shown = masked(text, find=result.find_secrets)
        return lines if shown == text else shown.split("\n")

    findings = tuple(masked_finding(finding, result) for finding in result.findings)
    return dataclasses.replace(result, findings=findings, source_lines=source_lines)


def masked_finding(finding: Finding, result: ScanResult) -> Finding:
    """A message may quote a value without the name that shows it to be a secret."""
    places = {finding.location, *(step.location for step in (*finding.evidence, *finding.trace))}
    known: set[str] = set()
    for place in filter(None, places):
        lines = result.source_lines(place.path)[max(place.line - 2, 0) : place.end_line + 1]
        known.update(secrets_in("\n".join(lines[:_MOST_LINES]), result.find_secrets))

    def words(text: str) -> str:
        return text and masked(text, known, result.find_secrets)

    def steps(shown: Sequence[Evidence]) -> tuple[Evidence, ...]:
        return tuple(replace(step, text=words(step.text)) for step in shown)

    repair = finding.repair
    return replace(
        finding,
        message=words(finding.message),
        evidence=steps(finding.evidence),
        trace=steps(finding.trace),
        help=words(finding.help),
        reproduce=words(finding.reproduce),
        repair=repair and replace(repair, title=words(repair.title)),
    )
