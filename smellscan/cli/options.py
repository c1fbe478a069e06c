"""The options that several commands share, and the scanner that they describe."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from smellscan.engine.scanner import Scanner

Command = TypeVar("Command", bound=Callable[..., Any])

ANY_PATH = click.Path(readable=False, path_type=Path)  # the engine words the errors


def _names(_context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    names = [name.strip() for value in values for name in value.split(",") if name.strip()]
    if values and not names:
        raise click.BadParameter("expected a rule or family name", param=option)
    return names


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def gate_options(command: Command) -> Command:
    """Which levels are shown, and which fail."""
    return _all_of(
        click.option(
            "--fail-on",
            type=click.Choice(("error", "warning", "note", "never")),
            help="Fail on findings at or above this level.  [default: warning]",
        ),
        click.option(
            "--min-level",
            type=click.Choice(("error", "warning", "note")),
            help="Hide the findings below this level; they fail nothing.  [default: note]",
        ),
    )(command)


def rule_options(command: Command) -> Command:
    """Which rules run, and which of their findings are already known."""
    names: dict[str, Any] = {"multiple": True, "metavar": "A,B", "callback": _names}
    return _all_of(
        click.option("--select", help="Run only these rules or families.", **names),
        click.option("--ignore", help="Leave out these rules or families.", **names),
        click.option("--preview", is_flag=True, help="Add the rules and findings in preview."),
        click.option("--deep", is_flag=True, help="Infer more in unannotated libraries; slower."),
        click.option(
            "--baseline",
            metavar="FILE",
            help="The file of known findings.  [default: .smellscan-baseline.json]",
        ),
    )(command)


def project_options(command: Command) -> Command:
    """How the project and its environment are read."""
    return _all_of(
        click.option(
            "--python",
            metavar="PATH",
            help="The interpreter or environment folder whose packages to check against.",
        ),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Report nothing here."),
        click.option("--config", type=ANY_PATH, metavar="FILE", help="Read settings from here."),
        click.option(
            "--jobs",
            type=click.IntRange(min=1),
            metavar="N",
            help="Worker processes.  [default: one a core, up to 8]",
        ),
        click.option("--no-cache", is_flag=True, help="Neither read nor write the caches."),
    )(command)


def or_current_folder(paths: Sequence[Path], root: Path) -> tuple[Path, ...]:
    """No PATH means `.`, which in the project's root is the whole project."""
    return tuple(paths) if paths or Path.cwd().resolve() == root else (Path(),)


def open_scanner(
    paths: Sequence[Path],
    *,
    config: Path | None = None,
    jobs: int | None = None,
    no_cache: bool = False,
    **settings: Any,
) -> "Scanner":
    """A scanner for the project that holds `paths`. Options that were not given change nothing."""
    from smellscan.engine.scanner import Scanner
    from smellscan.engine.sources.roots import find_root

    overrides = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in settings.items()
        if value
    }
    root = find_root(paths)
    return Scanner(root, config=config, overrides=overrides, jobs=jobs, use_cache=not no_cache)
