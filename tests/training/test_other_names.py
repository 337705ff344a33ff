"""LightGBM's and XGBoost's names get an error that gives kigi's."""

import re

import numpy as np
import pytest
from sklearn.metrics import get_scorer_names

import kigi
from kigi.cli.settings import configured
from kigi.estimators.other_libraries import names

Booster = kigi.GradientBoostingRegressor
X, y = np.arange(40.0).reshape(20, 2), np.arange(20.0)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("num_leaves", 7, "use max_leaf_nodes"),
        ("gamma", 1, "use min_split_gain"),
        ("min_child_weight", 1, "use min_samples_leaf. It counts rows"),
        ("objective", "reg:tweedie", "use loss='tweedie'"),
        ("objective", "poisson", "use loss='poisson'"),
        ("objective", "binary", "use GradientBoostingClassifier"),
        ("objective", "lambdarank", "use GradientBoostingRanker"),
        ("metric", ["auc"], "use scoring='roc_auc'"),
        ("init_model", 1, "use warm_start=True"),
        ("bagging_freq", 1, "is not needed"),
        ("device", "gpu", "runs on the CPU"),
    ],
)
def test_a_name_gets_the_same_advice_wherever_it_is_given(name, value, advice):
    for give in [
        Booster,
        Booster().set_params,
        lambda **given: Booster().fit(X, y, **given),
        lambda **given: kigi.GradientBoostingRanker().fit(X, y, **given),
        lambda **given: configured(Booster(), [f"{name}={value!r}"]),
    ]:
        with pytest.raises((TypeError, ValueError), match=re.escape(advice)) as caught:
            give(**{name: value})
        assert name in caught.value.text("ja")


def test_a_whole_dict_of_parameters_is_answered_at_once():
    with pytest.raises(TypeError, match=r"learning_rate\.\n.*l2_regularization\.$"):
        Booster(eta=0.1, max_depth=3, reg_lambda=1)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("loss", "regression_l1", "loss='absolute_error'"),
        ("scoring", "rmse", "scoring='neg_root_mean_squared_error'"),
        ("max_depth", -1, "max_depth=None"),
        ("verbose", -1, "verbose=0"),
    ],
)
def test_so_does_a_value(name, value, advice):
    with pytest.raises(ValueError, match=advice):
        Booster(**{name: value}).fit(X, y)


def test_so_does_a_keyword_of_predict():
    model = kigi.GradientBoostingClassifier(2).fit(X, y > 9)
    with pytest.raises(TypeError, match="predict_raw"):
        model.predict(X, raw_score=True)
    with pytest.raises(TypeError, match="staged_predict"):
        model.predict_proba(X, num_iteration=1)


def test_other_names_get_the_usual_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'leafs'"):
        Booster(leafs=3)
    with pytest.raises(TypeError, match="unexpected keyword argument 'reg_alpha'"):
        kigi.DecisionTreeRegressor(reg_alpha=3)
    with pytest.raises(TypeError, match="max_leaf_nodes"):
        kigi.DecisionTreeRegressor(num_leaves=3)


def test_every_parameter_of_the_two_libraries_estimators_is_answered():
    lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
    theirs = {*lightgbm.LGBMRegressor().get_params(), *xgboost.XGBRegressor().get_params()}
    for name in theirs - {*kigi.GradientBoostingClassifier().get_params()}:
        with pytest.raises(kigi.errors.InputTypeError, match=name):
            kigi.GradientBoostingClassifier(**{name: 1})
    for callback, advice in [
        (lightgbm.early_stopping(5), "n_iter_no_change"),
        (lightgbm.log_evaluation(5), "print"),
        (lightgbm.record_evaluation({}), "eval_scores_"),
        (xgboost.callback.EarlyStopping(rounds=5), "n_iter_no_change"),
    ]:
        with pytest.raises(ValueError, match=advice):
            Booster().fit(X, y, callbacks=[callback])


def test_what_is_advised_exists():
    kinds = Booster, kigi.GradientBoostingClassifier, kigi.GradientBoostingRanker
    known = {name for kind in kinds for name in (*kind().get_params(), *dir(kind))}
    known |= set(Booster.fit.__wrapped__.__code__.co_varnames)
    assert {re.match(r"\w+", written)[0] for written in names.WRITTEN} <= known | {
        "interaction_cst"
    }
    assert set(names.SCORERS) <= {"loss", *get_scorer_names()}
