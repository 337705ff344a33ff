"""Finding a node's best split in its histogram.

A set of rows with gradient G and hessian H would take the step -G / (H + l2), which lowers the
loss in step with its *merit*, G² / (H + l2). A split gains its children's merits less its own.
A `mass` is H with the number of rows packed above it, so that one addition sums both.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.bins import BinMapper, Bins
from kigi.kernels.histogram.histograms import Histograms, is_ranked, lines_in_use
from kigi.kernels.histogram.layout import BINS, LINE, MISSING_BIN, NONE, OTHER_BIN
from kigi.kernels.histogram.ranks import bin_of_rank
from kigi.kernels.histogram.simd.bound import largest, next_cut_above
from kigi.kernels.histogram.tree import SPLIT, ColumnSets, GrowingTree, open_columns, soft_threshold
from kigi.kernels.runtime.hashing import mix, uniform
from kigi.kernels.runtime.jit import aligned_zeros, apart, inlined, int64, subkernel
from kigi.kernels.runtime.lanes import WIDTH, any_lane, broadcast, load, store, to_float, where

CATEGORY_ROWS = 10  # A category with fewer rows in a node is mostly noise, and stays with the rest.
_MANY_CATEGORIES = 32  # Past this many a split pays for its freedom, or identifiers would win.
_CATEGORY_SMOOTHING = 10.0  # Rows of 0 added to each category, so that luck ranks none first.
_TIE = 1e-7  # Gains this close differ only by rounding.
_ROUNDING = 1e-12  # Two ways to work out a merit differ by less than this share.
# Under log loss, rows that are all classed rightly take nearly one step. A split that gains less
# than this share of their merit would give two leaves within 0.2% of each other.
_SAME_STEP = 1e-6
_MISSING_RIGHT = BINS  # Added to a cut that sends missing values right.
_NEVER = 2**63 - 1


class Search(NamedTuple):
    """Two nodes are searched at a time, so arrays by feature have two *sides*."""

    least_gain: float  # As a share of a node's merit.
    column_share: float
    sets: ColumnSets
    column_of: Array
    n_bins: Array
    category_features: Array
    columns: Array  # Those that have a feature.
    is_drawn: Array  # For each column.
    allowed: Array  # Sides × features: 1 for numbers, -1 for categories, 0 if not drawn.
    merits: Array  # Sides × features: the best cut's.
    cuts: Array
    order: Array  # Scratch space for each thread, as is the next.
    keys: Array
    # Nodes × features: every best cut. Empty unless the growth is being logged.
    logged_splits: Array = np.empty((0, 0), SPLIT)
    logged_left: Array = np.empty((0, 0, 0), np.uint8)


def new_search(
    mapper: BinMapper, column_share: float, sets: ColumnSets, is_log_loss: bool, threads: int
) -> Search:
    columns, allowed = np.unique(mapper.column_of), np.where(mapper.is_category, -1, 1)
    allowed[len(mapper) :] = 0
    return Search(
        least_gain=_SAME_STEP if is_log_loss else 1e-13,
        column_share=float(column_share),
        sets=sets,
        column_of=mapper.column_of,
        n_bins=mapper.n_bins,
        category_features=np.flatnonzero(mapper.is_category),
        columns=columns,
        is_drawn=np.zeros(max(columns.max(initial=0) + 1, sets.n_columns), bool),
        allowed=np.array([allowed, allowed]),
        merits=aligned_zeros((2, len(allowed)), np.float64),
        cuts=aligned_zeros((2, len(allowed))),
        order=aligned_zeros((threads, 2 * BINS)),
        keys=aligned_zeros((threads, BINS), np.float64),
    )


@subkernel
def draw_columns(search: Search, tree: GrowingTree, side: int, node: int) -> None:
    """Give a node `column_share` of the columns that are open to it."""
    columns, is_drawn, left = search.columns, search.is_drawn, 0
    open_columns(search.sets, tree, search.column_of, node, is_drawn)
    for i in range(len(columns)):
        left += is_drawn[columns[i]]
    key, wanted = mix(tree.status.key, -2 - 2 * node), max(1, round(search.column_share * left))
    for i in range(len(columns)):
        if is_drawn[columns[i]]:
            is_drawn[columns[i]] = is_chosen = uniform(key, i) * left < wanted
            wanted, left = wanted - is_chosen, left - 1
    allowed, column_of = search.allowed[side], search.column_of
    for feature in range(len(column_of)):
        allowed[feature] = is_drawn[column_of[feature]]
    for i in range(len(search.category_features)):
        allowed[search.category_features[i]] *= -1


@inlined
def _terms(tree: GrowingTree, node: int) -> tuple[Any, ...]:
    """What `_merit` needs to know of a node, in a form that stays in registers."""
    own, mask = tree.nodes[node], (1 << tree.units.count_shift) - 1
    return (
        mask, to_float(own.gradient), to_float(own.mass & mask), tree.status.l2,
        tree.status.min_hessian, tree.rules.constrained | (tree.status.l1 > 0), own.low, own.high,
        tree.status.l1,
    )  # fmt: skip


@inlined
def _merit(gradient: Any, mass: Any, sign: Any, terms: tuple[Any, ...]) -> Any:
    """Both children's merits together, from the left one's sums; -inf if the cut is not allowed."""
    mask, all_gradient, all_hessian, l2, min_hessian, constrained, low, high, l1 = terms
    left, left_hessian = to_float(gradient), to_float(mass & mask)
    right, right_hessian = all_gradient - left, all_hessian - left_hessian
    is_allowed = (left_hessian >= min_hessian) & (right_hessian >= min_hessian)
    left_hessian, right_hessian = left_hessian + l2, right_hessian + l2
    if not constrained:
        both = left * left * right_hessian + right * right * left_hessian
        return where(is_allowed, both / (left_hessian * right_hessian), -np.inf)
    left, right = soft_threshold(left, l1), soft_threshold(right, l1)
    first, second = (0.0 - left) / left_hessian, (0.0 - right) / right_hessian
    first = where(first < low, low, where(first > high, high, first))
    second = where(second < low, low, where(second > high, high, second))
    cost = first * (2.0 * left + left_hessian * first)
    cost = cost + second * (2.0 * right + right_hessian * second)
    return where(is_allowed & (sign * (second - first) >= 0.0), 0.0 - cost, -np.inf)


@inlined
def _cut_near(
    sums: Array, lines: int, wanted: Any, aside: Any, least: Any, beyond: Any
) -> tuple[Any, Any, Any]:
    """Each feature's allowed cut next to the left mass `wanted`, its gradient and its mass."""
    wanted, before = where(wanted < least, least, wanted), broadcast(-1)
    chosen = gradient = mass = broadcast(0)
    for cut in range(1, lines):
        here = load(sums, cut * LINE + WIDTH) - aside
        is_nearer = (here >= least) & (here < beyond) & (before < wanted) & (before < here)
        gradient = where(is_nearer, load(sums, cut * LINE), gradient)
        chosen, mass, before = where(is_nearer, cut, chosen), where(is_nearer, here, mass), here
    return chosen, gradient, mass


@inlined
def scan_numbers(
    search: Search, histograms: Histograms, tree: GrowingTree, thread: int, side: int, node: int,
    tile: int, top: float,
) -> float:  # fmt: skip
    """Score every cut of eight features: with missing values on the left, and then the right.

    Gives the highest of their merits and `top`. Those well below it are scored only for a log.
    """
    own, rules, terms = tree.nodes[node], tree.rules, _terms(tree, node)
    sums = histograms.sums[own.slot][histograms.tile_lines[tile] * LINE :]
    lines, signs = lines_in_use(histograms, tile), load(tree.signs, tile * WIDTH)
    missing_gradient, missing_mass, shift = load(sums, 0), load(sums, WIDTH), tree.units.count_shift
    is_open = load(search.allowed[side], tile * WIDTH) > 0
    best, best_cut = broadcast(-np.inf), broadcast(0)
    for missing_right in range(any_lane(is_open) + any_lane(is_open & (missing_mass > 0))):
        aside_gradient = missing_gradient & -missing_right
        aside_mass = missing_mass & -missing_right
        # Rows are the top bits of a mass. The left needs `min_rows`, one of them not missing.
        least = ((missing_mass - aside_mass) >> shift) + 1
        least = where(least < rules.min_rows, rules.min_rows, least) << shift
        least = where(is_open, least, _NEVER)
        beyond = broadcast((own.rows - rules.min_rows + 1) << shift)
        if rules.random_cuts:  # Each feature is cut next to a row drawn at random.
            drawn, key = search.order[thread], mix(tree.status.key, -1 - 2 * node)
            for lane in range(WIDTH):
                drawn[lane] = np.int64(uniform(key, tile * WIDTH + lane) * own.rows) << shift
            cuts, gradient, mass = _cut_near(sums, lines, load(drawn, 0), aside_mass, least, beyond)
            merit = where(cuts > 0, _merit(gradient - aside_gradient, mass, signs, terms), -np.inf)
            best_cut = where(merit > best, cuts + missing_right * _MISSING_RIGHT, best_cut)
            best = where(merit > best, merit, best)
            continue
        cut, stop, aside = int64(0), lines - 1 + missing_right, (aside_gradient, aside_mass)
        while True:
            bar = top - 2 * _TIE * (top - own.merit) - _ROUNDING * abs(top)
            bar = where(len(search.logged_splits) > 0, -np.inf, bar)
            cut = next_cut_above(bar, sums, cut + 1, stop, aside, (least, beyond), terms)
            if cut >= stop:
                break
            gradient = load(sums, cut * LINE) - aside_gradient
            mass = load(sums, cut * LINE + WIDTH) - aside_mass
            merit = _merit(gradient, mass, signs, terms)
            merit = where((mass >= least) & (mass < beyond), merit, -np.inf)
            best_cut = where(merit > best, cut + missing_right * _MISSING_RIGHT, best_cut)
            best = where(merit > best, merit, best)
            top = max(top, largest(best))
    store(search.merits[side], tile * WIDTH, best)
    store(search.cuts[side], tile * WIDTH, best_cut)
    return top


@inlined
def _sums_of(histograms: Histograms, slot: int, feature: int) -> Array:
    """A feature's histogram: a gradient at the start of each `LINE`, and `WIDTH` on a mass."""
    return histograms.sums[slot][histograms.tile_lines[feature // WIDTH] * LINE + feature % WIDTH :]


@inlined
def _in_bin(sums: Array, bin: int) -> tuple[int, int]:
    """One bin's own gradient and mass, out of the cumulative ones."""
    at = bin * LINE
    if not bin:
        return sums[0], sums[WIDTH]
    return sums[at] - sums[at - LINE], sums[at + WIDTH] - sums[at + WIDTH - LINE]


@subkernel
def _order_categories(
    search: Search, tree: GrowingTree, thread: int, node: int, sums: Array, n_bins: int
) -> int:
    """Put the bins that have rows enough in the thread's `order`, by their step. Count them."""
    own, shift = tree.nodes[node], tree.units.count_shift
    order, keys, mask = search.order[thread], search.keys[thread], (1 << shift) - 1
    smoothing = _CATEGORY_SMOOTHING * max(1, own.mass & mask) / own.rows
    least, count = min(CATEGORY_ROWS, tree.rules.min_rows) << shift, 0
    for bin in range(n_bins):
        gradient, mass = _in_bin(sums, bin)
        keys[count], order[BINS + count] = gradient / ((mass & mask) + smoothing), bin
        count += (mass >= least) & (bin != OTHER_BIN)
    for i in range(count):  # Counting takes no branches, and beats sorting at this size.
        key, rank = keys[i], 0
        for j in range(np.uint64(count)):
            rank += (keys[j] < key) | ((keys[j] == key) & (np.int64(j) < i))
        order[rank] = order[BINS + i]
    return count


@inlined
def _freedom(chosen: int, count: int) -> float:
    """The logarithm of the ways to choose the categories: about what noise alone would gain."""
    rest = count - chosen
    return chosen * math.log(count / chosen) + (rest * math.log(count / rest) if rest else 0.0)


@inlined
def scan_categories(
    search: Search, histograms: Histograms, tree: GrowingTree, thread: int, side: int, node: int,
    feature: int,
) -> None:  # fmt: skip
    """Score runs of categories from either end of their order. A cut is `start * BINS + length`."""
    own, min_rows, terms = tree.nodes[node], tree.rules.min_rows, _terms(tree, node)
    sums, order = _sums_of(histograms, own.slot, feature), search.order[thread]
    count = _order_categories(search, tree, thread, node, sums, search.n_bins[feature])
    best, best_cut = -np.inf, 0
    for from_top in range(2):
        gradient = mass = 0
        for length in range(1, (count + 3) // 2 * (count > 0)):
            start = from_top * (count - length)
            more_gradient, more_mass = _in_bin(sums, order[start if from_top else length - 1])
            gradient, mass = gradient + more_gradient, mass + more_mass
            if min_rows <= mass >> tree.units.count_shift <= own.rows - min_rows:
                merit = _merit(gradient, mass, 0.0, terms)
                if merit > best:
                    best, best_cut = merit, start * BINS + length
    if count > _MANY_CATEGORIES and best_cut:
        best -= tree.status.dispersion * _freedom(best_cut % BINS, count)
    search.merits[side, feature], search.cuts[side, feature] = best, best_cut


@apart
def spell_out(
    search: Search, histograms: Histograms, tree: GrowingTree, bins: Bins, side: int, node: int,
    split: Any, left: Array,
) -> None:  # fmt: skip
    """Fill in a split from its feature's best cut, and mark the bins that go `left`."""
    own, feature = tree.nodes[node], split.feature
    cut, sums = search.cuts[side, feature], _sums_of(histograms, own.slot, feature)
    split.gain, split.has_missing = search.merits[side, feature] - own.merit, sums[WIDTH] > 0
    is_category = search.allowed[side, feature] < 0
    if is_category:
        split.cut = split.gradient = split.mass = 0
    else:
        split.cut = cut % BINS
        split.gradient = sums[split.cut * LINE] - cut // BINS * sums[0]
        split.mass = sums[split.cut * LINE + WIDTH] - cut // BINS * sums[WIDTH]
        if cut >= _MISSING_RIGHT and split.mass + sums[WIDTH] == own.mass:
            split.cut = BINS - 1  # Only missing values go right.
        elif is_ranked(histograms, feature // WIDTH):
            split.cut = bin_of_rank(histograms.ranks, bins.by_feature[feature], split.cut, left)
    last = split.cut
    for bin in range(np.uint64(BINS)):
        left[bin] = np.int64(bin) <= last
    left[MISSING_BIN] = not is_category and cut < _MISSING_RIGHT
    if is_category:
        _order_categories(search, tree, int64(0), node, sums, search.n_bins[feature])
        for rank in range(cut // BINS, cut // BINS + cut % BINS):
            gradient, mass = _in_bin(sums, search.order[0, rank])
            split.gradient, split.mass = split.gradient + gradient, split.mass + mass
            left[search.order[0, rank]] = 1
    split.missing_left = left[MISSING_BIN]


@inlined
def best_feature(search: Search, tree: GrowingTree, side: int, node: int) -> tuple[int, float]:
    """With the gain. The first column wins a tie. `NONE` if rounding alone could gain as much."""
    own, merits, column_of, top = tree.nodes[node], search.merits[side], search.column_of, -np.inf
    for feature in range(np.uint64(len(column_of))):
        if merits[feature] > top:
            top = merits[feature]
    noise = 1.0 + (own.value * own.value if tree.units.hessian_bits else 0.0)
    gain, hessian = top - own.merit, max(own.mass & ((1 << tree.units.count_shift) - 1), 1)
    rounding = 4.0 * noise * own.rows / hessian + search.least_gain * abs(own.merit)
    if not gain > max(rounding, tree.status.min_gain):
        return int64(NONE), 0.0
    best, enough = int64(NONE), top - _TIE * gain
    for feature in range(len(column_of)):
        is_good = merits[np.uint64(feature)] >= enough
        if is_good and (best == NONE or column_of[feature] < column_of[best]):
            best = feature
    return best, gain
