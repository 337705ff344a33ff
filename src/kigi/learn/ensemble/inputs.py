"""What members are trained on: the table's bins and linear starts, with or without pairs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.learn.boosting.binning import BinnedData, bin_tables, choose_bins
from kigi.learn.boosting.losses import Loss
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.plan import AutomaticParameters, Member, Plan
from kigi.learn.features.pairs import correlated_sums, useful_pairs, with_pairs
from kigi.learn.linear.curves import CurvedStarts
from kigi.learn.linear.start import LinearStarts
from kigi.learn.training import TrainingSet
from kigi.learn.vector.starts import starts_for

# The values in a column that is paired. Trees need no help with fewer.
_FEWEST_VALUES, _FEWEST_FOR_CURVES = 4, 8
_MOST_SUMS, _SUMS_FOR_TREES = 128, 32
_MOST_CELLS_OF_SUMS = 4_000_000
_ROWS_FOR_PAIRS = 2000


class Inputs:
    """`given` is an `eval_set`, and `ignored` a mask of columns that no member may read."""

    def __init__(
        self, data: TrainingSet, given: TrainingSet | None, loss: Loss, plan: Plan,
        settings: BoostSettings, automatic: AutomaticParameters, ignored: Array | None,
        threads: int,
    ) -> None:  # fmt: skip
        self.earlier = settings.earlier
        self.data, self.given, self.loss, self._ignored = data, given, loss, ignored
        self._bin = partial(_binned, plan.smallest_leaf, ignored)
        self._max_bins = settings.max_bins
        self._allowed = settings.interactions.allowed if settings.interactions else list
        self.binned = self._bin(settings.max_bins, data, given, threads)
        self.starts: LinearStarts | None = None
        self.curved_starts: LinearStarts | None = None
        self.sums: list[Pair] = []
        members, mapper = plan.members, self.binned.mapper
        if any(member.linear for member in members):
            columns = np.unique(mapper.column_of)
            lines = partial(
                LinearStarts.of, columns=columns, mode=automatic.linear, monotone=settings.monotone
            )
            self.starts = starts_for(lines, data, given, loss)
        self._sources = self._paired_columns(settings.monotone, _FEWEST_VALUES)
        smooth = self._paired_columns(settings.monotone, _FEWEST_FOR_CURVES)
        wants_curves = any(member.is_curved for member in members)
        wants_sums = wants_curves or any(member.pairs == "correlated" for member in members)
        if wants_sums and len(smooth) > 1:
            most = min(_MOST_SUMS, _MOST_CELLS_OF_SUMS // data.total_rows)
            choose = partial(correlated_sums, sources=smooth, most=most)
            self.sums = self._allowed(data.on_sample(choose, _ROWS_FOR_PAIRS))
        if wants_curves and self.sums and self.starts is not None and len(self.starts.terms):
            straight = np.unique(self.starts.terms.term.features)
            curved = np.append(smooth, len(data.table.schema) + np.arange(len(self.sums)))
            curves = partial(
                CurvedStarts, straight=straight, curved=curved, monotone=settings.monotone
            )
            self.curved_starts = starts_for(curves, *self._with(self.sums), loss)

    def pairs_for(self, member: Member, training: Array | slice) -> list[Pair]:
        """Any that are chosen by the target are chosen on the member's own training rows."""
        if member.pairs == "correlated":
            return self.sums[:_SUMS_FOR_TREES]
        if member.pairs == "none" or len(self._sources) < 2:
            return []
        data, is_training = self.data, np.zeros(self.data.n_rows, bool)
        is_training[training] = True
        drawn = data.comm.sample_mask(data.n_rows, _ROWS_FOR_PAIRS / data.count(is_training))
        rows = np.flatnonzero(is_training & drawn)
        choose = partial(
            useful_pairs, sources=self._sources, ignored=self._ignored, loss=self.loss,
            seed=member.settings.seed,
        )  # fmt: skip
        return self._allowed(data.on_rows(choose, rows))

    def binned_with(self, pairs: Sequence[Pair], max_bins: int, threads: int) -> BinnedData:
        if not pairs and max_bins == self._max_bins:
            return self.binned
        return self._bin(max_bins, *self._with(pairs), threads)

    def _with(self, pairs: Sequence[Pair]) -> tuple[TrainingSet, TrainingSet | None]:
        return with_pairs(self.data, pairs), self.given and with_pairs(self.given, pairs)

    def _paired_columns(self, monotone: Array | None, fewest_values: int) -> Array:
        """A pair could go against the direction of a constrained column."""
        mapper, schema = self.binned.mapper, self.data.table.schema.inputs
        if self.data.table.is_sparse:
            return np.empty(0, np.intp)
        varied = np.unique(mapper.column_of[mapper.edge_spans[:, 1] >= fewest_values - 1])
        varied = varied[varied < len(schema)]
        is_number = np.array([schema.columns[own].kind == "number" for own in varied], bool)
        return varied[is_number if monotone is None else is_number & (monotone[varied] == 0)]


def _binned(
    min_rows: int, ignored: Array | None, max_bins: int, data: TrainingSet,
    given: TrainingSet | None, threads: int,
) -> BinnedData:  # fmt: skip
    """The training rows and then any `given` ones."""
    mapper = choose_bins(data.table, max_bins, min_rows, threads, data.comm, ignored)
    parts = [part for part in (data, given) if part]
    bins = bin_tables(mapper, [part.table for part in parts], threads)

    def joined(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        if len(arrays) > 1 and all(own is not None for own in arrays):
            return np.concatenate(arrays)
        return arrays[0] if len(arrays) == 1 else None

    if any(part.weights is not None for part in parts):
        parts = [
            replace(own, weights=np.ones(own.n_rows)) if own.weights is None else own
            for own in parts
        ]
    target, weights, offsets, groups = map(joined, ("target", "weights", "offsets", "groups"))
    return BinnedData(mapper, bins, target, weights, data.comm, offsets, groups)
