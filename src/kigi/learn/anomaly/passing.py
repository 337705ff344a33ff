"""Columns that move on as time passes: dates, counters, and numbers that follow a date."""

import numpy as np

from kigi.arrays import Array, centered_ranks
from kigi.learn.anomaly.profiles import ColumnProfiles
from kigi.table.dates.instants import DAY
from kigi.table.schema import Schema
from kigi.table.table import Table

_YEAR = 365 * DAY
# The least range of a date: going back, going on, and going on where training has a far one.
_PAST, _FUTURE, _FUTURE_SEEN_WRONG = _YEAR, 60 * _YEAR, 4 * _YEAR
_FEWEST_ROWS, _ROWS_SAMPLED = 30, 200
_COUNTS, _FOLLOWS = 0.99, 0.9  # Correlations with the row's number, and with a date.


def dates_of(schema: Schema) -> list[int]:
    return [i for i, column in enumerate(schema.columns) if column.kind in ("date", "datetime")]


def leeway_for_time(table: Table, profiles: ColumnProfiles) -> Array:
    """Columns × (low end, high end): how many times its range a value must lie out to be far."""
    leeway, dates = np.ones((len(table.schema), 2)), dates_of(table.schema)
    for date in dates:
        low, high = profiles.ends[date, [0, 1], profiles.outliers[date]]
        is_wrong = profiles.ends[date, 1, 0] - high > _FUTURE_SEEN_WRONG
        least = np.array([_PAST, _FUTURE_SEEN_WRONG if is_wrong else _FUTURE])
        leeway[date] = np.fmax(1, least / np.fmax(high - low, 1))
    if table.is_sparse or table.n_rows < _FEWEST_ROWS or len(table.schema) == 1:
        return leeway
    some = table.values[:: max(1, table.n_rows // _ROWS_SAMPLED)].astype(np.float64)
    is_number = table.schema.is_number
    is_sorted = (some[1:] > some[:-1]).all(axis=0) | (some[1:] < some[:-1]).all(axis=0)
    for column in np.flatnonzero(is_number & is_sorted):
        if abs(_correlations(np.arange(len(some)), some[:, [column]])[0]) > _COUNTS:
            leeway[column, 1] = np.inf
    for date in dates:
        known = some[~np.isnan(some[:, date])]
        if len(known) >= _FEWEST_ROWS:
            places = ranks(known)
            following = _correlations(places[:, date], places) * is_number
            leeway[following < -_FOLLOWS, 0] = leeway[following > _FOLLOWS, 1] = np.inf
    return leeway


def ranks(values: Array) -> Array:
    """Within each column, from -0.5 to 0.5. Ties share a rank, and a blank gets 0."""
    found = np.zeros(values.shape)
    for column, own in zip(values.T, found.T, strict=True):
        is_known = ~np.isnan(column)
        own[is_known] = centered_ranks(column[is_known])
    return found


def _correlations(one: Array, others: Array) -> Array:
    with np.errstate(all="ignore"):
        one, others = one - one.mean(), others - others.mean(axis=0)
        return one @ others / np.sqrt(one @ one * np.square(others).sum(axis=0))
