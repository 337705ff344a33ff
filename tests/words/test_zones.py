"""A time that came with a zone is shown in UTC, and never as if it were the user's own clock."""

import pandas as pd
import polars as pl
import pytest

import kigi
from kigi.errors import InputError

TIMES = pd.date_range("2024-01-01", periods=96, freq="h", tz="Asia/Tokyo")
IS_LATE = TIMES >= "2024-01-03 00:00+09:00"


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"t": TIMES}),
        pl.DataFrame({"t": TIMES.to_pydatetime().tolist()}),
        {"t": TIMES.to_pydatetime().tolist()},
        {"t": [time.isoformat() for time in TIMES]},
    ],
    ids=["pandas", "polars", "objects", "text"],
)
def test_zoned_times_say_that_they_are_in_utc(X, tmp_path):
    kigi.DecisionTreeClassifier().fit(X, IS_LATE).save(tmp_path / "model.kigi")
    model = kigi.load(tmp_path / "model.kigi")
    assert "t <= 2024-01-02 14:00:00 UTC" in model.rules()
    assert "t = 2024-01-02 15:00:00 UTC" in model.explain(X).sentence(48)
    assert "t: 2024-01-02 15:00:00 UTC" in model.path({"t": TIMES[48]})


def test_times_without_a_zone_are_shown_as_they_are():
    model = kigi.DecisionTreeClassifier().fit({"t": TIMES.tz_localize(None)}, IS_LATE)
    assert "UTC" not in model.rules()


def half_zoned(zone, first, as_text):
    clock = TIMES.tz_localize(None)
    times = [t.tz_localize(zone) if row % 2 == first else t for row, t in enumerate(clock)]
    return [time.isoformat() if as_text else time.to_pydatetime() for time in times]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("as_text", [False, True])
def test_times_with_and_without_a_zone_are_refused(first, as_text, tmp_path):
    times = pd.Series(half_zoned("Asia/Tokyo", first, as_text), dtype=object)
    table = pd.DataFrame({"t": times, "y": IS_LATE * 1.0})
    table.to_csv(tmp_path / "times.csv", index=False)
    for use in (
        lambda: kigi.DecisionTreeClassifier().fit(table[["t"]], IS_LATE),
        lambda: kigi.Forecaster(horizon=2).fit(table, time="t", target="y"),
        lambda: kigi.read_table(tmp_path / "times.csv"),
    ):
        with pytest.raises(InputError, match=r"'t' mixes times with a zone, such as '.*\+09:00'"):
            use()


@pytest.mark.parametrize("first", [0, 1])
def test_utc_beside_no_zone_is_read_as_written(first, tmp_path):
    X, clock = {"t": half_zoned("UTC", first, as_text=True)}, TIMES.tz_localize(None)
    model = kigi.DecisionTreeClassifier().fit(X, y := clock.hour > 11)
    assert model.rules() == kigi.DecisionTreeClassifier().fit({"t": clock}, y).rules()
    assert model.score(X, y) == 1
    pl.DataFrame(X).write_csv(tmp_path / "times.csv")
    assert kigi.read_table(tmp_path / "times.csv")["t"].to_list() == clock.tolist()
