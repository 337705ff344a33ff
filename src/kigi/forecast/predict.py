"""A model's forecasts, and their parts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.forecast.future import effects_through, known_ahead, read_future, refuse_missing
from kigi.forecast.model import ForecastModel, Group, Learned
from kigi.forecast.series.histories import Histories
from kigi.forecast.series.keys import key_order
from kigi.forecast.windows import baselines, is_learnable, series_blocks
from kigi.kernels.smoothing.window import SEASON
from kigi.model.forecast import Backtest, Forecast, SeriesForecast

PARTS = ("level", "season", "holiday")
_LEAST_SHOWN = 36


@dataclass(frozen=True, eq=False)
class _Block:
    """Some series of a group, ready for the effects of the steps ahead."""

    learned: Learned
    series: Array
    histories: Histories
    origins: Array
    windows: Array
    odd: Array
    scaled: Array  # Steps ahead of all the series × inputs.

    @property
    def positions(self) -> Array:
        return self.origins[:, None] + np.arange(1, self.windows.shape[2] + 1)

    def bands(self, scaled: Array, with_holidays: bool = True) -> Array:
        positions, gaps = self.positions, self.origins - self.histories.ends
        owners = self.series.repeat(positions.shape[1])
        effects = self.learned.effects.at(owners, positions.ravel(), scaled, with_holidays)[0]
        return self.learned.bands(self.windows, self.series, gaps, effects.reshape(positions.shape))

    def parts(self, owners: Array, n_known: int) -> Array:
        """Level, season, holiday and each known column × series × steps. Each is what the forecast
        gains when it is added to those before it."""
        level = self.learned.correction.applied(self.windows) - self.windows[:, SEASON]
        forecasts = [self.bands(np.zeros_like(self.scaled), with_holidays=False)[0]]
        owners = np.append(owners, owners[self.learned.effects.inputs.lagged])
        forecasts += [self.bands(self.scaled * (owners < n))[0] for n in range(n_known + 1)]
        return np.diff([level, *forecasts], axis=0, prepend=0)


def forecast_of(
    model: ForecastModel, future: Any = None, with_parts: bool = False, needs_future: bool = True
) -> Forecast:
    """Without `needs_future`, a known column that is not given stays at its usual value."""
    rows = read_future(model, future)
    found: list[SeriesForecast] = []
    for group in model.groups:
        known = known_ahead(model, group, rows)
        if needs_future:
            refuse_missing(model, group, known)
        for block in _blocks(group, known, needs_future):
            parts = block.parts(model.roles.owners, len(model.roles.known)) if with_parts else None
            found += _series(model, group, block, parts)
    roles, series = model.roles, sorted(found, key=lambda one: key_order(one.key))
    return Forecast(
        roles.time, model.target, roles.by, model.style, model.frame_kind, model.coverage,
        tuple(series),
    )  # fmt: skip


def _blocks(group: Group, known: Array, needs_future: bool) -> Iterator[_Block]:
    panel, learned, horizon = group.panel, group.learned, known.shape[1]
    live, origins, effects = panel.live, panel.origins, learned.effects
    if needs_future or effects.dates.holidays is None or effects.dates.holidays.country:
        effects = effects_through(effects, int(origins[live].max()) + horizon)
    for block in series_blocks(len(live), max(horizon, learned.seasons.width // 4)):
        series = live[block]
        part = panel.histories.cut(series, origins[series])
        odd, centres = np.zeros(len(part.values), bool), effects.inputs.centres_of(part, series)
        adjusted, _, past = effects.adjusted(part, series)
        windows = baselines(
            part, adjusted, np.arange(len(part)), origins[series],
            panel.timeline, learned.seasons, horizon, odd,
        )  # fmt: skip
        scaled = effects.inputs.of_future(known[series], centres, past[part.bounds[1:] - 1])
        own = replace(learned, effects=effects)
        yield _Block(own, series, part, origins[series], windows, odd, scaled)


def _series(
    model: ForecastModel, group: Group, block: _Block, parts: Array | None
) -> Iterator[SeriesForecast]:
    panel, histories, seasons, tested = (
        group.panel,
        block.histories,
        group.learned.seasons,
        group.tested,
    )
    bands, bounds = block.bands(block.scaled), histories.bounds.tolist()
    past, ahead = (panel.timeline.times(p) for p in (histories.positions, block.positions))
    shown = max(4 * model.horizon, 3 * min(seasons.all, default=0), _LEAST_SHOWN)
    frequency, is_shared = panel.timeline.calendar.frequency, bool(group.learned.effects.profiles)
    for i, series in enumerate(block.series.tolist()):
        rows, observed = slice(bounds[i], bounds[i + 1]), int(panel.observed[series])
        count, *sums = tested.scores[series].tolist() if series < len(tested.scores) else (0, 0, 0)
        yield SeriesForecast(
            model.keys[panel.members[series]], frequency,
            tuple(n for n in seasons.all if is_shared or is_learnable(n, observed)), observed,
            int(panel.steps[series]) - observed,
            Backtest(int(count), *(total / count if count else np.nan for total in sums)),
            histories.values[rows][-shown:], np.concatenate([past[rows][-shown:], ahead[i]]),
            bands[:, i], panel.n_closed * (series == panel.live[0]) if panel.n_closed else 0,
            past[rows][block.odd[rows]], None if parts is None else parts[:, i],
        )  # fmt: skip


def part_names(model: ForecastModel) -> list[str]:
    """A name that is taken, as by a known column called "holiday", gets a trailing underscore."""
    names = [model.roles.time, *model.roles.by, "forecast"]
    for name in (*PARTS, *(column.name for column in model.roles.known)):
        while name in names:
            name += "_"
        names.append(name)
    return names[len(model.roles.by) + 2 :]
