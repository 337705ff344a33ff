"""A converted model reads as a blank what its source does."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from export_runners import package
from foreign_models import lgb, sk, xgb
from scipy import sparse

import kigi

SOURCES = {
    "xgboost": lambda: xgb("Regressor"),
    "xgboost codes": lambda: xgb("Regressor", feature_types=["q", "c", "q", "q"]),
    "xgboost -999": lambda: xgb("Regressor", missing=-999),
    "xgboost 0": lambda: xgb("Regressor", missing=0),
    "xgboost 0.1": lambda: xgb("Regressor", missing=0.1),
    "lightgbm": lambda: lgb("Regressor"),
    "lightgbm zeros": lambda: lgb("Regressor", zero_as_missing=True),
    "lightgbm zeros and codes": lambda: lgb("Regressor", zero_as_missing=True),
}


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


def fitted(name, n_rows=600):
    """Absent entries, stored zeros, NaN and each stand-in all have an effect of their own."""
    rng = np.random.default_rng(0)
    odd = [0, 1e-50, -999, -999.00001, 0.1, np.nan, -2, 3]
    values = rng.choice(odd, (n_rows, 4))
    values[:, 1] = rng.integers(4, size=n_rows)
    is_stored = rng.random(values.shape) < 0.6
    X = sparse.csr_matrix((values[is_stored], np.nonzero(is_stored)), values.shape)
    y = np.where(is_stored, np.cos(np.nan_to_num(values, nan=5)), 4) @ [1, 2, 3, 4]
    options = {"categorical_feature": [1]} if name == "lightgbm zeros and codes" else {}
    return SOURCES[name]().fit(X, y, **options), X


@pytest.mark.parametrize("name", SOURCES)
def test_sparse_and_dense_rows_get_the_sources_answers(name, tmp_path):
    source, X = fitted(name)
    converted, stored = kigi.convert(source), X.data.copy()
    converted.save(tmp_path / "model.kigi")
    for model in (kigi.load(tmp_path / "model.kigi"), pickle.loads(pickle.dumps(converted))):
        for rows in (X, X.tocsc(), X.astype(np.float32), X.toarray(), pd.DataFrame(X.toarray())):
            close(model.predict(rows), source.predict(rows))
    close([converted.predict_one(row) for row in X[:30]], source.predict(X[:30]))
    for rows in (X[:30].toarray(), X[:30].toarray().tolist()):
        close([converted.predict_one(row) for row in rows], source.predict(np.array(rows)))
    np.testing.assert_array_equal(X.data, stored)


@pytest.mark.parametrize("name", SOURCES)
def test_shap_values_are_the_sources(name):
    source, X = fitted(name)
    if name.startswith("xgboost"):
        types = source.feature_types
        rows = package("xgboost").DMatrix(X, missing=source.missing, feature_types=types)
        wanted = source.get_booster().predict(rows, pred_contribs=True)
    else:
        wanted = source.predict(X.toarray(), pred_contrib=True)
    close(kigi.convert(source).explain(X).values, wanted[:, :-1])


def test_an_absent_entry_is_told_as_a_blank():
    converted = kigi.convert(fitted("xgboost")[0])
    row = sparse.csr_array(([0.0], ([0], [0])), (1, 4))
    assert [converted.explain(row).cell(0, column) for column in (0, 2)] == ["0", "missing"]
    np.testing.assert_array_equal(converted.explain(row[0]).values, converted.explain(row).values)
    assert converted.path(row) == converted.path([0.0, np.nan, np.nan, np.nan])


def test_a_file_is_told_what_stands_for_a_blank(tmp_path):
    source, X = fitted("xgboost -999")
    rows, path = X.toarray(), tmp_path / "model.json"
    source.save_model(path)
    assert not np.allclose(kigi.convert(path).predict(rows), source.predict(rows), atol=1e-3)
    (loaded := xgb("Regressor")).load_model(path)
    close(kigi.convert(path).predict(rows), loaded.predict(rows))
    for saved in (path, source.get_booster()):
        close(kigi.convert(saved, missing=-999).predict(rows), source.predict(rows))
    for other, missing in ((path, "-999"), (fitted("lightgbm")[0], -999)):
        with pytest.raises(ValueError, match="missing must be a number"):
            kigi.convert(other, missing=missing)


def test_a_file_from_before_version_2_says_so_itself(tmp_path):
    source, X = fitted("xgboost -999")
    source.get_booster().set_attr(scikit_learn=json.dumps({"missing": -999}))
    source.get_booster().save_model(path := tmp_path / "model.json")
    close(kigi.convert(path).predict(X.toarray()), source.predict(X.toarray()))


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["b", "unused", "a"])])
@pytest.mark.parametrize("name", ["HistGradientBoosting", "RandomForest", "ExtraTree"])
def test_a_polars_null_is_a_category_to_scikit_learn(name, dtype):
    source = sk(f"{name}Regressor")
    if "categorical_features" not in source.get_params():
        pytest.skip("this scikit-learn takes no categories there")
    X = pl.DataFrame({"c": pl.Series(["a", "b", None] * 100, dtype=dtype)})
    converted = kigi.convert(source.fit(X, [0, 10, 20] * 100))
    rows = pl.DataFrame({"c": pl.Series(["a", "b", None, "never seen"], dtype=pl.Categorical)})
    close(converted.predict(rows), source.predict(rows))
    assert converted.predict_one({"c": None}) > converted.predict_one({"c": "b"})


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_blank_among_dates_that_are_categories(unit):
    days = pd.to_datetime(["2024-01-01", "2024-01-02", None] * 100).as_unit(unit)
    X = pd.DataFrame({"day": pd.Categorical(days)})
    source = sk("HistGradientBoostingRegressor").fit(X, [0, 10, 20] * 100)
    close(kigi.convert(source).predict(X), source.predict(X))
