"""Sums of floats that do not depend on the order of adding, or on who added which.

A float is a whole number times a power of two. Those with nearly the same power share a pair of
integer cells, which can take 2³³ numbers without rounding or overflow.
"""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import int64, kernel

CELLS = 512
_HALF = 30
_UNITS = np.ldexp(1.0, np.arange(CELLS) // 2 * 8 + np.arange(CELLS) % 2 * _HALF - 1074)


@kernel
def add_exactly(values: Array, cells: Array) -> None:
    for i in range(len(values)):
        bits = int64(np.float64(values[i]).view(np.int64))
        exponent, sign = (bits >> 52) & 0x7FF, (bits >> 63) | 1
        power = max(exponent - 1, 0)
        digits = ((bits & ((1 << 52) - 1)) | (min(exponent, 1) << 52)) << (power & 7)
        at = np.uint64(power >> 3 << 1)
        cells[at] += sign * (digits & ((1 << _HALF) - 1))
        cells[at + np.uint64(1)] += sign * (digits >> _HALF)


@kernel
def total_of(cells: Array) -> float:
    total = 0.0
    for i in range(CELLS):
        if cells[i]:
            total += cells[i] * _UNITS[i]
    return total
