"""Other libraries' nodes in kigi's order. Many trees are converted at once, as one run of nodes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.errors import InputError
from kigi.kernels.predict.rounding import float32_bound
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.checks import require
from kigi.model.forest import Forest
from kigi.model.tree import ARRAY_TYPES
from kigi.table.limits import MAX_COLUMNS
from kigi.table.schema import Column


@dataclass(frozen=True)
class Sets:
    """The splits that send a set of categories left."""

    nodes: Array
    owners: Array  # For each of `codes`, its node.
    codes: Array


NO_SETS = Sets(*np.empty((3, 0), np.int64))


@dataclass(frozen=True)
class ForeignTrees:
    """Trees end to end. Each has its root first, and then its other nodes in any order."""

    sizes: Array
    left: Array  # Counted within the tree, and negative at a leaf.
    right: Array
    feature: Array
    threshold: Array  # A value goes left when it is at most this.
    blank_left: Array
    value: Array  # Nodes × outputs.
    rows: Array
    weight: Array
    sets: Sets = NO_SETS
    in_float32: bool = False  # Whether a value is rounded to float32 before it is compared.
    impurity: Array | None = None
    gain: Array | None = None  # A booster gives this instead, and values for its leaves alone.
    only_leaves: bool = False  # Whether splits have no gains, weights or rows either.
    scale: Array | float = 1.0
    output: Array | int = 0


@dataclass(frozen=True)
class Coding:
    """A column of categories, and the library's code for each of its labels."""

    column: Column
    codes: Array
    blank_codes: tuple[int, ...] = ()  # Of its categories that kigi reads as blanks: "" and None.
    null_code: int | None = None  # Of None, where training met no other blank. Blanks follow it.


def bits_of(words: Array) -> Array:
    """The members of a set kept as 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits.view(bool))


def sets_of(nodes: Array, words: Array) -> Sets:
    """From a row of 32-bit words for each node."""
    rows, codes = np.divmod(bits_of(words.ravel()), 32 * words.shape[1])
    return Sets(nodes, nodes[rows], codes)


def counting(counts: Array) -> Array:
    """0, 1, … up to each count in turn."""
    return np.arange(counts.sum()) - starts_of(counts).repeat(counts)


def forest_of(source: ForeignTrees, codings: Mapping[int, Coding]) -> Forest:
    """Breadth first. Nodes that pruning cut off are never reached."""
    order, sizes, levels = _breadth_first(source)
    roots, size = starts_of(sizes), len(order)
    inner = np.flatnonzero(source.left.take(order) >= 0)
    splits, owners = order.take(inner), np.arange(len(sizes)).repeat(sizes // 2)
    lefts = 2 * np.arange(len(inner)) + owners + 1

    def at_splits(values: Array, name: str, at_leaves: int) -> Array:
        spread: Array = np.full(size, at_leaves, ARRAY_TYPES[name])
        spread[inner] = values
        return spread

    feature, threshold = source.feature.take(splits), source.threshold.take(splits)
    require(((feature >= 0) & (feature < MAX_COLUMNS)).all(), "unknown column")
    threshold = float32_bound(threshold) if source.in_float32 else threshold
    missing = np.where(source.blank_left.take(order), np.uint8(LEFT), np.uint8(RIGHT))
    arrays = {
        "feature": at_splits(feature, "feature", LEAF),
        "left": at_splits(lefts - roots.take(owners), "left", LEAF),
        "threshold": at_splits(threshold, "threshold", 0),
        "missing": missing,
        "unseen": missing.copy(),
        "chained": np.zeros(size, bool),
        "rows": source.rows.take(order),
        "weight": source.weight.take(order).astype(np.float64, copy=False),
        "impurity": np.zeros(size) if source.impurity is None else source.impurity.take(order),
        "value": source.value.take(order, axis=0).astype(np.float64, copy=False),
    }
    if source.gain is not None or source.only_leaves:
        gain = None if source.gain is None else source.gain.take(splits)
        _fill_in_splits(arrays, inner, lefts, gain, levels)
    if source.only_leaves:
        arrays["rows"] = arrays["weight"].round().astype(np.int64)
    labels = _labels(arrays, source, codings, order) if codings else np.empty(0, np.int64)
    return Forest.of_nodes(arrays, np.append(roots, size), labels, source.scale, source.output)


def _breadth_first(source: ForeignTrees) -> tuple[Array, Array, Array]:
    """The nodes in kigi's order, how many each tree has, and the depth of each split."""
    roots, size = starts_of(source.sizes), len(source.left)
    splits, limit = source.left >= 0, source.sizes.repeat(source.sizes)
    is_inside = (source.left < limit) & (source.right >= 0) & (source.right < limit)
    require((source.sizes > 0).all() and (is_inside | ~splits).all(), "nodes do not form a tree")
    children, start = np.empty((size, 2), np.int64), roots.repeat(source.sizes)
    children[:, 0], children[:, 1] = source.left + start, source.right + start
    levels, count = [roots], len(roots)
    while len(parents := levels[-1].compress(splits.take(levels[-1]))) and count <= size:
        levels.append(children.take(parents, axis=0).ravel())
        count += len(levels[-1])
    order, is_reached = np.concatenate(levels), np.zeros(size, bool)
    is_reached[order] = True
    require(np.count_nonzero(is_reached) == count, "nodes do not form a tree")
    trees = np.arange(len(roots), dtype=np.min_scalar_type(len(roots)))  # Small ones sort faster.
    owners = trees.repeat(source.sizes).take(order)
    by_tree = owners.argsort(kind="stable")
    order, depths = order.take(by_tree), np.arange(len(levels)).repeat(list(map(len, levels)))
    return order, np.bincount(owners), depths.take(by_tree.compress(splits.take(order)))


def _fill_in_splits(
    arrays: dict[str, Array], inner: Array, lefts: Array, gain: Array | None, levels: Array
) -> None:
    """Give each split its children's mean value, and impurities that fall by the gains.

    With no gains, it gets its children's weight too, and gains the squared error between them.
    """
    weight, value, cost = arrays["weight"], arrays["value"], np.zeros(len(arrays["weight"]))
    by_level = np.split(levels.argsort(), np.bincount(levels).cumsum()[:-1])
    for own in reversed(by_level):
        nodes, left = inner[own], lefts[own]
        total = weight[left] + weight[left + 1]
        share = np.where(total > 0, weight[left] / total, 0.5)[:, np.newaxis]
        value[nodes] = share * value[left] + (1 - share) * value[left + 1]
        if gain is None:
            variance = share * (1 - share) * (value[left] - value[left + 1]) ** 2
            weight[nodes], gained = total, total * variance.sum(axis=1)
        else:
            gained = gain[own]
        cost[nodes] = cost[left] + cost[left + 1] + gained
    arrays["impurity"] = np.where(weight > 0, cost / weight, 0)


def _labels(
    arrays: dict[str, Array], source: ForeignTrees, codings: Mapping[int, Coding], order: Array
) -> Array:
    """The labels that go left at the splits of categories, as `Forest.of_nodes` takes them."""
    place = np.full(len(source.left), -1)
    place[order] = np.arange(len(order))
    has_set, reached = np.isin(order, source.sets.nodes), place[source.sets.owners] >= 0
    owners, codes = place[source.sets.owners[reached]], source.sets.codes[reached]
    nodes = _by_column(arrays["feature"], codings)
    keys = [
        _label_keys(arrays, codings[index], nodes[index], has_set, owners[own], codes[own])
        for index, own in _by_column(arrays["feature"][owners], codings).items()
        if len(nodes[index])
    ]
    return np.sort(np.concatenate([np.empty(0, np.int64), *keys]))


def _by_column(features: Array, codings: Mapping[int, Coding]) -> dict[int, Array]:
    order = features.argsort()
    spans = features[order].searchsorted([(index, index + 1) for index in codings]).tolist()
    return {index: order[start:stop] for index, (start, stop) in zip(codings, spans, strict=True)}


def _label_keys(
    arrays: dict[str, Array], coding: Coding, nodes: Array, has_set: Array, owners: Array,
    codes: Array,
) -> Array:  # fmt: skip
    """Each label that goes left, with its node in the high 32 bits.

    `nodes` are all the splits of one column, and `owners` and `codes` what their sets hold.
    """
    if len(ordered := nodes[~has_set[nodes]]):  # These are split as numbers, by their codes.
        require(not coding.column.bare_codes, "a column is split as a number and as categories")
        known = np.arange(max([coding.codes.max(initial=0), *coding.blank_codes]) + 1)
        counts = known.searchsorted(arrays["threshold"][ordered], "right")
        owners = np.append(owners, ordered.repeat(counts))
        codes = np.append(codes, counting(counts))
    for code in sorted(coding.blank_codes, key=lambda code: code != coding.null_code):
        sides = np.where(np.isin(nodes, owners[codes == code]), LEFT, RIGHT)
        if code == coding.null_code:
            arrays["missing"][nodes] = sides
        elif (sides != arrays["missing"][nodes]).any():
            raise InputError("convert.empty_label", column=coding.column.name)
    arrays["threshold"][nodes] = 0
    if coding.column.bare_codes:
        arrays["unseen"][nodes] = RIGHT
    by_code = coding.codes.argsort()
    found = coding.codes.searchsorted(codes, sorter=by_code)
    is_known = (np.append(coding.codes[by_code], -1)[found] == codes) & (codes >= 0)
    return owners[is_known] << 32 | by_code[found[is_known]]
