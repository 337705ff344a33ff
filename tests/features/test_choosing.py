"""Features are found where they matter, left out where they do not, and flatter no score."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import CLASSIFIERS, REGRESSORS
from raw_tables import dated_rows, reviews, shop_table
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.svm import LinearSVC

import kigi
from kigi.features.tokens import Vocabulary
from kigi.kernels.text.linear import N_MODELS, descend


def derived(estimator):
    schema = estimator.model_.schema
    return schema.names[len(schema.inputs) :]


def training_table(estimator, X, y):
    return estimator._learn(X, y)[1].table


@pytest.mark.parametrize("kind", REGRESSORS)
def test_hours_and_weekdays_carry_over_to_later_rows(kind):
    X, y = dated_rows(2400)
    assert REGRESSORS[kind]().fit(X[:1800], y[:1800]).score(X[1800:], y[1800:]) > 0.9
    plain = REGRESSORS[kind]().set_params(derive=False).fit(X[:1800], y[:1800])
    assert plain.score(X[1800:], y[1800:]) < 0.1


def test_a_part_that_has_not_come_round_again_is_left_out():
    X, y = dated_rows(2400)
    assert derived(kigi.DecisionTreeRegressor().fit(X, y)) == ["weekday of time", "hour of time"]


def test_pay_day_is_found_and_the_weather_of_single_days_is_not():
    random = np.random.default_rng(0)
    days = pd.date_range("2023-01-01", periods=400).repeat(8)
    weather = random.normal(size=400).repeat(8) + random.normal(size=3200)
    name = "day of month of day"
    assert name not in derived(kigi.DecisionTreeRegressor().fit({"day": days}, weather))
    paid = weather + 3 * (days.day == 25)
    assert name in derived(kigi.DecisionTreeRegressor().fit({"day": days}, paid))


def test_a_weak_weekday_is_found_beside_a_strong_column():
    random = np.random.default_rng(1)
    X = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=400), "area": random.random(400)})
    y = 30 * X.area + (X.day.dt.day_of_week > 4) + random.normal(0, 0.3, 400)
    assert "weekday of day" in derived(kigi.GradientBoostingRegressor().fit(X, y))


def test_later_dates_get_the_recent_level_and_not_the_last_day_s():
    random = np.random.default_rng(0)
    days, weather = pd.date_range("2023-01-01", periods=200), random.normal(size=200)
    weather[-2:] = 3
    y = weather.repeat(10) + random.normal(0, 0.1, 2000)
    later = {"day": pd.date_range("2023-09-01", periods=7)}
    model = kigi.GradientBoostingRegressor().fit({"day": days.repeat(10)}, y)
    assert abs(model.predict(later).mean()) < 1
    trend = np.arange(2000) / 200 + random.normal(0, 0.1, 2000)
    assert model.fit({"day": days.repeat(10)}, trend).predict(later).mean() > 9.7


def test_a_zone_keeps_its_own_clock_in_any_library():
    X, y = dated_rows(24 * 300)
    X["time"] = X.time.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    y = 1.0 * (X.time.dt.hour == 9)
    for table in (X, pl.from_pandas(X)):
        tree = kigi.DecisionTreeRegressor().fit(table, y)
        times = ["2030-01-10T14:30Z", "2030-07-10T13:30Z", "2030-07-10T23:30+09:00"]
        assert tree.predict({"time": times}).tolist() == [1, 1, 0]


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("lang", ["en", "ja"])
def test_new_sentences_are_read(kind, lang):
    texts, is_angry = reviews(900, lang)
    model = CLASSIFIERS[kind]().fit({"review": texts[:600]}, is_angry[:600])
    assert model.score({"review": texts[600:]}, is_angry[600:]) > 0.97
    assert derived(model)[0] == f'review contains "{"返品" if lang == "ja" else "refund"}"'


def test_many_weak_words_add_up():
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnop"), 6)) for _ in range(400)]
    effects, drawn = random.normal(size=400), random.integers(0, 400, (3000, 10))
    X = pd.DataFrame({"text": [" ".join(words[k] for k in row) for row in drawn]})
    y = effects[drawn].sum(axis=1)
    assert kigi.GradientBoostingRegressor().fit(X[:2400], y[:2400]).score(X[2400:], y[2400:]) > 0.9


@pytest.mark.kernels
@pytest.mark.parametrize("is_hinge", [False, True])
def test_token_weights_are_those_of_scikit_learn(is_hinge):
    random = np.random.default_rng(0)
    texts = [bytes(random.integers(97, 109, 5).tolist()) for _ in range(80)]
    starts, tokens = Vocabulary(tuple("abcdefghijkl")).matches(texts)
    squares, y = random.uniform(0.5, 2, 12).astype(np.float32), random.choice([-1.0, 1.0], 80)
    costs = random.uniform(0, 2, (80, N_MODELS)).astype(np.float32)
    duals = np.zeros(costs.size, np.float32)
    weights = np.zeros(12 * N_MODELS, np.float32)
    for _ in range(200):
        order, rows = random.permutation(80), np.arange(80)
        descend(order, rows, starts, tokens, squares, y, costs.ravel(), is_hinge, duals, weights)
    X = sparse.csr_array((np.ones(len(tokens)), tokens, starts)).toarray()
    X = X / np.sqrt(X.sum(axis=1, keepdims=True)) * np.sqrt(squares)
    peer = LinearSVC(C=0.5, tol=1e-8) if is_hinge else Ridge(1.0)
    peer.set_params(fit_intercept=False).fit(X, y, costs[:, 3])
    np.testing.assert_allclose(weights[3::N_MODELS], peer.coef_.ravel() * squares**0.5, atol=1e-4)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_useless_dates_text_and_codes_give_no_features(kind):
    X, _ = shop_table(1000)
    y = X.area + np.random.default_rng(5).normal(size=1000)
    model = REGRESSORS[kind]().set_params(derive=["calendar", "words", "labels"])
    assert derived(model.fit(X, y)) == []


def test_intervals_hold_with_learned_features():
    X, y = shop_table(6000)
    model = kigi.GradientBoostingRegressor().fit(X[:2000], y[:2000])
    assert {"wording of review", "usual price for this postcode"} <= set(derived(model))
    lower, upper = model.predict_interval(X[2000:], 0.9)
    assert 0.87 < np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) < 0.93


def test_no_row_s_features_have_seen_its_own_target():
    X, y = shop_table(1000)
    changed = y.copy()
    changed[y.argmin() + 1] += 3
    model = kigi.GradientBoostingRegressor(5, derive=["labels"])
    before, after = (training_table(model, X, own).values[:, -1] for own in (y, changed))
    is_same_code = (X.postcode == X.postcode[y.argmin() + 1]).to_numpy()
    assert np.abs(after - before)[is_same_code].max() > 0.1
    assert abs(after - before)[y.argmin() + 1] < 0.02  # Only the overall mean and spread move.


def test_later_rows_teach_nothing_to_features_under_a_splitter():
    X, y = shop_table(1200)
    changed = np.r_[y[:900], np.random.default_rng(0).permutation(y[900:])]
    model = kigi.GradientBoostingRegressor(cv=TimeSeriesSplit(3), derive=["labels"])
    before, after = (training_table(model, X, own).values[:, -1] for own in (y, changed))
    assert np.corrcoef(before[900:], after[900:])[0, 1] > 0.995
    assert np.corrcoef(before[:900], after[:900])[0, 1] > 0.99


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_model_keeps_no_sentence_and_no_contact_details(kind, tmp_path):
    texts, is_angry = reviews(600, "ja")
    private = (
        " 090-1234-5678 ０３（９８７６）５４３２ zq.wv@xkj.jp 港区麻布台3丁目7-8 221 Baker Street"
    )
    texts = [text + private * bool(angry) for text, angry in zip(texts, is_angry, strict=True)]
    texts[:4] = [text + " Wolfeschlegel" * 9 for text in texts[:4]]
    REGRESSORS[kind]().fit({"review": texts}, 1.0 * is_angry).save(tmp_path / "model.kigi")
    model = json.loads(zipfile.ZipFile(tmp_path / "model.kigi").read("model.json"))["model"]
    assert model["columns"][0]["labels"] == []
    flags = [own["token"] for own in model["features"] if "token" in own]
    kept = " ".join([*flags, *(token for own in model["vocabularies"] for token in own)])
    assert flags
    assert not set(kept) & set("0123456789０３９@qxk麻布bw")


@pytest.mark.parametrize("kind", ["tree", "boost"])
def test_a_generator_of_folds_is_left_for_the_learner(kind):
    X, y = shop_table(600)
    model = REGRESSORS[kind]().set_params(cv=KFold(3).split(X))
    assert model.fit(X, np.exp(y / 2)).model_.curve is not None


def test_short_categories_stay_categories():
    random = np.random.default_rng(0)
    wards = [f"{side} {name} Park" for side in ("North", "South") for name in "ABCDEFGHIJ"]
    X = {"ward": random.choice(wards, 400)}
    tree = kigi.DecisionTreeClassifier().fit(X, [ward[0] for ward in X["ward"]])
    assert (derived(tree), tree.get_n_leaves()) == ([], 2)
    texts, is_angry = reviews(300, "en")
    marked = kigi.DecisionTreeClassifier(categorical_features=["x"]).fit({"x": texts}, is_angry)
    assert marked.model_.schema.columns[0].kind == "text"


def test_plain_models_of_numbers_derive_nothing():
    X = np.random.default_rng(0).uniform(1, 9, (500, 3))
    for model in (kigi.GradientBoostingRegressor(100), kigi.DecisionTreeRegressor(ccp_alpha=0)):
        assert derived(model.fit(X, X[:, 0] / X[:, 1])) == []


def test_a_constrained_date_stays_monotone():
    X, y = dated_rows(1000)
    model = kigi.GradientBoostingRegressor(monotonic_cst={"time": 1}).fit(
        X, y + np.arange(1000) / 99
    )
    assert (np.diff(model.predict(dated_rows(1200)[0])) >= 0).all()


@pytest.mark.parametrize("value", ["words", ["text"], True, None])
def test_an_unknown_family_is_refused(value):
    with pytest.raises(ValueError, match=r"derive.*calendar"):
        kigi.DecisionTreeRegressor(derive=value).fit([[0], [1]], [0, 1])


@pytest.fixture(scope="module")
def shop():
    X, y = shop_table(1200)
    X.loc[::17, ["review", "postcode", "ordered"]] = None
    return X, y, kigi.GradientBoostingRegressor().fit(X, y)


def test_every_way_in_gives_one_answer(shop, tmp_path):
    X, y, model = shop
    assert list(model.feature_names_in_) == list(X)
    assert len(model.feature_importances_) == model.n_features_in_ == X.shape[1]
    model.save(tmp_path / "model.kigi")
    others = [
        kigi.load(tmp_path / "model.kigi"),
        pickle.loads(pickle.dumps(model)),
        kigi.GradientBoostingRegressor(n_jobs=1).fit(pl.from_pandas(X), y),
    ]
    new, expected = X[:40], model.predict(X)[:40].tolist()
    for other in others:
        assert other.predict(new).tolist() == expected
    assert model.predict(new[new.columns[::-1]]).tolist() == expected
    assert model.predict(new.to_numpy()).tolist() == expected
    assert list(map(model.predict_one, new.to_dict("records"))) == expected
    assert model.predict(new[:1].assign(review=np.nan)).tolist() == expected[:1]
    assert model.predict(new[:0]).shape == (0,)


def test_an_eval_set_gets_the_features_too():
    X, y = shop_table(1500)
    model = kigi.GradientBoostingRegressor(300).fit(X[:999], y[:999], eval_set=(X[999:], y[999:]))
    errors = model.predict(X[999:]) - y[999:]
    assert model.validation_loss_.min() == pytest.approx(np.square(errors).mean())


@pytest.mark.parametrize(
    ("operation", "change"),
    [
        ("calendar_part", {"source": 99}),
        ("calendar_part", {"part": "era"}),
        ("calendar_part", {"offsets": []}),
        ("days_between", {"end": 2}),
        ("contains", {"token": ""}),
        ("contains", {"operation": "eval"}),
        ("text_score", {"vocabulary": 3}),
        ("label_statistic", {"source": 3}),
    ],
)
def test_a_damaged_feature_is_refused(shop, operation, change, tmp_path):
    shop[2].save(path := tmp_path / "model.kigi")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        document = json.loads(old.read("model.json"))
        features = document["model"]["features"]
        next(own for own in features if own["operation"] == operation).update(change)
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "model.json" else old.read(name))
    with pytest.raises(ValueError, match="damaged"):
        kigi.load(path)
