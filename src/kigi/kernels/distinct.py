"""Number the distinct cells of a column, reading their bytes where another library keeps them.

A cell of up to 16 bytes is known by its size and by its first and last eight bytes, so the usual
row costs one look-up and no branch that the processor could guess wrong.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, kernel
from kigi.kernels.runtime.vectors import choose

# Arrow's layouts of text. A layout of 1 or more is instead that many bytes to every cell.
OFFSETS, VIEWS = -8, -16
# `end` is where the cell's copy ends in the store, and `row` is where it was first seen.
ENTRY = np.dtype([(name, np.uint64) for name in ("head", "tail", "size", "end", "row")])
SEPARATOR = 0xFF  # Follows each copy in the store. UTF-8 has no such byte.
FULL = -1

u64 = np.uint64
_WORD, _IN_VIEW = u64(8), u64(12)  # Bytes. A view holds short text itself.
_ODD, _OTHER_ODD = u64(0x9E3779B97F4A7C15), u64(0xD6E8FEB86659FD93)


@intrinsic
def _load(_: Any, address: Any, kind: Any) -> Any:
    """The unsigned integer at an address."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], ir.IntType(kind.instance_type.bitwidth).as_pointer())
        return builder.zext(builder.load(pointer, align=1), ir.IntType(64))

    return types.uint64(types.uint64, kind), emit


@inlined
def _cell(layout: int, validity: Any, rows: Any, buffers: Any, row: Any) -> tuple[Any, Any]:
    """A cell's address and size. A null is empty, and what is empty has an address safe to read."""
    if layout > 0:
        return rows + row * u64(layout), u64(layout)
    flags = _load(validity + (row >> u64(3)), np.uint8) if validity else u64(0xFF)
    is_valid = flags >> (row & u64(7)) & u64(1) != u64(0)
    place = rows + row * u64(-layout)
    if layout == VIEWS:
        size = choose(is_valid, _load(place, np.uint32), 0)
        holder = choose(size > _IN_VIEW, _load(place + u64(8), np.uint32), 0)
        apart = _load(buffers + u64(16) + holder * u64(8), u64) + _load(place + u64(12), np.uint32)
        return choose(size > _IN_VIEW, apart, place + u64(4)), size
    start, stop = _load(place, u64), _load(place + u64(8), u64)
    size = choose(is_valid, stop - start, 0)
    return choose(size > u64(0), _load(buffers + u64(16), u64) + start, place), size


@inlined
def _head(address: Any, size: Any) -> Any:
    """Up to eight bytes, from the aligned words that hold them, which cannot cross a page."""
    count, shift = choose(size < _WORD, size, _WORD), (address & u64(7)) << u64(3)
    low = _load(address & ~u64(7), u64)
    high = _load((address + count - u64(count > u64(0))) & ~u64(7), u64)
    word = low >> shift | high << u64(1) << (u64(63) - shift)
    return word & ((u64(1) << count * u64(4) << count * u64(4)) - u64(1))


@kernel
def number_cells(
    layout: int, buffers: int, offset: int, first_row: int, count: int,
    slots: Array, entries: Array, store: Array, codes: Array,
) -> int:  # fmt: skip
    """Fill `codes`, given that `count` entries are known. Gives the new count, or `FULL`.

    `buffers` is the address of Arrow's list of buffers, whose first `offset` rows are skipped.
    Entries count from 1, after one of zeros. `slots` is a power of two, and longer than `entries`.
    """
    listed, stored, zero = u64(buffers), u64(store.ctypes.data), u64(entries.ctypes.data)
    validity, rows, mask = _load(listed, u64), _load(listed + u64(8), u64), u64(len(slots) - 1)
    for i in range(len(codes)):
        address, size = _cell(layout, validity, rows, listed, u64(offset + i))
        head = _head(address, size)
        tail = _load(choose(size > _WORD, address + size - _WORD, zero), u64)
        mixed = (head + size) * _ODD ^ tail * _OTHER_ODD
        at = _WORD
        while at + _WORD < size:
            mixed = (mixed ^ mixed >> u64(29) ^ _load(address + at, u64)) * _ODD
            at += _WORD
        slot = (mixed >> u64(32)) * u64(len(slots)) >> u64(32)
        while slots[slot]:
            entry = entries[slots[slot]]
            differs, at = entry.head ^ head | entry.tail ^ tail | entry.size ^ size, _WORD
            while at + _WORD < size and not differs:
                differs = _load(address + at, u64) ^ _load(stored + entry.end - size + at, u64)
                at += _WORD
            if not differs:
                break
            slot = (slot + u64(1)) & mask
        if not slots[slot]:
            start = entries[count].end + u64(1)
            count += 1
            if count == len(entries) or start + size >= u64(len(store)):
                return FULL
            for byte in range(size):
                store[start + byte] = _load(address + byte, np.uint8)
            store[start + size], slots[slot], entry = SEPARATOR, count, entries[count]
            entry.head, entry.tail, entry.size = head, tail, size
            entry.end, entry.row = start + size, first_row + i
        codes[i] = np.int64(slots[slot]) - 1
    return count
