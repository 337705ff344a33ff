"""One pool of threads for all kernels. It survives a fork, the main thread and many callers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 256
_this_thread = threading.local()


class _Pool:
    """Python's own executor refuses all work once the main thread has ended."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[None], Callable[[], None]]] = SimpleQueue()
        self._idle, self._unstarted = threading.Semaphore(0), threading.Semaphore(_MAX_THREADS)

    def submit(self, job: Callable[[], None]) -> Future[None]:
        """With no thread to be had, the job never starts. The caller must cancel or await it."""
        future: Future[None] = Future()
        if self._idle.acquire(False) or (self._unstarted.acquire(False) and _started(self._serve)):
            self._jobs.put((future, job))
        return future

    def _serve(self) -> None:
        while True:
            _settle(*self._jobs.get())
            self._idle.release()


def _started(target: Callable[[], None], daemon: bool = True) -> bool:
    try:
        threading.Thread(target=target, name="kigi", daemon=daemon).start()
    except RuntimeError:  # The system has no more, or Python is running its exit handlers.
        return False
    return True


def _settle(future: Future[Result], job: Callable[[], Result]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


_pool = cache(_Pool)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)

_cores = cache(joblib.cpu_count)


def available_cores() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(min(_cores(), int(limit)) if limit.isdecimal() else _cores())


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` stands for here: one inside work that is already shared out."""
    if getattr(_this_thread, "busy", False):
        return 1
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, _MAX_THREADS)
    return max(1, available_cores() + 1 + (n_jobs or -1))


def run(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Map `function` over `items`, in order. The caller works too, and nested calls run inline."""
    threads = min(thread_count(threads), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    waiting = deque(enumerate(items))
    results: list[Any] = [None] * len(items)

    def work() -> None:
        _this_thread.busy = True
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            _this_thread.busy = False
            waiting.clear()  # After an error or Ctrl-C, nobody starts another item.

    helpers = [_pool().submit(work) for _ in range(threads - 1)]
    try:
        work()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return results


@contextmanager
def helped_by(
    helper: Callable[[int], None], threads: int, dismiss: Callable[[], None]
) -> Iterator[None]:
    """Run `helper(1)`, `helper(2)`, … beside the block. `dismiss` must make them all return."""
    helpers: list[Future[None]] = []
    try:
        helpers.extend(_pool().submit(partial(helper, thread)) for thread in range(1, threads))
        yield
    finally:
        dismiss()
        for started in [future for future in helpers if not future.cancel()]:
            started.result()


def in_background(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """One long call on a thread of its own, which Python waits for even if the caller does not."""
    future: Future[Result] = Future()
    job = partial(_settle, future, partial(function, *arguments))
    if not _started(job, daemon=False):
        job()
    return future


def blocks(total: int, size: int) -> list[tuple[int, int]]:
    """Cut `range(total)` into spans of at most `size`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]
