"""The common scorers, without the checks that scikit-learn would repeat after every round.

Each takes a model without trees, raw scores as rows × outputs, the targets and any weights.
"""

import math
from collections.abc import Callable

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.measures.ranking import average_precision, ranking_of, roc_auc
from kigi.model.model import Model
from kigi.model.serving.predict import answers, linked

Metric = Callable[[Model, Array, Array, Array | None], float]
_TINY = np.finfo(np.float64).eps


def _mean(values: Array, weights: Array | None) -> float:
    return float(values.mean() if weights is None else values @ weights / weights.sum())


def _ranked(
    measure: Callable[[Array, Array], Array], scores: Array, hits: Array, weights: Array | None
) -> float:
    if hits.all() or not hits.any():
        return math.nan
    if weights is None and measure is roc_auc:  # Two plain sorts beat one that keeps positions.
        positives, negatives = np.sort(scores.compress(hits)), np.sort(scores.compress(~hits))
        below = negatives.searchsorted(positives)
        is_tied = negatives.take(below, mode="clip") == positives
        ties = negatives.searchsorted(positives[is_tied], "right") - below[is_tied]
        return float((below.sum() + ties.sum() / 2) / (len(positives) * len(negatives)))
    ranking = ranking_of(scores, hits, np.ones(len(hits)) if weights is None else weights)
    return float(measure(ranking.positives, ranking.negatives))


def _require_two(raw: Array) -> None:
    if raw.shape[1] > 1:
        raise InputError("training.two_classes")


def _of_counts(recall_share: float, is_macro: bool = False) -> Metric:
    """Precision, recall or F1: a class's hits over a blend of its actual and its predicted rows.

    It is that of the second of two classes, or if `is_macro` the mean over those that occur.
    """

    def metric(model: Model, raw: Array, y: Array, weights: Array | None) -> float:
        predicted, count = answers(model, raw), max(2, raw.shape[1])
        hits = np.bincount(y, (predicted == y) * (1.0 if weights is None else weights), count)
        actual, called = (np.bincount(own, weights, count) for own in (y, predicted))
        totals = recall_share * actual + (1 - recall_share) * called
        figures = hits / np.where(totals, totals, 1)
        if not is_macro:
            _require_two(raw)
            return float(figures[1])
        return float(figures[totals > 0].mean())

    return metric


def _of_two_classes(measure: Callable[[Array, Array], Array]) -> Metric:
    def metric(model: Model, raw: Array, y: Array, weights: Array | None) -> float:
        _require_two(raw)
        return _ranked(measure, raw[:, 0], y == 1, weights)

    return metric


def _roc_auc_ovr(model: Model, raw: Array, y: Array, weights: Array | None) -> float:
    """Over the classes that these rows hold."""
    shares = linked(model, raw)
    return float(np.mean([_ranked(roc_auc, shares[:, k], y == k, weights) for k in np.unique(y)]))


def _log_loss(model: Model, raw: Array, y: Array, weights: Array | None) -> float:
    return _mean(np.log(linked(model, raw)[np.arange(len(y)), y].clip(_TINY, 1 - _TINY)), weights)


def _squared_error(model: Model, raw: Array, y: Array, weights: Array | None) -> float:
    return _mean(np.square(answers(model, raw) - y), weights)


def _r2(model: Model, raw: Array, y: Array, weights: Array | None) -> float:
    variance = _mean(np.square(y - _mean(y, weights)), weights)
    return 1 - _squared_error(model, raw, y, weights) / variance if variance else math.nan


OF_CLASSES: dict[str, Metric] = {
    "roc_auc": _of_two_classes(roc_auc),
    "roc_auc_ovr": _roc_auc_ovr,
    "average_precision": _of_two_classes(average_precision),
    "accuracy": lambda model, raw, y, weights: _mean(answers(model, raw) == y, weights),
    "precision": _of_counts(0),
    "recall": _of_counts(1),
    "f1": _of_counts(0.5),
    "f1_macro": _of_counts(0.5, is_macro=True),
    "balanced_accuracy": _of_counts(1, is_macro=True),
    "neg_log_loss": _log_loss,
}
OF_QUANTITIES: dict[str, Metric] = {
    "r2": _r2,
    "neg_mean_squared_error": lambda *given: -_squared_error(*given),
    "neg_root_mean_squared_error": lambda *given: -math.sqrt(_squared_error(*given)),
    "neg_mean_absolute_error": lambda model, raw, y, w: -_mean(abs(answers(model, raw) - y), w),
}
