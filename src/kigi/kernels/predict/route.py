"""The routing rule: which child a value goes to. It is the reference for every faster engine."""

from typing import NamedTuple

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, int64, kernel

LEFT, RIGHT, BOTH = 0, 1, 2
LEAF = -1


class Splits(NamedTuple):
    """What routing needs of a tree; `kigi.model.tree.Tree` describes the fields."""

    feature: Array
    left: Array
    threshold: Array
    missing: Array
    unseen: Array
    label_offsets: Array
    label_codes: Array
    weight: Array


@inlined
def side_of(splits: Splits, node: int, value: float, unseen_code: int) -> int:
    """LEFT, RIGHT or BOTH. `unseen_code` is negative in a column that is not of categories."""
    if value != value:
        return int64(splits.missing[node])
    if unseen_code < 0:
        return int64(value > splits.threshold[node])
    if value == unseen_code:
        return int64(splits.unseen[node])
    low, high = int64(splits.label_offsets[node]), int64(splits.label_offsets[node + 1])
    while low < high:
        middle = (low + high) >> 1
        if splits.label_codes[middle] == value:
            return LEFT
        if splits.label_codes[middle] < value:
            low = middle + 1
        else:
            high = middle
    return RIGHT


@inlined
def left_share(splits: Splits, node: int) -> float:
    """The part of a node's training weight that went left."""
    left = splits.left[node]
    total = splits.weight[left] + splits.weight[left + 1]
    return splits.weight[left] / total if total > 0 else 0.5


@kernel
def side_at(splits: Splits, node: int, value: float, unseen_code: int) -> int:
    return side_of(splits, node, value, unseen_code)
