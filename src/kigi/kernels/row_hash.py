"""A hash of each row, to find the rows that repeat."""

import numpy as np

from kigi.kernels.jit import Array, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)


@kernel
def hash_rows(cells: Array, row_step: int, column_step: int, n_columns: int, hashes: Array) -> None:
    """Mix each row into `hashes`, a block of rows at a time, which suits either layout."""
    for first in range(0, len(hashes), 256):
        block = hashes[first : first + 256]
        for column in range(n_columns):
            start = first * row_step + column * column_step
            for i in range(len(block)):
                value = np.float64(cells[np.uint64(start + i * row_step)])
                bits = np.float64(value + 0.0).view(np.uint64) if value == value else _ODD
                mixed = (block[i] ^ bits ^ (bits >> np.uint64(32))) * _ODD
                block[i] = mixed ^ (mixed >> np.uint64(29))


@kernel
def group_copies(
    cells: Array, row_step: int, column_step: int, n_columns: int, label: Array, hashes: Array,
    slots: Array, firsts: Array, groups: Array,
) -> int:  # fmt: skip
    """Number the distinct rows in `groups`, and note where each first occurs. Returns how many
    there are, or 0 if `firsts` is too short. `slots` is a power of two of -1s."""
    count, mask = 0, len(slots) - 1
    for row in range(len(hashes)):
        slot = np.int64(hashes[row]) & mask
        while slots[slot] >= 0:
            other = firsts[slots[slot]]
            is_same = hashes[other] == hashes[row] and label[other] == label[row]
            for column in range(n_columns if is_same else 0):
                mine = cells[np.uint64(row * row_step + column * column_step)]
                its = cells[np.uint64(other * row_step + column * column_step)]
                is_same &= (mine == its) | ((mine != mine) & (its != its))
            if is_same:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            if count == len(firsts):
                return 0
            slots[slot], firsts[count], count = count, row, count + 1
        groups[row] = slots[slot]
    return count
