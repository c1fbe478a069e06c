"""The one thread that scans, so that the server can go on answering."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from smellscan.core.stack import STACK_SIZE

T = TypeVar("T")


class Worker:
    """Runs jobs in order. Unlike an executor's thread, it does not hold up the exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        usual = threading.stack_size(STACK_SIZE)
        threading.Thread(target=self._work, name="smellscan", daemon=True).start()
        threading.stack_size(usual)

    async def run(self, job: Callable[[], T]) -> T:
        """The job's result, once those before it are done."""
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return await asyncio.wrap_future(future)

    def _work(self) -> None:
        while True:
            job, future = self._jobs.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
