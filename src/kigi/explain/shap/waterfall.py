"""One prediction as a waterfall: from the base value, through each column's part, to the result."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kigi.explain.picture import Picture
from kigi.explain.svg.colours import BLUE, FAINT, INK, MUTED, ORANGE
from kigi.explain.svg.text_width import width_of, wrapped
from kigi.explain.text.formatting import plain, rounded
from kigi.words import say

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 12
_WIDTH, _LABEL_WIDTH, _ROW_HEIGHT, _SIZE = 400, 230, 34, 12


def waterfall(
    base: float,
    contributions: Sequence[tuple[str, float]],
    title: str = "",
    lang: str = "en",
    decimals: int | None = None,
) -> Picture:
    """Largest part first. Past `MAX_BARS`, the smallest parts are added up into one bar.

    `decimals` marks the figures as percentages.
    """
    from kigi.explain.svg.canvas import new_canvas

    parts = largest_parts(contributions, lang)
    ends = np.cumsum([base, *(value for _, value in parts)])
    span = float(np.ptp(ends)) or abs(base) or 1.0
    # Enough digits for the base and the result to differ as the parts say.
    digits = min(15, 4 + int(math.log10(max(1, np.abs(ends).max() / span))))
    if decimals is None:
        figures = [rounded(value, 3, signed=True).replace("-", "−") for _, value in parts]
        totals = [rounded(end, digits).replace("-", "−") for end in ends[[0, -1]]]
    else:
        figures = [f"{value:+.{decimals}f}".replace("-", "−") for _, value in parts]
        totals = [f"{abs(end):.{decimals}f}%" for end in ends[[0, -1]]]
    room = max(width_of(text, _SIZE, True) for text in figures + totals) + 14
    at = room + (ends - ends.min()) / span * (_WIDTH - 60)  # In pixels.
    labels = [
        say("pictures.base", lang),
        *(label for label, _ in parts),
        say("explain.result", lang),
    ]
    with new_canvas(at.max() + room, len(labels) * _ROW_HEIGHT) as canvas:
        axes = canvas.axes
        axes.set(xlim=(0, canvas.width), ylim=(len(labels) - 0.5, -0.5))
        axes.set_axis_off()
        _draw_labels(axes, labels)
        axes.vlines(at, np.arange(len(at)), np.arange(len(at)) + 1, MUTED, linewidth=1, zorder=1)
        for row, ((_, value), figure) in enumerate(zip(parts, figures, strict=True), 1):
            low, high = sorted(at[row - 1 : row + 1])
            axes.barh(row, max(1, high - low), 0.58, low, color=ORANGE if value > 0 else BLUE)
            x, align = (high + 6, "left") if value >= 0 else (low - 6, "right")
            axes.text(x, row, figure, ha=align, va="center")
        for row, x, total in zip((0, len(at)), at[[0, -1]], totals, strict=True):
            axes.plot(x, row, "o", color=INK, markersize=8)
            axes.text(x + 10, row, total, va="center", weight="bold")
        return canvas.picture(title or say("pictures.waterfall", lang), lang)


def largest_parts(contributions: Sequence[tuple[str, float]], lang: str) -> list[tuple[str, float]]:
    parts = sorted(contributions, key=lambda part: -abs(part[1]))
    if len(parts) <= MAX_BARS:
        return parts
    rest = [value for _, value in parts[MAX_BARS - 1 :]]
    label = say("pictures.other_columns", lang, count=len(rest))
    return [*parts[: MAX_BARS - 1], (label, math.fsum(rest))]


def _draw_labels(axes: "Axes", labels: list[str]) -> None:
    for row, label in enumerate(labels):
        is_total = row in (0, len(labels) - 1)
        text = "\n".join(wrapped(plain(label), _LABEL_WIDTH, _SIZE, is_total, 2))
        weight = "bold" if is_total else "normal"
        axes.text(-6, row, text, ha="right", va="center", weight=weight, linespacing=1.25)
        if row:
            axes.axhline(row - 0.5, color=FAINT, linewidth=1, zorder=0)
