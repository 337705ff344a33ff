"""Lay trees out for `kernels.predict.walk`, which suits any depth and any number of rows."""

import numpy as np

from kigi.arrays import Array, frozen
from kigi.kernels.predict.keyed import HIGHEST_KEY, KEY_BITS, LOWEST_NUMBER, add_keyed, fill_keys
from kigi.kernels.predict.route import LEFT, RIGHT
from kigi.kernels.predict.walk import (
    COLUMN_SHIFT,
    LABELS_BIT,
    NODE,
    SINK,
    TREE,
    add_walked,
    walk_to_leaves,
)
from kigi.kernels.runtime.threads import blocks
from kigi.model.serving.joined import Joined, records, starts_of
from kigi.table.table import Matrix

FIRST_NODE = SINK + 1
_KEYS_AT_ONCE = 1 << 20


class Walker:
    """Nodes and values are those of `Joined`, after one entry for the sink."""

    def __init__(self, joined: Joined) -> None:
        self.nodes, self.sides = _nodes(joined), _packed_sides(joined)
        self.values = np.concatenate([[np.nan], joined.scaled_values()])
        self.trees = records(
            TREE,
            len(joined.trees),
            root=FIRST_NODE + joined.roots,
            values_at=1 + starts_of(joined.sizes * joined.widths),
            width=joined.widths,
            output=joined.outputs,
        )

    def add(self, matrix: Matrix, first_row: int, scores: Array) -> None:
        """Add the trees to `scores`. A row that would go both ways gets NaN."""
        add_walked(self.nodes, self.sides, self.trees, self.values, *matrix, first_row, scores)

    def leaves(self, matrix: Matrix, first_row: int, count: int) -> Array:
        """`FIRST_NODE` + the leaf of the first tree, or `SINK`."""
        leaves = np.empty(count, np.intp)
        walk_to_leaves(self.nodes, self.sides, *matrix, first_row, leaves)
        return leaves


class KeyedWalker:
    """A `Walker`'s nodes at half the size, for `kernels.predict.keyed`."""

    def __init__(self, walker: Walker, joined: Joined) -> None:
        self.walker, self.unseen_codes = walker, joined.schema.unseen_codes
        self.column_bits = (len(joined.schema) - 1).bit_length()
        nodes = walker.nodes[FIRST_NODE:]
        keys = np.empty((len(nodes), 1, 1), np.uint32)
        fill_keys(
            frozen(np.array([-1], np.int64)), frozen(nodes["threshold"].copy()), 1, 0, 0, keys
        )
        splits, starts = joined.label_splits, _listed_at(joined)
        blanks = joined.field("missing")[splits]
        sides = np.insert(joined.label_sides(), joined.label_counts.cumsum(), blanks)
        self.sides = np.append(np.array([LEFT, RIGHT], np.uint8), sides)
        self.sides_at = 2 + starts[np.append(joined.roots, len(nodes))]
        keys[splits, 0, 0] = (starts[:-1] - starts[joined.roots].repeat(joined.sizes))[splits]
        left = nodes["left"] - walker.trees["root"].repeat(joined.sizes)
        place = nodes["test"] >> COLUMN_SHIFT << 1 | nodes["test"] & 1
        self.words = np.zeros(len(walker.nodes), np.uint64)
        self.words[FIRST_NODE:] = (left << self.column_bits + 1 | place) << KEY_BITS
        self.words[FIRST_NODE:] |= np.where(joined.is_inner, keys.ravel(), HIGHEST_KEY)

    @staticmethod
    def suits(joined: Joined) -> bool:
        """Whether a node fits in a word, and there are trees enough to repay making the keys."""
        n_columns = len(joined.schema)
        bits = int(joined.sizes.max()).bit_length() + (n_columns - 1).bit_length() + 1
        if joined.blends or bits > 64 - KEY_BITS or len(joined.trees) <= 2 + n_columns // 8:
            return False
        ends = _listed_at(joined)[np.append(joined.roots, len(joined.feature))]
        return bool(np.diff(ends).max() <= LOWEST_NUMBER)

    def add(self, matrix: Matrix, first_row: int, scores: Array) -> None:
        walker, n_columns = self.walker, len(self.unseen_codes)
        for start, stop in blocks(len(scores), _KEYS_AT_ONCE // n_columns):
            for copies in (1, 2):  # The second is needed only where there are blanks.
                keys = np.empty((stop - start, n_columns, copies), np.uint32)
                if not fill_keys(self.unseen_codes, *matrix, first_row + start, keys):
                    break
            add_keyed(
                self.words, self.column_bits, keys.ravel(), copies, walker.nodes, walker.trees,
                walker.values, self.sides, self.sides_at,
                *matrix, first_row + start, scores[start:stop],
            )  # fmt: skip


def _listed_at(joined: Joined) -> Array:
    """Where each node's sides begin and the last's end, given one for each code and for a blank."""
    sizes = np.zeros(len(joined.feature) + 1, np.int64)
    sizes[joined.label_splits] = joined.label_counts + 1
    return starts_of(sizes)


def _nodes(joined: Joined) -> Array:
    is_inner, size = joined.is_inner, len(joined.feature)
    nodes = np.empty(FIRST_NODE + size, NODE)
    nodes[SINK] = np.inf, SINK, LEFT
    own = nodes[FIRST_NODE:]
    own["threshold"] = np.where(is_inner, joined.field("threshold"), np.inf)
    own["left"] = FIRST_NODE + np.where(is_inner, joined.left, np.arange(size))
    test = joined.feature << int(COLUMN_SHIFT) | joined.field("missing")
    own["test"] = np.where(is_inner, test, LEFT)
    own["test"][joined.label_splits] |= int(LABELS_BIT)
    own["threshold"][joined.label_splits] = starts_of(joined.label_counts)
    return nodes


def _packed_sides(joined: Joined) -> Array:
    """Four sides to a byte. Empty only where the kernel may take its plainer step."""
    sides = joined.label_sides()
    if not (len(sides) or joined.blends):
        return sides
    fours = np.pad(sides, (0, 4 - len(sides) % 4)).reshape(-1, 4)
    return fours[:, 0] | fours[:, 1] << 2 | fours[:, 2] << 4 | fours[:, 3] << 6
