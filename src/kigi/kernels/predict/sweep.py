"""Predict small trees by sweeping each split over a block of rows, a byte for each row.

A block is first turned into lanes, each one byte a row, so that any split is `lane & mask > cut`.
Rows then start in slot 0. A split leaves its left child in its own slot and opens a new one for
its right child. Parents come before children, so one pass over the splits settles every row.
"""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel, subkernel
from kigi.kernels.runtime.vectors import (
    BLOCK,
    FAN,
    choose,
    count_below,
    first_slots,
    moved,
    on_stack,
    store_slots,
)

MAX_SPLITS = 255  # In one tree, so that a slot fits in a byte.
# A search ranks a number among some of its column's thresholds, and fills two lanes: the rank with
# 255 for a blank, and that plus one, in which a blank wraps round to 0.
MAX_EDGES = 254
# A search's edges are padded to FAN runs of FAN, and led by the last edge of each run.
SEARCH_SIZE = FAN + FAN * FAN
# A look-up fills one lane with `answers[answers_at + code]`, whose bits are eight splits of labels.
LOOKUP = np.dtype([(name, np.uint64) for name in ("column", "answers_at", "blank_code")])
SPLIT = np.dtype(
    [("lane", np.uint32), *((name, np.uint8) for name in ("mask", "cut", "source", "target"))]
)
# A slot's values are the `width` from `values[values_at + slot * width]`.
SWEPT_TREE = np.dtype(
    [(name, np.uint64) for name in ("splits_at", "splits_end", "values_at", "width", "output")]
)

_TILE = 64  # Rows that stay in the nearest cache while all their columns are searched.
_FOUR_BLOCKS = 4 * BLOCK
u64 = np.uint64


@subkernel
def _search(
    columns: Array, edges: Array, cells: Array, origin: int, row_step: int, column_step: int,
    count: int, lanes: Array,
) -> None:  # fmt: skip
    for tile in range(0, count, _TILE):
        for search in range(len(columns)):
            first, top = origin + columns[search] * column_step, search * SEARCH_SIZE
            lane = 2 * search * BLOCK
            for i in range(tile, min(tile + _TILE, count)):
                value = cells[u64(first + i * row_step)]
                passed = count_below(edges, top, value) * u64(FAN)
                rank = passed + count_below(edges, u64(top + FAN) + passed, value)
                rank = choose(value != value, 255, rank)
                lanes[u64(lane + i)], lanes[u64(lane + BLOCK + i)] = rank, rank + u64(1)


@subkernel
def _look_up(
    lookups: Array, answers: Array, cells: Array, origin: int, row_step: int, column_step: int,
    count: int, lanes: Array, first_lane: int,
) -> None:  # fmt: skip
    codes, column = on_stack(BLOCK, np.uint32), np.int64(-1)
    for index in range(len(lookups)):
        lookup = lookups[index]
        if np.int64(lookup.column) != column:
            column = np.int64(lookup.column)
            for i in range(count):
                value = cells[u64(origin + column * column_step + i * row_step)]
                codes[i] = choose(value != value, lookup.blank_code, np.int64(value))
        lane, answers_at = (first_lane + index) * BLOCK, lookup.answers_at
        for i in range(count):
            lanes[u64(lane + i)] = answers[answers_at + codes[i]]


@subkernel
def _add_trees(
    trees: Array, splits: Array, values: Array, lanes: Array, scores: Array, start: int, count: int
) -> None:
    """Trees of one output are added four at a time, in their order, to spare loads and stores."""
    ends, index = on_stack(_FOUR_BLOCKS, np.uint8), 0
    while index < len(trees):
        tree, group = trees[index], 1
        width, output, a = tree.width, tree.output, tree.values_at
        if index + 3 < len(trees) and width == 1 and trees[index + 3].output == output:
            group = 4
        for t in range(group):
            slots = first_slots()
            for s in range(trees[index + t].splits_at, trees[index + t].splits_end):
                split = splits[s]
                lane = split.lane * BLOCK
                slots = moved(slots, lanes, lane, split.mask, split.cut, split.source, split.target)
            store_slots(ends, t * BLOCK, slots)
        if group == 4:
            b, c = trees[index + 1].values_at, trees[index + 2].values_at
            d = trees[index + 3].values_at
            for i in range(count):
                row = u64(start + i)
                total = scores[row, output] + values[a + ends[i]] + values[b + ends[BLOCK + i]]
                total += values[c + ends[2 * BLOCK + i]]
                scores[row, output] = total + values[d + ends[3 * BLOCK + i]]
        else:
            for k in range(width):
                for i in range(count):
                    scores[u64(start + i), output + k] += values[a + ends[i] * width + k]
        index += group


@kernel
def add_swept(
    columns: Array, edges: Array, lookups: Array, answers: Array,
    trees: Array, splits: Array, values: Array, lanes: Array,
    cells: Array, row_step: int, column_step: int, first_row: int, scores: Array,
) -> None:  # fmt: skip
    """Add every tree to `scores`. The trees are equally wide, and sorted by output."""
    for start in range(0, len(scores), BLOCK):
        origin, count = (first_row + start) * row_step, min(BLOCK, len(scores) - start)
        _search(columns, edges, cells, origin, row_step, column_step, count, lanes)
        _look_up(
            lookups, answers, cells, origin, row_step, column_step, count, lanes, 2 * len(columns)
        )
        _add_trees(trees, splits, values, lanes, scores, start, count)
