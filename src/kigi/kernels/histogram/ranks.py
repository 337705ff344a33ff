"""Short histograms for a node that has fewer rows than its features have bins.

Most lines of its histogram would be empty, and yet be cleared, subtracted and scored. So its rows
are binned afresh by *rank*: one more than the number of its rows in lower bins. That keeps their
order and their ties, and so finds the same split. Missing values and categories keep their bins.
The default fits 200 rows × 1,000 columns 2.7 times as fast for it.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba import uint64 as index
from numba.core import cgutils
from numba.extending import intrinsic

from kigi.arrays import Array
from kigi.kernels.histogram.bins import Bins
from kigi.kernels.histogram.layout import BINS, MISSING_BIN, PANEL_FEATURES, PANEL_TILES, READ_AHEAD
from kigi.kernels.histogram.simd.tiles import load_tile, pointer_to, store_tile
from kigi.kernels.runtime.jit import aligned_zeros, inlined, int64
from kigi.kernels.runtime.lanes import WIDTH

_ROWS_AT_ONCE = 16  # Their tiles fill a few vector registers.
# A thread's panel is followed by room for one tile before it is ranked, and after.
_UNRANKED, _RANKED = BINS * PANEL_FEATURES, BINS * (PANEL_FEATURES + WIDTH)


class Ranks(NamedTuple):
    """The node's rows as a small table of their own."""

    rows: Array  # Their numbers in the real table.
    places: Array  # Their numbers in this one: 0, 1, 2, …
    span: Array  # Which `places` are in use, in the form of a node's spans.
    words: Array
    panels: Array  # One for each thread.


def new_ranks(n_planes: int, threads: int) -> Ranks:
    return Ranks(
        rows=np.zeros(BINS, np.uint32),
        places=np.arange(BINS + READ_AHEAD, dtype=np.uint32),
        span=np.zeros((1, 2), np.int64),
        words=np.zeros((n_planes, BINS), np.int64),
        panels=aligned_zeros((threads, _RANKED + BINS * WIDTH), np.uint8),
    )


@intrinsic
def _rank_rows(_: Any, room: Any, first: Any, count: Any, kept: Any) -> Any:
    """Rank sixteen of `count` rows, from `first` on, in the features whose byte of `kept` is 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word, vector = ir.IntType(64), ir.VectorType(ir.IntType(8), _ROWS_AT_ONCE * WIDTH)

        def at(start: int, row: Any, item: Any) -> Any:
            place = builder.add(word(start), builder.mul(row, word(WIDTH)))
            return pointer_to(context, builder, room, args[0], place, item)

        def in_every_row(row: Any) -> Any:
            one = builder.bitcast(row, ir.VectorType(vector.element, WIDTH))
            order = ir.VectorType(ir.IntType(32), vector.count)([*range(WIDTH)] * _ROWS_AT_ONCE)
            return builder.shuffle_vector(one, one, order)

        bins = builder.load(at(_UNRANKED, args[1], vector), align=1)
        ranks = cgutils.alloca_once_value(builder, vector([1] * vector.count))
        with cgutils.for_range(builder, args[2]) as loop:
            other = in_every_row(builder.load(at(_UNRANKED, loop.index, word), align=1))
            is_lower = builder.sext(builder.icmp_unsigned("<", other, bins), vector)
            builder.store(builder.sub(builder.load(ranks), is_lower), ranks)
        is_ranked = builder.icmp_unsigned(">", bins, in_every_row(args[3]))
        chosen = builder.select(is_ranked, builder.load(ranks), bins)
        builder.store(chosen, at(_RANKED, args[1], vector), align=1)

    return types.void(room, types.int64, types.int64, types.int64), emit


@inlined
def list_rows(ranks: Ranks, rows: Array, spans: Array, words: Array) -> None:
    """Gather a node's rows, and their words, from all blocks."""
    count = index(0)
    for block in range(len(spans)):
        for k in range(index(spans[block, 0]), index(spans[block, 1])):
            ranks.rows[count] = rows[k]
            for plane in range(len(words)):
                ranks.words[plane, count] = words[plane, rows[k]]
            count += index(1)
    ranks.span[0, 1] = count


@inlined
def rank_tile(ranks: Ranks, bins: Bins, thread: int, tile: int, place: int, kept: int) -> None:
    """Put a tile of the listed rows at `place` in the thread's panel. See `_rank_rows`."""
    room, panel, rows = ranks.panels[thread], bins.bundles.panels[tile // PANEL_TILES], ranks.rows
    count, stride = ranks.span[0, 1], bins.bundles.stride
    for k in range(count):
        at = rows[index(k)] * stride + tile % PANEL_TILES * WIDTH
        store_tile(room, _UNRANKED + k * WIDTH, load_tile(panel, at))
    for k in range(0, count, _ROWS_AT_ONCE):
        _rank_rows(room, k, count * (kept != -1), kept)
    for k in range(count):
        store_tile(room, k * PANEL_FEATURES + place * WIDTH, load_tile(room, _RANKED + k * WIDTH))


@inlined
def bin_of_rank(ranks: Ranks, column: Array, rank: int, counts: Array) -> int:
    """`column` holds a feature's bins, and `counts` is scratch space, a byte a bin."""
    rows = ranks.rows
    for bin in range(index(BINS)):
        counts[bin] = 0
    for k in range(index(ranks.span[0, 1])):
        counts[column[rows[k]]] += 1
    bin, seen = int64(MISSING_BIN), int64(counts[MISSING_BIN])
    while seen < rank:
        bin += 1
        seen += counts[index(bin)]
    return bin
