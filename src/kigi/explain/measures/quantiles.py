"""How well quantiles are predicted: their pinball loss, and how many rows lie below each."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.explain.measures.bootstrap import wilson_interval
from kigi.explain.measures.scored import ScoredRows


def pinball_losses(actual: Array, predicted: Array, levels: Sequence[float]) -> Array:
    """Rows × levels."""
    errors = actual[:, np.newaxis] - predicted
    return errors * (np.array(levels) - (errors < 0))


def plain_quantiles(scored: ScoredRows, actual: Array) -> Array:
    """What would be predicted without a model."""
    if scored.baseline is not None:
        return scored.baseline
    order = np.argsort(actual)
    below = scored.row_weights[order].cumsum()
    return actual[order[below.searchsorted(below[-1] * np.array(scored.quantiles))]]


def by_level(scored: ScoredRows, actual: Array, outputs: Array) -> pl.DataFrame:
    """The share of rows that should lie at or below each quantile, and the share that does."""
    weights = scored.row_weights / scored.row_weights.sum()
    shares = (weights @ (actual[:, np.newaxis] <= outputs)).clip(0, 1)
    lower, upper = wilson_interval(shares, 1 / (weights @ weights))
    return pl.DataFrame({
        "rows": np.full(len(shares), len(actual)),
        "predicted": np.array(scored.quantiles),
        "actual": shares,
        "lower": lower,
        "upper": upper,
        "pinball_loss": weights @ pinball_losses(actual, outputs, scored.quantiles),
    })  # fmt: skip
