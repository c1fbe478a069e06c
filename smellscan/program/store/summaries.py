"""Queries at which a change stops if the answer comes out the same."""

from collections.abc import Callable
from functools import wraps
from hashlib import blake2b
from importlib import import_module
from typing import Any, TypeVar

import msgspec

from smellscan.program.store.masks import OUT_OF_STEPS, Mask, file_mask, key_mask, packed
from smellscan.program.store.tracking import Owner, query

Answer = TypeVar("Answer")
_BY_NAME: dict[str, Callable[[Any, str], object]] = {}


def summary(compute: Callable[[Owner, str], Answer]) -> Callable[[Owner, str], Answer]:
    """`query`, for plain data about one Python file that most edits of it leave as it is.

    Its users do not depend on what it consulted. The engine keeps that, and a digest of the answer.
    After a change it asks again, and redoes the users only if the digest differs. So the answer
    holds no scope and no `Id`, and asking for it never leads back to it.
    """
    name = f"{compute.__module__}:{compute.__name__}"

    def work_out(owner: Owner, path: str) -> Answer:
        tracker, key = owner.tracker, f"{name}:{path}"
        with tracker.recording() as inner:
            tracker.consult(file_mask(path))
            answer = compute(owner, path)
        gave_up = inner.mask & OUT_OF_STEPS
        data = msgspec.msgpack.encode([answer, gave_up], order="deterministic")
        tracker.summaries[key] = blake2b(data, digest_size=16).digest(), packed(inner.mask)
        tracker.consult(file_mask(path) | summary_mask(key) | gave_up)
        return answer

    _BY_NAME[name] = work_out
    return wraps(compute)(query(on_cycle=None)(work_out))


def summary_mask(key: str) -> Mask:
    """What the users of one summary consult. Its key is that in `Tracker.summaries`."""
    return key_mask("summary:" + key)


def path_of(key: str) -> str:
    """The file that a summary is of."""
    return key.split(":", 2)[2]


def ask_again(owner: object, key: str) -> None:
    """Bring a summary into `Tracker.summaries`."""
    module, function, path = key.split(":", 2)
    if module.startswith("smellscan."):
        import_module(module)
    _BY_NAME[f"{module}:{function}"](owner, path)
