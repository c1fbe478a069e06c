"""One line a finding, in file order."""

from smellscan.core.finding import Finding
from smellscan.core.result import ScanResult
from smellscan.report.display import Display
from smellscan.report.inert import inert


def render(result: ScanResult, display: Display) -> str:
    """The report."""
    return "".join(one_line(finding, display) + "\n" for finding in result.findings)


def one_line(finding: Finding, display: Display) -> str:
    """`path:line:column: level[rule]: message`."""
    label = display.paint(f"{finding.level}[{finding.rule}]", finding.level)
    return f"{display.place(finding.location)}: {label}: {inert(finding.message)}"
