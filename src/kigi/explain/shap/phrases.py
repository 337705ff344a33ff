"""The main reasons for each of many rows' predictions, each as a short phrase."""

import sys
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.explain.shap.details import Details, ExplainedRow
from kigi.explain.shap.paths import PathCredits
from kigi.explain.shap.values import with_each_feature, work_per_row
from kigi.explain.text.features import local_time_text, texts_by_column
from kigi.explain.text.formatting import cell_text, excerpt, plain, rounded, value_text
from kigi.explain.text.predictions import class_names
from kigi.features import LabelStatistic, Pair
from kigi.features.encode import encode
from kigi.features.feature import by_input
from kigi.kernels.runtime.threads import blocks
from kigi.model.model import Model
from kigi.model.serving.predict import raw_scores
from kigi.table.encode import unseen_labels
from kigi.table.table import DENSE_CELLS_AT_ONCE, Table
from kigi.words import say

_WORTH_TELLING = 0.05  # Of the first reason's SHAP value.
_TEXT_WIDTH = 24
_EXACT_WORK, _FEWEST_EXACT = 1 << 33, 200
_WORK_PER_TREE = 1000  # Below this, exact values cost at most a few times the approximation.


class Attributions:
    """Exact SHAP values for the first rows that are asked about, and a quick approximation once
    those have taken some seconds. In a ranked list, the first rows are those that matter.

    For trees as small as a booster's the approximation saves little, so every row is exact.
    """

    def __init__(self, model: Model, threads: int) -> None:
        self.model, self.threads, self.n_rows = model, threads, 0
        work = work_per_row(model)
        is_cheap = work <= _WORK_PER_TREE * len(model.trees)
        self.n_exact = sys.maxsize if is_cheap else max(_FEWEST_EXACT, _EXACT_WORK // work)

    @cached_property
    def _paths(self) -> PathCredits:
        return PathCredits(self.model)

    def of(self, values: Array) -> Array:
        cut = max(0, self.n_exact - self.n_rows)
        self.n_rows += len(values)
        if cut >= len(values):
            return with_each_feature(self.model, values, self.threads)
        values = np.ascontiguousarray(values)
        first = [with_each_feature(self.model, values[:cut], self.threads)] if cut else []
        return np.concatenate([*first, self._paths.of(values[cut:], self.threads)])


def reasons_for(
    attributions: Attributions, X: Any, count: int, positive_index: int | None, lang: str
) -> list[list[str | None]]:
    """`count` lists of a phrase or None for each row: the columns with the largest SHAP values.

    A row that scores above the average is told what raises it, and any other what lowers it. The
    score is that of the positive class, or else of the predicted one.
    """
    model, threads = attributions.model, attributions.threads
    table, schema = encode(X, model.schema, threads=threads), model.schema
    phrases, names = _Phrases(model, X, table, lang), class_names(model)
    reasons: list[list[str | None]] = [[None] * table.n_rows for _ in range(count)]
    step = max(1, DENSE_CELLS_AT_ONCE // (len(schema) * model.n_outputs))
    for start, stop in blocks(table.n_rows, step):
        part = Table(schema, table.take(slice(start, stop)).dense())
        classes = np.full(part.n_rows, positive_index or 0)
        if positive_index is None and model.n_outputs > 1:
            classes = raw_scores(model, part, threads).argmax(axis=1)
        shap = attributions.of(part.values)
        if model.link == "logistic":  # The first class's log-odds is minus the second's.
            shap = shap[:, :, 0] * (1 if positive_index else -1)
        else:
            shap = shap[np.arange(part.n_rows), :, classes]
        amounts = by_input(schema, shap, axis=1)
        rises = amounts.sum(axis=1) >= 0
        pushes = np.where(rises[:, np.newaxis], amounts, -amounts)
        leading = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
        sizes = np.take_along_axis(pushes, leading, axis=1)
        is_told = sizes > np.maximum(0, _WORTH_TELLING * sizes[:, :1])
        totals = np.take_along_axis(amounts, leading, axis=1).tolist()
        columns, is_second = leading.tolist(), len(names) != 2 or positive_index == 1
        for row, n_told in enumerate(is_told.sum(axis=1).tolist()):
            label = names[classes[row]] if names else None
            encoded, own = memoryview(part.values[row]), memoryview(shap[row])  # They give floats.
            explained = ExplainedRow(start + row, encoded, own, label, is_second)
            for place in range(n_told):
                reasons[place][start + row] = phrases.of(
                    explained, columns[row][place], totals[row][place]
                )
    return reasons


class _Phrases:
    def __init__(self, model: Model, X: Any, table: Table, lang: str) -> None:
        inputs, rows = model.schema.inputs, np.arange(table.n_rows)
        self.texts = texts_by_column(X, model.schema, rows)
        self.details = Details(model.schema, self.texts, lang)
        self.schema, self.table, self.lang = self.details.schema, table, lang
        self.with_features = {  # A pair of numbers would mean nothing to whoever gets the list.
            source
            for feature in model.schema.features
            if not isinstance(feature, Pair | LabelStatistic)
            for source in feature.sources
        }
        self.unseen = unseen_labels(X, Table(inputs, table.values[:, : len(inputs)]), rows)
        self.medians = _medians(model, lang)
        self.of_value = cache(self._of_value)  # Most cells recur.
        self.excerpt = cache(partial(excerpt, lang=lang, width=_TEXT_WIDTH))

    def of(self, explained: ExplainedRow, column: int, amount: float) -> str:
        row, rises, texts = explained.position, amount > 0, self.texts.get(column)
        has_details = column in self.with_features
        told = self.details.of(explained, column, amount, is_brief=True) if has_details else ()
        note = told[0] if told else self.medians.get(column)
        if texts and (text := texts.distinct[texts.codes[row]]):
            cell = self.excerpt(text)
        elif (row, column) in self.unseen:
            cell = cell_text(self.schema.columns[column], self.unseen[row, column], self.lang)
        else:
            return self.of_value(column, str(self.table.cell(row, column)), rises, note)
        return self._phrase(column, cell, rises, note)

    def _of_value(self, column: int, digits: str, rises: bool, note: str | None) -> str:
        described, value = self.schema.columns[column], float(digits)
        if described.kind == "number" and np.isfinite(value):
            return self._phrase(column, _figure(value), rises, note)
        local = local_time_text(self.schema, column, value, self.lang)
        return self._phrase(column, local or value_text(described, value, self.lang), rises, note)

    def _phrase(self, column: int, cell: str, rises: bool, note: str | None) -> str:
        key = "ranked.raises" if rises else "ranked.lowers"
        phrase = say(key, self.lang, column=plain(self.schema.names[column]), value=cell)
        return say("features.with_detail", self.lang, cell=phrase, detail=note) if note else phrase


def _medians(model: Model, lang: str) -> dict[int, str]:
    """Of the training columns of numbers, so that a reader can tell a high value from a low one."""
    if (summary := model.summary) is None:
        return {}
    middles: Array = summary.values[:, summary.values.shape[1] // 2]
    return {
        index: say("ranked.median", lang, value=_figure(middle, 3))
        for index, middle in zip(summary.columns.tolist(), middles.tolist(), strict=True)
        if model.schema.columns[index].kind == "number" and np.isfinite(middle)
    }


def _figure(number: float, digits: int = 6) -> str:
    """Four digits may be a year, which takes no comma."""
    text = rounded(number, digits)
    return text.replace(",", "") if abs(number) < 10_000 else text
