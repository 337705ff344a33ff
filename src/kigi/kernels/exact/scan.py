"""Find a column's best split in one node: arrange its cells, sweep them, take the best cut.

Numbers are already in order, with blanks last; a second arrangement puts the blanks first.
Labels are arranged by their targets. So one sweep for each criterion serves every kind of split.
"""

from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.arrange import (
    NodeColumn,
    arrange_labels,
    open_node,
    part_labels,
    put_blanks_first,
    read_column,
)
from kigi.kernels.exact.cross_fit import (
    FoldInputs,
    held_out_share_of_branches,
    held_out_share_of_sets,
)
from kigi.kernels.exact.gains import (
    ABSOLUTE_ERROR,
    ENTROPY,
    GINI,
    NO_CUT,
    SEVERAL_TARGETS,
    sweep_absolute_error,
    sweep_entropy,
    sweep_gini,
    sweep_squared_error,
    sweep_targets,
    weight_of,
)
from kigi.kernels.exact.pooling import rows_in
from kigi.kernels.exact.sort import BLANK_RANK, RANK_SHIFT, ROW_MASK, copy_cells
from kigi.kernels.exact.state import BLANKS_FIRST, SORTED, TIE, CartGrowth, CartScratch
from kigi.kernels.runtime.jit import apart, deferred, inlined, kernel, subkernel
from kigi.kernels.runtime.reference import by_reference

# How a scan goes. The first only arranges a column that is already chosen, or finds one sweep.
# The grower wants only the winner, and may pass over a column that cannot be it.
BLANKS_LAST_ONLY, BLANKS_EITHER_SIDE, FOR_THE_WINNER = 1, 2, 3


@deferred
def _keep_median_cut(weight: Array, cells: Array, gains: Array) -> None:
    """Leave the cut just above the median, or just below if that is the top, and "is missing"."""
    remaining = 0.0
    for cell in cells:
        if cell >> RANK_SHIFT != BLANK_RANK:
            remaining += weight_of(weight, cell & ROW_MASK)
    half, kept, passed = remaining / 2 * (1 + 1e-12), -1, False
    for k in range(len(gains)):
        if cells[k] >> RANK_SHIFT == BLANK_RANK or cells[k + 1] >> RANK_SHIFT == BLANK_RANK:
            continue
        remaining -= weight_of(weight, cells[k] & ROW_MASK)
        if passed:
            gains[k] = NO_CUT
        elif gains[k] != NO_CUT:
            if kept >= 0:
                gains[kept] = NO_CUT
            kept, passed = k, remaining <= half


@inlined
def _sweep(
    growth: CartGrowth,
    node: int,
    column: NodeColumn,
    cells: Array,
    floor: float,
    scratch: CartScratch,
    gains: Array,
) -> float:
    """Fill in the gains, and return the largest. Those below `floor` may be left out."""
    here, targets, value = growth.nodes[node], column.targets, column.value
    if targets.criterion == ABSOLUTE_ERROR:
        rows = growth.cells[-1, here.start : here.stop]
        sweep_absolute_error(targets, cells, rows, value[0], scratch.links, gains)
    elif targets.criterion == ENTROPY:
        sweep_entropy(targets, cells, here.weight, value, scratch.counts, gains)
    elif targets.criterion == SEVERAL_TARGETS:
        sweep_targets(targets, cells, here.weight, value, gains)
    elif len(value) > 2:
        return sweep_gini(targets, cells, here.weight, value, scratch.counts, gains)
    else:  # With two classes, Gini is twice the variance of a 0/1 target.
        scale = 2.0 if growth.targets.criterion == GINI else 1.0
        return sweep_squared_error(targets, cells, here.weight, value[-1], scale, floor, gains)
    return _largest(gains)


@subkernel
def _largest(gains: Array) -> float:
    """Floats that are not negative order as their bits do, and integer maxima vectorise."""
    best = np.float64(NO_CUT).view(np.int64)
    for k in range(len(gains)):
        best = max(best, np.float64(gains[k]).view(np.int64))
    return np.int64(best).view(np.float64)


@inlined
def _forbid_small_sides(cells: Array, sizes: Array, least_rows: int, gains: Array) -> None:
    for side in range(2):
        rows = 0
        for step in range(len(gains)):
            rows += rows_in(sizes, cells[len(gains) - step if side else step :][:1])
            if rows >= least_rows:
                break
            gains[len(gains) - 1 - step if side else step] = NO_CUT


@inlined
def _score_column(
    growth: CartGrowth, node: int, feature: int, form: int, column: NodeColumn, to_beat: float,
    scratch: CartScratch, choice: Any,
) -> None:  # fmt: skip
    """Update `choice` from one arrangement. Its cut is worked out only if it passes `to_beat`."""
    here, rules, cells = growth.nodes[node], growth.rules, column.cells
    n_labels, blanks = 0, 0
    if growth.n_labels[feature]:
        n_labels, gain = arrange_labels(growth, node, column, to_beat, scratch)
        if not n_labels:
            return
        cells = scratch.arranged[: len(cells)]
        if rules.branch_per_label:
            if gain >= 0:
                first_branch = scratch.label_integers[1, scratch.label_integers[3, 0]]
                choice.score, choice.branches = gain, n_labels
                choice.cut = cells[first_branch] >> RANK_SHIFT
            return
    elif form == BLANKS_FIRST:
        blanks, cells = put_blanks_first(cells, scratch.arranged), scratch.arranged[: len(cells)]
    gains, tie = scratch.gains[: len(cells) - 1], TIE * here.weight * here.impurity
    floor = 0.0 if rules.at_median else max(to_beat - 2 * tie, 0.0)
    gain = _sweep(growth, node, column, cells, floor, scratch, gains)
    if rules.at_median or rules.min_samples_leaf > 1 or blanks:
        if rules.at_median and not n_labels:
            _keep_median_cut(column.targets.weight, cells, gains)
        _forbid_small_sides(cells, column.sizes, rules.min_samples_leaf, gains)
        if blanks:  # "Is missing" is the same split from either end.
            gains[blanks - 1] = NO_CUT
        gain = _largest(gains)
    if gain < 0 or (choice.score >= 0 and gain <= choice.score + tie):
        return
    choice.score, choice.form = gain, form
    if choice.score > to_beat:
        k, enough = 0, max(gain - tie, 0.0)
        while gains[k] < enough:
            k += 1
        choice.cut = cells[k + 1] >> RANK_SHIFT


@deferred
def _cross_fit(
    growth: CartGrowth,
    node: int,
    feature: int,
    column: NodeColumn,
    scratch: CartScratch,
    choice: Any,
) -> None:
    """Replace the score of a split on many labels by what it gains on held-out rows."""
    here, targets, sides = growth.nodes[node], growth.targets, scratch.label_integers[0]
    cells = growth.cells[min(feature, len(growth.cells) - 2), here.start : here.stop]
    inputs = FoldInputs(
        growth.cross_fitting, targets.weight, targets.class_of, targets.quantity,
        targets.criterion, growth.values[node], targets.quantities, targets.factors,
        scratch.fold_sums,
    )  # fmt: skip
    if growth.rules.branch_per_label:
        share = held_out_share_of_branches(inputs, cells)
    else:
        arranged = scratch.arranged[: len(column.cells)]
        part_labels(arranged, column.targets.weight, here.weight, choice, sides)
        share = held_out_share_of_sets(inputs, cells, sides)
    # It loses a tie, to another column or to making no split.
    choice.score = choice.score * share - 2 * TIE * here.weight * here.impurity


@apart
def scan_node(
    growth: CartGrowth, node: int, columns: Array, mode: int, scratch: CartScratch, choices: Array
) -> float:
    """Write the best split of each of `columns` into `choices`, and return the best score.

    Unless it scans FOR_THE_WINNER, the last arrangement and its gains are left in `scratch`.
    """
    here, best = growth.nodes[node], NO_CUT
    perfect = here.weight * here.impurity * (1 - TIE / 2)
    width = open_node(growth, node, scratch)
    # Cross-fitting is dear, so its columns wait for a second pass, when there is more to beat.
    for step in range(len(columns) * (2 if len(growth.cross_fitting.fold) else 1)):
        is_cross_fitted = step >= len(columns)
        position = step - len(columns) * is_cross_fitted
        feature, choice = columns[position], choices[position]
        if growth.cross_fitting.columns[feature] != is_cross_fitted:
            continue
        choice.score, choice.cut, choice.form, choice.branches = NO_CUT, -1, SORTED, 2
        to_beat = best if mode == FOR_THE_WINNER else NO_CUT
        if to_beat >= perfect or (here.chained and feature != here.feature):
            continue
        column = read_column(growth, node, feature, width, scratch)
        if not len(column.cells):
            continue
        if mode != FOR_THE_WINNER:
            choice.n_pooled = len(column.cells) * column.is_pooled
            copy_cells(column.cells, scratch.arranged)
        has_blanks = column.cells[-1] >> RANK_SHIFT == BLANK_RANK and not growth.n_labels[feature]
        for form in range(1 + (has_blanks and mode != BLANKS_LAST_ONLY)):
            _score_column(growth, node, feature, form, column, to_beat, scratch, choice)
        if is_cross_fitted and choice.cut < 0:
            choice.score = NO_CUT
        elif is_cross_fitted and mode != BLANKS_LAST_ONLY and not here.chained:
            _cross_fit(growth, node, feature, column, scratch, choice)
        best = max(best, choice.score)
    return best


@kernel
def scan_columns(
    growth: CartGrowth, node: int, columns: Array, mode: int, scratch: CartScratch, choices: Array
) -> None:
    """`scan_node`, for Python."""
    scan_node(by_reference(growth), node, columns, mode, by_reference(scratch), choices)
