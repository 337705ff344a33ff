"""From raw rows to forecasts."""

import math
from typing import Any

from kigi.forecast.export.runtime.clock import DAY, date_parts, local_time_at, phase_at, write_time
from kigi.forecast.export.runtime.effects import (
    effects_at,
    row_of,
    scaled_inputs,
    sum_of_trees,
    usual_inputs,
)
from kigi.forecast.export.runtime.primitives import fail, filled, in_order, lookup, record
from kigi.forecast.export.runtime.reading import (
    add_up,
    note_of,
    read_series,
    read_window,
    whole_steps,
)
from kigi.kernels.smoothing.window import (
    ALTERNATIVES,
    BASELINE,
    FLOOR,
    N_RESULTS,
    N_WORK_ROWS,
    OTHER_READING,
    SCALE,
    TRAITS,
    forecast_window,
)


def forecast_rows(model: Any, history: Any, future: Any) -> list[Any]:
    rows = []
    for series in read_windows(model, history, future):
        for values in forecast_series(model, series):
            rows.append(record(model["results"], [*series["key"], *values]))
    return rows


def recent_rows(model: Any, history: Any) -> list[Any]:
    rows, names = [], [*model["by"], model["time"], "value"]
    for series in read_windows(model, history, []):
        end, window = series["window"]
        for t in range(len(window)):
            time = write_time(model, series["group"], end + 1 - len(window) + t)
            value = None if math.isnan(window[t][0]) else window[t][0]
            rows.append(record(names, [*series["key"], time, value]))
    return rows


def read_windows(model: Any, history: Any, future: Any) -> list[Any]:
    everyone, ready = read_series(model, history, future), []
    for group in model["groups"]:
        members = [series for series in everyone if series["group"] is group]
        first, last = whole_steps(model, group, members)
        longest, latest = 0, -math.inf
        for series in members:
            series["window"] = read_window(model, series, first, last)
            if series["window"] is not None:
                longest, latest = (
                    max(longest, len(series["window"][1])),
                    max(latest, series["window"][0]),
                )
                ready.append(series)
            elif len(model["known"]) > 0 and len([row for row in series["rows"] if row[3]]) > 0:
                fail(model["messages"]["no_history"], [note_of(model, series)])
        if len(members) > 0 and longest < group["least_history"]:
            fail(model["messages"]["short"], [longest, group["least_history"]])
        for series in members:
            series["latest"] = latest
    if len(ready) == 0:
        fail(model["messages"]["short"], [0, model["groups"][0]["least_history"]])
    return in_order(ready)


def known_ahead(model: Any, series: Any, origin: Any) -> list[Any]:
    """Rows of `future` come before those of `history` with a blank target."""
    blank = [row for row in series["rows"] if math.isnan(row[2][0])]
    given = add_up(model, series, [row for row in blank if row[3]])
    trailing, known = add_up(model, series, [row for row in blank if not row[3]]), []
    for position in range(origin + 1, origin + model["horizon"] + 1):
        values = lookup(trailing if lookup(given, position) is None else given, position)
        for i in range(len(model["owners"])):
            if values is None or math.isnan(values[i + 1]):
                time = write_time(model, series["group"], position)
                fail(
                    model["messages"]["missing"], [model["owners"][i], time, note_of(model, series)]
                )
        known.append([values[i + 1] for i in range(len(model["owners"]))])
    return known


def smoothed(model: Any, series: Any, origin: Any, scaled: list[Any]) -> list[Any]:
    """The results of `forecast_window`, on the history without its effects."""
    group, horizon = series["group"], model["horizon"]
    end, window = series["window"]
    n, adjusted = len(window), []
    positions = [end + 1 - n + t if t < n else origin + 1 - n + t for t in range(n + horizon)]
    for t in range(n):
        effect, own = effects_at(model, series, positions[t], scaled[t])
        if not group["is_relative"]:
            adjusted.append(window[t][0] - effect * row_of(group["units"], series))
        else:
            adjusted.append(
                math.nan if own < model["least_effect"] else window[t][0] / math.exp(effect)
            )
    phases = [
        [phase_at(model, group, at, length) for at in positions] for length in group["lengths"]
    ]
    work = [filled(group["scratch"], 0.0) for _ in range(N_WORK_ROWS)]
    out = [filled(horizon, 0.0) for _ in range(N_RESULTS)]
    of_logs = [filled(horizon, 0.0) for _ in range(N_RESULTS)]
    raw, gap, per_year = [step[0] for step in window], origin - end, group["per_year"]
    forecast_window(
        raw, adjusted, n, phases, group["lengths"], per_year, gap, horizon, work, out, of_logs
    )
    return out


def correction_at(group: Any, out: list[Any], h: int) -> float:
    total, has_alternatives = 0.0, False
    for trait in range(len(group["weights"])):
        factor = 1.0 if trait == 0 else out[TRAITS + trait - 1][h]
        for row in range(ALTERNATIVES, TRAITS):
            total += factor * group["weights"][trait][row - ALTERNATIVES] * out[row][h]
            has_alternatives = has_alternatives or out[row][h] != 0
    features = [out[row][h] for row in range(ALTERNATIVES, N_RESULTS)]
    return total + sum_of_trees(group["correction_trees"], features) if has_alternatives else total


def forecast_series(model: Any, series: Any) -> list[Any]:
    """The time, the forecast and its bounds at each step ahead."""
    group, horizon = series["group"], model["horizon"]
    end, window = series["window"]
    origin, rows = series["latest"] if group["has_common_end"] else end, []
    last = group["last_holiday"]
    if last is not None and local_time_at(model, group, origin + horizon) // DAY > last:
        fail(model["messages"]["holidays"], [date_parts(last * DAY)[0]])
    known = [*[step[1] for step in window], *known_ahead(model, series, origin)]
    scaled = scaled_inputs(group, known, usual_inputs(series, window))
    out = smoothed(model, series, origin, scaled)
    for h in range(horizon):
        middle = out[BASELINE][h] + correction_at(group, out, h) * out[SCALE][h]
        width = group["reach"] * (origin - end + h + 1) ** group["growth"] * out[SCALE][h]
        other = out[OTHER_READING][h]
        effect = effects_at(model, series, origin + h + 1, scaled[len(window) + h])[0]
        row = [write_time(model, group, origin + h + 1)]
        for value in [middle, middle - width + min(other, 0.0), middle + width + max(other, 0.0)]:
            if group["is_relative"]:
                row.append(max(value * math.exp(effect), out[FLOOR][h]))
            else:
                row.append(max(value + effect * row_of(group["units"], series), out[FLOOR][h]))
        rows.append(row)
    return rows
