"""Put a node's cells of one column in the order to sweep, pooled where that pays."""

from typing import Any, NamedTuple

from kigi.arrays import Array
from kigi.kernels.exact.buckets import SMALLEST_POOL, gather_ranks, gather_targets, pool_ranks
from kigi.kernels.exact.cross_fit import group_rare_labels
from kigi.kernels.exact.gains import (
    ABSOLUTE_ERROR,
    GINI,
    NO_CUT,
    SEVERAL_TARGETS,
    SQUARED_ERROR,
    Targets,
    summarise,
    weight_of,
)
from kigi.kernels.exact.label_order import (
    MOST_LABELS_TO_TRY_ALL,
    key_by_best_subset,
    key_by_principal_axis,
    sort_by_key,
    standardize,
)
from kigi.kernels.exact.pooling import (
    ROWS_WORTH_POOLING,
    can_pool,
    origin_of,
    pool_runs,
    rows_in,
    start_pooling,
)
from kigi.kernels.exact.sort import (
    BLANK_RANK,
    FEW_RANKS,
    FEW_ROWS,
    RANK_SHIFT,
    ROW_MASK,
    copy_cells,
    count_blanks,
    label_end,
    sort_few,
    sort_rows,
)
from kigi.kernels.exact.state import TIE, CartGrowth, CartScratch
from kigi.kernels.runtime.jit import apart, deferred, inlined, int64


class NodeColumn(NamedTuple):
    """A node's sorted cells, real or pooled, and what they point to. A constant has none."""

    cells: Array
    targets: Targets
    value: Array
    sizes: Array  # For `rows_in`. Left empty, too, where no rule counts rows.
    is_pooled: bool


@inlined
def open_node(growth: CartGrowth, node: int, scratch: CartScratch) -> int:
    """Make ready to read a node's columns, and return the width of its pool."""
    here = growth.nodes[node]
    rows = growth.cells[-1, here.start : here.stop]
    width = start_pooling(growth.targets, rows, growth.values[node], scratch.pool)
    if len(scratch.buckets.ranks) and len(rows) >= SMALLEST_POOL:
        gather_targets(growth.targets, rows, width, scratch.pool, scratch.buckets)
    return width


@inlined
def _has_long_runs(cells: Array, width: int) -> bool:
    if len(cells) < 2 * ROWS_WORTH_POOLING:
        return False
    known = len(cells) - count_blanks(cells)
    runs = min(known, (cells[known - 1] >> RANK_SHIFT) - (cells[0] >> RANK_SHIFT) + 1) + 1
    return runs * max(width, 1) * ROWS_WORTH_POOLING <= len(cells)


@deferred
def _restore_row_order(blanks: Array, rows: Array, is_blank: Array) -> None:
    """A median needs its cells in the order of the rows."""
    for row in rows:
        is_blank[row] = False
    for cell in blanks:
        is_blank[cell & ROW_MASK] = True
    count = 0
    for row in rows:
        if is_blank[row]:
            blanks[count], count = BLANK_RANK << RANK_SHIFT | row, count + 1


@deferred
def _pool_or_sort(
    growth: CartGrowth, node: int, feature: int, width: int, scratch: CartScratch
) -> int:
    """Pool the node's rows by buckets and count the cells, or else sort them and return -1."""
    here, buckets, count = growth.nodes[node], scratch.buckets, int64(-1)
    rows, cells = growth.cells[-1, here.start : here.stop], growth.cells[0, here.start : here.stop]
    ranks, n_ranks = gather_ranks(buckets, feature, rows), len(buckets.row_ranks)
    may_pool = can_pool(growth.targets) and not growth.cross_fitting.columns[feature]
    if len(rows) >= SMALLEST_POOL and may_pool:
        needs_sizes, is_category = growth.rules.min_samples_leaf > 1, growth.n_labels[feature] > 0
        count = pool_ranks(
            rows, growth.sizes, needs_sizes, is_category, width, buckets, scratch.pool
        )
    if count < 0 and len(rows) <= FEW_ROWS and n_ranks <= FEW_RANKS:
        sort_few(ranks, rows, cells, buckets.digit_counts)
    elif count < 0:
        sort_rows(ranks, rows, n_ranks, cells, scratch.arranged, buckets.digit_counts)
    return count


@inlined
def read_column(
    growth: CartGrowth, node: int, feature: int, width: int, scratch: CartScratch
) -> NodeColumn:
    """Sort the cells, if the tree keeps none sorted, and pool them where that pays.

    `count` is the number of pooled cells, or -1 while they are still the rows' own.
    """
    here, targets, pool = growth.nodes[node], growth.targets, scratch.pool
    rows, is_category = growth.cells[-1, here.start : here.stop], growth.n_labels[feature] > 0
    cells = growth.cells[min(feature, len(growth.cells) - 2), here.start : here.stop]
    may_pool, needs_sizes = can_pool(targets), growth.rules.min_samples_leaf > 1
    count, sizes = int64(-1), growth.sizes[: len(growth.sizes) * needs_sizes]
    has_many_labels = growth.cross_fitting.columns[feature]
    if len(scratch.buckets.ranks):
        count = _pool_or_sort(growth, node, feature, width, scratch)
    if has_many_labels:
        group_rare_labels(cells, scratch.arranged, growth.cross_fitting.least_rows)
        if targets.criterion == ABSOLUTE_ERROR:
            _restore_row_order(cells[len(cells) - count_blanks(cells) :], rows, scratch.goes_left)
    if count < 0 and not (cells[0] ^ cells[-1]) >> RANK_SHIFT:
        count = 0
    if count < 0 and may_pool and (is_category or _has_long_runs(cells, width)):
        count = pool_runs(targets, sizes, cells, origin_of(targets, rows), width, pool)
    is_pooled = count >= 0
    if not is_pooled:
        return NodeColumn(cells, targets, growth.values[node], sizes, is_pooled)
    if count and not (pool.cells[0] ^ pool.cells[count - 1]) >> RANK_SHIFT:
        count = 0
    sizes = pool.sizes[: len(pool.sizes) * needs_sizes]
    return NodeColumn(
        pool.cells[:count], pool.targets, pool.value[: max(width, 1)], sizes, is_pooled
    )


@inlined
def put_blanks_first(cells: Array, arranged: Array) -> int:
    """Returns their number."""
    blanks = count_blanks(cells)
    copy_cells(cells[len(cells) - blanks :], arranged)
    copy_cells(cells[: len(cells) - blanks], arranged[blanks:])
    return blanks


@apart
def arrange_labels(
    growth: CartGrowth, node: int, column: NodeColumn, to_beat: float, scratch: CartScratch
) -> tuple[int, float]:
    """Returns the number of labels, and the gain of a branch for each.

    No subset gains more than a branch for each label. So if even that cannot pass `to_beat`,
    nothing is arranged, and the number is 0.
    """
    here, rules = growth.nodes[node], growth.rules
    cells, targets, value, sizes = column[:4]
    integers, shares = scratch.label_integers, scratch.label_values
    weights, keys, width = scratch.label_floats[0], scratch.label_floats[1], len(value)
    count = first = heaviest = 0
    gain, too_small = here.weight * here.impurity, False
    if targets.criterion == SQUARED_ERROR:  # Pooled means tell only the spread between labels.
        gain = 0.0
    while first < len(cells):
        if targets.criterion == SQUARED_ERROR:  # Each label is one pooled cell.
            stop, weight, impurity = first + 1, targets.weight[cells[first] & ROW_MASK], 0.0
            shares[count, 0] = targets.quantity[cells[first] & ROW_MASK]
        else:
            stop = label_end(cells, first)
            weight, impurity = summarise(targets, cells[first:stop], shares[count, :width])
        n_rows = rows_in(sizes, cells[first:stop])
        integers[0, count], integers[1, count], integers[2, count] = first, stop - first, n_rows
        weights[count] = weight
        keys[count] = 0.0 if rules.branch_per_label else shares[count, width - 1]
        if targets.criterion == SQUARED_ERROR:
            scale = 2.0 if growth.targets.criterion == GINI else 1.0
            gain += scale * weight * (shares[count, 0] - value[0]) ** 2
        else:
            gain -= weight * impurity
        too_small |= n_rows < rules.min_samples_leaf
        if weight >= weights[heaviest] or cells[first] >> RANK_SHIFT == BLANK_RANK:
            heaviest = count
        count, first = count + 1, stop
    gain = max(gain, 0.0)
    if gain <= to_beat:
        return 0, gain
    keys, order = keys[:count], integers[3, :count]
    criterion, is_wide = targets.criterion, width > 2
    if criterion == SEVERAL_TARGETS:  # Gini's search is one by squared error.
        criterion, is_wide, origin = int64(GINI), True, scratch.counts[width : 2 * width]
        standardize(shares[:count], value, targets.factors, here.impurity, origin)
        value = origin
    if rules.branch_per_label:
        keys[heaviest] = 1.0  # The last branch also takes blanks and labels that it never saw.
    elif is_wide and count <= MOST_LABELS_TO_TRY_ALL:
        key_by_best_subset(
            criterion, integers[2], weights, shares, value,
            here.weight, rules.min_samples_leaf, scratch.counts, keys,
        )  # fmt: skip
    elif is_wide:
        key_by_principal_axis(weights, shares, value, scratch.counts, keys)
    sort_by_key(keys, order)
    first = 0
    for label in order:
        if targets.criterion == SQUARED_ERROR:
            scratch.arranged[first] = cells[label]
        else:
            copy_cells(cells[integers[0, label] :][: integers[1, label]], scratch.arranged[first:])
        first += integers[1, label]
    return count, NO_CUT if too_small else gain


@inlined
def is_heavier(side: float, total: float) -> bool:
    """Where training saw no blank, blanks follow the heavier side."""
    return 2 * side > total * (1 + TIE)


@apart
def part_labels(arranged: Array, weight: Array, total: float, split: Any, sides: Array) -> int:
    """Note by rank which labels go left, and count them. The last of `sides` is for a blank."""
    cut, blank, labels, labels_before, weight_before = -1, -1, 0, 0, 0.0
    for k in range(len(arranged)):
        rank = arranged[k] >> RANK_SHIFT
        if cut < 0 and rank == split.cut:
            cut, labels_before = k, labels
        blank = k if rank == BLANK_RANK else blank
        labels += k == 0 or rank != arranged[k - 1] >> RANK_SHIFT
        weight_before += weight_of(weight, arranged[k] & ROW_MASK) * (cut < 0)
    blanks_before = blank < cut if blank >= 0 else is_heavier(weight_before, total)
    # A node lists the labels that go left, so the side that takes all the others is the right.
    flip = blanks_before and split.branches == 2
    for k in range(len(arranged)):
        sides[min(arranged[k] >> RANK_SHIFT, len(sides) - 1)] = (k < cut) != flip
    return labels - labels_before if flip else labels_before
