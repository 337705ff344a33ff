"""Anomalies in context."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.dask_support import by_partition
from kigi.estimators.isolation import CONTAMINATION, MAX_SAMPLES, forest_settings, unlabelled_rows
from kigi.estimators.parameters import (
    COLUMNS,
    N_JOBS,
    RANDOM_STATE,
    WithParameters,
    check,
    one_of,
    whole,
)
from kigi.estimators.saving import Saveable, habits_from
from kigi.features.encode import encode, encode_row
from kigi.kernels.runtime.threads import thread_count
from kigi.learn.anomaly.detector import DetectorSettings, fit_detector
from kigi.model.anomaly.detector import Detector, scored
from kigi.model.anomaly.file import detector_document, detector_from
from kigi.table.names import column_positions
from kigi.table.rows import as_table
from kigi.table.schema import Schema
from kigi.table.table import Table

if TYPE_CHECKING:
    from kigi.explain.report import Report
    from kigi.explain.shap.reasons import Anomaly


class AnomalyDetector(OutlierMixin, Saveable, WithParameters, BaseEstimator):
    """Finds values that are wrong for their row and rows that are odd as a whole, and says why.

    It predicts each column from the others, and adds an isolation forest. Identifiers and free
    text are left out. Its model file and its pickle hold no rows.

    Args:
        contamination: The share of the training rows to flag. "auto" flags only the rows that
            stand well apart, which in clean data are few or none.
        n_estimators: The number of the isolation forest's random trees.
        max_samples: Rows drawn for each of them: a count, a share, or "auto" for up to 256.
        categorical_features: Columns whose numbers are codes: names, positions or a mask.
        keep: Columns to read even though they look like identifiers, given likewise.
        random_state: Seeds the samples and the random splits.
        n_jobs: Threads. None uses every available core; the result is the same for any number.

    Attributes:
        offset_: The `score_samples` below which a row is an anomaly.
    """

    _fitted_as = "model_"

    contamination: Annotated[float | str, CONTAMINATION] = field(default="auto", kw_only=False)
    n_estimators: Annotated[int, whole(1, 100_000)] = 300
    max_samples: Annotated[Any, MAX_SAMPLES] = "auto"
    categorical_features: Annotated[Any, COLUMNS] = None
    keep: Annotated[Any, COLUMNS] = None
    random_state: Annotated[Any, RANDOM_STATE] = 0
    n_jobs: Annotated[int | None, N_JOBS] = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, time: str | int | None = None,
        by: str | Sequence[str] | None = None,
    ) -> Self:  # fmt: skip
        """Learn what is usual in `X`, which may hold anomalies itself. `y` is ignored.

        With the column `time`, each row is also judged beside its neighbours in time. The columns
        `by` tell series apart. Heavier rows count for more, and rows of weight zero are left out.
        """
        data = unlabelled_rows(self, X, sample_weight)
        table, names = data.table, data.table.schema.names
        if time is not None:
            table = Table(table.schema, table.dense())
        settings = DetectorSettings(
            forest_settings(self, table.n_rows, None),
            None if self.contamination == "auto" else float(self.contamination),
            frozenset(column_positions(self.keep, names, "keep")),
            *_series_columns(table.schema, time, by),
        )
        return self._adopt(fit_detector(table, data.weights, settings, self._threads))

    @property
    def offset_(self) -> float:
        return -self._model.cutoff

    @by_partition
    def score_samples(self, X: Any) -> Array:
        """The lower, the odder: about 0 for an ordinary row, and -9 or less for an anomaly."""
        return 0.0 - scored(self._model, self._encode(X), self._threads)[0]

    @by_partition
    def decision_function(self, X: Any) -> Array:
        """`score_samples` less `offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    @by_partition
    def predict(self, X: Any) -> Array:
        """-1 for an anomaly, and 1 for an ordinary row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def predict_one(self, row: Any) -> int:
        """`predict` for one dict or sequence of raw values, which has no neighbours in time."""
        model = self._model
        table = Table(model.schema, encode_row(row, model.schema)[np.newaxis])
        return -1 if model.outlier_score(table)[0] > model.cutoff else 1

    def anomalies(self, X: Any, top: int | None = None, lang: str = "en") -> list["Anomaly"]:
        """The rows that `predict` flags, oddest first, each with its reasons.

        With `top`, that many of the oddest rows instead, whether flagged or not.
        """
        check("top", top, whole(0) | one_of(None))
        return self._findings(X).anomalies(top, lang)

    def report(
        self, X: Any, lang: str = "en", top: int = 50, sheet_rows: Sequence[int] | None = None
    ) -> "Report":
        """One self-contained HTML page of the oddest rows. It holds those rows in full.

        Columns of `X` that the detector does not read are shown too. `sheet_rows` gives the number
        under which a spreadsheet shows each row.
        """
        from kigi.explain.anomaly.report import write_report

        check("top", top, whole(0))
        return write_report(self._findings(X), top, lang, sheet_rows)

    def summary(self, lang: str = "en") -> str:
        """What each column is checked against."""
        from kigi.explain.anomaly.summary import summary

        return summary(self._model, lang)

    def export(self, target: str, **options: Any) -> str | bytes:
        """As "python" or "javascript", which give reasons too, or as "c" or "sql"."""
        from kigi.explain.anomaly.reasons import Wording
        from kigi.export.anomaly.scoring import export_detector

        wording = Wording(self._model, options.get("lang", "en"))
        return export_detector(self._model, target, wording.for_export, **options)

    @property
    def _model(self) -> Detector:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _encode(self, X: Any) -> Table:
        table = encode(X, self._model.schema, type(self).__name__, threads=self._threads)
        needs_cells = self._model.checks or self._model.timeline
        return Table(table.schema, table.dense()) if needs_cells else table

    def _findings(self, X: Any) -> Any:
        from kigi.explain.anomaly.findings import Findings

        X = as_table(X, self._model.schema.inputs)
        return Findings(self._model, X, self._encode(X), self._threads)

    def _adopt(self, model: Detector) -> Self:
        inputs = model.schema.inputs
        self.model_, self.n_features_in_ = model, len(inputs)
        self.__dict__.pop("feature_names_in_", None)
        if inputs.named:
            self.feature_names_in_ = np.array(inputs.names, object)
        return self

    def _contents(self) -> dict[str, Any]:
        habits = getattr(self, "file_habits_", None)
        return {"file_habits": habits, "detector": detector_document(self._model)}

    def _restore(self, document: Mapping[str, Any]) -> Self:
        if habits := habits_from(document):
            self.file_habits_ = habits
        return self._adopt(self._unpickled(document))

    def _unpickled(self, document: Mapping[str, Any]) -> Detector:
        return detector_from(document["detector"])


def _series_columns(schema: Schema, time: Any, by: Any) -> tuple[int | None, tuple[int, ...]]:
    keys = column_positions([by] if isinstance(by, int) else by, schema.names, "by")
    if time is None:
        if keys:
            raise InputError("anomalies.by_needs_time")
        return None, ()
    (index,) = column_positions([time], schema.names, "time")
    if schema.columns[index].kind not in ("date", "datetime", "duration", "number"):
        raise InputError("anomalies.not_a_time", column=schema.names[index])
    if index in keys:
        raise InputError("anomalies.time_in_by", column=schema.names[index])
    return index, tuple(sorted(keys))
