"""From the grower's nodes, which know rows, to a `Tree`, which knows thresholds and labels."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.finish import NodeArrays, collect_labels, copy_nodes
from kigi.kernels.exact.state import CartGrowth
from kigi.learn.cart.prune import reachable
from kigi.learn.thresholds import thresholds_between
from kigi.model.forest import Forest
from kigi.model.tree import ARRAY_TYPES
from kigi.table.table import Table, matrix_of


def finished_trees(
    growth: CartGrowth, table: Table, n_roots: int = 1, scale: float = 1.0
) -> Forest:
    """The trees, numbered alike for any threads. Several roots have repeated rows."""
    order, left, bounds = reachable(growth.nodes["left"][: growth.n_nodes[0]], n_roots)
    arrays: dict[str, Array] = {
        name: left if name == "left" else np.empty(len(order), ARRAY_TYPES[name])
        for name in NodeArrays._fields
    }
    room = len(order) // 2 + 1
    numeric, sides = np.empty(room, np.intp), np.empty((2, room), np.int32)
    count, n_labels = copy_nodes(growth.nodes, order, bounds, NodeArrays(**arrays), numeric, sides)
    numeric, (low, high) = numeric[:count], _in_table(sides[:, :count], table, n_roots)
    threshold = arrays["threshold"] = np.zeros(len(order))
    threshold[numeric] = threshold_between_rows(table, arrays["feature"][numeric], low, high)
    arrays["unseen"], arrays["value"] = arrays["missing"], growth.values.take(order, axis=0)
    labels = np.empty(n_labels, np.int64)
    if n_labels:
        rows = _in_table(growth.cells[-1], table, n_roots)
        seen_at = np.full(growth.n_labels.max(), -1)
        collect_labels(growth.nodes, order, rows, *matrix_of(table.values), seen_at, labels)
        labels.sort()
    return Forest.of_nodes(arrays, bounds, labels, scale)


def threshold_between_rows(table: Table, features: Array, low: Array, high: Array) -> Array:
    if not len(features):
        return np.empty(0)
    values = table.values
    return thresholds_between(values[low, features], values[high, features], features, table.schema)


def _in_table(rows: Array, table: Table, n_roots: int) -> Array:
    return rows % table.n_rows if n_roots > 1 else rows
