"""Linear models of the tokens that texts hold, by dual coordinate descent (Hsieh and others, 2008).

A row's value for a token is `row_scale[row] * token_scale[token]`. The models of all folds learn
side by side from one reading of each row.
"""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel

N_MODELS = 8  # As many float32 as one vector holds.


@kernel
def descend(
    order: Array, text_of_row: Array, starts: Array, tokens: Array, token_squares: Array,
    target: Array, costs: Array, is_hinge: bool, duals: Array, weights: Array, steps: Array,
) -> None:  # fmt: skip
    """One pass over the rows in `order`, for squared error or the squared hinge loss.

    `costs` and `duals` are rows × models, and a model skips rows that cost nothing. `weights` is
    tokens × models, flattened, and is kept multiplied by `token_scale`.
    """
    for row in order:
        first, last = starts[text_of_row[row]], starts[text_of_row[row] + 1]
        if first == last:
            continue
        row_scale, squares = 1 / np.sqrt(last - first), 0.0
        for model in range(N_MODELS):
            steps[model] = 0
        for at in range(first, last):
            place = np.uint64(tokens[at]) * np.uint64(N_MODELS)
            squares += token_squares[np.uint64(tokens[at])]
            for model in range(N_MODELS):
                steps[model] += weights[place + np.uint64(model)]
        for model in range(N_MODELS):
            cost, dual = costs[row, model], duals[row, model]
            error = target[row] - row_scale * steps[model]
            moved = dual + (cost * error - dual) / (cost * squares * row_scale**2 + 1)
            if is_hinge and moved * target[row] < 0:
                moved = 0.0
            duals[row, model], steps[model] = moved, (moved - dual) * row_scale
        for at in range(first, last):
            place = np.uint64(tokens[at]) * np.uint64(N_MODELS)
            square = token_squares[np.uint64(tokens[at])]
            for model in range(N_MODELS):
                weights[place + np.uint64(model)] += square * steps[model]
