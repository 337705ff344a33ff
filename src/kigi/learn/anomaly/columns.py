"""Which columns the detector reads, what it derives from dates, and what is usual in each."""

from collections.abc import Container
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.features import CalendarPart, DaysBetween, Feature
from kigi.features.calendar import Part
from kigi.features.encode import values_of
from kigi.features.feature import with_features
from kigi.learn.anomaly.numbers import step_of
from kigi.learn.anomaly.passing import dates_of
from kigi.learn.anomaly.profiles import ColumnProfiles
from kigi.model.anomaly.detector import Usual
from kigi.table.dates.instants import DAY
from kigi.table.dates.zones import offsets_of
from kigi.table.roles import is_identifier, names_people
from kigi.table.schema import Column
from kigi.table.table import Table

# The days that dates must span. Over fewer, a part only tells single days or weeks apart.
_PARTS: dict[Part, float] = {"hour": 2, "weekday": 19, "day": 120, "month": 700}
_MOST_DATES = 4
_FEWEST_ROWS = 20
_FEW_LABELS = 15  # Among more, such as employees or products, a new one is nothing odd.
_RARE, _FAR_RARER = 0.05, 5  # Rare labels have at most this share, and so many times fewer rows.
_SELDOM = 0.02
_FEW_COLUMNS, _SELDOM_NEW = 4, 0.003


def without_identifiers(table: Table, kept: Container[int]) -> Table:
    """Identifiers, names and free text become blank columns, so the model holds none of them."""
    if table.is_sparse:
        return table
    columns = list(table.schema.columns)
    dropped = [
        index
        for index, column in enumerate(columns)
        if index not in kept and _identifies(column, table.values[:, index])
    ]
    if not dropped:
        return table
    values = table.values.copy("F")
    for index in dropped:
        columns[index], values[:, index] = Column(columns[index].name, "blank"), np.nan
    return Table(replace(table.schema, columns=tuple(columns)), values)


def _identifies(column: Column, cells: Array) -> bool:
    if column.has_labels:
        return 2 * len(column.labels) > max(_FEWEST_ROWS, int((~np.isnan(cells)).sum()))
    if column.kind != "number" or (np.modf(cells[:_FEWEST_ROWS])[0] > 0).any():
        return False
    known = cells[np.abs(cells) < 2**63]
    return not (known % 1).any() and is_identifier(pl.Series(column.name, known.astype(np.int64)))


def date_features(table: Table) -> list[Feature]:
    dates, values = dates_of(table.schema)[:_MOST_DATES], table.values
    features: list[Feature] = []
    for index in dates:
        if len(known := values[np.isfinite(values[:, index]), index]):
            clock = offsets_of(table.schema.columns[index].zone, known.min(), known.max())
            days = np.ptp(np.quantile(known, [0.01, 0.99])) / DAY
            parts = (CalendarPart(index, part, *clock) for part in _PARTS if days >= _PARTS[part])
            features += [part for part in parts if np.ptp(part.values(known))]
    for pair in combinations(dates, 2):
        gaps = values[:, pair[1]] - values[:, pair[0]]
        if len(gaps := gaps[np.isfinite(gaps)]) >= _FEWEST_ROWS:
            # Unless two dates keep close, the days between them grow as time passes.
            spans = [_middle_span(values[:, index]) for index in pair]
            if _middle_span(gaps) < min(spans) / 2:
                features.append(DaysBetween(*pair[:: 1 if np.median(gaps) >= 0 else -1]))
    return features


def _middle_span(values: Array) -> float:
    return float(np.ptp(np.nanquantile(values, [0.1, 0.9])))


def extended(table: Table, features: list[Feature]) -> Table:
    if not features:
        return table
    values = np.empty((table.n_rows, len(table.schema) + len(features)), order="F")
    values[:, : len(table.schema)] = table.values
    for index, feature in enumerate(features, len(table.schema)):
        values[:, index] = values_of(feature, values)
    return Table(with_features(table.schema, features), values)


def label_leeway(column: Column) -> float:
    """Infinite where no label is odd by itself."""
    is_open = names_people(column.name) or len(column.labels) > _FEW_LABELS
    return np.inf if is_open else 1.0


def columns_of_new_labels(profiles: ColumnProfiles, n_rows: int) -> list[int]:
    """Where labels that occur once are spread over many columns, new rows will bring more."""
    singles = {index: np.count_nonzero(own == 1) for index, own in profiles.counts.items()}
    columns = [index for index, count in singles.items() if count]
    is_common = len(columns) > _FEW_COLUMNS and sum(singles.values()) > _SELDOM_NEW * n_rows
    has_rare = [k for k, own in profiles.counts.items() if (own < _FAR_RARER).any()]
    return has_rare if is_common else []


def usual_values(
    sample: Table, profiles: ColumnProfiles, leeway: Array, n_rows: int
) -> list[Usual]:
    found = []
    for index, values in enumerate(profiles.usual):
        is_seldom_blank = bool(profiles.present[index] >= (1 - _SELDOM) * n_rows)
        usual = Usual(tuple(map(float, values)), np.nan, (), is_seldom_blank)
        if not values or np.isinf(leeway[index]).all():
            found.append(usual)
        elif (counts := profiles.counts.get(index)) is not None:
            found.append(usual._replace(typical=float(values[0]), rare=_rare_labels(counts)))
        elif sample.is_sparse:
            found.append(usual._replace(typical=float(min(max(0, values[0]), values[1]))))
        else:
            known = (cells := sample.values[:, index])[np.isfinite(cells)]
            typical = np.quantile(known, 0.5, method="lower") if len(known) else values[0]
            found.append(usual._replace(typical=float(typical), step=step_of(known)))
    return found


def _rare_labels(counts: Array) -> tuple[float, ...]:
    ascending = np.sort(counts)
    at_most = ascending.cumsum()[ascending.searchsorted(counts, "right") - 1]
    typical = ascending[ascending.cumsum().searchsorted(counts.sum() / 2)]
    is_rare = (at_most <= _RARE * counts.sum()) & (counts * _FAR_RARER <= typical)
    return tuple(map(float, np.flatnonzero(is_rare)))
