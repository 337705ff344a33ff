"""Finding the best cut of each lane from its histogram.

A set of rows with gradient G and hessian H would take the step -G / (H + l2), which lowers the
loss in step with its *score*, G² / (H + l2). A split gains its children's scores less its own.
"""

import math
from typing import Any

import numpy as np

from kigi.kernels.boost_ranks import bin_of_rank, is_ranked, lines_in_use
from kigi.kernels.boost_state import BINS, BLANK_BIN, LINE, OTHER_BIN, Workspace
from kigi.kernels.hashing import mix, uniform
from kigi.kernels.jit import Array, inlined, subkernel
from kigi.kernels.lanes import WIDTH, any_lane, load, spread, store, to_float, where

BLANKS_RIGHT = BINS  # Added to a cut that sends blanks right.
LAST_BIN = BINS - 1
_NEVER = 2**63 - 1
_FEW_LABELS = 4  # Up to this many, each label is tried against the rest.
_MANY_LABELS = 32  # Past this many, a split pays for the freedom that it had.
LABEL_ROWS = 10  # A label with fewer rows in a node stays with the others.
_LABEL_SMOOTHING = 10.0  # Labels are ranked as if each had this many more rows, of gradient 0.


@inlined
def _terms(ws: Workspace, node: int) -> tuple[Any, ...]:
    """What `_score` needs to know of a node, in a form that stays in registers."""
    own, mask = ws.nodes[node], (1 << ws.rules.count_shift) - 1
    return (
        mask, to_float(own.gradient), to_float(own.mass & mask), ws.step.l2, ws.step.min_hessian,
        ws.rules.constrained, own.low, own.high,
    )  # fmt: skip


@inlined
def _score(gradient: Any, mass: Any, sign: Any, terms: tuple[Any, ...]) -> Any:
    """Both children's scores together, from the left one's sums; -inf if the cut is not allowed."""
    mask, all_gradient, all_hessian, l2, min_hessian, constrained, low, high = terms
    left, left_hessian = to_float(gradient), to_float(mass & mask)
    right, right_hessian = all_gradient - left, all_hessian - left_hessian
    is_allowed = (left_hessian >= min_hessian) & (right_hessian >= min_hessian)
    left_hessian, right_hessian = left_hessian + l2, right_hessian + l2
    if not constrained:
        both = left * left * right_hessian + right * right * left_hessian
        return where(is_allowed, both / (left_hessian * right_hessian), -np.inf)
    first, second = (0.0 - left) / left_hessian, (0.0 - right) / right_hessian
    first = where(first < low, low, where(first > high, high, first))
    second = where(second < low, low, where(second > high, high, second))
    cost = first * (2.0 * left + left_hessian * first)
    cost = cost + second * (2.0 * right + right_hessian * second)
    return where(is_allowed & (sign * (second - first) >= 0.0), 0.0 - cost, -np.inf)


@inlined
def _around_random_row(
    ws: Workspace, thread: int, node: int, tile: int, aside: Any, least: Any, beyond: Any
) -> tuple[Any, Any, Any]:
    """Each lane's allowed cut next to a row drawn at random, its gradient and its left mass."""
    own, drawn, shift = ws.nodes[node], ws.order[thread], ws.rules.count_shift
    sums, key, first = (
        ws.sums[own.slot],
        mix(ws.step.key, -1 - 2 * node),
        ws.tile_lines[tile] * LINE,
    )
    for lane in range(WIDTH):
        drawn[lane] = np.int64(uniform(key, tile * WIDTH + lane) * own.rows) << shift
    wanted, before = where(load(drawn, 0) < least, least, load(drawn, 0)), spread(-1)
    chosen = gradient = mass = spread(0)
    for cut in range(1, lines_in_use(ws, tile)):
        here = load(sums, first + cut * LINE + WIDTH) - aside
        is_nearer = (here >= least) & (here < beyond) & (before < wanted) & (before < here)
        gradient = where(is_nearer, load(sums, first + cut * LINE), gradient)
        chosen, mass, before = where(is_nearer, cut, chosen), where(is_nearer, here, mass), here
    return chosen, gradient, mass


@inlined
def scan_numbers(ws: Workspace, thread: int, child: int, node: int, tile: int) -> None:
    """Score every cut of eight lanes: with blanks on the left, and if there are any, the right."""
    own, rules, terms = ws.nodes[node], ws.rules, _terms(ws, node)
    sums, signs, shift = ws.sums[own.slot], load(ws.signs, tile * WIDTH), rules.count_shift
    first, lines = ws.tile_lines[tile] * LINE, lines_in_use(ws, tile)
    blank_gradient, blank_mass = load(sums, first), load(sums, first + WIDTH)
    is_open = load(ws.allowed[child], tile * WIDTH) > 0
    best, best_cut = spread(-np.inf), spread(0)
    for blanks_right in range(any_lane(is_open) + any_lane(is_open & (blank_mass > 0))):
        aside_gradient, aside_mass = blank_gradient & -blanks_right, blank_mass & -blanks_right
        # Rows are the top bits of a mass. The left needs `min_rows`, one of them not blank.
        least = ((blank_mass - aside_mass) >> shift) + 1
        least = where(least < rules.min_rows, rules.min_rows, least) << shift
        least = where(is_open, least, _NEVER)
        beyond = spread((own.rows - rules.min_rows + 1) << shift)
        if rules.random_cuts:
            cuts, gradient, mass = _around_random_row(
                ws, thread, node, tile, aside_mass, least, beyond
            )
            score = where(cuts > 0, _score(gradient - aside_gradient, mass, signs, terms), -np.inf)
            best_cut = where(score > best, cuts + blanks_right * BLANKS_RIGHT, best_cut)
            best = where(score > best, score, best)
            continue
        for cut in range(1, lines - 1 + blanks_right):
            gradient = load(sums, first + cut * LINE) - aside_gradient
            mass = load(sums, first + cut * LINE + WIDTH) - aside_mass
            score = _score(gradient, mass, signs, terms)
            score = where((mass >= least) & (mass < beyond), score, -np.inf)
            best_cut = where(score > best, cut + blanks_right * BLANKS_RIGHT, best_cut)
            best = where(score > best, score, best)
    store(ws.scores[child], tile * WIDTH, best)
    store(ws.cuts[child], tile * WIDTH, best_cut)


@inlined
def _in_bin(sums: Array, first: int, bin: int) -> int:
    """One bin's own share of a cumulative sum that starts at `first`."""
    return sums[first + bin * LINE] - (sums[first + (bin - 1) * LINE] if bin else 0)


@inlined
def _first_cell(ws: Workspace, lane: int) -> int:
    return ws.tile_lines[lane // WIDTH] * LINE + lane % WIDTH


@subkernel
def _rank_labels(ws: Workspace, thread: int, node: int, lane: int) -> int:
    """Put the bins that have rows enough in the thread's `order`, by their step. Count them."""
    own, shift, first = ws.nodes[node], ws.rules.count_shift, _first_cell(ws, lane)
    sums, order, keys, mask = ws.sums[own.slot], ws.order[thread], ws.floats[thread, 0], 1 << shift
    smoothing = _LABEL_SMOOTHING * max(1, own.mass & (mask - 1)) / own.rows
    least, count = min(LABEL_ROWS, ws.rules.min_rows) << shift, 0
    for bin in range(ws.n_bins[lane]):
        mass = _in_bin(sums, first + WIDTH, bin)
        keys[count] = _in_bin(sums, first, bin) / ((mass & (mask - 1)) + smoothing)
        order[BINS + count] = bin
        count += (mass >= least) & (bin != OTHER_BIN)
    for i in range(count):  # Counting takes no branches, and beats sorting at this size.
        key, rank = keys[i], 0
        for j in range(np.uint64(count)):
            rank += (keys[j] < key) | ((keys[j] == key) & (np.int64(j) < i))
        order[rank] = order[BINS + i]
    return count


@inlined
def _freedom(chosen: int, count: int) -> float:
    """The logarithm of the ways to choose the labels: about what noise alone would gain."""
    rest = count - chosen
    return chosen * math.log(count / chosen) + (rest * math.log(count / rest) if rest else 0.0)


@subkernel
def scan_labels(ws: Workspace, thread: int, child: int, node: int, lane: int) -> None:
    """Score runs of labels from either end of their ranking. A cut is `start * BINS + length`."""
    own, rules, terms = ws.nodes[node], ws.rules, _terms(ws, node)
    sums, order, first = ws.sums[own.slot], ws.order[thread], _first_cell(ws, lane)
    count, best, best_cut = _rank_labels(ws, thread, node, lane), -np.inf, 0
    is_few = count <= _FEW_LABELS
    for attempt in range(2 + count * is_few):
        gradient = mass = 0
        for length in range(1, 2 if attempt >= 2 else (count + 3) // 2 * (count > 0)):
            start = attempt - 2 if attempt >= 2 else attempt * (count - length)
            bin = order[start if attempt else length - 1]
            gradient += _in_bin(sums, first, bin)
            mass += _in_bin(sums, first + WIDTH, bin)
            if rules.min_rows <= mass >> rules.count_shift <= own.rows - rules.min_rows:
                score = _score(gradient, mass, 0.0, terms)
                if score > best:
                    best, best_cut = score, start * BINS + length
    if count > _MANY_LABELS and best_cut:
        best -= ws.step.dispersion * _freedom(best_cut % BINS, count)
    ws.scores[child, lane], ws.cuts[child, lane] = best, best_cut


@subkernel
def spell_out(ws: Workspace, child: int, node: int, lane: int, split: Any, left: Array) -> None:
    """Turn a lane's best cut into a split, and mark the bins that go `left`."""
    own, cut, first = ws.nodes[node], ws.cuts[child, lane], _first_cell(ws, lane)
    sums = ws.sums[own.slot]
    split.lane, split.gain = lane, ws.scores[child, lane] - own.score
    split.has_blanks = sums[first + WIDTH] > 0
    is_category = ws.allowed[child, lane] < 0
    if is_category:
        split.cut = split.gradient = split.mass = 0
    else:
        split.cut = cut % BINS
        split.gradient = sums[first + split.cut * LINE] - cut // BINS * sums[first]
        split.mass = sums[first + split.cut * LINE + WIDTH] - cut // BINS * sums[first + WIDTH]
        if cut >= BLANKS_RIGHT and split.mass + sums[first + WIDTH] == own.mass:
            split.cut = LAST_BIN  # Only blanks go right: "is missing".
        elif is_ranked(ws, lane // WIDTH):
            split.cut = bin_of_rank(ws, lane, split.cut, left)
    last = split.cut
    for bin in range(np.uint64(BINS)):
        left[bin] = np.int64(bin) <= last
    left[BLANK_BIN] = not is_category and cut < BLANKS_RIGHT
    if is_category:
        _rank_labels(ws, np.int64(0), node, lane)
        for rank in range(cut // BINS, cut // BINS + cut % BINS):
            bin = ws.order[0, rank]
            left[bin] = 1
            split.gradient += _in_bin(sums, first, bin)
            split.mass += _in_bin(sums, first + WIDTH, bin)
    split.blanks_left = left[BLANK_BIN]
