"""A time that came with a zone is shown in UTC, and never as if it were the user's own clock."""

import pandas as pd
import polars as pl
import pytest

import kigi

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
