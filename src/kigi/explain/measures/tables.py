"""Results by threshold, by rank and by predicted value. Each is None where it has no meaning."""

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.explain.measures.bootstrap import wilson_interval
from kigi.explain.measures.quantiles import by_level
from kigi.explain.measures.ranking import found_in_top
from kigi.explain.measures.scored import ScoredRows

_THRESHOLDS = np.r_[1:10, 10:100:10, 100:10_000:100] / 10_000
_TOP_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
_MOST_BANDS, _ROWS_PER_BAND = 10, 30


def by_threshold(scored: ScoredRows, thresholds: Array | None = None) -> pl.DataFrame | None:
    """What comes of flagging the rows whose probability is at least each threshold."""
    if (ranking := scored.ranking) is None:
        return None
    if thresholds is None:  # Steps of 0.01, and smaller ones for a class that is rarer than that.
        least = min(0.01, scored.class_shares[scored.positive_index] / 2)
        thresholds = _THRESHOLDS[least <= _THRESHOLDS]
    thresholds = thresholds[thresholds <= ranking.scores[0]]
    last = np.searchsorted(-ranking.scores, -thresholds, "right") - 1
    found, flagged = ranking.positives[last], (ranking.positives + ranking.negatives)[last]
    return pl.DataFrame({
        "threshold": thresholds,
        "rows": np.bincount(ranking.place).cumsum()[last],
        "precision": found / flagged,
        "recall": found / ranking.positives[-1],
        "f1": 2 * found / (flagged + ranking.positives[-1]),
    })  # fmt: skip


def by_rank(scored: ScoredRows) -> pl.DataFrame | None:
    """What the likeliest share of the rows holds."""
    if (ranking := scored.ranking) is None:
        return None
    top = np.array([share for share in _TOP_SHARES if share * len(ranking.place) >= 5])
    with np.errstate(divide="ignore", invalid="ignore"):
        found = np.array([found_in_top(ranking.positives, ranking.negatives, own) for own in top])
    return pl.DataFrame({
        "top": top,
        "rows": np.rint(top * len(ranking.place)).astype(np.int64),
        "precision": found / top * scored.class_shares[scored.positive_index],
        "recall": found,
        "lift": found / top,
    })  # fmt: skip


def calibration(scored: ScoredRows) -> pl.DataFrame | None:
    """The mean prediction and the mean truth, with its 95% interval, in bands of like predictions.

    With no class to find, it compares the predicted class's probability with how often it is right.
    """
    if scored.actual is None or scored.ndcg_at or (scored.classes and scored.outputs is None):
        return None
    if scored.quantiles and scored.outputs is not None:
        return by_level(scored, scored.actual, scored.outputs)
    predicted, actual, weights = scored.predicted, scored.actual, scored.row_weights
    if scored.classes is not None and scored.outputs is not None:
        chosen = scored.predicted if scored.positive_index is None else scored.positive_index
        predicted, actual = scored.outputs[np.arange(len(actual)), chosen], actual == chosen
    n_bands = min(_MOST_BANDS, max(2, len(actual) // _ROWS_PER_BAND))
    band = np.searchsorted(np.quantile(predicted, np.arange(1, n_bands) / n_bands), predicted)
    band = (np.cumsum(np.bincount(band) > 0) - 1)[band]
    rows, totals = np.bincount(band), np.bincount(band, weights)
    means = np.bincount(band, weights * actual) / totals
    if scored.classes is None:
        margin = 1.96 * np.bincount(band, (weights * (actual - means[band])) ** 2) ** 0.5 / totals
        lower, upper = means - margin, means + margin
    else:
        lower, upper = wilson_interval(means, totals**2 / np.bincount(band, weights**2))
    return pl.DataFrame({
        "rows": rows,
        "predicted": np.bincount(band, weights * predicted) / totals,
        "actual": means,
        "lower": lower,
        "upper": upper,
    })  # fmt: skip
