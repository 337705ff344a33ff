"""Which tokens get a flag of their own. `holds` is texts × tokens, and `codes` each row's text."""

import math

import numpy as np
from scipy import sparse

from kigi.arrays import Array
from kigi.features.words import readability
from kigi.learn.features.association import ROWS_TESTED

_MOST_FLAGS, _MOST_CANDIDATES = 40, 500
_AS_MUCH = 0.98


def telling_tokens(
    tokens: list[str], holds: sparse.csr_array, codes: Array, trains: Array, residuals: Array
) -> list[str]:
    """Of those that beat chance in every fold's own training rows, the few that tell the most."""
    if not tokens:
        return []
    evidence = _evidence(holds, codes, residuals, trains)
    passed = np.flatnonzero(evidence > math.log(len(tokens) * residuals.shape[1]))
    passed = passed[np.argsort(-evidence[passed], kind="stable")][:_MOST_CANDIDATES]
    if not len(passed):
        return []
    rows = slice(None, None, 1 + len(codes) // (2 * ROWS_TESTED))
    flags = holds[:, passed][codes[rows]]
    return _forward_selection([tokens[own] for own in passed], flags, residuals[rows])


def _forward_selection(tokens: list[str], flags: sparse.csr_array, residuals: Array) -> list[str]:
    """Each is the one that adds most to a regression on those before, so none restates another."""
    n_rows, residuals = flags.shape[0], residuals - residuals.mean(axis=0)
    gram = (flags.T @ flags).toarray().astype(np.float64)
    gram -= np.outer(gram.diagonal(), gram.diagonal()) / n_rows
    moments, left = flags.T @ residuals, np.square(residuals).sum()
    chosen: list[str] = []
    while len(chosen) < _MOST_FLAGS:
        gains = np.square(moments).sum(axis=1) / gram.diagonal().clip(0.5)
        if chosen and gains.max() <= math.log(n_rows) * max(left, 1.0) / n_rows:  # As in the BIC.
            break
        equals = np.flatnonzero(gains >= _AS_MUCH * gains.max()).tolist()
        best = max(equals, key=lambda own: readability(tokens[own]))
        chosen.append(tokens[best])
        slopes = gram[best] / max(gram[best, best], 0.5)
        left -= gains[best]
        moments -= np.outer(slopes, moments[best])
        gram -= np.outer(slopes, gram[best])
        moments[best] = 0
    return chosen


def _evidence(holds: sparse.csr_array, codes: Array, residuals: Array, trains: Array) -> Array:
    """For each token, minus the log of a bound on its p-value, in the fold where that is least.

    Bernstein's bound, unlike the normal curve, also holds for a rare token and a rare class.
    """

    def sums(values: Array) -> Array:
        by_text = [np.bincount(codes, values * rows, holds.shape[0]) for rows in trains.T]
        return holds.T @ np.column_stack(by_text).astype(np.float32)

    n_rows, rows = trains.sum(axis=0).clip(1), sums(np.ones(len(codes)))
    evidence = np.zeros(holds.shape[1])
    for own in residuals.T:
        excess = sums(own) - rows * (own @ trains) / n_rows
        is_rare = rows < n_rows / 2  # Else it is the rows without the token that are few.
        reach = np.where((excess > 0) == is_rare, own.max(), -own.min())
        share = rows / n_rows
        bound = 2 * rows * (1 - share) + 2 / 3 * reach * np.abs(excess * (1 - 2 * share))
        evidence = np.maximum(evidence, (np.square(excess) / bound.clip(1e-3)).min(axis=1))
    return evidence
