"""A progress bar that appears only when a scan keeps someone waiting at a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from smellscan.cli.streams import is_terminal

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 1.0
_REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """What to tell of a scan's progress; None if nobody would see it."""
    if not is_terminal(sys.stderr):
        yield None
        return
    bar = _Bar()
    try:
        yield bar.update
    finally:
        bar.erase()


class _Bar:
    def __init__(self) -> None:
        self._next_draw = time.monotonic() + _DELAY_SECONDS
        self._progress: Progress | None = None

    def update(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() < self._next_draw:
            return
        self._progress = self._progress or _start()
        task = self._progress.task_ids[0]
        self._progress.update(task, description=stage, completed=done, total=total, refresh=True)
        self._next_draw = time.monotonic() + _REDRAW_SECONDS

    def erase(self) -> None:
        if self._progress:
            self._progress.stop()


def _start() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    progress = Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,  # a drawing thread would make it unsafe to fork workers
        redirect_stdout=False,
        redirect_stderr=False,
    )
    progress.add_task("")
    progress.start()
    return progress
