"""A table's rows as arrays, sorted by series and then by time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError, RowError
from kigi.forecast.series.keys import read_keys
from kigi.forecast.series.known import KnownColumn, infer_known
from kigi.model.forecast import Key
from kigi.table.cells import Factors, cells_of
from kigi.table.columns import encode_cells
from kigi.table.dates.column import BLANK, TimeStyle, read_times
from kigi.table.encode import named_columns
from kigi.table.limits import MAX_TARGET
from kigi.table.schema import Column, is_blank


@dataclass(frozen=True)
class Roles:
    """The columns that a forecaster reads."""

    time: str
    target: str | None  # None counts every row.
    by: tuple[str, ...]
    known: tuple[KnownColumn, ...]
    counts: bool = False  # Whether any value of the target stands for 1.

    @property
    def names(self) -> list[str]:
        target = [] if self.target is None else [self.target]
        return [self.time, *target, *self.by, *(column.name for column in self.known)]

    @property
    def owners(self) -> Array:
        """The known column that each input comes from."""
        return np.arange(len(self.known)).repeat([column.width for column in self.known])


@dataclass(frozen=True, eq=False)
class Rows:
    series: Array
    times: Array
    values: Array  # NaN for a blank.
    known: Array  # Rows × inputs.
    sources: Array  # Where each stood in its table.

    def __len__(self) -> int:
        return len(self.series)

    def take(self, rows: Array) -> "Rows":
        if rows.dtype == bool and rows.all():
            return self
        return Rows(**{name: array[rows] for name, array in vars(self).items()})

    def joined(self, later: "Rows") -> "Rows":
        both = (np.concatenate([array, vars(later)[name]]) for name, array in vars(self).items())
        return Rows(*both).sorted()

    def sorted(self) -> "Rows":
        steps = np.diff(self.series)
        if ((steps > 0) | ((steps == 0) & (np.diff(self.times) >= 0))).all():
            return self
        return self.take(np.lexsort((self.times, self.series)))


def infer_roles(
    table: Any, time: str, target: str | None, by: Sequence[str], known: Sequence[str], counts: bool
) -> Roles:
    roles = Roles(time, target, tuple(by), (), counts)
    if not known:
        return roles
    rows = np.flatnonzero(~np.isnan(_values(table, roles)))
    if not len(rows):
        raise InputError("forecast.no_values", column=target)
    columns = zip(known, named_columns(table, known), strict=True)
    return replace(roles, known=tuple(infer_known(name, cells, rows) for name, cells in columns))


def read_rows(
    table: Any, roles: Roles, style: TimeStyle | None = None, is_future: bool = False
) -> tuple[Rows, list[Key], TimeStyle]:
    """The rows, their series and the way that they write times. `style` is the fitted table's."""
    names = [roles.time, *roles.by, *(column.name for column in roles.known)]
    time_column, *others = named_columns(table, names)
    times, own = _times(time_column, roles.time, style)
    values = np.full(len(times), np.nan) if is_future else _values(table, roles)
    if len(undated := np.flatnonzero((times == BLANK) & ~np.isnan(values))):
        raise RowError("forecast.blank_time", column=roles.time, row=undated[0])
    rows = np.flatnonzero(times != BLANK)
    keys, series = read_keys(others[: len(roles.by)], roles.by, rows)
    columns = zip(roles.known, others[len(roles.by) :], strict=True)
    known = np.hstack([np.empty((len(rows), 0)), *(c.encode(cells, rows) for c, cells in columns)])
    return Rows(series, times[rows], values[rows], known, rows).sorted(), keys, own


def _values(table: Any, roles: Roles) -> Array:
    name = roles.time if roles.target is None else roles.target
    cells = cells_of(named_columns(table, [name])[0], name)
    if roles.counts:
        if isinstance(cells, Factors):
            return np.array([np.nan if is_blank(v) else 1.0 for v in cells.distinct])[cells.codes]
        return np.where(np.isnan(cells.values), np.nan, 1.0)
    values = encode_cells(Column(name), cells).astype(np.float64)
    if len(huge := np.flatnonzero(np.abs(values) > MAX_TARGET)):
        place = {"column": name, "row": huge[0], "value": values[huge[0]]}
        raise RowError("table.infinite_target", limit=MAX_TARGET, **place)
    return values


def _times(column: Any, name: str, style: TimeStyle | None) -> tuple[Array, TimeStyle]:
    """Later rows are put on the fitted table's clock."""
    times, own = read_times(column, name)
    dated = times != BLANK
    if style is None or not dated.any():
        return times, own
    if style.kind == "count" and own.kind in ("year", "yyyymm", "yyyymmdd"):
        times[dated] = own.column(times[dated]).to_numpy()  # Step 2000 is no year.
    elif style.has_dates != own.has_dates:
        raise InputError("forecast.other_times", column=name, value=own.texts(times[dated][:1])[0])
    elif (style.zone is None) != (own.zone is None):
        times = times.copy()
        times[dated] = style.local_to_utc(own.utc_to_local(times[dated]))
    return times, own
