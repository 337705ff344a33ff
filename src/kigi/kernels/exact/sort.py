"""Sorted columns for the exact grower, and the partition that keeps them sorted.

A cell is one int64: the rank of its value in the column above the row that it came from.
Equal values are in row order, and blanks come last.
"""

from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, int64, kernel, subkernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store, where

RANK_SHIFT = 32
ROW_MASK = (1 << RANK_SHIFT) - 1
BLANK_RANK = (1 << 31) - 1
DIGIT_BITS = 11
_PLACE_BITS = 7
FEW_ROWS, FEW_RANKS = 1 << _PLACE_BITS, BLANK_RANK >> _PLACE_BITS  # The limits of `sort_few`.
LANE_NUMBERS = np.arange(WIDTH, dtype=np.int32)

_MAGNITUDE = (1 << 63) - 1
_INFINITY = 0x7FF << 52
_BLANK_KEY = 0x7FF8 << 48


def rows_of_cells(cells: Array) -> Array:
    return cells & ROW_MASK


def run_starts(cells: Array) -> Array:
    """The positions in some arranged cells at which the value changes."""
    return np.flatnonzero(np.diff(cells >> RANK_SHIFT)) + 1


@inlined
def count_blanks(cells: Array) -> int:
    low, high = int64(0), len(cells)
    while low < high and cells[-1] >> RANK_SHIFT == BLANK_RANK:
        middle = (low + high) >> 1
        if cells[middle] >> RANK_SHIFT == BLANK_RANK:
            high = middle
        else:
            low = middle + 1
    return len(cells) - high


@inlined
def copy_cells(source: Array, target: Array) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@inlined
def label_end(cells: Array, first: int) -> int:
    """Where the run of cells with the same label as `cells[first]` stops."""
    stop, limit = first + 1, cells[first] | ROW_MASK
    while stop < len(cells) and cells[stop] <= limit:
        stop += 1
    return stop


@kernel
def sort_by_counting(columns: Array, counts: Array, spare: Array, done: Array) -> None:
    """Turn into cells each column of whole numbers that lie near enough to its first.

    Codes and counts mostly do. `counts` has a slot for each such number, and one for blanks.
    """
    blank = len(counts) - 1
    for index in range(len(columns)):
        column, values, row = columns[index], columns[index].view(np.float64), 0
        while row < len(values) - 1 and values[row] != values[row]:
            row += 1
        done[index] = _find_slots(values, values[row] - blank // 2, blank, spare)
        if not done[index]:
            continue
        for slot in range(len(counts)):
            counts[slot] = 0
        for row in range(len(column)):
            counts[spare[row]] += 1
        place = rank = 0
        for slot in range(len(counts)):  # Each count becomes a cell's rank and its place.
            size, counts[slot] = counts[slot], rank << RANK_SHIFT | place
            place, rank = place + size, BLANK_RANK if slot == blank - 1 else rank + (size > 0)
        for row in range(len(column)):
            entry = counts[spare[row]]
            column[entry & ROW_MASK], counts[spare[row]] = entry & ~ROW_MASK | row, entry + 1


@inlined
def _find_slots(values: Array, origin: float, blank: int, slots: Array) -> bool:
    for first in range(0, len(values), 256):
        fits, block, own = True, values[first : first + 256], slots[first:]
        for k in range(len(block)):
            value = block[k]
            place = min(blank, max(value - origin, 0.0)) if value == value else blank
            slot = own[k] = np.int32(place)
            fits &= (value != value) | ((origin + slot == value) & (slot < blank))
        if not fits:
            return False
    return True


@kernel
def pack_for_sorting(columns: Array, keys: Array, row_mask: int) -> None:
    """Turn float64 bits into integers of the same order, with the row in place of the low bits.

    NumPy sorts plain integers many times faster than it can argsort. `keys` keeps each whole value.
    """
    for index in range(len(columns)):
        for row in range(columns.shape[1]):
            magnitude = columns[index, row] & _MAGNITUDE
            key = -magnitude if columns[index, row] < 0 else magnitude
            key = keys[index, row] = _BLANK_KEY if magnitude > _INFINITY else key
            columns[index, row] = (key & ~row_mask) | row


@kernel
def rank_sorted(columns: Array, keys: Array, row_mask: int, ranked: Array) -> None:
    """Turn sorted words into cells. The caller sorts the keys of any column not `ranked`."""
    for index in range(len(columns)):
        ranked[index] = _rank_column(columns[index], keys[index], row_mask)


@inlined
def _rank_column(column: Array, keys: Array, row_mask: int) -> bool:
    """Where packing lost bits, first put near-equal values in order, unless they are too many."""
    lost = 0
    for row in range(len(keys)):
        lost |= keys[row]
    lossy = lost & row_mask != 0
    moves_left = 4 * len(column)
    for k in range(1, len(column) if lossy else 0):
        word, place = column[k], k
        while place and (column[place - 1] ^ word) & ~row_mask == 0:
            if keys[column[place - 1] & row_mask] <= keys[word & row_mask]:
                break
            column[place] = column[place - 1]
            place -= 1
        column[place] = word
        moves_left -= k - place
        if moves_left < 0:
            return False
    rank, previous = 0, column[0]
    for k in range(len(column)):
        word = column[k]
        differs = (word ^ previous) & ~row_mask != 0
        if lossy and not differs:
            differs = keys[word & row_mask] != keys[previous & row_mask]
        rank += differs
        is_blank = word >= _BLANK_KEY
        column[k] = ((BLANK_RANK if is_blank else rank) << RANK_SHIFT) | (word & row_mask)
        previous = word
    return True


@inlined
def sort_few(ranks: Array, rows: Array, cells: Array, spare: Array) -> None:
    """Place each cell by counting the lesser ones, for sixteen cells at a time.

    Its key is 32 bits: the rank above the position. `ranks` is read a little past the rows.
    """
    n = len(rows)
    for first in range(0, n, WIDTH):
        rank = load(ranks, first)
        rank = where(rank > FEW_RANKS, FEW_RANKS, rank)
        store(spare, first, (rank << _PLACE_BITS) + load(LANE_NUMBERS, 0) + first)
    for first in range(0, n, 2 * WIDTH):
        low, high = load(spare, first), load(spare, first + WIDTH)
        below_low = below_high = broadcast(np.int32(0))
        for k in range(n):
            below_low = where(low > spare[k], below_low + 1, below_low)
            below_high = where(high > spare[k], below_high + 1, below_high)
        store(spare, FEW_ROWS + first, below_low)
        store(spare, FEW_ROWS + first + WIDTH, below_high)
    for k in range(n):
        cells[np.uint32(spare[FEW_ROWS + k])] = int64(ranks[k]) << RANK_SHIFT | rows[k]


@inlined
def sort_rows(
    ranks: Array, rows: Array, n_ranks: int, cells: Array, spare: Array, counts: Array
) -> None:
    """Sort ascending rows, given their ranks, by radix."""
    first, varying = ranks[0], 0
    source, target = spare[: len(rows)], cells
    for k in range(len(rows)):
        rank = int64(ranks[k])
        source[k] = rank << RANK_SHIFT | rows[k]
        varying |= rank ^ first
    bits, width = 0, 6
    while varying >> bits and n_ranks >> bits:  # A blank is all ones, and so stays last.
        bits += 1
    while width < DIGIT_BITS and len(rows) >> width:
        width += 1
    n_passes = (bits + width - 1) // width
    width = (bits + n_passes - 1) // max(n_passes, 1)
    for step in range(n_passes):
        shift, mask, place = RANK_SHIFT + step * width, np.uint64((1 << width) - 1), 0
        for digit in range(1 << width):
            counts[digit] = 0
        for cell in source:
            counts[np.uint64(cell >> shift) & mask] += 1
        for digit in range(1 << width):
            counts[digit], place = place, place + counts[digit]
        for cell in source:
            bucket = np.uint64(cell >> shift) & mask
            at = counts[bucket]
            counts[bucket], target[np.uint32(at)] = at + 1, cell
        source, target = target, source
    for k in range(0 if n_passes & 1 else len(cells)):
        cells[k] = source[k]


@inlined
def is_left_of(cell: int, cut: int, blanks_left: bool) -> bool:
    """One rank past a blank wraps round to the least of integers."""
    step = np.uint64(blanks_left) << np.uint64(RANK_SHIFT)
    return int64(np.uint64(cell) + step) < (int64(cut) << RANK_SHIFT) + int64(step)


@subkernel
def partition(cells: Array, goes_left: Array, spare: Array) -> int:
    """Put first the cells whose rows go left, keeping their order, and count them.

    Four are read before any is written, since a load may have to wait for each store before it.
    """
    n, one = np.uint64(len(cells)), np.uint64(1)
    k = np.uint64(0)
    counts = k, k
    while k + np.uint64(4) <= n:
        a, b = cells[k], cells[k + one]
        c, d = cells[k + np.uint64(2)], cells[k + np.uint64(3)]
        side_a, side_b = goes_left[a & ROW_MASK], goes_left[b & ROW_MASK]
        side_c, side_d = goes_left[c & ROW_MASK], goes_left[d & ROW_MASK]
        counts = write_to_side(cells, spare, counts, a, side_a)
        counts = write_to_side(cells, spare, counts, b, side_b)
        counts = write_to_side(cells, spare, counts, c, side_c)
        counts = write_to_side(cells, spare, counts, d, side_d)
        k += np.uint64(4)
    for cell in cells[k:]:
        counts = write_to_side(cells, spare, counts, cell, goes_left[cell & ROW_MASK])
    copy_cells(spare[: counts[1]], cells[counts[0] :])
    return int64(counts[0])


@inlined
def write_to_side(left: Array, right: Array, counts: Any, cell: int, side: int) -> tuple[Any, Any]:
    """To avoid a branch, it writes to both sides and advances one of their `counts`."""
    left[counts[0]] = right[counts[1]] = cell
    return counts[0] + np.uint64(side), counts[1] + (np.uint64(side) ^ np.uint64(1))


@kernel
def select_rows(cells: Array, chosen: Array, subset: Array) -> None:
    """Copy the cells of the chosen rows, column by column. `subset` has just the room for them."""
    for index in range(len(cells)):
        k = count = np.uint64(0)
        while count < np.uint64(subset.shape[1]):
            cell = subset[index, count] = cells[index, k]
            count += np.uint64(chosen[cell & ROW_MASK])
            k += np.uint64(1)
