"""A tree as an SVG picture, with its title and legend."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from kigi.errors import InputError
from kigi.explain.picture import Picture, render
from kigi.explain.svg import shapes
from kigi.explain.svg.cards import Text
from kigi.explain.svg.drawing import draw
from kigi.explain.svg.text_width import shortened, width_of, wrapped
from kigi.explain.svg.value_bars import LegendEntry
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.features import asked_cell
from kigi.explain.text.path import walk
from kigi.features.encode import encode_row
from kigi.model.model import Model
from kigi.model.tree import Tree
from kigi.table.rows import row_values

_MARGIN = 20
_NARROWEST, _LONGEST_LINE = 440, 1100
_SWATCH, _SCALE = 13, 144


def plot(
    model: Model, tree: Tree, row: Any = None, lang: str = "en", max_depth: int | None = None,
    positive: Any = None,
) -> Picture:  # fmt: skip
    """The path of `row` is marked, and the levels below `max_depth` are folded."""
    if max_depth is not None and (not isinstance(max_depth, Integral) or max_depth < 0):
        raise InputError("pictures.max_depth", value=max_depth)
    cells = {} if row is None else _cells_on_path(model, tree, row, lang)
    drawing = draw(model, tree, lang, cells, max_depth, positive=positive)
    width = max(_NARROWEST, drawing.width)
    legend = _Legend(min(width, _LONGEST_LINE))
    legend.write(drawing.title, 17, bold=True)
    legend.add_keys(drawing.keys)
    if drawing.sideways:  # Its foot is a long way down.
        legend.add_notes(drawing.notes)
    top = legend.y + _MARGIN
    legend.y = top + drawing.height
    if not drawing.sideways:
        legend.add_notes(drawing.notes)
    size = {"width": math.ceil(width + 2 * _MARGIN), "height": math.ceil(legend.y + 2 * _MARGIN)}
    svg = render(
        "plot.svg", drawing=drawing, shapes=shapes, legend=legend, lang=lang, margin=_MARGIN,
        left=(width - drawing.width) // 2, top=top, **size,
    )  # fmt: skip
    return Picture(svg, **size)


def _cells_on_path(model: Model, tree: Tree, row: Any, lang: str) -> dict[int, str]:
    conditions = Conditions(model.schema, lang)
    values, encoded = row_values(row, model.schema.inputs), encode_row(row, model.schema)
    return {
        step.node: asked_cell(conditions.schema, step.feature, values, encoded, lang)[1]
        if step.depth
        else ""
        for step in walk(conditions, tree, encoded)
    }


@dataclass
class _Legend:
    """Lines of text and colour, set one below another."""

    width: float
    y: float = -6
    texts: list[Text] = field(default_factory=list)
    swatches: list[tuple[float, float, float, str]] = field(default_factory=list)
    rings: list[tuple[float, float]] = field(default_factory=list)

    def write(self, text: str, size: float, bold: bool = False) -> None:
        # No box's padding takes up a wider font here, so lines end a little early.
        for line in wrapped(text, self.width * 0.92, size, bold, 8):
            self.y += size + 6
            self.texts.append(Text(0, self.y, line, size, bold, muted=not bold))

    def add_notes(self, notes: list[str]) -> None:
        self.y += 12
        for note in notes:
            self.write(note, 11.5)

    def add_keys(self, keys: list[LegendEntry]) -> None:
        x, size = math.inf, 13
        for key in keys:
            text = shortened(key.text, _NARROWEST - 80, size)
            lead = width_of(key.before, size) + 8 if key.before else 0
            span = _SCALE if len(key.colours) > 1 else _SWATCH
            width = lead + span + 6 + width_of(text, size) * 1.05
            if x + width > self.width:
                x, self.y = 0, self.y + 24
            if key.before:
                self.texts.append(Text(x + lead - 6, self.y, key.before, size, anchor="end"))
            if not key.colours:
                self.rings.append((x + span / 2, self.y - 4.5))
            step = span / max(1, len(key.colours))
            for i, colour in enumerate(key.colours):
                self.swatches.append((x + lead + i * step, self.y - 11, span - i * step, colour))
            self.texts.append(Text(x + lead + span + 6, self.y, text, size))
            x += width + 14
