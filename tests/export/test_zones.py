"""Where a model reads a column's clock, a time zone may be neither added nor lost."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_corpus import assert_same
from export_runners import node, python_module

import kigi

TIMES = pd.date_range("2024-01-01", periods=24 * 30, freq="h")
NINE = dt.datetime(2024, 3, 1, 9)
ZONED = pytest.mark.parametrize("zoned", [False, True])


def written(zoned):
    return [f"2024-03-01T{hour}:00{'+09:00' * zoned}" for hour in ("09", "18")]


@cache
def fitted(zoned, derive="auto"):
    X = pd.DataFrame({"at": TIMES.tz_localize("Asia/Tokyo") if zoned else TIMES})
    return kigi.DecisionTreeRegressor(derive=derive).fit(X, 1.0 * (TIMES.hour == 9))


def tables(zoned):
    times = pd.Series([NINE]).dt.tz_localize("Asia/Tokyo" if zoned else None)
    frame = times.to_frame("at")
    return frame, pl.from_pandas(frame), {"at": times.tolist()}, {"at": written(zoned)[:1]}


@ZONED
def test_the_library_refuses_the_other_kind_of_time(zoned, tmp_path):
    fitted(zoned).save(tmp_path / "model.kigi")
    complaint = f"'at' had {'a' if zoned else 'no'} time zone"
    for tree in (fitted(zoned), kigi.load(tmp_path / "model.kigi")):
        assert [tree.predict(X).tolist() for X in tables(zoned)] == [[1]] * 4
        assert len(tree.predict(pd.DataFrame({"at": np.array(["NaT"], "M8[us]")}))) == 1
        for X in (*tables(not zoned), {"at": written(True) + written(False)}):
            with pytest.raises(ValueError, match=complaint):
                tree.predict(X)
        with pytest.raises(ValueError, match=complaint):
            tree.predict_one({"at": written(not zoned)[0]})


def test_a_model_that_reads_no_clock_takes_either():
    tree = fitted(False, derive=False)
    assert tree.predict({"at": ["2024-01-05T18:00+09:00", "2024-01-05T09:00"]}).tolist() == [
        *tree.predict({"at": ["2024-01-05T09:00"] * 2})
    ]


@ZONED
def test_exports_refuse_it_too(zoned, target, run_export):
    model, rows = fitted(zoned).model_, [{"at": at} for at in (*written(zoned), None)]
    wanted = fitted(zoned).predict(rows)
    assert wanted[:2].tolist() == [1, 0]
    assert_same(model, run_export(model, rows), (wanted, wanted))
    # C has no message. Its runner fails on the position that it returns.
    with pytest.raises(Exception, match="^$" if target.startswith("c") else "zone"):
        run_export(model, [{"at": written(not zoned)[0]}])


def test_utc_shifts_nothing_where_training_had_no_zone(run_export):
    rows = [{"at": at + zone} for at in written(False) for zone in ("Z", "+00", "-00:00")]
    wanted, tree = np.repeat([1.0, 0.0], 3), fitted(False)
    assert tree.predict(rows).tolist() == wanted.tolist()
    assert tree.predict(pd.DataFrame({"at": pd.to_datetime([NINE], utc=True)})).tolist() == [1]
    assert_same(tree.model_, run_export(tree.model_, rows), (wanted, wanted))


def test_each_languages_own_type_of_time(tmp_path):
    predict = python_module(fitted(False).model_)["predict"]
    assert predict({"at": NINE}) == 1
    assert predict({"at": NINE.replace(tzinfo=dt.UTC)}) == 1
    with pytest.raises(TypeError, match="no zone"):
        predict({"at": NINE.replace(tzinfo=dt.timezone(dt.timedelta(hours=9)))})
    script = """
        try { console.log(model.predict({ at: new Date(2024, 2, 1, 9) })); }
        catch (error) { console.log(JSON.stringify(error.message)); }
    """
    assert node(fitted(True).model_, script, tmp_path) == 1
    assert node(fitted(True).model_, "console.log(model.columns[0].zoned);", tmp_path) is True
    assert "no zone" in node(fitted(False).model_, script, tmp_path)
