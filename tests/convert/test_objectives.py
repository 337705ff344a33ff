"""Rankers, custom losses, amounts and several outputs give their source's answers."""

import json

import numpy as np
import pytest
from export_runners import package
from foreign_models import lgb, sk, table, targets, xgb
from numpy.testing import assert_allclose

import kigi

X, Y = table()[0].select_dtypes(exclude="category").fillna(0), table()[1]
AMOUNT, GRADE, TWO = targets("positive"), targets("classes"), np.c_[Y, Y**2 / 9]


def squared_error(y, raw):
    return raw - y, np.ones_like(raw)


def one_against_all(y, raw):
    return squared_error(np.eye(3)[y.astype(int)], raw)


def quantiles(**settings):
    return xgb(
        "Regressor", objective="reg:quantileerror", quantile_alpha=[0.4, 0.5, 0.6], **settings
    )


SOURCES = {
    "lightgbm tweedie": lambda: lgb("Regressor", objective="tweedie").fit(X, AMOUNT),
    "lightgbm gamma": lambda: lgb("Regressor", objective="gamma").fit(X, AMOUNT),
    "lightgbm custom": lambda: lgb("Regressor", objective=squared_error).fit(X, Y),
    "lightgbm custom classes": lambda: lgb("Classifier", objective=one_against_all).fit(X, GRADE),
    "lightgbm ranker": lambda: lgb("Ranker").fit(X, GRADE, group=[15] * 100),
    "xgboost tweedie": lambda: xgb("Regressor", objective="reg:tweedie").fit(X, AMOUNT),
    "xgboost custom": lambda: xgb("Regressor", objective=squared_error).fit(X, Y),
    "xgboost custom classes": lambda: xgb("Classifier", objective=squared_error).fit(X, Y > 2),
    "xgboost ranker": lambda: xgb("Ranker").fit(X, GRADE, group=[15] * 100),
    "xgboost quantiles": lambda: quantiles().fit(X, Y),
    "xgboost targets": lambda: xgb("Regressor").fit(X, TWO),
    "xgboost amounts": lambda: xgb("Regressor", objective="reg:gamma").fit(X, np.exp(TWO / 3)),
    "xgboost vectors": lambda: xgb("Regressor", multi_strategy="multi_output_tree").fit(X, TWO),
    "sklearn tree": lambda: sk("DecisionTreeRegressor", max_depth=5).fit(X, TWO),
    "sklearn forest": lambda: sk("ExtraTreesRegressor", max_depth=5).fit(X, TWO),
    "sklearn gamma": lambda: sk("HistGradientBoostingRegressor", loss="gamma").fit(X, AMOUNT),
}


@pytest.mark.filterwarnings("ignore:Cannot compute class probabilities")
@pytest.mark.parametrize("name", SOURCES)
def test_same_answers_after_saving(name, tmp_path):
    source = SOURCES[name]()
    kigi.convert(source).save(tmp_path / "model.kigi")
    model, tolerance = kigi.load(tmp_path / "model.kigi"), 3e-6 if "xgboost" in name else 1e-12
    assert_allclose(model.predict(X), source.predict(X), tolerance, tolerance)
    explanation = model.explain(X[:9], interactions=True)
    total = explanation.interactions.sum(axis=(1, 2)) + explanation.base_values
    assert_allclose(total, model.predict_raw(X[:9]), atol=1e-12)


def test_quantiles_are_named_by_level_in_a_file_too(tmp_path):
    source = quantiles().fit(X, Y)
    source.save_model(tmp_path / "model.json")
    model = kigi.convert(tmp_path / "model.json")
    assert model.model_.output_names == ("y_q0.4", "y_q0.5", "y_q0.6")
    assert (np.diff(model.predict_raw(X)) < 0).any()
    assert_allclose(model.predict(X), source.predict(X), atol=3e-6)


def test_quantiles_are_sorted_as_they_are_from_xgboost_3_4(tmp_path):
    source = quantiles().fit(X, Y)
    document = json.loads(source.get_booster().save_raw("json"))
    (tmp_path / "model.json").write_text(json.dumps(document | {"version": [3, 4, 0]}))
    found = kigi.convert(tmp_path / "model.json").predict(X)
    assert_allclose(found, np.sort(source.predict(X)), atol=3e-6)


def test_a_booster_trained_with_a_function():
    lightgbm = package("lightgbm")
    settings = {"objective": lambda raw, rows: squared_error(Y, raw), "verbose": -1, "n_jobs": 1}
    source = lightgbm.train(settings, lightgbm.Dataset(X, Y), 5)
    assert_allclose(kigi.convert(source).predict(X), source.predict(X), atol=1e-12)
