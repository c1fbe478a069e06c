"""Runs the change rules across consecutive releases, and over this repository's commits.

Source archives are downloaded and unpacked, never built or run.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import click
import msgspec

from bench.archives import unpack_archive
from bench.corpus import CHECKOUT, Project
from bench.field_tables import Revision, Verdict, read_table
from bench.options import corpus_option
from bench.precision import Spot, by_spot, report_precision, report_unread
from bench.scanning import Found, Tool

# Projects whose source archives hold their tests.
SERIES = {
    "flask": ("2.0.0", "2.1.0", "2.2.0", "2.3.0", "3.0.0", "3.1.0"),
    "click": ("7.1.2", "8.0.0", "8.1.0", "8.1.8", "8.2.0", "8.3.0"),
    "requests": ("2.26.0", "2.27.0", "2.28.0", "2.29.0", "2.31.0", "2.32.3"),
    "httpx": ("0.26.0", "0.27.0", "0.28.0"),
    "jinja2": ("2.11.3", "3.0.0", "3.1.0", "3.1.6"),
    "werkzeug": ("2.0.0", "2.1.0", "2.2.0", "2.3.0", "3.0.0", "3.1.0"),
    "starlette": ("0.27.0", "0.32.0", "0.36.0", "0.40.0"),
    "urllib3": ("2.0.7", "2.1.0", "2.2.0", "2.3.0"),
}
OWN = "smellscan"
_SAMPLE_SIZE = 30


class _Reading(msgspec.Struct):
    """A row of bench/verdicts/history/RULE.tsv."""

    release: Annotated[str, msgspec.Meta(pattern=r"^\S+ \S+$")]
    path: str
    line: int
    verdict: Literal["right", "wrong"]
    reason: str


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*SERIES, OWN]), metavar="[NAME]...")
@corpus_option
@click.option("--commits", default="HEAD", metavar="RANGE", help="Which commits of smellscan.")
def history(names: Sequence[str], corpus: Path, commits: str) -> None:
    """Precision of the change rules on the history of some projects (default: all the releases)."""
    tool = Tool(corpus / "cache")
    findings: dict[Spot, Found] = {}
    with tempfile.TemporaryDirectory(prefix="smellscan-history-") as scratch:
        for name in names or SERIES:
            folder = Path(scratch, name)
            steps = _commits(commits, folder) if name == OWN else _releases(name, corpus, folder)
            for version in steps:
                project = Project(folder, CHECKOUT / ".venv" / "libraries")
                report = tool.scan_or_fail(project, ["--select", "change", "--diff", "HEAD~"])
                findings |= by_spot(Revision(name, version), report.findings)
                print(f"{name} {version}: {len(report.findings)} findings", file=sys.stderr)
    verdicts = dict(_verdicts())
    report_unread(findings, verdicts, _SAMPLE_SIZE, seed=0)
    sys.exit(not report_precision(findings, verdicts))


def _verdicts() -> Iterator[tuple[Spot, Verdict]]:
    for file in sorted((CHECKOUT / "bench" / "verdicts" / "history").glob("*.tsv")):
        for row in read_table(file, _Reading):
            name, version = row.release.split()
            verdict: Literal["right", "false"] = "right" if row.verdict == "right" else "false"
            yield (
                Spot(name, version, file.stem, row.path, row.line),
                Verdict(
                    name, version, file.stem, "warning", row.path, row.line, verdict, row.reason
                ),
            )


def _releases(name: str, corpus: Path, repository: Path) -> Iterator[str]:
    """Commit one release after another. Yields each that has a predecessor."""
    _git(repository.parent, "init", "--quiet", str(repository))
    for position, version in enumerate(SERIES[name]):
        _git(repository, "rm", "-r", "--quiet", "--ignore-unmatch", ".")
        shutil.copytree(_source(name, version, corpus), repository, dirs_exist_ok=True)
        _git(repository, "add", "--all", "--force")
        _git(repository, "commit", "--quiet", "--no-verify", "--message", version)
        if position:
            yield version


def _commits(revisions: str, repository: Path) -> Iterator[str]:
    """Check out, in a clone, each commit that edits or removes a file."""
    _git(CHECKOUT, "clone", "--quiet", ".", str(repository))
    listing = ["--reverse", "--min-parents=1", "--diff-filter=MDR", "--format=%H", revisions]
    for commit in _git(CHECKOUT, "log", "--no-patch", *listing).split():
        _git(repository, "checkout", "--quiet", commit)
        yield commit[:7]


def _source(name: str, version: str, corpus: Path) -> Path:
    """A release's unpacked source archive, fetched if it is not there yet."""
    target = corpus / "history" / f"{name}-{version}"
    if not target.is_dir():
        unpack_archive(name, version, target)
    return target


def _git(folder: Path, *arguments: str) -> str:
    settings = ["user.name=bench", "user.email=bench@example.com", "commit.gpgsign=false"]
    command = ["git", *(word for one in settings for word in ("-c", one)), *arguments]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    history()
