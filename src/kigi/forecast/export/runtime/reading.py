"""Raw rows as series, with a total for each step."""

import math
from typing import Any

from kigi.forecast.export.runtime.clock import (
    clock_at,
    offset_at,
    position_of,
    read_time,
    time_at,
    write_time,
)
from kigi.forecast.export.runtime.primitives import (
    cell,
    fail,
    filled,
    folded,
    label_of,
    lookup,
    mapping,
    number_of,
    store,
)


def read_number(model: Any, row: Any, name: str) -> float:
    value = cell(row, name)
    if value is None or folded(value) in model["blanks"]:
        return math.nan
    if math.isnan(number_of(value)):
        fail(model["messages"]["number"], [name, value])
    return number_of(value)


def read_values(model: Any, row: Any, is_future: bool) -> list[float]:
    """The target and then the inputs, with NaN for a blank."""
    values, target = [math.nan], model["target"]
    if model["counts"] and not is_future:
        values[0] = 1.0 if target is None or cell(row, target) is not None else math.nan
    elif not is_future:
        values[0] = read_number(model, row, target)
    for column in model["known"]:
        label = label_of(cell(row, column["name"]))
        if column["labels"] is None:
            values.append(read_number(model, row, column["name"]))
            continue
        for own in column["labels"]:
            is_missing = label == "" and not column["allows_blank"]
            values.append(math.nan if is_missing else 1.0 if label == own else 0.0)
    return values


def series_of(model: Any, row: Any, found: Any, everyone: list[Any]) -> Any:
    key, name = [cell(row, column) for column in model["by"]], ""
    for value in key:
        name += label_of(value) + "\x1f"
    series = lookup(found, name)
    if series is None:
        fitted = lookup(model["series"], name)
        group, index = 0, None
        if fitted is not None:
            key, group, index = fitted
        series = {"key": key, "group": model["groups"][group], "index": index, "rows": []}
        store(found, name, series)
        everyone.append(series)
    return series


def read_series(model: Any, history: Any, future: Any) -> list[Any]:
    """Each row becomes its position, time, values, and whether it is of the future."""
    found = mapping([])
    everyone: list[Any] = []
    for is_future in [False, True]:
        for row in future if is_future else history:
            values, value = read_values(model, row, is_future), cell(row, model["time"])
            if value is None and math.isnan(values[0]):
                continue
            series, time = series_of(model, row, found, everyone), read_time(model, value)
            group = series["group"]
            position = position_of(model, group, time)
            if not group["is_monthly"] and len(group["slots"]) > 0:
                distance = clock_at(model, group, position) - time - offset_at(model, time)
                if abs(distance) > group["step"] // 2:
                    continue  # A day or an hour that is otherwise closed.
            series["rows"].append([position, time, values, is_future])
    return everyone


def whole_steps(model: Any, group: Any, members: list[Any]) -> list[Any]:
    """The first and the last position. A period that the rows do not fill is left out."""
    earliest, latest = math.inf, -math.inf
    for series in members:
        for row in series["rows"]:
            if not math.isnan(row[2][0]):
                earliest, latest = min(earliest, row[1]), max(latest, row[1])
    if earliest > latest:
        return [1, 0]
    first, last = position_of(model, group, earliest), position_of(model, group, latest)
    if group["margins"] is not None:
        first += 1 if earliest - time_at(model, group, first) > group["margins"][0] else 0
        last -= 1 if time_at(model, group, last + 1) - latest > group["margins"][1] else 0
    return [first, last]


def add_up(model: Any, series: Any, rows: list[Any]) -> Any:
    """By position: the total or the mean of the target, and the mean of each input."""
    sums, steps, group = mapping([]), mapping([]), series["group"]
    for position, _, values, _ in rows:
        if lookup(sums, position) is None:
            store(sums, position, [filled(len(values), 0.0), filled(len(values), 0)])
            store(steps, position, filled(len(values), math.nan))
        totals, counts = lookup(sums, position)
        for i in range(len(values)):
            if not math.isnan(values[i]):
                totals[i], counts[i] = totals[i] + values[i], counts[i] + 1
                is_mean = i > 0 or group["is_mean"]
                lookup(steps, position)[i] = totals[i] / (counts[i] if is_mean else 1)
        if counts[0] > 1 and group["margins"] is None:
            fail(
                model["messages"]["repeated"],
                [write_time(model, group, position), note_of(model, series)],
            )
    return steps


def note_of(model: Any, series: Any) -> str:
    note = ""
    for i in range(len(model["by"])):
        note += (" (" if i == 0 else ", ") + model["by"][i] + " = " + label_of(series["key"][i])
    return note if note == "" else note + ")"


def read_window(model: Any, series: Any, first: Any, last: Any) -> Any:
    """The last position, and the values of the steps up to it. None without any."""
    group, start, end = series["group"], math.inf, -math.inf
    rows = [row for row in series["rows"] if not row[3] and first <= row[0] and row[0] <= last]
    for row in rows:
        if not math.isnan(row[2][0]):
            start, end = min(start, row[0]), max(end, row[0])
    if start > end:
        return None
    steps, end = add_up(model, series, rows), last if group["has_zeros"] else end
    window, known = [], filled(len(model["owners"]), math.nan)
    for position in range(max(start, end + 1 - 20000), end + 1):  # type: ignore[arg-type]
        values, value = lookup(steps, position), 0.0 if group["has_zeros"] else math.nan
        if values is not None and (group["has_zeros"] or not math.isnan(values[0])):
            value = values[0]
            known = [
                known[i] if math.isnan(values[i + 1]) else values[i + 1] for i in range(len(known))
            ]
        if position > end - group["width"]:
            window.append([value, known])
    return [end, window]
