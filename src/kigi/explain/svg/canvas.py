"""Matplotlib as a writer of SVG whose text stays text, in whatever script.

    with new_canvas(width, height) as canvas:
        canvas.axes.plot(x, y)
        return canvas.picture(title, lang)

Importing this module imports Matplotlib, so do it only when a chart is wanted.
"""

import io
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from kigi.explain.picture import Picture, render
from kigi.explain.svg.colours import FAINT, INK, LINE, MUTED
from kigi.explain.svg.text_width import width_of, wrapped
from kigi.explain.text.formatting import plain

SIZE = 12  # Of text, in pixels.
_POINTS_PER_INCH = 72
_MARGIN, _TITLE_SIZE, _TITLE_LINE = 8, 14, 20
_STYLE = {
    "font.size": SIZE,
    "text.color": INK,
    "text.parse_math": False,  # Or "$" in a label would start a formula.
    "axes.edgecolor": LINE,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 1,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "svg.hashsalt": "kigi",  # The same chart is the same text.
}
_SETTINGS = threading.RLock()  # Matplotlib has one set for the whole process.


@contextmanager
def new_canvas(width: float, height: float) -> Iterator["Canvas"]:
    with _SETTINGS, matplotlib.style.context(_STYLE, after_reset=True):
        yield Canvas(width, height)


class Canvas:
    """One pair of axes, `width` by `height` pixels. The picture grows to hold their labels."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        inches = width / _POINTS_PER_INCH, height / _POINTS_PER_INCH
        self.figure = Figure(inches, dpi=_POINTS_PER_INCH, frameon=False)
        self.axes = self.figure.add_axes((0, 0, 1, 1))

    def picture(self, title: str, lang: str, titled: bool = True) -> Picture:
        """Screen readers always get the title; it is drawn too if `titled`."""
        document = io.StringIO()
        renderer = _Renderer(self.width, self.height, document)
        self.figure.draw(renderer)
        box = self.axes.get_tightbbox(renderer).padded(_MARGIN)  # type: ignore[union-attr]
        renderer.finalize()
        # Matplotlib's preamble holds a style sheet that would apply to a whole page.
        body = document.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]
        title, room = plain(title), box.width - 2 * _MARGIN
        lines = wrapped(title, room, _TITLE_SIZE, True, 4) if titled and title else []
        top = len(lines) * _TITLE_LINE + _MARGIN * bool(lines)
        width, height = math.ceil(box.width), math.ceil(box.height + top)
        svg = render(
            "chart.svg", body=Markup(body), title=title, lines=lines, lang=lang, ink=INK,
            width=width, height=height, x=-box.x0, y=box.y1 - self.height + top,
        )  # fmt: skip
        return Picture(svg, width, height)


class _Renderer(RendererSVG):
    """Never looks for a glyph: it estimates widths, and leaves the font to the viewer."""

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        size = prop.get_size_in_points()
        return width_of(s, size, prop.get_weight() == "bold"), size, 0.2 * size

    def draw_text(self, gc: Any, x: float, y: float, s: str, *style: Any, **options: Any) -> None:
        (prop, angle, *_), mtext = style, options.get("mtext")
        # Anchored at its aligned edge, a line stays in place whatever its real width.
        align = "center" if angle or mtext is None else mtext.get_horizontalalignment()
        anchor, part = {"left": ("start", 0), "center": ("middle", 0.5), "right": ("end", 1)}[align]
        shift = part * self.get_text_width_height_descent(s, prop, False)[0]
        attributes = {
            "transform": f"translate({x:.1f} {y:.1f})" + (f" rotate({-angle:g})" if angle else ""),
            "x": f"{shift:.1f}",
            "text-anchor": anchor,
            "font-size": f"{prop.get_size_in_points():g}",
            "font-weight": str(prop.get_weight()),
            "fill": to_hex(gc.get_rgb()),
        }
        self.writer.element("text", plain(s), attrib=attributes)

    def open_group(self, s: str, gid: Any = None) -> None:
        """Groups are left out, because their ids would repeat on a page of several charts."""

    def close_group(self, s: str) -> None:
        pass
