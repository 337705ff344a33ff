"""Share the growing of a C4.5 tree between threads, and find it room."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kigi.arrays import Array
from kigi.kernels.c45.grow import (
    NODE,
    TASK,
    C45Growth,
    Spans,
    Stack,
    move_spans,
    with_room,
    work_through,
)
from kigi.kernels.c45.scan import CHOICE, CLOSE, COUNT_ROWS, TALLY, C45Inputs, C45Scratch
from kigi.kernels.exact.cross_fit import N_SUMS
from kigi.kernels.exact.sort import BLANK_RANK, RANK_SHIFT
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.threads import run, thread_count

_CELLS_PER_CALL = 1_000_000  # Short calls give the other threads subtrees to start on.
_SPARE_CELLS = 100_000
_MOST_TASKS = 64


class Job(NamedTuple):
    """One task, and where its cells lie in each column."""

    task: Any
    spans: Spans
    starts: Array
    stops: Array
    limits: Array

    def cells(self, column: int) -> Array:
        return self.spans.cells[self.starts[column] : self.stops[column]]


# Called for each node once it is decided, while its cells and the choices are still in place.
Observer: TypeAlias = Callable[[C45Growth, Job, C45Scratch], None]


class C45Grower:
    """Hands subtrees to the threads, and finds more room whenever the kernel runs out."""

    def __init__(
        self, cells: Array, weights: Array, n_labels: Array, inputs: C45Inputs, threads: int,
        observer: Observer | None,
    ) -> None:  # fmt: skip
        """It uses up the sorted `cells` and the `weights`. `n_labels` is negative for numbers."""
        self.inputs, self.observer, self.threads = inputs, observer, thread_count(threads)
        self.growth = _start_growth(weights, n_labels, inputs.n_classes, bool(observer))
        self._jobs = [_first_job(cells, weights)]  # The last is taken first, to save memory.
        self._spaces: list[tuple[Stack, C45Scratch]] = []
        self._is_paused = False

    def grow(self) -> C45Growth:
        """With an observer, one task at a time, so that nodes come depth first."""
        while self._jobs:
            threads = 1 if self.observer else min(self.threads, len(self._jobs))
            self._spaces += [self._space() for _ in range(threads - len(self._spaces))]
            self._is_paused = threads < self.threads  # Then come back soon, to share the work.
            run(self._work_until_paused, self._spaces[:threads], threads)
            self.growth = with_room(self.growth)
        return self.growth

    def _work_until_paused(self, space: tuple[Stack, C45Scratch]) -> None:
        """A thread that finds no job or no room for nodes, or that fails, pauses them all."""
        try:
            while True:
                try:
                    job = self._jobs.pop()
                except IndexError:
                    return
                self._jobs.extend(self._work(job, *space))
                if self._is_paused or self.growth.n_nodes[0] > len(self.growth.nodes):
                    return
        finally:
            self._is_paused = True

    def _work(self, job: Job, stack: Stack, scratch: C45Scratch) -> list[Job]:
        """Returns what is left to do."""
        stack.tasks[0], stack.edges[0], stack.edges[1] = job.task, job.starts, job.stops
        budget = 1 if self.observer else _CELLS_PER_CALL
        left, is_cramped = work_through(
            self.growth, self.inputs, job.spans, job.limits, budget, stack, scratch
        )
        if self.observer and job.task["count"] == 1 and (not left or stack.tasks[0]["count"] > 1):
            self.observer(self.growth, job, scratch)
        tasks, edges = stack.tasks[:left].copy(), stack.edges[: left + 1].copy()
        jobs = [Job(tasks[k], job.spans, edges[k], edges[k + 1], edges[k + 1]) for k in range(left)]
        if not is_cramped:
            return [*jobs[:-1], *(top._replace(limits=job.limits) for top in jobs[-1:])]
        if len(job.spans.cells) > _CELLS_PER_CALL:  # Those that wait would hold on to all of it.
            jobs[:-1] = [_moved_out(waiting, 0) for waiting in jobs[:-1]]
        return [*jobs[:-1], _moved_out(jobs[-1], 2)]

    def _space(self) -> tuple[Stack, C45Scratch]:
        n_rows, n_columns = len(self.inputs.class_of), len(self.growth.is_category)
        stack = Stack(
            tasks=np.empty(_MOST_TASKS, TASK),
            edges=np.empty((_MOST_TASKS + 1, n_columns + 1), np.int64),
            sides=np.empty(n_rows, np.uint8),
            spare=np.empty(n_rows + 1, np.int64),
            spare_weights=np.empty(n_rows + 1),
        )
        return (
            stack,
            C45Scratch(  # The padding keeps threads off each other's cache lines.
                choices=np.empty(n_columns + 2, CHOICE)[1:-1],
                tally=np.empty(5, TALLY)[2:],
                class_of=np.empty(n_rows, np.int32),
                weight=np.empty(n_rows),
                counts=np.empty((COUNT_ROWS, self.inputs.n_classes + 16)),
                fold_sums=np.empty((N_SUMS, 1 + self.inputs.n_classes)),
            ),
        )


def _start_growth(weights: Array, n_labels: Array, n_classes: int, in_order: bool) -> C45Growth:
    # A column with nearly a label a row has a huge gain, which would shut out all the others.
    in_mean = (n_labels < 0) | (n_labels < 0.3 * weights.sum() - CLOSE)
    empty = C45Growth(
        nodes=np.zeros(0, NODE),
        values=np.zeros((0, n_classes)),
        n_nodes=np.array([64 + len(weights) // 16]),
        is_category=n_labels >= 0,
        in_mean=in_mean if in_mean.any() else ~in_mean,
        in_order=in_order,
    )
    return with_room(empty)._replace(n_nodes=np.ones(1, np.int64))


def _first_job(cells: Array, weights: Array) -> Job:
    n_rows, first_blank = len(weights), BLANK_RANK << RANK_SHIFT
    starts = np.arange(len(cells)) * n_rows
    stops = starts + n_rows
    for column in np.flatnonzero(cells[:, -1] >= first_blank).tolist():
        stops[column] = starts[column] + cells[column].searchsorted(first_blank)
    root = np.array([(0, 1, LEAF)], TASK)[0]
    return Job(root, Spans(cells.ravel(), weights), starts, stops, starts + n_rows)


def _moved_out(job: Job, copies: int) -> Job:
    """The job in cells of its own, with room for so many more copies of its blanks."""
    sizes = job.stops - job.starts
    most_blanks = sizes[-1] - sizes[sizes > 0].min()
    room = sizes + np.minimum(sizes, copies * most_blanks) + copies * _SPARE_CELLS // len(sizes)
    limits = room.cumsum()
    spans, starts = Spans(np.empty(limits[-1], np.int64), np.empty(room[-1])), limits - room
    move_spans(job.spans.cells, job.starts, job.stops, spans.cells, starts)
    weights = job.spans.weights[job.starts[-1] - len(job.spans.cells) :]
    spans.weights[: sizes[-1]] = weights[: sizes[-1]]
    return Job(job.task, spans, starts, starts + sizes, limits)
