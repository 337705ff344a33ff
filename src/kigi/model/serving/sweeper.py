"""Lay trees out for `kernels.predict.sweep`, which suits many small trees and many rows."""

from functools import cached_property

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEFT
from kigi.kernels.predict.sweep import LOOKUP, MAX_EDGES, MAX_SPLITS, SPLIT, SWEPT_TREE, add_swept
from kigi.kernels.runtime.jit import aligned_zeros
from kigi.kernels.runtime.vectors import BLOCK, FAN
from kigi.model.rounding import float32_floor
from kigi.model.serving.joined import Joined, records, starts_of
from kigi.table.table import Matrix

_KEY_BITS = 40
_MAX_LANES = 1 << 16  # 32 MB a thread.
_LANES_A_TREE = 24  # With more, filling them takes longer than walking the trees.


def sweeper_for(joined: Joined) -> "Sweeper | None":
    """None where these trees cannot be swept, or are quicker to walk."""
    if joined.sizes.max() // 2 > MAX_SPLITS or joined.blends or np.ptp(joined.widths):
        return None
    if joined.widths[0] > 1 and joined.outputs.any():
        return None  # Their outputs may overlap, and then sorting would change the order of a sum.
    sweeper = Sweeper(Joined(sorted(joined.trees, key=lambda tree: tree.output), joined.schema))
    return (
        sweeper if sweeper.n_lanes <= min(_MAX_LANES, _LANES_A_TREE * len(joined.trees)) else None
    )


class Sweeper:
    def __init__(self, joined: Joined) -> None:
        splits = np.zeros(len(joined.feature), SPLIT)
        self.columns, edges = _lay_searches(joined, splits)
        self.edges = _aligned(edges)
        self.lookups, self.answers = _lay_lookups(joined, splits, 2 * len(self.columns))
        self.n_lanes = 2 * len(self.columns) + len(self.lookups)
        self.trees, self.values = _lay_slots(joined, splits)
        self.splits = splits[joined.is_inner]

    @cached_property
    def float32_edges(self) -> Array:
        return _aligned(float32_floor(self.edges))

    def add(self, matrix: Matrix, first_row: int, scores: Array) -> None:
        edges = self.edges if matrix.cells.dtype == np.float64 else self.float32_edges
        add_swept(
            self.columns, edges, self.lookups, self.answers,
            self.trees, self.splits, self.values, aligned_zeros((self.n_lanes * BLOCK,), np.uint8),
            *matrix, first_row, scores,
        )  # fmt: skip


def _aligned(array: Array) -> Array:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[:] = array
    return copy


def _groups_of(size: int, keys: Array) -> tuple[Array, Array]:
    """Cut each run of equal keys into groups of `size`. Gives each item's group and place in it."""
    place = (np.arange(len(keys)) - np.searchsorted(keys, keys)) % size
    return np.cumsum(place == 0) - 1, place


def _lay_searches(joined: Joined, splits: Array) -> tuple[Array, Array]:
    """Point each split of a number at its lane. Gives each search's column, and all their edges."""
    nodes = np.flatnonzero(joined.is_inner & (joined.schema.unseen_codes < 0)[joined.feature])
    thresholds, rank = np.unique(joined.field("threshold")[nodes], return_inverse=True)
    pairs = joined.feature[nodes].astype(np.int64) << 32 | rank
    pairs, pair = np.unique(pairs, return_inverse=True)
    search, place = _groups_of(MAX_EDGES, pairs >> 32)
    columns = pairs[place == 0] >> 32
    edges = np.full((len(columns), FAN * FAN), np.inf)
    edges[search, place] = thresholds[pairs & 0xFFFFFFFF]
    blank_goes_left = joined.field("missing")[nodes] == LEFT
    splits["lane"][nodes] = 2 * search[pair] + blank_goes_left
    splits["cut"][nodes] = place[pair] + blank_goes_left
    splits["mask"][nodes] = 255
    return columns, np.hstack([edges[:, FAN - 1 :: FAN], edges]).ravel()


def _lay_lookups(joined: Joined, splits: Array, first_lane: int) -> tuple[Array, Array]:
    """Point each split of labels at its bit of a lane. Gives the look-ups and their answers."""
    nodes = joined.label_splits
    if not len(nodes):
        return np.empty(0, LOOKUP), np.empty(0, np.uint8)
    owners, codes = _codes_going_left(joined)
    # Splits that agree share a bit. Where labels are too many to compare as bits, few agree.
    keys = np.bincount(owners, 1 << np.minimum(codes, _KEY_BITS), len(nodes)).astype(np.int64)
    keys = np.where(joined.label_counts < _KEY_BITS, keys, np.arange(len(nodes)))
    keys |= joined.feature[nodes].astype(np.int64) << _KEY_BITS
    keys, test = np.unique(keys, return_inverse=True)
    lookup, place = _groups_of(8, keys >> _KEY_BITS)
    columns = keys[place == 0] >> _KEY_BITS
    sizes = joined.schema.unseen_codes[columns] + 2
    lookup, mask, starts = lookup[test], (1 << place[test]).astype(np.uint8), starts_of(sizes)
    splits["lane"][nodes], splits["mask"][nodes] = first_lane + lookup, mask
    answers = np.full(sizes.sum(), 255, np.uint8)
    np.bitwise_and.at(answers, starts[lookup][owners] + codes, ~mask[owners])
    lookups = records(LOOKUP, len(sizes), column=columns, answers_at=starts, blank_code=sizes - 1)
    return lookups, answers


def _codes_going_left(joined: Joined) -> tuple[Array, Array]:
    """Places in `label_splits`, and codes. After a column's labels come unseen and then blank."""
    nodes = joined.label_splits
    owners = [np.arange(len(nodes)).repeat(joined.labels_listed[nodes])]
    codes = [joined.field("label_codes")]
    for past, name in enumerate(("unseen", "missing")):
        owners.append(np.flatnonzero(joined.field(name)[nodes] == LEFT))
        codes.append(joined.label_counts[owners[-1]] - 1 + past)
    return np.concatenate(owners), np.concatenate(codes)


def _lay_slots(joined: Joined, splits: Array) -> tuple[Array, Array]:
    """Give each split its slots. Gives the trees, and the values of the leaf in each slot."""
    inner, leaves = np.flatnonzero(joined.is_inner), np.flatnonzero(~joined.is_inner)
    n_splits, width = joined.sizes // 2, joined.widths[0]
    splits_at, slots_at = starts_of(n_splits), starts_of(n_splits + 1)
    opened = np.zeros(len(splits), np.int64)
    opened[joined.left[inner] + 1] = 1 + np.arange(len(inner)) - np.repeat(splits_at, n_splits)
    opener = np.arange(len(splits))
    opener[joined.left[inner]] = inner
    for _ in range(MAX_SPLITS.bit_length()):  # Each pass doubles the left children passed over.
        opener = opener[opener]
    slot = opened[opener]
    splits["source"][inner], splits["target"][inner] = slot[inner], slot[joined.left[inner] + 1]
    values = np.empty((len(leaves), width))
    places = np.repeat(slots_at, n_splits + 1) + slot[leaves]
    values[places] = joined.scaled_values().reshape(-1, width)[leaves]
    trees = records(
        SWEPT_TREE,
        len(joined.trees),
        splits_at=splits_at,
        splits_end=splits_at + n_splits,
        values_at=slots_at * width,
        width=width,
        output=joined.outputs,
    )
    return trees, values.ravel()
