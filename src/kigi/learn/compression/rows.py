"""Made-up rows that are like new ones: each lies between a training row and a neighbour."""

import numpy as np

from kigi.arrays import Array

_LEAST_TREES = 8  # That say which rows are neighbours.
_FEW_VALUES, _ROWS_SURVEYED = 12, 2000  # A column with so few takes none between them.
# Of the cells, which come from the neighbour as they are. New rows do not all lie between old ones.
_SWAPPED = 0.15


def neighbours(slots: Array, count: int, random: np.random.RandomState) -> tuple[Array, Array]:
    """`count` pairs of rows that share a leaf in some tree. `slots` is trees × rows."""
    n_trees, n_rows = slots.shape
    turns = max(_LEAST_TREES, -(-count // n_rows))
    rows = np.array([random.permutation(n_rows)[: -(-count // turns)] for _ in range(turns)])
    leaves = slots[random.randint(n_trees, size=(turns, 1)), rows]
    rows = np.take_along_axis(rows, leaves.argsort(axis=1, kind="stable"), axis=1)
    order = random.permutation(rows.size)[:count]
    return rows.ravel()[order], np.roll(rows, 1, axis=1).ravel()[order]


def mixed_rows(
    values: Array, is_category: Array, first: Array, second: Array, random: np.random.RandomState
) -> Array:
    """Each is up to half of the way from row `first` to row `second`."""
    mixed = np.empty((len(first), values.shape[1]), order="F")
    way, draws = random.uniform(0, 0.5, len(first)), random.random_sample(2 * len(first))
    for index, column in enumerate(values.T):
        own, other = column[first], column[second]
        draw = draws[random.randint(len(first)) :][: len(first)]
        cells = np.where(draw < way, other, own)
        surveyed = column[:: 1 + len(column) // _ROWS_SURVEYED]
        if not is_category[index] and len(np.unique(surveyed)) > _FEW_VALUES:
            with np.errstate(invalid="ignore", over="ignore"):
                between = own + way * (other - own)
            cells = np.where(np.isfinite(between), between, cells)
        mixed[:, index] = np.where(draw > 1 - _SWAPPED, other, cells)
    return mixed
