"""A tree with its boxes and edges in place, ready for a picture or for the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kigi.explain.svg import colours
from kigi.explain.svg.cards import Card, Cards, impurity_name
from kigi.explain.svg.folding import MAX_LEAVES, ShownNode, shown_nodes, sizes_of
from kigi.explain.svg.layout import Extent, Layout, lay_out, ribbon
from kigi.explain.svg.value_bars import LegendEntry, Span
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.predictions import listed
from kigi.explain.text.rules import NodeLines
from kigi.kernels.predict.route import BOTH
from kigi.model.model import Model
from kigi.model.tree import Tree
from kigi.words import say

_WIDEST_UPRIGHT = 2000  # A wider tree grows to the right instead, if that makes it narrower.
_THICKEST, _THINNEST, _THINNEST_STRIPED = 46, 1.6, 3
_LABEL_GAP = 8
_EDGE_STRENGTH = 0.6


@dataclass(slots=True)
class Edge:
    offset: float  # Of its start, from the middle of the parent's box.
    stops: list[float]
    stripes: list[Span]  # In pixels from its middle.
    paths: list[str]


@dataclass(slots=True)
class PlacedNode:
    """A node. `across` and `along` are where the edge meets its box."""

    shown: ShownNode
    card: Card
    breadth: float
    across: float
    along: float
    box_corner: tuple[float, float]  # These two are x and y from that point.
    label_corner: tuple[float, float]
    edge: Edge | None
    marked: bool


@dataclass(frozen=True)
class Drawing:
    nodes: list[PlacedNode]
    sideways: bool
    width: float
    height: float
    title: str
    keys: list[LegendEntry]
    notes: list[str]
    has_path: bool


def draw(
    model: Model, tree: Tree, lang: str, cells: Mapping[int, str], max_depth: int | None = None,
    max_leaves: int = MAX_LEAVES, positive: Any = None,
) -> Drawing:  # fmt: skip
    """`cells` has the nodes on a marked row's path, each with the value that led there."""
    conditions = Conditions(model.schema, lang, at_most="≤")
    lines = NodeLines(model, tree, lang, positive)
    shown = shown_nodes(tree, conditions, cells, max_depth, max_leaves)
    maker = Cards(lines, shown, cells)
    cards = maker.all()
    sideways, extents, layout = _best_layout(shown, cards)
    edges = _edges(tree, shown, cards, extents, layout)
    nodes = [
        PlacedNode(
            box, card, extent.breadth, across, layout.box_start[box.depth],
            *_corners(card, sideways), edge, box.node in cells,
        )
        for box, card, extent, across, edge in zip(
            shown, cards, extents, layout.across, edges, strict=True
        )
    ]  # fmt: skip
    width, height = (layout.length, layout.breadth) if sideways else (layout.breadth, layout.length)
    title, keys, notes = _title(lines), maker.bars.keys(), _notes(maker, bool(cells))
    if any(card.takes_blanks for card in cards):
        has_labels = (model.schema.unseen_codes[tree.feature[tree.inner]] >= 0).any()
        keys.append(LegendEntry([], say("pictures.blanks", lang)))
        notes += [say("pictures.note_unseen", lang)] * bool(has_labels)
    if (tree.missing[tree.inner] == BOTH).any():
        notes.append(conditions.footnote(tree))
    return Drawing(nodes, sideways, width, height, title, keys, notes, bool(cells))


def _best_layout(shown: list[ShownNode], cards: list[Card]) -> tuple[bool, list[Extent], Layout]:
    upright = [_extent(*pair, False) for pair in zip(shown, cards, strict=True)]
    layout = lay_out(upright)
    if layout.breadth > _WIDEST_UPRIGHT:
        sideways = [_extent(*pair, True) for pair in zip(shown, cards, strict=True)]
        if (turned := lay_out(sideways)).length < layout.breadth:
            return True, sideways, turned
    return False, upright, layout


def _extent(shown: ShownNode, card: Card, sideways: bool) -> Extent:
    box, label = card.box, card.label
    box_across, box_along = (box.height, box.width) if sideways else (box.width, box.height)
    label_across, label_along = (
        (label.height, label.width) if sideways else (label.width, label.height)
    )
    lead = label_along + _LABEL_GAP if label_along else 0
    return Extent(shown.parent, shown.depth, max(box_across, label_across), lead, box_along)


def _corners(card: Card, sideways: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    box, label = card.box, card.label
    if sideways:
        return (0, -box.height / 2), (-_LABEL_GAP - label.width, -label.height / 2)
    return (-box.width / 2, 0), (-label.width / 2, -_LABEL_GAP - label.height)


def _edges(
    tree: Tree, shown: list[ShownNode], cards: list[Card], extents: Sequence[Extent], layout: Layout
) -> list[Edge | None]:
    """Edges leave a box side by side, together as wide as the one that came in."""
    sizes = sizes_of(tree).data
    widths = [_THICKEST * sum(sizes[n] for n in box.nodes) / (sizes[0] or 1) for box in shown]
    totals = [0.0] * len(shown)
    for box, width in zip(shown[1:], widths[1:], strict=True):
        totals[box.parent] += width
    # Shared-out blanks count in every branch, which could make edges outgrow their box.
    used, edges = [-min(total, _THICKEST) / 2 for total in totals], list[Edge | None]([None])
    for index, box in enumerate(shown[1:], 1):
        parent, depth = box.parent, box.depth
        width = widths[index] * _THICKEST / max(_THICKEST, totals[parent])
        offset, used[parent] = used[parent] + width / 2, used[parent] + width
        first = layout.box_start[depth - 1] + extents[parent].box_length
        stops = [
            first,
            layout.band_end[depth - 1],
            layout.band_start[depth],
            layout.box_start[depth],
        ]
        stripes = _stripes(cards[index], max(width, _THINNEST))
        start, end = layout.across[parent] + offset, layout.across[index]
        paths = [ribbon(start, end, stops, stripe.start, stripe.end) for stripe in stripes]
        edges.append(Edge(offset, stops, stripes, paths))
    return edges


def _stripes(card: Card, width: float) -> list[Span]:
    stripes, strength = card.stripes, _EDGE_STRENGTH
    if width < _THINNEST_STRIPED:
        stripes, strength = [Span(0, 1, max(stripes, key=lambda s: s.end - s.start).colour)], 0.85
    return [
        Span(
            round((start - 0.5) * width, 2),
            round((end - 0.5) * width, 2),
            colours.tint(colour, strength),
        )
        for start, end, colour in stripes
    ]


def _title(lines: NodeLines) -> str:
    target = listed(lines.model.target_columns, lines.lang)
    key = f"{'segments' if lines.rates else 'pictures'}.{'title' if target else 'title_unnamed'}"
    label = lines.rates and lines.rates.name
    return lines.heading() or say(key, lines.lang, target=target, label=label)


def _notes(cards: Cards, has_path: bool) -> list[str]:
    tree, lang, model = cards.tree, cards.lang, cards.predictions.model
    first = [cards.bars.note]
    if len(cards.shown) > 1:
        first.append(say(f"pictures.note_{'rows' if tree.rows[0] else 'weight'}", lang))
        if model.criterion != "none":
            measure = impurity_name(cards.predictions) or say("pictures.loss", lang)
            first.append(say("pictures.note_gain", lang, measure=measure))
    notes = [say("explain.between_sentences", lang).join(first)]
    notes += filter(None, [cards.lines.shrinkage_note(), cards.lines.counts_note()])
    if any(box.folded for box in cards.shown):
        notes.append(say("pictures.note_folded", lang, count=tree.n_leaves))
    return notes + [say("pictures.note_path", lang)] * has_path
