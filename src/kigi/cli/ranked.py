"""`kigi predict --sort --reasons`: a list to hand over, with headings in the user's language."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from kigi.arrays import Array
from kigi.cli.data import DataFile, NewColumns, write_frames
from kigi.cli.output import language, note
from kigi.cli.shifts import ShiftWatch
from kigi.errors import InputError
from kigi.explain.positive import positive_index_of
from kigi.explain.shap.phrases import Attributions, reasons_for
from kigi.explain.text.predictions import class_names
from kigi.io.names import folded, positions_of
from kigi.io.source import unused_name
from kigi.io.write import Style, check_room
from kigi.kernels.runtime.threads import blocks
from kigi.words import say, topic

_ROWS_AT_ONCE = 1 << 14


class RankedList:
    """Adds a probability and reasons to the plain `answers`, and can put the rows in order."""

    def __init__(
        self, estimator: Any, answers: NewColumns, positive: str | None, reasons: int | None,
        sort: bool, top: int | None,
    ) -> None:  # fmt: skip
        for option, value in ("--reasons", reasons), ("--top", top):
            if value is not None and value < 1:
                raise InputError("ranked.too_few", option=option, value=value)
        model, sort, self.top = estimator.model_, sort or top is not None, top
        if model.task not in ("classification", "regression") or model.output_names:
            raise InputError("ranked.other_task")
        self.estimator, self.answers = estimator, answers
        self.positive_index = positive_index_of(model, positive)
        if sort and model.classes is not None and self.positive_index is None:
            raise InputError("ranked.needs_positive", classes=", ".join(class_names(model)[:20]))
        self.n_reasons, self.is_sorted = min(reasons or 0, len(model.schema.inputs)), sort
        self.lang = language() if sort or reasons else "en"

    @cached_property
    def _attributions(self) -> Attributions:
        return Attributions(self.estimator.model_, self.estimator._threads)

    def columns(self, X: pl.DataFrame) -> dict[str, Any]:
        return self._headed(self._scores(X) | self._reasons(X))

    def _scores(self, X: pl.DataFrame) -> dict[str, Any]:
        """The prediction, any probability that the rows are ranked by, and the rest."""
        estimator, plain = self.estimator, dict(self.answers(X))
        columns = {"prediction": plain["prediction"]}
        if self.positive_index is not None:
            label = estimator.classes_.tolist()[self.positive_index]
            columns[f"probability_{label}"] = estimator.predict_proba(X)[:, self.positive_index]
        elif estimator.model_.classes is not None:
            columns["probability"] = estimator.predict_proba(X).max(axis=1)
        return columns | plain

    def _reasons(self, X: pl.DataFrame) -> dict[str, Any]:
        if not self.n_reasons:
            return {}
        phrases = reasons_for(self._attributions, X, self.n_reasons, self.positive_index, self.lang)
        return {f"reason_{k}": pl.Series(own, dtype=pl.String) for k, own in enumerate(phrases, 1)}

    def _headed(self, columns: dict[str, Any]) -> dict[str, Any]:
        return {self._heading(name): values for name, values in columns.items()}

    def _heading(self, name: str) -> str:
        kind, mark, rest = name.partition("_")
        key = f"{kind}_of" if mark else kind
        return say(f"ranked.{key}", self.lang, which=rest) if key in topic("ranked") else name

    def write(self, data: DataFile, out: Path | None, watch: ShiftWatch) -> None:
        batches, names = list[pl.DataFrame](), list[str]()

        def columns(X: pl.DataFrame) -> dict[str, Any]:
            """Only rows that make a sorted list need reasons, so those wait."""
            watch.add(X)
            if self.is_sorted:
                batches.append(X)
            added = self._scores(X) if self.is_sorted else self._scores(X) | self._reasons(X)
            names[:] = added
            return self._headed(added)

        with data.appended(self.estimator, columns, out, True, not self.is_sorted) as joined:
            frames = joined.frames()
            first = next(frames)
            added = dict(zip(names, first.columns[-len(names) :], strict=True))
            shares = frozenset(added[name] for name in names if name.startswith("probability"))

            def style() -> Style:
                return joined.style()._replace(percentages=shares, is_list=True)

            frames = chain([first], frames)
            if self.is_sorted:
                table = pl.concat(frames, how="vertical_relaxed")
                X = pl.concat(batches, how="vertical_relaxed")
                frames = self._sorted(table, X, list(added.values()), out)
            write_frames(frames, out, style)
        if self.n_reasons and self._attributions.n_rows > self._attributions.n_exact:
            note("ranked.approximate", count=self._attributions.n_exact)

    def _in_order(self, table: pl.DataFrame, order: Array) -> tuple[Array, pl.Series]:
        """The rows that are listed, and their ranks. A ranker lists each group on its own."""
        rows, place = pl.DataFrame({"row": order, "group": 0}), pl.int_range(1, pl.len() + 1)
        group = self.estimator.model_.ndcg_at and self.estimator.file_habits_.get("group")
        if group and folded(group) in map(folded, table.columns):
            (index,) = positions_of([group], table.columns)
            rows = rows.with_columns(group=table.to_series(index)[order])
            rows = rows.sort(pl.col("row").min().over("group"), maintain_order=True)
        rows = rows.with_columns(rank=place.over("group"))
        rows = rows.filter(pl.col("rank") <= min(self.top or len(rows), len(rows)))
        return rows["row"].to_numpy(), rows["rank"]

    def _sorted(
        self, table: pl.DataFrame, X: pl.DataFrame, added: list[str], out: Path | None
    ) -> Iterator[pl.DataFrame]:
        """The rank, the columns that say whose row it is, the answers, and the model's columns."""
        by = added[self.positive_index is not None]
        table = table.filter(table.get_column(by).is_not_null())  # Totals have no place in it.
        scores = table.get_column(by).alias("")
        order, places = self._in_order(table, (-scores.to_numpy()).argsort(kind="stable"))
        check_room(out, [len(order)])
        read, spans = set(map(folded, X.columns)), blocks(len(order), _ROWS_AT_ONCE) or [(0, 0)]
        for start, stop in spans:
            worded, taken = self._reasons(X[order[start:stop]]), set(table.columns)
            ranks = places[start:stop]
            rank, *reasons = (
                values.alias(unused_name(name, taken))
                for name, values in self._headed({"rank": ranks, **worded}).items()
            )
            columns = table[order[start:stop]].get_columns()
            own, answers = columns[: -len(added)], columns[-len(added) :]
            inputs = [column for column in own if folded(column.name) in read]
            others = [column for column in own if folded(column.name) not in read]
            yield pl.DataFrame([rank, *others, *answers, *reasons, *inputs])
