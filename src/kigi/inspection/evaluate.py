"""Judge a fitted model on some rows."""

from dataclasses import replace
from typing import Any

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.measures.evaluation import Evaluation, EvaluationByTarget
from kigi.explain.measures.scored import Intervals, ScoredRows
from kigi.explain.measures.thresholds import threshold_of
from kigi.explain.positive import positive_index_of
from kigi.features.encode import encode
from kigi.inspection.drift import shifts_in
from kigi.inspection.interface import Inspected
from kigi.inspection.scoring import scored_rows
from kigi.inspection.weak_segments import weak_segments
from kigi.model.model import Model
from kigi.model.serving.intervals import bounds_around, spreads
from kigi.table.inputs import is_dask
from kigi.words import check_language

_COVERAGE = 0.9


def check_task(model: Model) -> None:
    if model.task not in ("classification", "regression"):
        raise InputError("evaluate.other_task")


def evaluate(
    fitted: Inspected, X: Any, y: Any, positive: Any, lang: str, sample_weight: Any = None,
    offset: Any = None, groups: Any = None,
) -> Evaluation:  # fmt: skip
    check_language(lang)
    estimator, model, threads = fitted.estimator, fitted.model, fitted.threads
    check_task(model)
    if is_dask(X):
        raise InputError("evaluate.on_dask")
    positive_index = positive_index_of(model, positive)
    whole = encode(X, model.schema, type(estimator).__name__, threads=threads)
    table, rows, scored = scored_rows(fitted, whole, y, sample_weight, "unknown", offset, groups)
    scored = with_intervals(replace(scored, positive=positive_index), model, X, rows, threads)
    shifts = shifts_in(model, X, whole, lang, threads=threads)
    threshold = threshold_of(model, positive_index)
    parts = [
        Evaluation(own, lang, weak_segments(table, own, lang, threads), shifts, threshold)
        for own in scored.by_target(model)
    ]
    if not model.targets:
        return parts[0]
    return EvaluationByTarget(scored, lang, dict(zip(model.targets, parts, strict=True)), shifts)


def with_intervals(
    scored: ScoredRows, model: Model, X: Any, rows: Array, threads: int
) -> ScoredRows:
    """`scored` is of those `rows` of `X`."""
    if scored.actual is None or model.error_quantiles is None:
        return scored
    bounds = bounds_around(model, scored.predicted, spreads(model, X, threads, "", rows), _COVERAGE)
    return replace(scored, intervals=Intervals(_COVERAGE, *bounds))
