"""How a node's value is coloured and measured out, and the legend that says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.explain.svg import colours
from kigi.explain.text.formatting import rounded
from kigi.explain.text.predictions import Predictions
from kigi.explain.text.rates import Rates
from kigi.words import say

_SCALE_STEPS = 24


class Span(NamedTuple):
    """A coloured stretch of a bar, from 0 to 1."""

    start: float
    end: float
    colour: str


@dataclass(slots=True)
class ValueBar:
    colour: str
    spans: list[Span]
    stripes: list[Span]  # Of the edge that leads here.
    dot: float | None = None
    tick: float | None = None
    tint: float = 0.17  # How much of the colour a leaf's box takes.


@dataclass(frozen=True)
class LegendEntry:
    """One entry of the legend: colours side by side, with words before and after.

    With no colours, it stands for the ring that marks where blanks go.
    """

    colours: list[str]
    text: str
    before: str = ""


class ClassBars:
    """A bar of class shares. With more classes than colours, the rarest are all grey."""

    def __init__(self, predictions: Predictions) -> None:
        tree, self.lang = predictions.tree, predictions.lang
        self.value, self.names = tree.value, predictions.classes[tree.output :]
        self.chosen = predictions.chosen
        commonest = np.argsort(-tree.value[0], kind="stable")
        self.coloured = np.sort(commonest[: len(colours.CLASSES)]).tolist()
        self.colours = dict(zip(self.coloured, colours.CLASSES, strict=False))
        self.note = say("pictures.note_shares", self.lang)

    def of(self, nodes: Sequence[int]) -> Iterator[ValueBar]:
        values, fills = self.value.take(nodes, axis=0), [*self.colours.values(), colours.OTHER]
        ends = np.minimum(values[:, self.coloured].clip(0).cumsum(axis=1), 1).tolist()
        for own, best in zip(ends, self.chosen(values).tolist(), strict=True):
            spans = zip([0.0, *own], [*own, 1.0], fills, strict=True)
            visible = [Span(start, end, fill) for start, end, fill in spans if end - start > 1e-3]
            yield ValueBar(self.colours.get(best, colours.OTHER), visible, visible)

    def keys(self) -> list[LegendEntry]:
        keys = [LegendEntry([colour], self.names[k]) for k, colour in self.colours.items()]
        if rest := self.value.shape[1] - len(keys):
            keys.append(
                LegendEntry([colours.OTHER], say("pictures.other_classes", self.lang, count=rest))
            )
        return keys


class RateBars:
    """One class's rate, on an axis that ends at the highest, with a line at that of all rows."""

    def __init__(self, rates: Rates, nodes: Sequence[int]) -> None:
        self.rates, self.highest = rates, float(rates.rates[nodes].max()) or 1.0
        self.note = say("explain.between_sentences", rates.lang).join(
            [rates.note(), say("segments.note_bars", rates.lang)]
        )

    def of(self, nodes: Sequence[int]) -> Iterator[ValueBar]:
        base, highest = self.rates.base, self.highest
        for rate in self.rates.rates[nodes].tolist():
            colour, tint = colours.BELOW_BASE, 0.06
            if rate > base:
                colour, tint = colours.ORANGE, 0.08 + 0.34 * (rate - base) / (highest - base)
            spans, stripes = [Span(0, rate / highest, colour)], [Span(0, 1, colour)]
            yield ValueBar(colour, spans, stripes, tick=base / highest, tint=tint)

    def keys(self) -> list[LegendEntry]:
        lang, base = self.rates.lang, self.rates.rate(0)
        return [
            LegendEntry([colours.ORANGE], say("segments.above", lang, base=base)),
            LegendEntry([colours.BELOW_BASE], say("segments.below", lang)),
        ]


class NumberBars:
    """A dot on an axis that all nodes share, with the target's spread or the step from zero."""

    def __init__(self, predictions: Predictions, nodes: Sequence[int]) -> None:
        tree, self.lang, self.digits = predictions.tree, predictions.lang, predictions.digits
        self.is_step = predictions.kind == "step"
        # A tree that adds to several scores is coloured by the one that it moves most. Targets
        # share no axis, so the first stands for them.
        self.target = predictions.outputs[0] if predictions.model.targets else ""
        outputs = 0 if self.target else np.abs(tree.value).argmax(axis=1)
        values = tree.value[np.arange(len(tree)), outputs]
        self.values = values * tree.scale if self.is_step else values
        self.spreads = spreads_of(predictions)
        shown, spreads = self.values[nodes], self.spreads[nodes]
        if self.is_step:
            self.scale = colours.BELOW_TO_ABOVE
            self.range = self.axis = (-np.abs(shown).max(), np.abs(shown).max())
        else:
            self.scale, self.range = colours.LOW_TO_HIGH, (shown.min(), shown.max())
            self.axis = (shown - spreads).min(), (shown + spreads).max()
        has_spread = predictions.kind == "quantity" and spreads.any()
        kind = predictions.model.criterion if has_spread else predictions.kind
        low, high = (rounded(end, self.digits) for end in self.axis)
        self.note = say(f"pictures.note_{kind}", self.lang, low=low, high=high)
        if self.target and tree.value.shape[1] > 1:
            self.note = say("targets.note_bars", self.lang, target=self.target, note=self.note)

    def of(self, nodes: Sequence[int]) -> Iterator[ValueBar]:
        values, spreads = self.values.take(nodes), self.spreads.take(nodes)
        ends = (
            np.sort([0 * values, values], axis=0)
            if self.is_step
            else (values - spreads, values + spreads)
        )
        places = [_positions(points, self.axis) for points in (*ends, values)]
        for shade, start, end, dot in zip(_positions(values, self.range), *places, strict=True):
            colour = colours.shade(self.scale, shade)
            marks = (None, 0.5) if self.is_step else (dot, None)
            yield ValueBar(colour, [Span(start, end, colour)], [Span(0, 1, colour)], *marks)

    def keys(self) -> list[LegendEntry]:
        low, high = (rounded(end, self.digits, self.is_step) for end in self.range)
        if self.range[0] == self.range[1]:
            return [LegendEntry([colours.shade(self.scale, 0.5)], high)]
        low = f"{self.target}: {low}" if self.target else low
        steps = np.linspace(0, 1, _SCALE_STEPS).tolist()
        return [LegendEntry([colours.shade(self.scale, step) for step in steps], high, low)]


def spreads_of(predictions: Predictions) -> Array:
    """The standard deviation or the mean distance from the median, where the tree knows it."""
    impurity, criterion = predictions.tree.impurity.clip(0), predictions.model.criterion
    if (variance := predictions.tree.variance) is not None:
        return np.sqrt(variance[:, 0].clip(0))
    is_known = criterion in ("squared_error", "absolute_error") and not predictions.outputs
    if predictions.kind != "quantity" or not is_known:
        return np.zeros(len(impurity))
    return np.sqrt(impurity) if criterion == "squared_error" else impurity


def _positions(values: Array, ends: tuple[float, float]) -> list[float]:
    low, high = ends
    return ((values - low) / (high - low)).tolist() if high > low else [0.5] * len(values)
