"""GitLab's Code Quality report."""

from collections import Counter
from hashlib import sha256

from smellscan.core.finding import Level
from smellscan.core.result import ScanResult
from smellscan.report.display import Display
from smellscan.report.inert import visible
from smellscan.report.json import dump
from smellscan.report.wording import headline

_SEVERITIES = {Level.ERROR: "critical", Level.WARNING: "major", Level.NOTE: "info"}


def render(result: ScanResult, display: Display) -> str:
    """The report."""
    issues = []
    seen: Counter[tuple[str, str]] = Counter()
    for finding in result.findings:
        at = finding.location.in_file
        path = display.path(at.path)
        # GitLab collapses equal fingerprints, also between the projects of one repository.
        identity = (path, finding.fingerprint)
        seen[identity] += 1
        issues.append(
            {
                "description": visible(headline(finding)),
                "check_name": finding.rule,
                "fingerprint": sha256(ascii((*identity, seen[identity])).encode()).hexdigest()[:32],
                "severity": _SEVERITIES[finding.level],
                "location": {
                    "path": path,
                    "lines": {"begin": at.line, "end": at.end_line},
                },
            }
        )
    return dump(issues)
