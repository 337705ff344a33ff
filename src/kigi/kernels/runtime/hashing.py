"""Hashes of rows, and random numbers that depend only on a key and a position, not on who asks."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, int64, kernel

_ODD = np.uint64(0x9E3779B97F4A7C15)


@inlined
def mix(key: int, position: int) -> int:
    """32 well-stirred bits. Use the result as the key of a further draw."""
    bits = np.uint32(np.uint32(position) * np.uint32(0x9E3779B1) + np.uint32(key))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return int64(np.uint32(bits ^ (bits >> np.uint32(16))))


@inlined
def uniform(key: int, position: int) -> float:
    """A number in [0, 1)."""
    return np.int32(mix(key, position) >> 1) * 2.0**-31


@kernel
def mark_sample(key: int, first_row: int, share: float, chosen: Array) -> None:
    """Choose about `share` of the rows, by their numbers in the whole table."""
    key = mix(key, 1)
    for i in range(len(chosen)):
        chosen[i] = uniform(key, first_row + i) < share


@kernel
def hash_rows(cells: Array, row_step: int, column_step: int, n_columns: int, hashes: Array) -> None:
    """Mix each row into `hashes`, a block of rows at a time, which suits either layout."""
    for first in range(0, len(hashes), 256):
        block = hashes[first : first + 256]
        for column in range(n_columns):
            start = first * row_step + column * column_step
            for i in range(len(block)):
                value = np.float64(cells[np.uint64(start + i * row_step)])
                bits = np.float64(value + 0.0).view(np.uint64) if value == value else _ODD
                mixed = (block[i] ^ bits ^ (bits >> np.uint64(32))) * _ODD
                block[i] = mixed ^ (mixed >> np.uint64(29))


@kernel
def number_hashes(hashes: Array, slots: Array, first: Array, which: Array) -> int:
    """Fill `first` and `which`, and count the distinct hashes. `slots` is a hash table of -1."""
    count, mask = 0, np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        slot = (hashes[row] ^ hashes[row] >> np.uint64(32)) * _ODD >> np.uint64(32) & mask
        while slots[slot] >= 0 and hashes[first[slots[slot]]] != hashes[row]:
            slot = slot + np.uint64(1) & mask
        if slots[slot] < 0:
            slots[slot], first[count] = count, row
            count += 1
        which[row] = slots[slot]
    return int64(count)
