"""A scan's result as the JSON that the page's scripts read."""

import re
from collections.abc import Iterator
from typing import Any

from smellscan.core.finding import Evidence, Finding
from smellscan.core.location import Location
from smellscan.core.result import Graph, ScanResult
from smellscan.core.wording import counted
from smellscan.report.inert import visible
from smellscan.report.ranking import harm_order
from smellscan.report.wording import reproduce_command

CLONE_RULES = frozenset({"duplicate-logic", "reinvented-helper", "diverged-copies"})
CYCLE_RULE = "import-cycle"
MANAGER_RULE = "god-manager"
CONTEXT_LINES = 2
MAX_BLOCK_LINES = 1_500  # aligning two copies takes the square of this
MAX_RULES_NAMED = 5
MAX_LINE_WIDTH = 300
MAX_COPIES = 12  # of one clone, whose source is included

_FOLDERS = re.compile(
    r"""(?<![^\s"'`(])(?:[A-Z]:)?[/\\](?:[^/\\"'`\n]+[/\\])+"""
)  # of an absolute path
_INSTALLED = re.compile(r"^(?:[A-Z]:)?/(?:.*/(?:(?:site|dist)-packages|python3[.\d]*t?|Lib)/|.*/)")

Json = dict[str, Any]


def report_data(result: ScanResult) -> Json:
    """Findings, most harmful first, with only the source lines that the page shows."""
    harm = harm_order(result.rules)
    findings = sorted(result.findings, key=lambda finding: (harm(finding), not finding.confirmed))
    ranks = {key: rank for rank, key in enumerate(dict.fromkeys(map(harm, findings)))}
    return {
        "findings": [
            {"id": finding.fingerprint or str(index), "rank": ranks[harm(finding)]}
            | _finding(finding, result)
            for index, finding in enumerate(findings)
        ],
        "rules": sorted([rule.name, rule.summary] for rule in result.rules),
        "rulesOff": result.rules_off,
        "cloneRules": sorted(CLONE_RULES),
        "limits": list(_limits(result)),
        "files": [[visible(path), lines] for path, lines in sorted(result.line_counts.items())],
        "sources": _sources(result),
        "graph": _graph(result.import_graph or Graph({}, ()), findings),
        "notices": [
            visible(_FOLDERS.sub(".../", line)) for line in (*result.failures, *result.notices)
        ],
    }


def _limits(result: ScanResult) -> Iterator[str]:
    """Why the code may have faults that the report lacks."""
    if not result.line_counts:
        yield "No file was checked."
    if off := result.rules_off:
        ran = [rule.name for rule in result.rules]
        if len(off) <= MAX_RULES_NAMED:
            yield f"Not run: {', '.join(off)}."
        elif len(ran) <= MAX_RULES_NAMED:
            yield f"Only these rules ran: {', '.join(ran)}."
        else:
            yield f"{len(off)} of the default rules did not run."
    if result.baselined:
        yield f"Not shown: {counted(result.baselined, 'finding')} already known."
    if result.hidden:
        yield f"Not shown: {counted(result.hidden, 'finding')} below {result.min_level} level."
    if result.failures:
        yield "The scan is incomplete."


def _finding(finding: Finding, result: ScanResult) -> Json:
    at = finding.location
    line = "".join(result.source_lines(at.path)[at.line - 1 : at.line])
    end = at.end_column - 1 if at.end_line == at.line else len(line)
    parts = line[: at.column - 1], line[at.column - 1 : end], line[end:]
    return {
        "rule": finding.rule,
        "level": finding.level.value,
        "message": visible(finding.message),
        **_place(at),
        "paths": list(dict.fromkeys(_place(part)["path"] for part in _parts(finding))),
        "marked": [_shown(part) for part in parts],
        "symbol": visible(finding.symbol),
        "trace": [_step(step) for step in finding.trace],
        "evidence": [_step(step) for step in finding.evidence],
        "help": visible(finding.help),
        "fix": _fix(finding),
        "reproduce": visible(reproduce_command(finding.reproduce)) if finding.reproduce else "",
        "confirmed": finding.confirmed,
        "copies": [
            {**_place(copy), "last": copy.end_line} for copy in _copies(finding)[:MAX_COPIES]
        ],
    }


def _fix(finding: Finding) -> str:
    if finding.repair is None:
        return ""
    flag = "--fix" if finding.repair.safe else "--fix --unsafe-fixes"
    return f"{visible(finding.repair.title)} (`{flag}`)"


def _place(location: Location) -> Json:
    place = {"path": visible(_INSTALLED.sub(".../", location.path)), "line": location.line}
    if cell := location.cell:
        before = location.line - cell.line
        place["cell"] = {"number": cell.number, "before": before, "length": cell.length}
    return place


def _step(step: Evidence) -> Json:
    return {"text": visible(step.text), **(_place(step.location) if step.location else {})}


def _copies(finding: Finding) -> list[Location]:
    if finding.rule not in CLONE_RULES:
        return []
    extents = (finding.extent, *(step.extent for step in finding.evidence))
    copies = list(dict.fromkeys(extent for extent in extents if extent))
    return copies if len(copies) > 1 else []


def _parts(finding: Finding) -> list[Location]:
    """Where it is at fault: also in each other copy of a clone, and each module of a cycle."""
    others = _step_locations(finding) if finding.rule == CYCLE_RULE else _copies(finding)
    return [finding.location, *others]


def _step_locations(finding: Finding) -> Iterator[Location]:
    return (step.location for step in (*finding.trace, *finding.evidence) if step.location)


def _sources(result: ScanResult) -> list[tuple[str, dict[int, str]]]:
    wanted: dict[str, set[int]] = {}
    for finding in result.findings:
        at = finding.location
        around = range(at.line - CONTEXT_LINES, at.line + CONTEXT_LINES + 1)
        wanted.setdefault(at.path, set()).update(around)
        for step in _step_locations(finding):
            wanted.setdefault(step.path, set()).add(step.line)
        for copy in _copies(finding)[:MAX_COPIES]:
            block = range(copy.line, copy.end_line + 1)
            wanted.setdefault(copy.path, set()).update(block[:MAX_BLOCK_LINES])
    sources = []
    for path, numbers in sorted(wanted.items()):
        lines = result.source_lines(path)
        shown = {n: _shown(lines[n - 1]) for n in sorted(numbers) if 1 <= n <= len(lines)}
        if not _INSTALLED.match(path):
            sources.append((visible(path), shown))
    return sources


def _shown(code: str) -> str:
    cut = "\N{HORIZONTAL ELLIPSIS}" if len(code) > MAX_LINE_WIDTH else ""
    return visible(code[:MAX_LINE_WIDTH].replace("\t", "    ")) + cut


def _graph(graph: Graph, findings: list[Finding]) -> Json:
    """The project's own modules. Edges, cycles and managers refer to them by index."""
    modules = sorted((path, name) for name, path in graph.nodes.items() if path)
    by_name = {name: index for index, (_, name) in enumerate(modules)}
    by_path = {path: index for index, (path, _) in enumerate(modules)}
    cycles, managers = [], []
    for index, finding in enumerate(findings):
        if finding.rule == CYCLE_RULE:
            paths = {at.path for at in _parts(finding)}
            members = sorted(by_path[path] for path in paths if path in by_path)
            cycles.append({"finding": index, "modules": members})
        elif finding.rule == MANAGER_RULE and finding.location.path in by_path:
            managers.append({"finding": index, "modules": [by_path[finding.location.path]]})
    return {
        "modules": [visible(path) for path, _ in modules],
        "edges": [
            (by_name[source], by_name[target])
            for source, target in graph.edges
            if source != target and source in by_name and target in by_name
        ],
        "cycles": cycles,
        "managers": managers,
    }
