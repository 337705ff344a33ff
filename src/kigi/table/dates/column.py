"""A column of times as whole microseconds, and the way back to how the caller writes them."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import narwhals as nw
import numpy as np
import polars as pl

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.table.cells import Factors, cells_of
from kigi.table.dates.instants import DAY, HOUR, MINUTE, SECOND, instant_of
from kigi.table.dates.parse import written_offset
from kigi.table.dates.periods import read_periods, write_periods
from kigi.table.dates.readings import are_zoned_texts, date_readings
from kigi.table.dates.zones import are_zoned_values
from kigi.table.forks import check_polars
from kigi.table.schema import NUMBER_TYPES, is_blank, label_of, number_of
from kigi.table.text.cleaning import value_text

BLANK = np.iinfo(np.int64).min  # NumPy's NaT.
FIRST, LAST = np.array(["0002", "9999"], "M8[us]").view(np.int64).tolist()
TimeKind: TypeAlias = Literal[
    "date", "datetime", "label", "year", "yyyymm", "yyyymmdd", "decimal_year", "count", "elapsed"
]
_DIGITS = {"year": "%Y", "yyyymm": "%Y%m", "yyyymmdd": "%Y%m%d"}


@dataclass(frozen=True)
class TimeStyle:
    """How times are written. A "count" is 1, 2, 3, … and is kept as it is."""

    kind: TimeKind
    zone: str | None = None  # "Asia/Tokyo" or "+09:00". The microseconds are then in UTC.
    samples: tuple[str, ...] = ()  # Of labels.
    period: str | None = None  # The frequency of a pandas column of periods.

    @property
    def has_dates(self) -> bool:
        return self.kind not in ("count", "elapsed")

    @property
    def offset(self) -> int | None:
        """Microseconds east of UTC, where they never change."""
        if self.zone is None:
            return 0
        if self.zone[0] not in "+-":
            return None
        return int(instant_of("1970-01-01T00:00") - instant_of(f"1970-01-01T00:00{self.zone}"))  # type: ignore[operator]

    def utc_to_local(self, times: Array) -> Array:
        """What the local clock shows."""
        if self.offset is not None:
            return times + self.offset
        check_polars()
        clock = pl.Series(times).cast(pl.Datetime("us", self.zone)).dt.replace_time_zone(None)
        return clock.to_physical().to_numpy()

    def local_to_utc(self, local: Array) -> Array:
        """The inverse. A time that the clocks skip is taken an hour later."""
        if self.offset is not None:
            return local - self.offset
        check_polars()
        now, later = (
            pl.Series(local + shift)
            .cast(pl.Datetime("us"))
            .dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            for shift in (0, HOUR)
        )
        return (
            now.to_physical()
            .fill_null(later.to_physical())
            .fill_null(strategy="forward")
            .to_numpy()
        )

    def column(self, times: Array) -> pl.Series:
        if self.kind == "count":
            return pl.Series(times)
        if self.kind == "elapsed":
            return pl.Series(times).cast(pl.Duration("us"))
        moments = pl.Series(times).cast(pl.Datetime("us", self._named_zone()))
        if self.kind in ("date", "datetime"):
            return moments.cast(pl.Date) if self.kind == "date" else moments
        check_polars()
        if self.kind in _DIGITS:
            return moments.dt.to_string(_DIGITS[self.kind]).cast(pl.Int64)
        if self.kind == "decimal_year":
            return moments.dt.year() + (moments.dt.month() - 1) / 12
        return pl.Series(write_periods(moments.dt.date().to_list(), self.samples), dtype=pl.String)

    def texts(self, times: Array) -> list[str]:
        """For people to read: by the local clock, and no longer than need be."""
        if self.kind != "datetime":
            return [f"{t:.2f}" if isinstance(t, float) else str(t) for t in self.column(times)]
        local = self.utc_to_local(times)
        units = {"D": DAY, "m": MINUTE, "s": SECOND, "us": 1}
        unit = next(unit for unit, size in units.items() if not (local % size).any())
        return [str(time).replace("T", " ") for time in local.view("M8[us]").astype(f"M8[{unit}]")]

    def _named_zone(self) -> str | None:
        """Polars knows fixed offsets only as whole hours, whose names have the sign reversed."""
        if self.zone is None or self.offset is None:
            return self.zone
        is_named = self.offset and not self.offset % HOUR and -12 <= self.offset // HOUR <= 14
        return f"Etc/GMT{-self.offset // HOUR:+}" if is_named else "UTC"


def read_times(values: Any, name: str) -> tuple[Array, TimeStyle]:
    """Each row's time, or `BLANK`."""
    dtype = getattr(values, "dtype", None)
    if nw.dependencies.is_pandas_series(values) and str(dtype).startswith("period["):
        starts = values.dt.start_time.to_numpy().astype("M8[us]").view(np.int64)
        return starts, TimeStyle("datetime", period=values.array.freqstr)
    cells = cells_of(values, name)
    if isinstance(cells, Factors):
        present = [i for i in np.unique(cells.codes).tolist() if not is_blank(cells.distinct[i])]
        times = np.full(len(cells.distinct), BLANK)
        times[present], style = _from_objects([cells.distinct[i] for i in present], name)
        return times[cells.codes], style
    known = ~np.isnan(cells.values)
    times, numbers = np.full(len(cells), BLANK), cells.values[known]
    if cells.kind == "datetime":
        times[known], style = numbers, _style_of_column(values)
    elif cells.kind == "duration":
        times[known], style = numbers, TimeStyle("elapsed")
    else:
        times[known], style = _from_numbers(numbers.astype(np.float64), name)
    if style.has_dates and not ((times[known] >= FIRST) & (times[known] < LAST)).all():
        raise InputError("forecast.out_of_calendar", column=name)
    return times, style


def _style_of_column(values: Any) -> TimeStyle:
    dtype = values.dtype
    if str(dtype) in ("Date", "datetime64[D]", "datetime64[M]", "datetime64[Y]"):
        return TimeStyle("date")
    if getattr(dtype, "tz", None) and values.notna().any():
        return TimeStyle("datetime", _zone_of(values.max()))
    return TimeStyle("datetime", getattr(dtype, "time_zone", None))


def _zone_of(moment: dt.datetime) -> str | None:
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    offset = moment.strftime("%z")
    return name or (f"{offset[:3]}:{offset[3:5]}" if offset else None)


def _from_objects(values: list[Any], name: str) -> tuple[Array, TimeStyle]:
    if all(isinstance(value, NUMBER_TYPES) for value in values):
        return _from_numbers(np.array(values, np.float64), name)
    if not all(isinstance(value, dt.date | np.datetime64) for value in values):
        return _from_text([label_of(value) for value in values], name)
    times = np.array([instant_of(value) for value in values]).astype(np.int64)
    latest = values[times.argmax()]
    is_zoned = are_zoned_values(name, values)
    if isinstance(latest, dt.datetime):
        return times, TimeStyle("datetime", _zone_of(latest) if is_zoned else None)
    return times, TimeStyle("datetime" if (times % DAY).any() else "date")


def _from_numbers(numbers: Array, name: str) -> tuple[Array, TimeStyle]:
    is_whole = (numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)
    if not is_whole.all():
        months = numbers * 12  # As R writes them: 1949.083 is February.
        fits = (numbers > 1000) & (numbers < 3000) & np.isclose(months, months.round(), 0, 0.05)
        if not fits.all():
            raise InputError("forecast.not_a_time", column=name, value=float(numbers[~is_whole][0]))
        return _month_starts(months.round().astype(np.int64)), TimeStyle("decimal_year")
    whole = numbers.astype(np.int64)
    if _all_between(whole, 1500, 2200):
        return _month_starts(whole * 12), TimeStyle("year")
    if _all_between(whole // 100, 1500, 2200) and _all_between(whole % 100, 1, 12):
        return _month_starts(whole // 100 * 12 + whole % 100 - 1), TimeStyle("yyyymm")
    if _all_between(whole // 10_000, 1500, 2200):
        check_polars()
        days = pl.Series(whole).cast(str).str.to_datetime("%Y%m%d", time_unit="us", strict=False)
        if days.has_nulls():
            value = int(whole[days.is_null().arg_true()[0]])
            raise InputError("forecast.not_a_time", column=name, value=value)
        return days.to_physical().to_numpy(), TimeStyle("yyyymmdd")
    return whole, TimeStyle("count")


def _all_between(numbers: Array, low: int, high: int) -> bool:
    return bool(((numbers >= low) & (numbers <= high)).all())


def _month_starts(since_year_zero: Array) -> Array:
    return (since_year_zero - 1970 * 12).astype("M8[M]").astype("M8[us]").view(np.int64)


def _from_text(texts: list[str], name: str) -> tuple[Array, TimeStyle]:
    if labels := read_periods(texts):
        days, samples = labels
        return np.array(days, "M8[us]").view(np.int64), TimeStyle("label", samples=tuple(samples))
    if None not in (numbers := [number_of(text) for text in texts]):
        return _from_numbers(np.array(numbers), name)
    check_polars()
    readings = date_readings(cleaned := value_text(pl.Series(texts)))
    best = max(readings.values(), key=pl.Series.count)
    if best.has_nulls():
        unread = [texts[index] for index in best.is_null().arg_true()]
        value = next((text for text in unread if not read_periods([text])), unread[-1])
        raise InputError("forecast.not_a_time", column=name, value=value[:60])
    complete = [r.to_physical().to_numpy() for r in readings.values() if not r.has_nulls()]
    times = _most_even(complete, texts, name)
    if are_zoned_texts(name, cleaned):
        return times, TimeStyle("datetime", written_offset(cleaned[int(times.argmax())]))
    return times, TimeStyle("datetime" if (times % DAY).any() else "date")


def _most_even(readings: list[Array], texts: list[str], name: str) -> Array:
    """Of day-first and month-first, the one whose times are clearly the more evenly spaced."""

    def unevenness(times: Array) -> float:
        gaps = np.diff(np.unique(times))
        return float(gaps.max() / gaps.min()) if len(gaps) else 1.0

    best, *others = sorted(readings, key=unevenness)
    for other in others:
        if (other != best).any() and unevenness(other) < 3 * unevenness(best):
            value = texts[np.argmax(other != best)]
            raise InputError("forecast.which_order", column=name, value=value)
    return best
