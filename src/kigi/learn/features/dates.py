"""Calendar parts that come round again in the training rows, and the days between two dates."""

import datetime as dt
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from kigi.arrays import Array
from kigi.features import CalendarPart, DaysBetween, Feature
from kigi.features.calendar import Part
from kigi.features.encode import values_of
from kigi.learn.features.association import ROWS_TESTED, Residuals, p_value
from kigi.learn.features.settings import Derived, FeatureSettings
from kigi.learn.training import TrainingSet
from kigi.table.dates.instants import DAY, HOUR
from kigi.table.dates.zones import offsets_of

_YEAR, _MONTH = 365 * DAY, 30 * DAY
_CYCLES: dict[Part, int] = {
    "weekday": 7 * DAY,
    "hour": DAY,
    "minute": HOUR,
    "month": _YEAR,
    "month_day": _YEAR,
    "day": _MONTH,
    "days_to_month_end": _MONTH,
}
_LEAST_CYCLES = 1.25  # In less, a part only restates the date, and misleads on later rows.
_MOST_DATES_PAIRED = 8
_BY_CHANCE = 0.01  # That a useless date gets features.
_GROUPS = 8


def date_features(data: TrainingSet, settings: FeatureSettings) -> list[Derived]:
    dates = [
        index
        for index, column in enumerate(data.table.schema.columns)
        if column.kind in ("date", "datetime") and index not in settings.monotone
    ]
    if not dates:
        return []
    chosen = data.on_sample(partial(_chosen, dates, settings.for_boosting), ROWS_TESTED)
    return list(map(Derived, chosen))


def _chosen(dates: list[int], for_boosting: bool, data: TrainingSet) -> list[Feature]:
    residuals, values = Residuals(data, dates, for_boosting), data.table.values

    def matter(features: list[Feature], rivals: int) -> bool:
        tested = [_groups(feature, values) for feature in features]
        return bool(tested) and any(
            p_value(groups, getattr(residuals, kind)) * len(tested) * rivals < _BY_CHANCE
            for kind in ("of_mean", "of_pilot")
            for groups in tested
        )

    chosen: list[Feature] = []
    for index in dates:
        parts = list(_parts(index, values[:, index], data.table.schema.columns[index].zone))
        parts = [own for own in parts if for_boosting or own.part != "month_day"]
        # All or none: the weekday, say, may matter only at certain hours.
        chosen += parts if matter([*parts], 1) else []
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
    first, last = instants.min(), instants.max()
    changes, offsets = offsets_of(zone, first, last)
    for part, cycle in _CYCLES.items():
        feature = CalendarPart(index, part, changes, offsets)
        if last - first >= _LEAST_CYCLES * cycle and np.ptp(feature.values(instants)):
            yield feature


def _groups(feature: Feature, inputs: Array) -> Array:
    """A number for each value, or for each range of them if there are many. A blank is 0."""
    values = values_of(feature, inputs)
    distinct = np.unique(known := values[~np.isnan(values)])
    if len(distinct) > 31:
        distinct = np.unique(np.quantile(known, np.linspace(0, 1, _GROUPS, endpoint=False)))
    return np.where(np.isnan(values), 0, np.searchsorted(distinct, values, "right"))
