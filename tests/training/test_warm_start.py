"""More rounds for a fitted model: the same as one longer fit, and sound on new rows."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy import sparse
from sklearn import ensemble

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor

WORDS = ["good", "bad", "late", "cheap", "broken", "kind", "fast", "box", "again", "never"]


def month(seed, shops="bdf", n_rows=500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    X["shop"], X["code"] = rng.choice(list(shops), n_rows), rng.integers(seed, seed + 4, n_rows)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, n_rows), "D")
    y = X.a * X.b + X.c + X.shop.map(ord) % 3 + X.code % 2 + (X.day.dt.day_of_week > 4) * 2
    return X, (y + rng.normal(size=n_rows) / 2).to_numpy()


X, SIGNAL = month(0)
AMOUNTS = np.exp(SIGNAL / 3)


def same_bits(first, second, rows=X):
    ours, theirs = first.model_.trees.arrays, second.model_.trees.arrays
    is_same = all(np.array_equal(ours[name], theirs[name]) for name in ours)
    return is_same and np.array_equal(first.predict_raw(rows), second.predict_raw(rows))


@pytest.mark.parametrize(
    ("kind", "y", "settings"),
    [
        (Classifier, SIGNAL > 2, {"class_weight": "balanced"}),
        (Classifier, np.digitize(SIGNAL, [1, 3]), {}),
        *(
            (Regressor, AMOUNTS, {"loss": loss})
            for loss in ["absolute_error", "huber", "quantile", "poisson", "tweedie", "gamma"]
        ),
        (Regressor, SIGNAL, {"loss": "squared_error", "linear_start": True}),
        (Regressor, SIGNAL, {"derive": ["pairs"], "monotonic_cst": {"c": 1}}),
        (Regressor, SIGNAL, {"loss": "quantile", "quantile": [0.1, 0.5, 0.9]}),
        (Regressor, np.c_[SIGNAL, AMOUNTS], {}),
        (Regressor, SIGNAL, {"sampling_method": "gradient_based"}),
        (Regressor, SIGNAL, {"interaction_cst": [[0, 1]]}),
        (Regressor, AMOUNTS, {"target_transform": "log"}),
        (Regressor, AMOUNTS, {"target_transform": "log", "loss": "absolute_error"}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_twenty_rounds_and_thirty_more_are_fifty(kind, y, settings, weighted, tmp_path):
    weights = np.arange(len(X)) % 4 if weighted else None
    settings = {**settings, "subsample": 0.7, "max_features": 0.6, "categorical_features": ["code"]}
    kind(20, **settings).fit(X, y, weights).save(tmp_path / "model.kigi")
    model = kigi.load(tmp_path / "model.kigi").set_params(warm_start=True, n_estimators=50)
    assert same_bits(model.fit(X, y, weights), kind(50, **settings).fit(X, y, weights))


@pytest.mark.filterwarnings("ignore:.*offset")
def test_so_they_are_for_other_tables_and_other_kinds_of_model():
    notes = [" ".join(own) for own in np.random.default_rng(0).choice(WORDS, (len(X), 6))]
    numbers, groups = X[list("abcd")].to_numpy(), np.arange(len(X)) // 10
    for kind, rows, y, more in [
        (Regressor, X.assign(note=notes), SIGNAL + [3 * own.count("ba") for own in notes], {}),
        (Regressor, sparse.csr_array(numbers.clip(0)), SIGNAL, {}),
        (Regressor, numbers.astype(np.float32), SIGNAL, {}),
        (partial(Regressor, loss="poisson"), numbers, AMOUNTS, {"offset": numbers[:, 3] / 9}),
        (partial(Regressor, loss="gamma", exposure_column="e"), X.assign(e=X.d**2), AMOUNTS, {}),
        (partial(Regressor, loss=lambda y, raw: (raw - y, np.ones(len(y)))), X, SIGNAL, {}),
        (kigi.GradientBoostingRanker, numbers, np.digitize(SIGNAL, [1, 3]), {"groups": groups}),
    ]:
        model = kind(4, warm_start=True).fit(rows, y, **more)
        model.set_params(n_estimators=9).fit(rows, y, **more)
        assert same_bits(model, kind(9).fit(rows, y, **more), rows)


@pytest.mark.parametrize("first", [5, 200])
@pytest.mark.parametrize("scoring", ["loss", "r2"])
def test_early_stopping_goes_on_where_it_was(first, scoring):
    settings, sets = {"learning_rate": 0.3, "scoring": scoring}, [(X, SIGNAL), month(0, n_rows=99)]
    whole = Regressor(300, **settings).fit(X, SIGNAL, eval_set=sets)
    model = Regressor(first, warm_start=True, **settings).fit(X, SIGNAL, eval_set=sets)
    done, heard = model.n_estimators_, []
    model.set_params(n_estimators=300)
    model.fit(X, SIGNAL, eval_set=sets, callbacks=[lambda *both: heard.append(both)])
    assert whole.n_estimators_ < 200
    assert same_bits(model, whole)
    assert (model.eval_scores_ == whole.eval_scores_).all()
    assert heard[0] == (done + 1, whole.eval_scores_[:, done].tolist())
    assert "Round 1" in str(model.trace(X, SIGNAL, eval_set=sets))


@pytest.mark.parametrize("rounds", [30, "auto"])
def test_new_rows_teach_new_categories_and_leave_the_old_trees_as_they_were(rounds, tmp_path):
    model = Regressor(rounds, categorical_features=["code"]).fit(X, SIGNAL)
    (later, y), (test, actual) = month(2, "abce"), month(2, "abce", 300)
    before, done, features = model.predict(test), model.n_estimators_, model.model_.schema.names
    model.set_params(warm_start=True, n_estimators=rounds if rounds == "auto" else 60)
    model.fit(later[later.columns[::-1]], y).save(tmp_path / "model.kigi")
    model = pickle.loads(pickle.dumps(kigi.load(tmp_path / "model.kigi")))
    assert model.model_.schema.names == features
    assert model.model_.schema.columns[4].labels == tuple("abcdef")
    assert (list(model.staged_predict(test))[done - 1] == before).all()
    assert np.square(model.predict(test) - actual).mean() < 0.6 * np.square(before - actual).mean()
    explained = model.explain(test[:5])
    assert explained.values.sum(1) + explained.base_values == pytest.approx(model.predict(test[:5]))
    exec(model.export("python"), exported := {})
    row = {**test.iloc[0].to_dict(), "day": str(test.day[0].date())}
    assert exported["predict"](row) == pytest.approx(model.predict_one(row))
    assert "<html" in str(model.report(test, actual).html)
    with pytest.raises(ValueError, match="warm_start on other rows"):
        model.trace(later, y)


def test_a_logarithm_goes_on_predicting_the_mean():
    model = Regressor(target_transform="log").fit(X, AMOUNTS)
    later, y = month(1)
    model.set_params(warm_start=True).fit(later, amounts := 2 * np.exp(y / 3))
    assert model.predict(later).sum() == pytest.approx(amounts.sum(), rel=0.05)


def test_classes_may_be_missing_but_not_new():
    y = np.array(["high", "low", "middle"])[np.digitize(SIGNAL, [1, 3])]
    model, some = Classifier(5, warm_start=True).fit(X, y), y != "low"
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="class 'other'"):
        model.set_params(n_estimators=10).fit(X, np.where(some, y, "other"))
    assert (model.predict_proba(X) == before).all()
    after = model.fit(X[some], y[some]).predict_proba(X)
    assert model.classes_.tolist() == ["high", "low", "middle"]
    assert (after[:, 1] < before[:, 1]).all()


def test_what_cannot_be_continued_is_refused():
    model = Regressor(5, warm_start=True).fit(X, AMOUNTS)
    before = model.model_
    with pytest.warns(UserWarning, match="learned nothing") as caught:
        assert model.fit(*month(2, "abce")).model_ is before
    assert caught[0].filename == __file__
    for settings, message in [
        ({"n_estimators": 3}, "already has 5 rounds"),
        ({"n_estimators": 9, "loss": "poisson"}, "another link"),
        ({"loss": "squared_error", "target_transform": "log"}, "another link"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(**settings).fit(X, AMOUNTS)
    with pytest.raises(ValueError, match="too few rows"):
        model.set_params(target_transform=None, n_estimators="auto").fit(X[:9], AMOUNTS[:9])
    with pytest.raises(ValueError, match="'a'"):
        model.fit(X.drop(columns="a"), AMOUNTS)


FEW_VALUES = np.random.default_rng(2).integers(0, 9, (800, 3)) * 1.0  # All libraries bin alike.
SMOOTH = np.exp(FEW_VALUES @ [0.2, -0.1, 0.05] + np.random.default_rng(3).normal(size=800) / 4)


@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
def test_a_lightgbm_model_goes_on_as_lightgbm_would(task, tmp_path):
    kind = getattr(pytest.importorskip("lightgbm"), f"LGBM{task}")
    y, settings = SMOOTH > 2 if task == "Classifier" else SMOOTH, {"max_depth": 2, "n_jobs": 1}
    first = kind(n_estimators=5, verbose=-1, **settings).fit(FEW_VALUES[:400], y[:400])
    rows = FEW_VALUES[400:], y[400:]
    expected = kind(n_estimators=4, verbose=-1, **settings).fit(*rows, init_model=first).booster_
    kigi.convert(first).save(tmp_path / "model.kigi")
    model = kigi.load(tmp_path / "model.kigi")
    model.set_params(warm_start=True, n_estimators=9, min_samples_leaf=20, **settings)
    found = model.fit(*rows).predict_raw(FEW_VALUES)
    assert found == pytest.approx(expected.predict(FEW_VALUES, raw_score=True), abs=1e-5)
    assert type(model) is getattr(kigi, f"GradientBoosting{task}")


def test_a_converted_model_keeps_its_loss():
    lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
    lgbm, xgb = partial(lightgbm.LGBMRegressor, verbose=-1), xgboost.XGBRegressor
    quantile, tweedie = {"loss": "quantile", "quantile": 0.8}, {"loss": "tweedie", "power": 1.2}
    for source, expected in [
        (lgbm(objective="quantile", alpha=0.8), quantile),
        (lgbm(objective="tweedie", tweedie_variance_power=1.2), tweedie),
        (xgb(objective="reg:quantileerror", quantile_alpha=0.8), quantile),
        (xgb(objective="reg:tweedie", tweedie_variance_power=1.2), tweedie),
        (xgb(), {"loss": "squared_error"}),
        (ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.8), quantile),
    ]:
        model = kigi.convert(source.set_params(n_estimators=3).fit(FEW_VALUES, SMOOTH))
        rows = sparse.csr_array(FEW_VALUES)  # XGBoost takes an absent cell for a blank.
        before = model.predict(rows)
        model.set_params(warm_start=True, n_estimators=6).fit(rows, SMOOTH)
        assert expected.items() <= model.get_params().items()
        stages = list(model.staged_predict(rows))
        assert (len(stages), stages[2].tolist()) == (6, before.tolist())
    for source, message in [
        (lgbm(n_estimators=2, objective="fair"), "Give loss="),
        (ensemble.RandomForestRegressor(2), "Only a boosted"),
    ]:
        with pytest.raises(ValueError, match=message):
            kigi.convert(source.fit(FEW_VALUES, SMOOTH)).set_params(warm_start=True)


def test_the_command_continues_a_saved_model_on_next_months_file(tmp_path):
    (later, y), old, new = month(2, "abce"), tmp_path / "old.kigi", tmp_path / "new.kigi"
    X.assign(y=SIGNAL).to_csv(tmp_path / "may.csv", index=False)
    later.assign(y=np.r_[y[:7], 1e9, y[8:]]).to_csv(tmp_path / "june.csv", index=False)
    first = "--model", "boost", "--set", "n_estimators=20", "--scoring", "r2", "--out", old
    assert run("fit", tmp_path / "may.csv", "-t", "y", *first).status == 0
    again = "fit", tmp_path / "june.csv", "-t", "y", "--warm-start", old, "--out", new
    done = run(*again)
    assert f"Added {kigi.load(new).n_estimators_ - kigi.load(old).n_estimators_} rounds" in done.out
    assert "r2 went from" in done.out
    assert "1,000,000,000" in done.err or "1000000000" in done.err
    test = month(2, "abce", 300)
    assert kigi.load(new).score(*test) > kigi.load(old).score(*test) + 0.1
    assert "--ignore shop cannot be used" in run(*again, "--ignore", "shop").err
    assert "--task classify cannot be used" in run(*again, "--task", "classify").err
    assert "compressed the whole model" in run(*again, "--leaves", 30).out
    assert kigi.load(new).model_.trees.n_leaves <= 30


def test_the_command_refuses_other_targets_than_the_models(tmp_path):
    table, old = X.assign(p=SIGNAL, q=AMOUNTS, r=-SIGNAL), tmp_path / "old.kigi"
    table.to_csv(file := tmp_path / "may.csv", index=False)
    Regressor(2).fit(X[["a", "b"]], table[["p", "q"]]).save(old)
    done = run("fit", file, "-t", "p", "-t", "r", "--warm-start", old, "--out", tmp_path / "new")
    assert "needs the same targets" in done.err


def test_the_command_takes_last_months_options_again(tmp_path):
    table, old, new = tmp_path / "may.csv", tmp_path / "old.kigi", tmp_path / "new.kigi"
    X.assign(y=AMOUNTS, years=1 + X.d.abs()).to_csv(table, index=False)
    given = "-t y --ignore d --keep code --task regress --exposure Years --order shop=f,b,d"
    options = f"{given} --derive calendar --interactions none --shuffle".split()
    first = "--loss", "gamma", "--set", "n_estimators=3", "--out", old
    assert run("fit", table, *options, *first).status == 0
    again = "fit", table, *options, "--warm-start", old, "--set", "n_estimators=5", "--out", new
    assert "Added 2 rounds" in run(*again).out
    assert kigi.load(new).loss == "gamma"
    assert "cannot be used" in run(*again, "--order", "shop=b,d,f").err


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        ({"monotonic_cst": {"c": -1}}, "against monotonic_cst in 'c'"),
        ({"interaction_cst": "no_interactions"}, "act together"),
        ({"interaction_cst": 1}, "act together"),
        ({"interaction_cst": [["a", "b", "day"]]}, "act together"),
    ],
)
def test_a_constraint_is_refused_if_the_earlier_trees_break_it(constraint, message):
    more = {"warm_start": True, "n_estimators": 6, **constraint}
    with pytest.raises(ValueError, match=message):
        Regressor(4).fit(X, SIGNAL).set_params(**more).fit(X, SIGNAL)
    obedient = Regressor(4, **constraint).fit(X, SIGNAL)
    assert obedient.set_params(**more).fit(*month(1, "abce")).n_estimators_ == 6


def test_targets_without_names_are_matched_by_position(tmp_path):
    Y, more = pd.DataFrame({"p": SIGNAL, "q": AMOUNTS}), {"warm_start": True, "n_estimators": 4}
    whole = Regressor(4).fit(X, Y)
    for first, second in (Y, Y.to_numpy()), (Y.to_numpy(), Y):
        assert same_bits(Regressor(2).fit(X, first).set_params(**more).fit(X, second), whole)
    Regressor(2).fit(X, Y.to_numpy()).save(path := tmp_path / "model.kigi")
    X.join(Y).to_csv(table := tmp_path / "june.csv", index=False)
    more = "--warm-start", path, "--set", "n_estimators=3", "--out", tmp_path / "new"
    assert run("fit", table, "-t", "p", "-t", "q", *more).status == 0
    assert kigi.load(tmp_path / "new").model_.targets == ("p", "q")


def test_rounds_that_kigi_adds_do_not_lose_part_of_the_total():
    later, signal = month(2, "abce")
    amounts = np.exp(signal / 3) * np.random.default_rng(0).gamma(1, 1, len(signal))
    model = Regressor(20, loss="gamma").fit(X, AMOUNTS)
    amounts *= model.predict(later).sum() / amounts.sum()
    model.set_params(warm_start=True, n_estimators="auto").fit(later, amounts)
    assert model.n_estimators_ > 20
    assert model.predict(later).sum() == pytest.approx(amounts.sum())


def test_trees_that_correct_a_logarithms_mean_are_not_counted_as_rounds(tmp_path):
    table, old = tmp_path / "may.csv", tmp_path / "old.kigi"
    noise = np.random.default_rng(0).normal(size=len(X)) * (X.a > 0) * 1.2
    X.assign(y=AMOUNTS * np.exp(noise)).to_csv(table, index=False)
    fit = "fit", table, "-t", "y", "--model", "boost", "--target-transform", "log"
    run(*fit, "--set", "n_estimators=6", "--out", old)
    assert kigi.load(old).n_estimators_ > 6
    done = run(*fit, "--warm-start", old, "--set", "n_estimators=8", "--out", tmp_path / "new")
    assert "Added 2 rounds. The model now has 8." in done.out
