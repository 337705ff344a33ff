"""What the exact grower's kernels work on."""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.buckets import Buckets
from kigi.kernels.exact.cross_fit import CrossFitting
from kigi.kernels.exact.gains import Targets
from kigi.kernels.exact.pooling import Pool

TIE = 1e-10  # Gains closer than this share of the node's impurity are equal.
SORTED, BLANKS_FIRST = range(2)  # The forms in which a column of numbers is swept.

NODE = np.dtype(
    [
        *[(name, np.float64) for name in ("weight", "impurity", "priority")],
        *[(name, np.int32) for name in ("start", "stop", "depth", "feature", "left", "n_labels")],
        ("rows", np.int32),  # More than its cells, if rows were merged.
        *[(name, np.int32) for name in ("cut", "branches")],  # As in its CHOICE; 0 until then.
        *[(name, np.int32) for name in ("low_row", "high_row")],  # Either side of the threshold.
        # `chained` marks a node that only goes on with its parent's many-way split.
        *[(name, np.uint8) for name in ("form", "missing", "chained", "stopped")],
    ],
    align=True,
)
CHOICE = np.dtype(
    [
        ("score", np.float64),  # The gain, or the held-out gain. Negative if it may not be chosen.
        ("cut", np.int32),  # The rank that comes first on the right in the sweep, or -1 for none.
        *[(name, np.int32) for name in ("form", "branches")],
        ("n_pooled", np.int32),  # The number of cells, if they were pooled.
    ]
)


class SplitRules(NamedTuple):
    max_depth: int
    max_leaves: int  # 0 for no limit.
    min_samples_split: int
    min_samples_leaf: int
    min_gain: float
    at_median: bool
    branch_per_label: bool
    max_features: int  # Columns to draw at each node; 0 to try them all, in order.
    seed: int


class CartGrowth(NamedTuple):
    """Trees being grown. A node owns `cells[:, start:stop]`; the last column is plain rows.

    With `Buckets` there is only one other column, to sort into when a node needs to.
    """

    cells: Array
    n_labels: Array  # By column; 0 for numbers.
    nodes: Array  # The roots come first.
    values: Array
    n_nodes: Array  # One counter, shared by the threads.
    targets: Targets
    sizes: Array  # By row: how many identical rows it stands for. Empty if each stands for one.
    rules: SplitRules
    cross_fitting: CrossFitting


class CartScratch(NamedTuple):
    """One thread's working memory."""

    arranged: Array
    gains: Array
    goes_left: Array
    counts: Array
    links: Array
    label_integers: Array  # Four rows: first cell, number of cells, number of rows, order.
    label_floats: Array  # Two rows: weight, key.
    label_values: Array
    columns: Array  # Two rows: the columns in the order last drawn, and as they began.
    pool: Pool
    fold_sums: Array
    buckets: Buckets
