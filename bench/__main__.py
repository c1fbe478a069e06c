"""The benchmark's command line."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from bench.compare import compare_defects, compare_findings, tool_at
from bench.corpus import CHECKOUT, RELEASES, Corpus, Release
from bench.defects import keeping_unread, read_sets, score_set
from bench.field_tables import HELD_OUT, TABLES, Rename, read_table
from bench.measuring import machine
from bench.no_crash import scan_everything
from bench.options import FOLDER, corpus_option
from bench.precision import (
    Spot,
    by_spot,
    read_verdicts,
    report_precision,
    report_regressions,
    report_unread,
    revisions,
    scan_whole,
)
from bench.recall import PEERS, measure_recall
from bench.renames import measure_renames
from bench.repositories import Field
from bench.scanning import Found, Tool
from bench.speed import SALESAGENT, Speed
from bench.survey import survey
from bench.truth import compare_with_run_time
from bench.valid_calls import compare_with_signatures
from smellscan.engine.run.catalogue import rule_infos

_PARTS = {
    "scenarios": Speed.scenarios,
    "scaling": Speed.scaling,
    "peers": Speed.peers,
    "editor": Speed.editor,
    "editor-memory": Speed.editor_memory,
}


releases_option = click.option(
    "--release",
    "releases",
    multiple=True,
    type=click.Choice(list(RELEASES)),
    metavar="NAME",
    callback=lambda _context, _option, names: [RELEASES[name] for name in names or RELEASES],
    help="Only this release; may be repeated.",
)
select_option = click.option("--select", metavar="A,B", help="Only these rules or families.")
preview_option = click.option("--preview", is_flag=True, help="Also the rules in preview.")
clones_option = click.option(
    "--clones",
    type=FOLDER,
    required=True,
    help="Holds a git directory OWNER+NAME/repo for each repository.",
)
tables_option = click.option(
    "--tables", type=FOLDER, default=TABLES, help="The tables and pins.  [default: bench/field]"
)
sets_option = click.option(
    "--set",
    "set_names",
    multiple=True,
    metavar="NAME",
    help="Only this set of defects; may be repeated.  [default: all but held-out]",
)


def _pattern(_context: click.Context, _option: click.Parameter, text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise click.BadParameter(str(error)) from None


only_option = click.option(
    "--only",
    default="",
    metavar="REGEX",
    callback=_pattern,
    help="Only the repositories, or the kinds of defect, that match.",
)


@click.group()
@corpus_option
@click.option(
    "--libraries",
    type=FOLDER,
    default=CHECKOUT / ".venv" / "libraries",
    help="The environment of the agent-written releases.  [default: .venv/libraries]",
)
@click.pass_context
def bench(context: click.Context, corpus: Path, libraries: Path) -> None:
    """Measure smellscan on real code."""
    if corpus.is_relative_to(CHECKOUT):
        raise click.UsageError("keep the corpus outside the checkout")
    if not libraries.is_dir():
        raise click.UsageError(f"there is no environment at {libraries}; run `make setup`")
    context.obj = Corpus(corpus, libraries)


def _scratch() -> Path:
    folder = tempfile.TemporaryDirectory(prefix="smellscan-bench-")
    return Path(click.get_current_context().with_resource(folder))


def _rule_options(select: str | None, preview: bool) -> list[str]:
    return (["--select", select] if select else []) + (["--preview"] if preview else [])


def _as_by_default(select: str) -> list[str]:
    """Selects default rules by family, since naming one also brings its preview findings."""
    wanted = _selected_rules(select)
    named = {name.strip() for name in select.split(",")}
    rules = rule_infos()
    families = {rule.family for rule in rules if rule.name in wanted and not rule.preview}
    previews = {rule.name for rule in rules if rule.name in named and rule.preview}
    others = {rule.name for rule in rules if rule.family in families} - wanted
    ignore = ["--ignore", ",".join(sorted(others))] if others else []
    return ["--select", ",".join(sorted(families | previews)), *ignore]


def _selected_rules(select: str) -> set[str]:
    rules = rule_infos()
    wanted = {name.strip() for name in select.split(",")}
    if unknown := wanted - {name for rule in rules for name in (rule.name, rule.family)}:
        raise click.UsageError(f"there is no rule or family `{min(unknown)}`")
    return {rule.name for rule in rules if {rule.name, rule.family} & wanted}


def _working_tree(corpus: Corpus) -> Tool:
    return Tool(corpus.folder / "cache")


def _field(corpus: Corpus, tables: Path, clones: Path, repos: Sequence[str]) -> Field:
    if not repos:
        raise click.UsageError(f"no row of the tables in {tables} matches")
    field = Field(corpus, tables, clones)
    field.require(repos)
    return field


@bench.command("scan")
@releases_option
@select_option
@preview_option
@click.pass_obj
def scan(corpus: Corpus, releases: Sequence[Release], select: str | None, preview: bool) -> None:
    """Findings by release and by rule, and time in floors."""
    sys.exit(not survey(corpus, releases, Tool(_scratch()), _rule_options(select, preview)))


@bench.command("speed")
@click.option(
    "--release",
    type=click.Choice(list(RELEASES)),
    metavar="NAME",
    default="gitflow-analytics",
    show_default=True,
)
@click.option("--runs", type=click.IntRange(min=1), default=5, show_default=True)
@click.option("--part", "parts", multiple=True, type=click.Choice(list(_PARTS)), help="Only this.")
@click.option("--clones", type=FOLDER, help="As for `defects`. Adds the scan of salesagent.")
@click.pass_obj
def speed(
    corpus: Corpus, release: str, runs: int, parts: Sequence[str], clones: Path | None
) -> None:
    """Time and memory by cache state, by size, beside other tools, and in the editor."""
    field = _field(corpus, TABLES, clones, [SALESAGENT.repo]) if clones else None
    print(machine(), end="\n\n")
    measurements = Speed(corpus, corpus.project(RELEASES[release]), _scratch(), runs, field)
    for part in parts or _PARTS:
        _PARTS[part](measurements)


@bench.command("defects")
@clones_option
@sets_option
@only_option
@tables_option
@click.pass_obj
def defects(
    corpus: Corpus, clones: Path, set_names: Sequence[str], only: str, tables: Path
) -> None:
    """Real defects found, beside ty."""
    sets = read_sets(tables, set_names, only)
    field = _field(corpus, tables, clones, [row.repo for rows in sets.values() for row in rows])
    tool = _working_tree(corpus)
    for name, rows in sets.items():
        with keeping_unread(name):
            score_set(field, tool, name, rows)


@bench.command("precision")
@clones_option
@only_option
@select_option
@preview_option
@click.option(
    "--sample",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="How many unread warnings and notes to print for each rule.",
)
@click.option("--seed", default=0, show_default=True, help="Chooses the samples.")
@tables_option
@click.pass_obj
def precision(
    corpus: Corpus,
    clones: Path,
    only: str,
    select: str | None,
    preview: bool,
    sample: int,
    seed: int,
    tables: Path,
) -> None:
    """Precision on whole repositories. Fails if a right finding is lost or a false error shown."""
    verdicts = read_verdicts(tables, only)
    field = _field(corpus, tables, clones, [spot.repo for spot in verdicts])
    read = revisions(verdicts)
    if select:
        rules = _selected_rules(select)
        verdicts = {spot: row for spot, row in verdicts.items() if spot.rule in rules}
    tool = _working_tree(corpus)
    options = _as_by_default(select) if select and not preview else _rule_options(select, preview)
    findings: dict[Spot, Found] = {}
    for revision in read:
        findings |= by_spot(revision, scan_whole(field, tool, revision, options))
    report_unread(findings, verdicts, sample, seed)
    report_precision(findings, verdicts)
    missing = {at: row for at, row in verdicts.items() if row.verdict == "right"}
    missing = {at: row for at, row in missing.items() if at not in findings}
    in_preview: set[Spot] = set()
    for revision in revisions(missing):
        in_preview |= by_spot(revision, scan_whole(field, tool, revision, ["--preview"])).keys()
    sys.exit(not report_regressions(findings, verdicts, in_preview))


@bench.command("compare")
@click.argument("old")
@click.argument("new", required=False)
@clones_option
@sets_option
@only_option
@select_option
@preview_option
@tables_option
@click.pass_obj
def compare_commits(
    corpus: Corpus,
    old: str,
    new: str | None,
    clones: Path,
    set_names: Sequence[str],
    only: str,
    select: str | None,
    preview: bool,
    tables: Path,
) -> None:
    """Defects and findings lost and gained from commit OLD to NEW (default: the working tree)."""
    sets, verdicts = read_sets(tables, set_names, only), read_verdicts(tables, only)
    if HELD_OUT in sets and select:
        raise click.UsageError("--select would show what the held-out set holds")
    repos = [row.repo for rows in sets.values() for row in rows]
    repos += [spot.repo for spot in verdicts]
    field = _field(corpus, tables, clones, repos)
    tools = [tool_at(old, _scratch()), tool_at(new, _scratch()) if new else _working_tree(corpus)]
    rules = _selected_rules(select) if select else None
    for name, rows in sets.items():
        if chosen := [row for row in rows if rules is None or rules & set(row.rules.split(","))]:
            with keeping_unread(name):
                compare_defects(field, tools, name, chosen)
    if verdicts:
        compare_findings(field, tools, verdicts, _rule_options(select, preview))


@bench.command("recall")
@releases_option
@click.option(
    "--tool",
    "peers",
    multiple=True,
    type=click.Choice(list(PEERS)),
    help="Also this checker; may be repeated.",
)
@click.option("--seed", default=0, show_default=True, help="Chooses the faults.")
@click.pass_obj
def recall(corpus: Corpus, releases: Sequence[Release], peers: Sequence[str], seed: int) -> None:
    """The share of planted faults that is caught."""
    measure_recall(corpus, releases, peers, _scratch(), seed)


@bench.command("renames")
@clones_option
@click.option("--draw", default="first", show_default=True, help="Which rows of the table.")
@only_option
@tables_option
@click.pass_obj
def renames(corpus: Corpus, clones: Path, draw: str, only: str, tables: Path) -> None:
    """The share of the uses of a renamed field, method, route or template that is reported."""
    drawn = (row for row in read_table(tables / "renames.tsv", Rename) if row.draw == draw)
    rows = [row for row in drawn if re.search(only, row.repo) or re.search(only, row.kind)]
    field = _field(corpus, tables, clones, [row.repo for row in rows])
    measure_renames(field, _working_tree(corpus), rows, _scratch())


@bench.command("truth")
@click.argument("packages", nargs=-1, metavar="[PACKAGE]...")
@click.pass_obj
def truth(corpus: Corpus, packages: Sequence[str]) -> None:
    """Import each installed package, or only those named, and look for a false "absent"."""
    sys.exit(bool(compare_with_run_time(corpus.libraries, packages)))


@bench.command("valid-calls")
@click.argument("packages", nargs=-1)
@click.pass_obj
def valid_calls(corpus: Corpus, packages: Sequence[str]) -> None:
    """Calls that real signatures accept and `bad-call` refuses, in all packages or in PACKAGES."""
    compare_with_signatures(corpus.libraries, packages)


@bench.command("no-crash")
@click.argument("names", nargs=-1)
@click.pass_obj
def no_crash(corpus: Corpus, names: Sequence[str]) -> None:
    """Scan `stdlib` and each installed package, or only NAMES, with every rule."""
    sys.exit(not scan_everything(corpus.libraries, names, _scratch()))


if __name__ == "__main__":
    try:
        bench()
    except subprocess.CalledProcessError as error:  # pip or git has said why
        sys.exit(f"Error: {error}")
