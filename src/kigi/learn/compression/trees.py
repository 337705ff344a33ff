"""The trees that go into compression, and those that come out."""

from dataclasses import replace

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.features.feature import by_input
from kigi.kernels.predict.route import LEAF, LEFT
from kigi.kernels.predict.vectorized import MAX_SPLITS
from kigi.model.forest import Forest
from kigi.model.levels import splits_by_level
from kigi.model.model import Model
from kigi.model.tree import ARRAY_TYPES

_BITS = 14  # That a value keeps. The others would be most of the model file.


def pruned(forest: Forest, trees: Array, splits: Array) -> Forest:
    """The listed `trees` in that order, with only the nodes that `splits` marks still split.

    It marks no node without its parent.
    """
    arrays, sizes = forest.arrays, forest.nodes[trees]
    roots = forest.roots[trees].repeat(sizes)
    nodes = roots + np.arange(sizes.sum()) - starts_of(sizes).repeat(sizes)
    owner, is_inner = np.arange(len(trees)).repeat(sizes), splits[nodes]
    left = np.arange(len(nodes)) + roots + arrays["left"][nodes] - nodes
    is_kept = nodes == roots
    is_kept[left[is_inner]] = is_kept[left[is_inner] + 1] = True
    position, starts = is_kept.cumsum() - 1, starts_of(sizes)
    left = np.where(is_inner, position[left] - position[starts][owner], LEAF)[is_kept]
    nodes, owner, is_inner = nodes[is_kept], owner[is_kept], is_inner[is_kept]

    own = {name: arrays[name][nodes] for name in ARRAY_TYPES if not name.startswith("label_")}
    own |= {"left": left, "value": arrays["value"].reshape(len(splits), -1)[nodes]}
    for name, at_leaf in {"feature": LEAF, "threshold": 0, "missing": LEFT, "unseen": LEFT}.items():
        own[name] = np.where(is_inner, own[name], at_leaf)
    offsets, tree = arrays["label_offsets"], trees[owner]
    counts = (offsets[nodes + tree + 1] - offsets[nodes + tree]) * is_inner
    firsts = starts_of(forest.labels)[tree] + offsets[nodes + tree] - starts_of(counts)
    codes = arrays["label_codes"][firsts.repeat(counts) + np.arange(counts.sum())]
    labels = np.arange(len(nodes)).repeat(counts) << 32 | codes
    bounds = np.append(position[starts], len(nodes))
    return Forest.of_nodes(own, bounds, labels, forest.scale[trees], forest.output[trees])


def first_trees(forest: Forest, count: int) -> Forest:
    """Unlike a slice, this makes no view of each of the others."""
    if not count:
        return Forest.of([])
    return pruned(forest, np.arange(count), forest.arrays["left"] != LEAF)


def candidates(forest: Forest, first: int, most: int, random: np.random.RandomState) -> Forest:
    """Some trees from `first` on, sorted by output, and each with only its earliest splits."""
    trees = np.sort(first + random.permutation(len(forest) - first)[:most])
    left = forest.arrays["left"]
    is_early = (left != LEAF) & (left < 2 * MAX_SPLITS)
    return pruned(forest, trees[forest.output[trees].argsort(kind="stable")], is_early)


def with_leaf_values(forest: Forest, values: Array, unit: float) -> Forest:
    """`values` is nodes × width, in `unit`s. An inner node gets the mean of its leaves."""
    values, weight = values.copy(), forest.arrays["weight"][:, np.newaxis]
    for parents, left in reversed(_levels(forest)):
        total = weight[left] + weight[left + 1]
        share = np.divide(weight[left], total, np.full(total.shape, 0.5), where=total > 0)
        values[parents] = share * values[left] + (1 - share) * values[left + 1]
    arrays = {**forest.arrays, "value": _rounded(values).ravel()}
    return replace(forest, arrays=arrays, scale=np.full(len(forest), unit))


def with_gains_of(grown: Model, whole: Forest, forest: Forest) -> Forest:
    """A column's remaining splits share the gain of all that it had, so importances stay.

    The trees that stay `whole` keep their own.
    """
    schema, (columns, gains) = grown.schema, _gains(forest)
    totals = np.bincount(*_gains(grown.trees), len(schema))
    totals = (totals - np.bincount(*_gains(whole), len(schema))).clip(0)
    is_dropped = np.bincount(columns, minlength=len(schema)) == 0
    totals[: len(schema.inputs)] += by_input(schema, totals * is_dropped)
    gains = np.where(np.bincount(columns, gains)[columns] > 0, gains, 1.0)
    by_node, weight = np.zeros(len(forest.arrays["left"])), forest.arrays["weight"]
    is_inner = forest.arrays["left"] != LEAF
    by_node[is_inner] = totals[columns] * (gains / np.bincount(columns, gains)[columns])
    falls = np.divide(by_node, weight, np.zeros(len(weight)), where=weight > 0)
    impurity = np.zeros(len(weight))
    for parents, left in _levels(forest):
        impurity[left] = impurity[left + 1] = impurity[parents] - falls[parents]
    return replace(forest, arrays={**forest.arrays, "impurity": impurity})


def in_rounds(forest: Forest, is_used: Array) -> Array:
    """The used trees, heaviest first, with the outputs taking turns and the last one last."""
    squares = np.square(forest.arrays["value"]).reshape(len(forest.arrays["left"]), -1).sum(axis=1)
    at_leaves = squares * forest.arrays["weight"] * (forest.arrays["left"] == LEAF)
    trees = np.flatnonzero(is_used)
    trees = trees[
        np.lexsort((-np.add.reduceat(at_leaves, forest.roots)[trees], forest.output[trees]))
    ]
    output = forest.output[trees]
    rank = 1 + np.arange(len(trees)) - output.searchsorted(output)
    return trees[np.lexsort((output, rank / np.bincount(output)[output]))]


def _rounded(values: Array) -> Array:
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(fractions, _BITS)), exponents - _BITS)


def _levels(forest: Forest) -> list[tuple[Array, Array]]:
    """From the roots down, the nodes that split and their left children."""
    left = forest.arrays["left"]
    left = np.where(left == LEAF, LEAF, left + forest.roots.repeat(forest.nodes))
    return [(parents, left[parents]) for parents in splits_by_level(left, forest.roots)]


def _gains(forest: Forest) -> tuple[Array, Array]:
    columns, gains = forest.split_gains()
    return columns, gains.clip(0)
