"""Put a node's labels in an order whose best cut is a best subset, or close to one."""

import math

from kigi.arrays import Array
from kigi.kernels.exact.gains import GINI, impurity_term
from kigi.kernels.runtime.jit import deferred, subkernel

MOST_LABELS_TO_TRY_ALL = 10


@subkernel
def sort_by_key(keys: Array, order: Array) -> None:
    """Fill `order` with positions by ascending key, ties in place (Shell's sort)."""
    gap = 1
    for i in range(len(order)):
        order[i] = i
        gap = 3 * gap + 1 if 9 * gap < i else gap
    while gap:
        for i in range(gap, len(order)):
            item, place = order[i], i
            while place >= gap:
                other = order[place - gap]
                if keys[other] < keys[item] or (keys[other] == keys[item] and other < item):
                    break
                order[place] = other
                place -= gap
            order[place] = item
        gap //= 3


@deferred
def standardize(
    means: Array, node_means: Array, factors: Array, impurity: float, origin: Array
) -> None:
    """Measure labels' means of several targets from the node's, which become the zero `origin`."""
    for j in range(len(origin)):
        origin[j] = 0.0
        for label in range(len(means)):
            means[label, j] = (means[label, j] - node_means[j]) * factors[j] / math.sqrt(impurity)


@deferred
def key_by_best_subset(
    criterion: int, sizes: Array, weights: Array, shares: Array, node_shares: Array,
    total: float, least_rows: int, counts: Array, keys: Array,
) -> None:  # fmt: skip
    """Try every subset, changing one label at a time. The best one's labels get key 0, others 1."""
    for c in range(len(node_shares)):
        counts[c] = 0.0
    best_cost, best, subset, rows, n_rows, left = math.inf, 0, 0, 0, 0, 0.0
    for label in range(len(keys)):
        n_rows += sizes[label]
    for step in range(1, 1 << (len(keys) - 1)):
        label = 0
        while not step >> label & 1:
            label += 1
        subset ^= 1 << label
        sign = 1 if subset >> label & 1 else -1
        rows, left = rows + sign * sizes[label], left + sign * weights[label]
        cost, right = 0.0, total - left
        for c in range(len(node_shares)):
            count = counts[c] = counts[c] + sign * weights[label] * shares[label, c]
            if criterion == GINI:  # As in `sweep_gini`, but for a constant.
                cost -= (count - left * node_shares[c]) ** 2
            else:
                cost += left * impurity_term(criterion, count / left)
                cost += right * impurity_term(criterion, (total * node_shares[c] - count) / right)
        cost *= total / (left * right) if criterion == GINI else 1.0
        if cost < best_cost - 1e-12 * total and least_rows <= rows <= n_rows - least_rows:
            best_cost, best = cost, subset
    for label in range(len(keys)):
        keys[label] = 1 - (best >> label & 1)


@deferred
def key_by_principal_axis(
    weights: Array, shares: Array, node_shares: Array, axis: Array, keys: Array
) -> None:
    """Key each label by where its class shares lie along the direction of most difference.

    It leaves `shares` less the node's.
    """
    farthest, reach, n_classes = 0, 0.0, len(node_shares)
    for label in range(len(keys)):
        distance = keys[label] = 0.0
        for c in range(n_classes):
            shares[label, c] -= node_shares[c]
            distance += weights[label] * shares[label, c] ** 2
        if distance > reach * (1 + 1e-9):
            farthest, reach = label, distance
    keys[farthest] = 1.0
    for _ in range(12):  # Power iteration.
        length = 1e-300
        for c in range(n_classes):
            along = 0.0
            for label in range(len(keys)):
                along += weights[label] * keys[label] * shares[label, c]
            axis[c], length = along, length + abs(along)
        for label in range(len(keys)):
            key = 0.0
            for c in range(n_classes):
                key += axis[c] * shares[label, c]
            keys[label] = key / length
