"""What a forecaster found, and how its backtest went, in words."""

from collections.abc import Sequence

import numpy as np

from kigi.explain.text.document import Row, TextTable, as_text
from kigi.explain.text.formatting import exact, label_text, percent, plain, rounded
from kigi.model.forecast import Forecast, SeriesForecast, series_name
from kigi.words import say

_MOST_LISTED = 20
_MOST_ODD_SERIES, _MOST_ODD = 3, 5
_FEW_FORECASTS = 10


def frequency_text(series: SeriesForecast, lang: str) -> str:
    unit, count = series.frequency
    return say(f"forecast.every_{unit}", lang, count=count, n=exact(count))


def summary(forecast: Forecast, lang: str, notes: Sequence[str] = ()) -> str:
    table = _many(forecast, lang) if forecast.by else []
    return "\n".join([*table, *summary_lines(forecast, lang, notes)])


def summary_lines(forecast: Forecast, lang: str, notes: Sequence[str]) -> list[str]:
    lines = _wins(forecast, lang) if forecast.by else _one(forecast, forecast.series[0], lang)
    lines += [*notes, *_odd(forecast, lang)]
    if gaps := sum(series.gaps for series in forecast.series):
        lines.append(say("forecast.gaps", lang, count=gaps))
    if strays := sum(series.strays for series in forecast.series):
        lines.append(say("forecast.strays", lang, count=strays))
    if any(series.backtest.forecasts < _FEW_FORECASTS for series in forecast.series):
        lines.append(say("forecast.short", lang))
    lines.append(say("forecast.intervals", lang, coverage=percent(forecast.coverage)))
    return lines


def _odd(forecast: Forecast, lang: str) -> list[str]:
    """The latest odd dates, of the series that had one most lately."""
    found = [(one.odd, one) for one in forecast.series if one.odd is not None and len(one.odd)]
    lines = []
    for times, series in sorted(found, key=lambda pair: -pair[0][-1])[:_MOST_ODD_SERIES]:
        step = np.diff(series.times).min()
        runs = np.split(times, np.flatnonzero(np.diff(times) > 1.5 * step) + 1)
        ends = forecast.style.texts(np.array([run[[0, -1]] for run in runs[-_MOST_ODD:]]).ravel())
        spans = [
            first if first == last else say("forecast.span", lang, first=first, last=last)
            for first, last in zip(ends[::2], ends[1::2], strict=True)
        ]
        dates = plain(", ".join(["…"] * (len(runs) > _MOST_ODD) + spans))
        name = f" ({plain(series_name(forecast.by, series.key))})" if forecast.by else ""
        lines.append(say("forecast.odd", lang, series=name, times=dates))
        if times[-1] == series.times[len(series.recent) - 1]:
            lines[-1] += say("forecast.odd_last", lang)
    if len(found) > len(lines):
        lines.append(say("forecast.more_odd", lang, count=len(found) - len(lines)))
    return lines


def _one(forecast: Forecast, series: SeriesForecast, lang: str) -> list[str]:
    count, mae, naive_mae = series.backtest
    found = {"frequency": frequency_text(series, lang), "last": _last_time(forecast, series)}
    lines = [
        say("forecast.found", lang, target=plain(forecast.target), count=series.observed, **found),
        say("forecast.seasons", lang, count=len(series.seasons), steps=_seasons_text(series))
        if series.seasons
        else say("forecast.no_season", lang),
    ]
    if count:
        naive = say("forecast.last_season" if series.seasons else "forecast.last_value", lang)
        errors = {"mae": rounded(mae), "naive_mae": rounded(naive_mae)}
        lines.append(say("forecast.backtest", lang, count=count, naive=naive, **errors))
    return lines


def _many(forecast: Forecast, lang: str) -> list[str]:
    names = ("frequency", "last", "seasons", "values", "mae", "naive")
    headings = [*map(plain, forecast.by), *(say(f"forecast.{n}_heading", lang) for n in names)]
    rows = [Row(_cells(forecast, series, lang)) for series in forecast.series[:_MOST_LISTED]]
    lines = [as_text([TextTable(headings, "<" * (len(forecast.by) + 3) + ">>>", rows)])]
    if len(forecast.series) > len(rows):
        lines.append(say("forecast.more", lang, count=len(forecast.series) - len(rows)))
    return [*lines, ""]


def _wins(forecast: Forecast, lang: str) -> list[str]:
    tested = [series.backtest for series in forecast.series if series.backtest.forecasts]
    wins = sum(backtest.mae < backtest.naive_mae for backtest in tested)
    return [say("forecast.wins", lang, wins=wins, count=len(tested))]


def _cells(forecast: Forecast, series: SeriesForecast, lang: str) -> list[str]:
    return [
        *("" if value is None else label_text(value) for value in series.key),
        frequency_text(series, lang),
        _last_time(forecast, series),
        _seasons_text(series) or "-",
        f"{series.observed:,}",
        *("-" if np.isnan(error) else rounded(error) for error in series.backtest[1:]),
    ]


def series_title(forecast: Forecast, series: SeriesForecast) -> str:
    name = series_name(forecast.by, series.key)
    return f"{forecast.target} ({name})" if name else forecast.target


def _seasons_text(series: SeriesForecast) -> str:
    return ", ".join(map(str, series.seasons))


def _last_time(forecast: Forecast, series: SeriesForecast) -> str:
    return plain(forecast.style.texts(series.times)[len(series.recent) - 1])
