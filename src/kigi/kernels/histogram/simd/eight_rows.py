"""Sharing eight rows between two children, with one shuffle and one store for each child."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kigi.kernels.histogram.simd.tiles import pointer_to
from kigi.kernels.runtime.lanes import WIDTH

_BYTE, _ROW, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_ROWS, _ORDER = ir.VectorType(_ROW, WIDTH), ir.VectorType(_BYTE, WIDTH)
# For each mask, an order of the lanes that begins with those whose bit is set.
_BITS = np.arange(1 << WIDTH)[:, np.newaxis] >> np.arange(WIDTH) & 1
_ORDERS = bytearray(np.argsort(-_BITS, kind="stable").astype(np.uint8))


@intrinsic
def move_eight(
    _: Any, rows: Any, first: Any, left: Any, right: Any, column: Any, goes_left: Any
) -> Any:
    """Copy each of `rows[first : first + 8]` to `left` or `right` onward, and count the former.

    Eight places are overwritten at each.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def item(array: int, at: Any, kind: Any, size: int = 1) -> Any:
            own = signature.args[array]
            if numba.config.BOUNDSCHECK:
                count = context.make_array(own)(context, builder, args[array]).nitems
                cgutils.do_boundscheck(context, builder, builder.add(at, _WORD(size - 1)), count)
            return pointer_to(context, builder, own, args[array], at, kind)

        mask = _WORD(0)
        for lane in range(WIDTH):
            value = builder.add(args[1], _WORD(lane))
            for array, kind in ((0, _ROW), (4, _BYTE), (5, _BYTE)):  # The row, its bin, its side.
                value = builder.zext(builder.load(item(array, value, kind)), _WORD)
            mask = builder.add(mask, builder.shl(value, _WORD(lane)))
        eight = builder.load(item(0, args[1], _ROWS, WIDTH), align=4)
        table = ir.ArrayType(_BYTE, len(_ORDERS))(_ORDERS)
        orders = context.insert_unique_const(builder.module, "kigi_lane_orders", table)
        for to, chosen in ((args[2], mask), (args[3], builder.xor(mask, _WORD(0xFF)))):
            order = builder.gep(builder.bitcast(orders, _ORDER.as_pointer()), [chosen])
            order, shuffled = builder.zext(builder.load(order, align=1), _ROWS), _ROWS(None)
            for lane in map(_ROW, range(WIDTH)):
                row = builder.extract_element(eight, builder.extract_element(order, lane))
                shuffled = builder.insert_element(shuffled, row, lane)
            builder.store(shuffled, item(0, to, _ROWS, WIDTH), align=4)
        return builder.ctpop(mask)

    return types.uint64(rows, types.int64, types.uint64, types.uint64, column, goes_left), emit
