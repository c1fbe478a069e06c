"""Shares work between this process and short-lived others.

The calling process takes a share itself, and afterwards does whatever a worker left undone, so a
worker that dies or cannot start costs only time. `multiprocessing` offers neither, and where it
spawns it imports from the current folder, which may be the scanned project.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from io import BytesIO
from itertools import accumulate, chain, pairwise
from typing import IO, Any, TypeVar

import msgspec

Item = TypeVar("Item")
Result = TypeVar("Result")
_Collect = Callable[[], bytes]
_Prepare = Callable[[], object]
_Route = list[Iterable[int]]
_Work = Callable[[Any], Any]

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
    prepare: _Prepare = tuple,
) -> list[Result]:
    """`work` on each item. Put the biggest first.

    `lanes` are the lengths of runs of items that are cheapest in one process. Processes start in
    different lanes, and share one only when they have run out of others.

    `prepare` is called here first. Where there is no fork, each worker gets a pickled copy of it,
    of `work` and of the items, and calls it again. What is not to be copied has a `__getstate__`.
    Work that cannot be copied, as a closure over this process's answers cannot, is all done here.
    """
    prepare()
    jobs = min(jobs, len(items))
    results: dict[int, Result] = {}
    with ExitStack() as cleanup:
        own: _Route = []
        collectors: list[_Collect] = []
        ranges = [range(*lane) for lane in pairwise(accumulate(lanes or [len(items)], initial=0))]
        with suppress(OSError):
            if jobs > 1 and can_fork():
                own, *routes = _routes([_Tickets(lane, cleanup) for lane in ranges], jobs)
                collectors += (_fork(work, items, chain(*route), cleanup) for route in routes)
            elif jobs > 1:
                from tempfile import TemporaryDirectory

                board = cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
                own, *routes = _routes([_Claims(lane, board) for lane in ranges], jobs)
                collectors += _spawn((work, prepare, items), routes, cleanup)
        for index in chain(*own):
            results[index] = work(items[index])
            on_progress(min(len(results) * jobs, len(items) - 1))
        shape: Any = dict[int, result_type]  # type: ignore[valid-type]
        for collect in collectors:
            if len(results) == len(items):  # the rest were too late to get a share
                break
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
    import pickle

    from smellscan.core.stack import with_room
    from smellscan.engine.run.runtime import analysis_mode

    output, sys.stdout = sys.stdout.buffer, sys.stderr
    with analysis_mode():
        sent = BytesIO(sys.stdin.buffer.read())
        parent, route = pickle.load(sent)
        work, prepare, items = pickle.load(sent)
        sent.close()
        prepare()
        share = ((index, items[index]) for index in chain(*route))
        output.write(with_room(lambda: _results(work, share, parent)))
    output.flush()
    os._exit(0)


class _Claims:
    """Hands each index to whichever process first makes a folder of its name.

    Windows cannot pass further pipes to a child, as `_Tickets` would need.
    """

    def __init__(self, indexes: range, board: str) -> None:
        self._indexes, self._board = indexes, board

    def __iter__(self) -> Iterator[int]:
        batch = -(-len(self._indexes) // _MAX_TICKETS)
        for start in range(0, len(self._indexes), batch):
            try:
                os.mkdir(os.path.join(self._board, str(self._indexes[start])))
            except OSError:
                continue
            yield from self._indexes[start : start + batch]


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


def _routes(queues: _Route, jobs: int) -> Iterator[_Route]:
    """Pairs of processes work towards each other, so that they meet in only one lane."""
    for job in range(jobs):
        start = len(queues) * (job + job % 2) // jobs
        yield (queues[start:] + queues[:start])[:: -1 if job % 2 else 1]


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
    task: tuple[_Work, _Prepare, Sequence[Any]], routes: list[_Route], cleanup: ExitStack
) -> list[_Collect]:
    """A task is pickled only here, from a process to its own child. Results come back as data."""
    import pickle
    from subprocess import DEVNULL, PIPE, Popen

    try:
        shared = pickle.dumps(task)
    except (pickle.PicklingError, AttributeError, TypeError):
        return []
    command = [sys.executable, "-P", "-c", _BOOTSTRAP, *filter(None, sys.path)]
    workers: list[Popen[bytes]] = []
    try:
        for _ in routes:
            worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            workers.append(cleanup.enter_context(worker))
        collectors: list[_Collect] = []
        for worker, route in zip(workers, routes, strict=True):
            assert worker.stdin and worker.stdout
            parts = pickle.dumps((os.getpid(), route)), shared
            courier = threading.Thread(target=_send, args=(worker.stdin, parts))
            courier.start()
            cleanup.callback(courier.join)
            collectors.append(worker.stdout.read)
        return collectors
    finally:
        for worker in workers:  # last, so that it comes before any waiting
            cleanup.callback(worker.kill)


def _send(pipe: IO[bytes], parts: Iterable[bytes]) -> None:
    """In few writes: after each, this thread must wait for the busy one to yield."""
    with suppress(OSError), pipe:
        pipe.writelines(parts)


def _results(work: Callable[[Any], Any], share: Iterator[tuple[int, Any]], parent: int) -> bytes:
    results = {}
    for index, item in share:
        # It was killed, so nobody is waiting. On Windows an orphan keeps its parent's id.
        if os.name == "posix" and os.getppid() != parent:
            return b""
        # Encoded at once: at the end, the parent would be waiting.
        results[index] = msgspec.Raw(msgspec.msgpack.encode(work(item)))
    return msgspec.msgpack.encode(results)
