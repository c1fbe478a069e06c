"""Room for the recursion that long expressions and `elif` chains need."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Python 3.11 does not watch the native stack, which only Linux lets a running process enlarge.
RECURSION_LIMIT = 20_000 if sys.version_info >= (3, 12) or sys.platform == "linux" else 4_500
# A thread that scans needs this too: pass it to `threading.stack_size` before starting one.
STACK_SIZE = 120 * 1024 * 1024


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
