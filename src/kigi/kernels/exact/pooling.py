"""Add up the rows that no cut can part, so that the sweep meets each sum as one weighted row.

A column of few values, or of labels, then costs little more than one pass to count it.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.gains import (
    ABSOLUTE_ERROR,
    GINI,
    SEVERAL_TARGETS,
    SQUARED_ERROR,
    Targets,
    weight_of,
)
from kigi.kernels.exact.sort import RANK_SHIFT, ROW_MASK
from kigi.kernels.runtime.jit import apart, inlined, int64

ROWS_WORTH_POOLING = 12  # For each pooled cell, in a sorted column of numbers.


class Pool(NamedTuple):
    """Pooled cells point into `targets` as real ones point to rows.

    A sum has a cell for each class in it. With only two classes, or a quantity, it has one cell
    for its mean, and then `targets.criterion` is squared error and the pool's width is 0.
    """

    cells: Array
    targets: Targets
    sizes: Array  # A sum's number of rows, at its first cell.
    value: Array  # The node's value, in the terms of `targets`.
    places: Array  # By class: its number among the classes that the node holds.
    tally: Array  # For each sum: its weight and weight × quantity, or the weight of each class.


@inlined
def rows_in(sizes: Array, cells: Array) -> int:
    """The training rows that some cells stand for: one each, if `sizes` is empty."""
    if not len(sizes):
        return len(cells)
    total = 0
    for k in range(len(cells)):
        total += sizes[cells[k] & ROW_MASK]
    return total


@inlined
def can_pool(targets: Targets) -> bool:
    """A pooled cell holds one mean."""
    return (targets.criterion != ABSOLUTE_ERROR) & (targets.criterion != SEVERAL_TARGETS)


@inlined
def origin_of(targets: Targets, rows: Array) -> float:
    """Quantities are summed from one of the node's own, since their level could drown the rest."""
    return targets.quantity[rows[0]] if targets.criterion == SQUARED_ERROR else 0.0


@inlined
def start_pooling(targets: Targets, rows: Array, value: Array, pool: Pool) -> int:
    """Make ready for a node, and return the width: the number of classes to keep apart."""
    if pool.targets.criterion < GINI:
        pool.value[0] = value[-1] - origin_of(targets, rows)
        return 0
    width = int64(0)
    for c in range(len(value)):
        pool.places[c], pool.value[width] = width, value[c]
        width += value[c] > 0
    return width


@inlined
def arrays_of(pool: Pool) -> tuple[Array, ...]:
    """For `add_cells`, read once before a loop."""
    targets = pool.targets
    return pool.cells, targets.quantity, targets.class_of, targets.weight, pool.sizes, pool.tally


@inlined
def add_cells(
    arrays: tuple[Array, ...], count: int, rank: int, size: int, first: int, width: int
) -> int:
    """Turn the sum at `tally[first:]` into cells, unless it is empty. Returns the new count."""
    cells, quantity, class_of, weight, sizes, tally = arrays
    at = np.uint64(count)
    if not width:
        own = weight[at] = tally[np.uint64(first)]
        quantity[at] = tally[np.uint64(first + 1)] / own
        cells[at], sizes[at] = rank << RANK_SHIFT | int64(at), size
        at += np.uint64(own > 0)
    for place in range(width):
        own = weight[at] = tally[np.uint64(first + place)]
        class_of[at] = quantity[at] = place
        cells[at], sizes[at] = rank << RANK_SHIFT | int64(at), size * (at == np.uint64(count))
        at += np.uint64(own > 0)
    return int64(at)


@apart
def pool_runs(
    targets: Targets, sizes: Array, cells: Array, origin: float, width: int, pool: Pool
) -> int:
    """Pool sorted cells by rank, and return the number of pooled cells."""
    quantity, class_of, weight = targets.quantity, targets.class_of, targets.weight
    tally, places, arrays = pool.tally, pool.places, arrays_of(pool)
    count, k, n = int64(0), np.uint64(0), np.uint64(len(cells))
    while k < n:
        first, limit = k, cells[k] | ROW_MASK
        if width:
            for place in range(width):
                tally[place] = 0.0
            while k < n and cells[k] <= limit:
                row = cells[k] & ROW_MASK
                tally[places[np.uint32(class_of[row])]] += weight_of(weight, row)
                k += np.uint64(1)
        else:
            total = moment = 0.0
            while len(weight) and k < n and cells[k] <= limit:
                row = cells[k] & ROW_MASK
                total, moment = total + weight[row], moment + weight[row] * (quantity[row] - origin)
                k += np.uint64(1)
            while not len(weight) and k < n and cells[k] <= limit:
                total, moment = total + 1, moment + (quantity[cells[k] & ROW_MASK] - origin)
                k += np.uint64(1)
            tally[0], tally[1] = total, moment
        size = rows_in(sizes, cells[first:k])
        count = add_cells(arrays, count, limit >> RANK_SHIFT, size, int64(0), width)
    return count
