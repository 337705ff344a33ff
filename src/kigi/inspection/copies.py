"""Held-out rows for a report on training rows: copies of the model, each fitted without some."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.scored import Intervals, ScoredRows
from kigi.features.encode import encode
from kigi.inspection.evaluate import with_intervals
from kigi.inspection.interface import Inspected
from kigi.inspection.scoring import predictions_of, taken
from kigi.learn.folds import validation_folds
from kigi.learn.progress import without_progress
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table
from kigi.table.target import encode_weights, rows_in

_FOLDS = 5
_FEWEST_ROWS, _ENOUGH_HELD_OUT = 20, 1000
_MOST_TRAINING_ROWS = 50_000  # So that a report on millions of rows need not wait for a whole fit.


class Copy(NamedTuple):
    model: Model
    rows: Array  # Those that it never saw, among the rows given.
    table: Table  # The same, under its own schema,
    scored: ScoredRows  # and with its predictions.


class CrossValidation(NamedTuple):
    """One that has been run already, so that a report need fit no copies of its own."""

    scored: ScoredRows
    folds: list[tuple[Model, Array]]  # Each copy, and the positions in `X` that it never saw.


def copies_with_unseen_rows(
    fitted: Inspected, X: Any, y: Any, fit_params: Mapping[str, Any], table: Table,
    positions: Array, given: ScoredRows, validation: Any,
) -> Iterator[Copy]:  # fmt: skip
    """None unless the rows `given` are the training rows. `positions` are theirs in `X`."""
    if given.origin != "training" or table.n_rows < _FEWEST_ROWS:
        return
    folds, held = _refitted(fitted, X, y, fit_params, table, positions, given), 0
    if isinstance(validation, CrossValidation):  # The last first, as it may be the latest.
        folds = ((copy, positions.searchsorted(rows)) for copy, rows in validation.folds[::-1])
    for copy, held_out in folds:
        if np.array_equal(copy.classes, fitted.model.classes):  # type: ignore[arg-type]
            copy = replace(copy, threshold=fitted.model.threshold)
            yield _judged(copy, X, positions, held_out, given, fitted.threads)
            if (held := held + len(held_out)) >= _ENOUGH_HELD_OUT:
                return


def _refitted(
    fitted: Inspected, X: Any, y: Any, fit_params: Mapping[str, Any], table: Table,
    positions: Array, given: ScoredRows,
) -> Iterator[tuple[Model, Array]]:  # fmt: skip
    if fitted.refit is None:
        return
    count, weights = rows_in(y), fit_params.get("sample_weight")
    weights = None if weights is None else encode_weights(weights, count)
    for training, held_out in _folds(fitted, fit_params, table, positions, given, count):
        if len(training) > _MOST_TRAINING_ROWS:
            training = np.random.default_rng(0).choice(training, _MOST_TRAINING_ROWS, replace=False)
        own = np.zeros(count)  # A row without weight is left out of a fit.
        own[positions[training]] = 1.0 if weights is None else weights[positions[training]]
        try:
            with without_progress():
                copy = fitted.refit(X, y, None, **{**fit_params, "sample_weight": own})[0]
        except ValueError:  # These rows alone cannot be fitted.
            continue
        yield copy, held_out


def _judged(
    model: Model, X: Any, positions: Array, rows: Array, given: ScoredRows, threads: int
) -> Copy:
    table = encode(X, model.schema, "", threads=threads).take(positions[rows])
    offsets = taken(given.offsets, rows)
    predicted, outputs = predictions_of(model, raw_scores(model, table, threads), offsets)
    actual, weights = taken(given.actual, rows), taken(given.weights, rows)
    scored = ScoredRows("validation", actual, predicted, outputs, weights, offsets=offsets)
    return Copy(model, rows, table, with_intervals(scored, model, X, positions[rows], threads))


def scored_by_copies(copies: Sequence[Copy], given: ScoredRows) -> ScoredRows:
    rows = np.concatenate([own.rows for own in copies])
    predicted, outputs = (
        np.concatenate([getattr(own.scored, name) for own in copies])
        for name in ("predicted", "outputs")
    )
    found, bounds = [own.scored.intervals for own in copies if own.scored.intervals], None
    if len(found) == len(copies):
        bounds = Intervals(found[0].level, *np.hstack([own[1:] for own in found]))
    return ScoredRows(
        "validation", taken(given.actual, rows), predicted, outputs, taken(given.weights, rows),
        given.classes, given.positive, intervals=bounds, groups=taken(given.groups, rows),
        ndcg_at=given.ndcg_at,
    )  # fmt: skip


def _folds(
    fitted: Inspected, fit_params: Mapping[str, Any], table: Table, positions: Array,
    given: ScoredRows, count: int,
) -> list[tuple[Array, Array]]:  # fmt: skip
    """The estimator's own if it was given any, and the last first, as it may be the latest."""
    assert given.actual is not None
    classes, groups, kept = fitted.model.classes, fit_params.get("groups"), np.zeros(count, bool)
    if groups is not None:
        groups = np.unique(np.asarray(groups).astype(str), return_inverse=True)[1][positions]
    kept[positions] = True
    target = given.actual.astype(np.float64 if classes is None else np.int32)
    data = TrainingSet(table, target, None, classes, groups, kept=kept)
    cv = getattr(fitted.estimator, "cv", None)
    try:
        return validation_folds(data, _FOLDS if isinstance(cv, Integral | str | None) else cv, 0)[
            ::-1
        ]
    except ValueError:  # A splitter that needs the groups, which were not passed.
        return []
