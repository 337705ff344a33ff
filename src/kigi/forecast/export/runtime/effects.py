"""What known columns, holidays and the calendar do to one step."""

import math
from typing import Any

from kigi.forecast.export.runtime.clock import (
    DAY,
    date_parts,
    days_since_1970,
    listed,
    local_time_at,
    phase_at,
)
from kigi.forecast.export.runtime.primitives import lookup


def row_of(rows: list[Any], series: Any) -> Any:
    """The last row is for any series that the fit did not see."""
    return rows[len(rows) - 1 if series["index"] is None else series["index"]]


def sum_of_trees(trees: Any, features: list[float]) -> float:
    total = 0.0
    for root in trees["roots"]:
        node = root
        while trees["feature"][node] >= 0:
            goes_left = features[trees["feature"][node]] <= trees["number"][node]
            node = root + trees["left"][node] + (0 if goes_left else 1)
        total += trees["number"][node]
    return total


def usual_inputs(series: Any, window: list[Any]) -> list[float]:
    """A series that the fit did not see goes by its first values."""
    centres = []
    for i in range(len(series["group"]["spreads"])):
        centre = row_of(series["group"]["centres"], series)[i]
        for step in window:
            centre = step[1][i] if math.isnan(centre) else centre
        centres.append(centre)
    return centres


def scaled_inputs(group: Any, steps: list[Any], centres: list[float]) -> list[Any]:
    """Each step's inputs, and then the recent means of some up to the step before."""
    rows, lagged = [], group["lagged"]
    means = [0.0 for _ in lagged]
    for known in steps:
        scaled = []
        for i in range(len(known)):
            size = centres[i] if group["is_share"][i] and centres[i] > 0 else 1.0
            value = (known[i] - centres[i]) / (size * group["spreads"][i])
            value = 0.0 if math.isnan(value) else value
            scaled.append(min(max(value, group["lows"][i]), group["highs"][i]))
        rows.append([*scaled, *means])
        for i in range(len(lagged)):
            means[i] += group["lag_gain"] * (scaled[lagged[i]] - means[i])
    return rows


def part_of(clock: Any, part: str) -> Any:
    if part == "weekday":
        return (clock // DAY + 3) % 7
    if part == "hour" or part == "minute":
        return clock // 3600000000 % 24 if part == "hour" else clock // 60000000 % 60
    year, month, day = date_parts(clock)
    return day if part == "day" else days_since_1970(year, month + 1, 0) - clock // DAY


def effects_at(model: Any, series: Any, position: Any, scaled: list[float]) -> list[float]:
    """The effect on a step, and the part of it that is the series' own."""
    group, kind, clock = series["group"], None, 0
    if group["is_daily"]:
        clock = local_time_at(model, group, position)
        kind = lookup(group["holidays"], clock // DAY)
    elif len(group["kind_of_step"]) > 0:
        kind = listed(model, group, "kind_of_step", position)
    named, dated = group["kinds"][0 if kind is None else kind]
    bends = [max(0.0, (scaled[i] - at) * (1 if at >= 0 else -1)) for i, at in group["bends"]]
    terms = [*scaled, *bends, *dated]
    features = [*scaled, *dated, *[part_of(clock, part) for part in group["parts"]]]
    own, shared, coefficients = 0.0, 0.0, row_of(group["coefficients"], series)
    for i in range(len(terms)):
        own += coefficients[i] * terms[i]
    own = own + named + sum_of_trees(group["effect_trees"], features)
    for profiles in group["yearly"]:
        own += row_of(profiles, series)[phase_at(model, group, position, len(profiles[0]))]
    for profiles in group["profiles"]:
        shared += row_of(profiles, series)[phase_at(model, group, position, len(profiles[0]))]
    most = model["most_effect"] if group["is_relative"] else math.inf
    return [max(-most, min(own + shared, most)), own]
