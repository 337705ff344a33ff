"""Columns that the fit was not given, though they move with the target."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import KigiError
from kigi.forecast.effects.residuals import has_relative_effects, residuals_of, units_of
from kigi.forecast.series.known import infer_known
from kigi.forecast.series.panel import Panel
from kigi.forecast.series.rows import Roles, Rows
from kigi.forecast.windows import seasons_of
from kigi.table.encode import named_columns
from kigi.table.inputs import open_input

_MOST_COLUMNS, _MOST_ROWS, _MOST_NAMED = 30, 200_000, 3
_LEAST_SHARE, _LEAST_STANDARD_ERRORS = 0.05, 5


def useful_columns(table: Any, roles: Roles, rows: Rows, panel: Panel) -> tuple[str, ...]:
    """Those that explain most of what the level, the season and the known columns leave."""
    names = [name for name in open_input(table).names or () if name not in roles.names]
    if not names:
        return ()
    count = int(np.searchsorted(panel.histories.bounds[1:-1], _MOST_ROWS)) + 1
    histories = panel.histories.of(np.arange(count))
    rows = rows.take(np.flatnonzero((rows.series < count) & ~np.isnan(rows.values)))
    ages = histories.ends[rows.series] - panel.timeline.positions(rows.times)
    is_held = (ages >= 0) & (ages < histories.sizes[rows.series])
    sources, places = rows.sources[is_held], (histories.bounds[rows.series + 1] - 1 - ages)[is_held]
    if not len(places):
        return ()
    seasons = seasons_of(panel.timeline, int(histories.sizes.max()))
    is_relative = has_relative_effects(histories)
    residuals = residuals_of(histories, units_of(histories), panel.timeline, seasons, is_relative)
    distances, weights = residuals.after(np.zeros(len(histories.values)))

    def detrended(values: Array) -> Array:
        rest = np.nan_to_num(values - residuals.baselines(values, False))
        return np.where(np.abs(rest) > 1e-9 * np.abs(values), rest, 0) * np.sqrt(weights)

    def unexplained(columns: list[Array]) -> float:
        y = distances * np.sqrt(weights)
        X = np.column_stack([np.zeros(len(y)), *columns])
        return float(((y - X @ np.linalg.lstsq(X, y)[0]) ** 2).sum())

    known = [detrended(column) for column in histories.known.T]
    before, shares = unexplained(known), {}
    for name, inputs in _candidates(table, names[:_MOST_COLUMNS], sources):
        means = [_means(column, places, len(distances)) for column in inputs.T]
        share = 1 - unexplained([*known, *map(detrended, means)]) / max(before, 1e-9)
        chance = (len(means) + _LEAST_STANDARD_ERRORS**2) / len(distances)
        if before > 1e-9 and share > max(_LEAST_SHARE, chance):
            shares[name] = share
    return tuple(sorted(shares, key=lambda name: -shares[name])[:_MOST_NAMED])


def _candidates(table: Any, names: list[str], sources: Array) -> Iterator[tuple[str, Array]]:
    for name in names:
        with suppress(KigiError, TypeError):  # A column that is not used can stop nothing.
            (cells,) = named_columns(table, [name])
            yield name, infer_known(name, cells, sources).encode(cells, sources)


def _means(values: Array, places: Array, size: int) -> Array:
    places, values = places[~np.isnan(values)], values[~np.isnan(values)]
    counts = np.bincount(places, minlength=size)
    return np.bincount(places, values, size) / np.where(counts, counts, np.nan)
