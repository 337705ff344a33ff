"""The criteria. Each can summarise some cells, and score every cut of cells in a given order.

Gains here are falls in weight × impurity. `gains[k]` is for the cut after cell k, and is
NO_CUT between cells of one rank. The sweeps for squared error and Gini also return the largest.
"""

import math
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.sort import RANK_SHIFT, ROW_MASK
from kigi.kernels.runtime.jit import deferred, inlined, int64, kernel
from kigi.kernels.runtime.reference import by_reference

SQUARED_ERROR, ABSOLUTE_ERROR, SEVERAL_TARGETS, GINI, ENTROPY = range(5)
NO_CUT = -1.0
# A side's weight comes from a subtraction, so below this share of the node it is only noise.
_LEAST_SHARE = 1e-10
_LONG_SWEEP = 300  # In a shorter one, looking out for the floor costs more than it saves.
_CEILINGS = np.array([NO_CUT, math.inf])


class Targets(NamedTuple):
    """By row. For absolute error, rows must be numbered in ascending order of `quantity`."""

    criterion: int
    quantity: Array  # With two classes, the class as a float.
    class_of: Array
    weight: Array  # Empty if every weight is 1.
    x_log_x: Array  # For whole numbers, when unweighted entropy needs it.
    # Of several targets: rows × targets, and what each one's errors are multiplied by before their
    # squares are added up. `quantity` is then the first target.
    quantities: Array = np.empty((0, 0))
    factors: Array = np.empty(0)


@inlined
def weight_of(weight: Array, row: int) -> float:
    return weight[row] if len(weight) else 1.0


@inlined
def _x_log_x(table: Array, x: float) -> float:
    if len(table):
        return table[np.uint32(x)]
    return x * math.log2(x) if x > 0 else 0.0


@inlined
def impurity_term(criterion: int, share: float) -> float:
    """One class's part of a Gini index or an entropy."""
    if criterion == GINI:
        return share * (1 - share)
    return -share * math.log2(share) if share > 0 else 0.0


@kernel
def summarise_rows(targets: Targets, rows: Array, value: Array) -> tuple[float, float]:
    return summarise(by_reference(targets), rows, value)  # type: ignore[no-any-return]


@deferred
def _summarise_targets(targets: Targets, cells: Array, means: Array) -> tuple[float, float]:
    """Sums are taken from the first row, so that a constant's mean is exactly itself."""
    quantities, factors, weight = targets.quantities, targets.factors, targets.weight
    first, total, impurity = cells[0] & ROW_MASK, 0.0, 0.0
    for j in range(len(means)):
        means[j] = 0.0
    for cell in cells:
        w = weight_of(weight, cell & ROW_MASK)
        total += w
        for j in range(len(means)):
            means[j] += w * (quantities[cell & ROW_MASK, j] - quantities[first, j])
    for j in range(len(means)):
        means[j] = quantities[first, j] + means[j] / total
    for cell in cells:
        squares = 0.0
        for j in range(len(means)):
            squares += ((quantities[cell & ROW_MASK, j] - means[j]) * factors[j]) ** 2
        impurity += weight_of(weight, cell & ROW_MASK) * squares
    return total, impurity / total


@deferred
def summarise(targets: Targets, cells: Array, value: Array) -> tuple[float, float]:
    """Fill in the class shares, mean or median, and return the weight and the impurity.

    A median needs the cells in row order.
    """
    criterion, weight = targets.criterion, targets.weight
    quantity, class_of = targets.quantity, targets.class_of
    total = impurity = 0.0
    if criterion == SEVERAL_TARGETS:
        total, impurity = _summarise_targets(targets, cells, value)
        return total, impurity
    if criterion >= GINI:
        for c in range(len(value)):
            value[c] = 0.0
        if len(value) == 2 and len(weight):  # Sums in registers need not wait for stores.
            zeros = ones = 0.0
            for cell in cells:
                w, y = weight[cell & ROW_MASK], class_of[cell & ROW_MASK]
                zeros, ones = zeros + (w - w * y), ones + w * y
            value[0], value[1] = zeros, ones
        elif len(value) == 2:
            count = int64(0)
            for cell in cells:
                count += class_of[cell & ROW_MASK]
            value[0], value[1] = len(cells) - count, count
        else:
            for cell in cells:
                value[np.uint32(class_of[cell & ROW_MASK])] += weight_of(weight, cell & ROW_MASK)
        for c in range(len(value)):
            total += value[c]
        for c in range(len(value)):
            value[c] /= total
            impurity += impurity_term(criterion, value[c])
        return total, impurity
    first, moment, constant = quantity[cells[0] & ROW_MASK], 0.0, True
    for cell in cells:
        w, y = weight_of(weight, cell & ROW_MASK), quantity[cell & ROW_MASK]
        total += w
        moment += w * y
        constant &= y == first
    centre = first if constant else moment / total
    if criterion == ABSOLUTE_ERROR:
        k, below = 0, weight_of(weight, cells[0] & ROW_MASK)
        while 2 * below < total * (1 - 1e-12):
            k += 1
            below += weight_of(weight, cells[k] & ROW_MASK)
        centre = quantity[cells[k] & ROW_MASK]
        if 2 * below <= total * (1 + 1e-12):
            centre = (centre + quantity[cells[k + 1] & ROW_MASK]) / 2
    for cell in cells:
        error = quantity[cell & ROW_MASK] - centre
        loss = abs(error) if criterion == ABSOLUTE_ERROR else error * error
        impurity += weight_of(weight, cell & ROW_MASK) * loss
    value[0] = centre
    return total, impurity / total


@inlined
def _if_cut(cells: Array, k: int, gain: float) -> float:
    """Looked up, since a processor cannot guess where ties are."""
    return min(_CEILINGS[np.uint64((cells[k] ^ cells[k + 1]) >> RANK_SHIFT != 0)], gain)


@deferred
def sweep_squared_error(
    targets: Targets, cells: Array, total: float, mean: float, scale: float, floor: float,
    gains: Array,
) -> float:  # fmt: skip
    """With errors measured from the node's mean, the gain is sum² × total ÷ (left × right).

    Most columns never reach `floor`. Until one does, its gains are NO_CUT and take no division.
    """
    quantity, weight = targets.quantity, targets.weight
    left, errors, best, bar, first = 0.0, 0.0, NO_CUT, floor / (total * scale), int64(0)
    for k in range(len(cells) - 1 if len(cells) >= _LONG_SWEEP else 0):
        row = cells[k] & ROW_MASK
        w = weight_of(weight, row)
        next_left, next_errors = left + w, errors + w * (quantity[row] - mean)
        if not next_errors * next_errors < bar * next_left * (total - next_left):
            break
        left, errors, gains[k], first = next_left, next_errors, NO_CUT, k + 1
    cells, gains = cells[first:], gains[first:]
    for k in range(len(cells) - 1):
        row = cells[k] & ROW_MASK
        w = weight_of(weight, row)
        left += w
        errors += w * (quantity[row] - mean)
        gain = errors * errors * (total * scale) / (left * max(total - left, total * _LEAST_SHARE))
        gain = gains[k] = _if_cut(cells, k, gain)
        best = max(best, gain)
    return best


@deferred
def sweep_targets(targets: Targets, cells: Array, total: float, means: Array, gains: Array) -> None:
    """`sweep_squared_error`, added up over targets. Four at a time keep their sums in registers."""
    y, factors, weight, last = targets.quantities, targets.factors, targets.weight, len(means) - 1
    for first in range(0, len(means), 4):
        a, b = np.uint64(first), np.uint64(min(first + 1, last))
        c, d = np.uint64(min(first + 2, last)), np.uint64(min(first + 3, last))
        mean_a, mean_b, mean_c, mean_d = means[a], means[b], means[c], means[d]
        by_a, by_b = factors[a], factors[b] * (b > a)  # Past the last target, they add nothing.
        by_c, by_d = factors[c] * (c > b), factors[d] * (d > c)
        left = sum_a = sum_b = sum_c = sum_d = 0.0
        for k in range(len(cells) - 1):
            row = cells[k] & ROW_MASK
            w = weight_of(weight, row)
            left += w
            sum_a, sum_b = sum_a + w * (y[row, a] - mean_a), sum_b + w * (y[row, b] - mean_b)
            sum_c, sum_d = sum_c + w * (y[row, c] - mean_c), sum_d + w * (y[row, d] - mean_d)
            squares = (sum_a * by_a) ** 2 + (sum_b * by_b) ** 2
            squares += (sum_c * by_c) ** 2 + (sum_d * by_d) ** 2
            gain = squares * total / (left * max(total - left, total * _LEAST_SHARE))
            gains[k] = _if_cut(cells, k, gain + gains[k] if first else gain)


@deferred
def sweep_gini(
    targets: Targets, cells: Array, total: float, shares: Array, counts: Array, gains: Array
) -> float:
    """Gini is squared error on one-hot classes. The sum over classes is kept up row by row."""
    class_of, weight = targets.class_of, targets.weight
    left = squares = overlap = purity = 0.0
    best = NO_CUT
    for c in range(len(shares)):
        counts[c] = 0.0
        purity += shares[c] * shares[c]
    for k in range(len(cells) - 1):
        row = cells[k] & ROW_MASK
        w, own = weight_of(weight, row), np.uint32(class_of[row])
        left += w
        squares += w * (2 * counts[own] + w)
        overlap += w * shares[own]
        counts[own] += w
        errors = squares + left * (left * purity - 2 * overlap)  # Σ (counts - left × shares)²
        gain = abs(errors) * total / (left * max(total - left, total * _LEAST_SHARE))
        gain = gains[k] = _if_cut(cells, k, gain)
        best = max(best, gain)
    return best


@deferred
def sweep_entropy(
    targets: Targets, cells: Array, total: float, shares: Array, counts: Array, gains: Array
) -> None:
    """Weight × entropy is f(weight) - Σ f(count), with f(x) = x log x. One row moves one count."""
    class_of, weight, table = targets.class_of, targets.weight, targets.x_log_x
    n_classes = len(shares)
    totals, terms = counts[n_classes:], counts[2 * n_classes :]
    for c in range(n_classes):
        counts[c] = 0.0
        totals[c] = np.rint(shares[c] * total) if len(table) else shares[c] * total
        terms[c] = _x_log_x(table, totals[c])
    left, change = 0.0, _x_log_x(table, total)
    for k in range(len(cells) - 1):
        row = cells[k] & ROW_MASK
        w, own = weight_of(weight, row), np.uint32(class_of[row])
        left += w
        counts[own] += w
        term = _x_log_x(table, counts[own]) + _x_log_x(table, totals[own] - counts[own])
        change += term - terms[own]
        terms[own] = term
        gain = change - _x_log_x(table, left) - _x_log_x(table, total - left)
        gains[k] = _if_cut(cells, k, abs(gain))


@deferred
def sweep_absolute_error(
    targets: Targets, cells: Array, rows: Array, median: float, links: Array, gains: Array
) -> None:
    """Link the node's `rows` in order of quantity, then unlink cells from one end and the other.

    After each removal the median moves about one link, so a whole sweep takes linear time.
    """
    quantity, weight = targets.quantity, targets.weight
    n, nowhere = len(cells), len(links) - 1
    for side in range(2):
        total = moment = node_cost = 0.0
        last = nowhere
        for row in rows:
            w, y = weight_of(weight, row), quantity[row] - median
            total, moment, node_cost = total + w, moment + w * y, node_cost + w * abs(y)
            links[last, 1], links[row, 0], last = row, last, row
        links[last, 1] = nowhere
        middle, below, moment_below = rows[0], 0.0, 0.0
        for step in range(n - 1):
            row = cells[step if side else n - 1 - step] & ROW_MASK
            before, after = int64(links[row, 0]), int64(links[row, 1])
            links[before, 1], links[after, 0] = after, before
            w, y = weight_of(weight, row), quantity[row] - median
            total, moment = total - w, moment - w * y
            if row < middle:
                below, moment_below = below - w, moment_below - w * y
            elif row == middle:
                middle = after
            while middle == nowhere or (2 * below > total and links[middle, 0] != nowhere):
                middle = int64(links[middle, 0])
                w = weight_of(weight, middle)
                below, moment_below = below - w, moment_below - w * (quantity[middle] - median)
            while 2 * (below + weight_of(weight, middle)) < total and links[middle, 1] != nowhere:
                w = weight_of(weight, middle)
                below, moment_below = below + w, moment_below + w * (quantity[middle] - median)
                middle = int64(links[middle, 1])
            cost = (quantity[middle] - median) * (2 * below - total) + moment - 2 * moment_below
            if side:
                gains[step] = _if_cut(cells, step, abs(gains[step] - cost))
            else:
                gains[n - 2 - step] = node_cost - cost
