"""Room for the recursion that long expressions and `elif` chains need."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

# Python 3.11 does not watch the native stack, which only Linux lets a running process enlarge.
RECURSION_LIMIT = 20_000 if sys.version_info >= (3, 12) or sys.platform == "linux" else 4_500
# A thread that scans needs this too: pass it to `threading.stack_size` before starting one.
STACK_SIZE = 120 * 1024 * 1024


T = TypeVar("T")


def with_room(work: Callable[[], T]) -> T:
    """Call `work` from a frame so large that all the frames above it fit in the same block.

    CPython keeps frames in 16 KB blocks, and maps and unmaps one whenever a call crosses its edge.
    """
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=1 << 15)


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raise the interpreter's recursion limit for the length of a block."""
    _let_the_native_stack_grow()
    previous = sys.getrecursionlimit()
    sys.setrecursionlimit(max(previous, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(previous)


def _let_the_native_stack_grow() -> None:
    """Recursion through built-in functions would otherwise crash before it reached the limit."""
    if sys.platform == "linux":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
        wanted = STACK_SIZE if hard == resource.RLIM_INFINITY else min(hard, STACK_SIZE)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_STACK, (wanted, hard))
