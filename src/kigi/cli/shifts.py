"""While `kigi predict` reads a file, keep a sample of it, and then mention any gross shifts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from kigi.cli.data import NewColumns
from kigi.cli.output import language, note
from kigi.features.encode import encode
from kigi.inspection.drift import GROSS, shifts_in

_SAMPLE_ROWS, _MENTIONED = 1_000, 3


class ShiftWatch:
    def __init__(self, model: Any) -> None:
        self._model, self._random = model, np.random.default_rng(0)
        self._sample: list[pl.DataFrame] = []
        self._keys = np.empty(0)

    def add(self, X: pl.DataFrame) -> None:
        """The rows with the lowest random keys are an even sample, however the file is sorted."""
        if self._model.summary is None or X.is_empty():
            return
        keys = self._random.random(len(X))
        bar = self._keys.max() if len(self._keys) == _SAMPLE_ROWS else 1
        rows = _lowest(keys)
        rows = rows[keys[rows] < bar]
        table, keys = (
            pl.concat([*self._sample, X[rows]], how="vertical_relaxed"),
            np.r_[self._keys, keys[rows]],
        )
        kept = _lowest(keys)
        self._sample, self._keys = [table[kept]], keys[kept]

    def watching(self, answers: NewColumns) -> NewColumns:
        def watched(X: pl.DataFrame) -> Mapping[str, Any]:
            self.add(X)
            return answers(X)

        return watched

    def mention(self) -> None:
        if not self._sample:
            return
        model, (X,) = self._model, self._sample
        shifts = shifts_in(model, X, encode(X, model.schema), language(), GROSS) or ()
        felt = [shift for shift in shifts if shift.effect]
        for shift in felt[:_MENTIONED]:
            note("evaluate.shifted", column=shift.column, change=shift.description)
        if felt:
            note("evaluate.see_evaluate")


def _lowest(keys: Any) -> Any:
    return np.argpartition(keys, min(len(keys), _SAMPLE_ROWS) - 1)[:_SAMPLE_ROWS]
