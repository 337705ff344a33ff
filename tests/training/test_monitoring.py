"""`scoring`, evaluation sets, callbacks and staged predictions, against scikit-learn's scorers."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import ShuffleSplit

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(900, 4)), columns=list("abcd"))
X["shop"] = rng.choice(list("pqr"), 900)
SIGNAL = (X.a * X.b + X.c + (X.shop == "p") + rng.normal(size=900)).to_numpy()
TARGETS = {
    "quantity": SIGNAL,
    "two": np.where(SIGNAL > 1, "yes", "no"),
    "flag": (SIGNAL > 0.5) * 1,
    "three": np.digitize(SIGNAL, [-0.5, 1]),
}
WEIGHTS = rng.uniform(0.5, 2, 900)
TRAIN, TEST = slice(600), slice(600, None)


def kind_of(target):
    return Regressor if target == "quantity" else Classifier


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("two", name) for name in ["roc_auc", "accuracy", "neg_log_loss", "balanced_accuracy"]),
        *(("flag", name) for name in ["f1", "precision", "recall", "neg_brier_score"]),
        *(("three", name) for name in ["roc_auc_ovr", "neg_log_loss", "f1_macro"]),
        *(("quantity", f"neg_{own}_error") for own in ["mean_squared", "root_mean_squared"]),
        *(("quantity", name) for name in ["r2", "neg_mean_absolute_error", "explained_variance"]),
    ],
)
def test_the_kept_round_has_the_best_score_as_scikit_learn_measures_it(target, name, weighted):
    y, weights = TARGETS[target], WEIGHTS[TEST] if weighted else None
    sets = [(X[TRAIN], y[TRAIN]), (X[TEST], y[TEST], weights)]
    model = kind_of(target)(60, scoring=name, learning_rate=0.3, n_iter_no_change=5, n_jobs=1)
    model.fit(X[TRAIN], y[TRAIN], eval_set=sets)
    scorer, best = metrics.get_scorer(name), model.n_estimators_ - 1
    assert model.validation_score_.argmax() == best
    assert model.eval_scores_.shape == (2, best + 6)
    expected = [scorer(model, *sets[0]), scorer(model, X[TEST], y[TEST], sample_weight=weights)]
    assert model.eval_scores_[:, best] == pytest.approx(expected)


def test_class_weights_do_not_weigh_a_score():
    y = (SIGNAL > 1.5) * 1
    model = Classifier(20, scoring="average_precision", class_weight="balanced")
    model.fit(X[TRAIN], y[TRAIN], eval_set=(X[TEST], y[TEST]))
    found = metrics.average_precision_score(y[TEST], model.predict_proba(X[TEST])[:, 1])
    assert model.validation_score_.max() == pytest.approx(found)


@pytest.mark.parametrize("rounds", [30, "auto"])
def test_a_function_gets_the_callers_own_held_out_rows(rounds):
    y, seen = TARGETS["two"], []

    def scorer(model, rows, actual):
        assert (actual == y[rows.index]).all()
        seen.append(len(rows))
        return metrics.roc_auc_score(actual == "yes", model.predict_proba(rows)[:, 1])

    def fitted(scoring):
        cv = ShuffleSplit(2, test_size=50, random_state=0)
        return Classifier(rounds, scoring=scoring, cv=cv, n_iter_no_change=3).fit(X[:300], y[:300])

    by_function, by_name = fitted(scorer), fitted("roc_auc")
    assert set(seen) == {50}
    assert by_function.validation_score_ == pytest.approx(by_name.validation_score_)
    assert by_name.validation_score_.max() > 0.6


def test_a_model_that_a_function_scored_is_saved_without_it(tmp_path):
    model = Regressor(5, scoring=metrics.make_scorer(metrics.r2_score)).fit(X, SIGNAL)
    model.save(tmp_path / "model.kigi")
    assert (kigi.load(tmp_path / "model.kigi").validation_score_ == model.validation_score_).all()


def test_a_scorer_sees_the_targets_own_units_under_a_logarithm():
    y = np.exp(SIGNAL)
    model = Regressor(
        15, loss="absolute_error", target_transform="log", scoring="neg_mean_absolute_error"
    ).fit(X[TRAIN], y[TRAIN], eval_set=[(X[TRAIN], y[TRAIN]), (X[TEST], y[TEST])])
    errors = [-abs(model.predict(X[rows]) - y[rows]).mean() for rows in (TRAIN, TEST)]
    assert model.eval_scores_[:, model.n_estimators_ - 1] == pytest.approx(errors)


def test_earlier_sets_decide_nothing_and_their_scores_are_saved(tmp_path):
    last = X[TEST], SIGNAL[TEST]
    alone = Regressor().fit(X[TRAIN], SIGNAL[TRAIN], eval_set=last)
    model = Regressor().fit(X[TRAIN], SIGNAL[TRAIN], eval_set=[(X[:9], SIGNAL[:9]), last, last])
    assert (model.predict(X) == alone.predict(X)).all()
    model.save(tmp_path / "model.kigi")
    scores = kigi.load(tmp_path / "model.kigi").eval_scores_
    assert scores[1] == pytest.approx(alone.validation_loss_)
    assert (scores[2] == alone.validation_loss_).all()


@pytest.mark.parametrize("rounds", [50, "auto"])
def test_a_callback_hears_each_round_and_can_stop_the_fit(rounds):
    heard = []
    calls = [lambda number, _: number == 7, lambda *both: heard.append(both)]
    sets = [(X[TRAIN], TARGETS["three"][TRAIN]), (X[TEST], TARGETS["three"][TEST])]
    model = Classifier(rounds, linear_start=False).fit(*sets[0], eval_set=sets, callbacks=calls)
    assert model.n_estimators_ == 7
    assert heard == list(enumerate(model.eval_scores_.T.tolist(), 1))
    losses = [metrics.log_loss(y, model.predict_proba(rows)) for rows, y in sets]
    assert heard[-1][1] == pytest.approx(losses)


def test_every_evaluation_set_must_suit_the_loss():
    with pytest.raises(ValueError, match="negative"):
        Regressor(3, loss="poisson").fit(X, abs(SIGNAL), eval_set=[(X, SIGNAL), (X, abs(SIGNAL))])


def test_a_callback_that_only_listens_changes_nothing():
    listened = Regressor().fit(X, SIGNAL, callbacks=[lambda number, scores: None])
    assert (listened.predict(X) == Regressor().fit(X, SIGNAL).predict(X)).all()


@pytest.mark.parametrize("rounds", [10, "auto"])
def test_an_exception_passes_through_and_leaves_the_estimator_as_it_was(rounds):
    model = Regressor(3).fit(X, SIGNAL)
    before = model.predict(X)
    with pytest.raises(ZeroDivisionError):
        model.set_params(n_estimators=rounds).fit(X, -SIGNAL, callbacks=[lambda n, _: 0 / (n - 4)])
    assert (model.predict(X) == before).all()


@pytest.mark.parametrize(
    ("target", "scoring", "message"),
    [
        ("two", "area", "no scorer's name"),
        ("two", metrics.accuracy_score, "make_scorer"),
        ("two", lambda model, rows, y: ("auc", 1.0, True), "one number"),
        ("two", lambda model, rows, y: model.score(X, y), "only the X"),
        ("two", lambda model, rows, y: np.nan, "is NaN"),
        ("three", "roc_auc", "roc_auc_ovr"),
        ("quantity", "accuracy", "does not suit"),
        ("quantity", "neg_log_loss", "does not suit"),
    ],
)
def test_a_scoring_that_cannot_work_says_why(target, scoring, message):
    y = TARGETS[target]
    with pytest.raises(ValueError, match=message):
        kind_of(target)(5, scoring=scoring).fit(X, y, eval_set=(X[TEST], y[TEST]))


@pytest.mark.parametrize("target", ["quantity", "two", "three"])
def test_each_stage_is_the_model_of_so_many_rounds(target):
    kind, y = kind_of(target), TARGETS[target]
    many = pd.concat([X] * 12)  # Enough rows for the fast engine.
    for method in ["predict", "predict_proba", "decision_function"][: 1 + 2 * (kind is Classifier)]:
        for rows in X, many:
            stages = list(getattr(kind(6).fit(X, y), f"staged_{method}")(rows))
            assert len(stages) == 6
            assert (stages[2] == getattr(kind(3).fit(X, y), method)(rows)).all()


@pytest.mark.parametrize("table", [X, sparse.csr_array(X.iloc[:, :4].to_numpy().clip(0))])
def test_the_last_stage_of_the_default_is_its_prediction(table):
    model = Regressor().fit(table[:200], np.exp(SIGNAL[:200] / 2))
    stages = list(model.staged_predict(table[:50]))
    assert len(stages) == model.n_estimators_
    assert (stages[-1] == model.predict(table[:50])).all()


@pytest.mark.parametrize("settings", [{}, {"n_estimators": 20, "max_total_leaves": 50}])
def test_so_it_is_for_a_compressed_model_of_several_classes(settings):
    model = Classifier(**settings).fit(X[:300], TARGETS["three"][:300])
    *_, last = model.staged_predict_proba(X[:50])
    assert (last == model.predict_proba(X[:50])).all()


def test_a_scoring_function_may_ask_several_quantiles_for_their_score():
    model = Regressor(3, loss="quantile", quantile=[0.2, 0.8], scoring=lambda m, *a: m.score(*a))
    model.fit(X[TRAIN], SIGNAL[TRAIN], eval_set=(X[TEST], SIGNAL[TEST]))
    assert model.validation_score_.max() == pytest.approx(model.score(X[TEST], SIGNAL[TEST]))


def test_evaluation_sets_may_be_lists_or_tuples():
    train, test = (X[TRAIN], SIGNAL[TRAIN]), (X[TEST], SIGNAL[TEST])
    expected = Regressor(3).fit(*train, eval_set=[train, test]).eval_scores_
    for given in (train, test), [list(train), list(test)], list(test):
        found = Regressor(3).fit(*train, eval_set=given).eval_scores_
        np.testing.assert_array_equal(found, expected[-len(found) :])
