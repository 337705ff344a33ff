"""The one place that words a node's prediction, and names classes and scores."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.explain.text.formatting import digits_for, once_each, percent, plain, rounded
from kigi.model.model import Model
from kigi.model.tree import Tree
from kigi.table.schema import label_of
from kigi.words import say

_NUMBER = re.compile(r"-?[\d.]+")
_NAMES_LISTED = 4


def is_weighted(tree: Tree) -> bool:
    """Whether a node's weight says more than its count of rows."""
    return tree.class_rows is not None or not np.array_equal(tree.weight, tree.rows)


def differ(rows: Array, weights: Array) -> Array:
    return np.abs(rows - weights) > 1e-9 * np.maximum(rows, weights)


def was_given_weights(model: Model) -> bool:
    """Older files and converted models may not say, and then only a lone tree can show it."""
    if model.weighted is not None:
        return model.weighted
    if len(model.trees) != 1 or model.link != "identity":
        return False
    tree = model.trees[0]
    if model.criterion == "gain_ratio":  # Sharing rows out can only lower a weight.
        return bool((tree.weight > tree.rows * (1 + 1e-9)).any())
    return is_weighted(tree)


def share_text(label: str, share: float, by_weight: bool, lang: str) -> str:
    key = "conditions.weighted_share" if by_weight else "conditions.class_share"
    return say(key, lang, label=label, share=percent(share))


def class_names(model: Model) -> list[str]:
    return [] if model.classes is None else [plain(label_of(c)) for c in model.classes.tolist()]


def class_phrase(name: str, lang: str) -> str:
    """Among figures, as in "the probability of 1", a class that is a number says that it is one."""
    return say("conditions.numbered_class", lang, label=name) if _NUMBER.fullmatch(name) else name


class Predictions:
    """Words what the nodes of one tree predict.

    `kind` is "shares" of classes, a "quantity", a "step" added to a score, or a path "length".
    """

    def __init__(self, model: Model, tree: Tree, lang: str = "en") -> None:
        self.model, self.tree, self.lang = model, tree, lang
        self.classes, self.kind = class_names(model), _kind_of(model, tree)
        self.outputs = [*map(plain, model.output_names[tree.output :][: tree.value.shape[1]])]
        parts = tree.value.T if model.targets else [tree.value]  # Each has units of its own.
        self._digits = np.resize([digits_for(own) for own in parts], tree.value.shape[1]).tolist()
        self.digits = self._digits[0]
        self.by_weight = is_weighted(tree) if model.weighted is None else model.weighted
        if model.criterion == "gain_ratio":
            self.by_weight = was_given_weights(model)
        # A smaller step is zero but for rounding.
        self._noise = 1e-7 * np.array([np.abs(own).max() for own in parts])

    @cached_property
    def counted(self) -> list[str]:
        return [class_phrase(name, self.lang) for name in self.classes]

    def are_weights(self, rows: Array, weights: Array) -> Array:
        """Whether, in nodes of these sizes, share × weight is no count of a class's rows."""
        # Weights may add up to the rows, as a forest's draws do. C4.5's parts of rows cannot.
        is_drawn = self.model.criterion != "gain_ratio" and is_weighted(self.tree)
        return differ(rows, weights) | (self.by_weight or is_drawn)

    def chosen(self, shares: Array) -> Array:
        """The class that each row of shares stands for. A lone tree follows its threshold."""
        if self.model.threshold is None or len(self.model.trees) > 1:
            return shares.argmax(axis=1)
        return (shares[:, -1] >= self.model.threshold).astype(np.intp)

    def shorts(self, values: Array) -> list[str]:
        """For each row, a class, a quantity, a signed step or a path length, with no more words."""
        if self.kind == "shares":
            return [self.classes[k] for k in (self.tree.output + self.chosen(values)).tolist()]
        return list(map(", ".join, self.figures(values)))

    def figures(self, values: Array, named: bool = True) -> list[tuple[str, ...]]:
        """For each row, its numbers. Those of several targets or quantiles come after names."""
        if is_step := self.kind == "step":
            values = np.where(np.abs(values) < self._noise, 0, values) * self.tree.scale
        by_output = zip(values.T.tolist(), self._digits, strict=True)
        columns = [[rounded(v, digits, is_step) for v in own] for own, digits in by_output]
        names = self.outputs if named and len(columns) > 1 else []
        for name, own in zip(names, columns, strict=False):
            own[:] = [f"{name}: {figure}" for figure in own]
        return list(zip(*columns, strict=True))

    def texts(self, values: Array) -> list[str]:
        """As `shorts`, with a class's share or a length's name."""
        shorts, lang = self.shorts(values), self.lang
        if self.kind == "shares":
            shares = values[np.arange(len(values)), self.chosen(values)]
            pairs = list(zip(shorts, shares.tolist(), strict=True))
            return once_each(lambda p: share_text(p[0], p[1], self.by_weight, lang), pairs)
        if self.kind == "length":
            return [say("conditions.length", lang, value=short) for short in shorts]
        return shorts

    def text(self, value: Array) -> str:
        return self.texts(value[np.newaxis])[0]

    def score_name(self) -> str:
        """What a tree of steps adds to."""
        if self.model.task == "anomaly":
            return say("conditions.mean_length", self.lang)
        own = self.classes[self.tree.output :][: self.tree.value.shape[1]]
        labels = self.classes[1:] if self.model.link == "logistic" else own
        return score_name(self.model, labels or self.outputs, self.lang)


def score_name(model: Model, labels: Sequence[str], lang: str) -> str:
    """What the raw score of these classes or outputs, or of the one quantity, measures."""
    if labels and model.classes is not None:
        key = "log_odds" if model.link == "logistic" else "class_score"
        return say(
            f"conditions.{key}", lang, label=", ".join(class_phrase(c, lang) for c in labels)
        )
    key = "log_target" if model.link == "exp" else "ranking_score" if model.ndcg_at else "predicted"
    return say(
        f"conditions.{key}", lang, target=listed(labels or model.target_columns, lang) or "y"
    )


def listed(names: Sequence[str], lang: str) -> str:
    """The names of targets or outputs, as a title has room for them."""
    shown = [*names[:_NAMES_LISTED], *["…"] * (len(names) > _NAMES_LISTED)]
    return plain(say("targets.between_names", lang).join(shown))


def _kind_of(model: Model, tree: Tree) -> str:
    if model.task == "anomaly":  # Range trees hold no paths: they only shorten the others'.
        return "step" if tree.value.max() <= 0 else "length"
    if model.link != "identity":
        return "step"
    if model.task == "classification":
        return "shares"
    alone = model.criterion != "loss" and model.linear is None and not model.base.any()
    return "quantity" if alone and math.isclose(sum(t.scale for t in model.trees), 1) else "step"
