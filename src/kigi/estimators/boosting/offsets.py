"""Offsets: what is known of each row's raw score beforehand, such as the log of its exposure."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.boosting.settings import BoostingParameters
from kigi.estimators.boosting.stages import Stages
from kigi.estimators.dask_support import by_partition
from kigi.estimators.parameters import COLUMN
from kigi.features.offset import Offset
from kigi.learn.boosting.losses import Loss
from kigi.learn.features.derive import derive
from kigi.learn.offsets import with_offset_features, with_offsets, without_offsets
from kigi.learn.training import TrainingSet
from kigi.model.offsets import encode_offsets
from kigi.model.serving.predict import answer, answers, predict_input, unchanged
from kigi.model.serving.predictor import Finish
from kigi.table.inputs import is_dask
from kigi.table.names import column_positions
from kigi.table.schema import Schema
from kigi.words import say

if TYPE_CHECKING:
    from kigi.explain.attribution import Explanation
    from kigi.explain.measures.evaluation import Evaluation

ROUTED = {"offset": True}


class WithOffsets(BoostingParameters, Stages):
    """How every booster predicts. An `offset` is added to each row's raw score."""

    __metadata_request__fit: ClassVar = {"groups": True, **ROUTED}
    __metadata_request__predict: ClassVar = ROUTED

    offset_column: Annotated[str | int | None, COLUMN] = None

    @by_partition
    def predict(self, X: Any, offset: Any = None) -> Array:
        """The class or number predicted for each row of `X`, with `offset` added to its score."""
        return self._raw(X, answers, offset)

    @by_partition
    def predict_raw(self, X: Any, offset: Any = None) -> Array:
        """The score before the link: one number a row, or rows × outputs if there are several."""
        raw = self._raw(X, unchanged, offset)
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def predict_one(self, row: Any, offset: Any = None) -> Any:
        """`predict` for one dict or sequence of raw values."""
        return answer(self._model, self._raw_one(row, offset))

    def staged_predict(self, X: Any, offset: Any = None) -> Iterator[Array]:
        """`predict` after each round. An average adds its boosters one after another."""
        return self._staged(X, self._adding(answers, offset))

    def explain(
        self, X: Any, lang: str = "en", interactions: bool = False, offset: Any = None
    ) -> "Explanation":
        """Exact SHAP values, which add up to `predict_raw`. An `offset` is part of the base value.

        With `interactions`, also those of each pair of columns.
        """
        explanation = super().explain(X, lang, interactions)
        if self._has(offset):
            explanation._add_to_base(self._offsets(offset, len(explanation)))
        return explanation

    def path(self, row: Any, tree: int | None = None, lang: str = "en") -> str:
        """One row's walk down a tree, or its points in each table of an additive model."""
        self._has(None)  # It ends with the whole model's answer.
        return super().path(row, tree, lang)

    def evaluate(
        self, X: Any, y: Any = None, positive: Any = None, lang: str = "en",
        sample_weight: Any = None, offset: Any = None,
    ) -> "Evaluation":  # fmt: skip
        """How the model does on these rows, and which columns have shifted since training."""
        from kigi.inspection.evaluate import evaluate

        return evaluate(self._inspected(), X, y, positive, lang, sample_weight, offset)

    def _raw(self, X: Any, finish: Finish = unchanged, offset: Any = None) -> Array:
        if not self._has(offset):
            return super()._raw(X, finish)
        raw = predict_input(self._model, X, unchanged, self._threads, type(self).__name__)
        return self._adding(finish, offset)(self._model, raw)

    def _raw_one(self, row: Any, offset: Any = None) -> Array:
        raw = super()._raw_one(row)
        if not self._has(offset):
            return raw
        return raw + self._offsets([offset] if np.ndim(offset) == 1 else offset, 1)

    def _adding(self, finish: Finish, offset: Any) -> Finish:
        if not self._has(offset):
            return finish
        return lambda model, raw: finish(model, raw + self._offsets(offset, len(raw)))

    def _offsets(self, offset: Any, n_rows: int) -> Array:
        return encode_offsets(offset, n_rows, self._model.n_outputs)

    def _has(self, offset: Any) -> bool:
        """Without one, the answer is that for an offset of 0, such as a rate for each year."""
        if offset is None and self._model.takes_offset:
            warnings.warn(say("losses.offset_is_zero"), stacklevel=5)
        return offset is not None

    def _scored(self, X: Any, offset: Any) -> Array | None:
        """The predictions for `score`, if there is an offset."""
        if offset is None and self._model.takes_offset:
            raise InputError("losses.needs_offset")
        if offset is not None and is_dask(X):
            raise InputError("losses.offset_on_cluster")
        return None if offset is None else self.predict(X, offset)

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        raise NotImplementedError

    def _offset_features(self, inputs: Schema) -> list[Offset]:
        found = []
        for name in ("offset_column", "exposure_column"):
            if (column := getattr(self, name, None)) is not None:
                [index] = column_positions([column], inputs.names, name)
                if inputs.columns[index].kind != "number":
                    raise InputError("losses.offset_kind", column=inputs.names[index])
                found.append(Offset(index, inputs.names[index], name == "exposure_column"))
        return found

    def _with_offsets(self, data: TrainingSet, offset: Any) -> TrainingSet:
        features = self._offset_features(data.table.schema.inputs)
        if offset is None and not features:
            return data
        if getattr(self, "target_transform", None) == "log":
            raise InputError("losses.offset_and_log")
        return with_offsets(data, offset, features, self._loss(data, None))

    def _derived(self, data: TrainingSet) -> TrainingSet:
        if data.offsets is None:
            return super()._derived(data)
        rows = without_offsets(data, self._loss(data, None))
        table = derive(rows, self._feature_settings(rows), self._threads).table
        features = self._offset_features(table.schema.inputs)
        return with_offset_features(replace(data, table=table), features)
