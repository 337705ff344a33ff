"""Which columns a node may split on: all those on a path must lie in one of the user's sets."""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.tree import GrowingTree
from kigi.kernels.runtime.jit import inlined, int64


class ColumnSets(NamedTuple):
    """One list after another: each column's sets, and then each set's columns."""

    n_columns: int  # 0 without a constraint.
    starts: Array
    items: Array  # A set is numbered as its list is.
    hits: Array  # For each set, the splits above a node that lie in it.
    parents: Array  # For each node.


def new_column_sets(members: Any, n_nodes: int) -> ColumnSets:
    """`members` is a sparse matrix of sets × columns, or None."""
    if members is None:
        return ColumnSets(0, *np.empty((4, 0), np.int64))
    by_column, by_set = members.tocsc(), members.tocsr()
    starts = np.append(by_column.indptr, by_column.nnz + by_set.indptr[1:]).astype(np.int64)
    items = np.append(members.shape[1] + by_column.indices, by_set.indices).astype(np.int64)
    hits, parents = np.zeros(len(starts), np.int64), np.zeros(n_nodes, np.int64)
    return ColumnSets(int(members.shape[1]), starts, items, hits, parents)


@inlined
def open_columns(
    sets: ColumnSets, tree: GrowingTree, column_of: Array, node: int, is_open: Array
) -> None:
    """Mark the columns of each set that holds every split above a newly made node."""
    starts, items, hits, parents = sets.starts, sets.items, sets.hits, sets.parents
    depth = tree.nodes[node].depth * (sets.n_columns > 0)
    for column in range(len(is_open)):
        is_open[column] = depth == 0
    if depth:
        parents[node] = tree.status.parent
    above = node
    for step in range(2 * depth):  # The second walk up the path clears the counts.
        above = parents[above if above else node]
        column = column_of[tree.splits[above].feature]
        for i in range(starts[column], starts[column + 1]):
            own = items[i]
            hits[own] = hits[own] + 1 if step < depth else int64(0)
            if hits[own] == depth:
                for j in range(starts[own], starts[own + 1]):
                    is_open[items[j]] = True
