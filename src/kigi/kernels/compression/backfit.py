"""Backfitting: one tree at a time is pruned and refitted to what all the others leave unexplained.

Trees are those of a `VectorizedLayout`. A split leaves its left child in its `source` slot and puts
its right child in `target`. So going through the splits backwards merges each pair of children.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.vectorized import MAX_SPLITS, VectorizedLayout
from kigi.kernels.runtime.jit import int64, kernel, subkernel

_SLOTS = MAX_SPLITS + 1
COPIES = 4  # Of each sum. With one, rows in the same leaf would each wait for the last.
u64 = np.uint64


class Backfit(NamedTuple):
    trees: Array
    splits: Array
    slots: Array  # Trees × rows.
    weights: Array  # Outputs × rows.
    residuals: Array  # The same, times the weights.
    directions: Array  # For each split: 1 or -1 if its right child must be higher or lower.
    prices: Array  # What each split must gain to stay.
    is_kept: Array  # For each split.
    leaves: Array  # For each tree. It is 0 if the tree is dropped.
    values: Array  # As the layout's.
    slot_weights: Array  # Beside the values. A tree's first is negative until they are summed.
    # The rest is room to work in.
    copies: Array
    sums: Array  # Outputs × residual or weight × slots.
    children: Array  # Outputs × residual or weight × splits × side.
    best: Array  # For each slot, what the splits below it gain, less their prices.
    bounds: Array  # Value, least or most × slots.


def new_backfit(
    layout: VectorizedLayout, slots: Array, weights: Array, wanted: Array, directions: Array
) -> Backfit:
    """It starts with no tree. `wanted` is outputs × rows."""
    n_splits, width = len(layout.splits), int(layout.trees["width"][0])
    return Backfit(
        layout.trees, layout.splits, slots, weights, weights * wanted, directions,
        prices=np.zeros(n_splits),
        is_kept=np.zeros(n_splits, bool),
        leaves=np.zeros(len(layout.trees), np.int64),
        values=np.zeros(len(layout.values)),
        slot_weights=np.full(len(layout.values), -1.0),
        copies=np.empty(COPIES * _SLOTS),
        sums=np.empty((width, 2, _SLOTS)),
        children=np.empty((width, 2, _SLOTS, 2)),
        best=np.empty(_SLOTS),
        bounds=np.empty((3, _SLOTS)),
    )  # fmt: skip


@subkernel
def _sum_by_slot(slots: Array, amounts: Array, n_rows: int, n_slots: int, copies: Array) -> None:
    """The sum for a slot is left in `copies[COPIES * slot]`."""
    for place in range(COPIES * n_slots):
        copies[place] = 0.0
    for row in range(0, n_rows, COPIES):
        for copy in range(COPIES):
            copies[u64(COPIES * slots[u64(row + copy)] + copy)] += amounts[u64(row + copy)]
    for place in range(0, COPIES * n_slots, COPIES):
        for copy in range(1, COPIES):
            copies[place] += copies[place + copy]


@subkernel
def _sum_without_tree(fit: Backfit, t: int, n_rows: int) -> None:
    """Fill `sums`, with the residuals that there would be without this tree."""
    tree, copies = fit.trees[t], fit.copies
    n_slots, width = np.int64(tree.splits_end - tree.splits_at) + 1, np.int64(tree.width)
    for k in range(width):
        output, at = np.int64(tree.output) + k, np.int64(tree.values_at) + k
        if fit.slot_weights[at] < 0:
            _sum_by_slot(fit.slots[t], fit.weights[output], n_rows, n_slots, copies)
            for slot in range(n_slots):
                fit.slot_weights[at + slot * width] = copies[COPIES * slot]
        _sum_by_slot(fit.slots[t], fit.residuals[output], n_rows, n_slots, copies)
        for slot in range(n_slots):
            weight, value = fit.slot_weights[at + slot * width], fit.values[at + slot * width]
            fit.sums[k, 0, slot] = copies[COPIES * slot] + weight * value
            fit.sums[k, 1, slot] = weight


@subkernel
def _prune(fit: Backfit, tree: Any, l2: float, price_of_tree: float) -> int:
    """Keep the splits that pay for themselves, and count the leaves."""
    sums, best, is_kept = fit.sums, fit.best, fit.is_kept
    first, end = np.int64(tree.splits_at), np.int64(tree.splits_end)
    for slot in range(end - first + 1):
        best[slot] = 0.0
    for s in range(end - 1, first - 1, -1):
        left, right, gain = fit.splits[s].source, fit.splits[s].target, 0.0
        for k in range(len(sums)):
            on_left, on_right = sums[k, 1, left], sums[k, 1, right]
            for kind in range(2):
                fit.children[k, kind, s - first, 0] = sums[k, kind, left]
                fit.children[k, kind, s - first, 1] = sums[k, kind, right]
                sums[k, kind, left] += sums[k, kind, right]
            if on_left > 0 and on_right > 0:
                excess = sums[k, 0, right] - on_right * sums[k, 0, left] / sums[k, 1, left]
                if excess * fit.directions[s] >= 0:
                    gain += excess * excess * (1 / (on_left + l2) + 1 / (on_right + l2))
        profit = gain - fit.prices[s] + best[left] + best[right]
        is_kept[s], best[left] = profit > 0, profit if profit > 0 else 0.0
    best[0] = leaves = np.int64(best[0] > price_of_tree)  # From here on: is the slot in the tree?
    for s in range(first, end):
        split = fit.splits[s]
        best[split.source] = best[split.target] = is_kept[s] = is_kept[s] and best[split.source] > 0
        leaves += is_kept[s]
    return int64(leaves)


@subkernel
def _refit(fit: Backfit, t: int, k: int, l2: float) -> None:
    """Each child's value is shrunk toward its parent's, and stays within its parent's bounds."""
    tree, totals, weights = fit.trees[t], fit.children[k, 0], fit.children[k, 1]
    first, end = np.int64(tree.splits_at), np.int64(tree.splits_end)
    values, least, most = fit.bounds[0], fit.bounds[1], fit.bounds[2]
    values[0] = fit.sums[k, 0, 0] / fit.sums[k, 1, 0] if fit.leaves[t] else 0.0
    least[0], most[0] = -np.inf, np.inf
    for s in range(first, end):
        left, right, direction = fit.splits[s].source, fit.splits[s].target, fit.directions[s]
        parent, low, high = values[left], least[left], most[left]
        values[right], least[right], most[right] = parent, low, high
        if not fit.is_kept[s]:
            continue
        for side in range(2):
            value = (totals[s - first, side] + l2 * parent) / (weights[s - first, side] + l2)
            values[right if side else left] = (
                low if value < low else high if value > high else value
            )
        if (values[right] - values[left]) * direction < 0:
            values[left] = values[right] = parent
        if direction:
            middle = (values[left] + values[right]) / 2
            most[left if direction > 0 else right] = middle
            least[right if direction > 0 else left] = middle
    for slot in range(end - first + 1):
        place = np.int64(tree.values_at) + slot * np.int64(tree.width) + k
        values[slot], fit.values[place] = values[slot] - fit.values[place], values[slot]
    output = np.int64(tree.output) + k
    slots, residuals, row_weights = fit.slots[t], fit.residuals[output], fit.weights[output]
    for row in range(u64(len(slots))):
        residuals[row] -= row_weights[row] * values[slots[row]]


@kernel
def backfit(fit: Backfit, order: Array, n_rows: int, l2: float, price_of_tree: float) -> None:
    """Visit the trees in `order`. Only the first `n_rows`, a multiple of `COPIES`, are fitted."""
    for t in order:
        _sum_without_tree(fit, t, n_rows)
        before, fit.leaves[t] = fit.leaves[t], _prune(fit, fit.trees[t], l2, price_of_tree)
        if before or fit.leaves[t]:
            for k in range(len(fit.sums)):
                _refit(fit, t, k, l2)
