"""Precision by rule, from the model-labelled verdicts in bench/verdicts/."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import click

from bench.corpus import RELEASES
from bench.scanning import Found
from bench.tables import print_table

SAMPLE_SIZE = 30
BAR = 0.9


class Spot(NamedTuple):
    """What ties a verdict to a finding of its rule."""

    release: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.release}\t{self.path}\t{self.line}"


def read_verdicts(file: Path) -> dict[Spot, bool]:
    """Whether each finding that was read is right."""
    verdicts = {}
    with file.open(encoding="utf-8", newline="") as lines:
        rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
        for row in rows:
            if row.get("verdict") not in ("right", "wrong") or not row.get("line", "").isdigit():
                expected = "expected release, path, line, right or wrong, and reason"
                raise click.ClickException(f"{file}:{rows.line_num}: {expected}")
            verdicts[Spot(row["release"], row["path"], int(row["line"]))] = (
                row["verdict"] == "right"
            )
    return verdicts


def sample(spots: Sequence[Spot], seed: int) -> list[Spot]:
    """A random draw in which a finding's chance does not depend on which others there are.

    So after a change to a rule, most of its sample has been read already.
    """
    shuffled = sorted(spots, key=lambda spot: sha256(f"{seed}\t{spot}".encode()).digest())
    return sorted(shuffled[:SAMPLE_SIZE])


def report_precision(findings: Mapping[str, Sequence[Found]], folder: Path, seed: int) -> bool:
    """Print the table and what needs reading, and say whether every rule meets the bar."""
    by_rule: defaultdict[str, dict[Spot, Found]] = defaultdict(dict)
    for release, founds in findings.items():
        for found in founds:
            by_rule[found.rule][Spot(release, found.location.path, found.location.line)] = found
    rows = []
    for rule, current in sorted(by_rule.items()):
        file = folder / f"{rule}.tsv"
        verdicts = read_verdicts(file) if file.exists() else {}
        rows.append(_assess(rule, current, verdicts, seed))
    print()
    print_table(["Rule", "Findings", "Read", "Right", "Precision", "To read", "Bar"], rows)
    return all(row[-1] == "met" for row in rows)


def report_stale(findings: Mapping[str, Sequence[Found]], files: Sequence[Path]) -> None:
    """Print the verdicts that match no finding any more, or are on code outside the corpus."""
    current = {
        (found.rule, Spot(release, found.location.path, found.location.line))
        for release, founds in findings.items()
        for found in founds
    }
    for file in files:
        for spot in read_verdicts(file):
            if spot.release in findings and (file.stem, spot) not in current:
                print(f"stale\t{file.stem}\t{spot}")
            elif spot.release not in RELEASES:
                print(f"outside\t{file.stem}\t{spot}")


def _assess(
    rule: str, current: Mapping[Spot, Found], verdicts: Mapping[Spot, bool], seed: int
) -> list[object]:
    unread = [spot for spot in sample(list(current), seed) if spot not in verdicts]
    for spot in unread:
        print(f"unread\t{rule}\t{spot}\t{current[spot].message}")
    read = [spot for spot in current if spot in verdicts]
    wrong = [spot for spot in read if not verdicts[spot]]
    if not read:
        return [rule, len(current), 0, 0, "", len(unread), "unread"]
    right = len(read) - len(wrong)
    is_met = right / len(read) >= BAR and all(current[spot].level != "error" for spot in wrong)
    precision = f"{right / len(read):.0%}"
    return [
        rule,
        len(current),
        len(read),
        right,
        precision,
        len(unread),
        "met" if is_met else "missed",
    ]
