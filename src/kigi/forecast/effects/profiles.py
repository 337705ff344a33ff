"""Seasons that a window cannot learn: the year of daily values, and those of a short series."""

import numpy as np
from scipy.ndimage import binary_opening

from kigi.arrays import Array
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.keys import renumbered
from kigi.forecast.series.timeline import Timeline
from kigi.kernels.smoothing.decompose import centred_trends, find_profiles, mark_shocks

_MEMORY = 0.85
_MANY_SERIES = 5  # The mean season of so many helps a long series too.
_SHORT_CYCLES = 2
_LEAST_SHARED, _LEAST_OWN = 0.3, 0.02  # Of the level.
_SLUMP_DAYS = 14


def fit_profiles(
    histories: Histories, values: Array, timeline: Timeline, lengths: tuple[int, ...],
    yearly_length: int | None, is_relative: bool,
) -> tuple[tuple[Array, ...], Array | None]:  # fmt: skip
    """The seasons that series share, and each series' year. `values` are in its unit."""
    shared, owners = [], histories.owners
    is_sparse = histories.sums(histories.values == 0) > 0.25 * histories.sizes
    for length in (*lengths, yearly_length):
        if length is None or (len(histories) == 1 and yearly_length is None):
            break
        if length == yearly_length:
            values = _without_slumps(histories, values, length, is_relative)
        phases = timeline.phases(histories.positions, length)
        deviations, weights = _deviations(histories, values, length, is_relative)
        counts = histories.sums(~np.isnan(deviations))
        common, takes = np.zeros(length), np.append(histories.sizes < _SHORT_CYCLES * length, True)
        if len(histories) > 1 and counts.any():
            common = _common_profile(histories, deviations, weights, timeline, length)
        if np.count_nonzero(counts) >= _MANY_SERIES:
            takes[:] = True
        elif length == yearly_length:
            takes[:-1] = counts == 0
        profiles = takes[:, None] * common
        own = _profiles(
            deviations - profiles[owners, phases], histories.bounds, phases, length, is_sparse
        )
        if length != yearly_length and common.any():
            shared.append(
                np.log(np.maximum(1 + profiles, _LEAST_SHARED)) if is_relative else profiles.copy()
            )
        profiles[:-1] += own
        if length == yearly_length:
            yearly = np.log(np.maximum(1 + profiles, _LEAST_OWN)) if is_relative else profiles
            return tuple(shared), yearly if yearly.any() else None
        season = profiles[owners, phases]
        values = (
            values / np.where(season > -0.9, 1 + season, np.nan) if is_relative else values - season
        )
    return tuple(shared), None


def _deviations(
    histories: Histories, values: Array, length: int, is_relative: bool
) -> tuple[Array, Array]:
    trends = np.empty(len(values))
    centred_trends(values, histories.bounds, length, np.empty(histories.sizes.max()), trends)
    if not is_relative:
        return values - trends, np.ones(len(values))
    trends[trends < 0.05] = np.nan
    return values / trends - 1, trends


def _common_profile(
    histories: Histories, deviations: Array, weights: Array, timeline: Timeline, length: int
) -> Array:
    """Of the mean of all series at each step."""
    is_known = ~np.isnan(deviations)
    first = histories.positions[is_known].min()
    steps, index = renumbered(histories.positions[is_known] - first)
    weights = weights[is_known]
    means = np.bincount(index, deviations[is_known] * weights) / np.bincount(index, weights)
    phases, bounds = timeline.phases(steps + first, length), np.array([0, len(steps)])
    return _profiles(means, bounds, phases, length, np.zeros(1, bool))[0]


def _profiles(
    deviations: Array, bounds: Array, phases: Array, length: int, is_sparse: Array
) -> Array:
    out, work = (
        np.zeros((len(bounds) - 1, length)),
        np.empty((4, max(length, np.diff(bounds).max()))),
    )
    find_profiles(deviations, bounds, phases, _MEMORY, is_sparse, work, out)
    return out


def _without_slumps(histories: Histories, values: Array, length: int, is_relative: bool) -> Array:
    """A long shock is left out, unless it comes each year, as a summer closing does."""
    logs = np.log(np.maximum(values, 0) + 0.1) if is_relative else values
    odd, work = np.zeros(len(values)), np.empty((2, histories.sizes.max() + 1))
    mark_shocks(values, logs, histories.bounds, length * 3 // 4, work, odd)
    is_slump = binary_opening(odd > 0, np.ones(_SLUMP_DAYS))
    rows = np.flatnonzero(is_slump)
    slumps, owners = np.cumsum(np.diff(rows, prepend=-2) > 1) - 1, histories.owners
    sizes, recurs = np.bincount(slumps), np.zeros(len(rows), bool)
    for others in (rows - length, rows + length):
        others = np.clip(
            others, histories.bounds[owners[rows]], histories.bounds[owners[rows] + 1] - 1
        )
        recurs |= is_slump[others] & (np.abs(others - rows) == length)
    values = values.copy()
    values[rows[(np.bincount(slumps, recurs) < 0.3 * sizes)[slumps]]] = np.nan
    return values
