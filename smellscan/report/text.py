"""The report for a person at a terminal. Errors come last, nearest the prompt."""

from smellscan.core.finding import Finding, Level
from smellscan.core.result import ScanResult
from smellscan.report.concise import one_line
from smellscan.report.display import Display
from smellscan.report.frames import excerpt
from smellscan.report.inert import inert
from smellscan.report.wording import explanation, summary


def render(result: ScanResult, display: Display) -> str:
    """The report."""
    notes = [one_line(one, display) for one in result.findings if one.level is Level.NOTE]
    blocks = ["\n".join(notes)] if notes else []
    for level in (Level.WARNING, Level.ERROR):
        blocks += [_block(one, result, display) for one in result.findings if one.level is level]
    blocks.append(display.paint(summary(result), "bold"))
    return "\n\n".join(blocks) + "\n"


def _block(finding: Finding, result: ScanResult, display: Display) -> str:
    location = finding.location
    margin = " " * len(str(location.line))
    label = display.paint(f"{finding.level}[{finding.rule}]", finding.level)
    lines = [
        f"{label}: {display.paint(inert(finding.message), 'bold')}",
        f"{margin}{display.paint('-->', 'margin')} {display.place(location)}",
    ]
    source = result.source_lines(location.path)
    if 0 < location.line <= len(source):
        code, carets = excerpt(source[location.line - 1], location)
        lines.append(f"{display.paint(f'{location.line} |', 'margin')} {code}")
        lines.append(
            f"{margin} {display.paint('|', 'margin')} {display.paint(carets, finding.level)}"
        )
    lines += [f"{margin} {line}" for line in explanation(finding, display)]
    return "\n".join(lines)
