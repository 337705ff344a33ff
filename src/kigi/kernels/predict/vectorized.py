"""Predict small trees by applying each split to a whole block of rows, in vector instructions.

A block is first turned into vectors of a byte for each row, so that any split is
`vector & mask > cut`. Rows then start in slot 0. A split leaves its left child in its own slot and
opens a new one for its right child. Parents come before children, so one pass settles every row.
"""

from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, records, starts_of
from kigi.kernels.predict.plain import PlainLayout
from kigi.kernels.predict.rounding import float32_floor
from kigi.kernels.predict.route import LEFT
from kigi.kernels.runtime.jit import aligned_zeros, inlined, kernel, subkernel
from kigi.kernels.runtime.vectors import (
    BLOCK,
    FAN,
    IN_REGISTERS,
    choose,
    count_below,
    first_slots,
    moved,
    on_stack,
    store_slots,
)

MAX_SPLITS = 255  # In one tree, so that a slot fits in a byte.
# A search ranks a number among some of its column's thresholds, and fills two vectors: the rank
# with 255 for a blank, and that plus one, in which a blank wraps round to 0.
MAX_EDGES = 254
# A search's edges are padded to FAN runs of FAN, and led by the last edge of each run.
SEARCH_SIZE = FAN + FAN * FAN
# A look-up fills a vector with `answers[answers_at + code]`, whose bits are eight label splits.
LOOKUP = np.dtype([(name, np.uint64) for name in ("column", "answers_at", "blank_code")])
SPLIT = np.dtype(
    [("vector", np.uint32), *((name, np.uint8) for name in ("mask", "cut", "source", "target"))]
)
# A slot's values are the `width` from `values[values_at + slot * width]`.
TREE = np.dtype(
    [(name, np.uint64) for name in ("splits_at", "splits_end", "values_at", "width", "output")]
)

_SIGN = 128  # Flipped in every vector and cut, it makes signed bytes compare as unsigned ones.
_TILE = 64  # Rows that stay in the nearest cache while all their columns are searched.
_FOUR_BLOCKS = 4 * BLOCK
_KEY_BITS = 40
_MAX_VECTORS = 1 << 16  # 32 MB a thread.
_VECTORS_PER_TREE = 24  # With more, filling them takes longer than walking the trees.
u64 = np.uint64


class VectorizedLayout(NamedTuple):
    """It suits many small trees and many rows. The trees are equally wide, and sorted by output."""

    columns: Array  # Of each search.
    edges: Array
    float32_edges: Array
    lookups: Array
    answers: Array
    trees: Array
    splits: Array
    values: Array

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        edges = self.edges if cells.dtype == np.float64 else self.float32_edges
        add_vectorized(self, edges, self.new_vectors(), cells, row_step, column_step, scores)

    def new_vectors(self) -> Array:
        return aligned_zeros(((2 * len(self.columns) + len(self.lookups)) * BLOCK,), np.uint8)


def vectorized_layout(plain: PlainLayout) -> VectorizedLayout | None:
    """None where the trees do not fit, or are quicker to walk. They must send no row both ways."""
    if plain.sizes.max() // 2 > MAX_SPLITS or np.ptp(plain.widths):
        return None
    if plain.widths[0] > 1 and plain.outputs.any():
        return None  # Their outputs may overlap, and then sorting would change the order of a sum.
    return laid_out(plain, min(_MAX_VECTORS, _VECTORS_PER_TREE * len(plain.sizes)))


def laid_out(plain: PlainLayout, most_vectors: float = np.inf) -> VectorizedLayout | None:
    """For trees that are known to fit."""
    splits = np.zeros(len(plain.splits.feature), SPLIT)
    columns, edges = _lay_searches(plain, splits)
    lookups, answers = _lay_lookups(plain, splits, 2 * len(columns))
    if 2 * len(columns) + len(lookups) > most_vectors:
        return None
    trees, values = _lay_slots(plain, splits)
    edges, narrow = _aligned(edges), _aligned(float32_floor(edges))
    splits, answers = splits[plain.is_inner], answers ^ np.uint8(_SIGN)
    splits["cut"] ^= splits["mask"] & _SIGN
    return VectorizedLayout(columns, edges, narrow, lookups, answers, trees, splits, values)


def _aligned(array: Array) -> Array:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[:] = array
    return copy


def _groups_of(size: int, keys: Array) -> tuple[Array, Array]:
    """Cut each run of equal keys into groups of `size`. Gives each item's group and place in it."""
    place = (np.arange(len(keys)) - np.searchsorted(keys, keys)) % size
    return np.cumsum(place == 0) - 1, place


def _lay_searches(plain: PlainLayout, splits: Array) -> tuple[Array, Array]:
    """Point each split of a number at its vector. Gives each search's column, and all edges."""
    feature = plain.splits.feature
    nodes = np.flatnonzero(plain.is_inner & (plain.unseen_codes < 0)[feature])
    thresholds, rank = np.unique(plain.splits.threshold[nodes], return_inverse=True)
    pairs, pair = np.unique(feature[nodes].astype(np.int64) << 32 | rank, return_inverse=True)
    search, place = _groups_of(MAX_EDGES, pairs >> 32)
    columns = pairs[place == 0] >> 32
    edges = np.full((len(columns), FAN * FAN), np.inf)
    edges[search, place] = thresholds[pairs & 0xFFFFFFFF]
    blank_goes_left = plain.splits.missing[nodes] == LEFT
    splits["vector"][nodes] = 2 * search[pair] + blank_goes_left
    splits["cut"][nodes] = place[pair] + blank_goes_left
    splits["mask"][nodes] = 255
    return columns, np.hstack([edges[:, FAN - 1 :: FAN], edges]).ravel()


def _lay_lookups(plain: PlainLayout, splits: Array, first_vector: int) -> tuple[Array, Array]:
    """Point each split of labels at its bit of a vector. Gives the look-ups and their answers."""
    nodes = plain.label_splits
    owners, codes = _codes_going_left(plain)
    # Splits that agree share a bit. Where labels are too many to compare as bits, few agree.
    keys = np.bincount(owners, 1 << np.minimum(codes, _KEY_BITS), len(nodes)).astype(np.int64)
    keys = np.where(plain.label_counts < _KEY_BITS, keys, np.arange(len(nodes)))
    keys |= plain.splits.feature[nodes].astype(np.int64) << _KEY_BITS
    keys, test = np.unique(keys, return_inverse=True)
    lookup, place = _groups_of(8, keys >> _KEY_BITS)
    columns = keys[place == 0] >> _KEY_BITS
    sizes = plain.unseen_codes[columns] + 2
    lookup, mask, starts = lookup[test], (1 << place[test]).astype(np.uint8), starts_of(sizes)
    splits["vector"][nodes], splits["mask"][nodes] = first_vector + lookup, mask
    answers = np.full(sizes.sum(), 255, np.uint8)
    np.bitwise_and.at(answers, starts[lookup][owners] + codes, ~mask[owners])
    lookups = records(LOOKUP, len(sizes), column=columns, answers_at=starts, blank_code=sizes - 1)
    return lookups, answers


def _codes_going_left(plain: PlainLayout) -> tuple[Array, Array]:
    """Places in `label_splits`, and codes. After a column's labels come unseen and then blank."""
    owners, codes = [plain.label_owners()], [plain.splits.label_codes]
    for past, sides in enumerate((plain.splits.unseen, plain.splits.missing)):
        owners.append(np.flatnonzero(sides[plain.label_splits] == LEFT))
        codes.append(plain.label_counts[owners[-1]] - 1 + past)
    return np.concatenate(owners), np.concatenate(codes)


def node_slots(plain: PlainLayout) -> Array:
    """Each node's slot in its tree."""
    inner, n_splits = np.flatnonzero(plain.is_inner), plain.sizes // 2
    left, opened = plain.splits.left[inner], np.zeros(len(plain.splits.left), np.int64)
    opened[left + 1] = 1 + np.arange(len(inner)) - np.repeat(starts_of(n_splits), n_splits)
    opener = np.arange(len(opened))
    opener[left] = inner
    for _ in range(MAX_SPLITS.bit_length()):  # Each pass doubles the left children passed over.
        opener = opener[opener]
    return opened[opener]


def _lay_slots(plain: PlainLayout, splits: Array) -> tuple[Array, Array]:
    """Give each split its slots. Gives the trees, and the values of the leaf in each slot."""
    inner, leaves = np.flatnonzero(plain.is_inner), np.flatnonzero(~plain.is_inner)
    left, n_splits, width = plain.splits.left[inner], plain.sizes // 2, plain.widths[0]
    splits_at, slots_at, slot = starts_of(n_splits), starts_of(n_splits + 1), node_slots(plain)
    splits["source"][inner], splits["target"][inner] = slot[inner], slot[left + 1]
    values = np.empty((len(leaves), width))
    places = np.repeat(slots_at, n_splits + 1) + slot[leaves]
    values[places] = plain.scaled_values().reshape(-1, width)[leaves]
    trees = records(
        TREE,
        len(plain.sizes),
        splits_at=splits_at,
        splits_end=splits_at + n_splits,
        values_at=slots_at * width,
        width=width,
        output=plain.outputs,
    )
    return trees[plain.outputs.argsort(kind="stable")], values.ravel()


@subkernel
def _search(
    columns: Array, edges: Array, cells: Array, row_step: int, column_step: int, count: int,
    vectors: Array,
) -> None:  # fmt: skip
    for tile in range(0, count, _TILE):
        for search in range(len(columns)):
            first, top = columns[search] * column_step, search * SEARCH_SIZE
            vector = 2 * search * BLOCK
            is_one_run = edges[top] == np.inf
            for i in range(tile, min(tile + _TILE, count)):
                value = cells[u64(first + i * row_step)]
                passed = u64(0) if is_one_run else count_below(edges, top, value) * u64(FAN)
                rank = passed + count_below(edges, u64(top + FAN) + passed, value)
                rank = choose(value != value, 255, rank) ^ u64(_SIGN)
                vectors[u64(vector + i)], vectors[u64(vector + BLOCK + i)] = rank, rank + u64(1)


@subkernel
def _look_up(
    layout: VectorizedLayout, cells: Array, row_step: int, column_step: int, count: int,
    vectors: Array,
) -> None:  # fmt: skip
    lookups, answers, first_vector = layout.lookups, layout.answers, 2 * len(layout.columns)
    codes, column = on_stack(BLOCK, np.uint32), np.int64(-1)
    for index in range(len(lookups)):
        lookup = lookups[index]
        if np.int64(lookup.column) != column:
            column = np.int64(lookup.column)
            for i in range(count):
                value = cells[u64(column * column_step + i * row_step)]
                codes[i] = choose(value != value, lookup.blank_code, np.int64(value))
        vector, answers_at = (first_vector + index) * BLOCK, lookup.answers_at
        for i in range(count):
            vectors[u64(vector + i)] = answers[answers_at + codes[i]]


@inlined
def _route(tree: Any, splits: Array, vectors: Array, count: int, ends: Any, first: int) -> None:
    """Write the slot that each of a block's rows ends in, from `ends[first]` on."""
    for row in range(0, count, IN_REGISTERS):
        slots = first_slots()
        for s in range(tree.splits_at, tree.splits_end):
            split = splits[s]
            at = split.vector * BLOCK + row
            slots = moved(slots, vectors, at, split.mask, split.cut, split.source, split.target)
        store_slots(ends, first + row, slots)


@subkernel
def _add_trees(
    layout: VectorizedLayout, vectors: Array, scores: Array, start: int, count: int
) -> None:
    """Trees of one output are added four at a time, in their order, to spare loads and stores."""
    trees, splits, values = layout.trees, layout.splits, layout.values
    ends, index = on_stack(_FOUR_BLOCKS, np.uint8), 0
    while index < len(trees):
        tree, group = trees[index], 1
        width, output, a = tree.width, tree.output, tree.values_at
        if index + 3 < len(trees) and width == 1 and trees[index + 3].output == output:
            group = 4
        for t in range(group):
            _route(trees[index + t], splits, vectors, count, ends, t * BLOCK)
        if group == 4:
            b, c = trees[index + 1].values_at, trees[index + 2].values_at
            d = trees[index + 3].values_at
            for i in range(count):
                row = u64(start + i)
                total = scores[row, output] + values[a + ends[i]] + values[b + ends[BLOCK + i]]
                total += values[c + ends[2 * BLOCK + i]]
                scores[row, output] = total + values[d + ends[3 * BLOCK + i]]
        else:
            for k in range(width):
                for i in range(count):
                    scores[u64(start + i), output + k] += values[a + ends[i] * width + k]
        index += group


@kernel
def add_vectorized(
    layout: VectorizedLayout, edges: Array, vectors: Array, cells: Array, row_step: int,
    column_step: int, scores: Array,
) -> None:  # fmt: skip
    """Add every tree to `scores`. `edges` are the layout's, in the type of `cells`."""
    for start in range(0, len(scores), BLOCK):
        block, count = cells[start * row_step :], min(BLOCK, len(scores) - start)
        _search(layout.columns, edges, block, row_step, column_step, count, vectors)
        _look_up(layout, block, row_step, column_step, count, vectors)
        _add_trees(layout, vectors, scores, start, count)


@kernel
def find_slots(
    layout: VectorizedLayout, vectors: Array, cells: Array, row_step: int, column_step: int,
    slots: Array, first: int, n_rows: int,
) -> None:  # fmt: skip
    """Fill `slots[:, first : first + n_rows]`, which is trees × rows, from float64 `cells`."""
    ends = on_stack(BLOCK, np.uint8)
    for start in range(0, n_rows, BLOCK):
        block, count = cells[start * row_step :], min(BLOCK, n_rows - start)
        _search(layout.columns, layout.edges, block, row_step, column_step, count, vectors)
        _look_up(layout, block, row_step, column_step, count, vectors)
        for t in range(len(layout.trees)):
            _route(layout.trees[t], layout.splits, vectors, count, ends, 0)
            own = slots[t, first + start :]
            for i in range(u64(count)):
                own[i] = ends[i]
