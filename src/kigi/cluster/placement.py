"""Where a table's partitions are, and which worker is to hold which rows."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from distributed import Future, futures_of
from scipy import sparse

from kigi.arrays import Array
from kigi.cluster.monitor import Monitor
from kigi.errors import InputError, InputTypeError
from kigi.learn.distributed.communicator import stacked
from kigi.learn.distributed.partitions import length_of
from kigi.table.inputs import is_dask
from kigi.table.limits import MAX_CLUSTER_ROWS

_UNEVENNESS = 1.05  # Past this many times an even share, moving rows is quicker than waiting.
_CELLS_PER_ROW = 10


class Delayeds(NamedTuple):
    """A column or table whose partitions are `dask.delayed` objects of any library."""

    partitions: list[Any]


def in_row_blocks(collection: Any, role: str = "X") -> Any:
    """A Dask frame as it is, or an array with whole rows in each chunk."""
    if not hasattr(collection, "ndim") or not hasattr(type(collection), "to_delayed"):
        raise InputTypeError("table.not_a_table", kind=type(collection).__name__)
    if role == "X" and collection.ndim != 2:
        raise InputError("table.not_two_dimensional", shape=(None,) * collection.ndim)
    is_matrix = _is_array(collection) and collection.ndim == 2
    return collection.rechunk({1: -1}) if is_matrix else collection


def _is_array(collection: Any) -> bool:
    return hasattr(type(collection), "rechunk")


class Sealed:
    """Keeps Dask from taking a value apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


class RowSlice(NamedTuple):
    """Some rows of the partition at `position` in a worker's list."""

    position: int
    start: int
    stop: int


@dataclass
class Shard:
    """One worker's rows of X and of the columns beside it."""

    lengths: Array  # Of all of X's partitions.
    own: list[int]
    slices: dict[str, list[RowSlice]]
    constants: dict[str, Any]
    no_rows: Any  # X without rows, for a worker that has none.

    def opened(self, partitions: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The parts of X, and each other argument in one piece."""
        parts = {
            role: [_rows(partitions[position], *span) for position, *span in slices]
            for role, slices in self.slices.items()
        }
        tables = parts.pop("X")
        for role, columns in parts.items():
            for table, column in zip(tables, columns, strict=False):
                _check_order(table, column, role)
        joined = {role: _joined(own) for role, own in parts.items()}
        return tables or [self.no_rows], joined | self.constants


class Placement:
    """X and the columns beside it, computed on the cluster. Rows match by position."""

    def __init__(self, monitor: Monitor, inputs: dict[str, Any]) -> None:
        self._constants = {
            role: value for role, value in inputs.items() if value is None or np.isscalar(value)
        }
        inputs = {role: value for role, value in inputs.items() if role not in self._constants}
        self._parts = {role: [value] for role, value in inputs.items()} | _computed(monitor, inputs)
        self._bounds = {}
        for role, parts in self._parts.items():
            if isinstance(parts[0], Future):
                is_first = [index == 0 for index in range(len(parts))]
                sizes = monitor.results(monitor.client.map(_size, parts, is_first, pure=False))
            else:
                sizes = [_size(parts[0], True)]
            self._bounds[role] = np.cumsum([0, *(size.rows for size in sizes)])
            if role == "X":
                self._no_rows = sizes[0].no_rows
                self.cells = sum(size.cells for size in sizes)
        self.lengths = np.diff(self._bounds["X"])
        self._check_lengths()
        futures = [part for part in self._parts["X"] if isinstance(part, Future)]
        holders = monitor.who_has(futures) if futures else {}
        self._holders = [holders[part.key] for part in futures] or [[]]

    def owners(self, workers: Sequence[str]) -> Array:
        """Each partition's place in `workers`: where it lies, unless that is a hold-up."""
        position = {address: index for index, address in enumerate(workers)}
        loads, owners = np.zeros(len(workers)), np.full(len(self.lengths), -1)
        fair = _UNEVENNESS * self.lengths.sum() / len(workers)
        order = np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]
        for index in order:
            near = [position[address] for address in self._holders[index] if address in position]
            owner = min(near, key=loads.__getitem__, default=None)
            if owner is not None and loads[owner] + self.lengths[index] <= fair:
                owners[index] = owner
                loads[owner] += self.lengths[index]
        for index in order[owners[order] < 0]:
            idlest = np.flatnonzero(loads == loads.min()).tolist()
            owners[index] = max(idlest, key=lambda i: workers[i] in self._holders[index])
            loads[owners[index]] += self.lengths[index]
        return owners

    def rows_on(self, worker: str) -> int:
        return int(self.lengths[[worker in holders for holders in self._holders]].sum())

    def shard(self, own: Any, partitions: list[Any]) -> Shard:
        """What a worker with these partitions of X holds. All that it needs joins `partitions`."""
        spans = [self._bounds["X"][index : index + 2] for index in own]
        slices = {
            role: [one for span in spans for one in self._slices(role, span, partitions)]
            for role in self._parts
        }
        return Shard(self.lengths, list(own), slices, self._constants, self._no_rows)

    def _slices(self, role: str, span: Array, partitions: list[Any]) -> list[RowSlice]:
        (start, stop), bounds, slices = span, self._bounds[role], []
        for index in range(bounds.searchsorted(start, "right") - 1, bounds.searchsorted(stop)):
            part, (first, last) = self._parts[role][index], bounds[index : index + 2]
            low, high = int(max(start, first) - first), int(min(stop, last) - first)
            if not isinstance(part, Future):  # Send the client's own rows only where they belong.
                part, low, high = Sealed(_rows(part, low, high)), 0, high - low
            if high > low:
                slices.append(RowSlice(len(partitions), low, high))
                partitions.append(part)
        return slices

    def _check_lengths(self) -> None:
        total = int(self.lengths.sum())
        if not total:
            raise InputError("table.no_rows")
        if total > MAX_CLUSTER_ROWS:
            raise InputError("cluster.too_many_rows", found=total, limit=MAX_CLUSTER_ROWS)
        for role, bounds in self._bounds.items():
            if bounds[-1] != total:
                raise InputError("table.lengths", role=role, found=int(bounds[-1]), expected=total)


def _computed(monitor: Monitor, inputs: dict[str, Any]) -> dict[str, list[Future]]:
    """Computed together, so that a shuffle upstream leaves them all in the same order."""
    client = monitor.client
    lazy = {role: in_row_blocks(value, role) for role, value in inputs.items() if is_dask(value)}
    futures = {}
    arrays = [role for role, value in lazy.items() if _is_array(value)]
    for roles in filter(None, (arrays, [role for role in lazy if role not in arrays])):
        for role, held in zip(roles, client.persist([lazy[role] for role in roles]), strict=True):
            futures[role] = sorted(futures_of(held), key=lambda future: future.key[1])
    delayeds = {role: own.partitions for role, own in inputs.items() if isinstance(own, Delayeds)}
    computed = iter(client.compute([part for parts in delayeds.values() for part in parts]))
    return futures | {role: [next(computed) for _ in parts] for role, parts in delayeds.items()}


class _PartitionSize(NamedTuple):
    rows: int
    cells: int  # Those that are stored, with an allowance for what a fit keeps of each row.
    no_rows: Any  # Only the first partition sends its columns.


def _size(part: Any, is_first: bool) -> _PartitionSize:
    rows, none = length_of(part), copy.deepcopy(_rows(part, 0, 0)) if is_first else None
    cells = part.nnz if sparse.issparse(part) else math.prod(getattr(part, "shape", [rows]))
    return _PartitionSize(rows, max(cells, _CELLS_PER_ROW * rows), none)


def _rows(part: Any, start: int, stop: int) -> Any:
    part = part.value if isinstance(part, Sealed) else part
    if stop - start == length_of(part):
        return part
    part = part.tocsr() if hasattr(part, "tocsr") else part
    return getattr(part, "iloc", part)[start:stop]


def _joined(parts: list[Any]) -> Any:
    if not parts:
        return np.empty(0)
    if isinstance(parts[0], list | tuple):
        return [value for part in parts for value in part]
    if isinstance(parts[0], np.ndarray):
        return stacked(parts)
    return nw.get_native_namespace(nw.from_native(parts[0], allow_series=True)).concat(parts)


def _check_order(table: Any, column: Any, role: str) -> None:
    """Two shuffles of one frame seldom agree, and matching by position would then be nonsense."""
    if not hasattr(table, "iloc") or not hasattr(column, "iloc") or len(table) != len(column):
        return
    ours, theirs = table.index, column.index
    if not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all():
        raise InputError("cluster.reordered", role=role)
