"""Forecasts of evenly spaced series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import narwhals as nw
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from kigi.errors import InputError
from kigi.estimators.parameters import RANDOM_STATE, Allowed, check, number, one_of, seed_of, whole
from kigi.estimators.saving import Saveable
from kigi.forecast.calendar import MAX_SEASON
from kigi.forecast.fit import ForecastSettings, forecast_series
from kigi.forecast.histories import read_panel
from kigi.learn.progress import progress_listener
from kigi.model.forecast import (
    COLUMNS,
    Backtest,
    Forecast,
    SeriesForecast,
    forecast_document,
    forecast_from,
)
from kigi.table.frames import as_kind, frame_kind
from kigi.table.limits import MAX_FORECASTS, MAX_HORIZON
from kigi.table.schema import label_of

if TYPE_CHECKING:
    from kigi.explain.picture import Picture


class Forecaster(Saveable, BaseEstimator):
    """Continues a series' trend and seasons, corrected by boosted trees and a ridge fit.

    Its model file and its pickle hold the recent values that `plot` draws.

    Args:
        horizon: How many steps ahead to forecast.
        coverage: The share of future values that should fall between `lower` and `upper`.
        season: The steps in a cycle. "auto" takes the days, weeks and years of the calendar,
            and None means that there is no cycle.
        random_state: Seeds the sampling of past dates, and of columns in the trees.

    Attributes:
        frequency_: The step between times, such as "monthly". With `by`, the first series'.
        seasons_: The lengths of the cycles that the history was long enough to learn. Likewise.
        backtest_: A table with a row a series: the number of `forecasts` made from earlier dates,
            their `mae`, and the `naive_mae` of repeating the last season.
    """

    _fitted_as = "forecast_"
    _allowed: ClassVar[dict[str, Allowed]] = {
        "horizon": whole(1, MAX_HORIZON),
        "coverage": number(0, 1, "()"),
        "season": one_of("auto", None) | whole(1, MAX_SEASON),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        horizon: int = 12,
        *,
        coverage: float = 0.8,
        season: int | str | None = "auto",
        random_state: Any = 0,
    ) -> None:
        self.horizon, self.coverage = horizon, coverage
        self.season, self.random_state = season, random_state

    def fit(
        self, table: Any, time: str | None = None, target: str | None = None,
        by: str | Sequence[str] | None = None,
    ) -> Self:  # fmt: skip
        """Learn from the columns `time` and `target`. The columns `by` tell series apart.

        The time may be the index of a pandas frame or series, and then needs no name.
        """
        self._check_parameters()
        table, time, target = _with_index_as_columns(table, time, target)
        keys = () if by is None else by if isinstance(by, list | tuple) else [by]
        time, target, *keys = _distinct_names(time, target, keys)
        panel, horizon = read_panel(table, time, target, keys), int(self.horizon)
        if len(panel.keys) * horizon > MAX_FORECASTS:
            raise InputError("forecast.too_many", count=len(panel.keys), limit=MAX_FORECASTS)
        coverage, series = float(self.coverage), []
        settings = ForecastSettings(horizon, coverage, self.season, seed_of(self.random_state))
        for history in list(panel.histories(horizon)):  # Bad dates are refused before any work.
            series.append(forecast_series(history, settings))
            progress_listener.get()(len(series), len(panel.keys))
        kind = frame_kind(table)
        self.forecast_ = Forecast(
            time, target, tuple(keys), panel.style, kind, coverage, (*series,)
        )
        return self

    def predict(self) -> Any:
        """The `by` columns, the time, `forecast`, `lower` and `upper`, in `fit`'s kind of table."""
        forecast = self._forecast
        style = forecast.style
        table = as_kind(forecast.table(), forecast.frame_kind)
        if nw.dependencies.is_pandas_dataframe(table) and (style.period or style.zone):
            times = table[forecast.time].dt
            table[forecast.time] = (
                times.to_period(style.period)
                if style.period
                else times.tz_localize("UTC").dt.tz_convert(style.zone)
            )
        return table

    @property
    def frequency_(self) -> str:
        from kigi.explain.text.forecast import frequency_text

        return frequency_text(self._forecast.series[0], "en")

    @property
    def seasons_(self) -> tuple[int, ...]:
        return self._forecast.series[0].seasons

    @property
    def backtest_(self) -> Any:
        return as_kind(self._forecast.backtests(), self._forecast.frame_kind)

    def summary(self, lang: str = "en") -> str:
        """What was found in the dates, and the backtest beside repeating the last season."""
        from kigi.explain.text.forecast import summary

        return summary(self._forecast, lang)

    def plot(self, series: Any = None, lang: str = "en") -> "Picture":
        """The recent history, the forecast and its interval, as an SVG picture.

        `series` is a value of `by`, or a tuple of them. Without it, the first twelve are drawn.
        """
        from kigi.explain.svg.forecast_chart import forecast_chart

        forecast = self._forecast
        if series is not None:
            forecast = replace(forecast, series=(_chosen(forecast, series),))
        return forecast_chart(forecast, lang)

    def _check_parameters(self) -> None:
        for name, allowed in self._allowed.items():
            check(name, getattr(self, name), allowed)

    @property
    def _forecast(self) -> Forecast:
        if "forecast_" not in vars(self):
            raise NotFittedError("This Forecaster is not fitted yet. Call fit first.")
        return self.forecast_

    def _contents(self) -> dict[str, Any]:
        return {"forecast": forecast_document(self._forecast)}

    def _restore(self, document: Mapping[str, Any]) -> Self:
        self.forecast_ = self._unpickled(document)
        return self

    def _unpickled(self, document: Mapping[str, Any]) -> Forecast:
        return forecast_from(document["forecast"])


def _with_index_as_columns(table: Any, time: Any, target: Any) -> tuple[Any, Any, Any]:
    if nw.dependencies.is_pandas_series(table):
        target = target or table.name or "value"
        table = table.to_frame(target)
    if not nw.dependencies.is_pandas_dataframe(table):
        return table, time, target
    index = table.index
    if time is None and index.nlevels == 1 and (index.name or index.dtype.kind not in "iu"):
        time = index.name or "time"
        table = table.rename_axis(time)
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(levels) if levels else table, time, target


def _distinct_names(time: Any, target: Any, by: Sequence[Any]) -> list[str]:
    if not all(isinstance(name, str | int) for name in (time, target, *by)):
        raise InputError("forecast.needs_columns")
    names = [str(name) for name in (time, target, *by)]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise InputError("forecast.two_roles", column=name)
        if index != 1 and name in (*COLUMNS, *Backtest._fields):
            raise InputError("forecast.reserved", column=name)
    return names


def _chosen(forecast: Forecast, series: Any) -> SeriesForecast:
    wanted = [*map(label_of, series if isinstance(series, list | tuple) else [series])]
    for one in forecast.series:
        if [*map(label_of, one.key)] == wanted:
            return one
    raise InputError("forecast.no_such_series", value=series)
