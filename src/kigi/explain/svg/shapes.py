"""The SVG of a tree's boxes and edges, which a template would take ten times as long to write.

The user's text enters only through `escape`. Styles are attributes, so that a picture looks the
same in a page, a slide or an editor.
"""

from collections.abc import Iterable
from functools import lru_cache
from html import escape

from kigi.explain.svg.cards import BAR_HEIGHT, PADDING, Card, Text
from kigi.explain.svg.colours import FAINT, INK, LINE, MUTED
from kigi.explain.svg.drawing import Drawing, PlacedNode


@lru_cache(maxsize=256)  # Boxes share most of their measures.
def _n(number: float) -> str:
    return f"{number + 0.0:.1f}".removesuffix(".0")


def texts(items: Iterable[Text], ink: str = INK, muted: str = MUTED) -> str:
    lines = []
    for text in items:
        style = ' font-weight="bold"' if text.bold else ""
        if text.anchor != "start":
            style += f' text-anchor="{text.anchor}"'
        lines.append(
            f'<text x="{_n(text.x)}" y="{_n(text.y)}" font-size="{_n(text.size)}" '
            f'fill="{muted if text.muted else ink}"{style}>{escape(text.text)}</text>\n'
        )
    return "".join(lines)


def ring(x: float, y: float, colour: str = MUTED) -> str:
    """The mark of a branch that takes blanks."""
    place = f'cx="{_n(x)}" cy="{_n(y)}" r="3.6"'
    return f'<circle class="blank" {place} fill="none" stroke="{colour}" stroke-width="1.4"/>'


def tree(drawing: Drawing) -> str:
    turned = ' transform="matrix(0 1 1 0 0 0)"' * drawing.sideways
    edges = "".join([_edge(node, drawing.has_path) for node in drawing.nodes])
    nodes = "".join([_node(node, drawing) for node in drawing.nodes])
    return f'<g class="edges"{turned}>\n{edges}</g>\n{nodes}'


def _edge(node: PlacedNode, has_path: bool) -> str:
    if node.edge is None:
        return ""
    faded = ' opacity="0.25"' * (has_path and not node.marked)
    stripes = zip(node.edge.paths, node.edge.stripes, strict=True)
    paths = "".join([f'<path d="{path}" fill="{stripe.colour}"/>\n' for path, stripe in stripes])
    return f'<g class="edge"{faded}>\n{paths}</g>\n'


def _moved(x: float, y: float) -> str:
    return f'transform="translate({_n(x)} {_n(y)})"'


def _node(node: PlacedNode, drawing: Drawing) -> str:
    place = (node.along, node.across) if drawing.sideways else (node.across, node.along)
    label = _label(node, drawing.has_path) if node.edge else ""
    return (
        f'<g class="node{" marked" * node.marked}" {_moved(*place)}>\n'
        f"<title>{escape(node.card.description)}</title>\n"
        f"{label}{_box(node, drawing.has_path)}</g>\n"
    )


def _label(node: PlacedNode, has_path: bool) -> str:
    label = node.card.label
    fill, stroke, mark = (INK, INK, "#fff") if node.marked else ("#fff", LINE, MUTED)
    inks = ("#fff", "#ffe2a8") if node.marked else ("#6b7482" if has_path else INK, MUTED)
    blanks = ring(label.width - 11, label.height / 2, mark) + "\n" if node.card.takes_blanks else ""
    return (
        f'<g class="label" {_moved(*node.label_corner)}>\n<rect width="{_n(label.width)}" '
        f'height="{_n(label.height)}" rx="11" fill="{fill}" stroke="{stroke}"/>\n'
        f"{blanks}{texts(label.texts, *inks)}</g>\n"
    )


def _box(node: PlacedNode, has_path: bool) -> str:
    card, faded = node.card, ' opacity="0.6"' * (has_path and not node.marked)
    stroke, width = (INK, "2.2") if node.marked else (card.stroke, "1" if card.is_split else "1.5")
    dashed = ' stroke-dasharray="5 3"' if node.shown.folded else ""
    return (
        f'<g class="box" {_moved(*node.box_corner)}{faded}>\n<rect width="{_n(card.box.width)}" '
        f'height="{_n(card.box.height)}" rx="7" fill="{card.fill}" stroke="{stroke}" '
        f'stroke-width="{width}"{dashed}/>\n{_bar(card)}{texts(card.box.texts)}</g>\n'
    )


def _bar(card: Card) -> str:
    if (bar := card.bar) is None:
        return ""
    width, y = card.box.width - 2 * PADDING, card.bar_y
    lines = [
        f'<rect x="{_n(PADDING + start * width)}" y="{_n(y)}" width="{_n((end - start) * width)}" '
        f'height="{BAR_HEIGHT}" fill="{colour}"/>\n'
        for start, end, colour in [(0, 1, FAINT if card.is_split else "#fff"), *bar.spans]
    ]
    if bar.dot is not None:
        place = f'cx="{_n(PADDING + bar.dot * width)}" cy="{_n(y + 4)}" r="3.5"'
        lines.append(f'<circle {place} fill="#fff" stroke="{INK}" stroke-width="1.5"/>\n')
    elif bar.tick is not None:
        start = f"M{_n(PADDING + bar.tick * width)} {_n(y - 2)}"
        lines.append(f'<path d="{start}v12" stroke="{INK}"/>\n')
    return "".join(lines)
