"""Doing work on threads and taking its results in order."""

from __future__ import annotations

import os
from _thread import RLock, _local
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Generic, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Job = TypeVar("Job")
Result = TypeVar("Result")

# Hold it to import a module on first use. A child forked half way through would wait for ever.
importing = RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=importing.acquire,
        after_in_parent=importing.release,
        after_in_child=importing.release,
    )


_this_thread = _local()


def stop_if_abandoned() -> None:
    """Long jobs call this now and then: Ctrl-C reaches only the thread that waits for them."""
    if getattr(_this_thread, "abandoned", None):
        raise KeyboardInterrupt


def thread_pool(threads: int, on_start: Callable[[], object] | None = None) -> ThreadPoolExecutor:
    with importing:  # It takes 15 ms, which a run on one thread is spared.
        from concurrent.futures import ThreadPoolExecutor
    return ThreadPoolExecutor(threads, "robotsfast", on_start)


def read_ahead(
    items: Generator[Result, None, None],
    count: int,
    threads: int = 1,
    prepare: Callable[[Result], object] | None = None,
) -> Generator[Result, None, None]:
    """The same items, made on threads up to `count` ahead of the one that the caller has.

    The threads take turns to make one, and each then `prepare`s its own, while that is in its
    cache. With `prepare`, the caller's thread joins in whenever it would otherwise wait.
    Stopping waits for the items in hand, so they must not be read from a pipe.
    """
    with importing:
        from queue import Empty, SimpleQueue
        from threading import Lock, Thread

    turn, is_stopped = Lock(), False
    room: SimpleQueue[None] = SimpleQueue()
    boxes: SimpleQueue[SimpleQueue[Result | BaseException]] = SimpleQueue()

    def make_one(deferred: type[BaseException]) -> None:
        box: SimpleQueue[Result | BaseException] = SimpleQueue()
        try:
            with turn:
                boxes.put(box)
                item = next(items)
            if prepare:
                prepare(item)
            box.put(item)
        except deferred as error:
            box.put(error)

    def work() -> None:
        while room.get() is None and not is_stopped:
            make_one(BaseException)

    def take() -> Result | BaseException:
        box = boxes.get()
        with suppress(Empty):
            while prepare and box.empty() and room.get_nowait() is None:
                make_one(Exception)  # Ctrl-C does not wait its turn.
        return box.get()

    workers = []
    try:
        for _ in range(threads):
            (worker := Thread(target=work, name="robotsfast", daemon=True)).start()
            workers.append(worker)
        for _ in range(count):
            room.put(None)
        while not isinstance(item := take(), BaseException):
            room.put(None)
            yield item
        if not isinstance(item, StopIteration):
            raise item
    finally:
        is_stopped = True
        for _ in range(threads):
            room.put(None)
        for worker in workers:
            worker.join()
        items.close()


class Ordered(Generic[Result]):
    """Passes each job's result to `take`, on the caller's thread and in the order of the jobs.

    Jobs should only compute, so that no thread is stuck on a pipe when the caller stops. With no
    threads, jobs run at once.
    """

    def __init__(self, take: Callable[[Result], object], threads: int) -> None:
        self._take, self._threads = take, threads
        self._abandoned: list[bool] = []  # Its threads share it, and it is filled on leaving.
        share = partial(setattr, _this_thread, "abandoned", self._abandoned)
        self._pool = thread_pool(threads, share) if threads else None
        self._pending: deque[Future[Result]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._abandoned.append(True)
            self._pool.shutdown(cancel_futures=True)

    def submit(self, job: Callable[[], Result], backlog: int = 4) -> None:
        """Queue a job, and wait while `backlog` jobs for each thread are outstanding.

        With a short backlog the threads sleep so often that Linux may keep them on one core.
        """
        if not self._pool:
            self._take(job())
            return
        self._pending.append(self._pool.submit(job))
        self.drain(leave=backlog * self._threads - 1)

    def drain(self, leave: int = 0) -> None:
        """Take results until at most `leave` jobs are outstanding."""
        while len(self._pending) > leave:
            self._take(self._pending.popleft().result())


def run_in_order(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    take: Callable[[Result], object],
    workers: int,
) -> None:
    """`take(work(job))` for each job, with the work shared out if there are several.

    Only the calling thread touches `jobs`, which may run the user's code.
    """
    jobs = iter(jobs)
    first_two = list(islice(jobs, 2)) if workers > 1 else []
    if len(first_two) < 2:
        for job in chain(first_two, jobs):
            take(work(job))
        return
    with Ordered(take, workers) as ordered:
        for job in chain(first_two, jobs):
            ordered.submit(partial(work, job))
        ordered.drain()
