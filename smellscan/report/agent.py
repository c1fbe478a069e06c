"""The report for a coding agent: short, most severe first, each finding with its repair."""

from collections.abc import Sequence

from msgspec.structs import replace

from smellscan.core.finding import Finding
from smellscan.core.repair import AddImport, Edit, Replace
from smellscan.core.result import ScanResult
from smellscan.core.secrets import masked
from smellscan.report.concise import one_line
from smellscan.report.display import Display
from smellscan.report.frames import excerpt
from smellscan.report.inert import inert
from smellscan.report.wording import explanation, most_severe_first, tally

MAX_CHARACTERS = 6_000
_MAX_LINE = 400
_MAX_STEPS = 4


def render(result: ScanResult, display: Display) -> str:
    """The report."""
    return describe(result.findings, result, display)


def describe(findings: Sequence[Finding], result: ScanResult, display: Display) -> str:
    """Some of a result's findings, in at most MAX_CHARACTERS."""
    ranked = most_severe_first(findings)
    blocks = [f"smellscan: {tally(ranked)}."]
    room = MAX_CHARACTERS - 2 * _MAX_LINE
    for index, finding in enumerate(ranked):
        block = _block(finding, result, display._replace(colour=False))
        room -= len(block) + 2
        if room < 0 and index:
            blocks.append(f"Not shown: {tally(ranked[index:])}. Mend these, then scan again.")
            break
        blocks.append(block[: MAX_CHARACTERS - 2 * _MAX_LINE])
    return "\n\n".join(blocks) + "\n"


def _block(finding: Finding, result: ScanResult, display: Display) -> str:
    location = finding.location
    details = []
    source = result.source_lines(location.path)
    if 0 < location.line <= len(source):
        details.append("code: " + excerpt(source[location.line - 1], location)[0].strip())
    trace = finding.trace
    if len(trace) > _MAX_STEPS:  # the origin and the last steps say the most
        trace = (trace[0], *trace[1 - _MAX_STEPS :])
    is_plan = bool(finding.parts or finding.groups)  # of which a piece cannot be followed
    evidence = finding.evidence if is_plan else finding.evidence[:_MAX_STEPS]
    brief = replace(finding, trace=trace, evidence=evidence, repair=None)
    details += explanation(brief, display)
    if finding.repair:
        edits = finding.repair.edits
        if any(_holds_secret(edit, source) for edit in edits):  # masked, it would spoil the code
            details.append("repair: " + inert(finding.repair.title))
        else:
            details += ["repair: " + inert(_edit(edit, source)) for edit in edits]
    lines = [one_line(finding, display), *(f"  {line}" for line in details)]
    width = MAX_CHARACTERS if is_plan else _MAX_LINE
    return "\n".join(line if len(line) <= width else line[:width] + "..." for line in lines)


def _holds_secret(edit: Edit, source: Sequence[str]) -> bool:
    """`source` is masked already."""
    lines = (
        ()
        if isinstance(edit, AddImport)
        else source[edit.location.line - 1 : edit.location.end_line]
    )
    text = _edit(edit, source)
    return masked(text) != text or any("****" in line for line in lines)


def _edit(edit: Edit, source: Sequence[str]) -> str:
    if isinstance(edit, AddImport):
        statement = (
            f"from {edit.module} import {edit.name}" if edit.name else f"import {edit.module}"
        )
        return f"add `{statement}`"
    place = edit.location
    old = "..."
    line, cell = place.in_cell.line, f" of cell {place.cell.number}" if place.cell else ""
    target = f"lines {line}-{place.in_cell.end_line}{cell}"
    if place.line == place.end_line <= len(source):
        old = source[place.line - 1][place.column - 1 : place.end_column - 1]
        target = f"`{old}` on line {line}{cell}"
    new = edit.text if isinstance(edit, Replace) else edit.before + old + edit.after
    if not old:
        return f"insert `{new}` at line {line}{cell}, column {place.column}"
    return f"replace {target} with `{new}`" if new else f"delete {target}"
