"""The uncertainty of any measure that is made of sums.

Rows are dealt into blocks, and it is the blocks that are resampled. So a million rows cost one
pass, and rows of one group or one period stay together.
"""

import numpy as np

from kigi.arrays import Array

_Z = 1.959964  # For 95%.
_MOST_BLOCKS, _FEWEST_BLOCKS = 251, 5
_RESAMPLES = 400


class Bootstrap:
    """Each total has the rows' own first, and then one for each resample."""

    def __init__(self, weights: Array, groups: Array | None = None) -> None:
        random = np.random.default_rng(0)
        units = np.arange(len(weights))
        if groups is not None:
            units = np.unique(groups, return_inverse=True)[1]
        n_units = int(units.max()) + 1
        self.weights, self.n_blocks = weights, min(n_units, _MOST_BLOCKS)
        self.blocks = (random.permutation(n_units) % self.n_blocks)[units]
        even = np.full(self.n_blocks, 1 / self.n_blocks)
        draws = random.multinomial(self.n_blocks, even, _RESAMPLES)
        self.draws = np.vstack([np.ones(self.n_blocks), draws])
        self.weight = self.total(1.0)

    def total(self, values: Array | float) -> Array:
        return self.draws @ np.bincount(self.blocks, self.weights * values, self.n_blocks)

    def mean(self, values: Array) -> Array:
        return self.total(values) / self.weight

    def totals(self, keys: Array, n_keys: int, values: Array | float = 1.0) -> Array:
        """A column for each key."""
        cells = self.blocks * n_keys + keys
        sums = np.bincount(cells, self.weights * values, self.n_blocks * n_keys)
        return self.draws @ sums.reshape(self.n_blocks, n_keys)

    def interval(self, figures: Array) -> tuple[float, float] | None:
        """The middle 95% of the resampled figures. None if the rows are too few to tell."""
        resampled = figures[1:][np.isfinite(figures[1:])]
        if self.n_blocks < _FEWEST_BLOCKS or len(resampled) < _RESAMPLES / 2:
            return None
        low, high = np.quantile(resampled, [0.025, 0.975])
        return float(low), float(high)


def wilson_interval(share: Array | float, count: Array | float) -> tuple[Array, Array]:
    """For a share of `count` rows. Unlike a resample, it doubts 0% and 100% too."""
    spread = _Z * np.sqrt(np.maximum(0, share * (1 - share)) * count + _Z**2 / 4)
    middle, total = share * count + _Z**2 / 2, count + _Z**2
    return np.maximum(0, (middle - spread) / total), np.minimum(1, (middle + spread) / total)
