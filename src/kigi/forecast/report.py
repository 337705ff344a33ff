"""The HTML page of a forecaster: the forecast, its parts, and the backtest."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from kigi.explain.picture import render
from kigi.explain.report.page import Report
from kigi.explain.svg.forecast_chart import MAX_PANELS, series_chart
from kigi.explain.svg.forecast_parts import PART_COLOURS, backtest_chart, errors_chart, parts_chart
from kigi.explain.text.forecast import series_title, summary_lines
from kigi.explain.text.formatting import percent, plain, rounded
from kigi.forecast.model import ForecastModel
from kigi.forecast.notes import notes_of
from kigi.forecast.predict import PARTS
from kigi.forecast.series.keys import key_labels
from kigi.model.forecast import Forecast, SeriesForecast
from kigi.words import check_language, say

_WIDE, _NARROW, _CARD = (1080, 280), (270, 190), (330, 180)
_MOST_ROWS = 400


def forecast_report(model: ForecastModel, forecast: Forecast, lang: str) -> Report:
    """Of many series, the largest are shown."""
    check_language(lang)
    names = [say(f"forecast.part_{part}", lang) for part in PARTS]
    names += [plain(column.name) for column in model.roles.known]
    shown = sorted(forecast.series, key=lambda one: -np.abs(one.bands[0]).sum())[:MAX_PANELS]
    counts, *errors = sum(group.tested.by_step for group in model.groups)  # type: ignore[misc]
    with np.errstate(invalid="ignore"):
        by_step = np.array(errors) / counts
    page = render(
        "forecast_report.html",
        t=partial(_word, lang),
        lang=lang,
        version=import_module("kigi").__version__,
        title=say("forecast.report_title", lang, target=plain(forecast.target)),
        facts=summary_lines(forecast, lang, notes_of(model, lang)),
        series=[_series(model, replace(forecast, series=(one,)), names, lang) for one in shown],
        left_out=len(forecast.series) - len(shown),
        errors=errors_chart(by_step, _CARD, lang) if counts.any() else None,
        coverage=percent(forecast.coverage),
    )
    return Report(page)


def _word(lang: str, key: str, **values: object) -> str:
    return say(f"forecast.{key}", lang, **values)


def _series(
    model: ForecastModel, forecast: Forecast, names: list[str], lang: str
) -> dict[str, Any]:
    (series,) = forecast.series
    assert series.parts is not None
    times = [plain(text) for text in forecast.style.texts(series.future)]
    size = np.abs(series.bands).max()
    used = [i for i, part in enumerate(series.parts) if i and np.abs(part).max() > 1e-4 * size]
    colours = [PART_COLOURS[(i - 1) % len(PART_COLOURS)] for i in used]
    decimals = int(np.clip(3 - np.floor(np.log10(size or 1)), 0, 12))
    figures = np.vstack([series.bands, series.parts[[0, *used]]]).T.round(decimals) + 0.0
    count, mae, naive_mae = series.backtest
    return {
        "title": plain(series_title(forecast, series)),
        "wide": series_chart(forecast, series, _WIDE, lang, titled=False),
        "narrow": series_chart(forecast, series, _NARROW, lang, titled=False),
        "parts": used and parts_chart(series.parts[used], colours, times, _CARD, lang),
        "keys": [*zip((names[i] for i in used), colours, strict=True)],
        "level": rounded(series.parts[0].mean()),
        "example": _example(model, series, lang),
        "scores": {"count": count, "mae": rounded(mae), "naive_mae": rounded(naive_mae)}
        if count
        else None,
        "headings": [
            plain(forecast.time),
            *(_word(lang, n) for n in ("forecast", "lower", "upper")),
            *(names[i] for i in (0, *used)),
        ],
        "rows": [
            [time, *(f"{x:,.{decimals}f}" for x in row)]
            for time, row in zip(times, figures[:_MOST_ROWS], strict=False)
        ],
        "more_rows": max(0, len(times) - _MOST_ROWS),
    }


def _example(model: ForecastModel, series: SeriesForecast, lang: str) -> Any:
    number = model.numbers[key_labels(series.key)]
    group = next(group for group in model.groups if number in group.panel.members)
    index, tested = int(np.argmax(group.panel.members == number)), group.tested
    if index >= len(tested.origins) or np.isnan(tested.examples[index]).all():
        return None
    positions = tested.origins[index] + np.arange(1, model.horizon + 1)
    times = [plain(text) for text in model.style.texts(group.panel.timeline.times(positions))]
    forecast, actual = tested.examples[index]
    return backtest_chart(forecast, actual, times, _CARD, lang)
