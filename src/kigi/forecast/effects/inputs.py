"""Known columns on a scale that all series share, so that a cut of a tenth is one thing."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.forecast.series.histories import Histories
from kigi.kernels.smoothing.decompose import fading_means

_BEYOND = 0.5  # An effect goes on past the values seen for this share of their range.
_BENDS, _VALUES_TO_BEND, _ROWS_TO_BEND = (0.2, 0.5, 0.8), 20, 60
_SAMPLE = 100_000


@dataclass(frozen=True, eq=False)
class Inputs:
    """An input is its distance from the series' usual value, in units of `spreads`."""

    centres: Array  # Series × inputs. A flag's is 0.
    is_flag: Array
    is_relative: Array  # The distance is a share of the usual value.
    spreads: Array
    lows: Array
    highs: Array
    # A hot day's effect lasts, so the recent mean of these inputs is an input too.
    lagged: Array
    lag_gain: float
    bent: Array  # The input of each bend in the lines,
    bends: Array  # and where it lies.

    def centres_of(self, histories: Histories, series: Array) -> Array:
        """A series that the fit did not see goes by its first value."""
        centres = np.full((len(series), len(self.spreads)), np.nan)
        centres[series < len(self.centres)] = self.centres[series[series < len(self.centres)]]
        centres[:, self.is_flag] = 0
        for i, j in np.argwhere(np.isnan(centres)).tolist():
            given = histories.known[histories.bounds[i] : histories.bounds[i + 1], j]
            centres[i, j] = next(iter(given[~np.isnan(given)]), np.nan)
        return centres

    def scaled(self, known: Array, centres: Array) -> Array:
        sizes = np.where(self.is_relative & (centres > 0), centres, 1) * self.spreads
        return np.clip(np.nan_to_num((known - centres) / sizes), self.lows, self.highs)

    def of_history(self, histories: Histories, centres: Array) -> Array:
        """The scaled inputs of each value, and then the recent means up to the step before."""
        scaled = self.scaled(histories.known, centres[histories.owners])
        return _with_lags(scaled, histories, self.lagged, self.lag_gain)

    def of_future(self, known: Array, centres: Array, last: Array) -> Array:
        """Likewise for series × steps ahead, going on from the `last` row of each history."""
        count = len(self.spreads)
        scaled = self.scaled(known, centres[:, None])
        before = np.concatenate([last[:, None, :count], scaled[:, :-1]], axis=1)[..., self.lagged]
        means = _fading_means(before, self.lag_gain, last[:, None, count:])
        return np.concatenate([scaled, means], axis=2).reshape(
            known.shape[0] * known.shape[1], self.width
        )

    @property
    def width(self) -> int:
        return len(self.spreads) + len(self.lagged)

    def terms(self, scaled: Array) -> list[Array]:
        """The inputs, and then each bend's distance outward. All are 0 at the usual value."""
        bends = zip(self.bent.tolist(), self.bends.tolist(), strict=True)
        outward = ((scaled[:, i] - at) * (1 if at >= 0 else -1) for i, at in bends)
        return [*scaled.T, *(np.maximum(distance, 0) for distance in outward)]


def _with_lags(scaled: Array, histories: Histories, lagged: Array, gain: float) -> Array:
    both = np.hstack([scaled, np.empty((len(scaled), len(lagged)))])
    for place, column in enumerate(lagged.tolist(), scaled.shape[1]):
        means = np.empty(len(scaled))
        fading_means(scaled[:, column].copy(), histories.bounds, gain, means)
        both[:, place] = means
    return both


def _fading_means(values: Array, gain: float, start: Array) -> Array:
    means, mean = np.empty_like(values), start[:, 0]
    for step in range(values.shape[1] if values.size else 0):
        means[:, step] = mean = mean + gain * (values[:, step] - mean)
    return means


def fit_inputs(histories: Histories, steps_per_day: int) -> Inputs:
    """`steps_per_day` is 0 for steps longer than a day, over which nothing lasts."""
    known, count = histories.known, histories.known.shape[1]
    is_flag = ((known == 0) | (known == 1) | np.isnan(known)).all(axis=0)
    is_relative = ~(known <= 0).any(axis=0) & ~is_flag
    centres = (
        np.array([histories.means(column) for column in known.T])
        .reshape(count, -1 if count else len(histories))
        .T
    )
    centres = np.where(is_flag, 0, centres)
    own = centres[histories.owners]
    distances = np.nan_to_num((known - own) / np.where(is_relative, own, 1))
    distances[np.abs(known - own) <= 1e-12 * np.abs(own)] = 0  # A mean is rounded.
    spreads = np.sqrt((distances**2).mean(axis=0))
    spreads[is_flag | (spreads == 0)] = 1
    lows, highs = distances.min(axis=0) / spreads, distances.max(axis=0) / spreads
    beyond = np.where(is_flag, 0, _BEYOND * (highs - lows))
    lagged = np.flatnonzero(~is_flag & (steps_per_day > 0) & (len(known) >= _ROWS_TO_BEND))
    sample = distances[:: len(known) // _SAMPLE | 1] / spreads
    sample = np.hstack([sample, sample[:, lagged]])
    longest = known[histories.owners == histories.sizes.argmax()]
    is_rich = np.array([len(np.unique(column)) >= _VALUES_TO_BEND for column in longest.T], bool)
    is_rich = np.append(is_rich, is_rich[lagged])
    bends = [
        (i, at)
        for i, column in enumerate(sample.T)
        if len(column) >= _ROWS_TO_BEND and is_rich[i]
        for at in np.unique(np.quantile(column, _BENDS))
        if column.min() < at < column.max()
    ]
    bent, places = np.reshape(bends, (-1, 2)).T
    return Inputs(
        centres, is_flag, is_relative, spreads, lows - beyond, highs + beyond, lagged,
        1 / max(1, steps_per_day / 2), bent.astype(np.int64), places.copy(),
    )  # fmt: skip
