"""From C4.5's nodes, which have any number of branches, to a `Tree` of two-way splits."""

from collections import Counter

import numpy as np

from kigi.arrays import Array
from kigi.kernels.c45.grow import OTHERS, C45Growth
from kigi.kernels.c45.layout import add_up_nodes, lay_out
from kigi.kernels.predict.route import BOTH, LEAF, LEFT
from kigi.learn.thresholds import thresholds_between
from kigi.model.tree import Tree
from kigi.table.table import Table


class Thresholds:
    """C4.5 cuts at a value from the table: the largest that is not above the midpoint.

    Where that value is too long to read, a short decimal before the next one stands in for it.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self._sorted: dict[int, Array] = {}

    def between(self, features: Array, low_rows: Array, high_rows: Array) -> Array:
        low, high = (self.table.values[r, features].astype(float) for r in (low_rows, high_rows))
        with np.errstate(all="ignore"):
            # A value right at the midpoint must stay there whatever rounding does to either.
            middle = low / 2 + high / 2 + (high / 2 - low / 2) * 1e-6
            middle = np.fmin(np.fmax(middle, low), np.nextafter(high, -np.inf))
        order, start = np.argsort(features), 0
        for feature, count in Counter(features[order].tolist()).items():
            if feature not in self._sorted:
                self._sorted[feature] = np.sort(self.table.values[:, feature]).astype(float)
            own, values, start = order[start : start + count], self._sorted[feature], start + count
            after = values.searchsorted(middle[own], "right")
            low[own], high[own] = values[after - 1], values[after]
        if (long := ~_is_short(low)).any():
            low[long] = thresholds_between(low[long], high[long], features[long], self.table.schema)
        return low + 0.0


def _is_short(values: Array) -> Array:
    """Whether each is a whole number, or a decimal of at most eight digits."""
    with np.errstate(all="ignore"):
        scale = 10 ** (8 - np.ceil(np.log10(np.abs(values)))).clip(0, 22)
        return np.isfinite(values) & (np.rint(values * scale) / scale == values)


def name_branches(growth: C45Growth, thresholds: Thresholds) -> None:
    """The grower knows rows; give its splits their thresholds and its branches their labels."""
    nodes = growth.nodes[: growth.n_nodes[0]]
    nodes["origin"] = np.arange(len(nodes))
    splits = np.flatnonzero((nodes["child"] != LEAF) & ~growth.is_category[nodes["feature"]])
    rows = (nodes[name][nodes["child"][splits]] for name in ("row", "next_row"))
    nodes["threshold"][splits] = thresholds.between(nodes["feature"][splits], *rows)
    by = nodes["parted_by"]
    named = np.flatnonzero((by != LEAF) & growth.is_category[by] & (nodes["label"] != OTHERS))
    nodes["label"][named] = thresholds.table.values[nodes["row"][named], by[named]]


def finished_tree(growth: C45Growth, n_labels: Array) -> tuple[Tree, Array]:
    """The tree, and for each of its nodes the grown node that it stands for, or LEAF."""
    capacity = 3 * int(growth.n_nodes[0])
    source, left, label, pending = np.empty((4, capacity), np.int32)
    chained = np.zeros(capacity, bool)
    size = lay_out(growth.nodes, n_labels, source, left, label, chained, pending)
    source, left, label, chained = source[:size], left[:size], label[:size], chained[:size]
    is_empty = source < 0  # A leaf for the labels that its split never met.
    source = np.where(is_empty, ~source, source)
    nodes, value = growth.nodes[source], growth.values[source]
    weight, rows = np.where(is_empty, 0, nodes["weight"]), np.where(is_empty, 0, nodes["rows"])
    entropy = np.empty(size)
    add_up_nodes(left, chained, rows, weight, value, entropy)
    inner, has_label = left != LEAF, label != LEAF
    tree = Tree(
        feature=np.where(inner, nodes["feature"], LEAF),
        left=left,
        threshold=np.where(inner & ~has_label, nodes["threshold"], 0),
        missing=np.where(inner, BOTH, LEFT),
        unseen=np.where(inner, BOTH, LEFT),
        chained=chained,
        rows=rows,
        weight=weight,
        impurity=entropy,
        value=value,
        label_offsets=np.concatenate([[0], np.cumsum(has_label)]),
        label_codes=label[has_label],
    )
    return tree, np.where(is_empty | chained, LEAF, nodes["origin"])
