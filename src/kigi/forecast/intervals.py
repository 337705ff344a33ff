"""How far the truth may be from the forecast, judged by the errors from earlier dates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from kigi.arrays import Array

_PRIOR_GROWTH, _PRIOR_ORIGINS = 0.2, 15
_LEAST_GROWTH, _MOST_GROWTH = -0.25, 1.0  # Beyond the growth that the errors were scaled by.


@dataclass(frozen=True)
class Spread:
    """An interval's half width is `reach × steps ** growth` usual errors."""

    reach: float
    growth: float


def fit_spread(errors: Array, weights: Array, coverage: float) -> Spread:
    """From scaled errors: origins × steps, with NaN where there is none."""
    steps, known = np.arange(1, errors.shape[1] + 1), ~np.isnan(errors)
    n_origins, tail = int(known.any(axis=1).sum()), (1 + coverage) / 2
    sizes, weights = np.where(known, np.abs(errors), 0), np.where(known, weights, 0)
    growth, reach = _growth(sizes, weights, n_origins), ndtri(tail)
    if n_origins:
        sizes, weights = (sizes / steps**growth)[known], weights[known]
        seen = np.quantile(sizes, coverage, weights=weights, method="inverted_cdf")
        reach += (seen - reach) * n_origins / (n_origins + _PRIOR_ORIGINS)
    return Spread(float(reach * (1 + 1 / (1 + n_origins))), growth)  # Few errors may be lucky.


def _growth(sizes: Array, weights: Array, n_origins: int) -> float:
    """The power of the steps ahead with which the mean error grows."""
    totals, sums = weights.sum(axis=0), (weights * sizes).sum(axis=0)
    if len(seen := np.flatnonzero(sums > 0)) < 2:
        return _PRIOR_GROWTH
    x, y, totals = np.log(seen + 1), np.log(sums[seen] / totals[seen]), totals[seen]
    x -= (totals * x).sum() / totals.sum()
    slope = (totals * x * y).sum() / (totals * x * x).sum()
    slope += (_PRIOR_GROWTH - slope) * _PRIOR_ORIGINS / (_PRIOR_ORIGINS + n_origins)
    return float(np.clip(slope, _LEAST_GROWTH, _MOST_GROWTH))
