"""Scans the whole corpus: findings by release and by rule."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bench.corpus import Corpus, Release
from bench.measuring import floor_seconds, machine
from bench.scanning import LEVELS, Report, Tool
from bench.tables import print_table


def survey(corpus: Corpus, releases: Sequence[Release], tool: Tool, options: Sequence[str]) -> bool:
    """Print the tables, and say whether every scan was complete."""
    reports = {}
    rows = []
    for release in releases:
        project = corpus.project(release)
        report = reports[release] = tool.scan(project, options)
        levels = Counter(found.level for found in report.findings)
        floors = report.seconds / floor_seconds(project.folder)
        counts = [levels[level] for level in LEVELS]
        rows.append([release.name, report.lines, *counts, report.seconds, floors])
    print(machine(), end="\n\n")
    print_table(["Release", "Lines", "Errors", "Warnings", "Notes", "Seconds", "Floors"], rows)
    _print_rules(reports)
    _print_noise([report for release, report in reports.items() if release.is_mature])
    for release, report in reports.items():
        for failure in report.failures:
            print(f"{release.name} FAILED: {failure}")
    return not any(report.failures for report in reports.values())


def _print_rules(reports: Mapping[Release, Report]) -> None:
    counts = Counter(
        (found.rule, found.level, release.is_mature)
        for release, report in reports.items()
        for found in report.findings
    )
    rows = [
        [rule, level, counts[rule, level, False], counts[rule, level, True]]
        for rule, level in sorted({key[:2] for key in counts})
    ]
    print_table(["Rule", "Level", "Agent-written", "Mature"], rows)


def _print_noise(mature: Sequence[Report]) -> None:
    if lines := sum(report.lines for report in mature):
        levels = Counter(found.level for report in mature for found in report.findings)
        rate = f"{levels['warning'] * 10_000 / lines:.2f} warnings per 10,000 lines"
        print(f"Mature code, {lines:,} lines: {levels['error']} errors, {rate}")
