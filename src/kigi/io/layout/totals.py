"""Which rows hold the sums of other rows. Rows are positions in the whole table, in order."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.table.dates.readings import clock_readings
from kigi.table.text.cleaning import value_text
from kigi.table.text.numbers import number_readings, shows_point

_ROUNDING = 2e-3  # Published figures are rounded one by one: shares may add up to 99.9.
_MEAN_ROUNDING = 1e-2


def figures_of(parts: Sequence[pl.Series]) -> Array:
    """A column's numbers or lengths of time, with NaN for all else. A row for each decimal mark."""
    return np.hstack([_figures(cells) for cells in parts])


def _figures(cells: pl.Series) -> list[Array]:
    plain = cells.cast(pl.Float64, strict=False)
    if cells.dtype != pl.String or _are_plain(cells, plain):
        return [plain.to_numpy()] * 2
    distinct = cells.unique().drop_nulls()
    text, codes = value_text(distinct), cells.cast(pl.Enum(distinct)).to_physical()
    times = clock_readings(text)["h:mm"].to_physical()
    numbers = (values.fill_null(times) for values in number_readings(text).values())
    return [values.gather(codes).cast(pl.Float64).to_numpy() for values in numbers]


def _are_plain(cells: pl.Series, numbers: pl.Series) -> bool:
    """Whether every cell was read, and no point can be one that marks thousands."""
    if numbers.null_count() > cells.null_count():
        return False
    return shows_point(cells) or not cells.str.contains(".", literal=True).any()


def true_totals(columns: Sequence[Array], words: dict[int, str], is_data: Array) -> list[int]:
    """Of the rows with these words for a total, those whose figures bear the word out."""
    while words:
        rows, said = np.array(list(words)), np.array(list(words.values()))
        holds = np.zeros(len(rows), bool)
        for word in dict.fromkeys(words.values()):
            holds[said == word] = summarise(columns, rows, is_data, said == word)
            if not holds[said == word].any():  # An ordinary label, whose rows count in the sums.
                words = {row: other for row, other in words.items() if other != word}
                break
        else:
            return list(rows[holds].tolist())
    return []


def summarise(
    columns: Sequence[Array], rows: Array, is_data: Array, judged: Array, mean: bool = False
) -> Array:
    """Whether each `judged` one of `rows` adds up, or averages, its group or the whole table.

    A column speaks for them where it does so in nearly all, which chance would not bring about.
    A figure within its column's range may be a rate. Any other speaks against its row.
    """
    is_data = is_data.copy()
    is_data[rows] = False
    stops = rows[judged]
    starts = _group_starts(rows)[judged]

    def added(terms: Array) -> Array:
        """Over each row's group, and over the whole table."""
        groups = np.add.reduceat(terms, np.stack([starts, stops], 1).ravel(), dtype=float)[::2]
        return np.stack(np.broadcast_arrays(groups, terms.sum()))

    def votes(values: Array) -> Array:
        counted, figures = is_data & np.isfinite(values), values[stops]
        if not counted.any() or np.isnan(figures).all():
            return np.zeros(len(stops))
        terms = np.where(counted, values, 0)
        expected = added(terms) / added(counted).clip(1) if mean else added(terms)
        agrees = np.isclose(figures, expected, _MEAN_ROUNDING if mean else _ROUNDING)
        is_sum = np.asarray(agrees.any(axis=0))
        adds_up = (
            is_sum[~np.isnan(figures)].mean() >= 0.8 and (agrees & (added(terms != 0) > 1)).any()
        )
        is_outside = (figures < values[counted].min()) | (figures > values[counted].max())
        return np.where(is_sum, adds_up, -1.0 * is_outside)

    total = np.zeros(len(stops))
    for point, comma in columns:
        total += np.maximum(votes(point), votes(comma)) if _differ(point, comma) else votes(point)
    return total > 0


def _differ(point: Array, comma: Array) -> bool:
    """Whether the comma reads as many cells as the point, and reads them in another way."""
    reads_as_many = np.isnan(comma).sum() <= np.isnan(point).sum()
    return bool(reads_as_many) and not np.array_equal(point, comma, equal_nan=True)


def _group_starts(rows: Array) -> Array:
    """A total straight under another is a level above it, and reaches back to its own level."""
    starts: list[int] = []
    last_of_level: list[int] = []
    level, previous = 0, -2
    for row in rows.tolist():
        level = level + 1 if row == previous + 1 else 0
        starts.append(last_of_level[level] if level < len(last_of_level) else 0)
        last_of_level[: level + 1] = [row] * (level + 1)
        previous = row
    return np.array(starts)
