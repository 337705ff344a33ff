"""What is written in each node's box, and on the edge that leads to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kigi.explain.svg import colours
from kigi.explain.svg.folding import ShownNode, sizes_of
from kigi.explain.svg.text_width import shortened, width_of, wrapped
from kigi.explain.svg.value_bars import ClassBars, NumberBars, RateBars, Span, ValueBar, spreads_of
from kigi.explain.text.conditions import Conditions
from kigi.explain.text.formatting import percent, rounded, rows_text
from kigi.explain.text.predictions import Predictions
from kigi.explain.text.rules import NodeLines, counts_texts
from kigi.kernels.predict.route import LEAF
from kigi.words import say

PADDING, BAR_HEIGHT = 9, 8
_TITLE, _LABEL, _SMALL = 14, 12.5, 11  # Sizes of text.
_NARROWEST, _WIDEST = 84, 208  # Of the text in a box.
_RING = 13  # The room for the mark of a branch that takes blanks.
_SPACE = 8  # Between two facts on a line.
_LONGEST_NAME = 130  # A longer column name is not repeated on the edges below it.
_LABEL_WIDTH, _LABEL_LINES = 168, 7
_CLASSES_COUNTED, _OUTPUTS_SHOWN = 3, 9


@dataclass(slots=True)
class Text:
    x: float
    y: float
    text: str
    size: float
    bold: bool = False
    muted: bool = False
    anchor: str = "start"


@dataclass
class Box:
    """Texts are placed from its top left corner."""

    width: float = 0
    height: float = 0
    texts: list[Text] = field(default_factory=list)


@dataclass(slots=True)
class Card:
    box: Box
    label: Box
    bar: ValueBar | None
    bar_y: float
    is_split: bool
    fill: str
    stroke: str
    description: str  # Everything in full, for a tooltip and for screen readers.
    stripes: list[Span]
    takes_blanks: bool


@dataclass(slots=True)
class _Facts:
    title: str
    beside_title: str
    lines: list[list[str]]  # Facts of one list share a line where they fit.
    is_split: bool = False

    @property
    def beside_size(self) -> float:
        return _SMALL if self.is_split else _LABEL


def figure(number: float) -> str:
    """An impurity or a gain, kept short."""
    return (
        f"{number:.3g}".replace("e+0", "e").replace("e+", "e")
        if abs(number) >= 1e7
        else rounded(number, 3)
    )


def impurity_name(predictions: Predictions) -> str:
    """Empty where the impurity of one node means nothing by itself."""
    criterion = predictions.model.criterion
    if criterion in ("loss", "none") or predictions.kind in ("step", "length"):
        return ""
    key = "targets.impurity" if predictions.outputs else f"pictures.{criterion}"
    return say(key, predictions.lang)


class Cards:
    """`cells` holds the marked row's value for each node on its path."""

    def __init__(
        self, lines: NodeLines, shown: Sequence[ShownNode], cells: Mapping[int, str]
    ) -> None:
        self.lines, self.shown, self.cells = lines, shown, cells
        self.tree, self.predictions, self.lang = lines.tree, lines.predictions, lines.lang
        self.conditions = Conditions(lines.model.schema, self.lang)
        self.spreads, self.sizes = spreads_of(self.predictions).data, sizes_of(self.tree).data
        self.impurity, self.nodes = impurity_name(self.predictions), [box.node for box in shown]
        self.bars: RateBars | ClassBars | NumberBars
        if lines.rates:
            self.bars = RateBars(lines.rates, self.nodes)
        elif self.predictions.kind == "shares":
            self.bars = ClassBars(self.predictions)
        else:
            self.bars = NumberBars(self.predictions, self.nodes)

    def all(self) -> list[Card]:
        values, predictions = self.tree.value[self.nodes], self.predictions
        words = predictions.shorts(values), predictions.texts(values), values.max(axis=1).tolist()
        facts = list(map(self._facts, self.shown, *words))
        widths = dict.fromkeys((False, True), _NARROWEST)  # One for leaves, and one for splits.
        for item in facts:
            wanted = min(_WIDEST, math.ceil(_width_wanted(item) / 2) * 2)
            widths[item.is_split] = max(widths[item.is_split], wanted)
        endings = self.lines.endings(self.nodes, [True] * len(self.nodes))
        own = [widths[item.is_split] for item in facts]
        return list(map(self._card, self.shown, facts, own, self.bars.of(self.nodes), endings))

    def _card(
        self, shown: ShownNode, facts: _Facts, width: float, bar: ValueBar | None, ending: str
    ) -> Card:
        is_split, description = facts.is_split, facts.title
        if len(shown.nodes) > 1:
            bar = None
        else:
            start = shown.condition.text if shown.condition else say("rules.all_rows", self.lang)
            description = start + ending
        box, bar_y = _set_box(facts, width, bar is not None)
        colour = bar.colour if bar else colours.LINE
        tint = colours.tint(colour, bar.tint if bar else 0.17)
        fill, stroke = ("#fff", "#aab3c0") if is_split else (tint, colour)
        stripes = bar.stripes if bar else [Span(0, 1, colour)]
        blanks = self._takes_blanks(shown)
        label = self._label(shown, max(width, _LABEL_WIDTH), _RING * blanks)
        return Card(box, label, bar, bar_y, is_split, fill, stroke, description, stripes, blanks)

    def _takes_blanks(self, shown: ShownNode) -> bool:
        """Whether blanks come this way, which they cannot if a split above turned them aside."""
        if shown.condition is None or not shown.condition.takes_blanks:
            return False
        above = self.shown[shown.parent]
        return self.tree.plain.feature[above.node] not in above.limits.without_blanks

    def _facts(self, shown: ShownNode, short: str, text: str, highest: float) -> _Facts:
        tree, node, lang, predictions = self.tree.plain, shown.node, self.lang, self.predictions
        size, rates = self._size(shown.nodes), self.lines.rates
        if len(shown.nodes) > 1:
            title = say("pictures.more_branches", lang, count=len(shown.nodes))
            return _Facts(title, "", [[size]])
        impurity = [f"{self.impurity} {figure(tree.impurity[node])}"] if self.impurity else []
        spread = f"± {rounded(self.spreads[node], 3)}" if self.spreads[node] else ""
        others: list[list[str]] = []
        if len(predictions.outputs) > 1:
            figures = predictions.figures(self.tree.value[[node]])[0]
            short = text = figures[0]
            others = [[own] for own in figures[1:_OUTPUTS_SHOWN]]
            others += [["…"]] * (len(figures) > _OUTPUTS_SHOWN)
        if tree.feature[node] != LEAF and not shown.folded:
            name = self.conditions.subject(tree.feature[node], tree.threshold[node])
            value = rates.text(node) if rates else f"{text} {spread}".rstrip()
            question = say("pictures.question", lang, column=name)
            lines = [[value], *others, impurity + self._gain(node)]
            return _Facts(question, size, lines, is_split=True)
        lines = [[rates.count(node)]] if rates else [[size, *impurity], *self._observed(node)]
        if shown.folded:
            lines.append([say("pictures.folded", lang, count=shown.folded)])
        if rates:
            return _Facts(rates.rate(node), rates.lift(node), lines)
        if predictions.kind == "shares":
            share = percent(highest)
            if predictions.by_weight:
                share = say("pictures.by_weight", lang, share=share)
            return _Facts(short, share, lines)
        return _Facts(short, spread, others + lines)

    def _observed(self, node: int) -> list[list[str]]:
        """A weighted or shrunk estimate does not tell what the rows hold, so a leaf does."""
        tree, is_shrunk = self.tree, self.tree.observed is not None
        if self.predictions.kind != "shares":
            return [self.lines.means([node])] if is_shrunk and not self.predictions.outputs else []
        if tree.class_rows is None:
            counts = tree.unshrunk[[node]] * tree.weight[node]
        else:
            counts = tree.class_rows[[node]]
        if not (is_shrunk or (tree.class_rows is not None and np.count_nonzero(counts) > 1)):
            return []
        return [counts_texts(self.predictions.counted, counts, self.lang, _CLASSES_COUNTED)]

    def _size(self, nodes: list[int]) -> str:
        total = sum(self.sizes[node] for node in nodes)
        if self.tree.plain.rows[0]:
            return rows_text(total, self.lang)
        return say("pictures.weight", self.lang, weight=figure(total))

    def _gain(self, node: int) -> list[str]:
        tree, children = self.tree.plain, self.tree.branches(node)
        if self.predictions.model.criterion == "none" or not tree.weight[node]:
            return []
        after = sum(tree.weight[child] * tree.impurity[child] for child in children)
        gain = tree.impurity[node] - after / tree.weight[node]
        is_rounding = abs(gain) < 1e-12 * abs(tree.impurity[node])
        return [say("pictures.gain", self.lang, gain=figure(0 if is_rounding else gain))]

    def _label(self, shown: ShownNode, width: float, ring: float) -> Box:
        condition = shown.condition
        if shown.parent < 0:
            return Box()
        if condition is None:
            text = say("pictures.the_rest", self.lang)
        else:
            is_long = width_of(condition.column, _LABEL) > _LONGEST_NAME
            text = condition.short if is_long else condition.text
        rows = wrapped(text, width, _LABEL)
        if len(rows) > _LABEL_LINES:  # The end stays, since that is where Japanese says "not".
            rows[_LABEL_LINES - 3 : -2] = ["…"]
        lines = [(line, _LABEL) for line in rows]
        if cell := self.cells.get(shown.node):
            cell = say("pictures.this_row", self.lang, value=cell)
            lines += [(line, _SMALL) for line in wrapped(cell, width, _SMALL, lines=2)]
        width = math.ceil(max(width_of(*line) for line in lines) / 2) * 2 + 14
        texts = [
            Text(width / 2, 15.5 + 16 * i, line, size, muted=size == _SMALL, anchor="middle")
            for i, (line, size) in enumerate(lines)
        ]
        return Box(width + ring, 16 * len(lines) + 6, texts)


def _width_wanted(facts: _Facts) -> float:
    wanted = width_of(facts.title, _TITLE, True)
    if facts.beside_title:
        wanted += _SPACE + width_of(facts.beside_title, facts.beside_size)
    # Leaves set the picture's width, so they widen only a little to put two facts on a line.
    room = _WIDEST if facts.is_split else 0.72 * _WIDEST
    for line in facts.lines:
        if (shared := _line_width(line)) > room:
            shared = max(width_of(fact, _SMALL) for fact in line)
        wanted = max(wanted, shared)
    return wanted


def _line_width(facts: list[str]) -> float:
    return sum([width_of(fact, _SMALL) + _SPACE for fact in facts]) - _SPACE


def _set_box(facts: _Facts, width: float, has_bar: bool) -> tuple[Box, float]:
    """The box, and the top of its bar."""
    texts, y, right = [], 3.0, PADDING + width
    titles = wrapped(facts.title, width, _TITLE, True, 3)
    for line in titles:
        y += 18
        texts.append(Text(PADDING, y, line, _TITLE, bold=True))
    if facts.beside_title:
        taken = (
            width_of(titles[-1], _TITLE, True)
            + _SPACE
            + width_of(facts.beside_title, facts.beside_size)
        )
        y += 17 * (taken > width)
        size = facts.beside_size
        texts.append(Text(right, y, facts.beside_title, size, muted=facts.is_split, anchor="end"))
    bar_y = y + 7
    y = bar_y + BAR_HEIGHT if has_bar else y + 3
    for facts_of_line in facts.lines:
        for position, fact in enumerate(facts_of_line):
            if position and _line_width(facts_of_line) <= width:
                texts.append(Text(right, y, fact, _SMALL, muted=True, anchor="end"))
            else:
                y += 15
                texts.append(Text(PADDING, y, shortened(fact, width, _SMALL), _SMALL, muted=True))
    return Box(width + 2 * PADDING, y + PADDING, texts), bar_y
