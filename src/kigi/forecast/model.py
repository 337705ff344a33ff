"""A fitted forecaster: what it learned, and the recent values that it goes on from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.forecast.correction import Correction
from kigi.forecast.effects.effects import Effects
from kigi.forecast.intervals import Spread
from kigi.forecast.series.keys import key_labels
from kigi.forecast.series.panel import Panel
from kigi.forecast.series.rows import Roles
from kigi.forecast.windows import Seasons
from kigi.kernels.smoothing.window import FLOOR, OTHER_READING, SCALE
from kigi.model.forecast import Key
from kigi.table.dates.column import TimeStyle
from kigi.table.frames import FrameKind


@dataclass(frozen=True, eq=False)
class Learned:
    """What an update leaves as it is."""

    seasons: Seasons
    effects: Effects
    correction: Correction
    spread: Spread

    def bands(self, windows: Array, series: Array, gaps: Array, effects: Array) -> Array:
        """Forecast, lower and upper × origins × steps. What was never negative stays so."""
        middle, other = self.correction.applied(windows), windows[:, OTHER_READING]
        steps = gaps[:, None] + np.arange(1, windows.shape[2] + 1)
        width = self.spread.reach * steps**self.spread.growth * windows[:, SCALE]
        lower, upper = middle - width + np.minimum(other, 0), middle + width + np.maximum(other, 0)
        bands = self.effects.applied(np.stack([middle, lower, upper]), series, effects)
        return np.maximum(bands, windows[:, FLOOR])


@dataclass(frozen=True, eq=False)
class Tested:
    """The backtest of the series that the fit saw."""

    scores: Array  # Series × the sums of: forecasts, absolute errors, and the naive ones.
    by_step: Array  # The same sums × steps ahead.
    # One forecast of each series, to look at: its origin, and forecast and outcome × steps.
    origins: Array
    examples: Array


@dataclass(frozen=True, eq=False)
class Group:
    """The series of one calendar. The panel holds only the values that a window needs."""

    panel: Panel
    learned: Learned
    tested: Tested


@dataclass(frozen=True, eq=False)
class ForecastModel:
    roles: Roles
    style: TimeStyle
    frame_kind: FrameKind
    horizon: int
    coverage: float
    keys: tuple[Key, ...]
    groups: tuple[Group, ...]  # A series that the fit did not see joins the first.
    unused: tuple[str, ...] = ()  # Columns that look useful.

    @property
    def target(self) -> str:
        return "count" if self.roles.target is None else self.roles.target

    @cached_property
    def numbers(self) -> dict[tuple[str, ...], int]:
        """Each series' position in `keys`, by its labels."""
        return {key_labels(key): number for number, key in enumerate(self.keys)}
