"""Shares work between this process and short-lived others.

The calling process takes a share itself, and afterwards does whatever a worker left undone, so a
worker that dies or cannot start costs only time. `multiprocessing` offers neither, and where it
spawns it imports from the current folder, which may be the scanned project.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar

import msgspec

Item = TypeVar("Item")
Result = TypeVar("Result")
_Collect = Callable[[], bytes]

_MAX_TICKETS = 2000  # two bytes each, so that they fit the smallest pipe without blocking
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:];from smellscan.engine.run.workers import serve; serve()"
)


def default_jobs() -> int:
    """The number of cores that this process may use, up to the number that still pays."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


def can_fork() -> bool:
    """Forking is unsafe on macOS and beside other threads, and absent on Windows."""
    return sys.platform == "linux" and threading.active_count() == 1


def run_all(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    result_type: type[Result],
    *,
    jobs: int,
    lanes: Sequence[int] = (),
    on_progress: Callable[[int], None] = lambda done: None,
    recipe: tuple[Callable[[bytes], Callable[[Any], Result]], bytes] | None = None,
) -> list[Result]:
    """`work` on each item. Put the biggest first.

    `lanes` are the lengths of runs of items that are cheapest in one process. Processes start in
    different lanes, and share one only when they have run out of others.

    Where there is no fork, workers need a `recipe`: a module-level function, and the bytes from
    which it makes `work` again. Items then reach them as MessagePack.
    """
    jobs = min(jobs, len(items))
    results: dict[int, Result] = {}
    with ExitStack() as cleanup:
        share: Iterator[int] = iter(())
        collectors: list[_Collect] = []
        with suppress(OSError):
            if jobs > 1 and can_fork():
                ends = list(accumulate(lanes or [len(items)], initial=0))
                queues = [_Tickets(range(*lane), cleanup) for lane in pairwise(ends)]
                share = _route(queues, 0, jobs)
                for job in range(1, jobs):
                    collectors.append(_fork(work, items, _route(queues, job, jobs), cleanup))
            elif jobs > 1 and recipe:
                share = iter(range(0, len(items), jobs))
                for start in range(1, jobs):
                    collectors.append(_spawn(recipe, list(enumerate(items))[start::jobs], cleanup))
        for index in share:
            results[index] = work(items[index])
            on_progress(min(len(results) * jobs, len(items) - 1))
        shape: Any = dict[int, result_type]  # type: ignore[valid-type]
        for collect in collectors:
            with suppress(msgspec.DecodeError):
                results.update(msgspec.msgpack.decode(collect(), type=shape))
    for index, item in enumerate(items):
        if index not in results:
            results[index] = work(item)
            on_progress(len(results))
    on_progress(len(items))
    return [results[index] for index in range(len(items))]


def serve() -> None:
    """The main function of a spawned worker."""
    from importlib import import_module

    from smellscan.engine.run.runtime import analysis_mode

    shape = tuple[int, str, str, bytes, list[tuple[int, Any]]]
    parent, module, name, setup, share = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=shape)
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    with analysis_mode():
        work = getattr(import_module(module), name)(setup)
        output.write(_results(work, iter(share), parent if os.name == "posix" else os.getppid()))
    output.flush()
    os._exit(0)


class _Tickets:
    """Hands each index to whichever process asks first, through a pipe that they share."""

    def __init__(self, indexes: range, cleanup: ExitStack) -> None:
        self._indexes = indexes
        self._batch = -(-len(indexes) // _MAX_TICKETS)
        self._pipe, feed = os.pipe()
        cleanup.callback(os.close, self._pipe)
        with open(feed, "wb") as file:
            for ticket in range(-(-len(indexes) // self._batch)):
                file.write(ticket.to_bytes(2, "big"))

    def __iter__(self) -> Iterator[int]:
        while ticket := os.read(self._pipe, 2):
            start = int.from_bytes(ticket, "big") * self._batch
            yield from self._indexes[start : start + self._batch]


def _route(queues: list[_Tickets], job: int, jobs: int) -> Iterator[int]:
    """Pairs of processes work towards each other, so that they meet in only one lane."""
    if job % 2:
        start = len(queues) * (job + 1) // jobs
        return chain(*reversed(queues[start:] + queues[:start]))
    start = len(queues) * job // jobs
    return chain(*queues[start:], *queues[:start])


def _fork(
    work: Callable[[Item], Any], items: Sequence[Item], tickets: Iterator[int], cleanup: ExitStack
) -> _Collect:
    parent = os.getpid()
    reading, writing = os.pipe()
    pipe = cleanup.enter_context(open(reading, "rb"))  # noqa: SIM115
    # With Ctrl-C held back, no child can go unrecorded or unwind into its parent's code.
    held = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        child = os.fork()
        if child == 0:
            try:
                pipe.close()
                share = ((index, items[index]) for index in tickets)
                with open(writing, "wb") as output:
                    output.write(_results(work, share, parent))
            finally:
                os._exit(0)
        cleanup.callback(_stop, child)
    finally:
        os.close(writing)
        signal.pthread_sigmask(signal.SIG_SETMASK, held)
    return pipe.read


def _stop(child: int) -> None:
    with suppress(OSError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _spawn(
    recipe: tuple[Callable[..., Any], bytes], share: list[tuple[int, Any]], cleanup: ExitStack
) -> _Collect:
    from subprocess import DEVNULL, PIPE, Popen

    make, setup = recipe
    job = msgspec.msgpack.encode((os.getpid(), make.__module__, make.__name__, setup, share))
    command = [sys.executable, "-P", "-c", _BOOTSTRAP, *filter(None, sys.path)]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    output: list[bytes] = []
    courier = threading.Thread(target=lambda: output.append(process.communicate(job)[0]))
    courier.start()
    cleanup.callback(courier.join)
    cleanup.callback(process.kill)

    def collect() -> bytes:
        courier.join()
        return b"".join(output)

    return collect


def _results(work: Callable[[Any], Any], share: Iterator[tuple[int, Any]], parent: int) -> bytes:
    results = {}
    for index, item in share:
        if os.getppid() != parent:  # it was killed, so nobody is waiting
            return b""
        # Encoded at once: at the end, the parent would be waiting.
        results[index] = msgspec.Raw(msgspec.msgpack.encode(work(item)))
    return msgspec.msgpack.encode(results)
