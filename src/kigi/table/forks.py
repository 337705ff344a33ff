"""A fork copies Polars' pools without their threads, and work given to them then waits forever."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from kigi.errors import InputError

_POOL_THREADS = ("polars-0", "async-executor", "tokio-")
_had_threads = _lost_threads = False


def polars_is_stuck() -> bool:
    return _lost_threads


def check_polars() -> None:
    if _lost_threads:
        raise InputError("table.forked")


def _before_fork() -> None:
    """Importing Polars starts no pool, so only the names of the threads can tell."""
    global _had_threads
    _had_threads = "polars" in sys.modules and any(map(_is_of_pool, _threads()))


def _threads() -> list[Path]:
    """Linux lists them, and it is there that Python forks unasked."""
    return list(Path("/proc/self/task").glob("*"))


def _is_of_pool(thread: Path) -> bool:
    with suppress(OSError):  # It has just ended.
        return (thread / "comm").read_text(errors="replace").startswith(_POOL_THREADS)
    return False


def _in_child() -> None:
    global _lost_threads
    _lost_threads = _lost_threads or _had_threads


def watch_forks() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_child=_in_child)
