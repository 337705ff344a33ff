"""Calendar parts that come round again in the training rows, and the days between two dates."""

import datetime as dt
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from kigi.arrays import Array
from kigi.features import CalendarPart, DaysBetween, Feature
from kigi.features.calendar import Part, part_of
from kigi.features.encode import values_of
from kigi.learn.features.association import ROWS_TESTED, Residuals, p_value
from kigi.learn.features.settings import Derived, FeatureSettings
from kigi.learn.training import TrainingSet
from kigi.table.dates.instants import DAY, HOUR, MINUTE
from kigi.table.dates.zones import offsets_of

_YEAR, _MONTH = 365 * DAY, 30 * DAY
# These come all or none, since the weekday, say, may matter only at certain hours.
_USUAL: dict[Part, int] = {"weekday": 7 * DAY, "hour": DAY, "month": _YEAR, "month_day": _YEAR}
# These seldom matter, and let trees learn single days by heart. Each must recur on its own.
_RARE: dict[Part, int] = {"day": _MONTH, "days_to_month_end": _MONTH, "minute": HOUR}
_LEAST_CYCLES = 1.25  # In less, a part only restates the date, and misleads on later rows.
_STRAYS = 0.01  # A share of the rows, such as those dated 1900 for want of a date.
_MOST_DATES_PAIRED = 8
_BY_CHANCE = 0.01  # That one test lets in something useless.
_MOST_VALUES, _RANGES = 31, 8


def date_columns(data: TrainingSet, settings: FeatureSettings) -> list[int]:
    schema = data.table.schema
    return [
        index
        for index in np.flatnonzero(schema.is_time).tolist()
        if schema.columns[index].kind != "duration" and index not in settings.monotone
    ]


def date_features(data: TrainingSet, settings: FeatureSettings) -> list[Derived]:
    if not (dates := date_columns(data, settings)):
        return []
    chosen = data.on_sample(partial(_chosen, dates, settings.for_boosting), ROWS_TESTED)
    return list(map(Derived, chosen))


def _chosen(dates: list[int], for_boosting: bool, data: TrainingSet) -> list[Feature]:
    residuals, values = Residuals(data, dates, for_boosting), data.table.values

    def matter(features: Sequence[Feature], rivals: int) -> bool:
        tested = [_groups(values_of(feature, values)) for feature in features]
        return any(
            p_value(groups, own) * len(tested) * rivals < _BY_CHANCE
            for own in (residuals if tested else ())
            for groups in tested
        )

    chosen: list[Feature] = []
    for index in dates:
        instants, zone = values[:, index], data.table.schema.columns[index].zone
        parts = [
            own for own in _parts(index, instants, zone) if for_boosting or own.part != "month_day"
        ]
        usual = [own for own in parts if own.part in _USUAL]
        chosen += usual if matter(usual, len(dates)) else []
        chosen += [
            part
            for part in parts
            if part.part in _RARE and any(_recurs(part, instants, own) for own in residuals)
        ]
    pairs = list(combinations(dates[:_MOST_DATES_PAIRED], 2))
    for first, second in pairs:
        gaps = values[:, second] - values[:, first]
        is_reversed = np.count_nonzero(gaps < 0) > np.count_nonzero(gaps > 0)
        between = DaysBetween(second, first) if is_reversed else DaysBetween(first, second)
        chosen += [between] if matter([between], len(pairs)) else []
    return chosen


def _parts(index: int, instants: Array, zone: dt.tzinfo | None) -> Iterator[CalendarPart]:
    if not len(instants := instants[np.isfinite(instants)]):
        return
    first, last = np.quantile(instants, [_STRAYS, 1 - _STRAYS], method="nearest")
    changes, offsets = offsets_of(zone, instants.min(), instants.max())
    for part, cycle in (_USUAL | _RARE).items():
        feature = CalendarPart(index, part, changes, offsets)
        if last - first >= _LEAST_CYCLES * cycle and np.ptp(feature.values(instants)):
            yield feature


def _recurs(feature: CalendarPart, instants: Array, residuals: Array) -> bool:
    """The rows of one day share its luck, so they count once, less what the usual parts explain."""
    is_known = np.isfinite(instants)
    ticks, residuals = feature.local(instants[is_known]), residuals[is_known]
    for usual in (ticks // (3 * _MONTH), part_of(ticks, "weekday"), part_of(ticks, "hour")):
        groups = np.unique(usual, return_inverse=True)[1]
        residuals = residuals - _means(groups, residuals)[groups]
    unit = MINUTE if feature.part == "minute" else DAY
    units, groups = np.unique(ticks // unit, return_inverse=True)
    values = _groups(part_of(units * unit, feature.part))
    return p_value(values, _means(groups, residuals)) * len(_RARE) < _BY_CHANCE


def _means(groups: Array, residuals: Array) -> Array:
    return np.column_stack([np.bincount(groups, own) / np.bincount(groups) for own in residuals.T])


def _groups(values: Array) -> Array:
    """A number for each value, or for each range of them if there are many. A blank is 0."""
    distinct = np.unique(known := values[~np.isnan(values)])
    if len(distinct) > _MOST_VALUES:
        distinct = np.unique(np.quantile(known, np.linspace(0, 1, _RANGES, endpoint=False)))
    return np.where(np.isnan(values), 0, np.searchsorted(distinct, values, "right"))
