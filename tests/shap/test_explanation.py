"""What `explain` and `kigi explain` give a person."""

import datetime as dt
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import picture_checks
import polars as pl
import pytest
from command_line import run
from estimators import CLASSIFIERS, REGRESSORS
from numpy.testing import assert_allclose, assert_array_equal

import kigi
from kigi.explain.shap.probability import probability_parts

# Rent is 100, plus 60 in the city, plus 20 for two rooms. Each of the four kinds is as common.
FLATS = {"area": ["city", "village"] * 20, "rooms": [1, 1, 2, 2] * 10}
RENT = pl.Series("rent", [160, 100, 180, 120] * 10)


@pytest.fixture(scope="module")
def rents():
    return kigi.DecisionTreeRegressor(ccp_alpha=0).fit(FLATS, RENT)


@pytest.fixture(scope="module")
def penguins():
    return picture_checks.penguins()


@pytest.mark.parametrize("make", [*CLASSIFIERS.values(), *REGRESSORS.values()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_estimator_adds_up_and_can_be_told(make, n_classes, penguins):
    X, y = penguins
    model = make().fit(X, y.rank("dense").to_numpy() % n_classes)
    explanation, raw = model.explain(X), model.predict_raw(X)
    assert explanation.values.shape == (*X.shape, *raw.shape[1:])
    assert explanation.feature_names == X.columns
    assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, raw, atol=1e-10)
    assert "bill_length_mm" in explanation.text(0)
    assert "bill_length_mm" in str(explanation)


def test_a_row_reads_as_worked_by_hand(rents):
    assert rents.explain({"area": "city", "rooms": 1}).sentence() == (
        "Prediction: 160. On average the predicted rent is 140, and for this row it is 160. "
        "What counts most: area = city raises it by 30; rooms = 1 lowers it by 10."
    )
    assert "「area = city」で 30 上昇" in rents.explain(FLATS, "ja").sentence(0)
    assert_allclose(rents.explain(FLATS).importances, [30, 10])


def test_each_target_starts_from_its_own_average():
    both = pl.DataFrame({"rent": RENT, "deposit": 2 * RENT})
    model = kigi.RandomForestRegressor(2, bootstrap=False, max_features=1.0).fit(FLATS, both)
    told = model.explain(FLATS).sentence(0)
    assert "rent is 140, and for this row it is 160" in told
    assert "deposit is 280, and for this row it is 320" in told


@pytest.mark.parametrize(
    "row", [["city", 1], ("city", 1), pd.Series({"rooms": 1, "area": "city"}), [["city", 1]]]
)
def test_one_row_in_any_form(rents, row):
    assert_allclose(rents.explain(row).values, [[30, -10]])


def test_cells_are_the_users_own(rents):
    text = rents.explain({"rooms": [1, None], "area": ["city", "<b>moon</b>"]}).text(-1)
    assert "area = <b>moon</b> (not seen in training)" in text
    assert "rooms = missing" in text
    days = [dt.date(2024, 1, 5), dt.date(2024, 3, 1)]
    by_day = kigi.DecisionTreeRegressor().fit({"day": days}, [0, 1])
    assert "day = 2024-03-01 raises" in by_day.explain({"day": days}).sentence(1)
    narrow = np.float32([[0.1], [0.7]])
    explanation = kigi.DecisionTreeRegressor().fit(narrow, [0, 1]).explain(narrow)
    narrow[:] = 5
    assert "x0 = 0.1 lowers" in explanation.sentence(0)


def test_markup_stays_text(rents):
    explanation = rents.explain({"area": "<b>moon</b>", "rooms": 1})
    for page in (explanation._repr_html_(), str(explanation.plot())):
        assert "&lt;b&gt;moon" in page
        assert "<b>" not in page


@pytest.mark.parametrize("make", CLASSIFIERS.values())
@pytest.mark.parametrize("lang", ["en", "ja"])
def test_two_classes_are_told_for_the_second_with_the_sign_of_the_values(make, lang):
    explanation = make().fit(FLATS, np.where(RENT > 140, "dear", "cheap")).explain(FLATS, lang)
    values = explanation.values if explanation.values.ndim == 2 else explanation.values[:, :, 1]
    assert values[0, 0] > 0 > values[1, 0]
    named = re.compile("probability of dear|dear の確率")
    assert named.search(explanation.ranking())
    for row, cell, word in [(0, "city", "raises|上昇"), (1, "village", "lowers|低下")]:
        sentence, picture = explanation.sentence(row), str(explanation.plot(row))
        assert re.search(f"area = {cell}( |」で [.0-9]+ ポイント)({word})", sentence)
        assert named.search(sentence)
        assert named.search(picture)
        amount = re.search(r"([.0-9]+) (points|ポイント)", sentence)[1]
        assert ("+" if values[row, 0] > 0 else "−") + amount in picture


def test_more_classes_are_told_for_the_predicted_one(penguins):
    model = kigi.DecisionTreeClassifier().fit(*penguins)
    explanation, predicted = model.explain(penguins[0]), model.predict(penguins[0])
    for row in (0, 200, 300):
        own = explanation.values[row, :, model.classes_.tolist().index(predicted[row])]
        assert f"the probability of {predicted[row]}" in explanation.sentence(row)
        amount = re.search(r"raises it by (\S+) points", explanation.sentence(row))[1]
        assert float(amount) == pytest.approx(100 * own.max(), abs=0.1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_booster_is_told_in_probabilities_that_add_up(n_classes, penguins):
    X, y = penguins[0], penguins[1].rank("dense").to_numpy() % n_classes
    model = kigi.GradientBoostingClassifier(n_estimators=30).fit(X, y)
    explanation, probabilities = model.explain(X), model.predict_proba(X)
    for row in range(0, len(X), 7):
        text = explanation.text(row, row % n_classes)
        steps, totals = np.float64(re.findall(r"([-+][.\d]+) +(-?[.\d]+)%", text)).T
        start, end = map(float, re.findall(r"row +([.\d]+)%", text))
        assert end == pytest.approx(100 * probabilities[row, row % n_classes], abs=0.051)
        assert_allclose([*(start + steps.cumsum()), totals[-1]], [*totals, end], atol=1e-9)
        assert -0.2 <= totals.min() <= totals.max() <= 100.2
        told = re.findall(r"(raise|lower)s? it by (\S+) points", " ".join(text.split()))
        moves = [float(by) * (1 if way == "raise" else -1) for way, by in told]
        assert start + sum(moves) == pytest.approx(end)
    for lang in ("en", "ja"):
        told = model.explain(X, lang).text(0) + model.explain(X, lang).ranking()
        assert not re.search("log-odds|score|オッズ|スコア", told)


def test_changes_in_probability_as_worked_by_hand():
    """Even odds, times 6 and 1.5 and over 3, are 75%. The fall alone would reach 25%, and the
    rises alone 90%, so the lesser that they cancel is 15 points."""
    shap = np.log([6, 1.5, 1 / 3]).reshape(1, 3, 1)
    before, parts = probability_parts(SimpleNamespace(link="logistic"), np.zeros((1, 1)), shap, 1)
    rises = 0.4 * np.log([6, 1.5]) / np.log(9)
    assert_allclose([*before, *parts[0]], [0.5, *rises, -0.15])


def test_a_column_that_helps_a_rival_more_lowers_the_probability():
    shap = np.array([[[1.0, 3, 1], [2, 0, 0]]])
    _, parts = probability_parts(SimpleNamespace(link="softmax"), np.zeros((1, 3)), shap, 0)
    assert parts[0, 0] < 0 < parts[0, 1]
    assert parts.sum() == pytest.approx(1 / (2 + np.exp(-2)) - 1 / 3)


def test_the_command_names_the_class_of_a_lone_output(tmp_path):
    model, data = tmp_path / "rent.kigi", tmp_path / "flats.csv"
    booster = kigi.GradientBoostingClassifier(n_estimators=10)
    booster.fit(FLATS, np.where(RENT > 140, "dear", "cheap")).save(model)
    pl.DataFrame(FLATS).write_csv(data)
    assert "probability of dear" in run("explain", model, data, "--row", 1).out
    assert "log-odds of dear" in run("explain", model, data, "--out", tmp_path / "all.csv").err


def test_a_class_that_is_a_number_is_not_mistaken_for_a_probability():
    model = kigi.DecisionTreeClassifier().fit(FLATS, (RENT > 140).cast(int))
    assert "the probability of class 1 is 50%" in model.explain(FLATS).sentence(0)


def test_a_row_is_told_for_a_chosen_class():
    model = kigi.GradientBoostingClassifier(n_estimators=10)
    explanation = model.fit(FLATS, np.where(RENT > 140, "dear", "cheap")).explain(FLATS)
    assert "probability of cheap" in explanation.sentence(1, "cheap")
    assert "area = village raises" in explanation.sentence(1, "cheap")
    assert "area = village lowers" in explanation.sentence(1, "dear")
    with pytest.raises(ValueError, match="classes are cheap, dear"):
        explanation.sentence(1, "free")
    with pytest.raises(ValueError, match="no row 40"):
        explanation.sentence(40)


def test_no_rows_no_splits_and_pickle(rents):
    assert "0 rows" in str(rents.explain({"area": [], "rooms": []}))
    flat = kigi.DecisionTreeRegressor().fit(FLATS, [7] * 40).explain(FLATS)
    assert "No column moves" in flat.text(0)
    assert "No column moves" in flat.ranking()
    assert str(flat.plot(0)).startswith("<svg")
    assert_array_equal(pickle.loads(pickle.dumps(flat)).base_values, [7] * 40)


def test_the_command(rents, tmp_path):
    model, data = tmp_path / "rent.kigi", tmp_path / "flats.csv"
    rents.save(model)
    pl.DataFrame(FLATS).write_csv(data)
    told = run("explain", model, data, "--row", 2, "--out", tmp_path / "row.svg")
    assert "rooms = 2 raises it by 10" in told.out
    assert "rooms = 2" in (tmp_path / "row.svg").read_text("utf-8")
    ranked = run("explain", model, data).out
    assert ranked.index("area") < ranked.index("rooms")
    assert run("explain", model, data, "--out", tmp_path / "all.csv").status == 0
    written = pl.read_csv(tmp_path / "all.csv")
    assert_allclose(written.select("base_value", "shap_area", "shap_rooms").sum_horizontal(), RENT)
    for mistake, hint in [
        (("--row", 40), "no row 40"),
        (("--row", 0, "--class", "a"), "no classes"),
    ]:
        failed = run("explain", model, data, *mistake)
        assert failed.status == 1
        assert hint in failed.err
