"""Where most training values of each column lay, for a form to show."""

import math
from contextlib import suppress

import numpy as np

from kigi.export.program import Program

_DIGITS = 3  # Of the range's length, so that no end is a row's own value.


def usual_ranges(program: Program) -> dict[int, tuple[float, float] | tuple[str, str]]:
    """By position, for numbers and dates: from about the lowest percentile to the highest."""
    ranges: dict[int, tuple[float, float] | tuple[str, str]] = {}
    if (summary := program.model.summary) is None:
        return ranges
    for index, values in zip(summary.columns.tolist(), summary.values, strict=True):
        item, low, high = program.inputs[index], float(values[0]), float(values[-1])
        if not item.used or not 0 < high - low < math.inf:
            continue
        if item.column.kind == "number":
            places = _DIGITS - 1 - math.floor(math.log10(high - low))
            ranges[index] = round(low, places), round(high, places)
        elif item.reader == "instant":
            unit = "D" if item.column.kind == "date" else "m"
            with suppress(OverflowError):
                start, end = (
                    np.datetime64(int(own), "us").astype(f"M8[{unit}]") for own in (low, high)
                )
                ranges[index] = str(start), str(end)
    return ranges
