"""Kernels for the compiler's tests. They cannot be in a module that pytest rewrites."""

import os
from typing import NamedTuple

import numpy as np

from kigi.kernels.runtime.jit import apart, deferred, inlined, kernel, subkernel
from kigi.kernels.runtime.reference import by_reference

if "DIE_ON_IMPORT" in os.environ:
    os._exit(1)


class Parts(NamedTuple):
    values: np.ndarray
    scale: float


@inlined
def weighed(values):
    total = 0.0
    for k in range(len(values)):
        total += (k + 1) * values[k]
    return total


@kernel
def sliced(table, row, start, stop):
    block, total = table[start:stop], 0.0
    for k in range(start, stop):
        total += k**2
    for k in range(stop, start, -2):
        total += k
    own = table[row]
    return (
        weighed(own[start:stop]), weighed(table[row, start:]), weighed(table[:stop, row]),
        weighed(own[::2]), total + block.size + len(block[:, 1:]) + table[row, -1],
    )  # fmt: skip


@kernel
def extremes(a, b, whole):
    return min(a, b), max(a, b), max(whole, a, b), min(whole, 1)


@subkernel
def checked(number):
    if number > 100:
        raise ValueError("too large")
    return number


@deferred
def rare_path(parts, number: int) -> tuple[float, int]:
    return weighed(parts.values) * parts.scale, checked(number) + 1


@kernel
def two_paths(values, number):
    total = 0.0
    for step in range(number and 3):
        own, after = rare_path(by_reference(Parts(values[step:], step + 0.5)), number)
        total += own + after
    return total


@apart
def doubled(number: int) -> int:
    return 2 * number


@kernel
def twice_and_one(number):
    return doubled(number) + 1
