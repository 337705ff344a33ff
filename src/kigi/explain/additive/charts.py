"""A term as a chart: steps for numbers, bars for labels, and coloured cells for a pair."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from kigi.arrays import Array
from kigi.explain.additive.tables import WordedTables
from kigi.explain.picture import Picture
from kigi.explain.svg import charts
from kigi.explain.svg.canvas import SIZE, new_canvas
from kigi.explain.svg.colours import BELOW_TO_ABOVE, BLUE, CLASSES, INK, MUTED, ORANGE, tint
from kigi.explain.svg.text_width import shortened
from kigi.explain.text.formatting import value_text
from kigi.model.terms import Axis, Term

MOST_CHARTS = 40
_MOST_ENTRIES = 18  # On one side of a chart. The commonest are drawn.
_HEIGHT = 170
_SHADES = LinearSegmentedColormap.from_list(
    "points", [BELOW_TO_ABOVE[0], "#fff", BELOW_TO_ABOVE[-1]]
)
_MARK: Any = {"marker": "o", "ms": 13, "mfc": "none", "mec": INK, "mew": 2, "clip_on": False}


@dataclass(frozen=True, eq=False)
class TermCharts:
    """The columns share one scale, so that a weak one looks weak. So do the pairs."""

    worded: WordedTables

    @cached_property
    def series(self) -> Mapping[int, str]:
        """A colour for each output that is drawn, if there are several."""
        if self.worded.outputs and self.worded.position is not None:
            return {self.worded.position: CLASSES[0]}
        return dict(zip(range(len(self.worded.outputs)), CLASSES, strict=False))

    @cached_property
    def terms(self) -> list[Term]:
        leading = sorted(self.worded.terms, key=lambda term: -term.importance)[:MOST_CHARTS]
        return [term for term in self.worded.terms if term in leading]

    def chart(self, term: Term, marked: tuple[int, ...] = ()) -> Picture:
        column = self.worded.schema.columns[term.axes[0].feature]
        is_labels = column.kind == "boolean" or not len(term.axes[0].edges)
        is_labels |= column.ordered and term.axes[0].feature < len(self.worded.schema.inputs)
        draw = self._grid if len(term.axes) > 1 else self._bars if is_labels else self._steps
        return draw(term, marked)

    def _points(self, term: Term) -> Array:
        return self.worded.points(term)[..., list(self.series) or [0]]

    def _limits(self, n_axes: int) -> tuple[float, float]:
        alike = [self._points(own).ravel() for own in self.terms if len(own.axes) == n_axes]
        return charts.padded(np.concatenate([[0.0], *alike]))

    def _steps(self, term: Term, marked: tuple[int, ...]) -> Picture:
        (axis,), points, worded = term.axes, self._points(term), self.worded
        column, (low, high) = worded.schema.columns[axis.feature], axis.span.tolist()
        if not ((low < axis.edges) & (axis.edges < high)).any() or len(axis.edges) < 4:
            low, high = charts.padded(np.append(axis.edges, axis.span))
        ends, aside = np.r_[low, axis.edges.clip(low, high), high], high + 0.2 * (high - low)
        with new_canvas(charts.WIDTH, _HEIGHT) as canvas:
            axes = canvas.axes
            for own, colour in zip(points.T, self.series.values() or [INK], strict=True):
                axes.stairs(own[:-1], ends, baseline=None, color=colour, linewidth=1.6, zorder=3)
                axes.plot(aside, own[-1], "o", color=colour, ms=6)
            for bounds, colour in () if self.series else (((0, None), ORANGE), ((None, 0), BLUE)):
                axes.stairs(points[:-1, 0].clip(*bounds), ends, fill=True, color=tint(colour, 0.45))
            for entry in marked:
                axes.plot(
                    np.append(ends[:-1] / 2 + ends[1:] / 2, aside)[entry], points[entry, 0], **_MARK
                )
            axes.axhline(0, color=MUTED, linewidth=0.8)
            axes.set(xlim=(low, high), ylim=self._limits(1))
            axes.grid(axis="y")
            if column.ordered:
                ticks = np.unique(np.linspace(low, high, 9)[1::2].clip(0).round())
                axes.set_xticks(ticks, [value_text(column, tick, worded.lang) for tick in ticks])
            else:
                charts.column_axis(axes.xaxis, column, worded.lang)
            ticks, texts = axes.get_xticks(), [own.get_text() for own in axes.get_xticklabels()]
            axes.set_xticks([*ticks, aside], [*texts, worded.say("missing")])
            axes.set_xlim(low, aside + 0.08 * (high - low))
            charts.number_axis(axes.yaxis, worded.say("points"))
            return canvas.picture(worded.title(term), worded.lang)

    def _bars(self, term: Term, marked: tuple[int, ...]) -> Picture:
        shown, labels = self._shown(term.axes[0], term.shares, marked)
        points, places = self._points(term)[shown], np.arange(len(shown))
        height = max(_HEIGHT, charts.height_of(labels) * 0.8, 5 * points.size)
        with new_canvas(charts.width_beside(labels) - 20, height) as canvas:
            axes, thickness = canvas.axes, 0.7 / points.shape[1]
            colours: Any = self.series.values() or [np.where(points[:, 0] > 0, ORANGE, BLUE)]
            for k, (own, colour) in enumerate(zip(points.T, colours, strict=True)):
                axes.barh(places - 0.35 + (k + 0.5) * thickness, own, thickness, color=colour)
            for place in shown.searchsorted(marked):
                axes.plot(points[place, 0], place, **_MARK)
            axes.axvline(0, color=MUTED, linewidth=0.8)
            axes.set_xlim(self._limits(1))
            charts.label_rows(axes, labels)
            charts.number_axis(axes.xaxis, self.worded.say("points"))
            return canvas.picture(self._title(term, len(shown)), self.worded.lang)

    def _grid(self, term: Term, marked: tuple[int, ...]) -> Picture:
        """Of several outputs, the one that the pair moves most."""
        (rows, down), (columns, across) = (
            self._shown(axis, term.shares.sum(axis=1 - side), marked[side : side + 1])
            for side, axis in enumerate(term.axes)
        )
        points, worded = self._points(term)[np.ix_(rows, columns)], self.worded
        output, reach = np.abs(points).sum(axis=(0, 1)).argmax(), np.abs(self._limits(2)).max()
        with new_canvas(max(170, 17 * len(columns)), max(_HEIGHT, 17 * len(rows))) as canvas:
            axes, look = canvas.axes, {"vmin": -reach, "vmax": reach, "ec": "#e9edf2", "lw": 0.5}
            axes.pcolormesh(points[..., output], cmap=_SHADES, **look)
            if marked:
                at = columns.searchsorted(marked[1]) + 0.5, rows.searchsorted(marked[0]) + 0.5
                axes.plot(*at, **_MARK)
            for side, labels, axis in zip(
                (axes.yaxis, axes.xaxis), (down, across), term.axes, strict=True
            ):
                side.set_ticks(
                    np.arange(len(labels)) + 0.5, [shortened(own, 120, SIZE) for own in labels]
                )
                side.set_label_text(shortened(worded.name(axis), 190, SIZE))
            axes.tick_params(axis="x", labelrotation=90)
            axes.invert_yaxis()
            title = self._title(term, len(rows) * len(columns))
            if self.series:
                title = worded.say(
                    "for_output", title=title, output=worded.outputs[list(self.series)[output]]
                )
            return canvas.picture(title, worded.lang)

    def _shown(self, axis: Axis, shares: Array, marked: tuple[int, ...]) -> tuple[Array, list[str]]:
        commonest = np.argsort(-shares[:-2], kind="stable")[: _MOST_ENTRIES - 2]
        shown = np.unique([*commonest, len(shares) - 2, len(shares) - 1, *marked])
        labels = self.worded.entries(axis, is_short=len(axis.edges) + 2 == len(shown))
        return shown, [labels[own] for own in shown]

    def _title(self, term: Term, n_shown: int) -> str:
        title, count = self.worded.title(term), term.shares.size
        return (
            title
            if n_shown == count
            else self.worded.say("some", title=title, shown=n_shown, count=count)
        )
