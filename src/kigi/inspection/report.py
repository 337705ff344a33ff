"""Gather what a report says: scores, whose rows they are, the columns' effects and rival splits."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from kigi.arrays import Array
from kigi.errors import InputError, InputTypeError
from kigi.explain.report.effects import Probe, used_features
from kigi.explain.report.page import Findings, Report, write_report
from kigi.explain.report.scores import Origin, Outcomes
from kigi.explain.text.formatting import plain
from kigi.inspection.provenance import origin_of
from kigi.inspection.rival_splits import measured_rivals, traced_rivals
from kigi.learn.screening import Screened
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.serving.predict import answers, linked, raw_scores
from kigi.table.encode import schema_columns
from kigi.table.schema import label_of
from kigi.table.table import Table
from kigi.table.target import encode_classes, encode_quantities, encode_weights, one_column
from kigi.words import check_language

_DEPENDENCES = 6
_PROBED_ROWS, _FEWEST_PROBED = 5000, 500
_PROBED_STEPS = 1_500_000  # Rows × trees, or rows × classes, for one shuffle.
_RIVAL_ROWS = 20_000
_SAMPLE_CELLS = 1 << 24


def report(
    estimator: Any, X: Any, y: Any = None, lang: str = "en", *, held_out: bool = False,
    validation: tuple[Any, Any] | None = None, sample_weight: Any = None, **fit_params: Any,
) -> Report:  # fmt: skip
    """`held_out` vouches that the model never saw `X`. `validation` is (actual, predicted) from
    copies of the model that never saw those rows. The rest is what `fit` was given."""
    check_language(lang)
    _check_options(estimator, held_out, fit_params)
    model, threads = estimator._model, estimator._threads
    y = None if model.link == "isolation" else y
    validated = [] if validation is None else [_validated(model, validation)]
    screened = _screened_again(estimator, X, y, sample_weight)
    table, given = _scored(model, estimator._encode(X), y, sample_weight, threads, screened)
    if sample_weight is not None:
        fit_params["sample_weight"] = sample_weight
    rivals = traced_rivals(estimator, X, y, table.n_rows, lang, fit_params)
    origin: Origin = origin_of(model, table, threads) if rivals is None else "training"
    given = replace(given, origin="held_out" if held_out and origin == "unknown" else origin)
    probe = _probe(model, table, given, threads)
    importances = probe.importances()
    leading = importances.features[: 2 * _DEPENDENCES]
    dependences = list(islice(filter(None, map(probe.dependence, leading)), _DEPENDENCES))
    findings = Findings(
        model, type(estimator).__name__, _settings(estimator), [*validated, given], importances,
        dependences, rivals or _measured(model, table, given, lang), bool(rivals),
        len(getattr(estimator, "outlier_rows_", ())),
    )  # fmt: skip
    return write_report(findings, lang)


def _check_options(estimator: Any, held_out: Any, fit_params: Mapping[str, Any]) -> None:
    if not isinstance(held_out, bool | np.bool_):
        raise InputTypeError("report.bad_held_out")
    for name in fit_params:
        if not has_fit_parameter(estimator, name):
            raise InputTypeError("report.bad_option", name=name)


def _screened_again(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Screened | None:
    """What screening made of these rows, if it acted in the fit and does just the same on them."""
    in_fit = [getattr(estimator, name, []) for name in ("outlier_rows_", "heavy_rows_")]
    if y is None or not any(in_fit):
        return None
    try:
        columns = schema_columns(X, estimator._model.schema)
        screened = estimator._screen(estimator._training_set(columns, y, sample_weight, None))
    except ValueError:  # Rows that could not be fitted were not the training rows.
        return None
    return screened if [screened.outlier_rows, screened.heavy_rows] == in_fit else None


def _scored(
    model: Model, table: Table, y: Any, sample_weight: Any, threads: int, screened: Screened | None
) -> tuple[Table, Outcomes]:
    """The rows that have any weight, and what the model makes of them."""
    if not table.n_rows:
        raise InputError("report.no_rows")
    actual, names = _targets(model, y, table.n_rows)
    weights = None if sample_weight is None else encode_weights(sample_weight, table.n_rows)
    if screened is not None and weights is None:
        kept = np.delete(np.arange(table.n_rows), screened.outlier_rows)
        table, actual = table.take(kept), _taken(actual, kept)
    elif screened is not None and weights is not None:
        weights = weights.clip(max=np.delete(weights, screened.heavy_rows).max())
        weights[screened.outlier_rows] = 0
    if weights is not None and not weights.all():
        if not len(kept := np.flatnonzero(weights)):
            raise InputError("table.no_weight")
        table, weights, actual = table.take(kept), weights[kept], _taken(actual, kept)
    raw = raw_scores(model, table, threads)
    predicted = answers(model, raw) if names is None else _positions(model, raw)
    return table, Outcomes("unknown", actual, predicted, linked(model, raw), weights, names)


def _positions(model: Model, raw: Array) -> Array:
    """The predicted classes as positions."""
    assert model.classes is not None
    return answers(replace(model, classes=np.arange(len(model.classes))), raw)


def _targets(
    model: Model, y: Any, n_rows: int, known: list[str] | None = None
) -> tuple[Array | None, list[str] | None]:
    """Quantities, or positions in a list of classes that grows by any that the model lacks."""
    if model.classes is None:
        return None if y is None else encode_quantities(one_column(y, "y", n_rows), "y"), None
    own = model.classes.tolist()
    names = list(known or map(_class_name, own))
    if y is None:
        return None, names
    classes, codes = encode_classes(one_column(y, "y", n_rows))
    # A class is found by its value or by its spelling, so True, 1, 1.0 and "1" can all be one.
    position: dict[Any, int] = {name: k for k, name in enumerate(names)}
    position |= {value: k for k, value in enumerate(own)}
    found = []
    for value in classes.tolist():
        found.append(position.get(value, position.get(_class_name(value), len(names))))
        names += [_class_name(value)] * (found[-1] == len(names))
    if min(found) >= len(own):
        raise InputError("report.other_classes", found=classes.tolist()[0], expected=own[0])
    return np.array(found)[codes], names


def _class_name(value: Any) -> str:
    return plain(label_of(value))


def _validated(model: Model, validation: Any) -> Outcomes:
    is_pair = isinstance(validation, tuple | list) and len(validation) == 2
    if not is_pair or model.link == "isolation" or not all(map(np.ndim, validation)):
        raise InputError("report.bad_validation")
    y, predicted = validation
    if not len(y):
        raise InputError("report.no_rows")
    actual, names = _targets(model, y, len(y))
    if model.classes is None or np.ndim(predicted) == 1:
        predicted, names = _targets(model, predicted, len(y), names)
        assert predicted is not None
        return Outcomes("validation", actual, predicted, classes=names)
    shares = np.asarray(predicted, np.float64)
    if shares.shape != (len(y), len(model.classes)) or not np.isfinite(shares).all():
        raise InputError("report.bad_validation")
    return Outcomes("validation", actual, shares.argmax(axis=1), shares, classes=names)


def _sample(table: Table, most: int) -> Array:
    """Rows in random order, few enough to hold densely."""
    size = min(table.n_rows, most, max(50, _SAMPLE_CELLS // len(table.schema)))
    return np.random.default_rng(0).choice(table.n_rows, size, replace=False)


def _taken(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]


def _probe(model: Model, table: Table, given: Outcomes, threads: int) -> Probe:
    most = _PROBED_STEPS // max(len(model.trees), model.n_outputs)
    rows = _sample(table, min(_PROBED_ROWS, max(_FEWEST_PROBED, most)))
    values = table.take(rows).dense()
    return Probe(model, values, _taken(given.actual, rows), _taken(given.weights, rows), threads)


def _measured(model: Model, table: Table, given: Outcomes, lang: str) -> dict[int, Any]:
    if given.actual is None or not len(used_features(model)) or not model.trees:
        return {}
    rows = _sample(table, _RIVAL_ROWS)
    values, unseen = np.array(table.take(rows).dense()), model.schema.unseen_codes
    values[(values == unseen) & (unseen >= 0)] = np.nan  # A grower knows no unseen labels.
    classes = None if given.classes is None else np.arange(len(given.classes))
    target = given.actual[rows].astype(np.float64 if classes is None else np.int32)
    first = model.trees[0]
    if classes is not None and first.value.shape[1] == 1 < model.n_outputs:
        classes, target = np.arange(2), (target == first.output).astype(np.int32)  # Its one class.
    data = TrainingSet(Table(model.schema, values), target, _taken(given.weights, rows), classes)
    return measured_rivals(model, data, lang)


def _settings(estimator: Any) -> dict[str, str]:
    """Plain values only: a list of folds, say, would name training rows."""

    def spelled(value: Any) -> str:
        if isinstance(value, np.number):
            return str(value)
        is_plain = isinstance(value, str | int | float | None)
        return plain(repr(value)) if is_plain else type(value).__name__

    return {name: spelled(value) for name, value in estimator.get_params(deep=False).items()}
