"""Drawing the rows that a round trains on.

By gradient, half of a row's chance is `subsample`'s and half grows with its gradient. A row that is
drawn stands for those like it that were not, so sums stay unbiased, and vary less than they would
with even chances.
"""

from typing import Any

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.gradients import Gradients
from kigi.kernels.histogram.tree import GrowingTree
from kigi.kernels.runtime.hashing import uniform
from kigi.kernels.runtime.jit import inlined
from kigi.kernels.runtime.lanes import where


@inlined
def largest_when_drawn(rules: Any, gradient: float, hessian: float) -> tuple[float, float]:
    """Bounds on the derivatives once they are divided by their rows' chances."""
    if not rules.mean_gradient:
        return gradient, hessian
    most = 2 / rules.subsample
    return max(gradient, most * rules.mean_gradient), most * hessian


@inlined
def draw_batch(
    rows: Gradients, tree: GrowingTree, thread: int, start: int, size: int, position: int,
    is_drawn: Array,
) -> None:  # fmt: skip
    gradients, hessians, trains = rows.batches[thread, 0], rows.batches[thread, 1], rows.trains
    key, chance, mean = tree.status.round_key, tree.rules.subsample, tree.rules.mean_gradient
    if not mean:
        for i in range(index(size)):
            is_drawn[i] = trains[index(start) + i] & (uniform(key, position + np.int64(i)) < chance)
        return
    least, slope = chance / 2, chance / 2 / mean
    for i in range(index(size)):
        chance = least + slope * abs(gradients[i])
        is_drawn[i] = trains[index(start) + i] & (uniform(key, position + np.int64(i)) < chance)
        weight = 1.0 / where(chance < 1.0, chance, 1.0)
        gradients[i], hessians[i] = gradients[i] * weight, hessians[i] * weight
