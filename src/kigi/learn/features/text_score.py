"""A weight for each token: ridge regression or a linear SVM on TF-IDF, for every fold at once."""

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.features.text import SCORE_UNIT
from kigi.kernels.runtime.threads import blocks, run
from kigi.kernels.text.linear import N_MODELS, descend
from kigi.learn.features.association import Responses, correlation_z, standardized
from kigi.learn.training import TrainingSet

_COSTS = (0.05, 0.2, 0.8, 3.2, 12.8)  # Of errors against the penalty. Tried until one is no better.
_PASSES = 3
_LEAST_Z = 3.0


def fit_text_scores(
    data: TrainingSet, holds: sparse.csr_array, codes: Array, model_of_row: Array, trains: Array,
    threads: int,
) -> Array | None:  # fmt: skip
    """Responses × models × tokens, or None if held-out rows do not bear them out.

    `holds` is texts × tokens, and `codes` gives each row's text.
    """
    actual = Responses.of(data).values(data.target)
    n_rows, (n_texts, n_tokens) = data.n_rows, holds.shape
    rows_of_token = holds.T @ np.bincount(codes, minlength=n_texts).astype(np.float32)
    squares = np.square(1 + np.log((1 + n_rows) / (1 + rows_of_token)))
    squares = (squares / np.average(squares, weights=rows_of_token + 1e-9)).astype(np.float32)
    row_scale = 1 / np.sqrt(np.diff(holds.indptr).clip(1))[codes]
    weights = np.ones(n_rows) if data.weights is None else data.weights / data.weights.mean()
    n_models = trains.shape[1]
    row_costs = np.zeros((n_rows, -(-n_models // N_MODELS) * N_MODELS), np.float32)
    row_costs[:, :n_models] = trains * weights[:, np.newaxis]
    groups = [row_costs[:, slice(*span)] for span in blocks(row_costs.shape[1], N_MODELS)]
    is_hinge, starts = data.classes is not None, holds.indptr.astype(np.int64)
    tokens = holds.indices.astype(np.int32, copy=False)

    def fit(response: Array) -> tuple[Array, Array]:
        target = 2 * response - 1 if is_hinge else standardized(response[:, np.newaxis], None)[:, 0]
        random, steps = np.random.default_rng(0), np.empty(N_MODELS, np.float32)
        duals = np.zeros((len(groups), n_rows, N_MODELS), np.float32)
        found = np.zeros((len(groups), n_tokens * N_MODELS), np.float32)
        best = None
        for cost in _COSTS:
            for own, dual, weight in zip(groups, duals, found, strict=True):
                costs = np.ascontiguousarray(own * np.float32(cost))
                for _ in range(_PASSES):
                    order = random.permutation(n_rows)
                    descend(
                        order,
                        codes,
                        starts,
                        tokens,
                        squares,
                        target,
                        costs,
                        is_hinge,
                        dual,
                        weight,
                        steps,
                    )
            by_model = np.hstack(list(found.reshape(len(groups), n_tokens, N_MODELS)))[:, :n_models]
            scores = (holds @ by_model)[codes, model_of_row] * row_scale
            errors = (1 - target * scores).clip(0) if is_hinge else target - scores
            loss = np.average(np.square(errors), weights=weights)
            if best is not None and loss >= best[0]:
                break
            best = loss, by_model.T.copy(), scores
        assert best is not None
        return best[1:]

    found, scores = zip(*run(fit, list(np.ascontiguousarray(actual.T)), threads), strict=True)
    if correlation_z(np.column_stack(scores), actual) < _LEAST_Z:
        return None
    return np.rint(np.array(found).clip(-1e4, 1e4) * SCORE_UNIT).astype(np.int32)
