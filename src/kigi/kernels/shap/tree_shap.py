"""Path-dependent TreeSHAP as an integral, for `ROWS` rows at a time.

On the way to a leaf, let `known[j]` be the share of the row that passes all splits of column j,
and `unknown[j]` the share of the training weight that does. If each column were revealed with
probability t, the leaf would be reached with the product of

    factor[j](t) = t * known[j] + (1 - t) * unknown[j].

A Shapley value is the integral over t from 0 to 1 of the gain from revealing the column, and so

    phi[j] = sum over leaves of value * integral of product(t) * slope[j](t),
    slope[j](t) = (known[j] - unknown[j]) / factor[j](t).

The integrand is a polynomial, which Gauss-Legendre points integrate exactly. Products are carried
down the tree and their sums back up. An edge is credited with its slope, less that of the last
edge above it on the same column. Every factor lies in [0, 1], so depth costs no accuracy.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, Splits, left_share, side_of
from kigi.kernels.runtime.jit import inlined, kernel, subkernel
from kigi.kernels.runtime.lanes import WIDTH, load, store

# A node's values are the `width` from `values[values_at + (node - root) * width]`.
SHAP_TREE = np.dtype(
    [(name, np.int64) for name in ("root", "values_at", "width", "output", "points_at", "points")]
)
# One level of the path in hand. `earlier` is the last level above that was reached by a split of
# the same column, or 0, and `visited` counts the children that have been entered.
LEVEL = np.dtype(
    [*((name, np.int64) for name in ("node", "earlier", "visited")), ("unknown", np.float64)]
)
ROWS = 4 * WIDTH
_TINY = 1e-300  # Where a factor is 0 so is all that its inverse multiplies; this spares a test.


class ShapLayout(NamedTuple):
    splits: Splits  # A split's feature is a position in `columns` and `unseen_codes`.
    columns: Array
    unseen_codes: Array
    values: Array
    matter: Array  # For each value: whether some leaf at or below its node has one that is not 0.
    points: Array  # Each tree's Gauss points, end to end.
    weights: Array


class PathState(NamedTuple):
    """What is known of the path in hand. All but the first two hold `ROWS` floats an entry."""

    levels: Array
    last_level: Array  # By column: the deepest level that a split of it led to, or 0.
    known: Array  # By level.
    goes_left: Array  # By level.
    products: Array  # By level and point, times the point's weight.
    inverses: Array  # By level and point: 1 / factor.
    sums: Array  # By level, output and point: product * value, over the leaves below.
    phi: Array  # By column that the model splits, and output.


@kernel
def survey(splits: Splits, parent: Array, reach: Array, depth: Array, columns: Array) -> None:
    """For each node: its share of the weight, its depth, and the distinct columns split above it.

    Roots start as they should end, with a parent of -1.
    """
    for node in range(len(parent)):
        if splits.feature[node] != LEAF:
            above = parent[node]
            while above >= 0 and splits.feature[above] != splits.feature[node]:
                above = parent[above]
            left, share = splits.left[node], left_share(splits, node)
            reach[left], reach[left + 1] = reach[node] * share, reach[node] * (1 - share)
            for child in range(left, left + 2):
                parent[child], depth[child] = node, depth[node] + 1
                columns[child] = columns[node] + (above < 0)


@kernel
def mark_values(layout: ShapLayout, trees: Array) -> None:
    """Fill in `matter`. Most branches of a tree of many classes hold only a few of them."""
    splits, matter = layout.splits, layout.matter
    stop = len(splits.left)
    for t in range(len(trees) - 1, -1, -1):
        root, width = trees[t].root, trees[t].width
        for node in range(stop - 1, root - 1, -1):
            own = trees[t].values_at + (node - root) * width
            left = own + (splits.left[node] - node) * width
            for k in range(width):
                if splits.feature[node] == LEAF:
                    matter[own + k] = layout.values[own + k] != 0
                else:
                    matter[own + k] = matter[left + k] | matter[left + width + k]
        stop = root


@inlined
def _enter(
    path: PathState, level: int, is_left: bool, share: float, points: Array, count: int
) -> None:
    """Work out a level's factors and products from those of the levels above."""
    earlier, span = path.levels[level].earlier, len(points) * ROWS
    unknown = path.levels[earlier].unknown * (share if is_left else 1 - share)
    path.levels[level].unknown, products, inverses = unknown, path.products, path.inverses
    for row in range(0, count, WIDTH):
        goes_left = load(path.goes_left, (level - 1) * ROWS + row)
        known = load(path.known, earlier * ROWS + row) * (goes_left if is_left else 1.0 - goes_left)
        store(path.known, level * ROWS + row, known)
        for q in range(len(points)):
            at, factor = q * ROWS + row, points[q] * known + (1 - points[q]) * unknown
            change = factor * load(inverses, earlier * span + at)
            store(products, level * span + at, load(products, (level - 1) * span + at) * change)
            store(inverses, level * span + at, 1.0 / (factor + _TINY))


@inlined
def _leave(
    path: PathState, level: int, tree: Any, k: int, is_first: bool, phi_at: int, count: int
) -> None:
    """Credit the edge into a level for one output, and hand its sums to the level above."""
    earlier, span = path.levels[level].earlier, tree.points * ROWS
    inverses, sums, phi = path.inverses, path.sums, path.phi
    own, above = (level * tree.width + k) * span, ((level - 1) * tree.width + k) * span
    for row in range(0, count, WIDTH):
        gap = load(path.known, level * ROWS + row) - path.levels[level].unknown
        earlier_gap = load(path.known, earlier * ROWS + row) - path.levels[earlier].unknown
        credit = load(phi, (phi_at + k) * ROWS + row)
        for q in range(tree.points):
            at = q * ROWS + row
            below, slope = load(sums, own + at), gap * load(inverses, level * span + at)
            credit = credit + below * (slope - earlier_gap * load(inverses, earlier * span + at))
            store(sums, above + at, below if is_first else load(sums, above + at) + below)
        store(phi, (phi_at + k) * ROWS + row, credit)


@kernel
def add_shap(
    layout: ShapLayout, trees: Array, path: PathState, cells: Array, row_step: int,
    column_step: int, shap: Array,
) -> None:  # fmt: skip
    """Add the trees' SHAP values to rows × columns × outputs. `path` starts as zeros."""
    columns = layout.columns
    n_rows, _, n_outputs = shap.shape
    for start in range(0, n_rows, ROWS):
        block, count = cells[start * row_step :], min(ROWS, n_rows - start)
        for t in range(len(trees)):
            tree = trees[t]
            for q in range(tree.points):
                for i in range(ROWS):
                    path.products[q, i] = layout.weights[tree.points_at + q]
                    path.known[0, i] = path.inverses[q, i] = 1.0
            _visit(layout, tree, path, block, row_step, column_step, count, n_outputs)
        for column in range(len(columns)):
            for k in range(n_outputs):
                for i in range(count):
                    shap[start + i, columns[column], k] += path.phi[column * n_outputs + k, i]
                    path.phi[column * n_outputs + k, i] = 0


@subkernel
def _visit(
    layout: ShapLayout, tree: Any, path: PathState, cells: Array, row_step: int, column_step: int,
    count: int, n_outputs: int,
) -> None:  # fmt: skip
    """Go down and up every edge of one tree."""
    splits, points = layout.splits, layout.points[tree.points_at :][: tree.points]
    levels, span, width, level = path.levels, tree.points * ROWS, tree.width, np.int64(0)
    levels[0].node, levels[0].visited, levels[0].unknown = tree.root, 0, 1.0
    while True:
        node, visited = levels[level].node, levels[level].visited
        feature = splits.feature[node]
        if feature != LEAF and visited < 2:
            share, first = left_share(splits, node), layout.columns[feature] * column_step
            for i in range(count if visited == 0 else 0):
                value = np.float64(cells[np.uint64(first + i * row_step)])
                side = side_of(splits, node, value, layout.unseen_codes[feature])
                path.goes_left[level, i] = (side == LEFT) + (side == BOTH) * share
            levels[level].visited = visited + 1
            level += 1
            levels[level].node, levels[level].visited = splits.left[node] + visited, 0
            levels[level].earlier, path.last_level[feature] = path.last_level[feature], level
            _enter(path, level, visited == 0, share, points, count)
            continue
        if level == 0:
            return
        is_leaf, is_left = feature == LEAF, levels[level - 1].visited == 1
        feature = splits.feature[levels[level - 1].node]
        own = tree.values_at + (node - tree.root) * width
        for k in range(width):
            if layout.matter[own + k]:
                for q in range(tree.points if is_leaf else 0):
                    for at in range(q * ROWS, q * ROWS + count, WIDTH):
                        term = load(path.products, level * span + at) * layout.values[own + k]
                        store(path.sums, (level * width + k) * span + at, term)
                is_first = is_left or not layout.matter[own - width + k]
                _leave(path, level, tree, k, is_first, feature * n_outputs + tree.output, count)
        path.last_level[feature] = levels[level].earlier
        level -= 1
