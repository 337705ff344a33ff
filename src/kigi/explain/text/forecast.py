"""What a forecaster found, and how its backtest went, in words."""

import numpy as np

from kigi.explain.text.document import Row, TextTable, as_text
from kigi.explain.text.formatting import exact, label_text, percent, plain, rounded
from kigi.model.forecast import Forecast, SeriesForecast, series_name
from kigi.words import say

_MOST_LISTED = 20
_FEW_FORECASTS = 10


def frequency_text(series: SeriesForecast, lang: str) -> str:
    unit, count = series.frequency
    return say(f"forecast.every_{unit}", lang, count=count, n=exact(count))


def summary(forecast: Forecast, lang: str) -> str:
    lines = _many(forecast, lang) if forecast.by else _one(forecast, forecast.series[0], lang)
    if gaps := sum(series.gaps for series in forecast.series):
        lines.append(say("forecast.gaps", lang, count=gaps))
    if strays := sum(series.strays for series in forecast.series):
        lines.append(say("forecast.strays", lang, count=strays))
    if any(series.backtest.forecasts < _FEW_FORECASTS for series in forecast.series):
        lines.append(say("forecast.short", lang))
    lines.append(say("forecast.intervals", lang, coverage=percent(forecast.coverage)))
    return "\n".join(lines)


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
    tested = [series.backtest for series in forecast.series if series.backtest.forecasts]
    wins = sum(backtest.mae < backtest.naive_mae for backtest in tested)
    return [*lines, "", say("forecast.wins", lang, wins=wins, count=len(tested))]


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
