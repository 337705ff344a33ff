"""What every supervised learner is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.learn.class_rows import with_class_rows
from kigi.learn.distributed.communicator import LOCAL, Communicator
from kigi.model.forest import Forest
from kigi.model.model import Criterion, Curve, Model
from kigi.model.sparse_forest import SparseForest
from kigi.model.tree import Tree
from kigi.table.schema import Schema
from kigi.table.table import Table, survey_step


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows, all of positive weight. The arrays are contiguous and our own."""

    table: Table
    target: Array  # Float64 quantities, rows × `target_names`, or int32 positions in `classes`.
    weights: Array | None = None  # None means that each is 1.
    classes: Array | None = None
    groups: Array | None = None
    target_name: str | None = None
    kept: Array | None = None  # If rows were left out, a mask of the caller's.
    comm: Communicator = LOCAL  # On a cluster, these rows are only one worker's.
    # If screening found any: the few rows whose targets dwarf the rest, but that a column explains.
    is_extreme: Array | None = None
    target_names: tuple[str, ...] = ()  # If there are several targets. `target_name` is then None.
    offsets: Array | None = None  # Rows × outputs, which boosting adds to the raw scores.

    @property
    def total_rows(self) -> int:
        """All workers' rows. Whatever a fit decides from the size must come from this."""
        return self.comm.total_rows(self.n_rows)

    @property
    def n_rows(self) -> int:
        return len(self.target)

    def by_target(self) -> Iterator["TrainingSet"]:
        """The same rows with one target at a time."""
        if not self.target_names:
            yield self
        for name, own in zip(self.target_names, self.target.T, strict=False):
            yield replace(self, target=own.copy(), target_name=name, target_names=())

    def count(self, mask: Array) -> int:
        """All workers' rows of a mask."""
        return self.comm.count(np.count_nonzero(mask))

    def class_counts(self, rows: Array | slice = slice(None)) -> Array:
        """All workers' rows of each class, among `rows`."""
        assert self.classes is not None
        return self.comm.class_totals(self.target[rows], None, len(self.classes))

    def label_counts(self, column: int) -> Array:
        """All workers' rows of each of a column's categories."""
        cells, labels = self.table.values[:, column], self.table.schema.columns[column].labels
        own = np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=len(labels))
        return self.comm.allreduce(np.add, own)

    def on_rows(self, function: Callable[..., Any], rows: Array | slice, *more: Any) -> Any:
        """`function` of all workers' `rows` as one local set, and of those rows of `more`."""

        def call(values: Any, target: Array, weights: Any, offsets: Any, *more: Any) -> Any:
            table, names = Table(self.table.schema, values), self.target_names
            some = TrainingSet(table, target, weights, self.classes, target_names=names)
            return function(replace(some, offsets=offsets), *more)

        own = self.table.values, self.target, self.weights, self.offsets
        return self.comm.on_rows(call, rows, *own, *more)

    def on_sample(self, function: Callable[..., Any], most: int, *more: Any) -> Any:
        return self.on_rows(function, self.comm.sample(self.n_rows, most), *more)

    def gathered(self) -> "TrainingSet":
        """All workers' rows, for every worker."""
        if self.comm.is_local:
            return self
        whole, groups = self.on_rows(lambda *both: both, slice(None), self.groups)
        kept = self.kept
        if self.comm.parent is not None:
            kept = self.comm.parent.on_rows(np.asarray, slice(None), kept)
        name = self.comm.on_root(lambda names: names[0], self.target_name)
        return replace(whole, groups=groups, target_name=name, kept=kept)

    def keeping(self, is_kept: Array) -> "TrainingSet":
        """The rows of a mask, which remember where they stood. All workers call this."""
        kept = self._among_callers(is_kept)
        comm = self._callers_comm.subset(kept)
        return replace(self.take(np.flatnonzero(is_kept)), kept=kept, comm=comm)

    def without_unused_labels(self) -> "TrainingSet":
        """Under the schema that these rows alone would have given."""
        table = self.table.without_unused_labels(partial(self.comm.allreduce, np.add))
        return replace(self, table=with_shared_blanks(table, self.comm))

    def caller_rows(self, mask: Array) -> list[int]:
        """Where all workers' rows of a mask stand in the table that the caller gave."""
        own = self._callers_comm.global_rows(np.flatnonzero(self._among_callers(mask)))
        return sorted(self.comm.allreduce(add, own.tolist()))

    @property
    def _callers_comm(self) -> Communicator:
        return self.comm.parent or self.comm

    def _among_callers(self, mask: Array) -> Array:
        if self.kept is None:
            return mask
        whole = self.kept.copy()
        whole[self.kept] = mask
        return whole

    def take(self, rows: Array) -> "TrainingSet":
        return replace(
            self,
            table=self.table.take(rows),
            target=self.target[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
            kept=None,
            is_extreme=None if self.is_extreme is None else self.is_extreme[rows],
        )


def target_scales(data: TrainingSet) -> Array:
    """The standard deviation of each of several targets in local rows, or 1 for a constant."""
    errors = data.target - np.average(data.target, axis=0, weights=data.weights)
    sizes = np.abs(errors).max(axis=0).clip(1e-300)  # Squares might underflow.
    scales = sizes * np.sqrt(np.average(np.square(errors / sizes), axis=0, weights=data.weights))
    return np.where(np.ptp(data.target, axis=0) > 0, scales, 1.0)


def with_shared_blanks(table: Table, comm: Communicator) -> Table:
    """Under a schema that knows which columns are often blank in all the workers' rows."""
    if comm.is_local:
        return table
    step = survey_step(comm.total_rows(table.n_rows))
    rows = np.flatnonzero(comm.global_rows(np.arange(table.n_rows)) % step == 0)

    def noted(values: Any) -> Schema:
        return Table(table.schema, values).noting_blanks(1).schema

    return Table(comm.on_rows(noted, rows, table.values), table.values)


def with_rows_counted(data: TrainingSet, trees: Sequence[Tree], threads: int) -> Forest:
    if data.classes is not None and data.weights is not None:
        trees = with_class_rows(trees, data.table, data.target, threads)
    return Forest.of(trees)


def model_of(
    data: TrainingSet, trees: Sequence[Tree], criterion: Criterion, curve: Curve | None = None,
    threads: int = 1,
) -> Model:  # fmt: skip
    """The model of trees whose leaves hold the answer itself: class shares, a mean or a median."""
    if not isinstance(trees, SparseForest):
        trees = with_rows_counted(data, trees, threads)
    return Model(
        schema=data.table.schema,
        base=np.zeros(Forest.of(trees).width[0]),
        trees=Forest.of(trees),
        criterion=criterion,
        classes=data.classes,
        target=data.target_name,
        targets=data.target_names,
        curve=curve,
        weighted=data.weights is not None,
    )
