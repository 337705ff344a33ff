"""Random numbers that depend only on a key and a position, never on who asks or in what order."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, int64, kernel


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
