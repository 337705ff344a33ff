"""Setting finished trees aside, so that one call can grow many.

On a small table a tree takes less time than a return to Python, where threads wait for each other.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.layout import BINS, NONE, new_record, record_type
from kigi.kernels.histogram.tree import GrowingTree
from kigi.kernels.runtime.jit import inlined

_EFFORT_PER_CALL, _MOST_TREES = 2_000_000, 200  # A call grows trees for some milliseconds.
_COUNTS = record_type("trees nodes category_splits")
# What is kept of a node and its split. A root's `node` is 0.
_KEPT = np.dtype(
    [(name, np.int32) for name in ("node", "left", "feature", "cut", "missing_left")]
    + [("rows", np.int64), ("weight", np.int64), ("value", np.float64), ("merit", np.float64)],
    align=True,
)


class Grown(NamedTuple):
    """Trees, one after another."""

    nodes: Array
    goes_left: Array  # Splits of categories × bins.


class Finished(NamedTuple):
    counts: Any
    nodes: Array
    goes_left: Array
    held_out: Array
    scores: Array  # Trees × held-out rows: those of the tree's output, once it was added.


def new_finished(n_rows: int, tile_lines: Array, n_nodes: int, held_out: Array | slice) -> Finished:
    if isinstance(held_out, slice):
        held_out = np.arange(*held_out.indices(n_rows))
    effort = n_rows * len(tile_lines) + n_nodes * (tile_lines[-1] + BINS)
    n_trees = min(_MOST_TREES, 1 + _EFFORT_PER_CALL // effort)
    return Finished(
        new_record(_COUNTS),
        nodes=np.empty(n_trees * n_nodes, _KEPT),
        goes_left=np.empty((n_trees * n_nodes // 2, BINS), np.uint8),
        held_out=held_out.astype(np.uint32),
        scores=np.empty((n_trees, len(held_out))),
    )


def take_out(finished: Finished) -> tuple[Grown, Array]:
    """The trees that were set aside, and the held-out scores after each."""
    counts = finished.counts
    trees, nodes, splits = counts.item()
    counts["trees"] = counts["nodes"] = counts["category_splits"] = 0
    grown = Grown(finished.nodes[:nodes].copy(), finished.goes_left[:splits].copy())
    return grown, finished.scores[:trees].copy()


@inlined
def set_aside(finished: Finished, tree: GrowingTree, raw: Array) -> None:
    counts, held_out = finished.counts, finished.held_out
    for node in range(tree.status.n_nodes):
        own, split, kept = tree.nodes[node], tree.splits[node], finished.nodes[counts.nodes + node]
        kept.node, kept.left, kept.rows = node, own.left, own.rows
        kept.weight, kept.value, kept.merit = own.weight, own.value, own.merit
        kept.feature, kept.cut, kept.missing_left = split.feature, split.cut, split.missing_left
        if own.left != NONE and split.cut == 0:
            copy, goes_left = finished.goes_left[counts.category_splits], tree.goes_left[node]
            for bin in range(index(BINS)):
                copy[bin] = goes_left[bin]
            counts.category_splits += 1
    scores = finished.scores[counts.trees]
    for i in range(index(len(held_out))):
        scores[i] = raw[held_out[i]]
    counts.nodes += tree.status.n_nodes
    counts.trees += 1
