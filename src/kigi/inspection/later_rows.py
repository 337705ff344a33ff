"""Which columns tell the time, and folds in which the past predicts the future."""

import re
from typing import TYPE_CHECKING

import numpy as np

from kigi.arrays import Array
from kigi.model.model import Model

if TYPE_CHECKING:
    import polars as pl

_ORIGINS = (0.5, 0.75)  # Shares of the rows. Each fold is tested up to the next, or to the end.
_PERIODS = 12
_MOST_COLUMNS = 3
# New rows do not come in the order of these dates.
_NAMES_A_BIRTH = re.compile(r"birth|born|\bdob\b|生年|誕生", re.IGNORECASE)
_NAMES_A_TIME = re.compile(
    r"(?:^|[^a-z])(?:year|month|week|day|date|time|timestamp|period)$|(?:年度?|月|週|日|日付|日時)$",
    re.IGNORECASE,
)


def time_columns(model: Model, X: "pl.DataFrame") -> list[str]:
    """Those that the model reads: dates, and numbers such as 2024 that the file is sorted by."""
    columns, shares, names = model.schema.inputs.columns, model.importances(), []
    for index in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
        name, kind = columns[index].name, columns[index].kind
        values = X.get_column(name).alias("").drop_nulls()
        if kind == "number" and values.dtype.is_numeric() and _NAMES_A_TIME.search(name):
            is_time = values.is_sorted() or values.is_sorted(descending=True)
        else:
            is_time = kind in ("date", "datetime") and values.dtype.is_temporal()
        if is_time and not _NAMES_A_BIRTH.search(name):
            names.append(name)
    return names[:_MOST_COLUMNS]


def later_folds(times: Array) -> list[tuple[Array, Array]]:
    """Training and held-out rows. Rows of one time stay together, and those with none train."""
    known = np.sort(times[~np.isnan(times)])
    if not len(known) or known[0] == known[-1]:
        return []
    second = known[known.searchsorted(known[0], "right")]
    starts = np.unique([max(second, known[int(share * len(known))]) for share in _ORIGINS])
    return [
        (np.flatnonzero(~(times >= start)), np.flatnonzero((times >= start) & ~(times >= stop)))
        for start, stop in zip(starts, [*starts[1:], np.nan], strict=True)
    ]


def periods_of(times: Array) -> Array:
    """Errors that are close in time are alike, so an interval resamples whole periods."""
    return np.sort(times).searchsorted(times) * _PERIODS // len(times)
