"""Choosing a threshold. Users speak of the class that they seek, and a model of its second."""

import math

import numpy as np

from kigi.errors import InputError
from kigi.explain.measures.scored import ScoredRows
from kigi.model.model import Model

_NUDGE = 1e-12  # A row right at the threshold is flagged, whichever class is positive.


def threshold_of(model: Model, positive_index: int | None) -> float | None:
    """The probability of the positive class from which the model predicts it."""
    if model.classes is None or len(model.classes) != 2:
        return None
    own = 0.5 if model.threshold is None else model.threshold
    return own if positive_index else round(1 - own, 10)


def for_second_class(threshold: float, positive_index: int | None) -> float:
    return threshold if positive_index else min(1.0, round(1 - threshold, 12) + _NUDGE)


def chosen_threshold(
    scored: ScoredRows, recall: float | None = None, costs: tuple[float, float] | None = None
) -> float:
    """For the positive class. `costs` are those of a miss and of a false alarm."""
    if (recall is None) == (costs is None):
        raise InputError("evaluate.one_aim")
    check_aim(recall, costs)
    if scored.outputs is None or scored.outputs.shape[1] != 2:
        raise InputError("evaluate.threshold_classes")
    if (ranking := scored.ranking) is None:
        raise InputError("evaluate.needs_both_classes")
    scores, found = ranking.scores, ranking.positives
    if costs is None:
        last = int(np.searchsorted(found, (recall or 0) * found[-1] * (1 - 1e-12)))
    else:
        totals = costs[0] * (found[-1] - np.r_[0, found]) + costs[1] * np.r_[0, ranking.negatives]
        # No threshold flags a probability of 0, or spares one of 1.
        totals[np.r_[scores[0] >= 1, scores <= 0]] = np.inf
        last = int(totals.argmin()) - 1  # -1 flags no row.
    last -= int(last > 0 and scores[last] <= 0)
    edges = np.r_[1.0, scores, 0.0]
    # Were the probabilities exact, this would be best. It is taken if it flags the same rows.
    ideal = edges[last + 1 : last + 3].mean() if costs is None else costs[1] / sum(costs)
    return _short_number(float(edges[last + 2]), float(edges[last + 1]), float(ideal))


def check_aim(recall: float | None, costs: tuple[float, float] | None) -> None:
    if recall is not None and not 0 < recall <= 1:
        raise InputError("evaluate.not_a_share", name="recall", value=recall)
    if costs is not None and (len(costs) != 2 or not all(0 < own < math.inf for own in costs)):
        raise InputError("evaluate.bad_costs", value=",".join(map(str, costs)))


def _short_number(low: float, high: float, ideal: float) -> float:
    """Strictly between the two if there is room, in few digits."""
    aim = ideal if low < ideal < high else (low + high) / 2
    short = (round(aim, digits) for digits in range(2, 12))
    return next((own for own in short if low < own < high), max(high, math.ulp(0.0)))
