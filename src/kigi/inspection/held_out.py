"""What copies of an estimator predict for rows that they were not fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from sklearn.base import clone

from kigi.arrays import Array
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.text.predictions import class_names
from kigi.inspection.interface import Inspected
from kigi.inspection.later_rows import later_folds, periods_of, time_columns
from kigi.learn.folds import validation_folds
from kigi.learn.training import target_scales
from kigi.model.model import Model

if TYPE_CHECKING:
    import polars as pl

N_FOLDS = 5
_ENOUGH_ROWS = 2_000  # These settle an accuracy to about a point, and each fold costs a fit.
_ENOUGH_RARE_ROWS = 300  # Outside the commonest class.
_FEWEST_ROWS = 10
_LEANS, _STANDARD_ERRORS = 0.02, 3  # How much the loss must rise when the times are shuffled.


class Fold(NamedTuple):
    train: Array
    test: Array
    fitted: Any
    outputs: Array  # Rows × the classes of all the rows, or one quantity a row.


class Validator:
    """Fits copies of an estimator, without the outliers that its own fit left out."""

    def __init__(
        self, fitted: Inspected, X: "pl.DataFrame", y: Any, groups: "pl.Series | None"
    ) -> None:
        assert fitted.training_set is not None
        self.rows = np.delete(np.arange(len(y)), list(fitted.outlier_rows))
        if fitted.outlier_rows:
            X, y, groups = X[self.rows], y[self.rows], None if groups is None else groups[self.rows]
        self.fitted, self.X, self.y, self.groups = fitted, X, y, groups
        self.data = fitted.training_set(X, y, groups)

    def fold(self, train: Array, test: Array) -> Fold:
        copy = clone(self.fitted.estimator)
        if self.data.classes is not None:  # A fold may hold only one class.
            copy.set_params(threshold=None)
        copy.fit(self.X[train], self.y[train], groups=self.groups_of(train))
        return Fold(train, test, copy, self.outputs(copy, self.X[test]))

    def groups_of(self, rows: Array) -> "pl.Series | None":
        return None if self.groups is None else self.groups[rows]

    def outputs(self, copy: Any, X: "pl.DataFrame") -> Array:
        if (classes := self.data.classes) is None:
            return copy.predict(X)
        shares = np.zeros((len(X), len(classes)))  # A rare class may be absent from a fold.
        shares[:, np.searchsorted(classes, copy.classes_)] = copy.predict_proba(X)
        return shares

    def losses(self, rows: Array, outputs: Array) -> Array:
        """Each row's absolute error, or the squared error of its probabilities."""
        actual = self.data.target[rows]
        if self.data.classes is None:
            errors = np.abs(np.column_stack([outputs]) - np.column_stack([actual]))
            if self.data.target_names:  # They have no unit in common.
                errors /= target_scales(self.data)
            return errors.mean(axis=1)
        return np.square(outputs).sum(axis=1) - 2 * outputs[np.arange(len(rows)), actual] + 1

    def scored(self, folds: list[Fold]) -> ScoredRows:
        """The baseline is the commonest class, mean or quantiles of each fold's training rows."""
        target, model = self.data.target, self.fitted.model
        outputs = np.concatenate([fold.outputs for fold in folds])
        actual = target[np.concatenate([fold.test for fold in folds])]
        constants = [_constant(model, target[fold.train]) for fold in folds]
        baseline = np.repeat(constants, [len(fold.test) for fold in folds], axis=0)
        if model.classes is None:
            return ScoredRows("validation", actual, outputs, baseline=baseline)
        predicted, names = decided(outputs, model.threshold), class_names(model)
        return ScoredRows("validation", actual, predicted, outputs, None, names, baseline=baseline)


def _constant(model: Model, target: Array) -> Any:
    if model.classes is not None:
        return np.bincount(target).argmax()
    return np.quantile(target, model.quantiles) if model.quantiles else target.mean(axis=0)


def decided(shares: Array, threshold: float | None) -> Array:
    return shares.argmax(axis=1) if threshold is None else 1 * (shares[:, 1] >= threshold)


def is_worse(losses: Array, than: Array, by: float) -> bool:
    """Whether the same rows' mean loss is higher by this share, and not by chance."""
    rise = losses - than
    return bool(
        rise.mean() > max(by * than.mean(), _STANDARD_ERRORS * rise.std() / len(rise) ** 0.5)
    )


@dataclass(frozen=True, eq=False)
class HeldOut:
    validator: Validator
    folds: list[Fold]
    scored: ScoredRows
    kind: Literal["shuffled", "groups", "later"]
    column: str | None = None  # Of the groups or the times.
    shuffled: ScoredRows | None = None  # If later rows were taken unasked, what they replace.

    @property
    def actual(self) -> Array:
        return self._as_given(self.scored.actual)

    @property
    def predicted(self) -> Array:
        return self._as_given(self.scored.predicted)

    def _as_given(self, values: Any) -> Array:
        classes = self.validator.data.classes
        return values if classes is None else classes[values]


def held_out(
    fitted: Inspected, X: "pl.DataFrame", y: Any, times: "pl.Series | None" = None,
    groups: "pl.Series | None" = None, shuffle: bool = False,
) -> HeldOut | None:  # fmt: skip
    """None if the rows are too few. Copies of a row, and rows of a group, are held out together.

    Later rows are held out if `times` are given, or, unless told to `shuffle`, if the model leans
    on a column of times.
    """
    if len(y) - len(fitted.outlier_rows) < _FEWEST_ROWS:
        return None
    validator, folds = Validator(fitted, X, y, groups), []
    if times is not None:
        return _on_later_rows(validator, times[validator.rows])
    suspects = [] if shuffle or groups is not None else time_columns(fitted.model, validator.X)
    permuted: dict[str, list[Array]] = {name: [] for name in suspects}
    for fold in _shuffled_folds(validator):
        folds.append(fold)
        rows = np.concatenate([own.test for own in folds])
        losses = validator.losses(rows, np.concatenate([own.outputs for own in folds]))
        for name, outputs in permuted.items():
            some = validator.X[fold.test]
            some = some.with_columns(some.get_column(name).shuffle(0))
            outputs.append(validator.outputs(fold.fitted, some))
            leans = is_worse(validator.losses(rows, np.concatenate(outputs)), losses, _LEANS)
            if leans and (later := _on_later_rows(validator, validator.X.get_column(name))):
                return replace(later, shuffled=validator.scored(folds))
    if not folds:
        return None
    if groups is None:
        return HeldOut(validator, folds, validator.scored(folds), "shuffled")
    codes = validator.data.groups
    assert codes is not None
    scored = replace(validator.scored(folds), groups=codes[rows], ndcg_at=fitted.model.ndcg_at)
    return HeldOut(validator, folds, scored, "groups", groups.name)


def _shuffled_folds(validator: Validator) -> Iterator[Fold]:
    data, tested = validator.data, np.empty(0, np.intp)
    for train, test in validation_folds(data, N_FOLDS, 0):
        yield validator.fold(train, test)
        tested = np.r_[tested, test]
        counts = np.array([0, len(tested)]) if data.classes is None else data.class_counts(tested)
        has_rare = data.classes is None or counts.sum() - counts.max() >= _ENOUGH_RARE_ROWS
        has_groups = data.groups is None or len(np.unique(data.groups[tested])) >= _ENOUGH_RARE_ROWS
        if len(tested) >= _ENOUGH_ROWS and has_rare and has_groups:
            return


def _on_later_rows(validator: Validator, times: "pl.Series") -> HeldOut | None:
    instants = times.alias("").to_physical().cast(float).to_numpy()
    if not (folds := [validator.fold(*pair) for pair in later_folds(instants)]):
        return None
    periods = periods_of(instants[np.concatenate([fold.test for fold in folds])])
    scored = replace(validator.scored(folds), groups=periods)
    return HeldOut(validator, folds, scored, "later", times.name)
