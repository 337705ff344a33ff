"""What a CART tree is grown from: its settings, its root, and the memory to work in."""

from dataclasses import dataclass

import numpy as np

from kigi.kernels.buckets import MOST_BUCKETS
from kigi.kernels.cross_fit import N_SUMS
from kigi.kernels.exact_grow import make_roots
from kigi.kernels.exact_state import NODE, Growth, Rules, Scratch
from kigi.kernels.exact_sweep import ABSOLUTE_ERROR, GINI, SQUARED_ERROR
from kigi.kernels.jit import Array
from kigi.kernels.pooling import ROWS_WORTH_POOLING, Pool
from kigi.kernels.vectors import FAN
from kigi.learn.cart.rows import Rows
from kigi.model.model import Criterion


@dataclass(frozen=True)
class CartSettings:
    criterion: Criterion
    at_median: bool = False
    branch_per_label: bool = False
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    max_features: int | None = None  # Columns drawn at each node, by a forest.


def start_growth(
    rows: Rows, cells: Array, settings: CartSettings, seed: int = 0, bounds: Array | None = None
) -> Growth:
    """A root over the rows of `cells`, and room for the largest tree that the settings allow.

    With `bounds`, `cells` holds the rows of several trees, one after another.
    """
    n_cells = cells.shape[1]
    bounds = np.array([0, n_cells]) if bounds is None else bounds
    n_roots, n_rows = len(bounds) - 1, int(rows.sizes.sum()) or n_cells
    max_depth = min(settings.max_depth or n_rows, n_rows)
    max_leaves = min(settings.max_leaf_nodes or 0, n_rows)
    most_leaves = min(n_rows // settings.min_samples_leaf, max_leaves or n_rows, n_cells)
    if not settings.branch_per_label:
        most_leaves = min(most_leaves, n_roots << min(max_depth, 32))
    room = 2 * most_leaves + n_roots
    growth = Growth(
        cells=cells,
        n_labels=np.maximum(rows.table.schema.unseen_codes, 0),
        nodes=np.empty(room, NODE),
        values=np.empty((room, rows.n_outputs)),
        n_nodes=np.array([n_roots], np.int64),
        targets=rows.targets,
        sizes=rows.sizes,
        rules=Rules(
            max_depth=max_depth,
            max_leaves=max_leaves,
            min_samples_split=settings.min_samples_split,
            min_samples_leaf=min(settings.min_samples_leaf, n_rows),
            min_gain=0.0,
            at_median=settings.at_median,
            branch_per_label=settings.branch_per_label,
            max_features=settings.max_features or 0,
            seed=seed,
        ),
        cross_fitting=rows.cross_fitting,
    )
    make_roots(growth, bounds)
    min_gain = float(settings.min_impurity_decrease * growth.nodes["weight"][0])
    return growth._replace(rules=growth.rules._replace(min_gain=min_gain))


def new_scratch(growth: Growth, columns: Array) -> Scratch:
    """One thread's working memory."""
    n_labels, width = int(growth.n_labels.max()) + 1, growth.values.shape[1]
    n_rows, n_table_rows = growth.cells.shape[1], len(growth.targets.quantity)
    needs_links = growth.targets.criterion == ABSOLUTE_ERROR
    return Scratch(
        arranged=np.empty(n_rows + FAN, np.int64),
        gains=np.empty(n_rows),
        goes_left=np.empty(n_table_rows, np.uint8),
        counts=np.empty(3 * width + 16),  # The padding keeps threads off each other's lines.
        links=np.empty((n_table_rows + 1 if needs_links else 0, 2), np.int32),
        label_integers=np.empty((4, n_labels), np.int64),
        label_floats=np.empty((2, n_labels)),
        label_values=np.empty((n_labels, width)),
        columns=np.array([columns, columns]),
        pool=_new_pool(growth, most_sums(growth)),
        fold_sums=np.empty((N_SUMS, 1 + width)),
    )


def most_sums(growth: Growth) -> int:
    """Of labels or buckets in a column, blanks included."""
    return max(int(growth.n_labels.max()), MOST_BUCKETS) + 1


def _new_pool(growth: Growth, n_sums: int) -> Pool:
    targets, n_rows, width = growth.targets, growth.cells.shape[1], growth.values.shape[1]
    room = min(n_rows, max(n_rows // ROWS_WORTH_POOLING, n_sums * width)) + 1
    is_binary = targets.criterion == GINI and width == 2
    return Pool(
        cells=np.empty(room, np.int64),
        targets=targets._replace(
            criterion=SQUARED_ERROR if is_binary else targets.criterion,
            quantity=np.empty(room),
            label=np.empty(room, np.int32),
            weight=np.empty(room),
        ),
        sizes=np.empty(room, np.int32),
        value=np.empty(width + 16),
        places=np.empty(width + 16, np.uint32),
        tally=np.empty(n_sums * max(width, 2) + 1),
    )
