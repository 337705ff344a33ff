"""Judge a split on many labels by rows that did not choose it.

With enough labels, some set of them fits any noise, so the gain on the training rows says little.
Each fold of a node's rows is therefore predicted by the split that the other folds would make, as
in Painsky and Rosset's cross-validated variable selection. Errors are squared, and a class is
one-hot, which makes them Gini's.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.gains import ABSOLUTE_ERROR, SEVERAL_TARGETS, weight_of
from kigi.kernels.exact.sort import BLANK_RANK, RANK_SHIFT, ROW_MASK, copy_cells, label_end
from kigi.kernels.runtime.jit import deferred, inlined, int64, subkernel

FOLDS = 8
# Rows of `FoldInputs.sums`. Each holds a weight, and then weight × target for each output.
_NODE, _BRANCH, _DIRECTION = 0, 1, 3
_LEADS = 4  # By fold, for one label: its rows, and how much nearer they lie to side 1.
_FITTED = _LEADS + FOLDS  # This and the next are by fold and side.
_HELD_OUT = _FITTED + 2 * FOLDS
_STEADY = _HELD_OUT + 2 * FOLDS  # The rows of labels that join one side whichever fold is out.
_ALL_STEADY = _STEADY + 2 * FOLDS  # By side.
N_SUMS = _ALL_STEADY + 2


class CrossFitting(NamedTuple):
    columns: Array  # By column: whether it has so many labels.
    fold: Array  # By row. Empty if no column has.
    least_rows: int = 3  # A label of fewer in a node is rare there.
    noise_cost: float = 1.0  # How much the variance of a branch's mean counts against it.

    def for_a_forest(self) -> "CrossFitting":
        """Averaging takes out much of that variance, so even a label of one row can help."""
        return self._replace(least_rows=1, noise_cost=0.5)


class FoldInputs(NamedTuple):
    """What cross-fitting reads, by row, and its working memory."""

    settings: CrossFitting
    weight: Array  # Empty if every weight is 1.
    class_of: Array  # The class. Empty for a quantity.
    quantity: Array
    criterion: int
    centres: Array  # The node's mean or median, of each target.
    quantities: Array  # This and the next are as in `Targets`, and read only for several.
    factors: Array
    sums: Array


@deferred
def group_rare_labels(cells: Array, spare: Array, least_rows: int) -> None:
    """Give the labels of few rows the rank of a missing value, so that no split can part them.

    They are rare in every node below too, so the sorted cells can change for good.
    """
    first = n_common = n_rare = int64(0)
    while least_rows > 1 and first < len(cells) and cells[first] >> RANK_SHIFT != BLANK_RANK:
        stop = label_end(cells, first)
        for k in range(first, stop):
            if stop - first < least_rows:
                spare[n_rare], n_rare = cells[k] | BLANK_RANK << RANK_SHIFT, n_rare + 1
            else:
                cells[n_common], n_common = cells[k], n_common + 1
        first = stop
    copy_cells(spare[:n_rare], cells[n_common:])


@inlined
def _n_parts(inputs: FoldInputs) -> int:
    return len(inputs.factors) if inputs.criterion == SEVERAL_TARGETS else int64(1)


@inlined
def _observe(inputs: FoldInputs, row: int, part: int) -> tuple[int, float]:
    """The place in a sum of one part of a row, and its target there."""
    if len(inputs.class_of):
        return 1 + int64(inputs.class_of[row]), 1.0
    if inputs.criterion == SEVERAL_TARGETS:
        return 1 + part, (inputs.quantities[row, part] - inputs.centres[part]) * inputs.factors[
            part
        ]
    error = inputs.quantity[row] - inputs.centres[0]
    # A median only minds on which side a row lies.
    return int64(1), np.sign(error) if inputs.criterion == ABSOLUTE_ERROR else error


@inlined
def _add(inputs: FoldInputs, at: int, cell: int) -> None:
    weight = weight_of(inputs.weight, cell & ROW_MASK)
    inputs.sums[at, 0] += weight
    for part in range(_n_parts(inputs)):
        output, target = _observe(inputs, cell & ROW_MASK, part)
        inputs.sums[at, output] += weight * target


@inlined
def _add_sums(sums: Array, at: int, other: int, sign: float) -> None:
    for output in range(sums.shape[1]):
        sums[at, output] += sign * sums[other, output]


@inlined
def _clear(sums: Array, first: int, stop: int) -> None:
    for at in range(first, stop):
        for output in range(sums.shape[1]):
            sums[at, output] = 0.0


@inlined
def _gain(sums: Array, fitted: int, judged: int, noise_cost: float) -> float:
    """How much less the `judged` rows err from the mean of the `fitted` than from the node's."""
    gain = 0.0
    for output in range(1, sums.shape[1] if sums[fitted, 0] > 0 else 0):
        mean = sums[_NODE, output] / sums[_NODE, 0]
        step = sums[fitted, output] / sums[fitted, 0] - mean
        gain += step * (2 * sums[judged, output] - sums[judged, 0] * (2 * mean + noise_cost * step))
    return gain


@subkernel
def _add_up_node(inputs: FoldInputs, cells: Array, sides: Array) -> None:
    _clear(inputs.sums, int64(0), int64(N_SUMS))
    for cell in cells:
        _add(inputs, int64(_NODE), cell)
        if len(sides):
            side = sides[min(cell >> RANK_SHIFT, len(sides) - 1)]
            _add(inputs, _BRANCH + side, cell)


@inlined
def _sides_joined(inputs: FoldInputs, run: Array, boundary: float) -> int:
    """For each fold a bit: the side that a label joins when that fold is left out."""
    sums, lead, joined = inputs.sums, 0.0, 0
    for at in range(_LEADS, _LEADS + FOLDS):
        sums[at, 0] = sums[at, 1] = 0.0
    for cell in run:
        row, along = cell & ROW_MASK, 0.0
        for part in range(_n_parts(inputs)):
            output, target = _observe(inputs, row, part)
            along += sums[_DIRECTION, output] * target
        own = weight_of(inputs.weight, row) * (along - boundary)
        sums[_LEADS + inputs.settings.fold[row], 0] += 1.0
        sums[_LEADS + inputs.settings.fold[row], 1] += own
        lead += own
    for left_out in range(FOLDS):
        has_rows = len(run) - sums[_LEADS + left_out, 0] + 1 >= inputs.settings.least_rows
        joined |= (has_rows & (lead > sums[_LEADS + left_out, 1])) << left_out
    return joined


@subkernel
def held_out_share_of_sets(inputs: FoldInputs, cells: Array, sides: Array) -> float:
    """The held-out gain of a split into two sets of labels, as a share of its training gain.

    `sides` has 0 or 1 by rank, and last for missing values. Without a fold, a label joins the side
    whose mean is nearer to that of its other rows, or side 0, as an unseen label, if too few.
    """
    fold, noise_cost = inputs.settings.fold, inputs.settings.noise_cost
    sums, boundary = inputs.sums, 0.0
    _add_up_node(inputs, cells, sides)
    for output in range(1, sums.shape[1]):
        low = sums[_BRANCH, output] / sums[_BRANCH, 0]
        high = sums[_BRANCH + 1, output] / sums[_BRANCH + 1, 0]
        sums[_DIRECTION, output] = high - low
        boundary += (high - low) * (high + low) / 2
    first = int64(0)
    while first < len(cells):
        run = cells[first : label_end(cells, first)]
        first, joined = first + len(run), _sides_joined(inputs, run, boundary)
        is_steady = joined == 0 or joined == (1 << FOLDS) - 1
        for cell in run:
            own = int64(fold[cell & ROW_MASK])
            if is_steady:
                _add(inputs, _STEADY + 2 * own + (joined & 1), cell)
                continue
            for left_out in range(FOLDS):
                use = _HELD_OUT if own == left_out else _FITTED
                _add(inputs, use + 2 * left_out + (joined >> left_out & 1), cell)
    for at in range(2 * FOLDS):
        _add_sums(sums, _ALL_STEADY + at % 2, _STEADY + at, 1.0)
    held_out = training = 0.0
    for at in range(2 * FOLDS):
        _add_sums(sums, _HELD_OUT + at, _STEADY + at, 1.0)
        _add_sums(sums, _STEADY + at, _ALL_STEADY + at % 2, -1.0)
        _add_sums(sums, _FITTED + at, _STEADY + at, -1.0)
        held_out += _gain(sums, _FITTED + at, _HELD_OUT + at, noise_cost)
    for at in range(_BRANCH, _BRANCH + 2):
        training += _gain(sums, at, at, noise_cost)
    return min(held_out / training, 1.0) if training > 0 else 0.0


@deferred
def held_out_share_of_branches(inputs: FoldInputs, cells: Array) -> float:
    """The same for a branch for each label. Without other rows, a label gets the node's mean."""
    sums, first, held_out, training = inputs.sums, int64(0), 0.0, 0.0
    fold, noise_cost = inputs.settings.fold, inputs.settings.noise_cost
    _add_up_node(inputs, cells, cells[:0])
    while first < len(cells):
        run = cells[first : label_end(cells, first)]
        first += len(run)
        _clear(sums, _BRANCH, _BRANCH + 1)
        _clear(sums, _HELD_OUT, _HELD_OUT + FOLDS)
        for cell in run:
            _add(inputs, int64(_BRANCH), cell)
            _add(inputs, _HELD_OUT + int64(fold[cell & ROW_MASK]), cell)
        training += _gain(sums, int64(_BRANCH), int64(_BRANCH), noise_cost)
        for at in range(_HELD_OUT, _HELD_OUT + FOLDS):
            for output in range(sums.shape[1]):
                sums[_FITTED, output] = sums[_BRANCH, output] - sums[at, output]
            held_out += _gain(sums, int64(_FITTED), at, noise_cost)
    return min(held_out / training, 1.0) if training > 0 else 0.0
