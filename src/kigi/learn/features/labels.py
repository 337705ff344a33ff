"""For a column of many categories, the target's mean in each, shrunk toward the mean of all."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from kigi.arrays import Array
from kigi.features import LabelStatistic
from kigi.learn.features.association import ROWS_TESTED, Responses, goes_with
from kigi.learn.features.cross_fitting import CrossFitting
from kigi.learn.features.settings import Derived
from kigi.learn.training import TrainingSet
from kigi.table.table import Table

# Splits on sets do as well, unless there are many labels and a fair share of rows have a rare one.
_MANY_LABELS, _FEW_ROWS, _FAIR_SHARE = 32, 50, 0.2
_GRID = 1 << 20  # Sums of whole numbers are exact, and so the same however workers share the rows.


def label_features(
    data: TrainingSet, folds: CrossFitting, skipped: Container[int]
) -> list[Derived]:
    many = [
        index
        for index, count in enumerate(data.table.schema.unseen_codes.tolist())
        if count > _MANY_LABELS and index not in skipped and _are_thin(data, index)
    ]
    if not many:
        return []
    responses, derived = Responses.of(data), []
    actual = responses.values(data.target)
    low, high = responses.low, responses.high
    if np.all(low == high):
        return []
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    weights = weights / data.comm.mean(weights)
    scaled = (actual - low) / np.where(low < high, high - low, 1)
    sample = data.comm.sample(data.n_rows, 5 * ROWS_TESTED)
    for index in many:
        cells, n_labels = data.table.values[:, index], data.table.schema.unseen_codes[index]
        codes = np.fmin(cells, n_labels).astype(np.intp)
        means = low + (high - low) * _shrunk_means(data, folds, codes, n_labels, scaled, weights)
        out_of_fold = means[folds.model_of_row, codes]
        out_of_fold[np.isnan(cells)] = np.nan
        if data.comm.on_rows(goes_with, sample, out_of_fold, actual):
            for name, own, values in zip(
                responses.names(data), means[-1].T, out_of_fold.T, strict=True
            ):
                feature = LabelStatistic(index, own.copy(), name, bool(responses.classes))
                derived.append(Derived(feature, values))
    return derived


def without_summarised_labels(data: TrainingSet) -> TrainingSet:
    """Given a label and its mean in the other folds, trees would work out the mean in this one."""
    schema = data.table.schema
    sources = [own.source for own in schema.features if isinstance(own, LabelStatistic)]
    if not sources:
        return data
    values = np.array(data.table.values, order="F")
    values[:, sources] = np.nan
    return replace(data, table=Table(schema, values))


def _are_thin(data: TrainingSet, index: int) -> bool:
    counts = data.label_counts(index)
    return bool(counts[counts < _FEW_ROWS].sum() >= _FAIR_SHARE * counts.sum())


def _shrunk_means(
    data: TrainingSet, folds: CrossFitting, codes: Array, n_labels: int, actual: Array,
    weights: Array,
) -> Array:  # fmt: skip
    """Models × (labels + 1) × responses. Blanks have the last code, which gets the prior."""

    def sums(values: Array, rows: Array | float = 1.0) -> Array:
        own = np.bincount(codes, np.rint(values * _GRID) * rows, n_labels + 1)
        return data.comm.allreduce(np.add, own) / _GRID * (np.arange(n_labels + 1) < n_labels)

    sizes = np.array([sums(weights, rows) for rows in folds.trains.T])
    means = []
    for own in actual.T:
        totals = np.array([sums(weights * own, rows) for rows in folds.trains.T])
        # One prior for all folds, or a rare label's value would tell which fold it is in.
        prior = totals[-1].sum() / max(sizes[-1].sum(), 1e-9)
        strength = _prior_strength(sizes[-1], totals[-1], sums(weights * own * own).sum())
        means.append((totals + strength * prior) / (sizes + strength))
    return np.stack(means, axis=-1)


def _prior_strength(sizes: Array, totals: Array, squares: float) -> float:
    """In rows: the variance within labels over that between them, from an analysis of variance."""
    sizes, totals = sizes[sizes > 0], totals[sizes > 0]
    n_rows, n_labels = sizes.sum(), len(sizes)
    if n_labels < 2 or n_rows <= n_labels:
        return 1.0
    by_label = (np.square(totals) / sizes).sum()
    within = (squares - by_label) / (n_rows - n_labels)
    explained = by_label - totals.sum() ** 2 / n_rows - (n_labels - 1) * within
    between = explained / (n_rows - np.square(sizes).sum() / n_rows)
    return float(np.clip(within / max(between, 1e-12), 0.01, 1000))
