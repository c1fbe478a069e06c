"""Sets the interpreter up for analysis."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from smellscan.core.stack import deep_recursion

_GROWTH_BEFORE_COLLECTING = 1.5
_live_blocks: list[int] = []  # after the first scan since the last collection
# What the processes of a scan may add between them while checking: about 1.6 GB.
_BLOCKS_FOR_CHECKING = 22_000_000
_LEAST_BLOCKS_EACH = 5_000_000
_TASKS_BETWEEN_COUNTS = 32


class MemoryBudget:
    """Keeps one of `jobs` processes to its share of memory, however large the project."""

    def __init__(self, jobs: int, release: Callable[[], None]) -> None:
        self._release = release
        self._share = max(_BLOCKS_FOR_CHECKING // jobs, _LEAST_BLOCKS_EACH)
        self._limit = sys.getallocatedblocks() + self._share
        self._tasks = 0

    def after_task(self) -> None:
        """Release what is remembered, if that has outgrown the share."""
        self._tasks += 1
        if self._tasks % _TASKS_BETWEEN_COUNTS == 0 and sys.getallocatedblocks() > self._limit:
            self._release()
            # What stays must not leave too little to work in.
            self._limit = max(self._limit, sys.getallocatedblocks() + self._share // 2)


@contextmanager
def analysis_mode() -> Iterator[None]:
    """A deep stack, and no collector: nearly all that a scan makes lives until its end.

    A process that goes on scanning collects whenever its memory has grown by half.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    if _live_blocks and sys.getallocatedblocks() > _live_blocks[0] * _GROWTH_BEFORE_COLLECTING:
        gc.collect()
        _live_blocks.clear()
    try:
        with deep_recursion():
            yield
    finally:
        if not _live_blocks:
            _live_blocks.append(sys.getallocatedblocks())
        if was_collecting:
            if not gc.get_freeze_count():
                # Makes everything old, or the very next allocation would walk the whole model.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
