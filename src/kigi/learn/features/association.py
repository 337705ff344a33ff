"""Whether the target goes with something more than chance would have it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from kigi.arrays import Array
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.schema import label_of
from kigi.table.table import Table

ROWS_TESTED = 20_000
_LEAST_Z = 3.0
_MOST_TESTED = 12
_TAIL = 0.005  # Quantities are clipped to the rest, so that a few large ones do not decide.
_PILOT_LEAVES, _PILOT_LEAF_ROWS = 16, 5


@dataclass(frozen=True)
class Responses:
    """Columns of numbers: the first targets, or whether a row is each of the commoner classes."""

    classes: tuple[int, ...] = ()
    low: Array | float = 0.0  # Of quantities, one for each.
    high: Array | float = 1.0

    @classmethod
    def of(cls, data: TrainingSet) -> "Responses":
        if data.classes is None:
            return cls((), *data.on_sample(_usual_ranges, ROWS_TESTED))
        if len(data.classes) <= 2:
            return cls((len(data.classes) - 1,))
        return cls(tuple(np.argsort(-data.class_counts(), kind="stable")[:_MOST_TESTED].tolist()))

    def values(self, target: Array) -> Array:
        if self.classes:
            return (target[:, np.newaxis] == self.classes) * 1.0
        return np.column_stack([target])[:, :_MOST_TESTED].clip(self.low, self.high)

    def names(self, data: TrainingSet) -> list[str]:
        if data.classes is None:
            return list(data.target_names[:_MOST_TESTED]) or [data.target_name or "y"]
        return [label_of(data.classes.tolist()[code]) for code in self.classes]


def _usual_ranges(data: TrainingSet) -> Array:
    targets = np.column_stack([data.target])[:, :_MOST_TESTED]
    low, high = usual = np.quantile(targets, [_TAIL, 1 - _TAIL], axis=0)
    return np.where(low < high, usual, [targets.min(axis=0), targets.max(axis=0)])


@dataclass(frozen=True, eq=False)
class Residuals:
    """What is left to explain in some local rows, as rows × responses, standardized."""

    data: TrainingSet
    hidden: list[int]  # The columns in question.
    by_boosting: bool  # A learner's pilot model is of its own kind, which is compiled anyway.

    def __iter__(self) -> Iterator[Array]:
        """The cheaper first, so that a caller who is content with it needs no pilot model."""
        yield self.of_mean
        if len(self.hidden) < len(self.data.table.schema):
            yield self.of_pilot

    @cached_property
    def of_mean(self) -> Array:
        return standardized(self._responses.values(self.data.target), self.data.weights)

    @cached_property
    def of_pilot(self) -> Array:
        """A column that matters little beside the others shows only once they are taken out."""
        responses, values = self._responses, np.array(self.data.table.values, order="F")
        values[:, self.hidden] = np.nan
        actual, table = responses.values(self.data.target), Table(self.data.table.schema, values)
        targets, classes = list(actual.T.copy()), None
        if responses.classes:  # The first class stands for all the rarer ones.
            classes = np.arange(actual.shape[1] + 1)
            targets = [(actual @ classes[1:]).astype(np.int32)]
        rows = replace(self.data, table=table, classes=classes, target_names=())
        pilots = [self._pilot(replace(rows, target=target)) for target in targets]
        predicted = np.hstack([linked(model, raw_scores(model, table)) for model in pilots])
        return standardized(actual - predicted[:, -actual.shape[1] :], self.data.weights)

    @cached_property
    def _responses(self) -> Responses:
        return Responses.of(self.data)

    def _pilot(self, data: TrainingSet) -> Model:
        if self.by_boosting:
            from kigi.learn.boosting.losses import SquaredError, class_loss
            from kigi.learn.boosting.settings import BoostSettings
            from kigi.learn.ensemble.fit import Validation, fit_boosted

            loss = SquaredError() if data.classes is None else class_loss(len(data.classes))
            settings = BoostSettings(
                rounds=20, learning_rate=0.3, max_leaf_nodes=_PILOT_LEAVES // 2,
                min_samples_leaf=_PILOT_LEAF_ROWS, l2_regularization=1.0,
            )  # fmt: skip
            return fit_boosted(data, loss, settings, Validation(), 1)
        from kigi.learn.cart.fit import Pruning, fit_tree
        from kigi.learn.cart.grow import CartSettings

        tree = CartSettings(
            "squared_error" if data.classes is None else "gini",
            max_leaf_nodes=_PILOT_LEAVES, min_samples_leaf=_PILOT_LEAF_ROWS,
        )  # fmt: skip
        return fit_tree(data, tree, Pruning(0), 1).model


def standardized(values: Array, weights: Array | None) -> Array:
    deviations = values - np.average(values, axis=0, weights=weights)
    if weights is not None:
        deviations *= weights[:, np.newaxis] / weights.max()
    deviations /= np.abs(deviations).max(axis=0).clip(1e-300)  # Squares might overflow.
    return deviations / np.sqrt(np.square(deviations).mean(axis=0)).clip(1e-300)


def p_value(groups: Array, residuals: Array) -> float:
    """That the groups' means would differ so by chance: the F-test, for the clearest response."""
    sizes = np.bincount(groups)
    between, within = np.count_nonzero(sizes) - 1, len(groups) - np.count_nonzero(sizes)
    if between < 1 or within < 1:
        return 1.0
    least = 1.0
    for own in (residuals - residuals.mean(axis=0)).T:
        explained = (np.square(np.bincount(groups, own)) / sizes.clip(1)).sum()
        rest = max(np.square(own).sum() - explained, 1e-9)
        least = min(least, fdtrc(between, within, explained / between / (rest / within)))
    return float(least * residuals.shape[1])


def goes_with(values: Array, responses: Array) -> bool:
    """Whether any column of out-of-fold values rises with its own response, well past chance."""
    is_known = ~np.isnan(values[:, 0])
    if np.count_nonzero(is_known) < 2:
        return False
    products = standardized(values[is_known], None) * standardized(responses[is_known], None)
    spread = np.maximum(products.std(axis=0), 1.0)
    return bool((products.mean(axis=0) / spread).max() * np.sqrt(len(products)) >= _LEAST_Z)
