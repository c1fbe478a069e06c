"""Phrases and orders that several formats share."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.result import ScanResult
from smellscan.core.wording import by_reason, counted
from smellscan.report.display import Display
from smellscan.report.inert import inert


def tally(findings: Iterable[Finding]) -> str:
    """`2 errors, 1 note`, or `no findings`."""
    counts = Counter(finding.level for finding in findings)
    parts = [counted(counts[level], level) for level in reversed(Level) if counts[level]]
    return ", ".join(parts) or "no findings"


def summary(result: ScanResult) -> str:
    """One line on what was found, in how much code, against which environment."""
    found = tally(result.findings)
    files = counted(len(result.line_counts), "file")
    lines = counted(sum(result.line_counts.values()), "line")
    unseen = {"already known": result.baselined, f"below {result.min_level} level": result.hidden}
    besides = " and ".join(f"{count:,} {why}" for why, count in unseen.items() if count)
    known = besides and f", besides {besides}"
    known += f". Left out: {by_reason(result.left_out)}" if result.left_out else ""
    environment = inert(result.environment)
    return f"{found[0].upper()}{found[1:]} in {files} ({lines}){known}. Environment: {environment}"


def most_severe_first(findings: Iterable[Finding]) -> list[Finding]:
    """Errors, warnings, then notes, each in the order given."""
    return sorted(findings, key=lambda finding: -finding.level.rank)


def places_by_file(findings: Iterable[Finding], display: Display) -> list[str]:
    """`shop/cart.py:2:6, 9:4` for each file, safe to print."""
    places: dict[str, list[str]] = {}
    for at in (finding.location for finding in findings):
        found = places.setdefault(at.path, [])
        found.append(f"{at.line_label}:{at.column}" if found else display.place(at))
    return [", ".join(found) for found in places.values()]


def headline(finding: Finding) -> str:
    """The message, for a format whose places cannot name a notebook's cell."""
    cell = finding.location.cell
    return finding.message + (f" (cell {cell.number}, line {cell.line})" if cell else "")


def reproduce_command(source: str) -> str:
    """A POSIX shell command that runs Python source."""
    needs_single_quotes = re.search(r'["$`\\!]', source)
    return "python -c " + (shlex.quote(source) if needs_single_quotes else f'"{source}"')


def step(evidence: Evidence, display: Display) -> str:
    """One step of a proof with its place, safe to print."""
    place = f" ({display.line(evidence.location)})" if evidence.location else ""
    return inert(evidence.text) + place


def explanation(finding: Finding, display: Display) -> list[str]:
    """The lines that follow a finding's message: its proof, then what to do."""
    lines = [f"{number}. {step(one, display)}" for number, one in enumerate(finding.trace, 1)]
    lines += [f"= {step(one, display)}" for one in finding.evidence]
    if finding.help:
        lines.append(f"help: {inert(finding.help)}")
    if finding.repair:
        flag = "--fix" if finding.repair.safe else "--unsafe-fixes"
        lines.append(f"fix ({flag}): {inert(finding.repair.title)}")
    if finding.reproduce:
        label = "reproduced" if finding.confirmed else "reproduce"
        lines.append(f"{label}: {inert(reproduce_command(finding.reproduce))}")
    return lines
