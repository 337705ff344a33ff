"""Path-dependent TreeSHAP as an integral, for `ROWS` rows at a time.

Let each column be revealed with probability t. A row follows a split on a revealed column, and is
otherwise shared out as the training weight was. A Shapley value is the integral, over t from 0 to
1, of the derivative of the tree's mean by that column's own t.

On the way to a node, let `known` be the share of the row that passed the earlier splits of the
node's column, and `unknown` the share of the training weight that did. Then

    factor = t * known + (1 - t) * unknown
    goes left = share + (t * known / factor) * (row goes left - share)
    mean = right mean + goes left * (left mean - right mean)

and the node adds `chance of reaching it * (left mean - right mean) * d(goes left)/dt` to its
column's derivative. Chances are carried down the tree and means back up. Multiplied by
`d(log factor)/dt` of a column above, the same term is the second derivative for that pair.

The integrand is a polynomial, which Gauss-Legendre points integrate exactly. Every chance lies in
[0, 1], so depth costs no accuracy.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, Splits, left_share, side_of
from kigi.kernels.runtime.jit import inlined, int64, kernel, subkernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store, where

# A node's values are the `width` from `values[values_at + (node - root) * width]`.
SHAP_TREE = np.dtype(
    [(name, np.int64) for name in ("root", "values_at", "width", "output", "points_at", "points")]
)
# One split of the path in hand. `earlier` is the last level that a split of the same column led
# to, or 0, and `side` is the next child to enter. `unknown` is of the column that led here.
LEVEL = np.dtype(
    [(name, np.int64) for name in ("node", "feature", "earlier", "side")]
    + [(name, np.float64) for name in ("share", "unknown")]
)
ROWS = 8 * WIDTH
_TINY = 1e-300  # Where a factor is 0 so is all that its inverse multiplies; this spares a test.


class ShapLayout(NamedTuple):
    splits: Splits  # A split's feature is a position in `columns` and `unseen_codes`.
    columns: Array
    unseen_codes: Array
    values: Array
    matter: Array  # For each value: whether some leaf at or below its node has one that is not 0.
    points: Array  # Each tree's Gauss points, end to end.
    weights: Array


class PairEntries(NamedTuple):
    groups: Array  # For each of the layout's columns.
    entries: Array  # Groups × groups: the pair's place in `phi`, after the columns, or -1.


class PathState(NamedTuple):
    """What is known of the path in hand. All but the first two hold `ROWS` floats an entry."""

    levels: Array
    last_level: Array  # By column: the deepest level that a split of it led to, or 0.
    cells: Array  # By column.
    known: Array  # By level.
    surprises: Array  # By level: row goes left - share.
    chances: Array  # By level and point, times the point's weight.
    zeros: Array  # By point.
    means: Array  # By level, side, output and point.
    slopes: Array  # By level and point: d(log factor)/dt. At level 0, the node's term.
    phi: Array  # By column that the model splits, or pair, and by output.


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
def _route(layout: ShapLayout, path: PathState, level: int, node: int, count: int) -> None:
    """Begin a split: see which way each row goes."""
    splits, split = layout.splits, path.levels[level]
    feature, share = splits.feature[node], left_share(splits, node)
    split.node, split.feature, split.share, split.side = node, feature, share, 0
    split.earlier, path.last_level[feature] = path.last_level[feature], level + 1
    if layout.unseen_codes[feature] >= 0:
        for i in range(count):
            side = side_of(splits, node, path.cells[feature, i], layout.unseen_codes[feature])
            path.surprises[level, i] = (side == LEFT) + (side == BOTH) * share - share
        return
    missing, threshold = splits.missing[node], splits.threshold[node]
    if_missing = broadcast((missing == LEFT) + (missing == BOTH) * share - share)
    for row in range(0, count, WIDTH):
        value = load(path.cells, feature * ROWS + row)
        surprise = where(value > threshold, -share, where(value == value, 1 - share, if_missing))
        store(path.surprises, level * ROWS + row, surprise)


@inlined
def _revealed(earlier: int, t: float, known: Any, unknown: float) -> tuple[Any, Any]:
    """The chance that a node's column is revealed, given that it is reached, and its derivative."""
    if earlier == 0:
        return broadcast(t), broadcast(1.0)
    inverse = 1.0 / (t * known + ((1 - t) * unknown + _TINY))
    return t * (known * inverse), (known * inverse) * (unknown * inverse)


@inlined
def _enter(
    path: PathState, level: int, side: int, points: Array, count: int, pairs: PairEntries | None
) -> None:
    """Work out the chances of reaching one child of a level's split."""
    split, span = path.levels[level], len(points) * ROWS
    earlier, share, sign = split.earlier, 1 - split.share if side else split.share, 1.0 - 2 * side
    unknown = path.levels[earlier].unknown
    path.levels[level + 1].unknown = unknown * share
    for row in range(0, count, WIDTH):
        surprise = sign * load(path.surprises, level * ROWS + row)
        known = load(path.known, earlier * ROWS + row)
        passed = known * (share + surprise)
        store(path.known, (level + 1) * ROWS + row, passed)
        for q in range(len(points)):
            at, t = level * span + q * ROWS + row, points[q]
            goes = share + _revealed(earlier, t, known, unknown)[0] * surprise
            store(path.chances, at + span, load(path.chances, at) * goes)
            if pairs is not None:
                factor = t * passed + ((1 - t) * unknown * share + _TINY)
                store(path.slopes, at + span, (passed - unknown * share) / factor)


@inlined
def _child(layout: ShapLayout, node: int, at: int, means: Array, zeros: Array) -> tuple[Any, Any]:
    """A child's means for one output, as a number plus an array: a leaf has only the number."""
    if layout.splits.feature[node] == LEAF:
        return layout.values[at], zeros
    return 0.0, means if layout.matter[at] else zeros


@inlined
def _leave(
    layout: ShapLayout, tree: Any, path: PathState, level: int, k: int, phi_at: int, points: Array,
    count: int, pairs: PairEntries | None,
) -> None:  # fmt: skip
    """Credit a level's split for one output, and hand its means to the level above."""
    split, width = path.levels[level], tree.width
    earlier, share, child = split.earlier, split.share, layout.splits.left[split.node]
    own, first = tree.values_at + (child - tree.root) * width + k, (2 * level + 2) * width + k
    left, lefts = _child(layout, child, own, path.means[first * len(points) :], path.zeros)
    second = path.means[(first + width) * len(points) :]
    right, rights = _child(layout, child + 1, own + width, second, path.zeros)
    side = path.levels[level - 1].side - 1 if level else 0
    span, unknown = len(points) * ROWS, path.levels[earlier].unknown
    means_at = ((2 * level + side) * width + k) * span
    for row in range(0, count, WIDTH):
        surprise = load(path.surprises, level * ROWS + row)
        known, credit = load(path.known, earlier * ROWS + row), broadcast(0.0)
        for q in range(len(points)):
            at = q * ROWS + row
            revealed, derivative = _revealed(earlier, points[q], known, unknown)
            right_mean = right + load(rights, at)
            gap = left + load(lefts, at) - right_mean
            store(path.means, means_at + at, right_mean + (share + revealed * surprise) * gap)
            term = load(path.chances, level * span + at) * derivative * gap
            credit = credit + term
            if pairs is not None:
                store(path.slopes, at, term * surprise)
        at = phi_at * ROWS + row
        store(path.phi, at, load(path.phi, at) + credit * surprise)


@inlined
def _credit_pairs(
    path: PathState, pairs: PairEntries, level: int, n_points: int, output: int, n_outputs: int,
    count: int,
) -> None:  # fmt: skip
    """Credit the term that `_leave` left to its column's pair with each column above."""
    entries = pairs.entries[pairs.groups[path.levels[level].feature]]
    for above in range(1, level + 1):
        feature = path.levels[above - 1].feature
        entry = int64(entries[pairs.groups[feature]])
        if entry < 0 or path.last_level[feature] != above:
            continue
        for row in range(0, count, WIDTH):
            phi_at = (entry * n_outputs + output) * ROWS + row
            credit = load(path.phi, phi_at)
            for q in range(n_points):
                slope = load(path.slopes, (above * n_points + q) * ROWS + row)
                credit = credit + load(path.slopes, q * ROWS + row) * slope
            store(path.phi, phi_at, credit)


@subkernel
def _visit(
    layout: ShapLayout, tree: Any, path: PathState, count: int, n_outputs: int,
    pairs: PairEntries | None,
) -> None:  # fmt: skip
    """Go down to every split of one tree, and up again."""
    splits, points = layout.splits, layout.points[tree.points_at :][: tree.points]
    level, node = int64(-1), int64(tree.root)
    while True:
        if node >= 0 and splits.feature[node] != LEAF:
            if level >= 0:
                _enter(path, level, path.levels[level].side - 1, points, count, pairs)
            level += 1
            _route(layout, path, level, node, count)
        if level < 0:
            return
        split = path.levels[level]
        if split.side < 2:
            node = splits.left[split.node] + split.side
            split.side += 1
            continue
        own = tree.values_at + (split.node - tree.root) * tree.width
        for k in range(tree.width):
            if layout.matter[own + k]:
                phi_at = split.feature * n_outputs + tree.output + k
                _leave(layout, tree, path, level, k, phi_at, points, count, pairs)
                if pairs is not None:
                    _credit_pairs(
                        path, pairs, level, tree.points, tree.output + k, n_outputs, count
                    )
        path.last_level[split.feature] = split.earlier
        level, node = level - 1, -1


@kernel
def add_shap(
    layout: ShapLayout, trees: Array, path: PathState, cells: Array, row_step: int,
    column_step: int, shap: Array, pairs: PairEntries | None,
) -> None:  # fmt: skip
    """Add the trees' SHAP values to rows × columns × outputs. `path` starts as zeros.

    With `pairs`, the last columns of `shap` get each pair's whole interaction.
    """
    columns = layout.columns
    n_rows, n_columns, n_outputs = shap.shape
    n_entries = len(path.phi) // n_outputs
    path.levels[0].unknown = 1.0
    for start in range(0, n_rows, ROWS):
        count = min(ROWS, n_rows - start)
        for i in range(count):
            path.known[0, i] = 1.0
            for column in range(len(columns)):
                at = np.uint64((start + i) * row_step + columns[column] * column_step)
                path.cells[column, i] = cells[at]
        for t in range(len(trees)):
            tree = trees[t]
            for q in range(tree.points):
                for row in range(q * ROWS, q * ROWS + count, WIDTH):
                    store(path.chances, row, broadcast(layout.weights[tree.points_at + q]))
            _visit(layout, tree, path, count, n_outputs, pairs)
        for entry in range(n_entries):
            column = columns[entry] if entry < len(columns) else n_columns - n_entries + entry
            for k in range(n_outputs):
                for i in range(count):
                    shap[start + i, column, k] += path.phi[entry * n_outputs + k, i]
                    path.phi[entry * n_outputs + k, i] = 0
