"""Split each node where impurity falls most, until a rule says stop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from kigi.kernels import exact_grow
from kigi.kernels.buckets import Buckets
from kigi.kernels.exact_grow import OPEN
from kigi.kernels.exact_scan import BLANKS_LAST_ONLY, FOR_THE_WINNER, scan_columns
from kigi.kernels.exact_state import CHOICE, Growth, Scratch
from kigi.kernels.jit import Array
from kigi.kernels.threads import run, thread_count
from kigi.learn.cart.start import new_scratch
from kigi.learn.presort import CELLS_A_CALL, CELLS_WORTH_A_THREAD, column_spans


class Observer(Protocol):
    """Whoever wants to see nodes once their split is chosen, and before it is made."""

    def wants(self, node: int) -> bool: ...
    def saw(self, node: int, tried: Array) -> None: ...


class Grower:
    """Grows one tree, using up the sorted cells.

    The loop here takes the nodes that need it: large ones, whose columns the threads share, and
    those that are watched. A kernel runs the same steps over the rest.
    """

    def __init__(
        self,
        growth: Growth,
        threads: int = 1,
        columns: Array | None = None,
        buckets: Buckets | None = None,
    ) -> None:
        self.growth, self.threads, self.buckets = growth, thread_count(threads), buckets
        self.columns = np.arange(len(growth.n_labels)) if columns is None else columns
        self.scratch = new_scratch(growth, self.columns)
        self._idle_scratch = [self.scratch]

    def grow(self, observer: Observer | None = None) -> None:
        if self.growth.rules.max_leaves or (observer and self.growth.rules.max_features):
            self._grow_in_turns(observer)
            return
        if self.threads == 1 and not observer:
            roots = list(range(self.growth.n_nodes[0]))[::-1]
            while roots:
                roots = self._grow_for_a_while(roots)
            return
        pending, left_to_kernel = [0], []
        while pending:
            node = pending.pop()
            if self._is_large(node) or (observer and observer.wants(node)):
                pending += reversed(self._grow_node(node, observer))
            else:
                left_to_kernel.append(node)
        self._grow_subtrees(left_to_kernel)

    def _grow_node(self, node: int, observer: Observer | None) -> list[int]:
        """Split a node if it should be, and return its children."""
        if self._may_split(node):  # It is not pure, too deep or too small.
            self._choose_split(node)
        if observer:
            observer.saw(node, self.columns)
        return self._split(node) if self._may_split(node) else []  # No cut may gain enough.

    def _may_split(self, node: int) -> bool:
        return bool(self.growth.nodes["stopped"][node] == OPEN)

    def _choose_split(self, node: int) -> None:
        """Find each column's best cut, and give the node the best of those."""
        growth, best_cuts = self.growth, np.empty(len(self.columns), CHOICE)

        def scan(first: int, stop: int, scratch: Scratch) -> None:
            columns, found = self.columns[first:stop], best_cuts[first:stop]
            scan_columns(growth, node, columns, FOR_THE_WINNER, scratch, found, None)

        self._over_columns(node, scan)
        exact_grow.choose_split(growth, node, self.columns, best_cuts)

    def _split(self, node: int) -> list[int]:
        """Make the two children, and hand each its rows, still sorted by every column."""
        growth, goes_left = self.growth, self.scratch.goes_left

        def partition(first: int, stop: int, scratch: Scratch) -> None:
            exact_grow.partition_columns(growth, node, first, stop, goes_left, scratch.arranged)

        chosen, choice = self.columns[[growth.nodes["feature"][node]]], np.empty(1, CHOICE)
        if growth.n_labels[chosen[0]]:  # Put its labels in their order again.
            scan_columns(growth, node, chosen, BLANKS_LAST_ONLY, self.scratch, choice, None)
        a_child_may_split = exact_grow.divide(growth, node, self.scratch, choice, None)
        if a_child_may_split:
            self._over_columns(node, partition)
        left = int(growth.nodes["left"][node])
        return [left, left + 1]

    # All that follows only shares those steps out between the threads and the kernel.

    def _grow_subtrees(self, roots: list[int]) -> None:
        while roots:
            roots.sort(key=self._size, reverse=True)
            unfinished = run(self._grow_for_a_while, [[root] for root in roots], self.threads)
            roots = [node for nodes in unfinished for node in nodes]

    def _grow_for_a_while(self, roots: list[int]) -> list[int]:
        """Takes and returns the stack of nodes that are still to grow."""
        queue, choices = np.array(roots + [0] * 255), np.empty(len(self.columns), CHOICE)
        with self._borrowed_scratch() as scratch:
            size = exact_grow.grow_queue(
                self.growth, queue, len(roots), CELLS_A_CALL, scratch, choices, self.buckets
            )
        return queue[:size].tolist()

    def _grow_in_turns(self, observer: Observer | None) -> None:
        """Leave the order of nodes to the kernel's queue. A watcher gets one turn at a time."""
        growth, scratch, choices = self.growth, self.scratch, np.empty(len(self.columns), CHOICE)
        queue, size = np.zeros(len(growth.nodes) + 1, np.int64), 1
        budget, n_drawn = 1 if observer else CELLS_A_CALL, growth.rules.max_features or None
        tried: dict[int, Array] = {}
        while size:
            node = int(queue[0 if growth.rules.max_leaves else size - 1])
            if observer and (node in tried or not self._may_split(node)):
                observer.saw(node, tried.get(node, self.columns))
            size = exact_grow.grow_queue(
                growth, queue, size, budget, scratch, choices, self.buckets
            )
            tried.setdefault(node, scratch.columns[0, :n_drawn].copy())

    def _over_columns(self, node: int, step: Callable[[int, int, Scratch], None]) -> None:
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
        worth_sharing = self.threads > 1 and size * len(self.columns) > CELLS_WORTH_A_THREAD
        return worth_sharing and size * 2 * self.threads > self._size(0)

    @contextmanager
    def _borrowed_scratch(self) -> Iterator[Scratch]:
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = new_scratch(self.growth, self.columns)
        yield scratch
        self._idle_scratch.append(scratch)
