"""An additive model's tables are the whole model."""

import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from additive_tables import MODELS, ORDERS, fitted, new_rows, shop
from scipy import sparse

import kigi
from kigi.features.encode import encode


def by_tables(model, X):
    values, total = encode(X, model.schema, "").dense(), model.additive.base
    for term in model.additive.terms:
        entries = [axis.entries(values[:, axis.feature], model.schema) for axis in term.axes]
        total = total + term.points[tuple(entries)]
    return total


def names_of(model, n_axes):
    terms = [own for own in model.model_.additive.terms if len(own.axes) == n_axes]
    return [{model.model_.schema.names[axis.feature] for axis in own.axes} for own in terms]


@pytest.mark.parametrize("name", MODELS)
def test_the_tables_add_up_to_the_raw_score(name, tmp_path):
    fitted(name).save(tmp_path / "model.kigi")
    model, X = kigi.load(tmp_path / "model.kigi"), pl.concat([shop()[0], new_rows()])
    total = by_tables(model.model_, X)
    if name == "quantiles":
        np.testing.assert_allclose(np.sort(total), model.predict(X), atol=1e-10)
    else:
        np.testing.assert_allclose(total.squeeze(), model.predict_raw(X), atol=1e-10)
    assert model.rules() == fitted(name).rules()


def fits(entry, value):
    """As a person would read an entry."""
    if value is None or entry == "(missing)":
        return value is None and entry == "(missing)"
    if isinstance(value, str):
        return entry in (value, "(any other)")
    low, high = (re.search(rf"{word} ([-\d.]+)", entry) for word in ("over", "up to"))
    return (not low or value > float(low[1])) and (not high or value <= float(high[1]))


def test_a_reader_of_the_printed_rules_gets_the_prediction():
    (X, y), columns = shop(), ["price", "age", "city", "store"]
    city = pl.col("city").replace({'=1+"x"': "大阪"})
    model = kigi.GradientBoostingRegressor(interaction_cst=[("price", "city"), "no_interactions"])
    text = model.fit(X[columns].with_columns(city), y).rules()
    start, new = (
        float(re.search(r"Start from ([-\d.]+),", text)[1]),
        new_rows()[columns].with_columns(city),
    )
    parts, totals = re.split(r"\n── (.+?) ─+\n\n", text)[1:], np.full(len(new), start)
    assert sorted(parts[::2]) == sorted([*columns, "price with city"])
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        lines = [re.split(r"\s{2,}", own.strip()) for own in body.split("\n\n")[0].splitlines()]
        down, _, across = title.partition(" with ")
        headings, _, *rows = lines[bool(across) :]
        for number, row in enumerate(new.iter_rows(named=True)):
            cells = next(own for own in rows if fits(own[0], row[down]))
            place = 1 + (
                across != "" and [fits(own, row[across]) for own in headings[1:]].index(True)
            )
            totals[number] += float(cells[place])
    np.testing.assert_allclose(totals, model.predict(new), atol=1e-10)


def test_a_path_adds_up_one_row():
    model, row = fitted("amount"), new_rows().row(3, named=True)
    *points, total = map(float, re.findall(r"  ([-+]?\d+\.\d+)$", model.path(row), re.MULTILINE))
    assert sum(points) == pytest.approx(total) == model.predict_one(row)


def test_merging_leaves_a_small_tree_for_each_term_and_costs_little():
    (X, y), (new, actual) = shop(), shop(3000, seed=2)
    model = fitted("amount")
    assert len(model.model_.trees) == len(model.model_.additive.terms) <= 10
    assert model.model_.linear is None
    grown = kigi.GradientBoostingRegressor()._adopt(model.trace(X, y)._model)
    assert grown.model_.trees.nodes.sum() > 10 * model.model_.trees.nodes.sum()
    merged, before = (np.std(own.predict(new) - actual) for own in (model, grown))
    assert merged < 1.01 * before
    assert "added up into a table" in str(model.trace(X, y))
    with pytest.raises(ValueError, match="no rounds left"):
        model.staged_predict(X)


def test_what_training_never_saw_adds_nothing_and_what_it_saw_missing_is_learned():
    tables = {
        fitted("amount").model_.schema.names[own.axes[0].feature]: own.points[:, 0]
        for own in fitted("amount").model_.additive.terms
    }
    assert tables["price"][-1] == tables["city"][-2] == tables["store"][-2] == 0
    assert 2 < tables["age"][-1] < 3.5


def test_shap_values_are_the_points():
    model, X = fitted("amount"), new_rows()
    term = next(own for own in model.model_.additive.terms if own.axes[0].feature == 0)
    points = term.points[term.axes[0].entries(X["price"].to_numpy(), model.model_.schema), 0]
    np.testing.assert_allclose(model.explain(X).values[:, 0], points, atol=0.01)


def test_kigi_finds_the_pair_that_acts_together():
    assert names_of(fitted("three classes"), 2) == [{"price", "city"}]
    X = np.random.default_rng(0).normal(size=(1000, 12))
    model = kigi.GradientBoostingRegressor(interaction_cst=2)
    model.fit(
        sparse.csr_array(X), X[:, 3] * X[:, 9] + X[:, 0] + 2 * ((X[:, 5] > 0) ^ (X[:, 6] > 0))
    )
    assert sorted(map(sorted, names_of(model, 2))) == [["x3", "x9"], ["x5", "x6"]]


@pytest.mark.parametrize("constraint", [2, [("price", "city"), "no_interactions"]])
def test_a_monotone_column_stays_so(constraint):
    model = kigi.GradientBoostingRegressor(interaction_cst=constraint, monotonic_cst={"price": 1})
    model.set_params(category_order=ORDERS).fit(*shop())
    sweep = [model.predict(new_rows().with_columns(price=own)) for own in np.linspace(0, 10, 60)]
    assert np.diff(sweep, axis=0).min() >= 0 < np.ptp(sweep, axis=0).max()
    assert model.model_.additive is not None


def test_a_ranker_and_several_targets_have_tables():
    (X, y), settings = shop(), {"interaction_cst": 1, "n_jobs": 1}
    ranker = kigi.GradientBoostingRanker(10, **settings)
    ranker.fit(X, np.digitize(y, [7, 10]), groups=np.arange(len(y)) // 10)
    both = kigi.GradientBoostingRegressor(**settings).fit(X, np.c_[y, 1000 * X["price"]])
    for model in ranker, both:
        np.testing.assert_allclose(
            by_tables(model.model_, X).squeeze(), model.predict(X), atol=1e-9
        )
    assert both.score(X, np.c_[y, 1000 * X["price"]]) > 0.9
    assert str(both.report(X[:50])).count("<summary>Table of points") == 2 * len(both.model_.trees)


@pytest.mark.parametrize("y", [[5.0] * 30, [1.0, 2.0]])
def test_a_model_with_nothing_to_learn(y):
    X = np.ones((len(y), 2))
    model = kigi.GradientBoostingRegressor(interaction_cst=3).fit(X, y)
    np.testing.assert_allclose(model.predict(X), np.mean(y))
    assert "add nothing: x0, x1" in model.rules()
    assert "Start from" in str(model.plot())


@pytest.mark.parametrize(
    ("key", "value"), [("feature", 99), ("edges", [2.0, 1.0]), ("edges", []), ("span", [])]
)
def test_a_damaged_table_is_refused(key, value, tmp_path):
    fitted("amount").save(tmp_path / "good.kigi")
    with (
        zipfile.ZipFile(tmp_path / "good.kigi") as good,
        zipfile.ZipFile(tmp_path / "bad.kigi", "w") as bad,
    ):
        members = {name: good.read(name) for name in good.namelist()}
        document = json.loads(members["model.json"])
        document["model"]["additive"]["terms"][0]["axes"][0][key] = value
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            bad.writestr(name, content)
    with pytest.raises(ValueError, match="bad terms"):
        kigi.load(tmp_path / "bad.kigi")


def test_an_exposure_is_added_to_the_tables():
    X, y = shop(400)
    X = X.select("price", "city", years=1 + pl.col("price") % 1)
    model = kigi.GradientBoostingRegressor(loss="poisson", interaction_cst=0, max_bins=8)
    model.set_params(exposure_column="years").fit(X, np.exp(y / 5).round())
    totals = by_tables(model.model_, X)[:, 0] + np.log(X["years"].to_numpy())
    np.testing.assert_allclose(np.exp(totals), model.predict(X))
    assert "Add the row's log(years) too" in model.rules()
    assert f"Prediction: {model.predict(X)[0]:.7g}" in model.path(X.row(0, named=True))
    assert "+LN($C2)" in model.export("excel")


def test_more_rounds_keep_the_pairs_and_renew_the_tables():
    (X, y), settings = shop(400), {"interaction_cst": 1, "derive": False}
    model = kigi.GradientBoostingRegressor(10, warm_start=True, **settings).fit(X, y)
    model.set_params(n_estimators=25).fit(X, y)
    assert model.rules() == kigi.GradientBoostingRegressor(25, **settings).fit(X, y).rules()


def test_the_picture_and_the_report_show_every_term_in_both_languages():
    model, (X, _) = fitted("three classes"), shop(30)
    picture, page = model.plot(row=X.row(0, named=True)), model.report(X, lang="ja")
    for document in str(picture), str(page):
        titles = re.findall(r'class="chart".*\n<title>(.*?)</title>', document)
        assert {"price", "age", "city", "size", "member"} <= set(titles)
    assert "price with city" in str(picture)
    assert "price と city" in str(page)
