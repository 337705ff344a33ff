"""The small charts of a forecaster's report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kigi.arrays import Array
from kigi.explain.picture import Picture
from kigi.explain.svg.canvas import new_canvas
from kigi.explain.svg.charts import number_axis
from kigi.explain.svg.colours import BLUE, CLASSES, INK, MUTED, ORANGE
from kigi.explain.svg.forecast_chart import time_axis, top_legend
from kigi.words import say

PART_COLOURS = CLASSES
_FEW_POINTS = 40
Size = tuple[int, int]


def parts_chart(
    parts: Array, colours: Sequence[str], times: list[str], size: Size, lang: str
) -> Picture:
    """What each part adds is stacked above zero, and what it takes away below."""
    edges = np.arange(len(times) + 1) - 0.5
    with new_canvas(*size) as canvas:
        axes = canvas.axes
        for signed in (np.maximum(parts, 0), np.minimum(parts, 0)):
            tops = np.cumsum(signed, axis=0)
            for top, part, colour in zip(tops, signed, colours, strict=True):
                axes.stairs(top, edges, baseline=top - part, fill=True, color=colour, linewidth=0)
        axes.use_sticky_edges = False
        axes.margins(x=0)
        axes.axhline(0, color=MUTED, linewidth=1)
        _finish(axes)
        time_axis(axes, times, 0, 1, size[0])
        return canvas.picture(say("forecast.report_parts", lang), lang, titled=False)


def backtest_chart(
    forecast: Array, actual: Array, times: list[str], size: Size, lang: str
) -> Picture:
    with new_canvas(*size) as canvas:
        _lines(canvas.axes, [(actual, INK, "actual"), (forecast, BLUE, "forecast")], 0, lang)
        top_legend(canvas.axes, 2, size[1])
        time_axis(canvas.axes, times, 0, 1, size[0])
        return canvas.picture(say("forecast.report_backtest", lang), lang, titled=False)


def errors_chart(errors: Array, size: Size, lang: str) -> Picture:
    """The forecast's mean errors and the naive ones, by the steps ahead."""
    with new_canvas(*size) as canvas:
        axes = canvas.axes
        _lines(axes, [(errors[0], BLUE, "forecast"), (errors[1], ORANGE, "naive")], 1, lang)
        axes.set_ylim(bottom=0)
        top_legend(axes, 2, size[1])
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set_xlabel(say("forecast.steps_ahead", lang))
        return canvas.picture(say("forecast.report_errors", lang), lang, titled=False)


def _lines(axes: Axes, lines: list[tuple[Array, str, str]], first: int, lang: str) -> None:
    for values, colour, name in lines:
        axes.plot(
            first + np.arange(len(values)), values, color=colour, linewidth=1.5, markersize=3,
            marker="o" if len(values) <= _FEW_POINTS else "", label=say(f"forecast.{name}", lang),
        )  # fmt: skip
    _finish(axes)


def _finish(axes: Axes) -> None:
    axes.grid(axis="y")
    number_axis(axes.yaxis)
