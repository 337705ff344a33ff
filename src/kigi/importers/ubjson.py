"""Universal Binary JSON, as far as XGBoost writes it."""

import struct
from typing import Any

import numpy as np

from kigi.model.checks import require

_CODES = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_NUMBERS = {ord(marker): struct.Struct(code) for marker, code in _CODES.items()}
_TYPES = {ord(marker): np.dtype(code) for marker, code in _CODES.items()}
_WORDS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _TEXT, _TYPE, _COUNT = b"{}[]S$#"


def loads(content: bytes) -> Any:
    """A typed array becomes a NumPy array."""
    return _value(content, 0)[0]


# Each of these gives what stands at a position, and the position after it.


def _length(content: bytes, at: int) -> tuple[int, int]:
    form = _NUMBERS[content[at]]
    (length,) = form.unpack_from(content, at + 1)
    if not 0 <= length <= len(content) - at:
        raise ValueError("the file is cut short")
    return length, at + 1 + form.size


def _value(content: bytes, at: int) -> tuple[Any, int]:
    marker, at = content[at], at + 1
    if marker == _ARRAY:
        return _array(content, at)
    if marker == _TEXT:
        length, at = _length(content, at)
        return content[at : at + length].decode(), at + length
    if marker == _OBJECT:
        members = {}
        while content[at] != _OBJECT_END:
            length, start = _length(content, at)
            key = content[start : start + length].decode()
            members[key], at = _value(content, start + length)
        return members, at + 1
    if marker in _WORDS:
        return _WORDS[marker], at
    return _NUMBERS[marker].unpack_from(content, at)[0], at + _NUMBERS[marker].size


def _array(content: bytes, at: int) -> tuple[Any, int]:
    if content[at] == _TYPE:
        require(content[at + 2] == _COUNT, "a typed array has no length")
        length, start = _length(content, at + 3)
        array = np.frombuffer(content, _TYPES[content[at + 1]], length, start)
        return array, start + array.nbytes
    items: list[Any] = []
    count, at = _length(content, at + 1) if content[at] == _COUNT else (None, at)
    while content[at] != _ARRAY_END if count is None else len(items) < count:
        item, at = _value(content, at)
        items.append(item)
    return items, at + (count is None)
