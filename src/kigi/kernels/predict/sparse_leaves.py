"""Leaves that list only the classes that they hold. Any engine can find them."""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel
from kigi.kernels.runtime.threads import blocks

_LEAVES_AT_ONCE = 1 << 19


class LeafEntries(NamedTuple):
    """The cells of nodes × classes that are in a leaf and not 0, node after node."""

    counts: Array  # For each node.
    classes: Array
    amounts: Array


class SparseLeaves(NamedTuple):
    finder: Any  # An engine with an output for each tree, which is the number of the row's leaf.
    starts: Array  # Where each node's entries begin, and the last one's end.
    entries: LeafEntries
    scales: Array

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        for start, stop in blocks(len(scores), max(1, _LEAVES_AT_ONCE // len(self.scales))):
            leaves = np.zeros((stop - start, len(self.scales)))
            self.finder.add(cells[start * row_step :], row_step, column_step, leaves)
            _add_entries(leaves, self.starts, self.entries, self.scales, scores[start:stop])


@kernel
def _add_entries(
    leaves: Array, starts: Array, entries: LeafEntries, scales: Array, scores: Array
) -> None:
    for tree in range(len(scales)):
        for row in range(len(scores)):
            leaf = np.int64(leaves[row, tree])
            for at in range(starts[leaf], starts[leaf + 1]):
                scores[row, entries.classes[at]] += scales[tree] * entries.amounts[at]
