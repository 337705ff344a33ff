"""Functions that are waiting to be compiled, and a helper process that takes some of them.

Numba compiles one function at a time in a process. The helper only fills the cache on disk, so if
it cannot start, or dies, this process compiles them all and nothing else changes.
"""

import atexit
import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from numba.core.registry import cpu_target

from kigi.kernels.runtime.threads import available_cores

_IDLE_SECONDS = 5.0
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Job(Protocol):
    def compiled(self) -> Any: ...


class Backlog:
    def __init__(self) -> None:
        self._waiting, self._seen, self._changed = deque[Job](), set[Job](), threading.Condition()
        self._handed_over: Job | None = None
        self._may_start = _can_run_python() and available_cores() > 1

    def add(self, job: Job) -> None:
        with self._changed:
            if job not in self._seen:
                self._seen.add(job)
                self._waiting.append(job)
                self._changed.notify_all()

    def finish(self) -> None:
        """Compile what the helper has not taken, and wait for what it has."""
        while self._waiting or self._handed_over:
            with self._changed:
                job = self._waiting.pop() if self._waiting else None
                if job is None and self._handed_over:
                    self._changed.wait(0.1)  # Windows hears Ctrl-C only between waits.
            if job is not None:
                job.compiled()

    def start_helper(self) -> None:
        """Call it early: the helper needs a second to import Numba."""
        if self._may_start:
            self._may_start = False
            with suppress(RuntimeError):  # No thread is to be had.
                threading.Thread(target=self._keep_helper, name="kigi", daemon=True).start()

    def _keep_helper(self) -> None:
        try:
            with subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            ) as helper:  # fmt: skip
                atexit.register(helper.kill)
                try:
                    self._feed(helper.stdin, helper.stdout)
                finally:
                    helper.kill()
                    atexit.unregister(helper.kill)
            self._may_start = True
        except Exception:  # Whatever stopped it, a fault of the job's own will show here too.
            with self._changed:
                self._waiting.extend(filter(None, [self._handed_over]))
                self._handed_over = None
                self._changed.notify_all()

    def _feed(self, orders: Any, replies: Any) -> None:
        """The helper names the jobs that it comes upon, and says None when it is free."""
        while True:
            for job in iter(lambda: pickle.load(replies), None):
                self.add(job)
            with self._changed:
                self._handed_over = None
                self._changed.notify_all()
                if not self._changed.wait_for(lambda: self._waiting, _IDLE_SECONDS):
                    return
                self._handed_over = self._waiting[0]  # First, so that `finish` misses nothing.
                self._waiting.popleft()
            _send(self._handed_over, orders)


def _can_run_python() -> bool:
    """In a frozen app, or a program that embeds Python, `sys.executable` is that program."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and not getattr(sys, "frozen", False) and "__compiled__" not in globals()


def _send(job: Job | None, pipe: Any) -> None:
    pickle.dump(job, pipe)
    pipe.flush()


backlog = cache(Backlog)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=backlog.cache_clear)


def serve() -> None:
    """Be the helper, until the pipe closes."""
    gc.disable()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    own: Any = backlog()
    own._may_start, own.add = False, lambda job: _send(job, replies)
    cpu_target.target_context.refresh()
    while True:
        _send(None, replies)
        pickle.load(sys.stdin.buffer).compiled()
