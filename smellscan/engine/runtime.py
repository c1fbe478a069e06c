"""Sets the interpreter up for analysis."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from smellscan.core.stack import deep_recursion


@contextmanager
def analysis_mode() -> Iterator[None]:
    """A deep stack, and no collector: nearly all that a scan makes lives until its end."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with deep_recursion():
            yield
    finally:
        if was_collecting:
            gc.enable()
