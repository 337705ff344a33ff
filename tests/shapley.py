"""Shapley values and interactions by their definitions, over every subset of the columns."""

import itertools
import math

import numpy as np

from kigi.kernels.predict.route import BOTH, LEAF, LEFT


def expected_value(model, tree, row, known, node=0):
    """The tree's mean when only the `known` columns of the row are looked at."""
    feature, left = tree.feature[node], tree.left[node]
    if feature == LEAF:
        return tree.scale * tree.value[node]
    column, value, side = model.schema.columns[feature], row[feature], BOTH
    if feature in known:
        if np.isnan(value):
            side = tree.missing[node]
        elif not column.is_category:
            side = int(value > tree.threshold[node])
        elif value == len(column.labels):
            side = tree.unseen[node]
        else:
            side = int(value not in tree.labels(node))
    total = tree.weight[left] + tree.weight[left + 1]
    share = (tree.weight[left] / total if total else 0.5) if side == BOTH else float(side == LEFT)
    below = [expected_value(model, tree, row, known, child) for child in (left, left + 1)]
    return share * below[0] + (1 - share) * below[1]


def worths_of(model, row):
    """The model's mean for each subset of known columns."""
    n = len(row)

    def worth(known):
        total = model.base.copy()
        if model.linear is not None:
            offsets = model.linear.offsets(row[None])[0] * np.isin(model.linear.features, known)
            total += offsets @ model.linear.coefficients
        for tree in model.trees:
            total[tree.output :][: tree.value.shape[1]] += expected_value(model, tree, row, known)
        return total

    subsets = [s for size in range(n + 1) for s in itertools.combinations(range(n), size)]
    return {subset: worth(subset) for subset in subsets}


def by_definition(model, row):
    n, worths = len(row), worths_of(model, row)
    shap = np.zeros((n, model.n_outputs))
    for subset, column in itertools.product(worths, range(n)):
        if column not in subset:
            gain = worths[tuple(sorted([*subset, column]))] - worths[subset]
            shap[column] += gain / (n * math.comb(n - 1, len(subset)))
    return shap, worths[()]


def interactions_by_definition(model, row):
    n, worths = len(row), worths_of(model, row)
    found = np.zeros((n, n, model.n_outputs))
    for subset, (i, j) in itertools.product(worths, itertools.permutations(range(n), 2)):
        if i not in subset and j not in subset:
            both, first, second = (
                worths[tuple(sorted(subset + own))] for own in [(i, j), (i,), (j,)]
            )
            gain = both - first - second + worths[subset]
            found[i, j] += gain / (2 * (n - 1) * math.comb(n - 2, len(subset)))
    found[range(n), range(n)] = by_definition(model, row)[0] - found.sum(axis=1)
    return found
