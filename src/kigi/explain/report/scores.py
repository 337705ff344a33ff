"""How well some predictions did: the figures and the confusion matrix of a report."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from sklearn import metrics

from kigi.arrays import Array
from kigi.explain.measures.scored import Origin as Origin
from kigi.explain.measures.scored import ScoredRows as ScoredRows
from kigi.explain.text.formatting import percent, rounded
from kigi.words import say

MAX_CLASSES_SHOWN = 16


class Score(NamedTuple):
    name: str
    value: str
    meaning: str


class Confusion(NamedTuple):
    names: list[str]
    counts: Array  # Actual × predicted.
    right: Array  # Its diagonal, without the mix-ups within the row of "other" classes.


def scores_of(scored: ScoredRows, lang: str) -> list[Score]:
    if scored.actual is None:
        return []
    measure = _quantity_scores if scored.classes is None else _class_scores
    return [
        Score(say(f"report.{key}", lang), value, say(f"report.{key}_meaning", lang, plain=plain))
        for key, value, plain in measure(scored, scored.actual)
    ]


def _class_scores(scored: ScoredRows, actual: Array) -> list[tuple[str, str, str]]:
    """Each score's key, its value, and what it would be with no model."""
    weights = np.ones(len(actual)) if scored.weights is None else scored.weights
    totals = np.bincount(actual, weights)
    right = np.bincount(actual, weights * (actual == scored.predicted))
    present = np.flatnonzero(totals)
    scores = [
        ("accuracy", percent(right.sum() / totals.sum()), percent(totals.max() / totals.sum()))
    ]
    if len(present) < 2:
        return scores
    balanced = (right[present] / totals[present]).mean()
    scores.append(("balanced", percent(balanced), percent(1 / len(present))))
    shares = scored.outputs
    if shares is not None and shares.shape[1] == len(totals) == 2:
        auc = metrics.roc_auc_score(actual, shares[:, 1], sample_weight=weights)
        return [*scores, ("auc", f"{auc:.3f}", "")]
    f1 = metrics.f1_score(actual, scored.predicted, average="macro", sample_weight=weights)
    return [*scores, ("f1", f"{f1:.3f}", "")]


def _quantity_scores(scored: ScoredRows, actual: Array) -> list[tuple[str, str, str]]:
    weights = scored.weights
    errors, spread = actual - scored.predicted, actual - np.average(actual, weights=weights)
    rmse, plain_rmse = (np.average(e**2, weights=weights) ** 0.5 for e in (errors, spread))
    mae, plain_mae = (np.average(np.abs(e), weights=weights) for e in (errors, spread))
    scores = [
        ("rmse", rounded(rmse), rounded(plain_rmse)),
        ("mae", rounded(mae), rounded(plain_mae)),
    ]
    return (
        [("r2", f"{1 - (rmse / plain_rmse) ** 2:.3f}", ""), *scores] if np.ptp(actual) else scores
    )


def anomaly_scores(scored: ScoredRows, lang: str) -> list[Score]:
    flagged = scored.predicted < 0
    meaning = say("report.flagged_meaning", lang, share=percent(flagged.mean()))
    return [Score(say("report.flagged", lang), f"{flagged.sum():,}", meaning)]


def confusion_of(scored: ScoredRows, lang: str) -> Confusion | None:
    """Counts of rows. Past `MAX_CLASSES_SHOWN`, the rarest classes share a row and a column."""
    actual, names = scored.actual, scored.classes
    if actual is None or names is None:
        return None
    position = np.arange(len(names))
    if len(names) > MAX_CLASSES_SHOWN:
        by_size = np.argsort(-np.bincount(actual, minlength=len(names)), kind="stable")
        kept = np.sort(by_size[: MAX_CLASSES_SHOWN - 1])
        position[:], position[kept] = len(kept), np.arange(len(kept))
        others = say("pictures.other_classes", lang, count=len(names) - len(kept))
        names = [*(names[k] for k in kept), others]
    cells = position[actual], position[scored.predicted]
    counts = coo_array((np.ones(len(actual), np.int64), cells), (len(names),) * 2).toarray()
    right = np.bincount(cells[0][actual == scored.predicted], minlength=len(names))
    return Confusion(names, counts, right)
