"""Walk a forest of deep trees, whose speed is that of the cache, on nodes of eight bytes.

Values and thresholds become 32-bit keys in the same order as themselves. Two keys that differ
settle a comparison. Where they are equal, which is rare, the full node of `walk` decides.
At a split of labels, the sum of the two keys is instead where the side is listed.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array, frozen, starts_of
from kigi.kernels.predict.plain import PlainLayout
from kigi.kernels.predict.route import LEFT, RIGHT
from kigi.kernels.predict.walk import COLUMN_SHIFT, CURSORS, FIRST_NODE, WalkLayout, add_leaf_values
from kigi.kernels.runtime.jit import kernel
from kigi.kernels.runtime.threads import blocks
from kigi.kernels.runtime.vectors import choose, on_stack, rarely

# From its lowest bit, a word is a key, "blanks go right", the column, and the left child counted
# from the tree's root. A leaf is its own left child, and has a key that no value exceeds.
KEY_BITS = 32
HIGHEST_KEY = np.uint64(2**KEY_BITS - 1)
# No number has a key below that of -inf, which leaves those to the splits of labels.
LOWEST_NUMBER = np.uint64(0x7FFFFF)
FIRST_LABEL = np.uint64(2**31)

_FIRST_STEPS, _LATER_STEPS = 10, 4  # Between checks for cursors that have finished.
_KEYS_AT_ONCE = 1 << 20
u64 = np.uint64


class KeyedLayout(NamedTuple):
    full: WalkLayout
    words: Array  # One for each of the full nodes.
    column_bits: int
    unseen_codes: Array
    sides: Array  # 0 and 1, for comparisons to look up, and then each tree's run.
    sides_at: Array  # Where each run begins, and the last one ends.

    def add(self, cells: Array, row_step: int, column_step: int, scores: Array) -> None:
        n_columns = len(self.unseen_codes)
        for start, stop in blocks(len(scores), _KEYS_AT_ONCE // n_columns):
            matrix = cells[start * row_step :], row_step, column_step
            for copies in (1, 2):  # The second is needed only where there are blanks.
                keys = np.empty((stop - start, n_columns, copies), np.uint32)
                if not fill_keys(self.unseen_codes, *matrix, keys):
                    break
            add_keyed(self, keys.ravel(), copies, *matrix, scores[start:stop])


def keyed_layout(plain: PlainLayout, full: WalkLayout) -> KeyedLayout | None:
    """None where a node does not fit in a word, or the trees are too few to repay the keys."""
    n_columns, nodes, splits = len(plain.unseen_codes), full.nodes[FIRST_NODE:], plain.label_splits
    column_bits = (n_columns - 1).bit_length()
    bits = KEY_BITS + 1 + column_bits + int(plain.sizes.max()).bit_length()
    if bits > 64 or len(plain.sizes) <= 2 + n_columns // 8:
        return None
    n_sides = np.zeros(len(nodes) + 1, np.int64)
    n_sides[splits] = plain.label_counts + 1  # One for each code, and one for a blank.
    starts = starts_of(n_sides)
    bounds = starts[np.append(plain.roots, len(nodes))]
    if np.diff(bounds).max() > LOWEST_NUMBER:
        return None
    keys = np.empty((len(nodes), 1, 1), np.uint32)
    fill_keys(frozen(np.array([-1], np.int64)), frozen(nodes["threshold"].copy()), 1, 0, keys)
    keys[splits, 0, 0] = (starts[:-1] - bounds[:-1].repeat(plain.sizes))[splits]
    left = nodes["left"] - full.trees["root"].repeat(plain.sizes)
    place = nodes["test"] >> COLUMN_SHIFT << 1 | nodes["test"] & 1
    words = np.zeros(len(full.nodes), np.uint64)
    words[FIRST_NODE:] = (left << column_bits + 1 | place) << KEY_BITS
    words[FIRST_NODE:] |= np.where(plain.is_inner, keys.ravel(), HIGHEST_KEY)
    blank_sides = plain.splits.missing[splits]
    sides = np.insert(plain.label_sides(), plain.label_counts.cumsum(), blank_sides)
    sides = np.append(np.array([LEFT, RIGHT], np.uint8), sides)
    return KeyedLayout(full, words, column_bits, plain.unseen_codes, sides, 2 + bounds)


@kernel
def fill_keys(
    unseen_codes: Array, cells: Array, row_step: int, column_step: int, keys: Array
) -> bool:
    """Fill rows × columns × copies, and say whether there was a blank among numbers.

    That has the lowest key in the first copy, and the highest in the second if there is one.
    Among labels, a blank comes after the label never seen.
    """
    has_blank, last = False, u64(keys.shape[2] - 1)
    for i in range(keys.shape[0]):
        for column in range(keys.shape[1]):
            value = cells[u64(i * row_step + column * column_step)]
            if unseen_codes[column] >= 0:
                code = choose(value != value, unseen_codes[column] + 1, np.int64(value))
                keys[i, column, 0] = keys[i, column, last] = FIRST_LABEL + code
                continue
            bits = np.float32(np.float32(value) + np.float32(0)).view(np.int32)  # -0 becomes 0.
            key = np.uint32(bits ^ (bits >> 31 | 1 << 31))
            keys[i, column, last] = choose(value != value, HIGHEST_KEY, key)
            keys[i, column, 0] = choose(value != value, 0, key)
            has_blank |= value != value
    return has_blank


@kernel
def add_keyed(
    layout: KeyedLayout, keys: Array, copies: int, cells: Array, row_step: int, column_step: int,
    scores: Array,
) -> None:  # fmt: skip
    """Add every tree to `scores`. `keys` is what `fill_keys` filled for these rows, made flat."""
    full, words, column_bits, _, sides, sides_at = layout
    origins, at = on_stack(CURSORS, np.uint64), on_stack(CURSORS, np.uint64)
    cursors, found = on_stack(CURSORS, np.uint64), on_stack(CURSORS, np.uint64)
    place_shift, place_mask = u64(KEY_BITS + 2 - copies), u64((copies << column_bits) - 1)
    left_shift, keys_per_row = u64(KEY_BITS + 1 + column_bits), len(keys) // len(scores)
    for t in range(len(full.trees)):
        root, listed = full.trees[t].root, u64(sides_at[t]) - FIRST_LABEL
        has_labels = sides_at[t] < sides_at[t + 1]
        for start in range(0, len(scores), CURSORS):
            rows = min(CURSORS, len(scores) - start)
            for i in range(rows):
                origins[i], at[i], cursors[i] = (start + i) * keys_per_row, 0, i
            count, steps = u64(rows), _FIRST_STEPS
            while count:
                for _step in range(steps):
                    for i in range(count):
                        word = words[root + at[i]]
                        key = keys[origins[i] + (word >> place_shift & place_mask)]
                        if rarely(key == np.uint32(word)):
                            node = full.nodes[root + at[i]]
                            origin = u64((start + np.int64(cursors[i])) * row_step)
                            value = cells[origin + (node.test >> COLUMN_SHIFT) * u64(column_step)]
                            key = np.uint32(key + np.uint32(value > node.threshold))
                        side, own = u64(key > np.uint32(word)), word & HIGHEST_KEY
                        if has_labels:
                            side = u64(sides[choose(own < LOWEST_NUMBER, listed + own + key, side)])
                        at[i] = (word >> left_shift) + side
                kept, steps = u64(0), _LATER_STEPS
                for i in range(count):
                    here, cursor = at[i], cursors[i]
                    found[cursor] = root + here
                    at[kept], origins[kept], cursors[kept] = here, origins[i], cursor
                    kept += u64(words[root + here] >> left_shift != here)
                count = kept
            add_leaf_values(full.trees[t], full.values, found, 0, scores, start, rows)
