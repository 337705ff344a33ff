"""Adding a row to a histogram's cells, with its bins read a tile to a word.

Some machines let no load pass a store whose address is not yet known. Where each bin is loaded just
before its cell is stored, they then take five times as long. Others gain a fifth.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kigi.kernels.histogram.layout import PANEL_TILES, TILE_CELLS
from kigi.kernels.runtime.lanes import WIDTH

_WORD = ir.IntType(64)


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, at: Any, item: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), item.as_pointer())


@intrinsic
def load_tile(_: Any, panel: Any, at: Any) -> Any:
    """`panel[at : at + 8]`, with the first in the lowest byte."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(pointer_to(context, builder, panel, args[0], args[1], _WORD), align=1)

    return types.uint64(panel, types.int64), emit


@intrinsic
def store_tile(_: Any, panel: Any, at: Any, tile: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to = pointer_to(context, builder, panel, args[0], args[1], _WORD)
        builder.store(args[2], to, align=1)

    return types.void(panel, types.int64, types.uint64), emit


@intrinsic
def add_row(_: Any, cells: Any, panel: Any, at: Any, width: Any, words: Any) -> Any:
    """Add a tuple of `words` to a cell of each of the `width` features from `panel[at]` on.

    They fill a panel if a cell is one word, and a tile if it is two. The steps are written out,
    because whether LLVM unrolls such a loop depends on the processor.
    """
    size, n_tiles = len(words), PANEL_TILES if len(words) == 1 else 1

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        parts, array = cgutils.unpack_tuple(builder, args[4]), context.make_array(cells)
        amount = parts[0] if size == 1 else ir.VectorType(_WORD, size)(None)
        for position in range(size if size > 1 else 0):
            amount = builder.insert_element(amount, parts[position], _WORD(position))
        row, tiles = pointer_to(context, builder, panel, args[1], args[2], _WORD), []
        for tile in range(n_tiles):  # What lies past the row may not be in the cache.
            is_wider = builder.icmp_signed(">", args[3], _WORD(tile * WIDTH))
            at = builder.select(is_wider, _WORD(tile), _WORD(0))
            tiles.append(builder.load(builder.gep(row, [at]), align=1))
        done = builder.append_basic_block()
        for tile, lane in (divmod(feature, WIDTH) for feature in range(n_tiles * WIDTH)):
            if lane % 2 == 0:
                more = builder.append_basic_block()
                is_wider = builder.icmp_signed(">", args[3], _WORD(tile * WIDTH + lane))
                builder.cbranch(is_wider, more, done).set_weights([100, 1])
                builder.position_at_end(more)
            bin = builder.and_(builder.lshr(tiles[tile], _WORD(8 * lane)), _WORD(0xFF))
            first = _WORD(size * (tile * TILE_CELLS + lane))
            place = builder.add(builder.mul(bin, _WORD(size * WIDTH)), first)
            if numba.config.BOUNDSCHECK:
                n_cells = array(context, builder, args[0]).nitems
                cgutils.do_boundscheck(context, builder, place, n_cells)
            cell = pointer_to(context, builder, cells, args[0], place, amount.type)
            builder.store(builder.add(builder.load(cell, align=8), amount), cell, align=8)
        builder.branch(done)
        builder.position_at_end(done)

    return types.void(cells, panel, types.int64, types.int64, words), emit
