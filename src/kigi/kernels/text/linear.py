"""Linear models of the tokens that texts hold, by dual coordinate descent (Hsieh and others, 2008).

Text `i` holds `tokens[starts[i] : starts[i + 1]]`. Its value for one of them is the token's scale
over the square root of how many it holds. The models of all folds learn side by side, in lanes.
"""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import int64, kernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store, where

N_MODELS = WIDTH


@kernel
def descend(
    order: Array, text_of_row: Array, starts: Array, tokens: Array, squared_scales: Array,
    target: Array, costs: Array, is_hinge: bool, duals: Array, weights: Array,
) -> None:  # fmt: skip
    """One pass over the rows in `order`, for squared error or the squared hinge loss.

    `costs` and `duals` are rows × models, and `weights` is tokens × models, all flattened. A model
    skips rows that cost it nothing. Weights are kept multiplied by their token's scale.
    """
    for row in order:
        held = tokens[starts[text_of_row[row]] : starts[text_of_row[row] + 1]]
        if not len(held):
            continue
        sums, squares, scale = broadcast(np.float32(0)), 0.0, 1 / np.sqrt(len(held))
        for token in held:
            sums = sums + load(weights, int64(token) * WIDTH)
            squares += squared_scales[np.uint32(token)]
        cost, dual = load(costs, row * WIDTH), load(duals, row * WIDTH)
        error = target[row] - scale * sums
        moved = dual + (cost * error - dual) / (cost * (squares * scale**2) + 1.0)
        if is_hinge:
            moved = where(moved * target[row] < 0.0, 0.0, moved)
        store(duals, row * WIDTH, moved)
        step = (moved - dual) * scale
        for token in held:
            at = int64(token) * WIDTH
            store(weights, at, load(weights, at) + step * squared_scales[np.uint32(token)])


@kernel
def add_weights(
    starts: Array, tokens: Array, texts: Array, models: Array, weights: Array, sums: Array
) -> None:
    """For each of `texts`, the sum of its tokens' `weights` in its own one of the `models`."""
    for row in range(len(sums)):
        own, total = weights[models[row]], 0
        for token in tokens[starts[texts[row]] : starts[texts[row] + 1]]:
            total += own[np.uint32(token)]
        sums[row] = total
