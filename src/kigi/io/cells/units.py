"""The unit that a column was written in, which a model keeps so as to check later files by it."""

from typing import Any, NamedTuple

import polars as pl

from kigi.table.dates.readings import CLOCKS, has_seconds
from kigi.table.text.numbers import POWERS, units_in


class Unit(NamedTuple):
    name: str = ""  # Such as "kg", "¥" or "%". For times, their form.
    power: int = 0  # Of ten, by which the digits were multiplied: -2 for "%", 3 for "千円".
    largest: float = 0.0  # Of the values without their signs, to one digit.

    def __str__(self) -> str:
        prefix = next((word for word, power in POWERS.items() if power == self.power), "")
        return prefix + ("円" if prefix and self.name == "¥" else self.name)

    def accepts(self, given: "Unit", shows_formats: bool) -> bool:
        """Whether values given in another way mean the same as this column's did.

        A bare 0.12 may be 12%, and 5000 may be 5千円. Their size tells them from 12 and 5.
        """
        if self.name in (*CLOCKS, "h:mm:ss"):
            return {self.name, given.name} not in ({"h:mm", "m:ss"}, {"h:mm", "h:mm:ss"})
        if self.name and given.name:
            return self.name == given.name
        if self.power == given.power or not (self.largest and given.largest):
            return True
        if self.name == "%" and shows_formats and given.largest >= 1:
            return False
        if given.power > self.power:
            return given.largest <= 2 * self.largest
        return given.largest >= self.largest / 10


def unit_of(values: pl.Series, text: pl.Series | None = None, clock: str = "") -> Unit:
    """From a column's values, its cells unless they were plain numbers, and its reading of 9:30."""
    if clock and text is not None:
        if text.str.contains(r"^\d+:\d\d(?:\.\d+)?$").any():
            return Unit(clock)
        return Unit("h:mm:ss" if has_seconds(text) else "")
    ends: Any = values.min(), values.max()
    if not values.dtype.is_numeric() or ends[0] is None:
        return Unit()
    largest = float(f"{min(max(map(abs, ends)), 1e300):.0e}")
    name, power = ("", 0) if text is None else units_in(text)
    return Unit(name, power, largest)
