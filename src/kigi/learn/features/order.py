"""A Polars Enum may be a scale or only a fixed set of names. The target tells which."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import fdtrc

from kigi.arrays import Array
from kigi.learn.features.association import ROWS_TESTED, Residuals
from kigi.learn.features.settings import FeatureSettings
from kigi.learn.training import TrainingSet
from kigi.table.schema import Column
from kigi.table.table import Table

_FEW_LABELS = 4  # Thresholds part so few nearly as well as sets do, whatever their order.
_BY_CHANCE = 0.01
_LEAST_SHARE = 0.05  # Of the variance between labels, that goes against the order.


def without_false_orders(data: TrainingSet, settings: FeatureSettings) -> TrainingSet:
    """An Enum along which the target goes up and down by turns becomes plain categories."""
    schema = data.table.schema
    doubtful = [
        index
        for index, column in enumerate(schema.columns)
        if column.is_enum and len(column.labels) > _FEW_LABELS and index not in settings.monotone
    ]
    if not doubtful:
        return data
    names = data.on_sample(partial(_names_among, doubtful, settings.for_boosting), ROWS_TESTED)
    if not names:
        return data
    columns, values = list(schema.columns), data.table.values.copy("F")
    for index in names:
        enum = columns[index]
        columns[index] = Column(enum.name, enum.kind, tuple(sorted(enum.labels)))
        codes = np.array([*columns[index].encode_all(list(enum.labels)), np.nan])
        values[:, index] = codes[np.fmin(values[:, index], len(enum.labels)).astype(np.intp)]
    table = Table(replace(schema, columns=tuple(columns)), values)
    return replace(data, table=table).without_unused_labels()


def _names_among(doubtful: list[int], for_boosting: bool, data: TrainingSet) -> list[int]:
    residuals = Residuals(data, doubtful, for_boosting).of_pilot
    return [index for index in doubtful if _zigzags(data.table.values[:, index], residuals)]


def _zigzags(positions: Array, residuals: Array) -> bool:
    """Whether the labels' means lie further than chance from any curve with at most one turn."""
    is_known = ~np.isnan(positions)
    _, groups, sizes = np.unique(positions[is_known], return_inverse=True, return_counts=True)
    n_labels, spare_rows = len(sizes), len(groups) - len(sizes)
    if n_labels <= _FEW_LABELS or not spare_rows:
        return False
    within = between = misfit = 0.0
    for own in residuals[is_known].T:
        means = np.bincount(groups, own) / sizes
        within += np.square(own - means[groups]).sum()
        between += sizes @ np.square(means - own.mean())
        misfit += min(_misfit_of_peak(sign * means, sizes) for sign in (1, -1))
    count, free = residuals.shape[1], n_labels - 2
    ratio = misfit / free / max(within / spare_rows, 1e-12)
    chance = fdtrc(count * free, count * spare_rows, ratio)
    return bool(chance < _BY_CHANCE and misfit > _LEAST_SHARE * between)


def _misfit_of_peak(means: Array, sizes: Array) -> float:
    """The squared error of a curve that rises to the highest mean and then falls."""
    from scipy.optimize import isotonic_regression

    peak = int(means.argmax())
    rise = isotonic_regression(means[: peak + 1], weights=sizes[: peak + 1]).x
    fall = isotonic_regression(means[peak:], weights=sizes[peak:], increasing=False).x
    return float(sizes @ np.square(means - np.append(rise[:-1], fall)))
