"""The algebra of a ridge fit. A BLAS library would round differently for each number of threads.

`design` is terms × rows.
"""

import math

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, kernel
from kigi.kernels.runtime.lanes import WIDTH, broadcast, load, store

_ROWS_AT_ONCE = 512  # So that every term's stretch stays in the cache.


def gram_matrix(design: Array, weights: Array) -> Array:
    """The lower half of `design × weights × designᵀ`."""
    gram = np.zeros((len(design), len(design)))
    _add_gram(design, weights, gram, np.empty(len(weights)), np.empty(WIDTH))
    return gram


def solve_ridge(gram: Array, penalty: Array, moments: Array) -> Array:
    """The coefficients for which `(gram + diag(penalty)) × coefficients = moments`."""
    coefficients = moments.copy()
    _solve(gram + np.diag(penalty), coefficients, np.empty(WIDTH))
    return coefficients


@inlined
def _dot(first: Array, second: Array, start: int, stop: int, spare: Array) -> float:
    even, odd, total = broadcast(0.0), broadcast(0.0), 0.0
    whole = stop - (stop - start) % (2 * WIDTH)
    for at in range(start, whole, 2 * WIDTH):
        even = even + load(first, at) * load(second, at)
        odd = odd + load(first, at + WIDTH) * load(second, at + WIDTH)
    store(spare, 0, even + odd)
    for lane in range(WIDTH):
        total += spare[lane]
    for at in range(whole, stop):
        total += first[at] * second[at]
    return total


@kernel
def _add_gram(design: Array, weights: Array, gram: Array, weighted: Array, spare: Array) -> None:
    for start in range(0, len(weights), _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, len(weights))
        for i in range(len(design)):
            for row in range(index(start), index(stop)):
                weighted[row] = design[i, row] * weights[row]
            for j in range(i + 1):
                gram[i, j] += _dot(weighted, design[j], start, stop, spare)


@kernel
def _solve(matrix: Array, vector: Array, spare: Array) -> None:
    """Cholesky's method on the lower half of `matrix`. The answer replaces `vector`."""
    size = len(vector)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] - _dot(matrix[i], matrix[j], 0, j, spare)
            least = 1e-12 * matrix[i, i] + 1e-300
            matrix[i, j] = math.sqrt(max(rest, least)) if i == j else rest / matrix[j, j]
        vector[i] = (vector[i] - _dot(matrix[i], vector, 0, i, spare)) / matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for j in range(i):
            vector[j] -= matrix[i, j] * vector[i]
