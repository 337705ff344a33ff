"""A finished forecast of one or more series, which is all that a file of format 1 holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.model.checks import require
from kigi.table.dates.column import FIRST, LAST, TimeKind, TimeStyle
from kigi.table.frames import FrameKind
from kigi.table.schema import label_of

Key: TypeAlias = tuple[str | int | float | bool | None, ...]  # A series' values of `by`.
COLUMNS = ("forecast", "lower", "upper")
UNITS = (
    "second", "minute", "hour", "day", "weekday", "open_day", "week",
    "part_month", "month", "quarter", "year", "step",
)  # fmt: skip


class Backtest(NamedTuple):
    """Mean absolute errors of forecasts made from earlier dates. NaN where there are none."""

    forecasts: int
    mae: float
    naive_mae: float


@dataclass(frozen=True, eq=False)
class SeriesForecast:
    key: Key
    frequency: tuple[str, float]
    seasons: tuple[int, ...]
    observed: int
    gaps: int
    backtest: Backtest
    recent: Array  # The last values, which the chart shows.
    times: Array  # Of the recent values, and then of the forecasts.
    bands: Array  # A row for each of `COLUMNS`.
    strays: int = 0  # Rows left out as falling on closed days or hours. The model file names it.
    odd: Array | None = None  # The times of shocks, which the forecast does not follow.
    parts: Array | None = None  # Level, season, holiday and each known column × steps.

    @property
    def future(self) -> Array:
        return self.times[len(self.recent) :]


@dataclass(frozen=True, eq=False)
class Forecast:
    time: str
    target: str
    by: tuple[str, ...]
    style: TimeStyle
    frame_kind: FrameKind
    coverage: float
    series: tuple[SeriesForecast, ...]

    @property
    def horizon(self) -> int:
        return len(self.series[0].future)

    def table(self) -> pl.DataFrame:
        """A row for each series and time ahead."""
        times = self.style.column(np.concatenate([series.future for series in self.series]))
        bands = np.concatenate([series.bands for series in self.series], axis=1)
        owners = np.arange(len(self.series)).repeat(self.horizon)
        keys = {name: column.gather(owners) for name, column in self._keys().items()}
        return pl.DataFrame({**keys, self.time: times, **dict(zip(COLUMNS, bands, strict=True))})

    def parts(self, names: Sequence[str]) -> pl.DataFrame:
        """The forecasts as `table` has them, each with the parts that add up to it."""
        parts = np.hstack([series.parts for series in self.series if series.parts is not None])
        columns = [pl.Series(name, values) for name, values in zip(names, parts, strict=True)]
        return pl.DataFrame([*self.table().get_columns()[:-2], *columns])

    def backtests(self) -> pl.DataFrame:
        """A row for each series."""
        scores = zip(*(series.backtest for series in self.series), strict=True)
        return pl.DataFrame({**self._keys(), **dict(zip(Backtest._fields, scores, strict=True))})

    def _keys(self) -> dict[str, pl.Series]:
        columns = zip(*(series.key for series in self.series), strict=True)
        return {n: pl.Series(c, strict=False) for n, c in zip(self.by, columns, strict=True)}


def series_name(by: Sequence[str], key: Key) -> str:
    labels = ["" if value is None else label_of(value) for value in key]
    return ", ".join(f"{name} = {label}" for name, label in zip(by, labels, strict=True))


_PERIOD = re.compile(r"\d*([BDMhs]|min|[QWY]-[A-Z]{3}|[mun]s)")
_ARRAYS = {"recent": np.float64, "times": np.int64, "bands": np.float64}
_UNLISTED = (*_ARRAYS, "odd", "parts")


def forecast_document(forecast: Forecast) -> dict[str, Any]:
    """Plain values and three arrays, however many series there are."""
    series = [vars(one) for one in forecast.series]
    return {
        **vars(forecast),
        **{name: np.concatenate([one[name] for one in series], axis=-1) for name in _ARRAYS},
        "style": asdict(forecast.style),
        "series": [
            {
                **{name: value for name, value in one.items() if name not in _UNLISTED},
                "backtest": [None if np.isnan(score) else score for score in one["backtest"]],
                "recent": len(one["recent"]),
            }
            for one in series
        ],
    }


def forecast_from(document: Mapping[str, Any]) -> Forecast:
    """The forecast that `forecast_document` described, checked."""
    style = TimeStyle(**{**document["style"], "samples": tuple(document["style"]["samples"])})
    plain = {item.name: document[item.name] for item in fields(Forecast)}
    plain |= {"by": tuple(document["by"]), "style": style, "series": _series_from(document)}
    forecast = Forecast(**plain)
    names = (forecast.time, *forecast.by, *COLUMNS)
    require(all(isinstance(name, str) for name in (*names, forecast.target)), "a name is not text")
    require(len(set(names)) == len(names), "two columns share a name")
    require(forecast.frame_kind in get_args(FrameKind), "unknown kind of table")
    require(0 < forecast.coverage < 1, "bad coverage")
    require(all(len(one.key) == len(forecast.by) for one in forecast.series), "bad series names")
    check_times(style, document["times"])
    return forecast


def _series_from(document: Mapping[str, Any]) -> tuple[SeriesForecast, ...]:
    recent, times, bands = (document[n].astype(t, casting="safe") for n, t in _ARRAYS.items())
    entries = document["series"]
    lengths = np.array([entry["recent"] for entry in entries], np.int64)
    require(len(entries) and bands.ndim == 2 and len(bands) == len(COLUMNS), "no forecasts")
    horizon = bands.shape[1] // len(entries)
    require(horizon and (lengths > 0).all() and recent.shape == (lengths.sum(),), "bad history")
    require(times.shape == (len(recent) + bands.shape[1],), "times and values disagree")
    require(np.isfinite(bands).all() and not np.isinf(recent).any(), "a value is not finite")
    require(((bands[1] <= bands[0]) & (bands[0] <= bands[2])).all(), "an interval is inside out")
    return tuple(
        map(
            _one_series,
            entries,
            np.split(recent, np.cumsum(lengths)[:-1]),
            np.split(times, np.cumsum(lengths + horizon)[:-1]),
            np.split(bands, len(entries), axis=1),
        )
    )


def _one_series(
    entry: Mapping[str, Any], recent: Array, times: Array, bands: Array
) -> SeriesForecast:
    (unit, count), (forecasts, *errors) = entry["frequency"], entry["backtest"]
    require(unit in UNITS and count > 0, "unknown frequency")
    require(all(length > 1 for length in entry["seasons"]), "bad season")
    require(all(isinstance(v, str | int | float | None) for v in entry["key"]), "bad series names")
    require(np.isfinite(recent[-1]), "bad history")
    mae, naive_mae = np.array(errors, np.float64).tolist()
    return SeriesForecast(
        tuple(entry["key"]), (unit, count), tuple(map(int, entry["seasons"])),
        int(entry["observed"]), int(entry["gaps"]),
        Backtest(int(forecasts), mae, naive_mae), recent, times, bands, int(entry.get("strays", 0)),
    )  # fmt: skip


def check_times(style: TimeStyle, times: Array) -> None:
    require(style.kind in get_args(TimeKind), "unknown kind of time")
    require(style.period is None or _PERIOD.fullmatch(style.period), "unknown period")
    require(not style.has_dates or FIRST <= times.min() <= times.max() <= LAST, "bad times")
    try:
        style.texts(times[:1]), style.column(times[:1])
    except (pl.exceptions.PolarsError, StopIteration, AssertionError) as error:
        raise ValueError("unknown way of writing times") from error
