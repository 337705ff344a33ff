"""Every figure, under scikit-learn's name for it, beside its baseline and its 95% interval."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.bootstrap import Bootstrap, wilson_interval
from kigi.explain.measures.quantiles import pinball_losses, plain_quantiles
from kigi.explain.measures.ranking import Ranking, average_precision, lift, ranking_of, roc_auc
from kigi.explain.measures.scored import ScoredRows
from kigi.kernels.ranking.groups import RankedGroups

_MOST_STEPS = 500  # Of a resampled curve.
_MOST_CLASSES_RANKED = 20  # Each costs a sort.


class Measure(NamedTuple):
    name: str
    value: float
    baseline: float | None  # What it would be with no model; for coverage, what is promised.
    interval: tuple[float, float] | None


def measures_of(scored: ScoredRows) -> list[Measure]:
    """Those that are defined on these rows. The first is the one to lead with."""
    if scored.actual is None:
        return []
    if scored.ndcg_at:
        return list(_of_order(scored, scored.actual, scored.ndcg_at))
    sums = Bootstrap(scored.row_weights, scored.groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        if scored.quantiles:
            return list(_of_quantiles(scored, scored.actual, sums))
        if scored.classes is None:
            return list(_of_quantities(scored, scored.actual, sums))
        labels = list(_of_labels(scored, scored.actual, sums))
        ranks = list(_of_ranks(scored, scored.actual, sums))
        rest = list(_of_probabilities(scored, scored.actual, sums))
    if scored.has_rare_class:
        return [*ranks, *labels[1:], labels[0], *rest]
    return [*labels[:1], *ranks, *labels[1:], *rest]


def _measure(name: str, figures: Array, baseline: float | None, sums: Bootstrap) -> Measure:
    baseline = None if baseline is None else float(baseline)
    return Measure(name, float(figures[0]), baseline, sums.interval(figures))


def _share(
    name: str, hits: Array, among: Array, baseline: float | None, sums: Bootstrap
) -> Measure:
    """Of no rows it is 0, as in scikit-learn."""
    if not (count := int(np.count_nonzero(among))):
        return Measure(name, 0.0, baseline, None)
    found = _measure(name, sums.total(hits & among) / sums.total(among), baseline, sums)
    ends = [*map(float, wilson_interval(found.value, count)), *(found.interval or ())]
    return found._replace(interval=(min(ends), max(ends)))


def _of_quantities(scored: ScoredRows, actual: Array, sums: Bootstrap) -> Iterator[Measure]:
    errors, spread = scored.predicted - actual, actual - np.average(actual, weights=sums.weights)
    plain = spread if scored.baseline is None else actual - scored.baseline
    squared, plain_squared = sums.mean(errors**2), sums.mean(plain**2)[0]
    yield _measure("root_mean_squared_error", squared**0.5, plain_squared**0.5, sums)
    yield _measure("mean_absolute_error", sums.mean(abs(errors)), sums.mean(abs(plain))[0], sums)
    if np.ptp(actual):
        variance = sums.mean(spread**2) - sums.mean(spread) ** 2
        yield _measure("r2", 1 - squared / variance, 1 - plain_squared / variance[0], sums)
    yield _measure("bias", sums.mean(errors), None, sums)
    if (bounds := scored.intervals) is not None:
        inside = (bounds.lower <= actual) & (actual <= bounds.upper)
        yield _share("coverage", inside, np.ones(len(actual), bool), bounds.level, sums)


def _of_quantiles(scored: ScoredRows, actual: Array, sums: Bootstrap) -> Iterator[Measure]:
    """Each is the mean over the levels, but coverage is that from the lowest to the highest."""
    levels, outputs = scored.quantiles, scored.outputs
    assert outputs is not None
    losses, plain = (
        np.array([sums.mean(own) for own in pinball_losses(actual, predicted, levels).T])
        for predicted in (outputs, plain_quantiles(scored, actual))
    )
    yield _measure("mean_pinball_loss", losses.mean(axis=0), plain[:, 0].mean(), sums)
    if plain[:, 0].all():
        yield _measure("d2_pinball_score", 1 - (losses / plain).mean(axis=0), 0, sums)
    if len(levels) > 1:
        inside = (outputs[:, 0] <= actual) & (actual <= outputs[:, -1])
        yield _share("coverage", inside, np.ones(len(actual), bool), levels[-1] - levels[0], sums)


def _of_order(scored: ScoredRows, actual: Array, places: int) -> Iterator[Measure]:
    """Means over the groups whose rows differ. Scores that all tie stand for a random order."""
    assert scored.groups is not None
    if not (groups := RankedGroups(scored.groups, actual)):
        return
    sums, tied = Bootstrap(groups.means(scored.row_weights), None), np.zeros(len(actual))
    for name, count in (("ndcg", places), ("ndcg_at_1", 1)):
        own, plain = (sums.mean(groups.ndcg(scores, count)) for scores in (scored.predicted, tied))
        yield _measure(name, own, plain[0], sums)


def _of_labels(scored: ScoredRows, actual: Array, sums: Bootstrap) -> Iterator[Measure]:
    shares, predicted, is_right = scored.class_shares, scored.predicted, actual == scored.predicted
    plain = shares.max() if scored.baseline is None else sums.mean(actual == scored.baseline)[0]
    yield _share("accuracy", is_right, np.ones(len(actual), bool), float(plain), sums)
    if (n_present := np.count_nonzero(shares)) < 2:
        return
    truths, right = (sums.totals(actual, len(shares), own) for own in (1.0, is_right))
    f1 = 2 * right / (truths + sums.totals(predicted, len(shares)))
    if (positive_index := scored.positive_index) is not None and shares[positive_index]:
        yield _share(
            "precision", is_right, predicted == positive_index, float(shares[positive_index]), sums
        )
        yield _share("recall", is_right, actual == positive_index, None, sums)
        yield _measure(
            "f1",
            f1[:, positive_index],
            2 * shares[positive_index] / (1 + shares[positive_index]),
            sums,
        )
    yield _measure("balanced_accuracy", np.nanmean(right / truths, axis=1), 1 / n_present, sums)
    if positive_index is None:
        plain_f1 = 2 * shares.max() / (1 + shares.max()) / n_present
        yield _measure("f1_macro", np.nanmean(f1, axis=1), plain_f1, sums)


def _of_ranks(scored: ScoredRows, actual: Array, sums: Bootstrap) -> Iterator[Measure]:
    shares, outputs = scored.class_shares, scored.outputs
    if (ranking := scored.ranking) is not None:
        curves = _resampled(ranking, actual == scored.positive_index, sums)
        for measure, plain in (
            (roc_auc, 0.5),
            (average_precision, shares[scored.positive_index]),
            (lift, 1),
        ):
            figures = measure(*curves)
            figures[0] = measure(ranking.positives, ranking.negatives)
            yield _measure(measure.__name__, figures, float(plain), sums)
    elif outputs is not None and scored.positive_index is None:
        present = np.flatnonzero(shares[: outputs.shape[1]])
        if 1 < len(present) <= _MOST_CLASSES_RANKED:
            areas = [_area(outputs[:, k], actual == k, sums) for k in present]
            yield _measure("roc_auc_ovr", np.ma.masked_invalid(areas).mean(0).data, 0.5, sums)


def _area(scores: Array, is_positive: Array, sums: Bootstrap) -> Array:
    ranking = ranking_of(scores, is_positive, sums.weights)
    figures = roc_auc(*_resampled(ranking, is_positive, sums))
    figures[0] = roc_auc(ranking.positives, ranking.negatives)
    return figures


def _resampled(ranking: Ranking, is_positive: Array, sums: Bootstrap) -> tuple[Array, Array]:
    """The running totals of each resample, in steps that hold few of either class."""
    steps = np.arange(len(ranking.scores))
    if len(steps) > _MOST_STEPS:
        along = np.add(*(own / own[-1] for own in (ranking.positives, ranking.negatives)))
        steps = (along * (_MOST_STEPS / 2)).astype(np.intp)
    keys, count = steps[ranking.place], int(steps[-1]) + 1
    totals = [sums.totals(keys, count, own).cumsum(axis=1) for own in (is_positive, ~is_positive)]
    return totals[0], totals[1]


def _of_probabilities(scored: ScoredRows, actual: Array, sums: Bootstrap) -> Iterator[Measure]:
    outputs, shares = scored.outputs, scored.class_shares
    if outputs is None or outputs.shape[1] < 2:
        return
    is_known, tiny = actual < outputs.shape[1], np.finfo(np.float64).eps
    given = outputs[np.arange(len(actual)), actual * is_known] * is_known
    losses = -np.log(given.clip(tiny, 1 - tiny))
    yield _measure("log_loss", sums.mean(losses), np.nansum(-shares * np.log(shares)), sums)
    scale = 0.5 if outputs.shape[1] == 2 else 1  # Two classes would count each error twice.
    squares = scale * (np.einsum("ij,ij->i", outputs, outputs) - 2 * given + 1)
    yield _measure("brier_score", sums.mean(squares), scale * (1 - shares @ shares), sums)
