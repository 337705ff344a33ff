"""Columns of numbers or times that go with nothing: not the target, nor any other column.

Such a column offers many thresholds, and trees take some of them by luck. One that resembles
another is kept: it measures something, and may matter too little for any test to show.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from kigi.arrays import Array
from kigi.kernels.linear.ridge import solve_ridge
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.pilot import column_gains
from kigi.learn.features.association import Responses
from kigi.learn.linear.scale import correlations, scaled
from kigi.learn.training import TrainingSet
from kigi.learn.vector.losses import VectorLoss
from kigi.table.schema import Column, Schema
from kigi.table.table import Table

_CHANCE = 0.05  # That a column of noise passes for related.
_LEAST_SHARE = 0.05  # Of the columns. Fewer irrelevant ones do too little harm to look for.
_FEWEST_VALUES = 5
_FEWEST_SHUFFLED, _LEAD_OVER_SHUFFLED = 20, 1.5
_PILOT_TREES, _PILOT_LEAVES = 40, 12


def irrelevant_columns(rows: TrainingSet, loss: Loss, seed: int) -> Array:
    """A mask of them, from local rows. Each gets three chances: by correlation with another
    column, by correlation with what a line through the rest leaves of the target, and by its gain.
    """
    values, nothing = rows.table.values, np.zeros(len(rows.table.schema), bool)
    if isinstance(loss, VectorLoss):
        return _irrelevant_to_all(rows, loss, seed)
    columns = scaled(values.T)
    responses = Responses.of(rows).values(rows.target).T.copy()
    responses -= responses.mean(axis=1, keepdims=True)
    responses /= np.abs(responses).max() or 1.0
    together = correlations(np.vstack([columns.z, responses]))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(columns.z[:, :2000])), axis=1)
    is_number = np.array([column.kind == "number" for column in rows.table.schema.columns])
    may_go = (is_number | rows.table.schema.is_time) & (n_values >= _FEWEST_VALUES)
    may_go[len(rows.table.schema.inputs) :] = False  # Features have passed tests of their own.

    width = len(nothing)
    squares = np.square(np.triu(together[:width, :width], 1)) * rows.n_rows
    is_linked = squares > chdtri(1, _CHANCE / width**2)
    is_relevant, _ = _related(together, is_linked.any(axis=0) | is_linked.any(axis=1), rows.n_rows)
    suspects = np.flatnonzero(may_go & ~is_relevant)
    if len(suspects) <= _LEAST_SHARE * len(nothing):
        return nothing
    is_relevant[suspects] = _outgain_shuffled(rows, suspects, loss, seed)
    is_relevant, evidence = _related(together, is_relevant, rows.n_rows)
    is_irrelevant = may_go & ~is_relevant
    # Many small effects may each pass for luck, but not all together.
    left = evidence[is_irrelevant]
    if not (is_relevant | ~may_go).any() or left.sum() > chdtri(max(1, left.size), _CHANCE / 5):
        return nothing
    return is_irrelevant


def _irrelevant_to_all(rows: TrainingSet, loss: VectorLoss, seed: int) -> Array:
    """None is to quantiles: a column that only spreads the target would pass for noise."""
    is_irrelevant = np.full(len(rows.table.schema), not loss.quantiles)
    for one, part in zip(rows.by_target(), loss.parts, strict=False):
        if is_irrelevant.any():
            is_irrelevant &= irrelevant_columns(one, part, seed)
    return is_irrelevant


def _related(together: Array, known: Array, n_rows: int) -> tuple[Array, Array]:
    """`known` and all that forward selection adds for the responses, which end `together`.

    Also columns × responses: the squared z-score of each one's correlation with the residual.
    """
    width, least = len(known), chdtri(1, _CHANCE / len(together))
    with_responses = together[:width, width:]
    while True:
        gram, penalty = together[:width, :width][:, known], np.full(known.sum(), 1e-6)
        slopes = [solve_ridge(gram[known], penalty, own[known]) for own in with_responses.T]
        left = with_responses - np.einsum("ck,ok->co", gram, slopes)
        unexplained = 1 - np.einsum("ko,ok->o", with_responses[known], slopes)
        evidence = np.square(left) * max(1, n_rows - known.sum()) / unexplained.clip(1e-9)
        found = known | (evidence > least).any(axis=1)
        if (found == known).all():
            return found, evidence
        known = found


def _outgain_shuffled(rows: TrainingSet, suspects: Array, loss: Loss, seed: int) -> Array:
    """Whether each gains clearly more in a pilot model than any shuffled copy of them does."""
    values, rng = rows.table.values, np.random.default_rng(seed)
    copied = np.resize(suspects, max(len(suspects), _FEWEST_SHUFFLED))
    shuffled = rng.permuted(values[:, copied], axis=0)
    schema = Schema(rows.table.schema.columns + (Column("shuffled"),) * len(copied))
    both = replace(rows, table=Table(schema, np.hstack([values, shuffled])))
    gains = column_gains(both, loss, _PILOT_TREES, seed, _PILOT_LEAVES, 0.7)
    return gains[suspects] > _LEAD_OVER_SHUFFLED * gains[-len(copied) :].max()
