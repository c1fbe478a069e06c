"""How the corpus findings differ between two versions of smellscan."""

import io
import subprocess
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bench.corpus import CHECKOUT, Corpus, Release
from bench.scanning import Found, Tool
from bench.tables import print_table


def tool_at(revision: str | None, scratch: Path) -> Tool:
    """smellscan as of a commit; with None, as in the working tree."""
    if revision is None:
        return Tool(scratch / "cache")
    archive = ["git", "archive", "--format=zip", "--end-of-options", revision, "smellscan", "rules"]
    content = subprocess.run(archive, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True).stdout
    zipfile.ZipFile(io.BytesIO(content)).extractall(scratch / "source")
    return Tool(scratch / "cache", scratch / "source")


def compare(
    corpus: Corpus, releases: Sequence[Release], tools: Sequence[Tool], options: Sequence[str]
) -> None:
    """Print each finding that went (-), came (+) or is worded anew (~), then the totals."""
    totals: Counter[tuple[str, str]] = Counter()
    for release in releases:
        project = corpus.project(release)
        old, new = (tool.scan_or_fail(project, options).findings for tool in tools)
        for found, sign in differences(old, new):
            print(f"{sign} {release.name} {found}", flush=True)
            totals[found.rule, sign] += 1
    if not totals:
        print("No differences.")
        return
    print()
    rules = sorted({rule for rule, _ in totals})
    rows = [[rule, *(totals[rule, sign] for sign in "-+~")] for rule in rules]
    print_table(["Rule", "Gone", "New", "Reworded"], rows)


def differences(old: Sequence[Found], new: Sequence[Found]) -> list[tuple[Found, str]]:
    """Each finding that differs, with its sign."""
    gone = sorted(set(old) - set(new))
    changes = []
    for found in sorted(set(new) - set(old)):
        spot = (found.location, found.rule, found.level)
        earlier = next((one for one in gone if (one.location, one.rule, one.level) == spot), None)
        if earlier:
            gone.remove(earlier)
        changes.append((found, "~" if earlier else "+"))
    return sorted([*changes, *((found, "-") for found in gone)])
