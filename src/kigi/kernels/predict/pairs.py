"""Many pairs of columns at once. `kigi.features.Pair` is the plain rule that this follows."""

import math

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel

OPERATORS = "sum", "product", "ratio"
PAIR = np.dtype([*((n, np.int64) for n in ("first", "second", "operator")), ("weight", np.float64)])


@kernel
def append_pairs(pairs: Array, cells: Array, row_step: int, column_step: int, out: Array) -> None:
    """Fill `out`, which is columns × rows, with a `Matrix`'s columns and then with the pairs."""
    width, n_rows = len(out) - len(pairs), index(out.shape[1])
    for column in range(width):
        for row in range(n_rows):
            out[column, row] = cells[index(column * column_step) + row * index(row_step)]
    for number in range(len(pairs)):
        pair, own = pairs[number], out[width + number]
        first, second, operator, weight = (
            out[pair.first],
            out[pair.second],
            pair.operator,
            pair.weight,
        )
        for row in range(n_rows):
            if operator == 0:
                value = first[row] + weight * second[row]
            else:
                value = first[row] * second[row] if operator == 1 else first[row] / second[row]
            own[row] = value if abs(value) < math.inf else math.nan
