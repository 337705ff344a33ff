"""One class's rate in each node, and its lift: that rate over the rate among all rows."""

from typing import Any

import numpy as np

from kigi.errors import InputError
from kigi.explain.measures.scored import RARE
from kigi.explain.positive import positive_index_of
from kigi.explain.text.formatting import percent, rounded
from kigi.explain.text.predictions import Predictions, share_text
from kigi.model.classes import class_position
from kigi.words import say


class Rates:
    def __init__(self, predictions: Predictions, position: int) -> None:
        self.predictions, self.position, self.lang = predictions, position, predictions.lang
        self.name, self.rates = predictions.counted[position], predictions.tree.value[:, position]
        self.base = float(self.rates[0])
        self.lifts = self.rates / self.base if self.base else np.ones(len(self.rates))

    def rate(self, node: int) -> str:
        share = percent(self.rates[node])
        if self.predictions.by_weight:
            return say("pictures.by_weight", self.lang, share=share)
        return share

    def lift(self, node: int) -> str:
        return say("segments.lift_of", self.lang, lift=lift_text(self.lifts[node]))

    def text(self, node: int) -> str:
        rate = f"{self.name} {self.rate(node)}"
        if self.predictions.by_weight:
            rate = share_text(self.name, self.rates[node], True, self.lang)
        return say("segments.rate_and_lift", self.lang, rate=rate, lift=self.lift(node))

    def count(self, node: int) -> str:
        """How many of the node's own rows are of the class."""
        tree, rows = self.predictions.tree, self.predictions.tree.counted_rows[node]
        if tree.class_rows is None:
            count, rows = tree.unshrunk[node, self.position] * tree.weight[node], tree.weight[node]
        else:
            count = tree.class_rows[node, self.position]
        return say("segments.count", self.lang, count=rounded(count), rows=rounded(rows))

    def note(self) -> str:
        return say("segments.note_lift", self.lang, label=self.name)


def lift_text(lift: float) -> str:
    return f"{lift:,.1f}" if lift >= 0.95 else f"{lift:.2f}"


def has_rates(predictions: Predictions) -> bool:
    """Whether the tree's nodes hold the share of every class."""
    n_values = predictions.tree.value.shape[1]
    return predictions.kind == "shares" and n_values == predictions.model.n_outputs


def rates_of(predictions: Predictions, positive: Any = None) -> Rates | None:
    """Those of `positive`. By default, a lone tree of two classes shows the class to find, if rare.

    A tree that was given a threshold shows its decisions instead.
    """
    model, tree = predictions.model, predictions.tree
    if positive is not None:
        position = class_position(model, positive)
        if not has_rates(predictions):
            raise InputError("segments.no_rates")
        return Rates(predictions, position)
    is_plain = len(model.trees) == 1 and model.n_outputs == 2 and model.threshold is None
    if (
        not (is_plain and has_rates(predictions))
        or (positive_index := positive_index_of(model)) is None
    ):
        return None
    return Rates(predictions, positive_index) if tree.value[0, positive_index] < RARE else None
