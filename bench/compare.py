"""How the findings and the defects found differ between two versions of smellscan."""

import io
import subprocess
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from bench.corpus import CHECKOUT
from bench.defects import is_found, scan_defect
from bench.field_tables import HELD_OUT, Defect, Verdict
from bench.precision import Spot, revisions, scan_whole, spot_of
from bench.repositories import Field
from bench.scanning import Found, Tool
from bench.tables import print_table


def tool_at(revision: str, scratch: Path) -> Tool:
    """smellscan as of a commit."""
    archive = ["git", "archive", "--format=zip", "--end-of-options", revision, "smellscan", "rules"]
    content = subprocess.run(archive, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True).stdout
    zipfile.ZipFile(io.BytesIO(content)).extractall(scratch / "source")
    return Tool(scratch / "cache", scratch / "source")


def compare_defects(
    field: Field, tools: Sequence[Tool], name: str, defects: Sequence[Defect]
) -> None:
    """Print each defect of a set that was lost or gained, then the totals."""
    outcomes: Counter[tuple[bool, bool]] = Counter()
    for defect in defects:
        old, new = (is_found(defect, scan_defect(field, tool, defect)) for tool in tools)
        outcomes[old, new] += 1
        if old != new and name != HELD_OUT:
            print(f"{'gained' if new else 'lost'} {defect}", flush=True)
    kept, lost, gained = outcomes[True, True], outcomes[True, False], outcomes[False, True]
    print(
        f"{name}: {kept + lost} -> {kept + gained} of {len(defects)} defects found; "
        f"{lost} lost, {gained} gained\n"
    )


def compare_findings(
    field: Field, tools: Sequence[Tool], verdicts: Mapping[Spot, Verdict], options: Sequence[str]
) -> None:
    """Print each finding that went (-), came (+) or is worded anew (~), then the totals."""
    totals: Counter[tuple[str, str]] = Counter()
    for revision in revisions(verdicts):
        old, new = (scan_whole(field, tool, revision, options) for tool in tools)
        for found, sign in differences(old, new):
            row = verdicts.get(spot_of(revision, found))
            print(
                f"{sign} {revision.repo} {found} [{row.verdict if row else 'unread'}]", flush=True
            )
            totals[found.rule, sign] += 1
    if not totals:
        print("No findings differ.")
        return
    print()
    rules = sorted({rule for rule, _ in totals})
    rows = [[rule, *(totals[rule, sign] for sign in "-+~")] for rule in rules]
    print_table(["Rule", "Gone", "New", "Reworded"], rows)


def differences(old: Sequence[Found], new: Sequence[Found]) -> list[tuple[Found, str]]:
    """Each finding that differs, with its sign. Traces are not compared."""
    old, new = ([msgspec.structs.replace(found, trace=()) for found in side] for side in (old, new))
    gone = sorted(set(old) - set(new))
    changes = []
    for found in sorted(set(new) - set(old)):
        spot = (found.location, found.rule, found.level)
        earlier = next((one for one in gone if (one.location, one.rule, one.level) == spot), None)
        if earlier:
            gone.remove(earlier)
        changes.append((found, "~" if earlier else "+"))
    return sorted([*changes, *((found, "-") for found in gone)])
