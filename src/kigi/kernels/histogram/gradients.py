"""Each row's gradient and hessian, for the losses that have them fused with the packing."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64 as index

from kigi.arrays import Array
from kigi.kernels.histogram.layout import new_record, record_type
from kigi.kernels.runtime.intrinsics import power_of_two
from kigi.kernels.runtime.jit import aligned_zeros, inlined, subkernel
from kigi.kernels.runtime.lanes import where

# Under `FROM_PYTHON`, the loss's NumPy methods work the derivatives out.
FROM_PYTHON, SQUARED, PINBALL, POISSON, LOGISTIC, SOFTMAX, TWEEDIE, HUBER = range(8)
BATCH = 512  # Rows whose derivatives are worked out at a time.
ROUNDER = 1.5 * 2.0**52  # Adding this and taking it away again rounds to a whole number.
_OBJECTIVE = record_type("loss output", "parameter")


class Gradients(NamedTuple):
    objective: Any  # Which loss, and for which output.
    raw: Array  # Outputs × rows: the scores so far.
    quantities: Array  # The target is either these,
    classes: Array  # or these.
    weights: Array  # Empty if all are 1.
    trains: Array  # A mask of the training rows.
    given: Array  # Gradients and hessians × rows.
    normaliser: Array  # The logarithm of softmax's denominator.
    batches: Array  # Threads × gradients and hessians × `BATCH`.
    words: Array  # Planes × rows; see `packing.py`. Those of out-of-sample rows are 0.


def new_gradients(
    loss: int, raw: Array, target: Array, weights: Array | None, trains: Array, n_planes: int,
    threads: int,
) -> Gradients:  # fmt: skip
    n_rows, has_classes = len(target), target.dtype.kind == "i"
    return Gradients(
        objective=new_record(_OBJECTIVE, loss=loss),
        raw=raw,
        quantities=np.empty(0) if has_classes else target,
        classes=target if has_classes else np.empty(0, np.int32),
        weights=np.empty(0) if weights is None else weights,
        trains=trains,
        given=np.empty((2, n_rows if loss == FROM_PYTHON else 0)),
        normaliser=np.empty(n_rows if loss == SOFTMAX else 0),
        batches=aligned_zeros((threads, 2, BATCH), np.float64),
        words=np.empty((n_planes, n_rows), np.int64),
    )


@inlined
def _exp(x: float) -> float:
    """Good to 1e-11. Unlike the C library's, it vectorises and is the same on every machine."""
    x = where(x < -700.0, -700.0, where(x > 700.0, 700.0, x))
    halvings = (x * 1.4426950408889634 + ROUNDER) - ROUNDER
    z = x - halvings * 0.6931471805599453
    z2 = z * z  # Estrin's scheme, whose steps need not wait for each other.
    middle = (1 / 2 + z * (1 / 6)) + z2 * (1 / 24 + z * (1 / 120))
    tail = (1 / 720 + z * (1 / 5040)) + z2 * (1 / 40320 + z * (1 / 362880))
    series = (1.0 + z) + z2 * (middle + (z2 * z2) * tail)
    return series * power_of_two(np.int32(halvings))


@subkernel
def differentiate(rows: Gradients, thread: int, start: int, size: int) -> None:
    """Leave some rows' gradients and hessians in the thread's batch, times their weights."""
    gradients, hessians = rows.batches[thread, 0], rows.batches[thread, 1]
    loss, parameter, output = rows.objective.loss, rows.objective.parameter, rows.objective.output
    raw, quantities, classes, first = rows.raw[output], rows.quantities, rows.classes, index(start)
    if loss in (LOGISTIC, SOFTMAX):
        normaliser, own_class = rows.normaliser, output + (loss == LOGISTIC)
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
    elif loss == TWEEDIE:
        rising, falling = 2.0 - parameter, parameter - 1.0
        for i in range(index(size)):
            predicted = _exp(rising * raw[first + i])
            found = quantities[first + i] * _exp(-falling * raw[first + i])
            gradients[i] = predicted - found
            hessians[i] = where(rising > 0, rising, 0.0) * predicted + falling * found
    elif loss == FROM_PYTHON:
        given = rows.given
        for i in range(index(size)):
            gradients[i], hessians[i] = given[0, first + i], given[1, first + i]
    else:
        for i in range(index(size)):
            error = raw[first + i] - quantities[first + i]
            if loss == PINBALL:
                error = where(error > 0, 1.0 - parameter, where(error < 0, -parameter, 0.0))
            elif loss == HUBER:
                error = where(error > parameter, parameter, error)
                error = where(error < -parameter, -parameter, error)
            gradients[i], hessians[i] = error, 1.0
    weights = rows.weights
    if len(weights):
        for i in range(index(size)):
            gradients[i] *= weights[first + i]
            hessians[i] *= weights[first + i]


@inlined
def normalise(rows: Gradients, thread: int, start: int, size: int) -> None:
    """Work out softmax's denominators, which serve for all the trees of a round."""
    top, total, first = rows.batches[thread, 0], rows.batches[thread, 1], index(start)
    for i in range(index(size)):
        top[i], total[i] = -np.inf, 0.0
    for output in range(len(rows.raw)):
        raw = rows.raw[output]
        for i in range(index(size)):
            top[i] = where(raw[first + i] > top[i], raw[first + i], top[i])
    for output in range(len(rows.raw)):
        raw = rows.raw[output]
        for i in range(index(size)):
            total[i] += _exp(raw[first + i] - top[i])
    for i in range(index(size)):
        rows.normaliser[first + i] = top[i] + math.log(total[i])
