"""Find identical rows by their 64-bit hashes. Identical columns are the rows of the transpose."""

from typing import Any

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.kernels.runtime.hashing import hash_rows, number_hashes
from kigi.table.table import matrix_of


def row_hashes(*matrices: Any) -> Array:
    """One hash for each row of some dense or sparse matrices that stand side by side."""
    hashes = np.zeros(matrices[0].shape[0], np.uint64)
    for matrix in matrices:
        if sparse.issparse(matrix):
            hashes += _sums_of_cell_hashes(matrix.tocsr())
        else:
            floats = matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)
            hash_rows(*matrix_of(floats), matrix.shape[1], hashes)
    return hashes


def _sums_of_cell_hashes(matrix: Any) -> Array:
    keys = np.random.default_rng(0).integers(2**64, size=matrix.shape[1], dtype=np.uint64)
    cells = keys[matrix.indices]
    # After one round of mixing, two cells that swapped values could keep their sum.
    for _ in range(2):
        hash_rows(*matrix_of(matrix.data[:, np.newaxis]), 1, cells)
    cells[matrix.data == 0] = 0
    return np.diff(np.insert(cells.cumsum(), 0, 0)[matrix.indptr])


def distinct_hashes(hashes: Array) -> tuple[Array, Array]:
    """Where each distinct hash first appears, in order, and which of those each one is."""
    slots = np.full(1 << (3 * len(hashes) // 2).bit_length(), -1, np.int32)
    first, which = np.empty((2, len(hashes)), np.intp)
    return first[: number_hashes(hashes.view(np.uint64), slots, first, which)], which


def first_identical_rows(matrix: Any) -> Array:
    """For each row, the first one that equals it."""
    first, which = distinct_hashes(row_hashes(matrix))
    return first[which]
