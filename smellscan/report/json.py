"""The report for programs. Its fields are a promise: docs/output.md lists them."""

import json
import re

from msgspec import Struct
from msgspec.structs import asdict

from smellscan.core.finding import Evidence, Finding
from smellscan.core.location import Location
from smellscan.core.result import ScanResult
from smellscan.report.display import Display

FORMAT_VERSION = 1


def render(result: ScanResult, display: Display) -> str:
    """The report. Paths count from the project's root, wherever it is read."""
    return dump(
        {
            "version": FORMAT_VERSION,
            "files": len(result.line_counts),
            "lines": sum(result.line_counts.values()),
            "left_out": result.left_out,
            "hidden": result.hidden,
            "failures": result.failures,
            "notices": result.notices,
            "findings": [_finding(finding) for finding in result.findings],
        }
    )


def dump(document: object) -> str:
    """JSON in plain ASCII, which any stream can carry and no terminal or CI runner acts on."""
    text = json.dumps(document, indent=2)
    # "#" occurs only inside strings, where its escape means the same.
    return re.sub(r"(?i)#(?=#(?:vso)?\[)", r"\\u0023", text) + "\n"


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "level": finding.level,
        "message": finding.message,
        "location": _location(finding.location),
        "symbol": finding.symbol,
        "evidence": [_step(step) for step in finding.evidence],
        "trace": [_step(step) for step in finding.trace],
        "help": finding.help,
        "reproduce": finding.reproduce,
        "confirmed": finding.confirmed,
        "fix": finding.repair and {"title": finding.repair.title, "safe": finding.repair.safe},
        "size": finding.size,
        "parts": _plain(finding.parts),
        "groups": _plain(finding.groups),
        "fingerprint": finding.fingerprint,
    }


def _step(step: Evidence) -> dict[str, object]:
    return {"text": step.text, "location": step.location and _location(step.location)}


def _plain(item: object) -> object:
    if isinstance(item, Location):
        return _location(item)
    if isinstance(item, Struct):
        return {name: _plain(value) for name, value in asdict(item).items()}
    return list(map(_plain, item)) if isinstance(item, tuple) else item


def _location(location: Location) -> dict[str, object]:
    place = {"path": location.path, **_range(location.in_file)}
    if location.cell:
        place["cell"] = {"number": location.cell.number, **_range(location.in_cell)}
    return place


def _range(at: Location) -> dict[str, object]:
    return {
        "line": at.line,
        "column": at.column,
        "end_line": at.end_line,
        "end_column": at.end_column,
    }
