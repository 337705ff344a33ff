"""The ordinary charts of a report. All are about 350 pixels wide, so a phone shows them whole."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from kigi.arrays import Array
from kigi.explain.picture import Picture
from kigi.explain.report.effects import Dependence, Importances
from kigi.explain.svg.canvas import SIZE, new_canvas
from kigi.explain.svg.colours import BLUE, INK, LINE, MUTED, ORANGE, SLATE, tint
from kigi.explain.svg.text_width import shortened, width_of, wrapped
from kigi.explain.text.formatting import plain, rounded, value_text, without_midnight
from kigi.model.model import Curve
from kigi.table.dates.instants import DAY
from kigi.table.schema import Column, Schema
from kigi.words import say

WIDTH, HEIGHT = 280, 200  # Of the axes.
MAX_BARS = 15
_LABEL_WIDTH = 140
_BINS = 40
_DENSITY = LinearSegmentedColormap.from_list("density", [tint(BLUE, 0.35), BLUE, "#12306b"])


def number_axis(axis: Axis, label: str = "", spell: Callable[[float], str] | None = None) -> None:
    """Round ticks, written out in full, and few enough to stay apart. Set the limits first."""
    write = spell or (lambda value: rounded(value, 12))
    is_x, (low, high) = axis.axis_name == "x", sorted(axis.get_view_interval())  # type: ignore[attr-defined]
    room = axis.axes.bbox.width if is_x else axis.axes.bbox.height
    for bins in range(6, 0, -1):
        sizes = [1, 2, 5, 10] if bins > 3 else [1, 2, 3, 4, 5, 10]  # One tick would give no scale.
        steps = MaxNLocator(bins, steps=sizes, min_n_ticks=1).tick_values(low, high)
        # Steps do not add up exactly, which would show as 1e-17 in place of zero.
        ticks = np.where(np.abs(steps) < 1e-9 * (high - low), 0, steps)
        texts = [write(tick).replace("-", "−") for tick in ticks]
        need = max(width_of(text, SIZE) for text in texts) + 10 if is_x else 2 * SIZE
        if need < room * (ticks[1] - ticks[0]) / (high - low):
            break
    inside = (low <= ticks) & (ticks <= high)
    axis.set_ticks(ticks[inside], np.array(texts)[inside])
    axis.set_label_text(shortened(plain(label), max(room, WIDTH) if is_x else room + 20, SIZE))


def column_axis(axis: Axis, column: Column, lang: str) -> None:
    """Ticks in a column's own terms: numbers, dates or durations. Set the limits first."""
    if column.kind not in ("date", "datetime", "duration"):
        number_axis(axis)
        return
    low, high = axis.get_view_interval()
    unit = next((unit for unit in (DAY, 60e6, 1e6, 1e3) if high - low > 6 * unit), 1)
    ticks = np.round(np.linspace(low, high, 7 if unit == DAY else 5)[1::2] / unit) * unit
    texts = [value_text(column, tick, lang) for tick in ticks]
    axis.set_ticks(ticks, list(map(without_midnight, texts)))


def percent_tick(share: float) -> str:
    return f"{100 * share:.10g}%"


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """One row a label, from the top."""
    texts = ["\n".join(lines) for lines in _wrapped_apart(labels)]
    axes.set_yticks(range(len(labels)), texts, color=INK, linespacing=1.45)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, pad=8)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _wrapped_apart(labels: Sequence[str]) -> list[list[str]]:
    """On two lines, or on more where shortening would make two labels alike."""
    for count in (2, 3, 4):
        texts = [wrapped(plain(label), _LABEL_WIDTH, SIZE, lines=count) for label in labels]
        if len(set(map(tuple, texts))) == len(texts):
            break
    return texts


def height_of(labels: Sequence[str]) -> float:
    return len(labels) * (8 + 18 * max(map(len, _wrapped_apart(labels))))


def width_beside(labels: Sequence[str]) -> float:
    return WIDTH + 40 - min(_LABEL_WIDTH, max(width_of(label, SIZE) for label in labels))


def importance_chart(importances: Importances, schema: Schema, lang: str) -> Picture:
    names = [schema.names[feature] for feature in importances.features[:MAX_BARS]]
    means, deviations = importances.means[:MAX_BARS], importances.deviations[:MAX_BARS]
    with new_canvas(width_beside(names), height_of(names)) as canvas:
        axes, whiskers = canvas.axes, {"ecolor": INK, "elinewidth": 1}
        axes.barh(range(len(names)), means, 0.56, xerr=deviations, color=SLATE, error_kw=whiskers)
        axes.axvline(0, color=LINE, linewidth=1)
        label_rows(axes, names)
        number_axis(axes.xaxis, say(f"report.importance_{importances.measure}", lang))
        return canvas.picture(say("report.importance", lang), lang, titled=False)


def dependence_chart(
    dependence: Dependence, series: Mapping[int, str], limits: tuple[float, float],
    spell: Callable[[float], str] | None, lang: str,
) -> Picture:  # fmt: skip
    """`series` has a colour for each output to draw."""
    column, grid, averages = dependence.column, dependence.grid, dependence.averages
    if not dependence.is_labels:
        with new_canvas(WIDTH, HEIGHT - 50) as canvas:
            axes, marker = canvas.axes, "o" if len(grid) <= 12 else ""
            for output, colour in series.items():
                axes.plot(grid, averages[:, output], color=colour, marker=marker, markersize=5)
            axes.set_ylim(limits)
            axes.grid(axis="y")
            column_axis(axes.xaxis, column, lang)
            number_axis(axes.yaxis, spell=spell)
            return canvas.picture(column.name, lang)
    labels = [value_text(column, code, lang) for code in grid]
    if column.kind == "text" and dependence.is_own and not column.ordered:
        order = sorted(range(len(grid)), key=lambda row: _by_numbers(labels[row]))
        labels, averages = [labels[row] for row in order], averages[order]
    with new_canvas(width_beside(labels) - 20, max(HEIGHT - 50, height_of(labels))) as canvas:
        axes = canvas.axes
        axes.hlines(range(len(grid)), *limits, LINE, linewidth=1, zorder=1)
        # Dots of several classes are staggered, so that equal ones do not hide each other.
        shifts = (np.arange(len(series)) - (len(series) - 1) / 2) * 0.4 / len(series)
        for shift, (output, colour) in zip(shifts, series.items(), strict=True):
            axes.plot(averages[:, output], np.arange(len(grid)) + shift, "o", color=colour, ms=9)
        axes.set_xlim(limits)
        label_rows(axes, labels)
        number_axis(axes.xaxis, spell=spell)
        title = column.name
        if dependence.n_left_out:
            shown = int(np.isfinite(grid).sum())
            total = shown + dependence.n_left_out
            title = say("report.some_labels", lang, column=title[:60], shown=shown, count=total)
        return canvas.picture(title, lang)


def _by_numbers(label: str) -> list[str]:
    """So that 2月 comes before 10月."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", label)]


def calibration_chart(table: pl.DataFrame, is_share: bool, lang: str) -> Picture:
    said, true, low, high = table["predicted", "actual", "lower", "upper"].to_numpy().T
    limits, spell = padded(np.r_[said, low, high]), percent_tick if is_share else None
    with new_canvas(WIDTH, HEIGHT) as canvas:
        axes = canvas.axes
        axes.plot(limits, limits, color=LINE, linewidth=1.5, linestyle="dashed")
        axes.vlines(said, low, high, SLATE, linewidth=1.5)
        axes.plot(said, true, "o", color=INK, markersize=6)
        axes.set(xlim=limits, ylim=limits)
        number_axis(axes.xaxis, say("report.predicted", lang), spell)
        number_axis(axes.yaxis, say("report.actual", lang), spell)
        return canvas.picture(say("measures.title_calibration", lang), lang, titled=False)


def curve_chart(curve: Curve, metric: str, lang: str) -> Picture:
    def in_units(losses: Array) -> Array:
        """Squared errors are shown as their roots, which are in the target's own units."""
        return np.sqrt(losses.clip(0)) if curve.metric == "squared_error" else losses

    size, loss = curve.size, in_units(curve.held_out)
    with new_canvas(WIDTH, HEIGHT) as canvas:
        axes, marker = canvas.axes, "o" if len(size) <= 30 else ""
        if curve.standard_error is not None:
            low, high = (in_units(curve.held_out + s * curve.standard_error) for s in (-1, 1))
            axes.fill_between(size, low, high, color=tint(SLATE, 0.25), linewidth=0)
        if curve.training is not None:
            axes.plot(
                size, in_units(curve.training), color=MUTED, linewidth=1.5, linestyle="dashed"
            )
        axes.plot(size, loss, color=SLATE, marker=marker, markersize=4)
        axes.plot(size[curve.chosen], loss[curve.chosen], "o", color=INK, ms=10, mec="white")
        axes.grid(axis="y")
        _size_axis(axes, curve)
        axes.set_xlabel(say(f"report.{curve.kind}_size", lang))
        number_axis(axes.yaxis, metric)
        return canvas.picture(say(f"report.{curve.kind}", lang), lang, titled=False)


def _size_axis(axes: Axes, curve: Curve) -> None:
    largest = curve.size.max()
    if curve.kind == "pruning" and largest > 20:  # The choice is usually among the small trees.
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if largest < 600 else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))


def residual_chart(predicted: Array, actual: Array, lang: str) -> Picture:
    """Rows are counted in cells, so that the page neither holds them nor grows with them."""
    residuals = actual - predicted
    reach = np.abs(residuals).max() * 1.05 or 1
    edges = np.linspace(*padded(predicted), _BINS + 1), np.linspace(-reach, reach, 28)
    counts = np.histogram2d(predicted, residuals, edges)[0]
    x, y = np.nonzero(counts)
    centres = [(ends[1:] + ends[:-1]) / 2 for ends in edges]
    shading: dict[str, Any] = {"cmap": _DENSITY, "norm": LogNorm(1, max(4, counts.max()))}
    with new_canvas(WIDTH, HEIGHT) as canvas:
        axes = canvas.axes
        axes.scatter(
            centres[0][x], centres[1][y], s=40, c=counts[x, y], marker="s", lw=0, **shading
        )
        axes.axhline(0, color=INK, linewidth=1)
        axes.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
        number_axis(axes.xaxis, say("report.predicted", lang))
        number_axis(axes.yaxis, say("report.residual", lang))
        return canvas.picture(say("report.residuals", lang), lang, titled=False)


def histogram_chart(values: Array, mark: float, label: str, lang: str) -> Picture:
    """How many rows have each value, with a line at `mark`."""
    counts, edges = np.histogram(values, np.linspace(*padded(values), _BINS + 1))
    with new_canvas(WIDTH, HEIGHT) as canvas:
        axes = canvas.axes
        axes.stairs(counts, edges, fill=True, color=BLUE)
        axes.axvline(mark, color=ORANGE, linewidth=1.5)
        axes.set_ylim(0, max(5, counts.max() * 1.05))
        axes.grid(axis="y")
        number_axis(axes.xaxis, label)
        number_axis(axes.yaxis, say("report.rows_axis", lang))
        return canvas.picture(label, lang, titled=False)


def padded(values: Array) -> tuple[float, float]:
    """Limits a little past the values, and apart even when those are all the same."""
    low, high = float(np.min(values)), float(np.max(values))
    is_flat = high - low <= 1e-12 * abs(high)
    margin = 0.05 * ((abs(high) or 1) if is_flat else high - low)
    return low - margin, high + margin
