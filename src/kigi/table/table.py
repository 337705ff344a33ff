"""The encoded table that every learner and every reader of a model works on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array, frozen
from kigi.table.schema import Schema

DENSE_CELLS_AT_ONCE = 1 << 21
_OFTEN, _ROWS_SAMPLED = 0.05, 1000


class Matrix(NamedTuple):
    """Dense values as kernels take them: `cells[row * row_step + column * column_step]`.

    Row-major and column-major arrays are then one Numba type, and neither is copied.
    """

    cells: Array
    row_step: int
    column_step: int

    def from_row(self, row: int) -> "Matrix":
        return Matrix(self.cells[row * self.row_step :], self.row_step, self.column_step)


def matrix_of(values: Array) -> Matrix:
    n_rows, n_columns = values.shape
    if values.flags.c_contiguous:
        return Matrix(frozen(values.reshape(-1)), n_columns, 1)
    return Matrix(frozen(values.ravel("F")), 1, n_rows)


def survey_step(n_rows: int) -> int:
    """Blanks are counted in every so many rows."""
    return n_rows // _ROWS_SAMPLED | 1


@dataclass(frozen=True, eq=False)
class Table:
    """Rows × columns of float32 or float64, encoded as `Column` describes.

    `values` is a contiguous array, or a SciPy CSR array with sorted indices and no repeats.
    It may be the caller's own data, so it is never written to.
    """

    schema: Schema
    values: Any

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def take(self, rows: Array | slice) -> "Table":
        return Table(self.schema, self.values[rows])

    def dense(self) -> Array:
        return self.schema.blanks.dense(self.values) if self.is_sparse else self.values

    def cell(self, row: int, column: int) -> np.floating:
        if self.is_sparse and self.schema.blanks.absent:
            return self.schema.blanks.dense(self.values[[row]][:, [column]])[0, 0]
        return self.values[row, column]

    def dense_parts(self) -> Iterator[tuple[int, Array]]:
        """The first row and the values of each part. A sparse table is unpacked bit by bit."""
        if not self.is_sparse:
            yield 0, self.values
            return
        step = max(1, DENSE_CELLS_AT_ONCE // len(self.schema))
        for start in range(0, self.n_rows, step):
            yield start, self.take(slice(start, start + step)).dense()

    def noting_blanks(self, step: int | None = None) -> "Table":
        """The same values, under a schema that knows which columns are often blank."""
        some = self.values[:: step or survey_step(self.n_rows)]
        if self.is_sparse:
            blanks = np.bincount(some.indices[np.isnan(some.data)])
        else:
            blanks = np.count_nonzero(np.isnan(some), axis=0)
        often = tuple(np.flatnonzero(blanks >= _OFTEN * some.shape[0]).tolist())
        return Table(replace(self.schema, often_blank=often), self.values)

    def without_unused_labels(self, allreduce: Callable[[Array], Array] = np.asarray) -> "Table":
        """The table as it would have been read from these rows alone.

        `allreduce` adds in the counts of each label in rows that are kept elsewhere.
        """
        if not any(column.is_category for column in self.schema.columns):
            return self.noting_blanks()
        columns, values = list(self.schema.columns), self.dense().copy("F")
        for index, column in enumerate(columns):
            if column.is_category:
                known = ~np.isnan(values[:, index])
                codes = values[known, index].astype(np.intp)
                is_used = allreduce(np.bincount(codes, minlength=len(column.labels))) > 0
                values[known, index] = (np.cumsum(is_used) - 1)[codes]
                labels = tuple(column.labels[code] for code in np.flatnonzero(is_used))
                columns[index] = replace(column, labels=labels)
        return Table(replace(self.schema, columns=tuple(columns)), values).noting_blanks()
