"""Every cut that the grower weighs in one column of a node, in terms of rows, for the trace."""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.exact.gains import NO_CUT
from kigi.kernels.exact.scan import BLANKS_EITHER_SIDE, BLANKS_LAST_ONLY, scan_columns
from kigi.kernels.exact.scheduler import CartGrower
from kigi.kernels.exact.sort import BLANK_RANK, RANK_SHIFT, ROW_MASK, run_starts
from kigi.kernels.exact.state import CHOICE


class Arrangement(NamedTuple):
    """A node's rows in the order of one sweep."""

    rows: Array
    is_blank: Array  # Rare labels count as blanks.
    gains: Array  # By the number of rows on the left; negative where no cut is allowed.


class ColumnCuts(NamedTuple):
    arrangements: list[Arrangement]  # With any blank numbers last, and then with them first.
    best: Arrangement
    cuts: list[int]  # Where the best split parts the rows of `best`.
    score: float


def column_choices(
    grower: CartGrower, node: int, columns: Array, mode: int = BLANKS_EITHER_SIDE
) -> Array:
    choices = np.empty(len(columns), CHOICE)
    scan_columns(grower.growth, node, columns, mode, grower.scratch, choices)
    return choices


def column_cuts(grower: CartGrower, node: int, feature: int) -> ColumnCuts | None:
    """None if no cut is allowed."""
    growth, scratch, arrangements = grower.growth, grower.scratch, []
    is_category = growth.n_labels[feature] > 0
    for mode in (BLANKS_EITHER_SIDE,) if is_category else (BLANKS_LAST_ONLY, BLANKS_EITHER_SIDE):
        (choice,) = column_choices(grower, node, np.array([feature]), mode)
        cells = _sorted_cells(grower, node, feature)
        if cells[0] >> RANK_SHIFT == cells[-1] >> RANK_SHIFT:
            return None
        if n_pooled := choice["n_pooled"]:
            arranged, gains = _unpooled(scratch.arranged[:n_pooled], scratch.gains, cells)
        else:
            arranged = scratch.arranged[: len(cells)].copy()
            gains = np.append(NO_CUT, scratch.gains[: len(cells) - 1])
        is_blank = arranged >> RANK_SHIFT == BLANK_RANK
        arrangements.append((arranged, Arrangement(arranged & ROW_MASK, is_blank, gains)))
        if not is_blank.any():
            break
    if choice["cut"] < 0:
        return None
    arranged, best = arrangements[choice["form"]]
    if is_category and growth.rules.branch_per_label:
        cuts = run_starts(arranged).tolist()
    else:  # The cut may be a bucket's edge, and so a rank that no row has.
        first_right = cells[np.searchsorted(cells, int(choice["cut"]) << RANK_SHIFT)]
        cuts = [int(np.argmax(arranged >> RANK_SHIFT == first_right >> RANK_SHIFT))]
    return ColumnCuts([own for _, own in arrangements], best, cuts, float(choice["score"]))


def _sorted_cells(grower: CartGrower, node: int, feature: int) -> Array:
    """Of a column that has just been scanned."""
    growth, here = grower.growth, grower.growth.nodes[node]
    cells = growth.cells[:, here["start"] : here["stop"]]
    if grower.buckets is None or growth.cross_fitting.columns[feature]:
        return cells[min(feature, len(cells) - 2)]
    ranks = grower.buckets.ranks[feature, cells[-1]]
    return np.sort(ranks.astype(np.int64) << RANK_SHIFT | cells[-1])


def _unpooled(pooled: Array, pooled_gains: Array, cells: Array) -> tuple[Array, Array]:
    """The order and gains of some pooled cells, in terms of the sorted `cells` that were pooled."""
    changes = run_starts(pooled)
    firsts = np.searchsorted(cells, pooled[np.append(0, changes)] & ~ROW_MASK)
    edges = np.append(np.sort(firsts), len(cells))
    sizes = edges[np.searchsorted(edges, firsts, "right")] - firsts
    stops, gains = np.cumsum(sizes), np.full(len(cells), NO_CUT)
    gains[stops[:-1]] = pooled_gains[changes - 1]
    return cells[np.repeat(firsts + sizes - stops, sizes) + np.arange(len(cells))], gains
