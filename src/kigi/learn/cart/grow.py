"""Split each node where impurity falls most, until a rule says stop."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.grow import make_roots
from kigi.kernels.exact.state import NODE, CartGrowth, SplitRules
from kigi.learn.cart.rows import DistinctRows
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
    scale_targets: bool = True  # Whether each of several is divided by its standard deviation.


def start_growth(
    rows: DistinctRows,
    cells: Array,
    settings: CartSettings,
    seed: int = 0,
    bounds: Array | None = None,
) -> CartGrowth:
    """A root over the rows of `cells`, and room for the largest tree that the settings allow.

    With `bounds`, `cells` holds the rows of several trees, one after another.
    """
    n_cells = cells.shape[1]
    bounds = np.array([0, n_cells]) if bounds is None else bounds
    n_roots, n_rows = len(bounds) - 1, int(rows.sizes.sum()) or n_cells
    rules = SplitRules(
        max_depth=min(settings.max_depth or n_rows, n_rows),
        max_leaves=min(settings.max_leaf_nodes or 0, n_rows),
        min_samples_split=settings.min_samples_split,
        min_samples_leaf=min(settings.min_samples_leaf, n_rows),
        min_gain=0.0,
        at_median=settings.at_median,
        branch_per_label=settings.branch_per_label,
        max_features=settings.max_features or 0,
        seed=seed,
    )
    most_leaves = min(n_rows // settings.min_samples_leaf, rules.max_leaves or n_rows, n_cells)
    if not settings.branch_per_label:
        most_leaves = min(most_leaves, n_roots << min(rules.max_depth, 32))
    room = 2 * most_leaves + n_roots
    growth = CartGrowth(
        cells=cells,
        n_labels=np.maximum(rows.table.schema.unseen_codes, 0),
        nodes=np.empty(room, NODE),
        values=np.empty((room, rows.n_outputs)),
        n_nodes=np.array([n_roots], np.int64),
        targets=rows.targets,
        sizes=rows.sizes,
        rules=rules,
        cross_fitting=rows.cross_fitting,
    )
    make_roots(growth, bounds)
    min_gain = float(settings.min_impurity_decrease * growth.nodes["weight"][0])
    return growth._replace(rules=rules._replace(min_gain=min_gain))
