"""What copies of an estimator predict for rows that they were not fitted on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import clone

from kigi.arrays import Array
from kigi.inspection.interface import Inspected
from kigi.learn.folds import validation_folds

if TYPE_CHECKING:
    import polars as pl

N_FOLDS = 5
_ENOUGH_ROWS = 2_000  # These settle an accuracy to about a point, and each fold costs a fit.
_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    actual: Array
    predicted: Array
    shares: Array | None  # Rows × the classes of all the rows.
    baseline: Array  # The commonest class or the mean of each fold's training rows.
    folds: int


def held_out(fitted: Inspected, X: "pl.DataFrame", y: "pl.Series") -> HeldOut | None:
    """None if the rows are too few. Copies of a row are held out together.

    The outliers that the fit left out are neither trained on nor scored.
    """
    if fitted.outlier_rows:
        rows = np.delete(np.arange(len(y)), fitted.outlier_rows)
        X, y = X[rows], y[rows]
    assert fitted.training_set is not None
    data = fitted.training_set(X, y)
    classes, tested, outputs, constants = data.classes, [], [], []
    for train, test in validation_folds(data, N_FOLDS, 0) if len(y) >= _FEWEST_ROWS else ():
        copy = clone(fitted.estimator).fit(X[train], y[train])
        if classes is None:
            output, constant = copy.predict(X[test]), data.target[train].mean()
        else:  # A rare class may be absent from a fold's training rows.
            output = np.zeros((len(test), len(classes)))
            output[:, np.searchsorted(classes, copy.classes_)] = copy.predict_proba(X[test])
            constant = np.bincount(data.target[train]).argmax()
        tested.append(test)
        outputs.append(output)
        constants.append(np.full(len(test), constant))
        if sum(map(len, tested)) >= _ENOUGH_ROWS:
            break
    if not tested:
        return None
    actual, output = data.target[np.concatenate(tested)], np.concatenate(outputs)
    baseline = np.concatenate(constants)
    if classes is None:
        return HeldOut(actual, output, None, baseline, len(tested))
    predicted = classes[output.argmax(axis=1)]
    return HeldOut(classes[actual], predicted, output, classes[baseline], len(tested))
