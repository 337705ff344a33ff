"""Where an exact formula does not hold by rule, as for the orders that had a discount."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.learn.anomaly.boosters import Predictors
from kigi.learn.anomaly.formula import Formula
from kigi.learn.boosting.losses import SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.forest import Forest
from kigi.table.table import Table

_ONE_TREE = BoostSettings(rounds=1, learning_rate=1.0, max_leaf_nodes=8, min_samples_leaf=10)
_MOSTLY, _OFTEN, _SELDOM = 0.6, 0.2, 0.004
_FEW_VALUES, _ROWS_SAMPLED = 24, 200


def exception_tree(table: Table, column: int, rows: Array, is_off: Array) -> tuple[Forest, Array]:
    """A tree that gives 1 where most rows are off and 0 elsewhere, and what it gives each row.

    It reads only columns of few values. Any other might stand out through the mistake itself.
    """
    nothing = Forest.of([]), np.zeros(table.n_rows)
    if np.count_nonzero(is_off & rows) < _ONE_TREE.min_samples_leaf:
        return nothing
    some = np.sort(np.nan_to_num(table.values[:_ROWS_SAMPLED]), axis=0)
    is_coarse = (some[1:] != some[:-1]).sum(axis=0) < min(_FEW_VALUES, len(some) / 4)
    if not (columns := [k for k in np.flatnonzero(is_coarse).tolist() if k != column]):
        return nothing
    grown = Predictors(table, columns, None).boost(is_off * 1.0, rows, SquaredError(), _ONE_TREE)
    if not (is_exempt := grown.raw[0] > _MOSTLY).any():
        return nothing
    values = grown.base[0] + grown.trees.arrays["value"] > _MOSTLY
    return replace(grown.trees, arrays={**grown.trees.arrays, "value": values}), is_exempt * 1.0


def lacks_a_term(formula: Formula, cells: Array, expected: Array, off: Array) -> bool:
    """Whether the rows that miss a sum look as if the table left out a part that is seldom there.

    They then miss on one side, each by its own amount. Slips fall on both sides, and a shared
    mistake has one size or one ratio.
    """
    n_rows, is_often_zero = len(cells), np.mean(cells == 0) > _OFTEN
    misses, ratios = (cells - expected)[off], (cells / expected)[off]
    ratios = np.where((ratios == 0) & is_often_zero, np.nan, ratios)  # An ordinary value, then.
    is_sum = not any(isinstance(term, Pair) for term in formula.terms) and len(formula.terms) > 1
    if not is_sum or len(misses) < max(_ONE_TREE.min_samples_leaf, _SELDOM * n_rows):
        return False
    sizes = (misses / np.abs(misses).max()).round(4), ratios.round(2)
    counts = (np.unique(own, return_counts=True, equal_nan=False)[1] for own in sizes)
    is_shared = any(2 * own.max() > len(misses) for own in counts)
    return abs(np.sign(misses).mean()) > _MOSTLY and not is_shared
