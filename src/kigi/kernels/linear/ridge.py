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
    return solve_factored(cholesky(gram, penalty), moments[np.newaxis])[0]


def cholesky(gram: Array, penalty: Array) -> Array:
    """The lower factor of `gram + diag(penalty)`."""
    factor = np.ascontiguousarray(gram + np.diag(penalty))
    _factor(factor, np.empty(WIDTH))
    return factor


def solve_factored(factor: Array, moments: Array) -> Array:
    """A row of coefficients for each row of `moments`."""
    coefficients = moments.copy()
    _solve(factor, coefficients, np.empty(WIDTH))
    return coefficients


def combinations(coefficients: Array, design: Array) -> Array:
    """`coefficients × design`."""
    result = np.zeros((len(coefficients), design.shape[1]))
    _add_combinations(np.ascontiguousarray(coefficients), design, result)
    return result


def products(values: Array, design: Array) -> Array:
    """`values × designᵀ`."""
    result = np.zeros((len(values), len(design)))
    _add_products(np.ascontiguousarray(values), design, result, np.empty(WIDTH))
    return result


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
def _add_products(values: Array, design: Array, result: Array, spare: Array) -> None:
    for start in range(0, design.shape[1], _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, design.shape[1])
        for term in range(len(design)):
            for output in range(len(values)):
                result[output, term] += _dot(values[output], design[term], start, stop, spare)


@kernel
def _add_combinations(coefficients: Array, design: Array, result: Array) -> None:
    for start in range(0, design.shape[1], _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, design.shape[1])
        for term in range(len(design)):
            for output in range(len(result)):
                own, values, factor = result[output], design[term], coefficients[output, term]
                for row in range(index(start), index(stop)):
                    own[row] += factor * values[row]


@kernel
def _factor(matrix: Array, spare: Array) -> None:
    """Cholesky's method, in place on the lower half."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j] - _dot(matrix[i], matrix[j], 0, j, spare)
            least = 1e-12 * matrix[i, i] + 1e-300
            matrix[i, j] = math.sqrt(max(rest, least)) if i == j else rest / matrix[j, j]


@kernel
def _solve(factor: Array, vectors: Array, spare: Array) -> None:
    """The answers replace the `vectors`."""
    size = len(factor)
    for output in range(len(vectors)):
        vector = vectors[output]
        for i in range(size):
            vector[i] = (vector[i] - _dot(factor[i], vector, 0, i, spare)) / factor[i, i]
        for i in range(size - 1, -1, -1):
            vector[i] /= factor[i, i]
            for j in range(i):
                vector[j] -= factor[i, j] * vector[i]
