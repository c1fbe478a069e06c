"""The command line, and its smaller commands."""

from pathlib import Path
from typing import Any, Literal

import click

from smellscan.cli.check import check, report_trouble
from smellscan.cli.exit_codes import FAILED
from smellscan.cli.options import (
    ANY_PATH,
    gate_options,
    open_scanner,
    or_current_folder,
    project_options,
    rule_options,
)
from smellscan.cli.streams import notify, write_report
from smellscan.core.version import VERSION
from smellscan.core.wording import counted
from smellscan.report.inert import inert


@click.group(commands=[check], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="%(prog)s %(version)s")
def cli() -> None:
    """Finds the defects that coding agents leave behind in Python code.

    `smellscan PATH` is short for `smellscan check PATH`; see `smellscan check --help`.

    Exit 0: nothing at or above --fail-on. Exit 1: findings. Exit 2: a wrong call, wrong settings,
    no Python to check, or an internal failure.
    """


@cli.command(short_help="Record today's findings, so that scans show only new ones.")
@click.argument("paths", nargs=-1, type=ANY_PATH, metavar="[PATH]...")
@click.option("--prune", is_flag=True, help="Only drop the entries that no longer match a finding.")
@rule_options
@project_options
def baseline(paths: tuple[Path, ...], prune: bool, **options: Any) -> int:
    """Record the findings under PATH in .smellscan-baseline.json, which later scans pick up."""
    from smellscan.engine.cache.records import UNCHECKED_CODE

    scanner = open_scanner(paths, **options)
    update = scanner.write_baseline(or_current_folder(paths, scanner.root), prune=prune)
    for file in (update, *update.nested):
        changes = f"{file.added:,} added, {file.removed:,} removed"
        known = counted(file.entries, "known finding")
        write_report(f"{inert(str(file.path))}: {known} ({changes})\n")
    for gap in update.result.findings:
        if gap.rule == UNCHECKED_CODE:
            notify(f"{gap.message}; {gap.help}")
    report_trouble(update.result)
    return FAILED if update.result.failures else 0


@cli.command()
@click.argument("name", required=False)
def rule(name: str | None) -> None:
    """List the rules, or show the page of one."""
    from smellscan.cli.rule_pages import list_rules, show_page

    if name is None:
        list_rules()
    else:
        show_page(name)


@cli.command(short_help="Export the import or call graph.")
@click.argument("path", type=ANY_PATH, default=".")
@click.option(
    "--kind",
    type=click.Choice(("imports", "calls")),
    default="imports",
    help="Modules and their imports, or functions and their calls.  [default: imports]",
)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(("json", "dot", "mermaid")),
    default="json",
    help="[default: json]",
)
@click.option("--output", type=ANY_PATH, metavar="FILE", help="Write the graph here.")
@project_options
def graph(
    path: Path,
    kind: Literal["imports", "calls"],
    format_name: str,
    output: Path | None,
    **options: Any,
) -> None:
    """Export a graph of the project that holds PATH: the edges that start under PATH."""
    from smellscan.report.graph import render_graph, restricted

    scanner = open_scanner([path], **options)
    part = restricted(scanner.graph(kind), path.resolve().relative_to(scanner.root).as_posix())
    write_report(render_graph(part, format_name), output, utf8=True)


@cli.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # some editors add it
def server() -> int:
    """Run the language server on standard input and output."""
    from smellscan.lsp.server import serve

    return serve()


@cli.command(short_help="Give a coding agent feedback on its edits.")
@click.argument("agent", type=click.Choice(("claude", "codex", "gemini", "cursor")))
@gate_options
@rule_options
@project_options
def hook(agent: str, **options: Any) -> None:
    """Answer a coding agent's hook event, which is read from standard input.

    It reports what the conversation has added, committed or not.
    A failure of its own exits 1, which blocks no agent.
    """
    from smellscan.cli.hooks.run import run_hook

    run_hook(agent, options)
