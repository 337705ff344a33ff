"""The baselines that windows of the histories give. Nothing after an origin is in its window."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.timeline import Timeline
from kigi.kernels.runtime.threads import blocks, run, thread_count
from kigi.kernels.smoothing.batch import forecast_windows
from kigi.kernels.smoothing.seasons import LEAST_CYCLES
from kigi.kernels.smoothing.trend import N_SETTINGS, SMOOTHED
from kigi.kernels.smoothing.window import N_RESULTS, N_WORK_ROWS
from kigi.table.dates.instants import DAY

_CYCLES, _LONG_CYCLES, _LONG_SEASON, _CYCLES_FOR_LONG = 10, 5, 100, 1.75
_STEPS_AT_ONCE = 100_000  # Windows × steps ahead.
_VALUES_PER_TASK = 100_000


@dataclass(frozen=True)
class Seasons:
    lengths: tuple[int, ...]  # Those that each window learns.
    yearly: int | None  # The year of daily values, which is one of the effects.

    @property
    def all(self) -> tuple[int, ...]:
        return self.lengths if self.yearly is None else (*self.lengths, self.yearly)

    @property
    def width(self) -> int:
        """Of a window. A year's reaches back past a long closed season."""
        spans = [n * (_CYCLES if n < _LONG_SEASON else _LONG_CYCLES) for n in self.lengths]
        return max([SMOOTHED, self.yearly or 0, *spans])


def seasons_of(timeline: Timeline, count: int) -> Seasons:
    """A window takes up a short season once it has the values, even if the fit had not."""
    lengths = [n for n in timeline.lengths if n < _LONG_SEASON or is_learnable(n, count)]
    is_yearly = timeline.step == DAY and timeline.season is None and max([0, *lengths]) > 7
    return Seasons(tuple(lengths[:-1]), lengths[-1]) if is_yearly else Seasons(tuple(lengths), None)


def is_learnable(length: int, count: int) -> bool:
    cycles = LEAST_CYCLES if length < _LONG_SEASON else _CYCLES_FOR_LONG
    return count >= max(length + 3, cycles * length)


def scratch_width(seasons: Seasons, horizon: int) -> int:
    return max(seasons.width + horizon, N_SETTINGS) + 1


def series_blocks(count: int, steps_each: int) -> Iterator[Array]:
    """So many series at a time that their windows' results stay small."""
    for start, stop in blocks(count, max(1, _STEPS_AT_ONCE // steps_each)):
        yield np.arange(start, stop)


def baselines(
    histories: Histories, adjusted: Array, series: Array, origins: Array, timeline: Timeline,
    seasons: Seasons, horizon: int, odd: Array | None = None,
) -> Array:  # fmt: skip
    """Origins × the rows of `kernels.smoothing.window` × steps ahead. `odd` gets the shocks."""
    gaps = np.maximum(origins - histories.ends[series], 0)
    stops = histories.bounds[series + 1] - (histories.ends[series] - origins + gaps)
    sizes = np.minimum(stops - histories.bounds[series], seasons.width)
    ahead, lengths = origins[:, None] + np.arange(1, horizon + 1), seasons.lengths
    past, following = (
        np.array([timeline.phases(positions, n) for n in lengths], np.int32).reshape(
            len(lengths), *positions.shape
        )
        for positions in (histories.positions, ahead)
    )
    out, width = np.empty((len(series), N_RESULTS, horizon)), scratch_width(seasons, horizon)
    raw, adjusted = (
        np.require(values, np.float64, ["C", "W"]) for values in (histories.values, adjusted)
    )

    def work(span: tuple[int, int]) -> None:
        some = slice(*span)
        forecast_windows(
            raw, adjusted, stops[some] - sizes[some], sizes[some], gaps[some], past,
            following[:, some].copy(), np.array(lengths, np.int64), timeline.per_year,
            np.zeros((len(lengths), width), np.int32), np.zeros((N_WORK_ROWS, width)),
            np.empty(out.shape[1:]), out[some], np.zeros(0, bool) if odd is None else odd,
        )  # fmt: skip

    run(work, blocks(len(series), max(1, _VALUES_PER_TASK // width)), thread_count(None))
    return out
