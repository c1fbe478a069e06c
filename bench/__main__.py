"""The benchmark's command line."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from bench.compare import compare, tool_at
from bench.corpus import CHECKOUT, RELEASES, Corpus, Release
from bench.measuring import machine
from bench.no_crash import scan_everything
from bench.options import FOLDER, corpus_option
from bench.precision import report_precision, report_stale
from bench.recall import measure_recall
from bench.scanning import Found, Tool
from bench.speed import Speed
from bench.survey import survey
from bench.truth import compare_with_run_time
from bench.valid_calls import compare_with_signatures
from smellscan.engine.run.catalogue import rule_infos

_PARTS = {
    "scenarios": Speed.scenarios,
    "scaling": Speed.scaling,
    "peers": Speed.peers,
    "editor": Speed.editor,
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


def _rules_run(select: str | None, preview: bool) -> set[str]:
    rules = rule_infos()
    if not select:
        return {rule.name for rule in rules if preview or not rule.preview}
    wanted = {name.strip() for name in select.split(",")}
    if unknown := wanted - {name for rule in rules for name in (rule.name, rule.family)}:
        raise click.UsageError(f"there is no rule or family `{min(unknown)}`")
    return {rule.name for rule in rules if {rule.name, rule.family} & wanted}


def _findings(tool: Tool, corpus: Corpus, release: Release, rules: set[str]) -> list[Found]:
    """What the `tests` rules find in a release's source archive, and the others in its wheel."""
    families = {rule.name: rule.family for rule in rule_infos()}
    of_tests = {name for name in rules if families[name] == "tests"}
    others = {name for name in rules if families[name] not in ("tests", "change")}
    found = []
    for names, project in ((others, corpus.project), (of_tests, corpus.project_with_tests)):
        if names:
            report = tool.scan_or_fail(project(release), ["--select", ",".join(sorted(names))])
            found += [one for one in report.findings if one.rule in names]
    return found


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
@click.pass_obj
def speed(corpus: Corpus, release: str, runs: int, parts: Sequence[str]) -> None:
    """Time and memory by cache state, by size, beside other tools, and in the editor."""
    print(machine(), end="\n\n")
    measurements = Speed(corpus, corpus.project(RELEASES[release]), _scratch(), runs)
    for part in parts or _PARTS:
        _PARTS[part](measurements)


@bench.command("compare")
@click.argument("old")
@click.argument("new", required=False)
@releases_option
@select_option
@preview_option
@click.pass_obj
def compare_commits(
    corpus: Corpus,
    old: str,
    new: str | None,
    releases: Sequence[Release],
    select: str | None,
    preview: bool,
) -> None:
    """How findings differ between commits OLD and NEW (default: the working tree)."""
    tools = [tool_at(revision, _scratch()) for revision in (old, new)]
    compare(corpus, releases, tools, _rule_options(select, preview))


@bench.command("precision")
@releases_option
@select_option
@preview_option
@click.option("--seed", default=0, show_default=True, help="Chooses the samples.")
@click.pass_obj
def precision(
    corpus: Corpus, releases: Sequence[Release], select: str | None, preview: bool, seed: int
) -> None:
    """Precision by rule, with the verdicts that are stale or still to be made."""
    tool = Tool(corpus.folder / "cache")  # kept, since this is run again after each reading
    ran = _rules_run(select, preview)
    findings = {one.name: _findings(tool, corpus, one, ran) for one in releases}
    folder = CHECKOUT / "bench" / "verdicts"
    report_stale(findings, [file for file in sorted(folder.glob("*.tsv")) if file.stem in ran])
    sys.exit(not report_precision(findings, folder, seed))


@bench.command("recall")
@releases_option
@click.option("--seed", default=0, show_default=True, help="Chooses the faults.")
@click.pass_obj
def recall(corpus: Corpus, releases: Sequence[Release], seed: int) -> None:
    """The share of planted faults that is caught, beside other tools."""
    measure_recall(corpus, releases, _scratch(), seed)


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
