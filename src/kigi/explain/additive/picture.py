"""All of an additive model's charts, as one picture or as a section of the report."""

from typing import Any

from kigi.explain.additive.charts import TermCharts
from kigi.explain.additive.tables import WordedTables
from kigi.explain.additive.text import entry_of
from kigi.explain.picture import Picture, render
from kigi.explain.svg import colours
from kigi.explain.svg.text_width import shortened, wrapped
from kigi.features.encode import encode_row
from kigi.model.model import Model

_ACROSS, _MARGIN, _LINE, _SIZE = 3, 16, 20, 13
_NARROWEST = 380


def additive_plot(model: Model, row: Any, lang: str, positive: Any = None) -> Picture:
    """The entries of `row` are ringed."""
    worded = WordedTables(model, lang, positive)
    drawn, encoded = TermCharts(worded), None if row is None else encode_row(row, model.schema)
    pictures = [
        drawn.chart(term, () if encoded is None else entry_of(term, encoded, model))
        for term in drawn.terms
    ]
    cell = max([_NARROWEST, *(picture.width for picture in pictures)]) + _MARGIN
    width = cell * max(1, min(_ACROSS, len(pictures)))
    sentences = [
        *worded.introduction(),
        *_chart_notes(drawn),
        *[worded.say("ringed")] * (row is not None),
    ]
    lines = [line for own in sentences for line in wrapped(own, 0.92 * width, _SIZE, False, 8)]
    keys = [(shortened(name, 300, _SIZE), colour) for name, colour in _keys(drawn)]
    top, placed = 2 * _MARGIN + _LINE * (1 + len(lines) + len(keys)), []
    for first in range(0, len(pictures), _ACROSS):
        abreast = pictures[first : first + _ACROSS]
        placed += [(_MARGIN + k * cell, top, picture) for k, picture in enumerate(abreast)]
        top += max(picture.height for picture in abreast) + _MARGIN
    svg = render(
        "additive.svg", title=worded.say("title"), lines=lines, keys=keys, placed=placed, lang=lang,
        width=width + _MARGIN, height=top, margin=_MARGIN, step=_LINE, size=_SIZE, ink=colours.INK,
    )  # fmt: skip
    return Picture(svg, width + _MARGIN, top)


def additive_section(model: Model, lang: str, positive: Any) -> dict[str, Any]:
    drawn = TermCharts(worded := WordedTables(model, lang, positive))
    return {
        "title": worded.say("title"),
        "introduction": worded.introduction(),
        "notes": [*_chart_notes(drawn), *worded.notes()],
        "colours": _keys(drawn),
        "open_table": worded.say("open_table"),
        "terms": [
            (drawn.chart(term) if term in drawn.terms else None, worded.tables(term))
            for term in worded.terms
        ],
    }


def _keys(drawn: TermCharts) -> list[tuple[str, str]]:
    return [(drawn.worded.outputs[output], colour) for output, colour in drawn.series.items()]


def _chart_notes(drawn: TermCharts) -> list[str]:
    worded, has_grids = drawn.worded, any(len(term.axes) > 1 for term in drawn.terms)
    notes = [worded.say("colours")] * (has_grids or not drawn.series)
    left_out = len(worded.terms) - len(drawn.terms)
    return notes + [worded.say("more_charts", count=left_out)] * bool(left_out)
