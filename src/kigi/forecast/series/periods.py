"""Transactions added up by period, and the periods that they do not fill."""

from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.forecast.series.histories import Points
from kigi.forecast.series.rows import Rows
from kigi.forecast.series.timeline import Timeline
from kigi.table.dates.instants import DAY

_USUAL_PERIODS, _FEW_ROWS = 0.95, 0.02


@dataclass(frozen=True)
class Margins:
    """The longest that a whole period goes without a row, at its start and at its end."""

    start: int
    end: int

    def first_whole(self, timeline: Timeline, time: int) -> int:
        position, since, _ = _distances(timeline, np.array([time]))
        return int(position[0] + (since[0] > self.start))

    def last_whole(self, timeline: Timeline, time: int) -> int:
        position, _, left = _distances(timeline, np.array([time]))
        return int(position[0] - (left[0] > self.end))


def find_margins(timeline: Timeline, times: Array) -> Margins:
    """From the periods between the first and the last, so a shop that shuts at eight has finished
    its day at eight. `times` are distinct and in order."""
    positions, since, left = _distances(timeline, times)
    inner = (positions > positions[0]) & (positions < positions[-1])
    if not inner.any():
        return Margins(DAY, DAY)
    edges = np.flatnonzero(np.diff(positions))

    def margin(outermost: Array, every: Array) -> int:
        usual = np.quantile(outermost, _USUAL_PERIODS, method="higher")
        return int(max(usual, np.quantile(every, _FEW_ROWS, method="lower")))

    return Margins(margin(since[edges + 1], since[inner]), margin(left[edges], left[inner]))


def totals(rows: Rows, positions: Array, is_mean: bool) -> Points:
    """Known columns are averaged. A period whose targets are all blank has no value."""
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (np.diff(rows.series) != 0) | (np.diff(positions) != 0)
    if is_first.all():
        return Points(rows.series, positions, rows.values, rows.known)
    starts = np.flatnonzero(is_first)

    def combined(values: Array, is_mean: bool) -> Array:
        counts = np.add.reduceat(~np.isnan(values), starts, dtype=float)
        sums = np.add.reduceat(np.nan_to_num(values), starts)
        return sums / np.where(counts > 0, counts if is_mean else 1, np.nan)

    values, known = combined(rows.values, is_mean), combined(rows.known, True)
    return Points(rows.series[starts], positions[starts], values, known)


def _distances(timeline: Timeline, times: Array) -> tuple[Array, Array, Array]:
    positions = timeline.positions(times)
    return positions, times - timeline.times(positions), timeline.times(positions + 1) - times
