"""`smellscan check`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from smellscan.cli.exit_codes import FAILED
from smellscan.cli.options import (
    ANY_PATH,
    fail_on_option,
    open_scanner,
    project_options,
    rule_options,
)
from smellscan.cli.output_guard import check_output
from smellscan.cli.progress import progress_bar
from smellscan.cli.streams import is_terminal, notify, wants_colour, write_aside, write_report
from smellscan.core.errors import UsageError
from smellscan.core.result import ScanResult
from smellscan.report.display import display_in_folder, display_in_repository
from smellscan.report.formats import HOSTED_FORMATS, render
from smellscan.report.inert import inert
from smellscan.report.wording import summary

if TYPE_CHECKING:
    from smellscan.engine.scanner import Scanner
    from smellscan.fixes.project import FixOutcome

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "html", "agent")


@click.command(short_help="Scan a project. This is the default command.")
@click.argument("paths", nargs=-1, type=ANY_PATH, metavar="[PATH]...")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS),
    default="text",
    help="The kind of report.  [default: text]",
)
@click.option("--output", type=ANY_PATH, metavar="FILE", help="Write the report here.")
@fail_on_option
@click.option(
    "--diff", metavar="REV", help="Report only what is new since the merge base with REV."
)
@rule_options
@click.option("--fix", is_flag=True, help="Apply the fixes that keep behaviour.")
@click.option("--unsafe-fixes", is_flag=True, help="Apply every fix; review the result.")
@click.option("--dry-run", is_flag=True, help="Print the fixes as a diff, and change nothing.")
@click.option(
    "--verify", is_flag=True, help="Run each finding's reproduction. This imports installed code."
)
@project_options
@click.option("--stats", is_flag=True, help="Show how much was checked, and why not the rest.")
def check(
    paths: tuple[Path, ...],
    format_name: str,
    output: Path | None,
    diff: str | None,
    fix: bool,
    unsafe_fixes: bool,
    dry_run: bool,
    verify: bool,
    stats: bool,
    **options: Any,
) -> int:
    """Scan the project that holds PATH (default: the current folder), and report on PATH."""
    if dry_run and format_name != "text":
        raise UsageError("--dry-run prints a diff, so it takes no --format")
    scanner = open_scanner(paths, **options)
    if not paths and Path.cwd().resolve() != scanner.root:
        paths = (Path(),)
    if output:
        check_output(output, scanner.root, (*paths, options["config"], scanner.settings.baseline))
    request = {"paths": paths, "verify": verify, "stats": stats, **_what_is_new(diff)}
    request["import_graph"] = format_name == "html"
    fix_failed = False
    if fix or unsafe_fixes or dry_run:
        from smellscan.fixes.project import fix_project

        request = _on_disk(scanner, request)
        outcome = fix_project(
            lambda unsaved: _scan(scanner, request | {"unsaved": unsaved}),
            unsafe=unsafe_fixes,
            dry_run=dry_run,
        )
        result, fix_failed = outcome.result, outcome.has_failed
        for notice in outcome.notices:
            notify(notice)
    else:
        result = _scan(scanner, request)

    if dry_run:
        _report_changes(outcome, output)
    else:
        _report(result, format_name, output, stats)
    if result.failures or fix_failed:
        return FAILED
    return int(result.has_findings_at(scanner.settings.fail_on))


def report_trouble(result: ScanResult) -> None:
    """A scan's notices and internal failures, on standard error."""
    for notice in result.notices:
        notify(notice)
    for failure in result.failures:
        cause, *traceback = failure.split("\n")
        notify(f"internal error: {cause}")
        write_aside("".join(inert(line) + "\n" for line in traceback))


def _scan(scanner: "Scanner", request: dict[str, Any]) -> ScanResult:
    from smellscan.engine.request import Request

    with progress_bar() as progress:
        return scanner.scan(Request(progress=progress, **request))


def _what_is_new(diff: str | None) -> dict[str, Any]:
    """Under pre-commit, only what the commit or the push brings may block it."""
    if diff is not None or os.environ.get("PRE_COMMIT") != "1":
        return {"diff": diff}
    if since := os.environ.get("PRE_COMMIT_FROM_REF"):
        return {"diff": since}
    return {"staged": True}


def _on_disk(scanner: "Scanner", request: dict[str, Any]) -> dict[str, Any]:
    """Fixes go to the working tree, not the index: scan there the files that block the commit."""
    from smellscan.engine.sources.git import has_staged_changes, head_commit

    if not request.get("staged") or not has_staged_changes(scanner.root):
        return request
    files = {scanner.root / one.location.path for one in _scan(scanner, request).findings}
    if not files:
        return request
    return request | {
        "staged": False,
        "diff": head_commit(scanner.root),
        "paths": (*sorted(files),),
    }


def _report_changes(outcome: "FixOutcome", output: Path | None) -> None:
    from smellscan.fixes.patch import unified_diff

    display = display_in_repository(outcome.result.root)
    changes = sorted(outcome.changes.items())
    patch = b"".join(unified_diff(display.path(path), *contents) for path, contents in changes)
    if output is None and is_terminal(sys.stdout):
        lines = (line.decode(errors="replace") for line in patch.splitlines())
        write_report("".join(inert(line) + "\n" for line in lines))
    else:
        write_report(patch, output)
    write_aside(summary(outcome.result) + "\n")
    report_trouble(outcome.result)


def _report(result: ScanResult, format_name: str, output: Path | None, stats: bool) -> None:
    if format_name in HOSTED_FORMATS:
        display = display_in_repository(result.root)
    else:
        display = display_in_folder(result.root, Path.cwd())
    display = display._replace(colour=output is None and wants_colour(), notify=notify)
    write_report(render(format_name, result, display), output, utf8=format_name == "html")
    if output or format_name == "concise":
        write_aside(summary(result) + "\n")
    if stats:
        from smellscan.report.stats import render_stats

        write_aside(render_stats(result))
    report_trouble(result)  # last, where a long report cannot bury it
