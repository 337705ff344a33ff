"""What a booster expects of dates after the last that it saw.

Left alone, trees give all the future the level of the last few days, with their weather. So half of
the recent rows train as if they came just after the end: the future gets their average, and the
other half still teaches each day. How far back is recent is found by forecasting within the table.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.learn.duplicates import row_hashes
from kigi.learn.features.association import ROWS_TESTED, Residuals
from kigi.learn.features.dates import date_columns
from kigi.learn.features.settings import FeatureSettings
from kigi.learn.training import TrainingSet
from kigi.table.dates.instants import DAY, SECOND
from kigi.table.table import Table

_WINDOWS = 1 / np.array([256, 64, 32, 16, 8, 4])  # Shares of the rows. The first is one bin.
_HORIZON, _ORIGINS = 0.2, 100
_FEWEST_ROWS = 100


def with_recent_rows_ahead(data: TrainingSet, settings: FeatureSettings) -> TrainingSet:
    dates, schema = date_columns(data, settings), data.table.schema
    if "calendar" not in settings.families or not dates:
        return data
    starts = data.on_sample(partial(_window_starts, dates), ROWS_TESTED)
    values = np.array(data.table.values, order="F")
    is_moved = row_hashes(values[:, : len(schema.inputs)]) >= 2**63  # Copies of a row go together.
    for index, start in zip(dates, starts, strict=True):
        instants = values[:, index]
        last = data.comm.max(instants[~np.isnan(instants)])
        step = DAY if schema.columns[index].kind == "date" else SECOND
        instants[is_moved & (instants >= start)] = last + step
    return replace(data, table=Table(schema, values))


def _window_starts(dates: list[int], data: TrainingSet) -> list[float]:
    residuals = Residuals(data, dates, by_boosting=True)

    def start(instants: Array) -> float:
        order = np.argsort(instants, kind="stable")[: np.count_nonzero(~np.isnan(instants))]
        if len(order) < _FEWEST_ROWS:
            return np.inf
        sizes = np.ceil(_WINDOWS * len(order)).astype(np.intp)
        best = _forecast_errors(residuals.of_pilot[order], sizes).argmin()
        return float(instants[order[-sizes[best]]]) if best else np.inf

    return [start(data.table.values[:, index]) for index in dates]


def _forecast_errors(series: Array, sizes: Array) -> Array:
    """For each size, the squared error of the mean of so many rows as that of the rows to come."""
    n_rows = len(series)
    totals = np.vstack([np.zeros(series.shape[1]), series.cumsum(axis=0)])
    origins = np.linspace(sizes.max(), n_rows - sizes[1], _ORIGINS).astype(np.intp)
    ends = np.minimum(origins + int(_HORIZON * n_rows), n_rows)
    later = (totals[ends] - totals[origins]) / (ends - origins)[:, np.newaxis]
    recent = [(totals[origins] - totals[origins - size]) / size for size in sizes]
    return np.square(recent - later).sum(axis=(1, 2))
