"""Each operation's values, against the standard library's or a plain loop's."""

import calendar
import datetime as dt
import math
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kigi.features import CalendarPart, Contains, LabelStatistic, Pair, TextLength, TextScore
from kigi.features import tokens as tokens_module
from kigi.features.tokens import Texts, Vocabulary
from kigi.table.dates.instants import instant_of
from kigi.table.dates.zones import offsets_of

pytestmark = pytest.mark.kernels
quick = settings(max_examples=60, deadline=None, derandomize=True)

PARTS = {
    "month": lambda t: t.month - 1,
    "day": lambda t: t.day,
    "weekday": lambda t: t.weekday(),
    "hour": lambda t: t.hour,
    "minute": lambda t: t.minute,
    "month_day": lambda t: 100 * t.month + t.day,
    "days_to_month_end": lambda t: calendar.monthrange(t.year, t.month)[1] - t.day,
}


def instants(times):
    return np.array([*map(instant_of, times), np.nan])


@quick
@given(st.lists(st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)), max_size=5))
def test_calendar_parts(times):
    for part, expected in PARTS.items():
        found = CalendarPart(0, part).values(instants(times))
        np.testing.assert_array_equal(found, [*map(expected, times), np.nan])


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_parts_follow_the_local_clock(zone):
    start = dt.datetime(2023, 12, 1, tzinfo=dt.UTC)
    times = [
        (start + dt.timedelta(minutes=30 * k)).astimezone(ZoneInfo(zone)) for k in range(20_000)
    ]
    offsets = offsets_of(ZoneInfo(zone), *instants([dt.date(2020, 1, 1), dt.date(2021, 1, 1)])[:2])
    cells = instants(times)[:-1]
    for part, expected in PARTS.items():
        assert CalendarPart(0, part, *offsets).values(cells).tolist() == list(map(expected, times))


def test_pairs_that_are_not_finite_are_blank():
    first, second = np.array([6, 1, 0, 1e200, np.nan]), np.array([3, 0, 0, 1e200, 1])
    nan = np.nan
    np.testing.assert_array_equal(Pair(0, 1, "ratio").values(first, second), [2, nan, nan, 1, nan])
    np.testing.assert_array_equal(Pair(0, 1, "product").values(first, second), [18, 0, 0, nan, nan])
    np.testing.assert_array_equal(Pair(0, 1, "sum", -1).values(first, second), [3, 1, 0, 0, nan])


def test_a_label_never_seen_has_a_value_and_a_blank_has_none():
    statistic = LabelStatistic(0, np.array([5.0, 7.0, 6.0]), "price")
    np.testing.assert_array_equal(statistic.values(np.array([1, 2, np.nan, 0])), [7, 6, np.nan, 5])


def ascii_lower(text):
    return "".join(letter.lower() if letter.isascii() else letter for letter in text)


@quick
@given(
    st.lists(st.text("abAÉé返品😀 \0", max_size=12), min_size=1, max_size=8),
    st.lists(st.text("abÉé返品😀 ", min_size=1, max_size=3), min_size=1, max_size=12, unique=True),
)
def test_text_features(rows, tokens):
    weights = np.arange(len(tokens), dtype=np.int32) * 37 - 100

    def score(text):
        held = [
            int(w) for token, w in zip(tokens, weights, strict=True) if token in ascii_lower(text)
        ]
        return sum(held) / math.sqrt(max(1, len(held))) / 1024

    cases = [
        (TextScore(0, Vocabulary(tuple(tokens)), weights), score),
        (Contains(0, tokens[0]), lambda text: tokens[0] in ascii_lower(text)),
        (TextLength(0), len),
    ]
    for feature, expected in cases:
        found = feature.values(Texts(rows, np.arange(len(rows))))
        np.testing.assert_array_equal(found, [expected(text) if text else np.nan for text in rows])


def test_more_matches_than_one_call_holds(monkeypatch):
    monkeypatch.setattr(tokens_module, "_MATCHES_PER_CALL", 2)
    starts, found = Vocabulary(("a", "ab", "c")).matches([b"abc", b"", b"cc", b"bab"] * 3)
    assert np.diff(starts).tolist() == [3, 0, 1, 2] * 3
    assert found.tolist() == [0, 1, 2, 2, 0, 1] * 3
