"""GitHub Actions annotations, most severe first, since a job shows only its first few."""

from smellscan.core.finding import Finding, Level
from smellscan.core.result import ScanResult
from smellscan.report.display import Display
from smellscan.report.inert import inert
from smellscan.report.wording import explanation, most_severe_first

_COMMANDS = {Level.ERROR: "error", Level.WARNING: "warning", Level.NOTE: "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def render(result: ScanResult, display: Display) -> str:
    """The report."""
    return "".join(_annotation(one, display) for one in most_severe_first(result.findings))


def _annotation(finding: Finding, display: Display) -> str:
    location = finding.location.in_file
    properties: dict[str, object] = {
        "title": f"smellscan ({finding.rule})",
        "file": inert(display.path(location.path)),
        "line": location.line,
        "endLine": location.end_line,
    }
    if location.line == location.end_line:  # GitHub refuses columns on a longer range
        properties |= {"col": location.column, "endColumn": location.end_column}
    pairs = [
        f"{key}={str(value).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items()
    ]
    # The log shows only the message, so it repeats the place.
    headline = f"{display.place(finding.location)}: {inert(finding.message)}"
    message = "\n".join([headline, *explanation(finding, display)]).translate(_MESSAGE_ESCAPES)
    return f"::{_COMMANDS[finding.level]} {','.join(pairs)}::{message}\n"
