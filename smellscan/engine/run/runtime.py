"""Sets the interpreter up for analysis."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from smellscan.core.stack import deep_recursion

if TYPE_CHECKING:
    from smellscan.program.store.tracking import Tracker

_GROWTH_BEFORE_COLLECTING = 1.2
_LARGE_BLOCK = 16 * 1024 * 1024
_live_blocks: list[int] = []  # after the first scan since the last collection
_ANSWERS_WORTH_COLLECTING = 10_000
_models: WeakValueDictionary[str, Tracker] = WeakValueDictionary()


@contextmanager
def analysis_mode() -> Iterator[None]:
    """A deep stack, and no collector: nearly all that a scan makes lives until its end.

    A process that goes on scanning collects whenever its memory has grown by a fifth.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    _keep_freed_memory()
    _collect_if_grown()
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


def get_ready() -> None:
    """Do between scans what would otherwise come before the next one's first findings."""
    for tracker in list(_models.values()):
        tracker.forget(0)  # drops nothing, but sorts the new answers by what they consulted
    _collect_if_grown()


def _collect_if_grown() -> None:
    if _live_blocks and sys.getallocatedblocks() > _live_blocks[0] * _GROWTH_BEFORE_COLLECTING:
        gc.collect()
        _live_blocks.clear()


def make_room_for(name: str, tracker: Tracker) -> None:
    """Free the model that a new one replaces before that grows, or the process would double."""
    if len(_models.get(name, tracker).answers) > _ANSWERS_WORTH_COLLECTING:
        gc.collect()
        _live_blocks.clear()
    _models[name] = tracker


@cache  # a second block would come from the heap, and be zeroed byte by byte
def _keep_freed_memory() -> None:
    """Stop glibc from returning the parser's memory after each file, only to fault it in again.

    It keeps up to twice the largest block that was ever freed: see M_MMAP_THRESHOLD in mallopt(3).
    """
    if sys.platform == "linux":
        bytes(_LARGE_BLOCK)  # never touched, so never resident
