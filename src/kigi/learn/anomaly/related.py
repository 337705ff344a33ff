"""Which columns say something about which: a chi-squared test of every pair, in one product."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from kigi.arrays import Array, starts_of
from kigi.learn.anomaly.passing import ranks

_MOST_ROWS, _MOST_CELLS = 8_000, 2_000_000
_MOST_GROUPS, _GROUPS_IN_ALL = 32, 2_000  # Labels share groups, so that a wide table stays quick.
_BY_CHANCE = 0.01  # That a column of noise is found to be related to any other.


class Relations(NamedTuple):
    """Each is columns × columns."""

    strength: Array  # About a squared correlation.
    is_significant: Array


def relations(values: Array, is_label: list[bool]) -> Relations:
    """`values` holds rows in a random order."""
    n_columns = values.shape[1]
    values = values[: min(_MOST_ROWS, _MOST_CELLS // n_columns)]
    n_groups = int(np.clip(_GROUPS_IN_ALL // n_columns, 3, _MOST_GROUPS))
    bases = [
        _basis(column, n_groups if label else 0)
        for column, label in zip(values.T, is_label, strict=True)
    ]
    starts, joined = starts_of([basis.shape[1] for basis in bases]), np.hstack(bases)
    squares = np.square(joined.T @ joined)
    sums = np.add.reduceat(np.add.reduceat(squares, starts), starts, axis=1).astype(np.float64)
    sizes = np.diff(starts, append=len(squares))
    freedom = np.outer(sizes, sizes)
    strength = sums - freedom / len(values)
    is_significant = chdtrc(freedom, sums * len(values)) * n_columns < _BY_CHANCE
    np.fill_diagonal(is_significant, False)
    return Relations(strength, is_significant)


def _basis(column: Array, n_groups: int) -> Array:
    """Orthonormal columns that span the groups of labels, or a number's rank and its square."""
    if n_groups:
        _, which, counts = np.unique(column, return_inverse=True, return_counts=True)
        groups = np.argsort(np.argsort(-counts, kind="stable"))[which] % n_groups
        spanning = (groups[:, np.newaxis] == np.arange(min(n_groups, len(counts)))).astype(float)
    else:
        spanning = ranks(column[:, np.newaxis]) ** [1, 2]
    spanning -= spanning.mean(axis=0)
    sizes, directions = np.linalg.eigh(spanning.T @ spanning)
    kept = sizes > 1e-6
    basis = spanning @ (directions[:, kept] / np.sqrt(sizes[kept]))
    return (basis if kept.any() else np.zeros((len(column), 1))).astype(np.float32)
