"""Passes over all rows. Sums are in whole units, and so do not depend on who adds which rows."""

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.runtime.jit import int64, kernel
from kigi.kernels.runtime.lanes import where

_BLOCK = 1024  # Rows whose projection stays in the nearest cache while all outputs are added.
SQUARED_BITS = 15  # Derivatives are cut to this many bits before their squares are summed.


@kernel
def find_largest(values: Array, weights: Array, largest: Array) -> None:
    for output in range(len(values)):
        own, most = values[output], 0
        for row in range(index(len(weights))):  # As bits, whose maximum vectorises.
            most = max(most, int64(np.float64(abs(own[row] * weights[row])).view(np.int64)))
        largest[output] = np.int64(most).view(np.float64)


@kernel
def add_squares(values: Array, weights: Array, largest: Array, squares: Array) -> None:
    """In units of `largest`, over 2 ** `SQUARED_BITS`."""
    for output in range(len(values)):
        own, scale, total = values[output], 2.0**SQUARED_BITS / largest[output], 0
        for row in range(index(len(weights))):
            whole = np.int32(abs(own[row] * weights[row]) * scale + 0.5)
            total += int64(np.int32(whole * whole))
        squares[output] = total


@kernel
def project(values: Array, direction: Array, projection: Array) -> None:
    for start in range(0, len(projection), _BLOCK):
        part = projection[start : start + _BLOCK]
        for i in range(index(len(part))):
            part[i] = 0.0
        for output in range(len(values)):
            own, share = values[output][start:], direction[output]
            for i in range(index(len(part))):
                part[i] += share * own[i]


@kernel
def project_pinball(
    raw: Array, target: Array, levels: Array, direction: Array, projection: Array
) -> None:
    """`project` of the pinball gradients. Never storing them halves the time of a round."""
    for start in range(0, len(projection), _BLOCK):
        part, actual = projection[start : start + _BLOCK], target[start:]
        for i in range(index(len(part))):
            part[i] = 0.0
        for output in range(len(raw)):
            own, share, level = raw[output][start:], direction[output], levels[output]
            over, under = share * (1.0 - level), share * -level
            for i in range(index(len(part))):
                part[i] += where(own[i] > actual[i], over, where(own[i] < actual[i], under, 0.0))


@kernel
def add_by_leaf(values: Array, weights: Array, leaves: Array, scales: Array, sums: Array) -> None:
    for start in range(0, len(leaves), _BLOCK):
        part, heft = leaves[start : start + _BLOCK], weights[start:]
        for output in range(len(values)):
            own, total, scale = values[output][start:], sums[output], scales[output]
            for i in range(index(len(part))):
                total[index(int64(part[i]))] += int64(own[i] * heft[i] * scale)


@kernel
def add_steps(raw: Array, leaves: Array, steps: Array) -> None:
    for start in range(0, len(leaves), _BLOCK):
        part = leaves[start : start + _BLOCK]
        for output in range(len(raw)):
            own, step = raw[output][start:], steps[output]
            for i in range(index(len(part))):
                own[i] += step[index(int64(part[i]))]
