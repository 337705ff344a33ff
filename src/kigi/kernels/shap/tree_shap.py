"""Path-dependent TreeSHAP as an integral, for a block of rows at a time.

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
# One split of the path in hand. The root is at level 1, below one that sends everything left.
# `earlier` is the last level that a split of the same column led to, or 0, and `side` counts the
# children that have been entered. `unknown`, like `known`, is of the column that led here.
LEVEL = np.dtype(
    [(name, np.int64) for name in ("node", "feature", "earlier", "side")]
    + [(name, np.float64) for name in ("share", "unknown")]
)
_LABELS_PER_ROW = 8  # Up to here, marking a split's labels is quicker than searching them.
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
    """What is known of the path in hand. From `cells` on, an entry is a float for each row."""

    levels: Array
    last_level: Array  # By column: the deepest level that a split of it led to, or 0.
    by_code: Array  # How much of each label goes left, then of a missing one. Zeros between uses.
    cells: Array  # By column.
    known: Array  # By level.
    lefts: Array  # By level: how much of the row goes left.
    chances: Array  # By level and point, times the point's weight.
    goes_left: Array  # By level and point.
    rates: Array  # By level and point: chance * d(goes left)/dt.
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
def _route(layout: ShapLayout, path: PathState, level: int, count: int) -> None:
    """Work out how much of each row goes left at a level's split."""
    splits, split, rows = layout.splits, path.levels[level], path.cells.shape[1]
    node, feature, share = split.node, split.feature, split.share
    if_missing = (splits.missing[node] == LEFT) + (splits.missing[node] == BOTH) * share
    unseen, threshold = layout.unseen_codes[feature], splits.threshold[node]
    if unseen < 0:
        for row in range(0, count, WIDTH):
            value = load(path.cells, feature * rows + row)
            left = where(value > threshold, 0.0, where(value == value, 1.0, broadcast(if_missing)))
            store(path.lefts, level * rows + row, left)
        return
    codes = splits.label_codes[splits.label_offsets[node] : splits.label_offsets[node + 1]]
    if len(codes) > _LABELS_PER_ROW * count:
        for i in range(count):
            side = side_of(splits, node, path.cells[feature, i], unseen)
            path.lefts[level, i] = (side == LEFT) + (side == BOTH) * share
        return
    by_code = path.by_code
    for code in codes:
        by_code[code] = 1.0
    by_code[unseen] = (splits.unseen[node] == LEFT) + (splits.unseen[node] == BOTH) * share
    by_code[unseen + 1] = if_missing
    for i in range(count):
        value = path.cells[feature, i]
        path.lefts[level, i] = by_code[np.uint64(int64(value if value <= unseen else unseen + 1.0))]
    for code in codes:
        by_code[code] = 0.0
    by_code[unseen] = by_code[unseen + 1] = 0.0


@inlined
def _enter(
    path: PathState, level: int, points: Array, count: int, pairs: PairEntries | None
) -> None:
    """Work out the chances of reaching a level's split, and of going left there."""
    split, above, rows = path.levels[level], path.levels[level - 1], path.cells.shape[1]
    # What went left above, or what did not: `flip + sign * left` is either, with no branch.
    flip, sign, span = above.side - 1.0, 3.0 - 2 * above.side, len(points) * rows
    split.unknown = path.levels[above.earlier].unknown * (flip + sign * above.share)
    earlier, earlier_above, share = split.earlier, above.earlier, split.share
    unknown, arriving = path.levels[earlier].unknown, split.unknown
    for row in range(0, count, WIDTH):
        went = flip + sign * load(path.lefts, (level - 1) * rows + row)
        arrived = load(path.known, earlier_above * rows + row) * went
        store(path.known, level * rows + row, arrived)
        known = load(path.known, earlier * rows + row)
        surprise = load(path.lefts, level * rows + row) - share
        for q in range(len(points)):
            at, t = level * span + q * rows + row, points[q]
            chance = load(path.chances, at - span) * (flip + sign * load(path.goes_left, at - span))
            shift, derivative = surprise, surprise
            if earlier:  # Otherwise the factor is 1.
                inverse = 1.0 / (t * known + ((1 - t) * unknown + _TINY))
                shift = surprise * (known * inverse)
                derivative = shift * (unknown * inverse)
            store(path.chances, at, chance)
            store(path.goes_left, at, share + t * shift)
            store(path.rates, at, chance * derivative)
            if pairs is not None:
                factor = t * arrived + ((1 - t) * arriving + _TINY)
                store(path.slopes, at, (arrived - arriving) / factor)


@inlined
def _child(layout: ShapLayout, node: int, at: int, means: Array, zeros: Array) -> tuple[Any, Any]:
    """A child's means for one output, as a number plus an array: a leaf has only the number."""
    if layout.splits.feature[node] == LEAF:
        return layout.values[at], zeros
    return 0.0, means if layout.matter[at] else zeros


@inlined
def _leave(
    layout: ShapLayout, tree: Any, path: PathState, level: int, k: int, phi_at: int, count: int,
    pairs: PairEntries | None,
) -> None:  # fmt: skip
    """Credit a level's split for one output, and hand its means to the level above."""
    rows, width, n_points = path.cells.shape[1], tree.width, tree.points
    child, span = layout.splits.left[path.levels[level].node], n_points * rows
    own, first = tree.values_at + (child - tree.root) * width + k, 2 * level * width + k
    left, lefts = _child(layout, child, own, path.means[first * n_points :], path.zeros)
    second = path.means[(first + width) * n_points :]
    right, rights = _child(layout, child + 1, own + width, second, path.zeros)
    means_at = (first + (path.levels[level - 1].side - 3) * width) * span
    for row in range(0, count, WIDTH):
        credit = load(path.phi, phi_at * rows + row)
        for q in range(n_points):
            at = q * rows + row
            right_mean = right + load(rights, at)
            gap = left + load(lefts, at) - right_mean
            mean = right_mean + load(path.goes_left, level * span + at) * gap
            store(path.means, means_at + at, mean)
            term = load(path.rates, level * span + at) * gap
            credit = credit + term
            if pairs is not None:
                store(path.slopes, at, term)
        store(path.phi, phi_at * rows + row, credit)


@inlined
def _credit_pairs(
    path: PathState, pairs: PairEntries, level: int, n_points: int, output: int, n_outputs: int,
    count: int,
) -> None:  # fmt: skip
    """Credit the term that `_leave` left to its column's pair with each column above."""
    entries, rows = pairs.entries[pairs.groups[path.levels[level].feature]], path.cells.shape[1]
    for above in range(2, level + 1):
        feature = path.levels[above - 1].feature
        entry = int64(entries[pairs.groups[feature]])
        if entry < 0 or path.last_level[feature] != above:
            continue
        for row in range(0, count, WIDTH):
            phi_at = (entry * n_outputs + output) * rows + row
            credit = load(path.phi, phi_at)
            for q in range(n_points):
                slope = load(path.slopes, (above * n_points + q) * rows + row)
                credit = credit + load(path.slopes, q * rows + row) * slope
            store(path.phi, phi_at, credit)


@subkernel
def _visit(
    layout: ShapLayout, tree: Any, path: PathState, count: int, n_outputs: int,
    pairs: PairEntries | None,
) -> None:  # fmt: skip
    """Go down to every split of one tree, and up again."""
    splits, points = layout.splits, layout.points[tree.points_at :][: tree.points]
    level, node = int64(0), int64(tree.root)
    while True:
        if node >= 0 and splits.feature[node] != LEAF:
            level += 1
            split, feature = path.levels[level], splits.feature[node]
            split.node, split.feature, split.side = node, feature, 0
            split.share, split.earlier = left_share(splits, node), path.last_level[feature]
            path.last_level[feature] = level + 1
            _route(layout, path, level, count)
            _enter(path, level, points, count, pairs)
        if level == 0:
            return
        split = path.levels[level]
        if split.side < 2:
            node = splits.left[split.node] + split.side
            split.side += 1
            continue
        own = tree.values_at + (split.node - tree.root) * tree.width
        for k in range(tree.width):
            if layout.matter[own + k]:
                output = tree.output + k
                phi_at = split.feature * n_outputs + output
                _leave(layout, tree, path, level, k, phi_at, count, pairs)
                if pairs is not None:
                    _credit_pairs(path, pairs, level, tree.points, output, n_outputs, count)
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
    n_entries, rows, top = len(path.phi) // n_outputs, path.cells.shape[1], path.levels[0]
    top.unknown, top.share, top.side = 1.0, 1.0, 1
    for start in range(0, n_rows, rows):
        count = min(rows, n_rows - start)
        for i in range(count):
            path.known[0, i] = path.lefts[0, i] = 1.0
            for column in range(len(columns)):
                at = np.uint64((start + i) * row_step + columns[column] * column_step)
                path.cells[column, i] = cells[at]
        for t in range(len(trees)):
            tree = trees[t]
            for q in range(tree.points):
                for row in range(q * rows, q * rows + count, WIDTH):
                    store(path.goes_left, row, broadcast(1.0))
                    store(path.chances, row, broadcast(layout.weights[tree.points_at + q]))
            _visit(layout, tree, path, count, n_outputs, pairs)
        for entry in range(n_entries):
            column = columns[entry] if entry < len(columns) else n_columns - n_entries + entry
            for k in range(n_outputs):
                for i in range(count):
                    shap[start + i, column, k] += path.phi[entry * n_outputs + k, i]
                    path.phi[entry * n_outputs + k, i] = 0
