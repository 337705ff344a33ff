"""The plain engine: one row and one tree at a time. The others are laid out from its layout.

Every engine reads row i's value in column j at `cells[i * row_step + j * column_step]`.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.kernels.predict.route import BOTH, LEAF, LEFT, RIGHT, Splits, left_share, side_of
from kigi.kernels.runtime.jit import int64, kernel


class PlainLayout(NamedTuple):
    """Trees end to end. Only this engine can share a row between leaves."""

    splits: Splits  # `left` means nothing at a leaf.
    unseen_codes: Array
    label_splits: Array  # The nodes that split labels.
    values: Array  # For each node, as many as its tree is wide.
    sizes: Array  # This and the rest have one entry a tree.
    widths: Array
    outputs: Array
    scales: Array

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        depth = self.sizes.max(initial=0) // 2 + 1
        stack = np.empty(depth, np.int64), np.empty(depth)
        add_plainly(self, cells, row_step, column_step, scores, *stack)

    @property
    def roots(self) -> Array:
        return starts_of(self.sizes)

    @property
    def is_inner(self) -> Array:
        return self.splits.feature != LEAF

    @property
    def label_counts(self) -> Array:
        """For each of `label_splits`, its column's labels, plus one for a label never seen."""
        return self.unseen_codes[self.splits.feature[self.label_splits]] + 1

    def scaled_values(self) -> Array:
        return self.values * self.scales.repeat(self.sizes * self.widths)

    def label_owners(self) -> Array:
        """For each of `splits.label_codes`, its node's position in `label_splits`."""
        offsets, nodes = self.splits.label_offsets, self.label_splits
        return np.arange(len(nodes)).repeat(offsets[nodes + 1] - offsets[nodes])

    def label_sides(self) -> Array:
        """The side of every code at each of `label_splits`, end to end."""
        counts = self.label_counts
        sides = np.full(counts.sum(), RIGHT, np.uint8)
        sides[starts_of(counts)[self.label_owners()] + self.splits.label_codes] = LEFT
        sides[counts.cumsum() - 1] = self.splits.unseen[self.label_splits]
        return sides

    def label_sides_fit(self) -> bool:
        """Whether `label_sides` is in proportion. A million labels at every split would not be."""
        held = len(self.splits.feature) + len(self.splits.label_codes)
        return bool(self.label_counts.sum() <= 2**27 + 32 * held)


def label_splits(splits: Splits, unseen_codes: Array) -> Array:
    return np.flatnonzero((splits.feature != LEAF) & (unseen_codes >= 0)[splits.feature])


def blends(splits: Splits, unseen_codes: Array) -> bool:
    """Whether some value would go both ways."""
    if ((splits.missing == BOTH) & (splits.feature != LEAF)).any():
        return True
    columns = splits.feature[splits.unseen == BOTH]
    return bool((unseen_codes[columns[columns != LEAF]] >= 0).any())


@kernel
def find_leaves(
    splits: Splits, unseen_codes: Array, cells: Array, row_step: int, column_step: int,
    leaves: Array,
) -> None:  # fmt: skip
    """Walk each row to its leaf. One that would go both ways follows the heavier child."""
    for i in range(len(leaves)):
        node = int64(0)
        while splits.feature[node] != LEAF:
            feature = splits.feature[node]
            value = np.float64(cells[i * row_step + feature * column_step])
            side = side_of(splits, node, value, unseen_codes[feature])
            if side == BOTH:
                side = int64(left_share(splits, node) < 0.5)
            node = splits.left[node] + side
        leaves[i] = node


@kernel
def add_plainly(
    layout: PlainLayout, cells: Array, row_step: int, column_step: int, scores: Array,
    pending: Array, shares: Array,
) -> None:  # fmt: skip
    """Add every tree to `scores`, sharing a row out where it goes both ways."""
    splits, root, values_at = layout.splits, int64(0), int64(0)
    for tree in range(len(layout.sizes)):
        width, output = layout.widths[tree], layout.outputs[tree]
        for i in range(len(scores)):
            pending[0], shares[0], size = root, layout.scales[tree], 1
            while size:
                size -= 1
                node, share = pending[size], shares[size]
                while splits.feature[node] != LEAF:
                    feature = splits.feature[node]
                    value = np.float64(cells[i * row_step + feature * column_step])
                    side = side_of(splits, node, value, layout.unseen_codes[feature])
                    if side == BOTH:
                        part = left_share(splits, node)
                        pending[size], shares[size] = splits.left[node] + 1, share * (1 - part)
                        size, share, side = size + 1, share * part, LEFT
                    node = splits.left[node] + side
                own = values_at + (node - root) * width
                for k in range(width):
                    scores[i, output + k] += share * layout.values[own + k]
        root += layout.sizes[tree]
        values_at += layout.sizes[tree] * width
