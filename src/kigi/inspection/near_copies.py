"""Held-out rows that have a near copy among the training rows, and what that does to the score."""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array, centered_ranks
from kigi.explain.measures.scored import ScoredRows
from kigi.inspection.held_out import HeldOut, is_worse
from kigi.table.table import Table

_FEWEST_ROWS, _MOST_ROWS_ASKED, _MOST_DISTANCES, _MOST_COLUMNS = 100, 400, 1 << 24, 50
_NEIGHBOUR = 30  # A copy is far nearer than the row that is this many places down.
_NEARER, _COMMON, _FLATTERS = 0.25, 0.1, 0.15


class NearCopies(NamedTuple):
    share: float  # Of the held-out rows.
    pairs: Array  # Rows × 2: a held-out row and its nearest copy, as positions in the fit's table.
    with_them: ScoredRows  # Some held-out rows, as scored, and after a fit without their copies.
    without: ScoredRows


def near_copies(held: HeldOut) -> NearCopies | None:
    """None unless they are commoner than chance, and a fit without them does clearly worse."""
    validator, fold = held.validator, held.folds[0]
    table, asked = validator.data.table, min(_MOST_ROWS_ASKED, _MOST_DISTANCES // len(fold.train))
    if held.kind != "shuffled" or table.is_sparse or min(table.n_rows, 2 * asked) < _FEWEST_ROWS:
        return None
    random = np.random.default_rng(0)
    chosen = random.permutation(len(fold.test))[:asked]
    test, columns = fold.test[chosen], _coordinates(table)
    is_copy, nearest = _copies(np.hstack(columns), fold.train, test)
    if (has_copy := is_copy.any(axis=1)).mean() < _COMMON:
        return None
    unrelated = np.hstack([own[random.permutation(len(own))] for own in columns])
    by_chance = _copies(unrelated, fold.train, test)[0].any(axis=1).mean()
    others = fold.train[~is_copy.any(axis=0)]
    if has_copy.mean() - by_chance < _COMMON or len(others) < len(fold.train) // 10:
        return None
    as_scored, without = (
        fold._replace(test=test, outputs=fold.outputs[chosen]),
        validator.fold(others, test),
    )
    losses = [validator.losses(test, own.outputs) for own in (without, as_scored)]
    if not is_worse(losses[0], losses[1], _FLATTERS):
        return None
    pairs = validator.rows[np.c_[test, fold.train[nearest]][has_copy]]
    scores = validator.scored([as_scored]), validator.scored([without])
    return NearCopies(float(has_copy.mean()), pairs, *scores)


def _coordinates(table: Table) -> list[Array]:
    """For each column, rows × coordinates of about equal spread: a rank, or a label's own point."""
    random, columns = np.random.default_rng(0), []
    for index in random.permutation(len(table.schema))[:_MOST_COLUMNS]:
        if table.schema.columns[index].is_category:
            labels, codes = np.unique(table.values[:, index], return_inverse=True)
            points = random.normal(size=(len(labels), 3))[codes] / 6
        else:
            points = centered_ranks(table.values[:, index])[:, np.newaxis]
        columns.append(points.astype(np.float32))
    return columns


def _copies(points: Array, train: Array, test: Array) -> tuple[Array, Array]:
    """Held-out × training rows: whether each is a near copy. And the nearest of each."""
    ours, theirs = points[test], points[train]
    squares = ours @ (-2 * theirs.T)
    squares += np.square(theirs).sum(axis=1)
    squares += np.square(ours).sum(axis=1, keepdims=True)
    usual = np.partition(squares, _NEIGHBOUR, axis=1)[:, [_NEIGHBOUR]]
    return (squares < _NEARER**2 * usual) & (usual > 1e-4), squares.argmin(axis=1)
