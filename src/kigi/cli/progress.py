"""Progress on standard error, for long work and for the one-time compilation."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from kigi.cli.output import remark, tell


@cache
def _mention_once(text: str) -> None:
    remark(text)


@contextmanager
def working(key: str, /, **values: object) -> Iterator[None]:
    """Show the catalogue entry `key`, and a bar that learners fill, while the block runs."""
    from kigi.kernels.runtime.jit import on_compiling
    from kigi.learn.progress import progress_bar

    notice = tell("command.compiling")  # A thread that compiles does not know the language.
    with ExitStack() as stack:
        stack.enter_context(on_compiling(lambda _: _mention_once(notice)))
        if sys.stderr.isatty():
            stack.enter_context(progress_bar(tell(key, **values)))
        yield
