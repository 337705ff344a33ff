"""The rows that a tree grows on. No split can part identical ones, so many such stand as one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.kernels.exact.cross_fit import FOLDS, CrossFitting
from kigi.kernels.exact.gains import Targets
from kigi.kernels.exact.presort import presort
from kigi.learn.duplicates import distinct_hashes, row_hashes
from kigi.learn.folds import deal_folds
from kigi.learn.targets import targets_of
from kigi.learn.training import TrainingSet, target_scales
from kigi.model.model import Criterion
from kigi.table.table import Table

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
        quantities = np.tile(targets.quantities, (times, 1))
        targets = targets._replace(quantity=quantity, class_of=class_of, quantities=quantities)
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


def rows_of(data: TrainingSet, criterion: Criterion, scale_targets: bool = False) -> DistinctRows:
    """Rows are merged where that at least halves them, unless they must stay in their folds."""
    n_cells = data.n_rows * len(data.table.schema)
    if data.table.is_sparse and n_cells > MAX_SPARSE_CELLS:
        raise InputError("model.sparse_too_large", cells=n_cells, limit=MAX_SPARSE_CELLS)
    scales = target_scales(data) if scale_targets and data.target_names else None
    targets = targets_of(data, criterion, scales)
    n_outputs = (len(data.target_names) or 1) if data.classes is None else len(data.classes)
    rows = DistinctRows(data.table, targets, n_outputs, np.empty(0, np.int32), _cross_fitting(data))
    if len(rows.cross_fitting.fold) or not _has_many_repeats(data):
        return rows
    first, merged_into = _distinct_rows(data)
    if len(first) > data.n_rows // 2:
        return rows
    table = Table(data.table.schema, np.asfortranarray(data.table.take(first).dense(), np.float64))
    targets = targets_of(replace(data, target=data.target[first]), criterion, scales)
    targets = targets._replace(x_log_x=rows.targets.x_log_x)  # Counts still go up to all the rows.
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
    return len(_distinct_rows(sample)[0]) <= sample.n_rows - 16


def _distinct_rows(data: TrainingSet) -> tuple[Array, Array]:
    """The first of each set of rows that are identical, target and all, and each row's set."""
    target = np.column_stack([data.target]).astype(np.float64)
    return distinct_hashes(row_hashes(data.table.values, target))
