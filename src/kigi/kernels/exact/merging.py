"""Find the rows that are identical, target and all."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import int64, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)


@kernel
def merge_rows(
    cells: Array, row_step: int, column_step: int, target: Array,
    slots: Array, distinct: Array, count: int, merged_into: Array,
) -> int:  # fmt: skip
    """Add each new row to the `count` in `distinct`, target last, and return the new count.

    It stops once `distinct` is full. `slots` is a hash table, a power of two long, that starts
    as -1.
    """
    bits, width, mask = distinct.view(np.uint64), distinct.shape[1], np.uint64(len(slots) - 1)
    for row in range(len(target)):
        if count == len(distinct):
            break
        code = np.uint64(0)
        for column in range(width):
            place = np.uint64(row * row_step + column * column_step)
            value = np.float64(cells[place]) if column < width - 1 else target[row]
            distinct[count, column] = value + 0.0 if value == value else np.nan
            code = (code ^ bits[count, column]) * _ODD
            code ^= code >> np.uint64(32)
        slot = code * _ODD >> np.uint64(32) & mask
        while slots[slot] >= 0:
            other, differs = np.uint32(slots[slot]), np.uint64(0)
            for column in range(width):
                differs |= bits[other, column] ^ bits[count, column]
            if not differs:
                break
            slot = slot + np.uint64(1) & mask
        if slots[slot] < 0:
            slots[slot], count = count, count + 1
        merged_into[row] = slots[slot]
    return int64(count)
