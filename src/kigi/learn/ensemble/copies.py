"""Columns that only repeat an earlier one. Drawn at random, they would share its credit."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from hashlib import blake2b

import numpy as np

from kigi.arrays import Array
from kigi.learn.training import TrainingSet

_GLANCE_ROWS = 256


def copied_columns(data: TrainingSet, monotone: Array | None) -> Array:
    """A mask of them. Columns under different constraints are not copies."""
    values, kinds = data.table.values, data.table.schema.unseen_codes
    first = np.arange(len(kinds))
    if data.table.is_sparse:
        stored = values.tocsc()
        stored.eliminate_zeros()

        def whole(column: int) -> bytes:
            span = slice(*stored.indptr[column : column + 2])
            return blake2b(stored.indices[span].tobytes() + stored.data[span].tobytes()).digest()

        suspects = [first.tolist()]
    else:
        glance = values[:: max(1, len(values) // _GLANCE_ROWS)]

        def whole(column: int) -> bytes:
            return blake2b(values[:, column].tobytes()).digest()

        suspects = _alike(first.tolist(), lambda column: glance[:, column].tobytes())
    for columns in suspects:
        for same in _alike(columns, whole):
            first[same] = same[0]
    everywhere = data.comm.allreduce(lambda *both: np.vstack(both), first[np.newaxis])
    traits = np.vstack([everywhere, kinds, kinds if monotone is None else monotone])
    is_copy = np.ones(len(kinds), bool)
    is_copy[np.unique(traits, axis=1, return_index=True)[1]] = False
    return is_copy


def _alike(columns: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for column in columns:
        groups[key(column)].append(column)
    return [group for group in groups.values() if len(group) > 1]
