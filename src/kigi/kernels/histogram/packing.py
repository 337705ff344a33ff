"""Gradients and hessians, rounded to whole units and packed into words for adding up.

A row's gradient, hessian and count share one 64-bit word, so that a histogram's cell costs a single
addition. Where one word is too coarse there are two *planes* of words.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.gradients import (
    BATCH,
    LOGISTIC,
    ROUNDER,
    SOFTMAX,
    Gradients,
    differentiate,
    normalise,
)
from kigi.kernels.histogram.layout import new_record, record_type
from kigi.kernels.histogram.sampling import draw_batch, largest_when_drawn
from kigi.kernels.histogram.tree import GrowingTree
from kigi.kernels.runtime.intrinsics import atomic_add
from kigi.kernels.runtime.jit import aligned_zeros, inlined, int64
from kigi.kernels.runtime.lanes import EXACT_BITS, where

# "counted" has no hessians but the count, "coarse" fits them in too, and "fine" takes two planes.
Precision = Literal["counted", "coarse", "fine"]
GRADIENT, MASS, SQUARES, WEIGHT = range(4)  # Positions in `Packing.totals`.
_MOST_BITS = 40  # Twelve digits: finer units would change no split.
_SQUARED_BITS = 15  # Gradients are cut to this many bits before their squares are summed.
_GOLDEN_STEP = 0x9E3779B1  # Its multiples spread evenly over 32 bits, and cost one addition each.
_ROUNDER_BITS = int(np.float64(ROUNDER).view(np.int64))
# After `chunk_rows` rows the fields of a sum of words would run into each other. The scales turn
# real numbers into whole units.
_UNITS = record_type(
    "count_shift gradient_bits hessian_bits chunk_rows is_weighted",
    "gradient_scale hessian_scale weight_scale largest_weight",
)
# How a word comes apart into a gradient and a mass.
_PLANE = record_type("gradient_shift gradient_mask hessian_mask count_mask count_lift")


class Packing(NamedTuple):
    units: Any
    planes: Array
    largest: Array  # Threads × the largest gradient and hessian that each has met.
    totals: Array  # Sums over rows, which tasks add to.
    unread: Array  # For each thread, room for a batch's masses where they have no plane.
    is_drawn: Array  # For each thread, which of a batch's rows the round trains on.


def finest_bits(n_rows: int) -> int:
    return min(_MOST_BITS, EXACT_BITS - 1 - n_rows.bit_length())


def new_packing(precision: Precision, n_rows: int, heaviest: float | None, threads: int) -> Packing:
    """The most bits with which no sum of `n_rows` can overflow. `heaviest` is of the weights."""
    row_bits, weight = n_rows.bit_length(), 1.0 if heaviest is None else heaviest
    shift = min(EXACT_BITS, 62 - row_bits)
    gradient_bits, hessian_bits = finest_bits(n_rows), min(_MOST_BITS, shift - row_bits)
    if precision == "counted":
        gradient_bits, hessian_bits, chunk_rows = min(gradient_bits, 31), 0, 0xFFFF
        planes = [(16, -1, 0xFFFF, 0xFFFF, shift)]
    elif precision == "coarse":  # From the top: 28 bits of gradient, 12 of count and 24 of hessian.
        gradient_bits, hessian_bits, chunk_rows = 15, min(12, hessian_bits), 0xFFF
        planes = [(36, -1, 0xFFFFFF, 0xFFF << 24, shift - 24)]
    else:
        chunk_rows, planes = 2**31, [(0, -1, 0, 0, 0), (0, 0, -1, 0, 0)]
    units = new_record(
        _UNITS,
        count_shift=shift,
        gradient_bits=gradient_bits,
        hessian_bits=hessian_bits,
        chunk_rows=chunk_rows,
        is_weighted=heaviest is not None,
        weight_scale=2.0 ** min(1000, 62 - row_bits - math.frexp(weight)[1]),
        largest_weight=weight,
    )
    largest, unread = np.zeros((threads, 2)), aligned_zeros((threads, BATCH))
    is_drawn = aligned_zeros((threads, BATCH), bool)
    return Packing(units, np.array(planes, _PLANE), largest, aligned_zeros((4,)), unread, is_drawn)


@inlined
def _bits(x: float) -> int:
    return int64(np.float64(x).view(np.int64))


@inlined
def _nearest(x: float) -> int:
    """Rounds through the low bits of a float, which vectorises where a conversion would not."""
    return _bits(x + ROUNDER) - _ROUNDER_BITS


@inlined
def is_bounded(packing: Packing, rows: Gradients) -> bool:
    """Log loss has bounds of its own, which are close enough for the coarse packing."""
    return len(packing.planes) == 1 and rows.objective.loss in (LOGISTIC, SOFTMAX)


@inlined
def measure_rows(packing: Packing, rows: Gradients, thread: int, first: int, stop: int) -> None:
    """Find what packing needs to know: softmax's denominators and the largest derivatives."""
    gradients, hessians, trains = rows.batches[thread, 0], rows.batches[thread, 1], rows.trains
    largest = packing.largest[thread]
    # As bits, which are in the same order and whose maximum vectorises.
    gradient, hessian = _bits(largest[0]), _bits(largest[1])
    for start in range(first, stop, BATCH):
        size = min(BATCH, stop - start)
        if rows.objective.loss == SOFTMAX and rows.objective.output == 0:
            normalise(rows, thread, start, size)
        if is_bounded(packing, rows):
            continue
        differentiate(rows, thread, start, size)
        for i in range(index(size)):
            counts = trains[index(start) + i] != 0
            gradient = max(gradient, _bits(where(counts, abs(gradients[i]), 0.0)))
            hessian = max(hessian, _bits(where(counts, hessians[i], 0.0)))
    largest[0] = np.int64(gradient).view(np.float64)
    largest[1] = np.int64(hessian).view(np.float64)


@inlined
def choose_units(packing: Packing, rows: Gradients, rules: Any) -> None:
    """Make the largest derivatives just fit their bits, and clear what tasks add to."""
    units, largest = packing.units, packing.largest
    gradient = hessian = 1e-280
    for thread in range(len(largest)):
        gradient, hessian = max(gradient, largest[thread, 0]), max(hessian, largest[thread, 1])
        largest[thread, 0] = largest[thread, 1] = 0.0
    if is_bounded(packing, rows):
        gradient = units.largest_weight
        hessian = units.largest_weight * rows.objective.parameter / 4
    gradient, hessian = largest_when_drawn(rules, gradient, hessian)
    units.gradient_scale = (1 << units.gradient_bits) / gradient
    units.hessian_scale = (1 << units.hessian_bits) / hessian
    for i in range(len(packing.totals)):
        packing.totals[i] = 0


@inlined
def pack_batch(
    packing: Packing, rows: Gradients, tree: GrowingTree, thread: int, start: int, size: int,
    position: int,
) -> int:  # fmt: skip
    """Pack the rows that this tree trains on, and count them. `position` is `start` in the whole
    table, on which the random draws depend."""
    differentiate(rows, thread, start, size)
    gradients, hessians = rows.batches[thread, 0], rows.batches[thread, 1]
    units, plane, trains = packing.units, packing.planes[0], rows.trains[start:]
    if tree.rules.subsample < 1:
        trains = packing.is_drawn[thread]
        draw_batch(rows, tree, thread, start, size, position, trains)
    gradient_scale, hessian_scale = units.gradient_scale, units.hessian_scale
    # Rounding up or down at random keeps a sum of coarse units unbiased.
    dither = 2.0**-32 if 0 < units.hessian_bits < 16 else 0.0
    phase = tree.status.key + position * _GOLDEN_STEP
    coarser = max(0, units.gradient_bits - _SQUARED_BITS)
    words, shared_bits = rows.words[0][start:], where(len(packing.planes) == 1, -1, 0)
    masses = packing.unread[thread] if shared_bits else rows.words[1][start:]
    one_row, shift = 1 << units.count_shift, plane.gradient_shift
    count_bit = one_row >> plane.count_lift
    gradient_sum = mass_sum = squares = 0
    for i in range(index(size)):
        noise = np.int32(phase + np.int64(i) * _GOLDEN_STEP) * dither
        gradient = gradients[i] * gradient_scale + noise
        hessian, is_used = hessians[i] * hessian_scale + noise, trains[i] != 0
        whole_gradient = _nearest(where(is_used, gradient, 0.0))
        whole_hessian = _nearest(where(is_used & (hessian > 0), hessian, 0.0))
        mass = whole_hessian + where(is_used, one_row, 0)
        small_mass = whole_hessian | where(is_used, count_bit, 0)
        words[i], masses[i] = (whole_gradient << shift) + (small_mass & shared_bits), mass
        gradient_sum += whole_gradient
        mass_sum += mass
        short = int64(np.int32(whole_gradient >> coarser))
        squares += short * short
    atomic_add(packing.totals, GRADIENT, gradient_sum)
    atomic_add(packing.totals, MASS, mass_sum)
    atomic_add(packing.totals, SQUARES, squares)
    return mass_sum >> units.count_shift


@inlined
def add_weight(packing: Packing, weights: Array, rows: Array, start: int, stop: int) -> None:
    """Add the weight of `rows[start:stop]` to the totals."""
    scale, total = packing.units.weight_scale, 0
    if len(weights):
        for k in range(index(start), index(stop)):
            total += int64(weights[rows[k]] * scale)
        atomic_add(packing.totals, WEIGHT, total)


@inlined
def dispersion(packing: Packing) -> float:
    """The squared gradients for each unit of hessian: what a split of pure noise would gain."""
    units, totals = packing.units, packing.totals
    coarser = 1 << 2 * max(0, units.gradient_bits - _SQUARED_BITS)
    return totals[SQUARES] / max(1, totals[MASS] & ((1 << units.count_shift) - 1)) * coarser
