"""What is usual in each column of a table, and which of its rows stand apart.

The training rows of an isolation forest may hold outliers themselves: a few rows that a wide gap
parts from the rest, or a few labels that occur once or are far rarer than others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.threads import blocks, run
from kigi.table.table import Table

_WIDE_GAP = 0.5  # In ranges of all the values on its inner side.
_FAR_RARER = 10  # Times as many rows in the rarest ordinary label as in all the outliers.
_OUTLIERS_PER_COLUMN, _OUTLIERS_IN_ALL = 0.01, 0.02  # At most, as shares of the rows.
_FEWEST_ROWS = 10  # With fewer, no value is an outlier.
_OFTEN_NEW, _SELDOM_NEW = 0.2, 0.02  # Shares of rows whose label is the only one of its kind.
_USUAL = 0.05, 0.95
_USUAL_LABELS = 3
_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class ColumnProfiles:
    """An entry a column. A second axis has the low end and the high one; labels use the first."""

    present: Array  # Rows that are not blank.
    usual: list[list[float]]  # The middle 90% of a quantity, or the codes of the commonest labels.
    outliers: Array  # Rows.
    is_only_rare: Array  # The other rows all agree, so nothing says how far is far.
    ends: Array  # A quantity's outermost values, from the outside in. Otherwise NaN.
    counts: dict[int, Array]  # Of each label, in the columns that have labels.

    def novelty(self, feature: int) -> float:
        """From 0 to 1, how odd a new label is. In a column of names, one more is no surprise."""
        alone = 0 if self.outliers[feature, 0] else np.count_nonzero(self.counts[feature] == 1)
        share = alone / max(1, int(self.present[feature]))
        return min(1.0, max(0.0, (_OFTEN_NEW - share) / (_OFTEN_NEW - _SELDOM_NEW)))


def profile_columns(table: Table, threads: int) -> ColumnProfiles:
    (n_rows, n_columns), n_labels = table.values.shape, table.schema.unseen_codes
    profiles = ColumnProfiles(
        present=np.zeros(n_columns, np.int64),
        usual=[[]] * n_columns,
        outliers=np.zeros((n_columns, 2), np.int64),
        is_only_rare=np.zeros((n_columns, 2), bool),
        ends=np.full((n_columns, 2, _most_outliers(n_rows) + 1), np.nan),
        counts={},
    )
    values, quantities = table.values, np.flatnonzero(n_labels < 0)
    values = values.tocsc() if table.is_sparse else values

    def add(span: tuple[int, int]) -> None:
        features = quantities[slice(*span)]
        stored = _stored(values[:, features]) if table.is_sparse else (values.T[features], 0)
        _add_quantities(profiles, features, *stored)

    run(add, blocks(len(quantities), max(1, _CELLS_AT_ONCE // n_rows)), threads)
    for feature in np.flatnonzero(n_labels >= 0).tolist():
        _add_labels(profiles, feature, values[:, feature], n_labels[feature])
    _limit_outliers(profiles, n_rows)
    return profiles


def _most_outliers(present: Any) -> Any:
    return np.ceil(_OUTLIERS_PER_COLUMN * present).astype(np.int64) * (present >= _FEWEST_ROWS)


def _stored(columns: Any) -> tuple[Array, Array]:
    """Each sparse column as a row that ends in blanks, and how many zeros it leaves out."""
    counts = np.diff(columns.indptr)[:, np.newaxis]
    values = np.full((len(counts), counts.max() + 1), np.nan, columns.dtype)
    values[np.arange(values.shape[1]) < counts] = columns.data
    return values, columns.shape[0] - counts


def _add_quantities(profiles: ColumnProfiles, features: Array, values: Array, zeros: Any) -> None:
    """`values` has a row for each of `features`, and is ours to sort."""
    values.sort()
    each, present = (
        np.arange(len(values))[:, np.newaxis],
        np.full((len(values), 1), values.shape[1]),
    )
    if np.isnan(values[:, -1]).any():
        present -= np.isnan(values).sum(axis=1, keepdims=True)
    present += zeros
    inward = np.minimum(np.arange(profiles.ends.shape[2]), _most_outliers(present))
    middle = np.rint(np.multiply(_USUAL, present - 1)).astype(np.int64)
    ranks = np.concatenate([middle, inward, present - 1 - inward], axis=1)
    if np.ndim(zeros):
        past = ranks - (values < 0).sum(axis=1, keepdims=True)
        found = values[each, ranks - np.clip(past, 0, zeros)]
        found[(past >= 0) & (past < zeros)] = 0
    else:
        found = values[each, ranks]
    ends = profiles.ends[features] = found[:, 2:].reshape(len(values), 2, -1).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        ranges = np.abs(ends - ends[:, ::-1, -1:])
        is_wide = np.abs(ends[..., 1:] - ends[..., :-1]) > _WIDE_GAP * ranges[..., 1:]
    outliers = (is_wide * np.arange(1, ends.shape[2])).max(axis=2, initial=0)
    profiles.present[features], profiles.outliers[features] = present[:, 0], outliers
    profiles.is_only_rare[features] = ranges[each, [0, 1], outliers] == 0
    # By way of text, the float32 0.1 stays 0.1.
    usual = found[:, :2] if found.dtype == np.float64 else found[:, :2].astype(str).astype(float)
    for feature, pair in zip(features.tolist(), usual.tolist(), strict=True):
        profiles.usual[feature] = [] if pair[0] != pair[0] else pair


def _add_labels(profiles: ColumnProfiles, feature: int, values: Array, n_labels: int) -> None:
    codes = np.fmin(values, n_labels).astype(np.intp)  # A blank becomes one more label.
    counts = profiles.counts[feature] = np.bincount(codes, minlength=n_labels)[:n_labels]
    present = profiles.present[feature] = counts.sum()
    ascending = np.sort(counts)
    rarer = ascending.cumsum()[:-1]
    ends_singles = (ascending[:-1] == 1) & (ascending[1:] > 1)
    apart = ends_singles | (ascending[1:] >= _FAR_RARER * rarer)
    profiles.outliers[feature, 0] = rarer[apart & (rarer <= _most_outliers(present))].max(initial=0)
    usual = np.argsort(-counts, kind="stable")[:_USUAL_LABELS]
    covering = counts[usual].cumsum().searchsorted((_USUAL[1] - _USUAL[0]) * present) + 1
    profiles.usual[feature] = usual[:covering].tolist()


def _limit_outliers(profiles: ColumnProfiles, n_rows: int) -> None:
    """Where many columns each have outliers, such rows are normal, and only some still count."""
    outliers = profiles.outliers.reshape(-1)
    ranked = np.lexsort((outliers, profiles.is_only_rare.ravel()))
    outliers[
        ranked[outliers[ranked].cumsum() > max(_OUTLIERS_IN_ALL * n_rows, min(20, n_rows / 10))]
    ] = 0
