"""What is left of each value beside its neighbours and its season: the part that effects explain.

Comparing a day with the weeks around it keeps a trend from being taken for the effect of a price
that rose with it.
"""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.timeline import Timeline
from kigi.forecast.windows import Seasons
from kigi.kernels.smoothing.decompose import local_baselines

_LEAST_REACH, _FEW_NEGATIVE = 6, 0.02


@dataclass(frozen=True, eq=False)
class Residuals:
    histories: Histories
    values: Array  # In each series' unit.
    phases: Array
    length: int
    reach: int
    is_relative: bool

    def baselines(self, values: Array, is_relative: bool) -> Array:
        bounds, out = self.histories.bounds, np.empty(len(values))
        work = np.empty((3, max(self.length, 5)))
        values = np.require(values, np.float64, ["C", "W"])
        local_baselines(
            values, bounds, self.phases, self.length, self.reach, is_relative, work, out
        )
        return out

    def after(self, effects: Array) -> tuple[Array, Array]:
        """Each value's distance from what is expected, and its weight: 0 where it has none.

        A relative distance is a share, and weighs as a count does.
        """
        if self.is_relative:
            factors = np.exp(np.clip(effects, -6, 6))
            adjusted = np.where(factors < 0.1, np.nan, self.values / factors)
            weights = self.baselines(adjusted, True)
            distances = self.values / (np.maximum(weights, 1e-3) * factors) - 1
            weights = np.where(
                weights > 1e-3, np.minimum(weights, 5) * np.minimum(factors, 1) ** 0.5, 0
            )
        else:
            distances = self.values - effects - self.baselines(self.values - effects, False)
            weights = np.ones(len(distances))
        is_gap = np.isnan(distances)
        distances[is_gap], weights[is_gap] = 0, 0
        return distances, weights


def units_of(histories: Histories) -> Array:
    """Each series' mean size, and a last one for any other series."""
    units = histories.means(np.abs(histories.values))
    usual = np.median(units[units > 0]) if (units > 0).any() else 1.0
    return np.append(np.where(np.isnan(units), usual, np.maximum(units, 1e-300)), usual)


def has_relative_effects(histories: Histories) -> bool:
    """A few negative values, such as days of refunds, do not make sales any less proportional."""
    return bool(np.count_nonzero(histories.values < 0) <= _FEW_NEGATIVE * len(histories.values))


def residuals_of(
    histories: Histories, units: Array, timeline: Timeline, seasons: Seasons, is_relative: bool
) -> Residuals:
    values, length = histories.values / units[histories.owners], max([1, *seasons.lengths])
    values = np.maximum(values, 0) if is_relative else values
    phases, reach = timeline.phases(histories.positions, length), _reach(length, timeline.per_year)
    return Residuals(histories, values, phases, length, reach, is_relative)


def _reach(length: int, per_year: float) -> int:
    """Two cycles each way, or less where a cycle is a year and the level moves within it."""
    return (
        _LEAST_REACH if length > per_year / 2 else max(_LEAST_REACH, min(2 * length, length + 14))
    )
