"""Categories with a declared order are split by position."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command_line import run
from estimators import CLASSIFIERS, REGRESSORS

import kigi
from kigi.errors import InputError
from kigi.model.checks import check_model

ORDER = ["S", "M", "L", "XL"]
SIZES = ["L", "S", "M"] * 40
PRICES = [30.0, 10.0, 20.0] * 40


def dictionary(values, order):
    codes = pa.array([order.index(value) if value else None for value in values], pa.uint8())
    whole = pa.DictionaryArray.from_arrays(codes, order, ordered=True)
    return pa.table({"size": pa.chunked_array([whole[:7], whole[7:]])})


TABLES = {
    "pandas": lambda v, order: pd.DataFrame({"size": pd.Categorical(v, order, ordered=True)}),
    "polars": lambda v, order: pl.DataFrame({"size": pl.Series(v, dtype=pl.Enum(order))}),
    "arrow": dictionary,
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_each_library_declares_an_order(table):
    tree = kigi.DecisionTreeRegressor().fit(table([*SIZES, None], ORDER), [*PRICES, 10])
    assert "size <= M" in tree.rules()
    assert "size > S" in tree.rules(lang="ja")
    asked = ["XL", "S", "M", None]
    for X in ({"size": asked}, table(asked, ORDER), table(asked, ["XL", "M", "XS", "S"])):
        assert tree.predict(X).tolist() == [30, 10, 20, 10]
    assert tree.predict_one({"size": "XL"}) == 30
    assert tree.predict({"size": ["free"]}) == tree.predict_one(["free"]) == 10


@pytest.mark.parametrize("make", [*CLASSIFIERS.values(), *REGRESSORS.values()])
def test_an_order_fits_as_its_positions_do(make, tmp_path):
    rng = np.random.default_rng(0)
    positions, x = rng.integers(3, size=150), rng.normal(size=150)
    y = (positions + x > 1).astype(int)
    X = {"size": np.array(ORDER)[positions], "x": x}
    model = make().set_params(category_order={"size": ORDER}).fit(X, y)
    model.save(tmp_path / "model.kigi")
    for twin in (model, kigi.load(tmp_path / "model.kigi"), pickle.loads(pickle.dumps(model))):
        score = getattr(twin, "predict_proba", twin.predict)
        large, larger = (score({"size": [size] * 150, "x": x}) for size in ("L", "XL"))
        assert np.array_equal(large, larger)
        assert not np.array_equal(large, score({"size": ["S"] * 150, "x": x}))
    assert "size = XL" in str(model.explain({"size": ["XL"], "x": [0.0]}))
    assert "size <= " in str(model.trace(X, y))


def test_pictures_and_reports_name_the_categories():
    X = TABLES["pandas"](SIZES, ORDER)
    tree = kigi.DecisionTreeRegressor().fit(X, PRICES)
    assert "≤ M" in tree.plot()._repr_svg_()
    assert "size ≤ M" in tree.report(X, PRICES).html


def test_monotonic_cst_follows_the_order():
    X, y = TABLES["pandas"](SIZES, ORDER), np.where(np.array(SIZES) == "M", 40, PRICES)
    model = kigi.GradientBoostingRegressor(50, monotonic_cst={"size": 1}).fit(X, y)
    small, *others = model.predict({"size": ORDER})
    assert small < others[0] <= others[1] == others[2]


def test_what_stays_unordered():
    X = TABLES["pandas"](SIZES, ORDER)
    for model in (
        kigi.DecisionTreeRegressor(categorical_features=["size"]).fit(X, PRICES),
        kigi.IsolationForest(3).fit(X),
    ):
        (column,) = model.model_.schema.columns
        assert (column.labels, column.ordered) == (("L", "M", "S"), False)


@pytest.mark.parametrize("make", [REGRESSORS["tree"], CLASSIFIERS["tree"], REGRESSORS["boost"]])
def test_an_enum_is_a_scale_unless_the_target_zigzags(make):
    rng, order = np.random.default_rng(0), list("qwertyuiop")
    codes, x = rng.integers(9, size=400), rng.normal(size=400)
    text = {"size": [None, *np.array(order)[codes[1:]].tolist()], "x": x}
    X = pl.DataFrame(text, schema_overrides={"size": pl.Enum(order)})
    for effect, is_scale in ((codes / 2, True), (abs(codes - 4), True), (codes % 3 * 2, False)):
        y = np.digitize(effect + x, [1, 3])
        model = make().fit(X, y)
        assert model.model_.schema.columns[0].ordered == is_scale
    assert np.array_equal(model.predict(X), make().fit(text, y).predict(text))
    insisting = [{"category_order": {"size": order}}, {"monotonic_cst": {"size": 1}}]
    for parameters in insisting[: 1 + ("monotonic_cst" in model.get_params())]:
        assert make().set_params(**parameters).fit(X, y).model_.schema.columns[0].ordered


def test_numbers_and_intervals_keep_their_order():
    grades = pd.Categorical([1, 3, 2] * 40, [3, 2, 1, 0], ordered=True)
    tree = kigi.DecisionTreeRegressor().fit(pd.DataFrame({"grade": grades}), PRICES)
    assert tree.predict([[0], [3.0], ["2"]]).tolist() == [30, 10, 20]
    bands = pd.DataFrame({"age": pd.cut(PRICES, [5, 15, 25, 100])})
    tree = kigi.DecisionTreeRegressor().fit(bands, PRICES)
    assert "age <= (5, 15]" in tree.rules().replace('"', "")
    assert tree.predict(bands).tolist() == PRICES


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"size": ["S", "L"]}, "'size' holds 'M', which is not in its order: S, L"),
        ({"size": ["S", "M", "L", "S"]}, "names 'S' twice"),
        ({"size": ["S", "M", "L", None]}, "has a blank"),
        ({"sise": ORDER}, "Did you mean 'size'"),
        ({"size": "SML"}, "category_order"),
        ({"size": set(ORDER)}, "category_order"),
    ],
)
def test_a_bad_order_is_named(orders, message):
    with pytest.raises(InputError, match=message):
        kigi.DecisionTreeRegressor(category_order=orders).fit({"size": SIZES}, PRICES)


@pytest.mark.parametrize(
    "damage", [{"labels": ("S", "M", "S")}, {"labels": ()}, {"kind": "number"}]
)
def test_a_damaged_order_is_refused(damage):
    model = kigi.DecisionTreeRegressor().fit(TABLES["pandas"](SIZES, ORDER), PRICES).model_
    columns = (replace(model.schema.columns[0], **damage),)
    with pytest.raises(ValueError, match="labels"):
        check_model(replace(model, schema=replace(model.schema, columns=columns)))


def test_the_command(tmp_path):
    data, new, model = (tmp_path / name for name in ("a.csv", "b.csv", "a.kigi"))
    pl.DataFrame({"size": SIZES, "grade": [1.0, 2.0] * 60, "price": PRICES}).write_csv(data)
    new.write_text("size,grade\nXL,1\nＳ,2.0\n", "utf-8")
    fit = ["fit", data, "-t", "price", "--task", "regress", "--out", model, "--order"]
    done = run(*fit, "size＝Ｓ、Ｍ、Ｌ、XL", "--order", "grade=3,2,1")
    assert "size <= M" in done.out
    assert "S < M < L < XL" in done.err
    assert [line.split(",")[-1] for line in run("predict", model, new).out.split()[1:]] == [
        "30.0", "10.0",
    ]  # fmt: skip
    assert "size <= M" in run("trace", model, data).out
    assert "'L', which is not in its order: S, M" in run(*fit, "size=S,M").err
    assert "--order takes a column" in run(*fit, "S,M,L").err
