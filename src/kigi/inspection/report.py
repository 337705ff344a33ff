"""Gather what a report says: scores, whose rows they are, the columns' effects and rival splits."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

from kigi.arrays import Array
from kigi.errors import InputError, InputTypeError
from kigi.explain.measures.evaluation import Evaluation
from kigi.explain.measures.scored import Origin, ScoredRows
from kigi.explain.measures.thresholds import threshold_of
from kigi.explain.positive import positive_index_of
from kigi.explain.report.effects import ColumnEffects, importances_over, used_features
from kigi.explain.report.page import Report, ReportContents, write_report
from kigi.explain.text.features import texts_by_column
from kigi.explain.text.formatting import plain
from kigi.explain.text.predictions import class_names
from kigi.explain.trace.nodes import TracedNode
from kigi.features.encode import encode
from kigi.inspection.copies import CrossValidation, copies_with_unseen_rows, scored_by_copies
from kigi.inspection.drift import shifts_in
from kigi.inspection.evaluate import with_intervals
from kigi.inspection.growing import unseen_as_missing, without_learned_features
from kigi.inspection.held_out import decided
from kigi.inspection.interface import Inspected
from kigi.inspection.overview import shap_summary, surrogate_of
from kigi.inspection.rival_splits import measured_rivals, traced_rivals
from kigi.inspection.scoring import scored_rows, taken, targets_of
from kigi.inspection.weak_segments import weak_segments
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.outputs import of_target
from kigi.table.table import Table
from kigi.table.target import encode_targets
from kigi.words import check_language

_DEPENDENCES = 6
_TARGETS_TOLD = 8  # Each has a dozen charts. Further targets get only their scores.
_MOST_SHUFFLED_ROWS, _FEWEST_SHUFFLED_ROWS = 5000, 500
_STEPS_PER_SHUFFLE = 1_500_000  # Rows × trees, or rows × classes.
_RIVAL_ROWS = 20_000
_SAMPLE_CELLS = 1 << 24


def report(
    fitted: Inspected, X: Any, y: Any = None, lang: str = "en", *, held_out: bool = False,
    validation: Any = None, positive: Any = None, **fit_params: Any,
) -> Report:  # fmt: skip
    """`held_out` vouches that the model never saw `X`. `validation` is (actual, predicted) from
    copies of the model that never saw those rows. The rest is what `fit` was given."""
    check_language(lang)
    estimator, model, threads = fitted.estimator, fitted.model, fitted.threads
    _check_options(estimator, held_out, fit_params.keys() - {"sample_weight"})
    y = None if model.task == "anomaly" else y
    validated = [] if validation is None else [_validated(model, validation)]
    positive_index = positive_index_of(model, positive)
    whole = encode(X, model.schema, type(estimator).__name__, threads=threads)
    origin: Origin = "held_out" if held_out else "unknown"
    weights, offset, groups = map(fit_params.get, ("sample_weight", "offset", "groups"))
    table, rows, given = scored_rows(fitted, whole, y, weights, origin, offset, groups)
    given, is_training = replace(given, positive=positive_index), given.origin == "training"
    if not is_training:
        given = with_intervals(given, model, X, rows, threads)

    # The rows that say most about new ones, among those whose columns are known.
    copies = list(copies_with_unseen_rows(fitted, X, y, fit_params, table, rows, given, validation))
    unseen, unseen_table = given, table
    if copies:
        unseen = scored_by_copies(copies, given)
        unseen_table = table.take(np.concatenate([own.rows for own in copies]))
    scored = [replace(own, positive=positive_index) for own in validated] or [unseen] * bool(copies)
    scored.append(given)
    shifts = None if is_training else shifts_in(model, X, whole, lang, threads=threads)
    has_tables = model.additive is not None  # They say all that summaries and one tree would.
    rivals = traced_rivals(fitted, X, y, lang, fit_params) if is_training and not has_tables else {}
    shown_rivals = {} if has_tables else rivals or _measured_rivals(model, table, given, lang)

    def contents(k: int) -> ReportContents:
        """On one target. All share the copies and the tree."""
        own, own_given = of_target(model, k), given.by_target(model)[k]
        own_scored, own_unseen = [s.by_target(model)[k] for s in scored], unseen.by_target(model)[k]
        effects = _effects(own, X, rows, table, own_given, threads)
        parts = [
            _effects(
                of_target(copy.model, k), X, rows[copy.rows], copy.table,
                copy.scored.by_target(model)[k], threads,
            )
            for copy in copies
        ]  # fmt: skip
        importances = importances_over(parts or [effects], own)
        leading = importances.features[: 0 if has_tables else 2 * _DEPENDENCES]
        by_column = filter(None, (effects.dependences(column, lang) for column in leading))
        weak = weak_segments(unseen_table, own_unseen, lang, threads)
        is_many = len(model.trees) > 1 and model.task != "anomaly" and not has_tables
        surrogate = None
        if is_many:
            surrogate = surrogate_of(own, *_to_grow_on(without_learned_features(table)), own_given)
        return ReportContents(
            model=own,
            estimator=type(estimator).__name__,
            settings=_settings(estimator),
            scored=own_scored,
            judged=Evaluation(own_scored[0], lang, threshold=threshold_of(model, positive_index)),
            segmented=Evaluation(own_unseen, lang, weak),
            given=Evaluation(given if model.targets else own_given, lang, shifts=shifts),
            importances=importances,
            dependences=list(chain.from_iterable(islice(by_column, _DEPENDENCES))),
            rivals=shown_rivals,
            is_traced=bool(rivals),
            n_outliers=len(fitted.outlier_rows),
            positive=positive,
            shap=shap_summary(own, effects.values, threads) if is_many else None,
            surrogate=surrogate,
        )

    count = min(len(model.targets), _TARGETS_TOLD) or 1
    return write_report(model, list(map(contents, range(count))), scored[0], lang)


def _check_options(estimator: BaseEstimator, held_out: Any, fit_params: Iterable[str]) -> None:
    if not isinstance(held_out, bool | np.bool_):
        raise InputTypeError("report.bad_held_out")
    for name in fit_params:
        if not has_fit_parameter(estimator, name):
            raise InputTypeError("report.bad_option", name=name)


def _validated(model: Model, validation: Any) -> ScoredRows:
    if isinstance(validation, CrossValidation):
        return validation.scored
    is_pair = isinstance(validation, tuple | list) and len(validation) == 2
    if not is_pair or model.task == "anomaly" or model.ndcg_at or not all(map(np.ndim, validation)):
        raise InputError("report.bad_validation")
    y, predicted = validation
    if not len(y):
        raise InputError("report.no_rows")
    actual, names = targets_of(model, y, len(y))
    if model.quantiles:
        levels = encode_targets(predicted, len(y), model.output_names)
        return ScoredRows("validation", actual, levels)
    if model.task == "regression" or np.ndim(predicted) == 1:
        predicted, names = targets_of(model, predicted, len(y), names)
        assert predicted is not None
        return ScoredRows("validation", actual, predicted, classes=names)
    shares = np.asarray(predicted, np.float64)
    if shares.shape != (len(y), len(class_names(model))) or not np.isfinite(shares).all():
        raise InputError("report.bad_validation")
    return ScoredRows("validation", actual, decided(shares, model.threshold), shares, classes=names)


def _sample(table: Table, most: int) -> Array:
    """Rows in random order, few enough to hold densely."""
    size = min(table.n_rows, most, max(50, _SAMPLE_CELLS // len(table.schema)))
    return np.random.default_rng(0).choice(table.n_rows, size, replace=False)


def _effects(
    model: Model, X: Any, positions: Array, table: Table, given: ScoredRows, threads: int
) -> ColumnEffects:
    most = _STEPS_PER_SHUFFLE // max(len(model.trees), model.n_outputs)
    rows = _sample(table, min(_MOST_SHUFFLED_ROWS, max(_FEWEST_SHUFFLED_ROWS, most)))
    values, texts = table.take(rows).dense(), texts_by_column(X, model.schema, positions[rows])
    actual = None if model.ndcg_at else taken(given.actual, rows)  # A score is no grade.
    weights, offsets = taken(given.weights, rows), taken(given.offsets, rows)
    return ColumnEffects(model, values, actual, weights, threads, texts, offsets)


def _to_grow_on(table: Table) -> tuple[Array, Array]:
    """A dense sample, and its rows."""
    rows = _sample(table, _RIVAL_ROWS)
    return unseen_as_missing(table.take(rows)), rows


def _measured_rivals(
    model: Model, table: Table, given: ScoredRows, lang: str
) -> dict[int, TracedNode]:
    if given.actual is None or not len(used_features(model)) or not model.trees:
        return {}
    values, rows = _to_grow_on(table)
    classes = None if given.classes is None else np.arange(len(given.classes))
    target = given.actual[rows].astype(np.float64 if classes is None else np.int32)
    first = model.trees[0]
    if classes is not None and first.value.shape[1] == 1 < model.n_outputs:
        classes, target = np.arange(2), (target == first.output).astype(np.int32)  # Its one class.
    data = TrainingSet(Table(model.schema, values), target, taken(given.weights, rows), classes)
    return measured_rivals(model, replace(data, target_names=model.targets), lang)


def _settings(estimator: BaseEstimator) -> dict[str, str]:
    """Plain values only: a list of folds, say, would name training rows."""

    def spelled(value: Any) -> str:
        if isinstance(value, np.number):
            return str(value)
        is_plain = isinstance(value, str | int | float | None)
        return plain(repr(value)) if is_plain else type(value).__name__

    return {name: spelled(value) for name, value in estimator.get_params(deep=False).items()}
