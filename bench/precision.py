"""Precision by level and by rule, from model-labelled verdicts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from bench.field_tables import Revision, Verdict, read_table
from bench.repositories import Field
from bench.scanning import LEVELS, Found, Tool
from bench.tables import print_table

_LEVEL_BARS = {"error": 97, "warning": 90, "note": 75}
_RULE_BARS = _LEVEL_BARS | {"warning": 80}
_COLUMNS = ("Findings", "Read", "Right", "Precision", "Bar")


class Spot(NamedTuple):
    """What ties a verdict to a finding."""

    repo: str
    commit: str
    rule: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.repo} {self.path}:{self.line} {self.rule}"


def read_verdicts(tables: Path, only: str) -> dict[Spot, Verdict]:
    """The verdicts on the repositories that `only` matches."""
    return {
        Spot(row.repo, row.commit, row.rule, row.file, row.line): row
        for row in read_table(tables / "verdicts.tsv", Verdict)
        if re.search(only, row.repo)
    }


def revisions(spots: Iterable[Spot]) -> list[Revision]:
    """The code that was read."""
    return [Revision(*pair) for pair in sorted({(spot.repo, spot.commit) for spot in spots})]


def spot_of(revision: Revision, found: Found) -> Spot:
    """Where a verdict on the finding would be."""
    place = found.location
    return Spot(revision.repo, revision.commit, found.rule, place.path, place.line)


def by_spot(revision: Revision, findings: Iterable[Found]) -> dict[Spot, Found]:
    """Of a rule's findings on one line, the most severe stands for all."""
    ranked = sorted(findings, key=lambda found: -LEVELS.index(found.level))
    return {spot_of(revision, found): found for found in ranked}


def scan_whole(field: Field, tool: Tool, revision: Revision, options: Sequence[str]) -> list[Found]:
    """The findings on a whole repository."""
    with field.checkout(revision) as project:
        return tool.scan_or_fail(project, options).findings


def sample(spots: Iterable[Spot], size: int, seed: int) -> list[Spot]:
    """A random draw in which a finding's chance does not depend on which others there are.

    So after a change to a rule, most of its sample stays.
    """
    shuffled = sorted(spots, key=lambda spot: sha256(f"{seed}\t{spot}".encode()).digest())
    return sorted(shuffled[:size])


def report_unread(
    findings: Mapping[Spot, Found], verdicts: Mapping[Spot, Verdict], size: int, seed: int
) -> None:
    """Print every error that has no verdict, and a sample of each rule's other such findings."""
    groups: defaultdict[tuple[bool, str], list[Spot]] = defaultdict(list)
    for spot in findings.keys() - verdicts.keys():
        groups[findings[spot].level != "error", spot.rule].append(spot)
    for (is_sampled, _), spots in sorted(groups.items()):
        for spot in sample(spots, size, seed) if is_sampled else sorted(spots):
            print(f"unread {findings[spot].level} {spot}: {findings[spot].message}")


def report_precision(findings: Mapping[Spot, Found], verdicts: Mapping[Spot, Verdict]) -> bool:
    """Print the tables, and say whether every row was read and meets its bar."""
    by_level: list[list[object]] = []
    by_rule: list[list[object]] = []
    for level in LEVELS:
        spots = [spot for spot, found in findings.items() if found.level == level]
        if spots:
            by_level.append([level, *_figures(spots, verdicts, level, _LEVEL_BARS[level])])
        for rule in sorted({spot.rule for spot in spots}):
            own = [spot for spot in spots if spot.rule == rule]
            by_rule.append([rule, level, *_figures(own, verdicts, level, _RULE_BARS[level])])
    print("\nErrors that were read count once for each cause in a repository.\n")
    print_table(["Rule", "Level", *_COLUMNS, ""], by_rule)
    print_table(["Level", *_COLUMNS, ""], by_level)
    return all(row[-1] == "met" for row in (*by_level, *by_rule))


def _figures(
    spots: Sequence[Spot], verdicts: Mapping[Spot, Verdict], level: str, bar: int
) -> list[object]:
    is_right: dict[object, bool] = {}
    for spot in spots:
        if verdict := verdicts.get(spot):
            unit = (spot.repo, verdict.cause) if level == "error" else spot
            is_right[unit] = is_right.get(unit, True) and verdict.verdict == "right"
    read, right = len(is_right), sum(is_right.values())
    if not read:
        return [len(spots), 0, 0, "", f"{bar}%", "unread"]
    outcome = "met" if 100 * right >= bar * read else "missed"
    return [len(spots), read, right, f"{right / read:.0%}", f"{bar}%", outcome]


def report_regressions(
    findings: Mapping[Spot, Found],
    verdicts: Mapping[Spot, Verdict],
    in_preview: Collection[Spot] = (),
) -> bool:
    """Print the right findings lost and the wrong ones still shown.

    Says whether all is well: nothing right is lost even in preview, and no false error is shown.
    """
    total, shown = Counter[str](), Counter[str]()
    is_well = True
    for spot, row in sorted(verdicts.items()):
        found = findings.get(spot)
        if found and row.verdict == "meant" and LEVELS.index(found.level) > LEVELS.index(row.level):
            found = None  # it is true, so a lower level mends it
        group = "right" if row.verdict == "right" else f"{row.verdict} {row.level}s"
        total[group] += 1
        shown[group] += found is not None
        if row.verdict == "right" and not found:
            fate = "only in preview:" if spot in in_preview else "lost"
            print(f"{fate} {row.level} {spot}: {row.cause}")
            is_well &= spot in in_preview
        elif row.verdict != "right" and found:
            print(f"{row.verdict} {found.level} {spot}: {row.cause}")
            is_well &= row.verdict == "meant" or "error" not in (row.level, found.level)
    figures = (f"{group} {shown[group]} of {total[group]}" for group in sorted(total))
    print(f"Still shown: {'; '.join(figures)}")
    return is_well
