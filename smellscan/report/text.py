"""The report for a person at a terminal. Errors come last, nearest the prompt."""

from smellscan.core.finding import Finding, Level
from smellscan.core.result import ScanResult
from smellscan.core.wording import counted
from smellscan.report.concise import one_line
from smellscan.report.display import Display
from smellscan.report.frames import excerpt
from smellscan.report.inert import inert
from smellscan.report.ranking import by_cause
from smellscan.report.wording import explanation, places_by_file, summary


def render(result: ScanResult, display: Display) -> str:
    """The report."""
    groups = by_cause(result.findings)
    notes = [
        one_line(first, display) + _elsewhere(others, display)
        for first, *others in groups
        if first.level is Level.NOTE
    ]
    blocks = ["\n".join(notes)] if notes else []
    for level in (Level.WARNING, Level.ERROR):
        blocks += [
            _block(first, result, display) + _elsewhere(others, display)
            for first, *others in groups
            if first.level is level
        ]
    blocks.append(display.paint(summary(result), "bold"))
    return "\n\n".join(blocks) + "\n"


def _elsewhere(others: list[Finding], display: Display) -> str:
    if not others:
        return ""
    heading = f"\n  the same at {counted(len(others), 'more place')}:"
    return "\n    ".join([heading, *places_by_file(others, display)])


def _block(finding: Finding, result: ScanResult, display: Display) -> str:
    location = finding.location
    margin = " " * len(str(location.in_cell.line))
    label = display.paint(f"{finding.level}[{finding.rule}]", finding.level)
    lines = [
        f"{label}: {display.paint(inert(finding.message), 'bold')}",
        f"{margin}{display.paint('-->', 'margin')} {display.place(location)}",
    ]
    source = result.source_lines(location.path)
    if 0 < location.line <= len(source):
        code, carets = excerpt(source[location.line - 1], location)
        lines.append(f"{display.paint(f'{location.in_cell.line} |', 'margin')} {code}")
        lines.append(
            f"{margin} {display.paint('|', 'margin')} {display.paint(carets, finding.level)}"
        )
    lines += [f"{margin} {line}" for line in explanation(finding, display)]
    return "\n".join(lines)
