"""Identical rows as one heavier row. A table of a few labels has far fewer kinds than rows."""

from dataclasses import replace

import numpy as np

from kigi.kernels.jit import Array
from kigi.kernels.row_hash import group_copies, hash_rows
from kigi.learn.training import TrainingSet
from kigi.table.table import matrix_of

_FEWEST_ROWS = 2000


def merge_copies(data: TrainingSet) -> tuple[TrainingSet, Array]:
    """The distinct rows of a dense table of classes, and how many each stands for.

    Unless that halves the table, it stays as it is and the counts are empty.
    """
    n_rows, n_columns = data.table.values.shape
    if n_rows < _FEWEST_ROWS:
        return data, np.empty(0)
    matrix, hashes = matrix_of(data.table.values), data.target.astype(np.uint64)
    hash_rows(*matrix, n_columns, hashes)
    slots = np.full(1 << n_rows.bit_length(), -1, np.int32)
    firsts, groups = np.empty(n_rows // 2, np.intp), np.empty(n_rows, np.intp)
    if not (count := group_copies(*matrix, n_columns, data.target, hashes, slots, firsts, groups)):
        return data, np.empty(0)
    copies = np.bincount(groups).astype(np.float64)
    weights = copies if data.weights is None else np.bincount(groups, data.weights)
    return replace(data.take(firsts[:count]), weights=weights), copies
