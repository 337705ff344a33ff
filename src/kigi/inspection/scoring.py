"""From a model and some rows with their answers to `ScoredRows`."""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.measures.scored import Origin, ScoredRows
from kigi.explain.text.formatting import plain
from kigi.explain.text.predictions import class_names
from kigi.inspection.interface import Inspected
from kigi.learn.fingerprint import fingerprint
from kigi.learn.relevance import check_order, encode_queries, encode_relevance
from kigi.learn.screening import lowered_weights
from kigi.model.model import Model
from kigi.model.offsets import encode_offsets
from kigi.model.serving.predict import answers, linked, raw_scores
from kigi.table.schema import label_of
from kigi.table.table import Table
from kigi.table.target import encode_classes, encode_targets, encode_weights, one_column


def scored_rows(
    fitted: Inspected, table: Table, y: Any, sample_weight: Any, origin: Origin,
    offset: Any = None, groups: Any = None,
) -> tuple[Table, Array, ScoredRows]:  # fmt: skip
    """The rows that have any weight, their positions, and what the model makes of them.

    The training rows are scored as the fit took them: without outliers, and heavy weights lowered.
    """
    if not table.n_rows:
        raise InputError("report.no_rows")
    model, rows, count = fitted.model, np.arange(table.n_rows), table.n_rows
    actual, names = targets_of(model, y, table.n_rows)
    weights = None if sample_weight is None else encode_weights(sample_weight, table.n_rows)
    if weights is not None and not len(rows := np.flatnonzero(weights)):
        raise InputError("table.no_weight")
    used = rows[~np.isin(rows, fitted.outlier_rows)]  # If these turn out to be the training rows.
    if actual is not None and fingerprint(rows_of(table, used), actual[used]) == model.fingerprint:
        origin, rows = "training", used
        if weights is not None:
            is_heavy = np.isin(np.arange(len(weights)), fitted.heavy_rows)
            weights = lowered_weights(weights, is_heavy)
    table = rows_of(table, rows)
    if offset is None and model.takes_offset and actual is not None:
        raise InputError("losses.needs_offset")
    offsets = None if offset is None else encode_offsets(offset, count, model.n_outputs)[rows]
    predicted, outputs = predictions_of(model, raw_scores(model, table, fitted.threads), offsets)
    actual, weights = taken(actual, rows), taken(weights, rows)
    scored = ScoredRows(origin, actual, predicted, outputs, weights, names, offsets=offsets)
    if model.ndcg_at and actual is not None:
        queries = encode_queries(groups, count)[rows]
        check_order(queries, encode_relevance(actual), model.target)
        scored = replace(scored, groups=queries, ndcg_at=model.ndcg_at)
    return table, rows, scored


def predictions_of(model: Model, raw: Array, offsets: Array | None) -> tuple[Array, Array]:
    """The answers, with classes as their positions, and the outputs."""
    raw = raw if offsets is None else raw + offsets
    if model.classes is not None:
        model = replace(model, classes=np.arange(len(model.classes)))
    return answers(model, raw), linked(model, raw)


def targets_of(
    model: Model, y: Any, n_rows: int, known: list[str] | None = None
) -> tuple[Array | None, list[str] | None]:
    """Quantities, or positions in a list of classes that grows by any that the model lacks."""
    if model.classes is None:
        return None if y is None else encode_targets(y, n_rows, model.targets), None
    own = model.classes.tolist()
    names = list(known or class_names(model))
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


def rows_of(table: Table, rows: Array) -> Table:
    return table.take(rows) if len(rows) < table.n_rows else table


def taken(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]
