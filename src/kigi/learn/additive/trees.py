"""A term as one balanced tree, which every engine and every export can read."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF, LEFT, RIGHT
from kigi.model.terms import Axis, Term
from kigi.model.tree import Tree
from kigi.table.schema import Schema


def tree_of(term: Term, rows: Array, weights: Array, schema: Schema) -> Tree:
    """`rows` and `weights` are the training rows' in each entry."""
    shape = len(term.points), -1  # A single column is a grid of one cell across.
    points = term.points.reshape(*shape, term.points.shape[-1])
    places = [_places(own, points.swapaxes(0, k), schema) for k, own in enumerate(term.axes)]
    places += [np.zeros(1, np.intp)] * (2 - len(places))
    firsts = [np.unique(own, return_index=True)[1] for own in places]
    cells = points[np.ix_(*firsts)]
    boxes, sides = _halved(len(firsts[0]), len(firsts[1]))

    def totals(amounts: Array) -> Array:
        """Of each node, from those of each entry."""
        sums = np.zeros((len(cells) + 1, cells.shape[1] + 1, *amounts.shape[2:]), amounts.dtype)
        np.add.at(sums, np.ix_(places[0] + 1, places[1] + 1), amounts)
        sums, (top, bottom, left, right) = sums.cumsum(axis=0).cumsum(axis=1), boxes.T
        return sums[bottom, right] - sums[top, right] - (sums[bottom, left] - sums[top, left])

    counts, weights = totals(rows.reshape(shape)), weights.reshape(*shape, 1)
    sizes = totals(weights).clip(0) * (counts > 0)[:, np.newaxis]
    means = np.divide(
        totals(weights * points), sizes, cells[boxes[:, 0], boxes[:, 2]], where=sizes > 0
    )
    squares = np.divide(totals(weights * points**2), sizes, means**2, where=sizes > 0)
    inner, is_leaf = np.flatnonzero(sides >= 0), sides < 0
    impurity = (squares - means**2).sum(axis=1).clip(0) * ~is_leaf
    means[is_leaf] = cells[boxes[is_leaf, 0], boxes[is_leaf, 2]]
    feature, left = np.full((2, len(boxes)), LEAF)
    left[inner] = 1 + 2 * np.arange(len(inner))
    threshold, (missing, unseen) = np.zeros(len(boxes)), np.full((2, len(boxes)), RIGHT)
    labels = [np.empty(0, np.intp)] * len(boxes)
    for side, axis in enumerate(term.axes):
        nodes = np.flatnonzero(sides == side)
        starts, stops = boxes[left[nodes], 2 * side : 2 * side + 2].T
        feature[nodes] = axis.feature
        if not schema.columns[axis.feature].is_category:
            threshold[nodes] = np.append(axis.edges, np.inf)[stops - 1]
            continue
        for node, start, stop in zip(nodes, starts, stops, strict=True):
            goes_left = (start <= places[side]) & (places[side] < stop)
            labels[node] = np.flatnonzero(goes_left[:-2])
            unseen[node], missing[node] = np.where(goes_left[-2:], LEFT, RIGHT)
    return Tree(
        feature, left, threshold, missing, unseen, np.zeros(len(boxes), bool), counts, sizes[:, 0],
        impurity, means, np.cumsum([0, *map(len, labels)]), np.concatenate(labels),
    )  # fmt: skip


def _places(axis: Axis, points: Array, schema: Schema) -> Array:
    """Each entry's place in the order that the tree halves. Labels with equal points share one."""
    if not schema.columns[axis.feature].is_category:
        return np.arange(len(points))
    return np.unique(points.reshape(len(points), -1), axis=0, return_inverse=True)[1].ravel()


def _halved(height: int, width: int) -> tuple[Array, Array]:
    """Level by level, each node's top, bottom, left and right, and the axis that it splits."""
    boxes, sides = [(0, height, 0, width)], []
    for top, bottom, left, right in boxes:
        across, down = (top + bottom) // 2, (left + right) // 2
        sides.append(0 if across > top else 1 if down > left else -1)
        if across > top:
            boxes += [(top, across, left, right), (across, bottom, left, right)]
        elif down > left:
            boxes += [(top, bottom, left, down), (top, bottom, down, right)]
    return np.array(boxes), np.array(sides)


def lone_leaf(like: Tree, n_outputs: int) -> Tree:
    """For a model without terms: a tree that adds nothing, and holds the rows of `like`."""
    sides, zero = np.full(1, LEFT), np.zeros(1)
    return Tree(
        np.full(1, LEAF), np.full(1, LEAF), zero, sides, sides, zero, like.rows[:1],
        like.weight[:1], zero, np.zeros((1, n_outputs)), np.zeros(2), np.empty(0),
    )  # fmt: skip
