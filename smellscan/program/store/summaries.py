"""Queries at which a change stops if the answer comes out the same."""

from collections.abc import Callable
from functools import wraps
from hashlib import blake2b
from importlib import import_module
from typing import Any, TypeVar, cast

import msgspec

from smellscan.program.store.masks import (
    ASPECTS,
    OUT_OF_STEPS,
    Mask,
    file_mask,
    packed,
    summary_mask,
)
from smellscan.program.store.tracking import Tracked, query

Function = TypeVar("Function", bound=Callable[..., Any])
_BY_NAME: dict[tuple[str, str], Callable[..., object]] = {}


def summary(compute: Function) -> Function:
    """`query`, for plain data about one file that most edits of it leave as it is.

    Its arguments are the program, the path and perhaps more strings. Its users do not depend on
    what it consulted. The engine keeps that, and a digest of the answer; after a change it asks
    again, and redoes the users only if the digest differs. So the answer holds no scope and no
    `Id`, and asking for it never leads back to it.
    """
    name = compute.__module__, compute.__name__

    def work_out(owner: Tracked, path: str, *more: str) -> object:
        tracker, key = owner.tracker, "\0".join((path, *name, *more))
        with tracker.recording() as inner:
            answer = compute(owner, path, *more)
        gave_up = inner.mask & OUT_OF_STEPS
        data = msgspec.msgpack.encode([answer, gave_up], order="deterministic")
        # Any edit of its own file makes it stale, so most need no mask.
        mask = packed(inner.mask) if inner.mask & ~(ASPECTS | file_mask(path)) else b""
        tracker.summaries[key] = blake2b(data, digest_size=12).digest(), mask
        tracker.consult(users_mask(key) | gave_up)
        return answer

    _BY_NAME[name] = work_out
    return cast("Function", wraps(compute)(query(on_cycle=None)(work_out)))


def path_of(key: str) -> str:
    """The file that a key of `Tracker.summaries` is about."""
    return key.partition("\0")[0]


def users_mask(key: str) -> Mask:
    """What the users of a summary consult."""
    return summary_mask(path_of(key), key)


def ask_again(owner: Tracked, key: str) -> None:
    """Work a summary out anew, into `Tracker.summaries`."""
    path, module, function, *more = key.split("\0")
    if module.startswith("smellscan."):
        import_module(module)
    _BY_NAME[module, function](owner, path, *more)
