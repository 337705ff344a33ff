"""Choose a threshold that reads well between two neighbouring values."""

import math

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.jit import inlined, kernel

_POWERS = np.array([float(f"1e{exponent}") for exponent in range(309)])
_LARGEST = np.finfo(np.float64).max
_TIME_UNITS = np.array([1, 1e3, 1e6, 60e6, 3600e6, 86_400e6])  # In microseconds, up to a day.


@inlined
def _beyond(neighbour: float, direction: float) -> float:
    """A finite stand-in for an infinity, well past its neighbour."""
    finite = 0.0 if abs(neighbour) == math.inf else neighbour
    return max(-_LARGEST, min(finite + direction * 2 * max(abs(finite), 1.0), _LARGEST))


@inlined
def _shortest_decimal(middle: float, slack: float) -> float:
    """A step wider than the window has at most one multiple in it; the next step down has some."""
    coarse = int(max(-307.0, min(np.ceil(math.log10(2 * slack)), 308.0))) if slack >= 0 else 0
    best = middle
    for exponent in range(coarse - 1, coarse + 1):
        power = _POWERS[abs(exponent)]
        if exponent < 0:
            rounded = np.rint(middle * power) / power
        else:
            rounded = np.rint(middle / power) * power
        best = rounded if abs(rounded - middle) <= slack else best
    return best


@kernel
def choose_thresholds(lows: Array, highs: Array, is_time: Array, thresholds: Array) -> None:
    for k in range(len(thresholds)):
        low, high = lows[k], highs[k]
        start = _beyond(high, -1.0) if low == -math.inf else low
        end = _beyond(low, 1.0) if high == math.inf else high
        middle = start / 2 + end / 2
        threshold = _shortest_decimal(middle, (end / 2 - start / 2) / 50)
        for step in range(len(_TIME_UNITS) * is_time[k]):
            whole = np.floor(middle / _TIME_UNITS[step]) * _TIME_UNITS[step]
            threshold = whole if whole >= low else threshold
        threshold = threshold if low <= threshold < high else start
        thresholds[k] = threshold + 0.0 if high == high else math.inf  # Adding 0 turns -0 into 0.
