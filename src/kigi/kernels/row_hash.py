"""A hash of each row, to find the rows that repeat."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel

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
