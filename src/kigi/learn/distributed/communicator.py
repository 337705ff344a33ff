"""The processes that share one table's rows. On one machine that is `LOCAL`.

Every worker runs the same fit on its own rows, and asks its communicator (`comm`, as in MPI) for
whatever depends on all of them. So workers must make the same calls in the same order, and may
branch only on results that they all have. No result depends on how the rows are shared out.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from kigi.arrays import Array, frozen
from kigi.errors import numbering_rows
from kigi.kernels.runtime.exact_sum import CELLS, add_exactly, total_of
from kigi.kernels.runtime.hashing import mark_sample

Result = TypeVar("Result")

SAMPLE_ROWS = 150_000  # What needs rows in one place makes do with about this many.


class Connection:
    """One worker's connection to the others. This one has none; `kigi.cluster` supplies Dask's."""

    rank, size = 0, 1

    def exchange(self, value: Any, merge: Callable[[Any, Any], Any], finish: Callable) -> Any:
        """Merge the workers' values. Rank 0 finishes that, and all get the result."""
        return finish(value)

    def check_cancelled(self) -> None:
        """Raise if the job has been called off. Call it now and then during long work alone."""

    def set_digest(self, digest: int) -> None:
        """Say which rows these are. What was kept from any others is forgotten."""

    def restore(self) -> Any:
        """The next thing that was kept before a worker was lost, or None if there is no more."""

    def checkpoint(self, work: list[Any]) -> None:
        """Put finished things where they outlive any worker: all of them or none."""


@dataclass(frozen=True, eq=False)
class Communicator:
    connection: Connection = field(default_factory=Connection)
    # The whole table in order, as runs of rows: how long each is, and whether this worker has it.
    lengths: Array = field(default_factory=partial(np.empty, 0, np.int64))
    is_own: Array = field(default_factory=partial(np.empty, 0, bool))
    parent: "Communicator | None" = None  # The one that `subset` made this one from.

    @property
    def is_local(self) -> bool:
        return type(self.connection) is Connection

    def total_rows(self, own_rows: int) -> int:
        """The rows of the whole table, given how many of them this worker has."""
        return own_rows if self.is_local else int(self.lengths.sum())

    def runs(self) -> tuple[Array, Array]:
        """Where this worker's runs start among its rows, and what to add for the whole table's."""
        if not self.is_own.any():
            return np.zeros(1, np.int64), np.zeros(1, np.int64)
        own = self.lengths * self.is_own
        return (np.cumsum(own) - own)[self.is_own], np.cumsum(self.lengths - own)[self.is_own]

    def global_rows(self, rows: Array) -> Array:
        """The numbers in the whole table of some of this worker's rows."""
        starts, shifts = self.runs()
        return rows + shifts[np.searchsorted(starts, rows, "right") - 1]

    def subset(self, kept: Array) -> "Communicator":
        """The communicator of the table left when each worker keeps the rows of its mask."""
        if self.is_local:
            return self
        lengths = np.zeros_like(self.lengths)
        lengths[self.is_own] = [part.sum() for part in np.split(kept, self.runs()[0][1:])]
        return replace(self, lengths=self.allreduce(np.add, lengths), parent=self)

    def numbering_errors(self) -> AbstractContextManager[None]:
        """Make an error about one of this worker's rows name it as the whole table does."""
        return numbering_rows(lambda row: self.global_rows(np.array([row]))[0])

    def allreduce(self, merge: Callable[[Any, Any], Any], value: Any) -> Any:
        """The workers' values, merged two at a time. Add floats with `sums` instead.

        Arrays for a ufunc must be of one shape and type, and the result must not be written to.
        """
        return self.connection.exchange(value, merge, lambda merged: merged)

    def on_root(self, function: Callable[[list[Any]], Result], part: Any) -> Result:
        """`function` of the list of every worker's part. Rank 0 works it out for all."""
        return self.connection.exchange([part], add, function)

    def own_jobs(self, total: int) -> range:
        """This worker's share of some jobs."""
        rank, size = self.connection.rank, self.connection.size
        return range(total * rank // size, total * (rank + 1) // size)

    def count(self, own: int | np.integer) -> int:
        return int(self.allreduce(add, int(own)))

    def max(self, values: Array) -> float:
        return float(self.allreduce(max, values.max() if len(values) else -np.inf))

    def min(self, values: Array) -> float:
        return float(self.allreduce(min, values.min() if len(values) else np.inf))

    def sums(self, *arrays: Array) -> list[float]:
        """Each array's sum over all workers."""
        cells = np.zeros((len(arrays), CELLS), np.int64)
        for values, own in zip(arrays, cells, strict=True):
            add_exactly(frozen(np.ascontiguousarray(values, np.float64)), own)
        return [total_of(own) for own in self.allreduce(np.add, cells)]

    def mean(self, values: Array, weights: Array | None = None) -> float:
        return self.means(values[np.newaxis], weights)[0]

    def means(self, values: Array, weights: Array | None = None) -> list[float]:
        """The mean of each row of a matrix, whose columns are this worker's rows."""
        if weights is None:
            *totals, weight = self.sums(*values, np.array([values.shape[1]]))
        else:
            *totals, weight = self.sums(*(values * weights), weights)
        return [total / weight for total in totals]

    def class_totals(self, codes: Array, weights: Array | None, n_classes: int) -> Array:
        """The rows or the weight of each class."""
        counts = np.bincount(codes, minlength=n_classes)
        if weights is None:
            return self.allreduce(np.add, counts)
        ordered = weights[np.argsort(codes.astype(np.int16), kind="stable")]
        return np.array(self.sums(*np.split(ordered, np.cumsum(counts)[:-1])))

    def sample(self, own_rows: int, most: int = SAMPLE_ROWS) -> Array | slice:
        """This worker's part of a sample of about `most` rows. Only their numbers decide."""
        share = most / max(1, self.total_rows(own_rows))
        return slice(None) if share >= 1 else np.flatnonzero(self.sample_mask(own_rows, share))

    def sample_mask(self, own_rows: int, share: float) -> Array:
        """A mask of about `share` of the rows."""
        chosen, (starts, shifts) = np.empty(own_rows, bool), self.runs()
        for part, first in zip(np.split(chosen, starts[1:]), starts + shifts, strict=True):
            mark_sample(0, int(first), float(share), part)
        return chosen

    def on_rows(self, function: Callable[..., Result], rows: Array | slice, *arrays: Any) -> Result:
        """`function` of some rows of each array or None, brought to one worker in table order."""
        chosen = [None if array is None else array[rows] for array in arrays]
        if self.is_local:
            return function(*chosen)
        own = np.arange(arrays[0].shape[0])[rows] if isinstance(rows, slice) else rows

        def of_parts(parts: list[list[Any]]) -> Result:
            numbers, *joined = map(stacked, zip(*parts, strict=True))
            order = np.argsort(numbers, kind="stable")
            return function(*(None if array is None else array[order] for array in joined))

        return self.on_root(of_parts, [self.global_rows(own), *chosen])


def stacked(parts: Any) -> Any:
    """Arrays one below another. Those without rows have no say in the type."""
    if parts[0] is None:
        return None
    parts = [part for part in parts if part.shape[0]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(list(map(sparse.csr_array, parts)), "csr")
    return np.concatenate(parts)


LOCAL = Communicator()
