"""A thread on which coroutines read the store, since another writer may keep it locked.

`run_in_executor` would take longer than the read, and Ctrl-C would wait for its threads.
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from robotsfast._io.forks import ForkLock

# Starting a thread takes as long as several reads (test_the_first_check_on_a_stored_site).
_IDLE_SECONDS = 0.1

Result = TypeVar("Result")
_Calls = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]]


class ReaderThread:
    """Makes calls in turn, for any number of event loops. It runs only while it is in use."""

    def __init__(self) -> None:
        self._guard = ForkLock()
        self._calls: _Calls = SimpleQueue()
        self._process: int | None = None  # Where the thread is running. A fork leaves it behind.

    def call(self, read: Callable[[], Result]) -> asyncio.Future[Result]:
        """Cancelling the future does not cancel the call."""
        future = asyncio.get_running_loop().create_future()
        with self._guard.lock:
            if self._process != os.getpid():
                self._calls = SimpleQueue()
                Thread(target=self._work, name="robotsfast-reader", daemon=True).start()
                self._process = os.getpid()
            self._calls.put((read, future))
        return future

    def _work(self) -> None:
        while True:
            try:
                _answer(*self._calls.get(timeout=_IDLE_SECONDS))
            except Empty:
                with self._guard.lock:
                    if self._calls.empty():
                        self._process = None
                        return


def _answer(read: Callable[[], Any], future: asyncio.Future[Any]) -> None:
    settle: Callable[[Any], object]
    try:
        settle, outcome = future.set_result, read()
    except Exception as error:
        settle, outcome = future.set_exception, error
    with suppress(RuntimeError):  # The caller's loop has closed.
        future.get_loop().call_soon_threadsafe(lambda: future.done() or settle(outcome))
