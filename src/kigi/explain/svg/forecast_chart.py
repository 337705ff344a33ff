"""The recent history of each series, with its forecast and interval."""

import numpy as np
from matplotlib.axes import Axes

from kigi.explain.picture import Picture, render
from kigi.explain.svg.canvas import SIZE, new_canvas
from kigi.explain.svg.charts import number_axis, padded
from kigi.explain.svg.colours import BLUE, INK, LINE, ORANGE, tint
from kigi.explain.svg.text_width import width_of
from kigi.explain.text.forecast import series_title
from kigi.explain.text.formatting import percent, plain
from kigi.model.forecast import Forecast, SeriesForecast
from kigi.words import say

MAX_PANELS = 12
_ALONE, _PANEL = (620, 280), (420, 170)
_FEW_POINTS, _LEGEND_LINE = 40, 18
# Ticks so many steps apart fall on the same month, weekday or hour.
_STRIDES = (1, 2, 3, 4, 5, 6, 8, 10, 20, 25, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000)


def forecast_chart(forecast: Forecast, lang: str) -> Picture:
    shown = forecast.series[:MAX_PANELS]
    if len(shown) == 1:
        return series_chart(forecast, shown[0], _ALONE, lang)
    panels = [series_chart(forecast, series, _PANEL, lang) for series in shown]
    cell = max(panel.width for panel in panels), max(panel.height for panel in panels) + 8
    left_out = len(forecast.series) - len(shown)
    note = say("forecast.more", lang, count=left_out) if left_out else ""
    width, height = 2 * cell[0], (len(panels) + 1) // 2 * cell[1] + 24 * bool(note)
    svg = render(
        "panels.svg", panels=panels, cell=cell, width=width, height=height, note=note,
        title=plain(forecast.target), lang=lang, ink=INK,
    )  # fmt: skip
    return Picture(svg, width, height)


def series_chart(
    forecast: Forecast,
    series: SeriesForecast,
    size: tuple[int, int],
    lang: str,
    titled: bool = True,
) -> Picture:
    recent, steps = series.recent, np.arange(len(series.times))
    # The forecast is drawn from the last value, so that even one step ahead makes a line.
    ahead = steps[len(recent) - 1 :]
    middle, lower, upper = np.insert(series.bands, 0, recent[-1], axis=1)
    is_known = np.pad(~np.isnan(recent), 1)
    dotted = is_known[1:-1] & ((len(steps) <= _FEW_POINTS) | ~(is_known[:-2] | is_known[2:]))
    with new_canvas(*size) as canvas:
        axes, interval = canvas.axes, percent(forecast.coverage)
        axes.plot(
            recent, color=INK, linewidth=1.3, marker="o", markersize=3, markevery=dotted,
            label=say("forecast.actual", lang),
        )  # fmt: skip
        axes.plot(ahead, middle, color=BLUE, label=say("forecast.forecast", lang))
        label = say("forecast.interval", lang, coverage=interval)
        axes.fill_between(ahead, lower, upper, color=tint(BLUE, 0.25), linewidth=0, label=label)
        axes.axvline(ahead[0], color=LINE, linewidth=1, zorder=1)
        axes.set_xlim(padded(steps)[0] / 4, steps[-1])
        axes.set_ylim(padded(np.concatenate([recent[is_known[1:-1]], lower, upper])))
        axes.grid(axis="y")
        number_axis(axes.yaxis)
        if (
            series.odd is not None
            and (odd := np.isin(series.times[: len(recent)], series.odd)).any()
        ):
            axes.plot(
                np.flatnonzero(odd),
                recent[odd],
                "o",
                color=ORANGE,
                markersize=4,
                label=say("forecast.odd_value", lang),
            )
        texts = [plain(text) for text in forecast.style.texts(series.times)]
        time_axis(axes, texts, len(recent), min(series.seasons, default=1), size[0])
        top_legend(axes, 4 if size[0] > 400 else 2, size[1])
        return canvas.picture(series_title(forecast, series), lang, titled)


def top_legend(axes: Axes, n_columns: int, height: float) -> None:
    """In room made for it above the lines."""
    legend = axes.legend(
        loc="upper left", ncols=n_columns, borderaxespad=0.1, columnspacing=1, frameon=True,
        framealpha=1, edgecolor="none",
    )  # fmt: skip
    room, (low, high) = -(-len(legend.texts) // n_columns) * _LEGEND_LINE + 6, axes.get_ylim()
    axes.set_ylim(low, high + (high - low) * room / (height - room))


def time_axis(axes: Axes, texts: list[str], first: int, season: int, width: float) -> None:
    """Times as the table writes them, counted out from the step `first`."""
    least = (width_of(texts[-1], SIZE) + 24) / width * len(texts)
    strides = [n for n in _STRIDES if season % n == 0] + [season * n for n in _STRIDES]
    stride = next(stride for stride in strides if stride >= least)
    ticks = range(first % stride, len(texts), stride)
    axes.set_xticks(ticks, [texts[tick] for tick in ticks])
