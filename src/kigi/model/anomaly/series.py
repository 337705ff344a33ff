"""What is odd about a row only beside its neighbours in time: spikes, shifts, stuck values, gaps.

The neighbours are those in the table being scored, so a saved detector needs no old rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.model.anomaly.checks import (
    USUAL_SPREADS,
    Bound,
    Check,
    compressed,
    expanded,
    rounding_error,
    student,
)
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

_WEIGHT = 1.3  # No second column bears out a spike or a shift, as one does a wrong cell.
_OF_MEDIANS = 16  # Degrees of freedom.
BY_RULE = "stuck", "gap"  # These events are anomalies outright, and the others add a surprise.


class Events(NamedTuple):
    """Some rows at which one thing happens to one column."""

    kind: Literal["spike", "shift", "stuck", "gap"]
    column: int
    rows: Array
    # The surprise of a spike or a shift. For the others, times the least that is an anomaly.
    size: Array
    # Rows × 2: the usual range, the levels before and after, the run's length and the longest
    # usual one, or the gap and the usual step.
    figures: Array
    given: tuple[int, ...] = ()


class Series(NamedTuple):
    """Rows in order of their series and then of time."""

    rows: Array
    ids: Array  # Ascending: the series of each.

    def where(self, mask: Array) -> "Series":
        return Series(self.rows[mask], self.ids[mask])

    def around(self, values: Array, window: int, kind: str = "median") -> tuple[Array, Array]:
        """The level of the `window` values before each, and after it. NaN if there are too few."""
        frame, least = pl.DataFrame({"value": values, "id": self.ids}), (window + 1) // 2

        def before(own: pl.Expr) -> pl.Expr:
            return getattr(own, f"rolling_{kind}")(window, min_samples=least).shift()

        value = pl.col("value")
        levels = frame.select(
            before=before(value).over("id"), after=before(value.reverse()).reverse().over("id")
        )
        return levels["before"].to_numpy(), levels["after"].to_numpy()

    def runs(self, values: Array) -> tuple[Array, Array]:
        """Where each run of equal values starts, and its length."""
        is_start = np.ones(len(values), bool)
        is_start[1:] = (values[1:] != values[:-1]) | (self.ids[1:] != self.ids[:-1])
        starts = np.flatnonzero(is_start)
        return starts, np.diff(starts, append=len(values))

    def steps(self, times: Array) -> tuple[Array, Array]:
        """The time since the row before, and its median in the series. NaN if none has passed."""
        step = pl.col("time").diff().over("id")
        frame = pl.DataFrame({"time": times, "id": self.ids})
        frame = frame.with_columns(step=pl.when(step > 0).then(step))
        usual = frame.select(pl.col("step").median().over("id"))
        return frame["step"].to_numpy(), usual["step"].to_numpy()


def series_of(values: Array, time: int, by: tuple[int, ...]) -> Series:
    rows = np.flatnonzero(np.isfinite(values[:, time]))
    keys = [np.nan_to_num(values[rows, column], nan=-np.inf) for column in by]
    order, is_first = np.lexsort([values[rows, time], *keys]), np.zeros(len(rows), bool)
    for key in keys:
        is_first[1:] |= key[order[1:]] != key[order[:-1]]
    return Series(rows[order], is_first.cumsum())


@dataclass(frozen=True, eq=False)
class SeriesCheck(Check):
    """The model's outputs are what the calendar and the labels add to the recent level, and the
    logarithm of the spread, both on the scale of `compressed`."""

    knee: float
    step: float
    freedom: float
    window: int  # The recent level is the median of so many rows,
    shift_window: int  # and a shift is a change in the median of so many.
    shift_scale: float  # The spread of that change, in spreads of one row.
    longest_run: int  # Of equal values. A longer one is stuck.

    kind = "series"

    def events(self, table: Table, series: Series) -> Iterator[Events]:
        series = series.where(self.applies(table.values)[series.rows])
        cells = table.values[series.rows, self.column].astype(np.float64).clip(-1e300, 1e300)
        starts, lengths = series.runs(cells)
        length, place = lengths.repeat(lengths), np.arange(len(cells)) - starts.repeat(lengths)
        is_stuck = (length > self.longest_run) & (place > 0)
        # The first repeat stands for its run, and the others only just count.
        size = np.where(place == 1, 1 + length / self.longest_run, 1.0)[is_stuck]
        figures = np.column_stack([length, np.full(len(cells), self.longest_run)])[is_stuck]
        yield Events("stuck", self.column, series.rows[is_stuck], size, figures)
        series, cells = series.where(~is_stuck), cells[~is_stuck]
        profile, log_spread = raw_scores(self.model, table)[series.rows].T
        rest = compressed(cells, self.knee) - profile
        spread = np.maximum(np.exp(log_spread), rounding_error(cells, self.step, self.knee))
        yield self._spikes(series, rest, profile, spread)
        yield self._shifts(series, rest, profile, spread)

    def _spikes(self, series: Series, rest: Array, profile: Array, spread: Array) -> Events:
        """A value between the levels on its two sides is part of a shift or a trend."""
        before, after = series.around(rest, self.window)
        level = rest.clip(np.fmin(before, after), np.fmax(before, after))
        size = _WEIGHT * student((rest - level) / spread, self.freedom)
        at = np.flatnonzero(size > 0)
        ends = (level + profile)[at, np.newaxis] + USUAL_SPREADS * np.outer(spread[at], [-1, 1])
        usual = expanded(ends, self.knee)
        return Events("spike", self.column, series.rows[at], size[at], usual, self.given)

    def _shifts(self, series: Series, rest: Array, profile: Array, spread: Array) -> Events:
        """Medians say how large a shift is, and means say where: theirs differ most at one row."""
        before, after = series.around(rest, self.shift_window)
        inside = rest.clip(np.fmin(before, after), np.fmax(before, after))
        inside = np.where(np.isnan(inside), rest, inside)
        mean_before, mean_after = series.around(inside, self.shift_window, "mean")
        # The row itself belongs to the new level.
        change = np.nan_to_num(
            np.abs(mean_after + (inside - mean_after) / self.shift_window - mean_before)
        )
        earlier, later = series.around(change, self.shift_window, "max")
        at = np.flatnonzero((change > 0) & ~(earlier >= change) & ~(later > change))
        size = _WEIGHT * student(
            (after - before)[at] / (self.shift_scale * spread[at]), _OF_MEDIANS
        )
        levels = np.column_stack([before[at], after[at]]) + profile[at, np.newaxis]
        return Events("shift", self.column, series.rows[at], size, expanded(levels, self.knee))


@dataclass(frozen=True, eq=False)
class Timeline:
    time: int
    by: tuple[int, ...]
    longest_step: float  # In a series' median steps. A longer one is a gap.
    bounds: tuple[Bound, ...]  # Series that training never saw cannot be told apart.
    checks: tuple[SeriesCheck, ...]

    def events(self, table: Table) -> list[Events]:
        series = series_of(table.values, self.time, self.by)
        for column, _, last in self.bounds:
            series = series.where(~(table.values[series.rows, column] > last))
        step, usual = series.steps(table.values[series.rows, self.time].astype(np.float64))
        size = step / (usual * self.longest_step)
        at = np.flatnonzero(size > 1)
        figures = np.column_stack([step[at], usual[at]])
        found = [Events("gap", self.time, series.rows[at], 1 + np.log(size[at]), figures)]
        with np.errstate(all="ignore"):
            return found + [own for check in self.checks for own in check.events(table, series)]
