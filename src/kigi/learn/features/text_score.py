"""A weight for each token: ridge regression or a linear SVM on TF-IDF, for every fold at once."""

from collections.abc import Iterator

import numpy as np

from kigi.arrays import Array
from kigi.features.text import SCORE_UNIT, text_scores
from kigi.features.tokens import Matches
from kigi.kernels.runtime.threads import run
from kigi.kernels.text.linear import N_MODELS, descend
from kigi.learn.features.association import Responses, goes_with, standardized
from kigi.learn.training import TrainingSet

_COSTS = (0.05, 0.2, 0.8, 3.2, 12.8)  # Of errors against the penalty. Tried until one is no better.
_PASSES = 3  # Each cost starts from where the last ended, so more gain under 1%.
_MANY_ROWS = 30_000  # Which see each token so often that they need a pass fewer.
_LARGEST_WEIGHT = 1e4


def fit_text_scores(
    data: TrainingSet, matches: Matches, codes: Array, rows_of_token: Array, model_of_row: Array,
    trains: Array, threads: int,
) -> Array | None:  # fmt: skip
    """Responses × models × tokens, or None if held-out rows do not bear them out.

    `codes` gives each row's text among `matches`.
    """
    actual, is_hinge = Responses.of(data).values(data.target), data.classes is not None
    squared_idf = np.square(1 + np.log((1 + data.n_rows) / (1 + rows_of_token)))
    scales = (squared_idf / np.average(squared_idf, weights=rows_of_token)).astype(np.float32)
    weights = np.ones(data.n_rows) if data.weights is None else data.weights / data.weights.mean()

    def fit(response: Array) -> tuple[Array, Array]:
        target = 2 * response - 1 if is_hinge else standardized(response[:, np.newaxis], None)[:, 0]
        costs = trains * weights[:, np.newaxis]
        paths = [
            _path(matches, codes, scales, target, costs[:, first : first + N_MODELS], is_hinge)
            for first in range(0, costs.shape[1], N_MODELS)
        ]
        least = np.inf
        for found in map(np.vstack, zip(*paths, strict=True)):
            scores = text_scores(matches, found, codes, model_of_row)
            errors = (1 - target * scores).clip(0) if is_hinge else target - scores
            if (loss := np.average(np.square(errors), weights=weights)) >= least:
                break
            least, best = loss, (found, scores)
        return best

    found, scores = zip(*run(fit, list(np.ascontiguousarray(actual.T)), threads), strict=True)
    return np.array(found) if goes_with(np.column_stack(scores), actual) else None


def _path(
    matches: Matches, codes: Array, scales: Array, target: Array, row_costs: Array, is_hinge: bool
) -> Iterator[Array]:
    """Models × tokens at each of the costs, for as many models as there are lanes."""
    (n_rows, n_models), random = row_costs.shape, np.random.default_rng(0)
    costs, duals = np.zeros((2, n_rows, N_MODELS), np.float32)
    weights = np.zeros((len(scales), N_MODELS), np.float32)
    for cost in _COSTS:
        costs[:, :n_models] = cost * row_costs
        for _ in range(_PASSES - (n_rows > _MANY_ROWS)):
            descend(
                random.permutation(n_rows), codes, *matches, scales, target, costs.ravel(),
                is_hinge, duals.ravel(), weights.ravel(),
            )  # fmt: skip
        found = weights.T[:n_models].clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        yield np.rint(found * SCORE_UNIT).astype(np.int32, order="C")
