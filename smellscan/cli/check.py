"""`smellscan check`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from smellscan.cli.exit_codes import FAILED
from smellscan.cli.options import (
    ANY_PATH,
    gate_options,
    open_scanner,
    or_current_folder,
    project_options,
    rule_options,
)
from smellscan.cli.output_guard import check_output
from smellscan.cli.progress import progress_bar
from smellscan.cli.streams import is_terminal, notify, wants_colour, write_aside, write_report
from smellscan.core.errors import UsageError
from smellscan.core.result import ScanResult
from smellscan.core.secrets import masked
from smellscan.report.display import display_in_folder, display_in_repository
from smellscan.report.formats import HOSTED_FORMATS, render
from smellscan.report.inert import inert
from smellscan.report.wording import summary

if TYPE_CHECKING:
    from smellscan.engine.scanner import Scanner
    from smellscan.fixes.project import FixOutcome

FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "markdown", "html", "agent")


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
@gate_options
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
@click.option("--listed-files", is_flag=True, hidden=True)  # pre-commit's, which are no PATH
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
    listed_files: bool,
    **options: Any,
) -> int:
    """Scan the project that holds PATH (default: the current folder), and report on PATH."""
    if dry_run and format_name != "text":
        raise UsageError("--dry-run prints a diff, so it takes no --format")
    listed = [path for path in paths if listed_files and not path.is_dir()]
    paths = tuple(path for path in paths if path not in listed)
    scanner = open_scanner(paths, **options)
    paths = or_current_folder(paths, scanner.root)
    if output:
        check_output(output, scanner.root, (*paths, options["config"], scanner.settings.baseline))
    request: dict[str, Any] = {"paths": paths, "verify": verify, "stats": stats, "diff": diff}
    request["import_graph"] = format_name == "html"
    if diff is None and os.environ.get("PRE_COMMIT") == "1":
        from smellscan.cli.pre_commit import what_to_scan

        request |= what_to_scan(scanner.root, listed)
    outcome, fix_failed = None, False
    if (fix or unsafe_fixes or dry_run) and (fixable := _fixable(scanner, request)):
        from smellscan.fixes.project import fix_project

        outcome = fix_project(
            lambda unsaved: _scan(scanner, fixable | {"unsaved": unsaved}),
            unsafe=unsafe_fixes,
            dry_run=dry_run,
        )
        result, fix_failed = outcome.result, outcome.has_failed
        for notice in outcome.notices:
            notify(notice)
    else:
        result = _scan(scanner, request)

    if dry_run and outcome:
        _report_changes(outcome, output)
    else:
        _report(result, format_name, output, stats)
    scanner.secrets.save()
    if result.failures or fix_failed:
        return FAILED
    return int(any(map(result.is_failing, result.findings)))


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


def _fixable(scanner: "Scanner", request: dict[str, Any]) -> dict[str, Any] | None:
    """Fixes go to the working tree: scan there the files that block what git holds."""
    if not (request.get("staged") or request.get("commit")):
        return request
    from smellscan.cli.pre_commit import on_disk

    files = {scanner.root / finding.location.path for finding in _scan(scanner, request).findings}
    if not files or not all(map(os.path.lexists, files)):
        return None
    return on_disk(scanner.root, request | {"paths": (*sorted(files),)})


def _report_changes(outcome: "FixOutcome", output: Path | None) -> None:
    from smellscan.fixes.patch import unified_diff
    from smellscan.fixes.text import CannotFix

    display = display_in_repository(outcome.result.root)
    diffs = []
    for path, contents in sorted(outcome.changes.items()):
        try:
            diffs.append(unified_diff(display.path(path), *contents))
        except CannotFix as error:
            notify(f"{path}: would be fixed, but is left out of the diff: {error}")
    patch = b"".join(diffs)
    if output is None and is_terminal(sys.stdout):
        lines = masked(b"\n".join(patch.splitlines()).decode(errors="replace")).split("\n")
        write_report("".join(inert(line) + "\n" for line in lines if line))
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
    write_report(
        render(format_name, result, display), output, utf8=format_name in ("html", "markdown")
    )
    if output or format_name == "concise":
        write_aside(summary(result) + "\n")
    if stats:
        from smellscan.report.stats import render_stats

        write_aside(render_stats(result))
    report_trouble(result)  # last, where a long report cannot bury it
