"""The series of one calendar, and how rows are taken into them: at the fit and at each update."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.forecast.series.histories import Histories, Points
from kigi.forecast.series.periods import Margins, totals
from kigi.forecast.series.rows import Rows
from kigi.forecast.series.timeline import Timeline
from kigi.table.limits import MAX_HISTORY


@dataclass(frozen=True, eq=False)
class Panel:
    timeline: Timeline
    members: Array  # Its series, as positions among the model's. Rows here count within these.
    histories: Histories
    dropped_steps: Array  # Of each series, from before those that it holds.
    dropped_values: Array
    future: Rows  # Those after a series' last value, with a blank target.
    # Of transactions: each series' latest period, which later rows may add to.
    latest: Rows
    margins: Margins | None = None
    is_mean: bool = False
    has_zeros: bool = False  # Whether a step without a row is 0.
    has_common_end: bool = False
    n_closed: int = 0  # Rows left out, as their weekday or hour is otherwise closed.

    @property
    def live(self) -> Array:
        """The series that have a history. One may so far have only an unfinished period."""
        return np.flatnonzero(self.histories.sizes)

    @property
    def steps(self) -> Array:
        return self.dropped_steps + self.histories.sizes

    @cached_property
    def observed(self) -> Array:
        """How many values each series has had."""
        return self.dropped_values + self.histories.sums(~np.isnan(self.histories.values)).astype(
            int
        )

    @property
    def origins(self) -> Array:
        """The position after which each series' forecast begins."""
        ends = self.histories.ends
        return np.full_like(ends, ends[self.live].max()) if self.has_common_end else ends

    @property
    def unfinished(self) -> int | None:
        """The position of a last period that is left out."""
        if self.margins is None:
            return None
        last = int(self.timeline.positions(self.latest.times.max(keepdims=True))[0])
        return last if last > self.origins.max() else None

    def points(self, rows: Rows) -> Points:
        return totals(rows, self.timeline.positions(rows.times), self.is_mean)

    def taking(self, rows: Rows, first: int | None = None, most: int = MAX_HISTORY) -> "Panel":
        """With more rows, of which those before the position `first` are left out."""
        timeline, old = self.timeline, self.histories
        is_open = timeline.is_open(rows.times)
        n_closed = self.n_closed + np.count_nonzero(~is_open & ~np.isnan(rows.values))
        rows, latest = rows.take(is_open), self.latest
        blank = rows.take(np.isnan(rows.values))
        if self.margins is not None:
            rows = latest.joined(rows)
            latest = _latest_periods(rows.take(~np.isnan(rows.values)), timeline)
        points = self.points(rows)
        if self.margins is not None:
            end = self.margins.last_whole(timeline, int(latest.times.max()))
        else:
            end = points.positions[~np.isnan(points.values)].max(initial=-(2**62))
        end = max(end, old.ends[old.sizes > 0].max(initial=end))
        is_whole = points.positions <= end
        if first is not None:
            is_whole &= points.positions >= first
        histories = old.extended(
            len(self.members), points.take(is_whole), end if self.has_zeros else None, most
        )
        panel = replace(self._holding(histories), latest=latest, n_closed=int(n_closed))
        return replace(panel, future=panel._ahead(blank)) if len(panel.live) else panel

    def keeping(self, most: int) -> "Panel":
        """Only the last steps of each series."""
        histories = self.histories
        if histories.sizes.max() <= most:
            return self
        return self._holding(histories.cut(np.arange(len(histories)), histories.ends, most))

    def _holding(self, histories: Histories) -> "Panel":
        steps, values = self.histories.counts_before(histories)
        steps[: len(self.histories)] += self.dropped_steps
        values[: len(self.histories)] += self.dropped_values
        return replace(self, histories=histories, dropped_steps=steps, dropped_values=values)

    def _ahead(self, blank: Rows) -> Rows:
        """A newer row about a step replaces the older ones."""
        old, positions = self.future, self.timeline.positions
        if len(old) and len(blank):
            old_codes, codes = (
                positions(rows.times) * len(self.members) + rows.series for rows in (old, blank)
            )
            old = old.take(~np.isin(old_codes, codes))
        rows = old.joined(blank)
        is_ahead = positions(rows.times) > self.origins[rows.series]
        return rows.take(is_ahead & bool(rows.known.shape[1]))


def _latest_periods(rows: Rows, timeline: Timeline) -> Rows:
    positions = timeline.positions(rows.times)
    return rows.take(positions == positions[np.searchsorted(rows.series, rows.series, "right") - 1])
