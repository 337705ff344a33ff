"""Under `warm_start`, rows are read as the fitted model reads them, but for new categories."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from kigi.errors import InputError
from kigi.estimators.boosting.offsets import WithOffsets
from kigi.features.encode import encode
from kigi.features.offset import offsets_in
from kigi.learn.boosting.earlier_constraints import check_earlier_constraints
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.compression.fit import compressed
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.learn.ensemble.fit import Validation
from kigi.learn.ensemble.later_intervals import with_compression_error, with_wider_intervals
from kigi.learn.ensemble.plan import PLAIN
from kigi.learn.ensemble.warm_start import after, gentle, resumed
from kigi.learn.features.labels import without_summarised_labels
from kigi.learn.fingerprint import fingerprint
from kigi.learn.log_target.fit import fit_transformed
from kigi.learn.offsets import with_blank_offset_columns
from kigi.learn.screening import Screened
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.relabelled import relabelled, with_more_labels
from kigi.table.encode import checked, unseen_values
from kigi.table.schema import Schema, label_of
from kigi.table.table import Table
from kigi.table.target import are_unnamed
from kigi.words import say


class WarmStart(WithOffsets):
    @property
    def _earlier(self) -> Model | None:
        """The model that a fit would continue."""
        return vars(self).get("model_") if self.warm_start else None

    def _is_on_same_rows(self, data: TrainingSet) -> bool:
        return self._model.fingerprint == fingerprint(data.table, data.target)

    def _target_names(self, y: Any, comm: Communicator) -> tuple[str, ...]:
        """Where the model's targets or the new ones have no names, they are matched by position."""
        names, known = super()._target_names(y, comm), self._earlier and self._earlier.targets
        if known and len(known) == len(names) and (are_unnamed(known) or are_unnamed(names)):
            return known
        return names

    def _training_table(self, X: Any) -> tuple[Table, Communicator]:
        if self._earlier is None:
            return super()._training_table(X)
        schema = self._earlier.schema.inputs
        if not (table := self._read(X, schema)).n_rows:
            raise InputError("table.no_rows")
        labels = {
            index: list(map(float if schema.columns[index].kind == "code" else label_of, values))
            for index, values in unseen_values(X, table).items()
        }
        return self._read(X, with_more_labels(schema, labels)) if labels else table, LOCAL

    def _prepared(self, X: Any, y: Any, **by_row: Any) -> Screened:
        """Derived features are kept as they are."""
        if self._earlier is None:
            return super()._prepared(X, y, **by_row)
        data, outlier_rows, heavy_rows = self._screened(X, y, **by_row)
        schema, read = self._earlier.schema, data.table.schema
        has_columns = self._offset_features(schema.inputs) == list(offsets_in(schema).values())
        if not has_columns or (self._earlier.takes_offset and by_row["offset"] is None):
            raise InputError("training.other_offset")
        columns = np.flatnonzero(schema.inputs.unseen_codes >= 0).tolist()
        schema = with_more_labels(schema, {own: read.columns[own].labels for own in columns})
        for column in schema.columns:
            checked(column)
        table = data.table
        if schema.columns != read.columns:
            table = self._read(X, schema)
            table = table if data.kept is None else table.take(data.kept)
        data = replace(data, table=Table(schema, table.values))
        if schema.features and self._is_on_same_rows(data):
            data = _as_first_derived(data, clone(self)._prepared(X, y, **by_row).data)
        return Screened(data, outlier_rows, heavy_rows)

    def _with_more_rounds(
        self, data: TrainingSet, loss: Loss, settings: BoostSettings, validation: Validation,
        transform: str | None,
    ) -> Model:  # fmt: skip
        """The added rounds are those of one plain booster."""
        is_total, is_same = self.n_estimators != "auto", self._is_on_same_rows(data)
        if data.target_names != (known := self._model.targets):
            found = list(data.target_names) or data.target_name or "y"
            raise InputError("training.other_targets", known=list(known) or "y", found=found)
        earlier = relabelled(self._model, data.table.schema)
        earlier, loss, transform = resumed(earlier, loss, transform, is_same, data)
        check_earlier_constraints(earlier, data.table, settings)
        settings, model = after(earlier, settings, is_total), self._model
        if not settings.rounds:
            warnings.warn(say("training.no_rounds", done=self.n_estimators), stacklevel=8)
            return model
        rows = with_blank_offset_columns(without_summarised_labels(data) if is_same else data)
        if not is_total:
            settings = gentle(settings, self._automatic_parameters(), data.n_rows)
        validation = replace(validation, refits=not is_total)
        model = fit_transformed(
            transform, rows, loss, settings, validation, self._threads, None, PLAIN
        )
        if validation.given is None:
            model = with_wider_intervals(model, earlier, rows)
            if is_same and not is_total and earlier.error_quantiles is None:  # It saw every fold.
                model = replace(model, error_quantiles=None, spread=None)
        if self.max_total_leaves is None:
            return model
        light = compressed(model, rows, settings, self.max_total_leaves, self._threads, None)
        return with_compression_error(light, model, rows)

    def _read(self, X: Any, schema: Schema) -> Table:
        table = encode(X, schema, type(self).__name__, threads=self._threads)
        has_own_blanks = schema.blanks.absent or schema.blanks.stand_ins
        # The bins of a sparse table take an absent cell for 0, which a converted model may not.
        return Table(schema, table.dense()) if table.is_sparse and has_own_blanks else table


def _as_first_derived(data: TrainingSet, first: TrainingSet) -> TrainingSet:
    """A feature that was learned from these very rows is out of fold again, or it would leak."""
    schema, values = data.table.schema, np.array(data.table.dense(), order="F")
    if first.n_rows == data.n_rows:
        places = {name: index for index, name in enumerate(first.table.schema.names)}
        for index, name in enumerate(schema.names):
            if schema.feature_at(index) is not None and name in places:
                values[:, index] = first.table.values[:, places[name]]
    return replace(data, table=Table(schema, values))
