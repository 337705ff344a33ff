"""What `kigi fit` tells of its held-out score, and of whatever may flatter it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.cli.data import DataFile
from kigi.cli.fitting.validation import Folding
from kigi.cli.output import language, tell
from kigi.cli.thresholds import Aim
from kigi.errors import row_name
from kigi.estimators.base import inspected
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.measures.sections import measures_table, targets_table
from kigi.explain.measures.thresholds import threshold_of
from kigi.explain.measures.wording import WordedMeasure, positive_name, worded_measures
from kigi.explain.positive import positive_index_of
from kigi.explain.text.document import as_text
from kigi.inspection.copies import CrossValidation
from kigi.inspection.held_out import HeldOut, decided, held_out
from kigi.inspection.leaks import leaks_in
from kigi.inspection.near_copies import NearCopies, near_copies

_LEFT_TO_EVALUATE = {"f1", "f1_macro", "log_loss", "brier_score"}
_SELDOM_SHARED = 0.05


class Score:
    """Of an estimator that has just been fitted on X and y."""

    def __init__(
        self, estimator: Any, X: pl.DataFrame, y: Any, folding: Folding, positive: str | None
    ) -> None:
        self.estimator, self.X, self.y, self.folding = estimator, X, y, folding
        self.positive_index = positive_index_of(estimator.model_, positive)
        self.is_positive_given = positive is not None

    @cached_property
    def held(self) -> HeldOut | None:
        how = self.folding.times, self.folding.groups, self.folding.shuffle
        return held_out(inspected(self.estimator), self.X, self.y, *how)

    @property
    def scored(self) -> ScoredRows | None:
        return None if self.held is None else self._as_judged(self.held.scored)

    @property
    def validation(self) -> CrossValidation | None:
        if (held := self.held) is None:
            return None
        folds = [(fold.fitted.model_, held.validator.rows[fold.test]) for fold in held.folds]
        return CrossValidation(self._as_judged(held.scored), folds)

    def _as_judged(self, scored: ScoredRows) -> ScoredRows:
        """For the class to find, and under the threshold that the model now has."""
        if scored.outputs is None:
            return scored
        predicted = decided(scored.outputs, self.estimator.threshold)
        return replace(scored, positive=self.positive_index, predicted=predicted)

    def choose_threshold(self, aim: Aim) -> None:
        aim.apply(
            self.estimator, self.scored if aim.threshold is None else None, self.positive_index
        )

    def text(self, aim: Aim) -> str:
        if (held := self.held) is None or (scored := self.scored) is None:
            return tell("fit.no_score")
        model = self.estimator.model_
        if model.targets:
            return self._targets_text(held, scored)
        scored = self._first(scored)
        if not (measures := worded_measures(scored, language())):
            return tell("fit.no_score")
        lead, r2 = measures[0], next((own.value for own in measures if own.key == "r2"), "-")
        values = {"score": lead.value, "baseline": lead.baseline, "how": self._how(held)}
        if scored.quantiles:
            lines = [tell("targets.pinball", **values)]
        elif scored.ndcg_at:
            lines = [tell("losses.held_out_ndcg", name=lead.name, **values)]
        elif scored.classes is None:
            lines = [tell("fit.error", r2=r2, **values)]
        else:
            key = "fit.accuracy" if lead.key == "accuracy" else "validation.rare"
            lines = [tell(key, name=lead.name, **values)]
        if held.shuffled is not None:
            score = self._value(lead, held.shuffled)
            lines.append(tell("validation.leans", column=held.column, name=lead.name, score=score))
        if not self.is_positive_given and (label := positive_name(scored, language())):
            lines.append(tell("validation.class_to_find", label=label))
        shown = [measure for measure in measures if measure.key not in _LEFT_TO_EVALUATE]
        lines += ["", as_text([measures_table(shown, language())])]
        if aim and (
            threshold := threshold_of(inspected(self.estimator).model, self.positive_index)
        ):
            lines += ["", aim.text(threshold, scored)]
        return "\n".join(lines)

    def _targets_text(self, held: HeldOut, scored: ScoredRows) -> str:
        model = self.estimator.model_
        parts = dict(zip(model.targets, scored.by_target(model), strict=True))
        table = as_text([targets_table(parts, language())])
        return f"{tell('targets.errors', how=self._how(held))}\n\n{table}"

    def _first(self, scored: ScoredRows) -> ScoredRows:
        """Of several targets, the first speaks for all."""
        return self._as_judged(scored).by_target(self.estimator.model_)[0]

    def _value(self, like: WordedMeasure, scored: ScoredRows) -> str:
        measures = worded_measures(self._first(scored), language())
        return next((own.value for own in measures if own.key == like.key), "-")

    def _how(self, held: HeldOut) -> str:
        count, times = len(held.scored.predicted), self.folding.times
        if held.kind == "later":
            times = self.X.get_column(held.column or "") if times is None else times
            since = str(times[held.validator.rows[held.folds[0].test]].alias("").min())
            since = since.removesuffix(" 00:00:00").removesuffix(".0")
            return tell("validation.later", count=count, column=held.column, since=since)
        key = "fit.all_folds" if count == len(held.validator.rows) else "fit.some_folds"
        how = tell(key, folds=len(held.folds), count=count)
        return tell("validation.groups", how=how, column=held.column) if held.column else how

    def caveats(self, data: DataFile) -> list[str]:
        if (held := self.held) is None:
            return []
        lines = [
            tell(f"validation.{leak.kind}", column=leak.column, target=one.target_name)
            for one in held.validator.data.by_target()
            for leak in leaks_in(self.estimator.model_, one)
            if leak.column != held.column
        ]
        if not held.scored.ndcg_at and (copies := near_copies(held)) is not None:
            lines.append(self._copies_text(copies, data))
        return list(dict.fromkeys(lines))

    def _copies_text(self, copies: NearCopies, data: DataFile) -> str:
        table, sheet_rows = data.found.table, data.sheet_rows
        targets = self.estimator.model_.target_columns
        pairs = np.asarray(data.positions)[copies.pairs]
        first, second = (row_name(row, language(), sheet_rows) for row in sorted(pairs[0].tolist()))
        lead = worded_measures(self._first(copies.with_them), language())[0]
        found = tell(
            "validation.copies", share=f"{copies.share:.0%}", first=first, second=second,
            name=lead.name, score=lead.value, without=self._value(lead, copies.without),
        )  # fmt: skip
        column = _shared_column([own for own in table if own.name not in targets], pairs)
        key = "validation.give_group" if column is None else "validation.group_by"
        return f"{found}\n{tell(key, column=column)}"


def _shared_column(columns: list[pl.Series], pairs: Array) -> str | None:
    """The likeliest name of a group: near copies share it, and other rows hardly ever do."""
    best, least = None, _SELDOM_SHARED
    for column in columns:
        if column.dtype.is_nested() or column.dtype.is_float() or column.dtype == pl.Object:
            continue
        values = column.alias("")
        if values[pairs[:, 0]].eq(values[pairs[:, 1]]).sum() >= 0.8 * len(pairs):
            by_chance = np.square(values.value_counts()[:, 1].to_numpy() / len(values)).sum()
            if by_chance < least:
                best, least = column.name, by_chance
    return best
