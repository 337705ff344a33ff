"""A linear start as steps, so that it can join the tables."""

import numpy as np

from kigi.arrays import Array
from kigi.features import LabelStatistic
from kigi.learn.additive.rows import cells_of, totals_in
from kigi.learn.boosting.binning import choose_bins
from kigi.model.model import LinearTerm
from kigi.model.terms import Axis
from kigi.table.table import Table


def line_edges(linear: LinearTerm, table: Table, max_bins: int) -> dict[int, Array]:
    """For each of the line's columns, where its steps end."""
    ignored = ~np.isin(np.arange(len(table.schema)), linear.features)
    mapper = choose_bins(table, max_bins, 1, 1, ignored=ignored)
    edges = {column: np.empty(0) for column in linear.features.tolist()}
    for column, (first, count) in zip(mapper.column_of.tolist(), mapper.edge_spans, strict=True):
        edges[column] = mapper.edges[first : first + count]
    return edges


def line_points(linear: LinearTerm, column: int, axis: Axis, table: Table) -> Array:
    """Entries × outputs. A step takes the line's value at the mean of its rows, or at its edge."""
    own = linear.features == column
    low, high = linear.low[own], linear.high[own]
    if isinstance(feature := table.schema.feature_at(column), LabelStatistic):
        places = feature.means
    else:
        values = cells_of(table, column).clip(low.min(), high.max())
        sums, counts = totals_in(table, [axis], values)[:-1], totals_in(table, [axis])[:-1]
        edges = np.r_[axis.edges, axis.edges[-1:], 0][: len(sums)]
        places = np.divide(sums, counts, edges, where=counts > 0)
    offsets = places[:, np.newaxis].clip(low, high) - linear.center[own]
    return np.pad(np.einsum("es,so->eo", offsets, linear.coefficients[own]), ((0, 1), (0, 0)))
