"""Rows from the likeliest to the least likely, and the measures of that order.

The measures take running totals along the last axis, so that they serve many resamples at once.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array

TOP_SHARE = 0.1


class Ranking(NamedTuple):
    """An entry for each distinct score, descending. These are the ROC, PR and gains curves."""

    scores: Array
    positives: Array  # The weight of the positive rows with at least this score.
    negatives: Array
    place: Array  # Each row's entry.


def ranking_of(scores: Array, is_positive: Array, weights: Array) -> Ranking:
    distinct, place = np.unique(-scores, return_inverse=True)
    totals = (np.bincount(place, weights * own).cumsum() for own in (is_positive, ~is_positive))
    return Ranking(-distinct, next(totals), next(totals), place)


def roc_auc(positives: Array, negatives: Array) -> Array:
    heights = positives - np.diff(positives, prepend=0) / 2
    area = (np.diff(negatives, prepend=0) * heights).sum(axis=-1)
    return area / (positives[..., -1] * negatives[..., -1])


def average_precision(positives: Array, negatives: Array) -> Array:
    precisions = np.nan_to_num(positives / (positives + negatives))
    return (np.diff(positives, prepend=0) * precisions).sum(axis=-1) / positives[..., -1]


def found_in_top(positives: Array, negatives: Array, share: float) -> Array:
    """The share of all positives in the top `share` of the rows. Tied rows count pro rata."""
    rows = positives + negatives
    sizes = np.diff(rows, prepend=0)
    taken = np.nan_to_num(1 - (rows - share * rows[..., -1:]) / sizes).clip(0, 1)
    return (np.diff(positives, prepend=0) * taken).sum(axis=-1) / positives[..., -1]


def lift(positives: Array, negatives: Array) -> Array:
    return found_in_top(positives, negatives, TOP_SHARE) / TOP_SHARE
