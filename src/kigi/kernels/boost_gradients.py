"""Each row's gradient and hessian, rounded to whole units and packed for adding up."""

import math

import numpy as np
from numba import uint64 as index

from kigi.kernels.boost_state import (
    BATCH,
    GRADIENT,
    HUBER,
    LOGISTIC,
    MASS,
    PINBALL,
    POISSON,
    SOFTMAX,
    SQUARES,
    WEIGHT,
    Workspace,
)
from kigi.kernels.hashing import mix, uniform
from kigi.kernels.intrinsics import atomic_add, power_of_two
from kigi.kernels.jit import inlined, int64, subkernel
from kigi.kernels.lanes import where
from kigi.kernels.vectors import choose

SQUARED_BITS = 15  # Gradients are cut to this many bits before their squares are summed.
_ROUNDER = 1.5 * 2.0**52  # Adding this and taking it away again rounds to a whole number.
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


@inlined
def _bits(x: float) -> int:
    return int64(np.float64(x).view(np.int64))


@inlined
def _nearest(x: float) -> int:
    """Rounds through the low bits of a float, which vectorises where a conversion would not."""
    return _bits(x + _ROUNDER) - _ROUNDER_BITS


@inlined
def _exp(x: float) -> float:
    """Good to 1e-11. Unlike the C library's, it vectorises and is the same on every machine."""
    x = where(x < -700.0, -700.0, where(x > 700.0, 700.0, x))
    halvings = (x * 1.4426950408889634 + _ROUNDER) - _ROUNDER
    z = x - halvings * 0.6931471805599453
    tail = 1 / 120 + z * (1 / 720 + z * (1 / 5040 + z * (1 / 40320 + z * (1 / 362880))))
    series = 1.0 + z * (1.0 + z * (1 / 2 + z * (1 / 6 + z * (1 / 24 + z * tail))))
    return series * power_of_two(np.int32(halvings))


@subkernel
def _differentiate(ws: Workspace, thread: int, start: int, size: int) -> None:
    """Leave a batch's gradients and hessians in the thread's floats, times their weights."""
    gradients, hessians = ws.floats[thread, 0], ws.floats[thread, 1]
    loss, parameter, output = ws.rules.loss, ws.rules.loss_parameter, ws.rules.output
    raw, quantities, classes, first = ws.raw[output], ws.quantities, ws.classes, index(start)
    if loss in (LOGISTIC, SOFTMAX):
        normaliser, own_class = ws.normaliser, output + (loss == LOGISTIC)
        for i in range(index(size)):
            if loss == LOGISTIC:
                chance = 1.0 / (1.0 + _exp(-raw[first + i]))
            else:
                chance = _exp(raw[first + i] - normaliser[first + i])
            gradients[i] = chance - where(classes[first + i] == own_class, 1.0, 0.0)
            hessians[i] = parameter * chance * (1.0 - chance)
    elif loss == POISSON:
        for i in range(index(size)):
            hessians[i] = _exp(raw[first + i])
            gradients[i] = hessians[i] - quantities[first + i]
    else:
        for i in range(index(size)):
            error = raw[first + i] - quantities[first + i]
            if loss == PINBALL:
                error = where(error > 0, 1.0 - parameter, where(error < 0, -parameter, 0.0))
            elif loss == HUBER:
                error = min(max(error, -parameter), parameter)
            gradients[i], hessians[i] = error, 1.0
    weights = ws.weights
    if len(weights):
        for i in range(index(size)):
            gradients[i] *= weights[first + i]
            hessians[i] *= weights[first + i]


@inlined
def _normalise(ws: Workspace, thread: int, start: int, size: int) -> None:
    top, total, first = ws.floats[thread, 0], ws.floats[thread, 1], index(start)
    for i in range(index(size)):
        top[i], total[i] = -np.inf, 0.0
    for output in range(len(ws.raw)):
        raw = ws.raw[output]
        for i in range(index(size)):
            top[i] = where(raw[first + i] > top[i], raw[first + i], top[i])
    for output in range(len(ws.raw)):
        raw = ws.raw[output]
        for i in range(index(size)):
            total[i] += _exp(raw[first + i] - top[i])
    for i in range(index(size)):
        ws.normaliser[first + i] = top[i] + math.log(total[i])


@subkernel
def survey_block(ws: Workspace, thread: int, block: int) -> None:
    """Find what packing needs to know: softmax's denominators and the largest derivatives."""
    gradients, hessians, trains = ws.floats[thread, 0], ws.floats[thread, 1], ws.trains
    gradient = hessian = 0  # As bits, which are in the same order and whose maximum vectorises.
    stop = ws.block_starts[block + 1]
    for start in range(ws.block_starts[block], stop, BATCH):
        size = min(BATCH, stop - start)
        if ws.rules.loss == SOFTMAX and ws.rules.output == 0:
            _normalise(ws, thread, start, size)
        if not ws.rules.surveys:
            continue
        _differentiate(ws, thread, start, size)
        for i in range(index(size)):
            counts = trains[index(start) + i] != 0
            gradient = max(gradient, _bits(where(counts, abs(gradients[i]), 0.0)))
            hessian = max(hessian, _bits(where(counts, hessians[i], 0.0)))
    ws.largest[block, 0] = np.int64(gradient).view(np.float64)
    ws.largest[block, 1] = np.int64(hessian).view(np.float64)


@inlined
def _pack_batch(ws: Workspace, thread: int, block: int, start: int, size: int) -> int:
    """Pack the rows that this tree trains on, zero the others' words, and count the former."""
    rules, trains, first = ws.rules, ws.trains, index(start)
    gradients, hessians = ws.floats[thread, 0], ws.floats[thread, 1]
    gradient_scale, hessian_scale = ws.step.gradient_scale, ws.step.hessian_scale
    key, position, subsample = ws.step.key, ws.row_shifts[block] + start, rules.subsample
    one_row, dither = 1 << rules.count_shift, rules.dithers * 2.0**-16
    middle, coarser = (dither - rules.dithers) / 2, max(0, rules.gradient_bits - SQUARED_BITS)
    # With one plane the mass shares the gradient's word, and its own is written to no purpose.
    words, shared_bits = ws.words[0][start:], where(len(ws.planes) == 1, -1, 0)
    masses = ws.order[thread] if shared_bits else ws.words[1][start:]
    shift, count_bit = ws.planes[0].gradient_shift, one_row >> ws.planes[0].count_lift
    draw = mix(mix(rules.seed, rules.tree - rules.output), 0)  # A round's trees share their rows.
    gradient_sum = mass_sum = squares = 0
    for i in range(index(size)):
        # Rounding up or down at random keeps a sum of coarse units unbiased.
        noise = mix(key, position + np.int64(i)) if dither else 0
        gradient = gradients[i] * gradient_scale + (np.int32(noise >> 16) * dither + middle)
        hessian = hessians[i] * hessian_scale + (np.int32(noise & 0xFFFF) * dither + middle)
        is_used = trains[first + i] != 0
        if subsample < 1:
            is_used &= uniform(draw, position + np.int64(i)) < subsample
        whole_gradient = _nearest(where(is_used, gradient, 0.0))
        whole_hessian = _nearest(where(is_used & (hessian > 0), hessian, 0.0))
        mass = whole_hessian + where(is_used, one_row, 0)
        small_mass = whole_hessian | where(is_used, count_bit, 0)
        words[i], masses[i] = (whole_gradient << shift) + (small_mass & shared_bits), mass
        gradient_sum += whole_gradient
        mass_sum += mass
        squares += (whole_gradient >> coarser) * (whole_gradient >> coarser)
    atomic_add(ws.tally, GRADIENT, gradient_sum)
    atomic_add(ws.tally, MASS, mass_sum)
    atomic_add(ws.tally, SQUARES, squares)
    return mass_sum >> rules.count_shift


@subkernel
def add_weight(ws: Workspace, start: int, stop: int) -> None:
    """Add the weight of `rows[start:stop]` to the tally."""
    rows, weights, scale, total = ws.rows, ws.weights, ws.rules.weight_scale, 0
    if len(weights):
        for k in range(index(start), index(stop)):
            total += int64(weights[rows[k]] * scale)
        atomic_add(ws.tally, WEIGHT, total)


@subkernel
def pack_block(ws: Workspace, thread: int, block: int) -> None:
    """Start a tree: pack a block's derivatives and put all of its rows at the root."""
    first, stop = ws.block_starts[block], ws.block_starts[block + 1]
    middle, rows, words = first, ws.rows, ws.words[-1]
    for start in range(first, stop, BATCH):
        _differentiate(ws, thread, start, min(BATCH, stop - start))
        middle += _pack_batch(ws, thread, block, start, min(BATCH, stop - start))
    if middle == stop:
        for row in range(index(first), index(stop)):
            rows[row] = row
    else:
        training, passenger = first, middle
        for row in range(index(first), index(stop)):
            is_used = words[row] != 0
            rows[choose(is_used, index(training), index(passenger))] = row
            training, passenger = training + is_used, passenger + 1 - is_used
    spans = ws.spans
    spans[0, 0, block, 0], spans[0, 0, block, 1] = first, middle
    spans[0, 1, block, 0], spans[0, 1, block, 1] = middle, stop
    add_weight(ws, first, middle)
