"""How a column of numbers is skewed and rounded, and how heavy the tails of its errors are."""

import numpy as np
from scipy.special import stdtrit

from kigi.arrays import Array

_SKEWED = 1.5  # The upper tail is this many times as long as the lower.
_ROWS_FOR_STEP = 1_000
FREEDOMS = np.array([12.0, 8.0, 6.0, 4.0, 3.0])
_LEVELS = np.array([0.75, 0.96])  # Of the errors' sizes: low enough to be clear of the mistakes.


def knee_of(known: Array) -> float:
    """Where `compressed` should turn logarithmic, or 0 if the column has no long upper tail."""
    lowest, low, median, high = np.quantile(known, [0.01, 0.05, 0.5, 0.95])
    if high <= 0 or high - median <= _SKEWED * (median - low):
        return 0.0
    sizes = np.abs(known[known != 0])
    if lowest < 0:
        return float(np.median(sizes))
    return float(np.quantile(sizes, 0.05) * (0.1 if lowest > 0 else 1))


def step_of(known: Array) -> float:
    """The largest power of ten that nearly all values other than 0 are multiples of."""
    sizes = np.abs(known[(known != 0) & np.isfinite(known)][:_ROWS_FOR_STEP]).astype(np.float64)
    if not len(sizes):
        return 1.0
    first = int(np.clip(np.floor(np.log10(np.sort(sizes)[len(sizes) // 2])), -200, 200))
    for power in range(first, first - 12, -1):
        units = sizes / 10.0**power
        # The tolerance lets float32 pass.
        if np.mean(np.abs(units - np.rint(units)) <= np.minimum(2e-7 * units, 0.01)) > 0.97:
            break
    return 10.0**power


def freedom_of(errors: Array) -> float:
    """The degrees of freedom of Student's t whose tails are most like those of `errors`."""
    near, far = np.quantile(np.abs(errors), _LEVELS)
    nears, fars = stdtrit(FREEDOMS, (1 + _LEVELS[:, np.newaxis]) / 2)
    return float(np.interp(far / near if near else np.inf, fars / nears, FREEDOMS))
