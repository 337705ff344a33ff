"""Short histograms for a node that has fewer rows than its lanes have bins.

Most lines of its histogram would be empty, and yet be cleared, subtracted and scored. So its rows
are binned afresh by *rank*: one more than the number of its rows in lower bins. That keeps their
order and their ties, and so finds the same split. Blanks and labels keep their bins.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba import uint64 as index
from numba.core import cgutils
from numba.extending import intrinsic

from kigi.kernels.boost_state import BINS, BLANK_BIN, PANEL_LANES, PANEL_TILES, Workspace
from kigi.kernels.jit import Array, inlined, int64, subkernel
from kigi.kernels.lanes import WIDTH

_ROWS_AT_ONCE = 16
_UNRANKED, _RANKED = BINS * PANEL_LANES, BINS * (PANEL_LANES + WIDTH)  # In a thread's `ranks`.
RANKS_SIZE = _RANKED + BINS * WIDTH


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any, item: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), item.as_pointer())


@intrinsic
def _copy_tile(_: Any, target: Any, to: Any, source: Any, at: Any) -> Any:
    """One row's eight bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, at = (
            _pointer(context, builder, signature.args[i], args[i], args[i + 1], ir.IntType(64))
            for i in (0, 2)
        )
        builder.store(builder.load(at, align=1), to, align=1)

    return types.void(target, types.int64, source, types.int64), emit


@intrinsic
def _rank_rows(_: Any, room: Any, first: Any, count: Any, kept: Any) -> Any:
    """Rank sixteen of `count` rows, from `first` on, in the lanes whose byte of `kept` is 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        word, vector = ir.IntType(64), ir.VectorType(ir.IntType(8), _ROWS_AT_ONCE * WIDTH)

        def at(start: int, row: Any, item: Any) -> Any:
            place = builder.add(word(start), builder.mul(row, word(WIDTH)))
            return _pointer(context, builder, room, args[0], place, item)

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
def list_rows(ws: Workspace) -> None:
    """Copy the node's rows from all blocks to thread 0's spare room, which `listed` spans."""
    spans, rows = ws.spans[ws.step.small, 0], ws.rows
    first = end = index(ws.listed[0, 0])
    for block in range(len(spans)):
        for k in range(index(spans[block, 0]), index(spans[block, 1])):
            rows[end] = rows[k]
            for plane in range(len(ws.words)):
                ws.listed_words[plane, end - first] = ws.words[plane, rows[k]]
            end += index(1)
    ws.listed[0, 1] = end


@inlined
def is_ranked(ws: Workspace, tile: int) -> bool:
    return 0 < ws.step.ranked < ws.tile_lines[tile + 1] - ws.tile_lines[tile] - 1


@inlined
def lines_in_use(ws: Workspace, tile: int) -> int:
    if is_ranked(ws, tile):
        return max(ws.step.ranked + 1, ws.tile_labels[tile, 1])
    return ws.tile_lines[tile + 1] - ws.tile_lines[tile]


@subkernel
def rank_tiles(ws: Workspace, thread: int, first_tile: int, last_tile: int) -> None:
    """Make the thread's `ranks` a panel of the listed rows, whose first tile is `first_tile`."""
    room, panel, rows = ws.ranks[thread], ws.panels[first_tile // PANEL_TILES], ws.rows
    count, start, stride = ws.step.ranked, ws.listed[0, 0], len(panel) // len(ws.trains)
    for tile in range(first_tile, last_tile):
        for k in range(count):
            at = rows[index(start + k)] * stride + tile % PANEL_TILES * WIDTH
            _copy_tile(room, _UNRANKED + k * WIDTH, panel, at)
        kept = ws.tile_labels[tile, 0] if is_ranked(ws, tile) else -1
        for k in range(0, count, _ROWS_AT_ONCE):
            _rank_rows(room, k, count * (kept != -1), kept)
        for k in range(count):
            _copy_tile(
                room, k * PANEL_LANES + (tile - first_tile) * WIDTH, room, _RANKED + k * WIDTH
            )


@inlined
def bin_of_rank(ws: Workspace, lane: int, rank: int, counts: Array) -> int:
    """`counts` is scratch space, a byte a bin."""
    bins, rows = ws.by_lane[lane], ws.rows
    for bin in range(index(BINS)):
        counts[bin] = 0
    for k in range(index(ws.listed[0, 0]), index(ws.listed[0, 1])):
        counts[bins[rows[k]]] += 1
    bin, seen = int64(BLANK_BIN), int64(counts[BLANK_BIN])
    while seen < rank:
        bin += 1
        seen += counts[index(bin)]
    return bin
