"""Rows that are odd only beside their neighbours in time."""

import re

import numpy as np
import pandas as pd
import pytest
from anomaly_tables import readings

import kigi
from kigi.errors import InputError

MONDAY_NIGHT = 24 * 20 + 3


def fitted(table, **options):
    options = options or {"time": "at", "by": "room"}
    return kigi.AnomalyDetector(n_estimators=100, n_jobs=1).fit(table, **options)


def texts(detector, table):
    return {table.index[own.row]: str(own.reasons[0]) for own in detector.anomalies(table)}


def spoiled(table):
    table.loc[300, "warmth"] += 3
    table.loc[MONDAY_NIGHT, "power"] = 80.0
    table.loc[700:1007, "warmth"] += 2.5
    table.loc[1500:1519, "warmth"] = table.loc[1500, "warmth"]
    return table.drop(range(1700, 1706)).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def saved():
    return kigi.AnomalyDetector().fit(readings(), time="at", by="room")


@pytest.mark.parametrize("is_new", [False, True])
def test_each_kind_of_event_is_found_and_named(saved, is_new, tmp_path):
    table = spoiled(readings(seed=1, start="2025-09-02" if is_new else "2025-04-01"))
    (saved if is_new else fitted(table)).save(tmp_path / "m")
    found = texts(kigi.load(tmp_path / "m"), table)
    assert found.pop(300).startswith("warmth is")
    assert re.match("power is 80; where .*hour of at is 3", found.pop(MONDAY_NIGHT))
    assert "7 hours after the row before; rows are usually 1 hour apart" in found.pop(1706)
    assert all("is stuck at" in found.pop(row) for row in range(1501, 1520))
    (shift,) = (row for row, text in found.items() if "shifts in level" in text)
    assert abs(shift - 700) <= 1
    assert len(found) <= 4


def test_clean_readings_are_seldom_flagged_however_much_later(saved):
    for table in (readings(), readings(seed=1, start="2026-04-01"), readings(1, 2, "2025-07-01")):
        assert (saved.predict(table) < 0).mean() <= 0.005


def test_nights_weekends_and_idle_spells_are_neither_gaps_nor_stuck():
    table = readings(84)
    table.loc[table["at"].dt.hour < 14, "power"] = 0.0
    table = table[table["at"].dt.hour.between(7, 19) & (table["at"].dt.day_of_week < 5)]
    found = texts(fitted(table), table)
    assert len(found) <= 0.005 * len(table)
    assert not any("gap" in text or "stuck" in text for text in found.values())


def test_a_random_walk_by_step_number():
    values = np.random.default_rng(0).normal(size=1_000).cumsum()
    values[400] += 15
    table = pd.DataFrame({"step": range(1_000), "level": values})
    assert list(texts(fitted(table, time="step"), table)) == [400]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "room"}, "needs time"),
        ({"time": "room"}, "'room' holds neither dates nor numbers"),
        ({"time": "At"}, "'at'"),
        ({"time": "at", "by": ["at"]}, "both as the time and as a series"),
    ],
)
def test_wrong_columns_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fitted(readings(2), **options)
