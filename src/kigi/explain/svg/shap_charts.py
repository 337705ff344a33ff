"""The SHAP values of many rows. Rows are counted in cells, so the page holds none of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from kigi.arrays import Array, centered_ranks
from kigi.explain.picture import Picture
from kigi.explain.svg.canvas import new_canvas
from kigi.explain.svg.charts import height_of, label_rows, number_axis, padded, width_beside
from kigi.explain.svg.colours import LINE, LOW_TO_HIGH, MUTED, shade
from kigi.words import say

_BINS = 45


def distributions(labels: Sequence[str], values: Array, cells: Array, lang: str) -> Picture:
    """For each column, how many rows it moves how far, coloured by how high their `cells` are."""
    edges = np.linspace(*padded(np.append(values, 0)), _BINS + 1)
    with new_canvas(width_beside(labels), max(height_of(labels), 36 * len(labels))) as canvas:
        axes = canvas.axes
        for row, (own, column) in enumerate(zip(values.T, cells.T, strict=True)):
            place, is_known = edges.searchsorted(own) - 1, ~np.isnan(column)
            counts, known = (np.bincount(at, minlength=_BINS) for at in (place, place[is_known]))
            if len(ranks := centered_ranks(column[is_known])):
                ranks = (ranks - ranks.min()) / (np.ptp(ranks) or 1)
            heights = np.bincount(place[is_known], ranks, _BINS) / known.clip(1)
            filled = np.flatnonzero(counts)
            fills = [
                shade(LOW_TO_HIGH, heights[at]) if 2 * known[at] >= counts[at] else LINE
                for at in filled
            ]
            reach = 0.04 + 0.38 * np.sqrt(counts[filled] / counts.max())
            middles, thickness = (edges[filled] + edges[filled + 1]) / 2, canvas.width / _BINS
            axes.vlines(middles, row - reach, row + reach, fills, linewidth=0.9 * thickness)
        axes.axvline(0, color=MUTED, linewidth=1, zorder=1)
        axes.set_xlim(edges[0], edges[-1])
        label_rows(axes, labels)
        number_axis(axes.xaxis, say("report.shap_axis", lang))
        return canvas.picture(say("report.shap", lang), lang, titled=False)


def stacked_bars(labels: Sequence[str], parts: Mapping[str, Array], lang: str) -> Picture:
    """`parts` has, for each colour, a length in every bar."""
    with new_canvas(width_beside(labels), height_of(labels)) as canvas:
        axes, start = canvas.axes, np.zeros(len(labels))
        for colour, lengths in parts.items():
            axes.barh(range(len(labels)), lengths, 0.56, start, color=colour)
            start = start + lengths
        axes.set_xlim(0, start.max() * 1.05)
        label_rows(axes, labels)
        number_axis(axes.xaxis, say("report.shap_size_axis", lang))
        return canvas.picture(say("report.shap", lang), lang, titled=False)
