"""The rows that a tree grows on. No split can part identical ones, so many such stand as one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.exact.cross_fit import FOLDS, CrossFitting
from kigi.kernels.exact.merging import merge_rows
from kigi.kernels.exact.presort import presort
from kigi.kernels.exact.sweep import Targets
from kigi.learn.folds import deal_folds
from kigi.learn.targets import targets_of
from kigi.learn.training import TrainingSet
from kigi.model.model import Criterion
from kigi.table.table import Table, matrix_of

MAX_SPARSE_CELLS = 500_000_000  # Every cell is sorted, stored or not.
_LEAST_ROWS_TO_MERGE = 4096
MANY_LABELS = 15  # Up to here, splits are rpart's and J48's. A column with more is cross-fitted.


@dataclass(frozen=True, eq=False)
class DistinctRows:
    table: Table
    targets: Targets
    n_outputs: int
    sizes: Array  # How many training rows each stands for. Empty unless they were merged.
    cross_fitting: CrossFitting
    merged_into: Array | None = None  # By training row.

    def sorted_cells(self, threads: int) -> Array:
        table = self.table
        return presort(lambda rows: table.take(rows).dense(), table.values.shape, threads)

    def repeated(self, times: int) -> "DistinctRows":
        """The rows over again for each of several trees, numbered on. `table` stays as it is."""
        targets, merged_into = self.targets, self.merged_into
        quantity, class_of = np.tile(targets.quantity, times), np.tile(targets.class_of, times)
        if merged_into is not None:
            merged_into = np.add.outer(np.arange(times) * self.table.n_rows, merged_into).ravel()
        targets = targets._replace(quantity=quantity, class_of=class_of)
        cross_fitting = self.cross_fitting._replace(fold=np.tile(self.cross_fitting.fold, times))
        return replace(self, targets=targets, cross_fitting=cross_fitting, merged_into=merged_into)

    def among(self, chosen: Array, weights: Array | None) -> tuple["DistinctRows", Array]:
        """The rows if only `chosen` training rows count, at `weights`, and a mask of those left."""
        n_rows = len(self.targets.quantity)
        if self.merged_into is None:
            targets = self.targets if weights is None else self.targets._replace(weight=weights)
            is_left = np.zeros(n_rows, bool)
            is_left[chosen] = True
            return replace(self, targets=targets), is_left
        into = self.merged_into[chosen]
        sizes = np.bincount(into, minlength=n_rows).astype(np.int32)
        weight = sizes * 1.0 if weights is None else np.bincount(into, weights[chosen], n_rows)
        return replace(self, targets=self.targets._replace(weight=weight), sizes=sizes), sizes > 0


def rows_of(data: TrainingSet, criterion: Criterion) -> DistinctRows:
    """Rows are merged where that at least halves them, unless they must stay in their folds."""
    n_cells = data.n_rows * len(data.table.schema)
    if data.table.is_sparse and n_cells > MAX_SPARSE_CELLS:
        raise InputError("model.sparse_too_large", cells=n_cells, limit=MAX_SPARSE_CELLS)
    targets, n_outputs = (
        targets_of(data, criterion),
        1 if data.classes is None else len(data.classes),
    )
    rows = DistinctRows(data.table, targets, n_outputs, np.empty(0, np.int32), _cross_fitting(data))
    may_merge = not len(rows.cross_fitting.fold) and _has_many_repeats(data)
    merged = may_merge and _merged(data, data.n_rows // 2)
    if not merged:
        return rows
    distinct, merged_into = merged
    quantity = distinct[:, -1].copy()
    class_of = targets.class_of if data.classes is None else quantity.astype(np.int32)
    table = Table(data.table.schema, np.asfortranarray(distinct[:, :-1]))
    targets = targets._replace(quantity=quantity, class_of=class_of)
    rows = replace(rows, table=table, targets=targets, merged_into=merged_into)
    return rows.among(np.arange(data.n_rows), data.weights)[0]


def _cross_fitting(data: TrainingSet) -> CrossFitting:
    """A label that only names a group, or the copies of a row, lies in one fold and fails."""
    columns = data.table.schema.unseen_codes > MANY_LABELS
    fold = deal_folds(data, FOLDS, seed=0) if columns.any() else np.empty(0)
    return CrossFitting(columns, fold.astype(np.uint8))


def _has_many_repeats(data: TrainingSet) -> bool:
    """If every row stood twice, about 32 of 8√n would repeat."""
    if data.n_rows < _LEAST_ROWS_TO_MERGE:
        return False
    sample = data.take(np.arange(0, data.n_rows, math.isqrt(data.n_rows) // 8))
    return _merged(sample, sample.n_rows - 16) is not None


def _merged(data: TrainingSet, most: int) -> tuple[Array, Array] | None:
    """The distinct rows with their targets, and which of them each row is; None past `most`."""
    distinct, count = np.empty((most + 1, len(data.table.schema) + 1)), 0
    slots, merged_into = (
        np.full(2 << most.bit_length(), -1, np.int32),
        np.empty(data.n_rows, np.intp),
    )
    for first, values in data.table.dense_parts():
        target = data.target[first : first + len(values)].astype(np.float64)
        count = merge_rows(*matrix_of(values), target, slots, distinct, count, merged_into[first:])
        if count > most:
            return None
    return distinct[:count], merged_into
