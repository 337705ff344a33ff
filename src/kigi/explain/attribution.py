"""SHAP values, and how they read for one row and for a whole table."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.explain.shap.details import Details, ExplainedRow
from kigi.explain.shap.interactions import check_room, interaction_values
from kigi.explain.shap.pairs import pair_blocks
from kigi.explain.shap.probability import mean_sizes, output_weights, probability_parts
from kigi.explain.shap.score_names import measure_name, output_name, probability_name, usual_class
from kigi.explain.shap.sentences import (
    CLAUSES_PER_SENTENCE,
    RowExplanation,
    in_percent,
    sentences,
    text_waterfall,
)
from kigi.explain.shap.values import shap_values, with_each_feature
from kigi.explain.shap.waterfall import MAX_BARS, waterfall
from kigi.explain.text.document import Block, Lines, Row, TextTable, as_html, as_text
from kigi.explain.text.features import local_time_text, texts_by_column
from kigi.explain.text.formatting import cell_text, digits_for, excerpt, plain, rounded, value_text
from kigi.explain.text.path import whole_prediction
from kigi.explain.text.predictions import class_names
from kigi.features.encode import encode
from kigi.features.tokens import Texts
from kigi.model.classes import class_position
from kigi.model.model import Model
from kigi.model.outputs import by_target, leading_output, output_position
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.encode import unseen_labels
from kigi.table.rows import as_table
from kigi.table.table import Table
from kigi.words import check_language, say
from kigi.words.shown import shown_as_text

if TYPE_CHECKING:
    from kigi.explain.picture import Picture

_TEXT_IN_A_BAR, _TEXT_IN_A_SENTENCE = 18, 80  # Cells of a terminal.
_NOISE = 1e-12  # Of the largest term: a part this small is only rounding.


def explain(
    model: Model, X: Any, lang: str = "en", threads: int = 1, interactions: bool = False
) -> "Explanation":
    """`X` is a table, or one row as `predict_one` takes it."""
    X = as_table(X, model.schema.inputs)
    table = encode(X, model.schema)
    if interactions:
        check_room(model, table.n_rows)
    explanation = explain_rows(model, X, table, np.arange(table.n_rows), lang, threads)
    if interactions:
        explanation._pairs = interaction_values(model, table, explanation._shap, threads)
    return explanation


def explain_rows(
    model: Model, X: Any, table: Table, rows: Array, lang: str, threads: int
) -> "Explanation":
    """Explain some rows of `X`, which `table` encodes. The result keeps a copy of their values."""
    check_language(lang)
    chosen = table.take(rows)
    shap, base = shap_values(model, chosen, threads)
    inputs, own = model.schema.inputs, chosen
    if model.schema.features:
        own = Table(inputs, chosen.values[:, : len(inputs)])
    unseen, texts = unseen_labels(X, own, rows), texts_by_column(X, model.schema, rows)
    return Explanation(model, chosen, unseen, shap, base, lang, texts)


class Explanation:
    """How much each column adds to each row's raw score.

    `values` is rows × columns, and × outputs where there are several. Summed over the columns and
    added to `base_values`, it is `predict_raw`. `str()` tells a lone row's story, and for more
    rows ranks the columns. Unless `output` names a class, every row is told for the second of two
    classes, which is the one that a lone output measures, or for the predicted one of more. It is
    told for each of several targets, and for the middle one of several quantiles. For classes,
    words and pictures give changes in a probability, whatever the scale of `values`.
    """

    def __init__(
        self,
        model: Model,
        table: Table,
        unseen: dict[tuple[int, int], Any],
        shap: Array,
        base: Array,
        lang: str,
        texts: dict[int, Texts],
    ) -> None:
        self._model, self._table, self._unseen, self._lang = model, table, unseen, lang
        self._shap, self._base, self._texts = shap, base, texts
        self._pairs: Array | None = None
        own = 0 if model.n_outputs == 1 else slice(None)
        self.values = shap[:, :, own]
        self._bases = base[np.newaxis].repeat(len(shap), axis=0)  # Any offsets are added to it.
        self._offsets = np.broadcast_to(0.0, self._bases.shape)
        self.base_values = self._bases[:, own]
        self.feature_names = list(model.schema.inputs.names)

    def _add_to_base(self, offsets: Array) -> None:
        self._offsets = offsets
        self._bases += offsets

    def __len__(self) -> int:
        return len(self._shap)

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks(), self._lang)

    @property
    def importances(self) -> Array:
        """Each column's mean absolute SHAP value, over the rows and the outputs.

        Several targets have no unit in common, so it is then the mean of its shares in them.
        """
        sizes = np.abs(self._shap).sum(axis=0) / max(1, len(self))
        return (sizes / sizes.sum(axis=0).clip(1e-300) if self._model.targets else sizes).mean(1)

    @property
    def interactions(self) -> Array | None:
        """Rows × columns × columns, and × outputs if there are several; None unless asked for.

        Each row's matrix is symmetric, and sums along either axis to the row's `values`.
        """
        if self._pairs is None or self._model.n_outputs > 1:
            return self._pairs
        return self._pairs[..., 0]

    def to_shap(self, output: Any = None) -> Any:
        """A `shap.Explanation`, for shap's plots, of the class or target `output`.

        The default is the second of two classes, and otherwise all outputs, on a third axis.
        """
        from kigi.explain.shap.to_shap import shap_explanation

        model = self._model
        names = list(model.output_names or class_names(model))
        if output is None and model.n_outputs > 1 and not usual_class(model):
            return shap_explanation(self, self.values.copy(), self.base_values.copy(), names)
        index, sign = self._signed_output(self._class_position(self._base, output))
        bases = sign * self._bases[:, index]
        return shap_explanation(self, sign * self._shap[:, :, index], bases, None)

    @shown_as_text
    def sentence(self, row: int = 0, output: Any = None) -> str:
        """A row's prediction, and the values that weigh most in it."""
        if self._model.targets and output is None:
            return "\n".join(own.sentence(row) for own in self._by_target())
        return say("explain.between_sentences", self._lang).join(
            sentences(self._explain_row(row, output), self._lang)
        )

    @shown_as_text
    def text(self, row: int = 0, output: Any = None) -> str:
        """The sentence, and under it a waterfall in plain text."""
        return as_text(self._row_blocks(row, output))

    def plot(self, row: int = 0, output: Any = None) -> "Picture":
        """A row's waterfall as an SVG picture."""
        explained = self._explain_row(row, output)
        title = say(
            "explain.title", self._lang, prediction=explained.prediction, score=explained.score
        )
        return waterfall(explained.base, explained.parts, title, self._lang, explained.decimals)

    @shown_as_text
    def ranking(self) -> str:
        """The columns that move the predictions most."""
        return as_text(self._ranking_blocks())

    def cell(self, row: int, column: int) -> str:
        """One of the explained values, as the user would write it."""
        described = self._model.schema.columns[column]
        if text := self._text(row, column):
            return plain(text)
        if (row, column) in self._unseen:
            return cell_text(described, self._unseen[row, column], self._lang)
        value = self.encoded(row, column)
        local = local_time_text(self._model.schema, column, value, self._lang)
        return local or value_text(described, value, self._lang)

    def encoded(self, row: int, column: int) -> float:
        """One of the explained values, as trees compare it."""
        return float(str(self._table.cell(row, column)))  # The float32 0.1 stays 0.1.

    def _text(self, row: int, column: int) -> str | None:
        texts = self._texts.get(column)
        return None if texts is None else texts.distinct[texts.codes[row]]

    def _label(
        self, row: int, column: int, amount: float, details: Callable | None, is_brief: bool
    ) -> str:
        text, lang = self._text(row, column), self._lang
        width = _TEXT_IN_A_BAR if is_brief else _TEXT_IN_A_SENTENCE
        cell = excerpt(text, lang, width=width) if text else self.cell(row, column)
        if details and (told := details(column, amount, is_brief)):
            detail = say("explain.between_details", lang).join(told)
            cell = say("features.with_detail", lang, cell=cell, detail=detail)
        return f"{plain(self.feature_names[column])} = {cell}"

    def _details(self, row: int, chosen: int, weights: Array) -> Callable | None:
        model, lang = self._model, self._lang
        if not model.schema.features:
            return None
        values, names = self._table.values[row : row + 1], class_names(model)
        shap = with_each_feature(model, values)[0] @ weights
        label, rises = names[chosen] if names else None, len(names) != 2 or chosen == 1
        texts = {column: own.take(slice(row, row + 1)) for column, own in self._texts.items()}
        explained = ExplainedRow(0, values[0].tolist(), shap.tolist(), label, rises)
        return partial(Details(model.schema, texts, lang).of, explained)

    def _by_target(self) -> list["Explanation"]:
        parts = [copy(self) for _ in self._model.targets]
        for k, (own, model) in enumerate(zip(parts, by_target(self._model), strict=True)):
            own._model, own._shap, own._base = model, self._shap[..., [k]], self._base[[k]]
            own._bases, own._offsets = self._bases[:, [k]], self._offsets[:, [k]]
            own._pairs = None if self._pairs is None else self._pairs[..., [k]]
        return parts

    def _blocks(self) -> list[Block]:
        return self._row_blocks(0, None) if len(self) == 1 else self._ranking_blocks()

    def _row_blocks(self, row: int, output: Any) -> list[Block]:
        if self._model.targets and output is None:
            return [block for own in self._by_target() for block in own._row_blocks(row, None)]
        explained = self._explain_row(row, output)
        blocks: list[Block] = [
            Lines(sentences(explained, self._lang)),
            text_waterfall(explained, self._lang),
        ]
        if self._pairs is None:
            return blocks
        index, sign = self._signed_output(explained.position)
        pairs = sign * self._pairs[row, np.newaxis, :, :, index, np.newaxis]
        score = output_name(self._model, explained.position, self._lang)
        return blocks + pair_blocks(pairs, self.feature_names, score, self._lang)

    def _ranking_blocks(self) -> list[Block]:
        if self._model.targets:
            return [block for own in self._by_target() for block in own._ranking_blocks()]
        model, sizes, lang, heading = self._model, self.importances, self._lang, "mean"
        measure = told = measure_name(model, lang)
        spell: Callable[[float], str] = partial(rounded, digits=3)
        if model.classes is not None:
            spell = "{:.2f}".format
            sizes, heading = 100 * mean_sizes(model, self._bases, self._shap).mean(axis=1), "points"
            position = usual_class(model) if model.n_outputs <= 2 else None
            told = probability_name(model, position, lang)
        if len(self) and not sizes.any():
            return [Lines([say("explain.none_ranked", lang, score=told)])]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        rows = [
            Row([plain(self.feature_names[i]), spell(sizes[i])], bar=sizes[i] / sizes.max())
            for i in order[: 2 * MAX_BARS]
        ]
        if rest := len(sizes) - len(rows):
            label = say("pictures.other_columns", lang, count=rest)
            rows.append(Row([label, spell(sizes[order[len(rows) :]].sum())]))
        headings = [say(f"explain.{name}_heading", lang) for name in ("column", heading)]
        summary = say("explain.ranking", lang, count=len(self), score=told)
        blocks: list[Block] = [Lines([summary]), TextTable(headings, "<>", rows)]
        if self._pairs is None or not len(self):
            return blocks
        return blocks + pair_blocks(self._pairs, self.feature_names, measure, lang)

    def _signed_output(self, position: int) -> tuple[int, int]:
        """The output that measures a class. The first class's log-odds is minus the second's."""
        return (0, 2 * position - 1) if self._model.link == "logistic" else (position, 1)

    def _explain_row(self, row: int, output: Any) -> RowExplanation:
        if not isinstance(row, int | np.integer) or not -len(self) <= row < len(self):
            raise InputError("explain.no_such_row", row=row, count=len(self))
        row, model, lang = row % len(self), self._model, self._lang
        raw = raw_scores(model, self._table.take(slice(row, row + 1))) + self._offsets[row]
        chosen = self._class_position(raw[0], output)
        shap, bases = self._shap[row : row + 1], self._bases[row : row + 1]
        weights = 1.0 * (np.arange(model.n_outputs) == chosen)
        if model.link in ("logistic", "softmax"):
            weights = output_weights(model, bases, raw, chosen)[0]
        amounts = pushes = shap[0] @ weights
        base, result, decimals = bases[0] @ weights, raw[0] @ weights, None
        score, digits = output_name(model, chosen, lang), digits_for(np.array([base, result]))
        if model.classes is not None:
            before, changes = probability_parts(model, bases, shap, chosen)
            base, amounts, decimals = in_percent(before[0], changes[0])
            result = 100 * linked(model, raw)[0, chosen]
            score = probability_name(model, chosen, lang)
        sizes = np.abs(amounts)
        count = np.count_nonzero(sizes > _NOISE * max(sizes.max(), abs(base)))
        order = np.argsort(-sizes, kind="stable")[:count].tolist()
        details = self._details(row, chosen, weights)
        parts, leading = (
            [(self._label(row, i, pushes[i], details, is_brief), float(amounts[i])) for i in own]
            for own, is_brief in ((order, True), (order[:CLAUSES_PER_SENTENCE], False))
        )
        prediction = whole_prediction(model, raw, digits, lang)
        return RowExplanation(
            prediction, score, base, result, parts, leading, model.link == "exp", chosen, decimals
        )

    def _class_position(self, raw: Array, output: Any) -> int:
        model = self._model
        if model.output_names:
            return leading_output(model) if output is None else output_position(model, output)
        if output is None:
            return int(raw.argmax()) if model.n_outputs > 2 else usual_class(model)
        if model.task != "classification":
            raise InputError("explain.no_classes")
        return class_position(model, output)
