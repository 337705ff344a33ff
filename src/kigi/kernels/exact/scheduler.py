"""Share the growing of a tree between threads: columns in large nodes, and subtrees below."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.buckets import Buckets
from kigi.kernels.exact.grow import OPEN, grow_queue, partition_columns
from kigi.kernels.exact.memory import new_scratch
from kigi.kernels.exact.presort import MIN_CELLS_PER_THREAD, column_spans
from kigi.kernels.exact.scan import FOR_THE_WINNER, scan_columns
from kigi.kernels.exact.state import CHOICE, CartGrowth, CartScratch
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.threads import run, thread_count

_CELLS_PER_CALL = 30_000_000  # A tenth of a second or so, after which Ctrl-C is heard.
_QUEUE_ROOM = np.zeros(255, np.int64)


class Observer(Protocol):
    """Whoever wants to see nodes once their split is chosen, and before it is made."""

    def wants(self, node: int) -> bool: ...
    def saw(self, node: int, tried: Array) -> None: ...


class CartGrower:
    """Runs `grow_queue` over one tree, or a batch of a forest's, using up the sorted cells."""

    def __init__(
        self,
        growth: CartGrowth,
        threads: int = 1,
        columns: Array | None = None,
        buckets: Buckets | None = None,
    ) -> None:
        self.growth, self.threads, self.buckets = growth, thread_count(threads), buckets
        self.columns = np.arange(len(growth.n_labels)) if columns is None else columns
        self.scratch = new_scratch(growth, self.columns, buckets)
        self._idle_scratch = [self.scratch]

    def grow(self) -> None:
        queue, subtrees = np.arange(self.growth.n_nodes[0])[::-1], []
        while len(queue):
            if self.threads == 1 or self.growth.rules.max_leaves:
                queue = self._run(queue)
            elif self._is_large(queue[-1]):
                queue = self._take_turn(queue)
            else:
                subtrees.append(queue[-1])
                queue = queue[:-1]
        while subtrees:
            queues = np.array(sorted(subtrees, key=self._size, reverse=True))[:, np.newaxis]
            subtrees = np.concatenate(run(self._run, list(queues), self.threads)).tolist()

    def watch(self, observer: Observer) -> None:
        """Grow a turn at a time. Unwanted nodes grow too only if they affect the others."""
        queue, rules, tried = np.zeros(1, np.int64), self.growth.rules, dict[int, Array]()
        while len(queue):
            node = self._next(queue)
            if not (rules.max_leaves or rules.max_features or observer.wants(node)):
                queue = queue[:-1]
                continue
            if node in tried or self.growth.nodes["stopped"][node] != OPEN:
                observer.saw(node, tried.get(node, self.columns))
            queue = self._take_turn(queue)
            tried.setdefault(node, self.scratch.columns[0, : rules.max_features or None].copy())

    def _next(self, queue: Array) -> int:
        return int(queue[0 if self.growth.rules.max_leaves else -1])

    def _run(
        self, queue: Array, budget: int = _CELLS_PER_CALL, scanned: Array | None = None
    ) -> Array:
        """Takes and returns the nodes that are still to grow."""
        size, queue = len(queue), np.concatenate([queue, _QUEUE_ROOM])
        choices = np.empty(len(self.columns), CHOICE) if scanned is None else scanned
        with self._borrowed_scratch() as scratch:
            is_shared, growth = scanned is not None, self.growth
            size = grow_queue(growth, queue, size, budget, is_shared, scratch, choices)
        return queue[:size]

    def _take_turn(self, queue: Array) -> Array:
        """One turn of the next node. If it is large, the threads share the work on its columns."""
        growth, node = self.growth, self._next(queue)
        here, choices = growth.nodes[node], np.empty(len(self.columns), CHOICE)
        if not self._is_large(node) or here["stopped"] != OPEN:
            return self._run(queue, budget=1)

        def scan(first: int, stop: int, scratch: CartScratch) -> None:
            columns, found = self.columns[first:stop], choices[first:stop]
            scan_columns(growth, node, columns, FOR_THE_WINNER, scratch, found)

        def partition(first: int, stop: int, scratch: CartScratch) -> None:
            partition_columns(growth, node, first, stop, goes_left, scratch.arranged)

        if not here["branches"]:
            self._over_columns(node, scan)
        goes_left = self._idle_scratch[-1].goes_left  # The turn will borrow this one.
        queue = self._run(queue, budget=1, scanned=choices)
        if here["left"] != LEAF and OPEN in growth.nodes["stopped"][here["left"] :][:2]:
            self._over_columns(node, partition)
        return queue

    def _over_columns(self, node: int, step: Callable[[int, int, CartScratch], None]) -> None:
        def work(span: tuple[int, int]) -> None:
            with self._borrowed_scratch() as scratch:
                step(*span, scratch)

        run(work, column_spans(len(self.columns), self._size(node), self.threads), self.threads)

    def _size(self, node: int) -> int:
        here = self.growth.nodes[node]
        return int(here["stop"] - here["start"])

    def _is_large(self, node: int) -> bool:
        """Too large a part of the work to leave to one thread."""
        size = self._size(node)
        worth_sharing = self.threads > 1 and size * len(self.columns) > MIN_CELLS_PER_THREAD
        return worth_sharing and size * 2 * self.threads > self._size(0)

    @contextmanager
    def _borrowed_scratch(self) -> Iterator[CartScratch]:
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = new_scratch(self.growth, self.columns, self.buckets)
        yield scratch
        self._idle_scratch.append(scratch)
