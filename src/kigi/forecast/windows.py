"""The history as it looked from each of several dates. Nothing later is in a date's window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kigi.arrays import Array
from kigi.forecast.calendar import Season
from kigi.kernels.runtime.threads import blocks

_LEAST_WIDTH, _CELLS_AT_ONCE = 120, 25_000
_OUTLIER, _LEAST_TO_WINSORIZE = 3.0, 20
_CYCLES, _LONG_CYCLES, _LONG_SEASON = 10, 5, 100


@dataclass(frozen=True, eq=False)
class Windows:
    """A row for each origin, which is its last column. Before the history begins there is NaN."""

    values: Array
    interpolated: Array  # With straight lines across the gaps.
    first: Array  # The column in which each row's history begins.
    seasons: list[Season]  # Their slots have a row for each origin, and go on to the horizon.
    horizon: int
    is_sparse: Array  # Of each row: so much of it is zero that no other value is an outlier.

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def less(self, amounts: Array) -> "Windows":
        return replace(self, values=self.values - amounts, interpolated=self.interpolated - amounts)

    def with_logs(self, rows: Array) -> "Windows":
        """These windows, and after them the logarithms of some."""
        both = np.concatenate([np.arange(len(self.values)), rows])
        seasons = [Season(length, slots[both]) for length, slots in self.seasons]
        values, interpolated = (
            np.vstack([a, np.log(a[rows])]) for a in (self.values, self.interpolated)
        )
        first, is_sparse = self.first[both], self.is_sparse[both]
        return Windows(values, interpolated, first, seasons, self.horizon, is_sparse)


def windows_at(
    values: Array, origins: Array, seasons: list[Season], horizon: int
) -> Iterator[Windows]:
    """A few at a time. Each origin must have a value, so that no gap is filled from later ones."""
    spans = [n * (_CYCLES if n < _LONG_SEASON else _LONG_CYCLES) for n, _ in seasons]
    width = min(len(values), max([_LEAST_WIDTH, *spans]))

    def rows(series: Array, before: float, ahead: int = 0) -> Array:
        padded = np.concatenate([np.full(width - 1, before), series])
        return sliding_window_view(padded, width + ahead)

    known = np.flatnonzero(~np.isnan(values))
    seen = rows(values, np.nan)
    interpolated = rows(np.interp(np.arange(len(values)), known, values[known]), np.nan)
    seasons = [Season(length, rows(slots, slots[0], horizon)) for length, slots in seasons]
    for start, stop in blocks(len(origins), max(1, _CELLS_AT_ONCE // (width + horizon))):
        some = origins[start:stop]
        is_sparse = row_means(np.sign(np.abs(seen[some])))[:, 0] < 0.6
        own = [Season(length, slots[some]) for length, slots in seasons]
        first = np.maximum(0, width - 1 - some)
        yield Windows(seen[some], interpolated[some], first, own, horizon, is_sparse)


def winsorized(deviations: Array, is_sparse: Array) -> Array:
    """Each row's deviations, held within a few times the size that nine in ten of them keep to."""
    sizes = np.sort(np.abs(deviations).reshape(len(deviations), -1))  # NaN goes last.
    count = np.count_nonzero(~np.isnan(sizes), axis=1)
    limit = _OUTLIER * sizes[np.arange(len(sizes)), count * 9 // 10]
    limit[is_sparse | (count < _LEAST_TO_WINSORIZE)] = np.inf
    limit = limit.reshape(-1, *[1] * (deviations.ndim - 1))
    return np.clip(deviations, -limit, limit)


def zeroed(values: Array) -> Array:
    return np.where(np.isnan(values), 0.0, values)


def row_means(values: Array, weights: Array | float = 1.0) -> Array:
    """Of the values that are there, as a column. A row without any gives 0."""
    weights = weights * ~np.isnan(values)
    total = (zeroed(values) * weights).sum(axis=1, keepdims=True)
    return total / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)


def decay_weights(width: int, memory: float) -> Array:
    """A weight for each column, which is 1 at the origin."""
    return memory ** np.arange(width - 1, -1, -1)
