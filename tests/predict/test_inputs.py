"""Every way of handing rows over gives the same bits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import CLASSIFIERS
from numpy.testing import assert_array_equal

import kigi
from kigi.model.serving import predict


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=900), "n": rng.integers(9, size=900)}
    table = pd.DataFrame({**columns, "shop": rng.choice(list("abcd"), 900)})
    return table.mask(rng.random(table.shape) < 0.1)


@pytest.fixture(scope="module", params=CLASSIFIERS)
def model(request, frame):
    y = (frame["x"] > 0).astype(int) + (frame["shop"] == "a") + (frame["n"] > 6)
    return CLASSIFIERS[request.param]().fit(frame, y.astype(str))


def test_a_frame_in_parts_is_the_frame_whole(model, frame, monkeypatch):
    frame = frame.assign(shop=frame["shop"].mask(frame.index > 800, "new"))
    expected = model.predict(frame), model.predict_proba(frame)
    monkeypatch.setattr(predict, "_FRAME_ROWS_AT_ONCE", 128)
    for X in (frame, frame.astype({"shop": object}), pl.from_pandas(frame)):
        assert len(predict.row_parts(X, model.model_.schema, 128)) == 8
        assert_array_equal(model.predict(X), expected[0], strict=True)
        assert_array_equal(model.predict_proba(X), expected[1], strict=True)
    with pytest.raises(ValueError, match="'many'"):
        model.predict(frame.assign(n=frame["n"].astype(object).mask(frame.index == 899, "many")))


def test_one_row_is_its_row_of_the_batch(model, frame):
    classes, shares = model.predict(frame), model.predict_proba(frame)
    for index, row in enumerate(frame.head(40).to_dict("records")):
        for form in (row, list(row.values()), frame.iloc[index], frame.iloc[[index]]):
            assert model.predict_one(form) == classes[index]
            assert_array_equal(model.predict_proba_one(form), shares[index])


def test_one_row_of_floats_is_left_writable_and_must_fit():
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = CLASSIFIERS["tree"]().fit(X, X[:, 0] > 0)
    row = X[0].copy()
    assert model.predict_one(row) is model.predict_one(np.float32(row)) is bool(row[0] > 0)
    assert row.flags.writeable
    with pytest.raises(ValueError, match="2 features"):
        model.predict_one(row[:2])


def test_a_column_that_no_split_uses_is_still_checked(frame):
    X = frame.assign(idle="same", count=1)
    model = CLASSIFIERS["tree"]().fit(X, frame["x"] > 0)
    assert_array_equal(model.predict(pl.from_pandas(X)), frame["x"] > 0)
    for wrong in (X.drop(columns="idle"), X.assign(idle=1.5), X.assign(count="many")):
        with pytest.raises(ValueError, match=r"'idle'|'count'"):
            model.predict(wrong)
    with pytest.raises(ValueError, match="'idle'"):
        model.predict({**X, "idle": pl.Series(["short"])})


def test_a_few_rows_of_a_type_with_many_categories_predict_as_their_text():
    rng = np.random.default_rng(0)
    labels = np.array([f"id{number}" for number in range(800)], object)
    codes = rng.integers(800, size=8000)
    X = pd.DataFrame({"label": labels[codes]})
    model = kigi.GradientBoostingRegressor(10).fit(X, codes % 7 * 1.0)
    text = pd.DataFrame({"label": [*labels[::-40], None, "new"]})
    coded = text.astype(pd.CategoricalDtype(["new", *labels]))
    assert len(np.unique(model.predict(text))) > 3
    for rows in (slice(None), slice(20, 21)):
        assert np.array_equal(model.predict(coded[rows]), model.predict(text[rows]))
