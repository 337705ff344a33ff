"""A long column's distinct cells and each row's position among them, with no object made a row.

Polars and PyArrow lend their text through Arrow's C stream interface, so neither needs the other.
It is read by address, since their own calls make a whole prediction 12% to 90% slower.
"""

import ctypes
from collections.abc import Sequence
from ctypes import CFUNCTYPE, PYFUNCTYPE, byref, c_char_p, c_int, c_int64, c_void_p, py_object
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.kernels.distinct import ENTRY, FULL, OFFSETS, VIEWS, number_cells

_LAYOUTS = {b"U": OFFSETS, b"vu": VIEWS}
_FIRST_CAPACITY, _GROWTH, _BYTES_PER_ENTRY = 512, 16, 32

_Fetch, _Release = CFUNCTYPE(c_int, c_void_p, c_void_p), CFUNCTYPE(None, c_void_p)
_in_capsule = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _Fetch), ("get_next", _Fetch))  # Its capsule sees to the rest.


class _Schema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p), ("name_and_metadata", c_void_p * 2), ("flags_and_count", c_int64 * 2),
        ("children_and_dictionary", c_void_p * 2), ("release", _Release), ("private", c_void_p),
    )  # fmt: skip


class _Chunk(ctypes.Structure):
    _fields_ = (
        ("length", c_int64), ("null_count", c_int64), ("offset", c_int64), ("counts", c_int64 * 2),
        ("buffers", c_void_p), ("children_and_dictionary", c_void_p * 2),
        ("release", _Release), ("private", c_void_p),
    )  # fmt: skip


def distinct_text(column: Any) -> tuple[list[str], Array] | None:
    """The labels of an Arrow column, with "" for a null, and the codes. None unless it is text."""
    capsule = column.__arrow_c_stream__()
    address = _in_capsule(capsule, b"arrow_array_stream")
    stream, schema, chunks = _Stream.from_address(address), _Schema(), []
    try:
        if stream.get_schema(address, byref(schema)) or schema.format not in _LAYOUTS:
            return None
        while not stream.get_next(address, byref(chunk := _Chunk())) and chunk.release:
            chunks.append(chunk)
        if sum(chunk.length for chunk in chunks) != len(column):
            return None
        entries, store, codes = _numbered(_LAYOUTS[schema.format], chunks, len(column))
    finally:
        for lent in (schema, *chunks):
            if lent.release:
                lent.release(byref(lent))
    text = str(store[1 : entries[-1]["end"]].data, "utf-8", "surrogateescape")
    labels = text.split("\udcff")
    return (labels, codes) if len(labels) == len(entries) - 1 else None


def distinct_items(array: Array, most: int) -> tuple[Array, Array] | None:
    """A row for each distinct run of bytes, and the codes. None if there are well over `most`.

    The bytes of an object are its address, so equal objects may be listed several times.
    """
    array = np.ascontiguousarray(array)
    buffers = (c_void_p * 2)(None, array.ctypes.data)
    chunk = _Chunk(length=len(array), buffers=ctypes.addressof(buffers))
    found = _numbered(array.itemsize, [chunk], len(array), most)
    return found and (found[0]["row"][1:].astype(np.intp), found[2])


def _numbered(layout: int, chunks: Sequence[_Chunk], n_rows: int, most: float = np.inf) -> Any:
    """The entries, the store and the codes. A small table is quickest, so one is tried first."""
    codes, capacity = np.empty(n_rows, np.intp), _FIRST_CAPACITY
    while True:
        slots, entries = np.zeros(4 * capacity, np.uint32), np.empty(capacity, ENTRY)
        store = np.empty(capacity * max(layout + 1, _BYTES_PER_ENTRY), np.uint8)
        entries[0] = done = count = 0
        for chunk in chunks:
            if chunk.length and count != FULL:
                own = codes[done : done + chunk.length]
                count = number_cells(
                    layout, chunk.buffers, chunk.offset, done, count, slots, entries, store, own
                )
                done += chunk.length
        if count != FULL:
            return entries[: count + 1], store, codes
        if capacity > most:
            return None
        capacity *= _GROWTH
