"""C4.5's choice at one node: each column's gain and split information, then the best ratio."""

import math
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.cross_fit import CrossFitting, FoldInputs, held_out_share_of_branches
from kigi.kernels.exact.gains import ENTROPY
from kigi.kernels.exact.sort import RANK_SHIFT, ROW_MASK, label_end
from kigi.kernels.predict.route import LEAF
from kigi.kernels.runtime.jit import inlined, int64, kernel, subkernel

CLOSE = 1e-6  # Weights, gains and errors this near each other count as equal.
_MOST_REQUIRED = 25.0  # However large the node, a side of this weight is enough.
_BELOW_MEAN_ALLOWED = 1e-3
_NATS_PER_BIT = math.log(2)

# Why a column is out of the running; the last has no split at all.
VERDICTS: tuple[Any, ...] = (None, "small_branches", "no_gain", "below_mean", "by_chance", None)
COMPETES, SMALL_BRANCHES, NO_GAIN, BELOW_MEAN, BY_CHANCE, NO_SPLIT = range(len(VERDICTS))

CHOICE = np.dtype(
    [
        *[(name, np.float64) for name in ("gain", "information")],
        ("training_gain", np.float64),  # Where `gain` is that on held-out rows.
        # `cut` counts the cells on the left; cuts from `first_cut` to `last_cut` were allowed.
        *[(name, np.int64) for name in ("cut", "first_cut", "last_cut", "n_cuts")],
        *[(name, np.int64) for name in ("branches", "verdict")],
    ]
)
# The node in hand. `is_plain` says that each row weighs 1, and `bits` is weight × entropy.
TALLY = np.dtype(
    [
        *[(name, np.float64) for name in ("weight", "bits")],
        *[(name, np.int64) for name in ("n_cells", "n_classes", "is_plain")],
    ]
)
COUNT_ROWS = 5
_IN_NODE, _KNOWN, _LEFT, _TERM, _RARITY = range(COUNT_ROWS)


class C45Inputs(NamedTuple):
    """What all threads know of the rows."""

    class_of: Array
    copies: Array  # How many identical rows each stands for. Empty if it is always one.
    x_log_x: Array  # For small whole numbers.
    least: float
    n_classes: int
    cross_fitting: CrossFitting


class C45Scratch(NamedTuple):
    """One thread's working memory."""

    choices: Array
    tally: Array
    class_of: Array  # By row of the table. A node numbers only the classes that it holds.
    weight: Array  # By row too.
    counts: Array  # `COUNT_ROWS` × the node's classes.
    fold_sums: Array


@inlined
def _weight_of(weight: Array, cell: int) -> float:
    return weight[cell & ROW_MASK] if len(weight) else 1.0


@subkernel
def weight_of_cells(weight: Array, cells: Array) -> float:
    total = 0.0 if len(weight) else float(len(cells))
    for k in range(len(cells) if len(weight) else 0):
        total += weight[cells[k] & ROW_MASK]
    return total


@subkernel
def add_up_classes(class_of: Array, weight: Array, cells: Array, counts: Array) -> float:
    """Fill in each class's weight, and return their sum."""
    total = 0.0
    for c in range(len(counts)):
        counts[c] = 0.0
    for cell in cells:
        counts[np.uint32(class_of[cell & ROW_MASK])] += _weight_of(weight, cell)
    for count in counts:
        total += count
    return total


@subkernel
def _x_log_x(table: Array, x: float) -> float:
    if x <= 0:
        return 0.0
    return table[np.uint32(x)] if x < len(table) and np.uint32(x) == x else x * math.log2(x)


@inlined
def _bits(table: Array, total: float, counts: Array) -> float:
    """Weight × entropy is f(weight) - Σ f(count), with f(x) = x log x."""
    bits = _x_log_x(table, total)
    for count in counts:
        bits -= _x_log_x(table, count)
    return bits


@inlined
def weigh_node(
    inputs: C45Inputs, rows: Array, weights: Array, value: Array, scratch: C45Scratch
) -> Any:
    """Fill in the class shares, and make `scratch` ready to score the node's columns."""
    tally, totals, places = scratch.tally[0], scratch.counts[_IN_NODE], scratch.counts[_TERM]
    is_plain, n_classes = True, 0
    for k in range(len(rows)):
        scratch.weight[rows[k] & ROW_MASK] = weights[k]
        is_plain &= weights[k] == 1
    tally.weight = add_up_classes(inputs.class_of, scratch.weight, rows, value)
    for c in range(len(value)):
        totals[n_classes], places[c] = value[c], n_classes
        n_classes += value[c] > 0
        value[c] /= tally.weight
    for row in rows:
        place = places[np.uint32(inputs.class_of[row & ROW_MASK])]
        scratch.class_of[row & ROW_MASK] = min(place, n_classes - 1)  # A weight can underflow to 0.
    tally.n_cells, tally.n_classes, tally.is_plain = len(rows), n_classes, is_plain
    tally.bits = _bits(inputs.x_log_x, tally.weight, totals[:n_classes])
    return tally


@inlined
def _class_met(class_of: Array, cells: Array, start: int, stop: int, n_classes: int, k: int) -> int:
    """For k up to the fewer of cells and classes, this names every class from `start` to `stop`."""
    return k if n_classes <= stop - start else int64(class_of[cells[start + k] & ROW_MASK])


@inlined
def _score_labels(
    inputs: C45Inputs, scratch: C45Scratch, weight: Array, cells: Array, totals: Array, choice: Any
) -> None:
    """A branch for each label. Take each branch's bits from the gain, and add its information."""
    class_of, counts, table = scratch.class_of, scratch.counts[_LEFT], inputs.x_log_x
    first = large_enough = choice.branches = 0
    for c in range(len(totals)):
        counts[c] = 0.0
    while first < len(cells):
        run = cells[first : label_end(cells, first)]
        total = 0.0
        for cell in run:
            counts[np.uint32(class_of[cell & ROW_MASK])] += _weight_of(weight, cell)
        for k in range(min(len(run), len(totals))):
            c = _class_met(class_of, cells, first, first + len(run), len(totals), k)
            total += counts[c]
            choice.gain += _x_log_x(table, counts[c])
            counts[c] = 0.0
        term = _x_log_x(table, total)
        choice.gain, choice.information = choice.gain - term, choice.information - term
        large_enough += total > inputs.least - CLOSE
        first, choice.branches = first + len(run), choice.branches + 1
    choice.verdict = COMPETES if large_enough >= 2 else SMALL_BRANCHES


@inlined
def _allow_cuts(weight: Array, cells: Array, least: float, choice: Any) -> None:
    """Find and count the cuts that leave `least` on each side."""
    first, last, left, right = 0, len(cells), 0.0, 0.0
    while first < len(cells) and left < least - CLOSE:
        left, first = left + _weight_of(weight, cells[first]), first + 1
    while last > 0 and right < least - CLOSE:
        right, last = right + _weight_of(weight, cells[last - 1]), last - 1
    first, last, n_cuts = max(first, 1), min(last, len(cells) - 1), 0
    before, after = cells[first - 1 :], cells[first : last + 1]
    for k in range(len(after)):
        n_cuts += (before[k] ^ after[k]) >> RANK_SHIFT != 0
    choice.first_cut, choice.last_cut, choice.n_cuts = first, last, n_cuts


@inlined
def _score_cuts(
    table: Array, scratch: C45Scratch, weight: Array, cells: Array, totals: Array, known: float,
    gains: Array, choice: Any,
) -> None:  # fmt: skip
    """The first best cut, charged for the number of cuts.

    A cut's gain in nats is at most its χ², which takes no logarithm. So the gain is worked out
    only where χ² is enough to pay the charge and beat the best, unless all `gains` are asked for.
    """
    class_of, counts = scratch.class_of, scratch.counts[_LEFT]
    terms, rarity = scratch.counts[_TERM], scratch.counts[_RARITY]
    for c in range(len(totals)):
        counts[c], terms[c], rarity[c] = 0.0, 0.0, known / max(totals[c], 1e-100)
    charge, margin = math.log2(choice.n_cuts), CLOSE * scratch.tally[0].weight
    bits_before = choice.gain
    best = -np.inf if len(gains) else charge
    left = squares = best_left = class_terms = 0.0
    bar, first_cut, settled = best * _NATS_PER_BIT / known, choice.first_cut, -len(totals)
    for cut in range(1, choice.last_cut + 1):
        cell = cells[np.uint64(cut - 1)]
        w, own = _weight_of(weight, cell), np.uint32(class_of[cell & ROW_MASK])
        squares += w * (2 * counts[own] + w) * rarity[own]
        counts[own] += w
        left += w
        is_cut = (cell ^ cells[np.uint64(cut)]) >> RANK_SHIFT != 0
        if not (
            is_cut & (cut >= first_cut) & (squares - left * left > bar * left * (known - left))
        ):
            continue
        for k in range(min(cut - settled, len(totals))):
            c = _class_met(class_of, cells, settled, cut, len(totals), k)
            term = _x_log_x(table, counts[c]) + _x_log_x(table, totals[c] - counts[c])
            class_terms, terms[c] = class_terms + terms[c] - term, term
        sides, settled = _x_log_x(table, left) + _x_log_x(table, known - left), cut
        gain = bits_before - sides - class_terms
        if len(gains):
            gains[cut] = gain
        if gain > best + margin:
            best, best_left, choice.cut = gain, left, cut
            bar = bar if len(gains) else best * _NATS_PER_BIT / known
    choice.gain = best - charge
    choice.information -= _x_log_x(table, best_left) + _x_log_x(table, known - best_left)
    choice.verdict = COMPETES if choice.gain > margin else NO_GAIN


@kernel
def score_column(
    inputs: C45Inputs, scratch: C45Scratch, cells: Array, is_category: bool, feature: int,
    gains: Array,
) -> None:  # fmt: skip
    """Fill in the column's choice from its sorted cells in the node, which leave out the blanks.

    `gains` is empty, or gets weight × gain at each allowed cut.
    """
    choice, tally, table = scratch.choices[feature], scratch.tally[0], inputs.x_log_x
    choice.verdict, choice.branches, choice.n_cuts = NO_SPLIT, 2, 1
    if not len(cells) or (cells[0] ^ cells[-1]) >> RANK_SHIFT == 0:
        return
    weight = scratch.weight[: 0 if tally.is_plain else len(scratch.weight)]
    has_blanks, known = len(cells) < tally.n_cells, tally.weight
    totals = scratch.counts[_KNOWN if has_blanks else _IN_NODE, : tally.n_classes]
    if has_blanks:
        known = add_up_classes(scratch.class_of, weight, cells, totals)
    # The gain starts as the bits before the split, and those after it are taken off. It and the
    # split information, in which blanks are one more branch, are times the node's weight at first.
    choice.gain = _bits(table, known, totals) if has_blanks else tally.bits
    choice.information = _x_log_x(table, tally.weight) - _x_log_x(table, tally.weight - known)
    if is_category:
        _score_labels(inputs, scratch, weight, cells, totals, choice)
    else:
        least, required = inputs.least, 0.1 * known / inputs.n_classes
        required = least if required < least + CLOSE else min(required, _MOST_REQUIRED)
        _allow_cuts(weight, cells, max(required, least), choice)
        if choice.n_cuts:
            _score_cuts(table, scratch, weight, cells, totals, known, gains, choice)
    choice.gain, choice.information = choice.gain / tally.weight, choice.information / tally.weight
    choice.training_gain = choice.gain
    if inputs.cross_fitting.columns[feature] and choice.verdict == COMPETES:  # Unlike in J48.
        settings, sums = inputs.cross_fitting, scratch.fold_sums
        none, classes = table[:0], inputs.class_of
        folds = FoldInputs(settings, weight, classes, none, int64(ENTROPY), none, sums, none, sums)
        choice.gain *= held_out_share_of_branches(folds, cells)
        choice.verdict = COMPETES if choice.gain > CLOSE else BY_CHANCE


@subkernel
def choose_column(choices: Array, in_mean: Array) -> tuple[int, float]:
    """Of the columns with at least the mean gain, the first with the best ratio; and that mean."""
    total, count = 0.0, 0
    for feature in range(len(choices)):
        if choices[feature].verdict == COMPETES and in_mean[feature]:
            total, count = total + choices[feature].gain, count + 1
    best, winner = 0.0, LEAF
    for feature in range(len(choices) if count else 0):
        choice = choices[feature]
        if choice.verdict != COMPETES:
            continue
        if choice.gain < total / count - _BELOW_MEAN_ALLOWED:
            choice.verdict = BELOW_MEAN
        elif choice.gain / choice.information > best + CLOSE:
            best, winner = choice.gain / choice.information, feature
    return winner, total / count if count else np.nan
