"""How far a fit has come, and a bar that shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Whoever shows progress sets this; learners call it with the steps done and their total.
progress_listener: ContextVar[Callable[[int, int], None]] = ContextVar(
    "progress_listener", default=lambda done, total: None
)


@contextmanager
def progress_bar(label: str) -> Iterator[None]:
    """Show what learners report on standard error while the block runs."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        token = progress_listener.set(lambda n, total: bar.update(task, completed=n, total=total))
        try:
            yield
        finally:
            progress_listener.reset(token)


@contextmanager
def without_progress() -> Iterator[None]:
    """For side fits, each of which would fill the bar anew."""
    token = progress_listener.set(lambda done, total: None)
    try:
        yield
    finally:
        progress_listener.reset(token)
