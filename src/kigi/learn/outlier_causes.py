"""What the columns say about a few rows whose targets lie far from all the others."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from kigi.arrays import Array
from kigi.learn.cart.fit import Pruning, fit_tree
from kigi.learn.cart.grow import CartSettings
from kigi.learn.training import TrainingSet
from kigi.table.table import Table

_CHANCE = 0.01  # That rows picked at random have as much in common, in any of the columns.
_FAR_CELL = 2  # Times the distance of any ordinary row from the column's median.


def explained_rows(data: TrainingSet, is_far: Array, median: float) -> Array:
    """For each far row, whether some column accounts for it."""
    distances, n_columns = data.target - median, len(data.table.schema)
    is_explained = np.zeros(np.count_nonzero(is_far), bool)
    n_copies = np.zeros(len(is_explained), np.int64)
    for values, is_category in _columns(data.table, is_far):
        if not is_category:
            is_explained |= _are_far_out_too(values, distances, is_far)
            n_copies += (values == data.target)[is_far]
        filled = np.where(np.isnan(values), np.inf, values)
        own, ordered = filled[is_far], np.sort(filled)
        for sign in (-1, 1):
            rows = np.flatnonzero(np.sign(distances[is_far]) == sign)
            while len(rows) > 1:
                chance, is_inside = _tightest_cluster(own[rows], ordered, is_category)
                if chance * n_columns > _CHANCE:
                    break
                is_explained[rows[is_inside]], rows = True, rows[~is_inside]
    return is_explained & (n_copies < 2)  # A row full of -9999 explains nothing.


def _columns(table: Table, is_far: Array) -> Iterator[tuple[Array, bool]]:
    """Of a sparse table, only the columns in which a far row has a value."""
    columns = table.schema.columns
    if not table.is_sparse:
        for values, column in zip(table.values.T, columns, strict=True):
            yield values.astype(np.float64), column.is_category
        return
    by_column = table.values.tocsc()
    for index in np.unique(table.values[is_far].indices):
        yield by_column[:, [index]].toarray()[:, 0].astype(np.float64), columns[index].is_category


def _tightest_cluster(own: Array, ordered: Array, is_category: bool) -> tuple[float, Array]:
    """The range or category least likely to hold so many of `own`: that chance, and which."""
    sorted_own = np.sort(own)
    low, high = (sorted_own[ends] for ends in np.triu_indices(len(own)))
    high = low if is_category else high
    counts, sizes = (
        values.searchsorted(high, "right") - values.searchsorted(low)
        for values in (sorted_own, ordered)
    )
    shares, n_distinct = sizes / len(ordered), 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    # The column has many places for a range of this size, and any would have done.
    places = np.minimum(len(own) / shares, n_distinct)
    chances = np.where(counts > 1, bdtrc(counts - 1, len(own), shares) * places, 1)
    best = np.argmin(chances)
    return float(chances[best]), (low[best] <= own) & (own <= high[best])


def _are_far_out_too(values: Array, distances: Array, is_far: Array) -> Array:
    """Whether each far row lies so far out in a column that a power of it could give the target.

    The capital has many times the people of any other town, and so many times the shops.
    """
    known = values[~is_far & np.isfinite(values)]
    if not len(known) or not (reach := np.abs(known - (median := np.median(known))).max()):
        return np.zeros(np.count_nonzero(is_far), bool)
    needed = np.cbrt(np.abs(distances[is_far]) / np.abs(distances[~is_far]).max())
    return np.abs(values[is_far] - median) / needed.clip(min=_FAR_CELL) > reach


def unexplained_share(data: TrainingSet) -> float:
    """The share of the target's variance that a pruned tree leaves on held-out rows."""
    curve = fit_tree(data, CartSettings("squared_error"), Pruning("cv"), 1).model.curve
    if curve is None or not curve.held_out[0]:
        return 1.0
    return float(curve.held_out.min() / curve.held_out[0])
