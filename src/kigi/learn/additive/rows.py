"""Where the training rows fall in a table."""

from collections.abc import Sequence

import numpy as np

from kigi.arrays import Array
from kigi.model.terms import Axis
from kigi.table.table import Table

_FAR = 0.005  # The share of the values at either end that a chart need not reach.


def cells_of(table: Table, column: int) -> Array:
    values = table.values[:, [column]].toarray() if table.is_sparse else table.values[:, column]
    return values.astype(np.float64, copy=False).ravel()


def new_axis(table: Table, column: int, edges: Array) -> Axis:
    values = cells_of(table, column)
    known = values[np.isfinite(values)]
    span = np.quantile(known, [_FAR, 1 - _FAR], method="nearest") if len(known) else np.zeros(2)
    is_used = np.isfinite(edges) & (not table.schema.columns[column].is_category)
    return Axis(column, np.unique(edges[is_used]), span)


def entries_of(table: Table, axes: Sequence[Axis]) -> tuple[Array, ...]:
    return tuple(axis.entries(cells_of(table, axis.feature), table.schema) for axis in axes)


def totals_in(table: Table, axes: Sequence[Axis], amounts: Array | None = None) -> Array:
    """For each entry the sum of its rows' `amounts`, or else their number."""
    shape = [axis.size(table.schema) for axis in axes]
    places = np.ravel_multi_index(entries_of(table, axes), shape)
    return np.bincount(places, amounts, np.prod(shape)).reshape(shape)
