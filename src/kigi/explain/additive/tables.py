"""The one place that words an additive model's tables, for text, pictures and workbooks."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.document import Row, TextTable
from kigi.explain.text.features import is_count, worded
from kigi.explain.text.formatting import percent, plain, value_text
from kigi.explain.text.predictions import class_names, class_phrase, was_given_weights
from kigi.features.offset import offsets_in
from kigi.model.classes import class_position
from kigi.model.model import Model
from kigi.model.terms import Axis, Term
from kigi.words import say

_DIGITS = 7  # Of the largest figure. Points that have more are shown rounded.


class WordedTables:
    """With two classes the points count toward `positive`, or else toward the second."""

    def __init__(self, model: Model, lang: str, positive: Any = None) -> None:
        assert model.additive is not None
        self.model, self.lang, self.schema = model, lang, worded(model.schema, lang)
        self.terms, classes = model.additive.terms, class_names(model)
        self.position = None if positive is None else class_position(model, positive)
        self.sign = -1 if model.link == "logistic" and self.position == 0 else 1
        self.base = self.sign * model.additive.base
        self.outputs = list(map(plain, model.output_names)) or classes * (model.n_outputs > 1)
        self.subject = plain(model.target or "y")
        if model.link == "logistic":
            self.subject = class_phrase(classes[self.sign > 0], lang)
        every = np.concatenate([[0.0], *(term.points.ravel() for term in self.terms)])
        self._decimals, self._base_decimals = _decimals(every), _decimals(self.base, 15)
        self.is_rounded = not np.array_equal(every.round(self._decimals), every)
        self._base_decimals = self._decimals if self.is_rounded else self._base_decimals

    def say(self, key: str, **values: object) -> str:
        return say(f"additive.{key}", self.lang, **values)

    def points(self, term: Term) -> Array:
        return self.sign * term.points + 0.0

    def figure(self, points: float) -> str:
        text = f"{points:+,.{self._decimals}f}"
        return text if text.strip("+-0.,") else text[1:]

    def total(self, score: float) -> str:
        return f"{score:,.{max(self._decimals, self._base_decimals)}f}"

    def start(self) -> str:
        values = list(map(self.total, self.base.tolist()))
        named = [f"{name}: {value}" for name, value in zip(self.outputs, values, strict=False)]
        return ", ".join(named or values)

    def introduction(self) -> list[str]:
        model = self.model
        kind: str = "several" if model.output_names and model.link != "exp" else model.link
        kind = "ranker" if model.ndcg_at else kind
        lines = [self.say("start", value=self.start()), self.say(kind, subject=self.subject)]
        offsets = [plain(self.schema.names[own]) for own in offsets_in(model.schema)]
        if offsets := offsets + ["offset"] * model.takes_offset:
            lines.insert(1, self.say("offsets", names=", ".join(offsets)))
        return lines + [self.say("sorted")] * bool(model.quantiles)

    def notes(self) -> list[str]:
        keys = ["grids"] * any(len(term.axes) > 1 for term in self.terms)
        keys += ["rounded"] * self.is_rounded + ["weighted"] * was_given_weights(self.model)
        inputs, count = self.model.schema.inputs, len(self.model.schema.inputs)
        unused = [
            plain(inputs.names[own]) for own in np.flatnonzero(self.model.uses()[:count] == 0)
        ]
        names = ", ".join(unused[:20]) + ", …" * (len(unused) > 20)
        return [*map(self.say, keys), *[self.say("unused", columns=names)] * bool(unused)]

    def name(self, axis: Axis) -> str:
        return plain(self.schema.names[axis.feature])

    def title(self, term: Term) -> str:
        first, *rest = map(self.name, term.axes)
        return self.say("pair", first=first, second=rest[0]) if rest else first

    def entries(self, axis: Axis, is_short: bool = False) -> list[str]:
        """A short one gives only its upper end, for the heading of a grid."""
        column = self.schema.columns[axis.feature]
        if self.model.schema.columns[axis.feature].is_category:
            labels = [value_text(column, code, self.lang) for code in range(len(column.labels))]
            return [*labels, self.say("unseen"), self.say("missing")]
        ends = pairwise([-math.inf, *axis.edges.tolist(), math.inf])
        return [*(self._step(axis, *own, is_short) for own in ends), self.say("missing")]

    def _step(self, axis: Axis, low: float, high: float, is_short: bool) -> str:
        column, feature = self.schema.columns[axis.feature], self.schema.feature_at(axis.feature)
        if not len(axis.edges):
            return self.say("any")
        if column.kind == "boolean" or (column.ordered and feature is None):
            codes = [k for k in range(len(column.labels) or 2) if low < k <= high]
            return ", ".join(value_text(column, code, self.lang) for code in codes)
        if is_count(feature):
            low, high = np.floor([low, high]).tolist()
            if high - low == 1:
                return value_text(column, high, self.lang)
        key = "over" if high == math.inf else "up_to" if is_short or low == -math.inf else "between"
        ends = {"low": low, "high": high}
        texts = {
            k: value_text(column, own, self.lang) for k, own in ends.items() if abs(own) < math.inf
        }
        return self.say(f"{key}_time" if column.kind in ("date", "datetime") else key, **texts)

    def tables(self, term: Term) -> list[tuple[str, TextTable]]:
        """With their titles. A pair has a grid for each output."""
        points, first = self.points(term), term.axes[0]
        if len(term.axes) == 1:
            cells = [
                [*map(self.figure, own), percent(share)]
                for own, share in zip(points.tolist(), term.shares.tolist(), strict=True)
            ]
            headings = [*(self.outputs or [self.say("points")]), self.say("rows")]
            return [(self.title(term), self._table(first, headings, cells))]
        headings, grids = self.entries(term.axes[1], is_short=True), []
        for output, name in enumerate(self.outputs or [""]):
            cells = [list(map(self.figure, own)) for own in points[..., output].tolist()]
            title = (
                self.say("for_output", title=self.title(term), output=name)
                if name
                else self.title(term)
            )
            grids.append((title, self._table(first, headings, cells, self.name(term.axes[1]))))
        return grids

    def _table(
        self, axis: Axis, headings: Sequence[str], cells: list[list[str]], across: str = ""
    ) -> TextTable:
        rows = [Row([entry, *own]) for entry, own in zip(self.entries(axis), cells, strict=True)]
        groups = [("", 1), (across, len(headings))] if across else []
        return TextTable([self.name(axis), *headings], "<" + ">" * len(headings), rows, groups)


def _decimals(values: Array, digits: int = _DIGITS) -> int:
    """The fewest that give the values in full, within `digits`."""
    most = max(0, digits - 1 - math.floor(math.log10(np.abs(values).max() or 1.0)))
    return next((own for own in range(most) if np.array_equal(values.round(own), values)), most)
