"""A forecaster as the plain lists that `runtime` reads."""

import datetime as dt
from dataclasses import asdict, astuple
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from kigi.arrays import Array
from kigi.forecast.effects.effects import LEAST_EFFECT, MOST_EFFECT, Effects
from kigi.forecast.effects.holidays import AROUND
from kigi.forecast.export.runtime.primitives import folded, label_of
from kigi.forecast.future import effects_through
from kigi.forecast.model import ForecastModel, Group
from kigi.forecast.series.calendar import Months
from kigi.forecast.series.timeline import Timeline
from kigi.forecast.windows import scratch_width
from kigi.kernels.predict.route import LEAF
from kigi.model.forecast import COLUMNS
from kigi.model.model import Model
from kigi.table.blanks import BLANKS
from kigi.table.dates.column import FIRST, LAST, TimeStyle
from kigi.table.dates.instants import DAY
from kigi.table.dates.parse import ERAS
from kigi.table.dates.zones import offsets_of
from kigi.words import say

HOLIDAY_YEARS = 10
_CALENDAR_YEARS = 30  # Of months and labels, which are listed and not worked out.
_MESSAGES = ("time", "number", "repeated", "short", "no_history", "missing", "holidays", "calendar")
_LABELLED = ("label", "year", "yyyymm", "decimal_year")


def tables_of(model: ForecastModel, lang: str) -> dict[str, Any]:
    roles, style, series = model.roles, model.style, []
    labelled: dict[str, int] = {}
    groups = [_group(group, model.horizon) for group in model.groups]
    for number, (group, own) in enumerate(zip(model.groups, groups, strict=True)):
        n_fitted = len(group.learned.effects.units) - 1
        for index, key in enumerate(model.keys[member] for member in group.panel.members):
            name = "".join(f"{label_of(value)}\x1f" for value in key)
            series.append([name, [key, number, index if index < n_fitted else None]])
        times = group.panel.timeline.times(own["first"] + np.arange(len(own["labels"])))
        labelled.update(zip(map(folded, own["labels"]), times.tolist(), strict=True))
    changes, offsets = _offsets(style, model.groups[0])
    return {
        "time": roles.time,
        "target": roles.target,
        "by": roles.by,
        "known": [asdict(column) for column in roles.known],
        "owners": [roles.known[owner].name for owner in roles.owners],
        "counts": roles.counts,
        "results": [*roles.by, roles.time, *COLUMNS],
        "horizon": model.horizon,
        "kind": style.kind,
        "has_zone": style.zone is not None,
        "changes": changes,
        "offsets": offsets,
        "eras": [*ERAS.items()],
        "blanks": sorted({*map(folded, BLANKS)}),
        "least_effect": LEAST_EFFECT,
        "most_effect": MOST_EFFECT,
        "messages": {
            name: say(f"forecast.export_{name}", lang, a="{0}", b="{1}", c="{2}")
            for name in _MESSAGES
        },
        "series": series,
        "labelled": [*labelled.items()],
        "groups": groups,
    }


def _offsets(style: TimeStyle, group: Group) -> tuple[Any, Any]:
    if style.offset is not None:
        return [], [style.offset]
    first, last = group.panel.timeline.calendar.times(_listed_span(group, 0)).tolist()
    zone: dt.tzinfo = ZoneInfo(str(style.zone))
    return offsets_of(zone, first, last)


def _listed_span(group: Group, horizon: int) -> Array:
    """The first and the last position that the export knows."""
    panel, timeline = group.panel, group.panel.timeline
    first = (panel.histories.ends - panel.steps)[panel.live].min() - group.learned.seasons.width
    last = panel.origins.max() + horizon + int(_CALENDAR_YEARS * timeline.per_year)
    if not timeline.style.has_dates:
        return np.array([first, last])
    ends = timeline.calendar.positions(np.array([FIRST + 400 * DAY, LAST - 400 * DAY]))
    return np.clip([first, last], ends[0] + 1, ends[1] - 1)


def _group(group: Group, horizon: int) -> dict[str, Any]:
    panel, learned, timeline = group.panel, group.learned, group.panel.timeline
    effects = learned.effects
    if effects.dates.holidays is not None and effects.dates.holidays.country:
        effects = effects_through(effects, int(panel.origins.max()) + horizon, HOLIDAY_YEARS)
    inputs, holidays, seasons = effects.inputs, effects.dates.holidays, learned.seasons
    first, last = _listed_span(group, horizon).tolist()
    is_listed = timeline.style.kind in _LABELLED or (
        timeline.style.has_dates and timeline.step > DAY
    )
    positions = np.arange(first, last + 1 if is_listed else first)
    unseen = np.where(inputs.is_flag, 0, np.nan)
    return {
        **_calendar(timeline, positions),
        "first": first,
        "margins": panel.margins and astuple(panel.margins),
        "is_mean": panel.is_mean,
        "has_zeros": panel.has_zeros,
        "has_common_end": panel.has_common_end,
        "lengths": seasons.lengths,
        "width": seasons.width,
        "scratch": scratch_width(seasons, horizon),
        "least_history": min(2 * min(seasons.lengths, default=1), int(panel.histories.sizes.max())),
        "is_relative": effects.is_relative,
        "units": effects.units.tolist(),
        "centres": [*inputs.centres.tolist(), unseen.tolist()],
        "is_share": inputs.is_relative.tolist(),
        **{name: getattr(inputs, name).tolist() for name in ("spreads", "lows", "highs", "lagged")},
        "lag_gain": inputs.lag_gain,
        "bends": [*zip(inputs.bent.tolist(), inputs.bends.tolist(), strict=True)],
        "coefficients": effects.coefficients.tolist(),
        **_dates(effects, positions),
        "last_holiday": holidays and holidays.last_day,
        "holiday_year": holidays and holidays.years[1],
        "effect_trees": _trees(effects.trees, 1.0),
        "yearly": [] if effects.yearly is None else [effects.yearly.tolist()],
        "profiles": [profile.tolist() for profile in effects.profiles],
        "weights": learned.correction.weights.tolist(),
        "correction_trees": _trees(learned.correction.trees, learned.correction.tree_share),
        **asdict(learned.spread),
    }


def _calendar(timeline: Timeline, positions: Array) -> dict[str, Any]:
    calendar, style = timeline.calendar, timeline.style
    is_own = timeline.season is None and style.has_dates
    labels = style.column(timeline.times(positions)).to_list() if style.kind in _LABELLED else []
    shared = {
        "step": calendar.step, "start": calendar.start, "per_year": timeline.per_year,
        "is_steady": timeline.is_steady, "shift": timeline.shift, "labels": labels,
        "follows_clock": is_own and timeline.is_steady and style.offset is None,
        "is_monthly": isinstance(calendar, Months),
    }  # fmt: skip
    if isinstance(calendar, Months):
        days = (calendar.times(positions) // DAY).tolist()
        return shared | {
            "slots": calendar.days,
            "clock": calendar.clock,
            "days": days,
            "year_length": 0,
        }
    has_leap_days = calendar.step == DAY and calendar.open_slots is None
    return shared | {
        "slots": [] if calendar.open_slots is None else calendar.open_slots.tolist(),
        "year_length": round(calendar.per_year) if is_own and calendar.step >= DAY else 0,
        "year_rate": 0 if has_leap_days else round(calendar.per_year) / calendar.per_year,
    }


def _dates(effects: Effects, positions: Array) -> dict[str, Any]:
    """Each kind of date has its holiday's effect and its terms. The first is an ordinary day."""
    dates, days = effects.dates, np.zeros(0, np.int64)
    if dates.holidays is not None:
        days = np.unique(dates.holidays.days[:, None] + np.arange(-AROUND, AROUND + 1))
    labels, terms = dates.of_days(days) if dates.is_daily else dates.of_steps(positions)
    kinds = {(0.0, (0.0,) * dates.n_terms): 0}
    rows = zip(effects.of_labels(labels).tolist(), map(tuple, terms.tolist()), strict=True)
    numbers = [kinds.setdefault(row, len(kinds)) for row in rows]
    pairs = zip(days.tolist(), numbers, strict=True) if dates.is_daily else ()
    return {
        "is_daily": dates.is_daily,
        "parts": dates.parts,
        "kinds": [*kinds],
        "holidays": [pair for pair in pairs if pair[1]],
        "kind_of_step": numbers if len(kinds) > 1 and not dates.is_daily else [],
    }


def _trees(model: Model | None, share: float) -> dict[str, Any]:
    """A node's number is its threshold, or a leaf's value."""
    if model is None:
        return {"roots": []}
    forest, nodes = model.trees, model.trees.arrays
    values = nodes["value"] * forest.scale.repeat(forest.nodes) * share
    numbers = np.where(nodes["feature"] == LEAF, values, nodes["threshold"])
    arrays = {
        "roots": forest.roots,
        "feature": nodes["feature"],
        "left": nodes["left"],
        "number": numbers,
    }
    return {name: array.tolist() for name, array in arrays.items()}
