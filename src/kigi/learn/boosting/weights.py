"""Rows that outweigh the rest of the table.

A tree can give such a row a leaf of its own. But there is only one starting score, one penalty and
one held-out loss for all rows, and these would suit that row and no other.
"""

from typing import NamedTuple

import numpy as np

from kigi.kernels.jit import Array
from kigi.learn.boosting.precision import finest_bits
from kigi.learn.team import Team

_FEW_ROWS, _FEW_SHARE = 20, 0.05  # More heavy rows than this are a table in their own right.
_GAP = 1000  # Counts and populations tail off with no such gap, and are taken as they are.
_ORDINARY_BITS = 6  # What an ordinary row's gradient keeps beside the heaviest one's.


class Weights(NamedTuple):
    in_choices: Array | None  # No row counts for more than all the ordinary ones together.
    in_trees: Array | None  # As given, unless that would round the ordinary rows to nothing.
    heavy: Array = np.empty(0, np.intp)  # The rows that were given more than that.


def tempered(weights: Array | None, team: Team) -> Weights:
    n_rows = 0 if weights is None else team.size_of(len(weights))
    few = min(_FEW_ROWS, int(_FEW_SHARE * n_rows))
    if weights is None or not few:
        return Weights(weights, weights)

    def heaviest(*parts: Array) -> Array:
        return np.sort(np.concatenate(parts))[-few - 1 :]

    top = team.pool(heaviest, heaviest(weights))
    usual, most = top[0], top[-1]
    [ordinary] = team.sums(np.minimum(weights, usual))
    if most <= ordinary or not (top[1:] > _GAP * top[:-1]).any():
        return Weights(weights, weights)

    def within(limit: float) -> Array:
        """The heavy rows shrink together, and so keep their ratios as long as they stay heavy."""
        return np.maximum(np.minimum(weights, usual), weights * min(1, limit / most))

    room = max(1, 2 ** (finest_bits(n_rows) - _ORDINARY_BITS) / n_rows)
    return Weights(within(ordinary), within(room * ordinary), np.flatnonzero(weights > ordinary))
