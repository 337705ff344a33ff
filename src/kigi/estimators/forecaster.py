"""Forecasts of evenly spaced series."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import narwhals as nw
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from kigi.errors import InputError
from kigi.estimators.parameters import (
    NONE,
    RANDOM_STATE,
    Allowed,
    check,
    named,
    number,
    one_of,
    seed_of,
    whole,
)
from kigi.estimators.saving import Saveable
from kigi.forecast.effects.holidays import listed_days
from kigi.forecast.file import forecaster_document, forecaster_from
from kigi.forecast.fit import ForecastSettings, fit_forecaster
from kigi.forecast.model import ForecastModel
from kigi.forecast.predict import forecast_of, part_names
from kigi.forecast.series.calendar import MAX_SEASON, PERIODS
from kigi.forecast.series.keys import key_labels
from kigi.forecast.update import updated
from kigi.model.forecast import COLUMNS, Backtest, Forecast, forecast_document, forecast_from
from kigi.table.frames import as_kind
from kigi.table.limits import MAX_HORIZON
from kigi.words.shown import shown_as_text

if TYPE_CHECKING:
    from kigi.explain.picture import Picture
    from kigi.explain.report.page import Report

_HOLIDAYS = Allowed(
    named("holidays"), lambda value: isinstance(value, Collection) or hasattr(value, "to_list")
)


class Forecaster(Saveable, BaseEstimator):
    """Continues a series' trend and seasons, with the effects of holidays and known columns.

    Its model file and its pickle hold the recent values of each series.

    Args:
        horizon: How many steps ahead to forecast.
        coverage: The share of future values that should fall between `lower` and `upper`.
        season: The steps in a cycle. "auto" takes the days, weeks and years of the calendar,
            and None means that there is no cycle.
        holidays: A country code such as "JP" or "US-CA", or a list of dates.
        every: "hour", "day", "week" or "month" adds the rows up by that period.
        aggregate: How `every` adds them up: "sum", "mean" or "count".
        absent: What a period with no row means: "zero" or "unknown". "auto" is zero for a sum or
            a count by `every`. Elsewhere it is unknown, and `fit` asks if it may well be zero.
        random_state: Seeds the sampling of rows, and of columns in the trees.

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
        "holidays": _HOLIDAYS | NONE,
        "every": one_of(*PERIODS, None),
        "aggregate": one_of("sum", "mean", "count"),
        "absent": one_of("auto", "zero", "unknown"),
        "random_state": RANDOM_STATE,
    }
    # A pickle of 0.1.0 has none of these.
    holidays: Any = None
    every: str | None = None
    aggregate, absent = "sum", "auto"
    forecast_: ForecastModel | Forecast  # A file of format 1 holds only its forecasts.

    def __init__(
        self,
        horizon: int = 12,
        *,
        coverage: float = 0.8,
        season: int | str | None = "auto",
        holidays: Any = None,
        every: str | None = None,
        aggregate: str = "sum",
        absent: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.horizon, self.coverage, self.season = horizon, coverage, season
        self.holidays, self.every, self.aggregate, self.absent = holidays, every, aggregate, absent
        self.random_state = random_state

    def fit(
        self, table: Any, time: str | None = None, target: str | None = None,
        by: str | Sequence[str] | None = None, known: str | Sequence[str] | None = None,
    ) -> Self:  # fmt: skip
        """Learn from the columns `time` and `target`. The columns `by` tell series apart, and the
        future of the columns `known` is known, as a price's is.

        The time may be the index of a pandas frame or series, and then needs no name. A count of
        all rows needs no target.
        """
        self._check_parameters()
        if self.aggregate != "sum" and self.every is None:
            raise InputError("forecast.needs_every", value=self.aggregate)
        table, time, target = _with_index_as_columns(table, time, target)
        targets = [] if target is None and self.aggregate == "count" else [target]
        (time,), targets, by, known = _distinct_names([time], targets, _listed(by), _listed(known))
        season = None if self.season == "auto" else int(self.season or 1)
        settings = ForecastSettings(
            int(self.horizon), float(self.coverage), season, self.holidays, self.every,
            self.aggregate, self.absent, seed_of(self.random_state),
        )  # fmt: skip
        self.forecast_ = fit_forecaster(table, time, next(iter(targets), None), by, known, settings)
        return self

    def update(self, table: Any) -> Self:
        """Take in newer rows without learning again. The forecast then starts after them."""
        self.forecast_ = updated(self._model, self._as_fitted(table))
        return self

    def predict(self, future: Any = None) -> Any:
        """The `by` columns, the time, `forecast`, `lower` and `upper`, in `fit`'s kind of table.

        `future` holds the time, `by` and `known` columns of the steps ahead. Rows with a blank
        target at the end of the fitted table serve too.
        """
        forecast = self._forecast(future)
        return _as_given(forecast.table(), forecast)

    def explain(self, future: Any = None) -> Any:
        """Each `forecast` with the parts that add up to it: `level`, `season`, `holiday`, and one
        for each known column, under its name."""
        forecast = forecast_of(self._model, self._as_fitted(future), with_parts=True)
        return _as_given(forecast.parts(part_names(self._model)), forecast)

    @property
    def frequency_(self) -> str:
        from kigi.explain.text.forecast import frequency_text

        return frequency_text(self._forecast(needs_future=False).series[0], "en")

    @property
    def seasons_(self) -> tuple[int, ...]:
        return self._forecast(needs_future=False).series[0].seasons

    @property
    def backtest_(self) -> Any:
        forecast = self._forecast(needs_future=False)
        return as_kind(forecast.backtests(), forecast.frame_kind)

    @shown_as_text
    def summary(self, lang: str = "en") -> str:
        """What was found and what was left out, and the backtest."""
        from kigi.forecast.notes import summary_of

        return summary_of(self._fitted, self._forecast(needs_future=False), lang)

    def plot(self, series: Any = None, lang: str = "en", future: Any = None) -> "Picture":
        """The recent history, the forecast and its interval, as an SVG picture.

        `series` is a value of `by`, or a tuple of them. Without it, the first twelve are drawn.
        """
        from kigi.explain.svg.forecast_chart import forecast_chart

        return forecast_chart(_chosen(self._forecast(future), series), lang)

    def report(self, future: Any = None, series: Any = None, lang: str = "en") -> "Report":
        """An HTML page of the forecast, its parts and the backtest. `series` is as for `plot`."""
        from kigi.forecast.report import forecast_report

        forecast = forecast_of(self._model, self._as_fitted(future), with_parts=True)
        return forecast_report(self._model, _chosen(forecast, series), lang)

    def export(self, target: str, lang: str = "en") -> str:
        """Source code in "python" or "javascript" that defines `forecast(history, future)`."""
        from kigi.forecast.export import forecaster_source

        return forecaster_source(self._model, target, lang)

    def _check_parameters(self) -> None:
        for name, allowed in self._allowed.items():
            check(name, getattr(self, name), allowed)

    @property
    def _fitted(self) -> ForecastModel | Forecast:
        if "forecast_" not in vars(self):
            raise NotFittedError("This Forecaster is not fitted yet. Call fit first.")
        return self.forecast_

    @property
    def _model(self) -> ForecastModel:
        if isinstance(fitted := self._fitted, Forecast):
            raise InputError("forecast.only_forecasts")
        return fitted

    def _forecast(self, future: Any = None, needs_future: bool = True) -> Forecast:
        if isinstance(self._fitted, Forecast) and future is None:
            return self._fitted
        return forecast_of(self._model, self._as_fitted(future), needs_future=needs_future)

    def _as_fitted(self, table: Any) -> Any:
        """A later table may have its time in the index too."""
        roles = self._model.roles
        if nw.dependencies.is_pandas_series(table):
            table = table.to_frame(roles.target)
        if nw.dependencies.is_pandas_dataframe(table):
            is_named = roles.time in (*map(str, table.columns), *table.index.names)
            if not is_named and table.index.nlevels == 1 and table.index.dtype.kind not in "iu":
                table = table.rename_axis(roles.time)
        return _with_index_as_columns(table, roles.time, roles.target)[0]

    def _file_parameters(self) -> dict[str, Any]:
        parameters = self.get_params(False)
        if not isinstance(self.holidays, str | None):
            parameters["holidays"] = listed_days(self.holidays).astype("M8[D]").astype(str).tolist()
        return parameters

    def _contents(self) -> dict[str, Any]:
        if isinstance(fitted := self._fitted, Forecast):
            return {"forecast": forecast_document(fitted)}
        return {"forecaster": forecaster_document(fitted)}

    def _restore(self, document: Mapping[str, Any]) -> Self:
        self.forecast_ = self._unpickled(document)
        return self

    def _unpickled(self, document: Mapping[str, Any]) -> ForecastModel | Forecast:
        if "forecast" in document:
            return forecast_from(document["forecast"])
        return forecaster_from(document["forecaster"])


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


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def _distinct_names(*roles: list[Any]) -> list[list[str]]:
    """The time, the target, `by` and `known`. The results hold the time and `by` too."""
    if not all(isinstance(name, str | int) for role in roles for name in role):
        raise InputError("forecast.needs_columns")
    time, target, by, known = ([*map(str, role)] for role in roles)
    names = [*time, *target, *by, *known]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise InputError("forecast.two_roles", column=name)
        if name in (*time, *by) and name in (*COLUMNS, *Backtest._fields):
            raise InputError("forecast.reserved", column=name)
    return [time, target, by, known]


def _as_given(frame: pl.DataFrame, forecast: Forecast) -> Any:
    style, table = forecast.style, as_kind(frame, forecast.frame_kind)
    if nw.dependencies.is_pandas_dataframe(table) and (style.period or style.zone):
        times = table[forecast.time].dt
        table[forecast.time] = (
            times.to_period(style.period)
            if style.period
            else times.tz_localize("UTC").dt.tz_convert(style.zone)
        )
    return table


def _chosen(forecast: Forecast, series: Any) -> Forecast:
    if series is None:
        return forecast
    wanted = key_labels(tuple(series) if isinstance(series, list | tuple) else (series,))
    for one in forecast.series:
        if key_labels(one.key) == wanted:
            return replace(forecast, series=(one,))
    raise InputError("forecast.no_such_series", value=series)
