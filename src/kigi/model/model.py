"""The model: output = link(base + linear term + sum of trees)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.features.feature import by_input
from kigi.kernels.predict.route import LEAF
from kigi.model.forest import Forest
from kigi.model.summary import TrainingSummary
from kigi.model.terms import Additive
from kigi.model.tree import Tree
from kigi.table.schema import Schema

Link: TypeAlias = Literal["identity", "logistic", "softmax", "exp", "isolation"]
Task: TypeAlias = Literal["regression", "classification", "anomaly"]
# What the nodes' impurity measures. "loss" is boosting's, and "none" means that it is all zero.
Criterion: TypeAlias = Literal[
    "gini", "entropy", "gain_ratio", "squared_error", "absolute_error", "loss", "none"
]


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """Each listed column adds `(clip(x, low, high) - center) * coefficients`. A blank adds 0.

    A column that is listed with several ranges adds a line that bends.
    """

    features: Array
    low: Array
    high: Array
    center: Array
    coefficients: Array  # Columns × outputs.
    gain: Array | None = None  # What each entry is worth, in the units of the trees' gains.

    def offsets(self, values: Array) -> Array:
        """What the coefficients multiply, from dense encoded rows."""
        return np.nan_to_num(np.clip(values[:, self.features], self.low, self.high) - self.center)


@dataclass(frozen=True, eq=False)
class Curve:
    """How a model's size was chosen: loss against leaves ("pruning") or rounds ("learning")."""

    kind: Literal["pruning", "learning"]
    metric: str
    size: Array
    held_out: Array
    chosen: int  # A position in the arrays.
    training: Array | None = None
    standard_error: Array | None = None
    scoring: str | None = None  # The score that chose, if the loss did not.
    scores: Array | None = None  # Evaluation sets × sizes, unless that would be `held_out` alone.


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """How far the truth lay from the prediction, on held-out rows with a like prediction."""

    predictions: Array  # Ascending: the middle of each band of rows.
    levels: Array  # Ascending, between 0 and 1.
    errors: Array  # Bands × levels, of truth less prediction, over the row's spread.

    def at(self, level: float, predictions: Array) -> Array:
        by_band = [np.interp(level, self.levels, band) for band in self.errors]
        return np.interp(predictions, self.predictions, by_band)


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable, and free of training rows.

    The raw score starts at `base`, adds the linear term, and then adds `scale * value` tree by
    tree. With `classes`, the "identity" link means that the outputs are class shares, and
    "logistic" that the one output is the log-odds of the second class. The predicted class is
    the first with the highest raw score, or under "logistic" the second when the score is above 0.
    "isolation" gives `-(2 ** -raw)`, and a row is an anomaly (-1, else 1) when `raw < cutoff`.
    A regression has one output, or one for each of its `targets` or `quantiles`. Each row's
    quantiles are sorted after the link, so they never cross, and a monotone direction still holds.
    """

    schema: Schema
    base: Array
    trees: Forest
    link: Link = "identity"
    criterion: Criterion = "none"
    classes: Array | None = None
    target: str | None = None
    linear: LinearTerm | None = None
    cutoff: float | None = None
    curve: Curve | None = None
    error_quantiles: ErrorQuantiles | None = None
    weighted: bool | None = None  # Whether the fit had class or sample weights; None if unknown.
    fingerprint: str | None = None  # A digest of the training rows; None if unknown.
    spread: Forest | None = None  # They add up to the logarithm of a row's spread, for intervals.
    never_negative: bool = False  # Whether no training target was, so that no bound is.
    # Of two classes, the second is predicted from this probability up, in place of the rule above.
    threshold: float | None = None
    summary: TrainingSummary | None = None
    targets: tuple[str, ...] = ()  # If there are several, their names. `target` is then None.
    quantiles: tuple[float, ...] = ()  # If the outputs are quantiles, their ascending levels.
    ndcg_at: int | None = None  # If it is a ranker, how many places count in its NDCG.
    takes_offset: bool = False  # Whether it was fitted with offsets that came beside the table.
    # For a warm start: the base and the number of trees before a logarithm's mean was corrected,
    uncorrected: tuple[float, int] | None = None
    # and a converted booster's objective, by its library's name, with its quantile or power.
    objective: tuple[str, float | None] | None = None
    grown_leaves: int | None = None  # If its trees were compressed, how many leaves they had.
    additive: Additive | None = None  # The same sums as tables, if the fit asked for them.

    def __post_init__(self) -> None:
        """Any sequence of trees will do. The pickles of 0.1.0 give a tuple, and count on the order
        of the fields."""
        object.__setattr__(self, "trees", Forest.of(self.trees))

    @property
    def task(self) -> Task:
        if self.link == "isolation":
            return "anomaly"
        return "regression" if self.classes is None else "classification"

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        """The columns of a prediction that is rows × targets or rows × quantiles. Else empty."""
        return self.targets or tuple(f"{self.target or 'y'}_q{own}" for own in self.quantiles)

    @property
    def target_columns(self) -> list[str]:
        """The names of the columns that it learned to predict, where they are known."""
        return [*self.targets] if self.target is None else [self.target]

    @cached_property
    def spread_model(self) -> "Model | None":
        return Model(self.schema, np.zeros(1), self.spread, "exp") if self.spread else None

    def tree_at(self, index: int) -> Tree:
        count = len(self.trees)
        if not isinstance(index, int | np.integer) or not -count <= index < count:
            raise InputError("model.no_such_tree", tree=index, count=count)
        return self.trees[index]

    def uses(self) -> Array:
        """How many splits, and entries of the linear term, read each column, or a feature of it."""
        feature = self.trees.arrays["feature"]
        read = feature[feature != LEAF]
        if self.linear is not None:
            read = np.append(read, self.linear.features)
        uses = np.bincount(read, minlength=len(self.schema))
        for index, derived in enumerate(self.schema.features, len(self.schema.inputs)):
            uses[list(derived.sources)] += uses[index]
        return uses

    def importances(self) -> Array:
        """Each of the user's columns' share of the gain of all splits and of the linear term."""
        total = by_input(self.schema, self.gains())
        return total / total.sum() if total.any() else total

    def gains(self) -> Array:
        """That gain, for each column and each feature."""
        total = np.zeros(len(self.schema))
        if self.linear is not None and self.linear.gain is not None:
            total += np.bincount(self.linear.features, self.linear.gain, len(total))
        columns, gains = self.trees.split_gains()
        return total + np.bincount(columns, gains.clip(0), len(total))
