"""A converted model gives its source's answers."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import run
from export_runners import package, run_python
from foreign_models import OLDER_XGBOOST, SOURCES, fitted, lgb, sk, table, targets, xgb
from hypothesis import given, settings
from hypothesis import strategies as st

import kigi
from kigi.kernels.predict.rounding import float32_bound

EVERY_SOURCE = pytest.mark.parametrize("name", SOURCES)


def scores(estimator, X):
    methods = ("predict_proba", "score_samples", "predict")
    return next(getattr(estimator, name) for name in methods if hasattr(estimator, name))(X)


def assert_close(found, wanted, name):
    tolerance = 2e-6 if name.startswith("xgboost") else 1e-12  # XGBoost adds in float32.
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance)


def edge_rows(model, X, blanks):
    """Training rows in which a number is moved onto a threshold or one float to either side."""
    rng, X = np.random.default_rng(0), X.copy()
    for index, column in enumerate(model.schema.columns):
        cuts = np.concatenate([tree.threshold[tree.feature == index] for tree in model.trees])
        cuts = cuts[np.isfinite(cuts) & (abs(cuts) < 1e30)]
        if column.kind == "number" and len(cuts):
            near = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), [0.0]]
            X[column.name] = rng.choice(np.concatenate([*near, [np.nan] * blanks]), len(X))
    return X


@EVERY_SOURCE
def test_same_answers(name):
    source, X = fitted(name)
    converted = kigi.convert(source)
    for rows in (X, edge_rows(converted.model_, X, blanks=9 * X.isna().any().any())):
        assert_close(scores(converted, rows), scores(source, rows), name)
    if hasattr(source, "classes_") or "isolation" in name:
        assert converted.predict(X).tolist() == source.predict(X).tolist()


@pytest.mark.parametrize("name", ["lightgbm classes", "sklearn histogram", "sklearn tree"])
def test_unseen_labels_and_plain_text(name):
    source, X = fitted(name)
    if "天気" in X:
        X = X.assign(天気=X["天気"].cat.rename_categories({"雨": "雪"}))
    records = X.astype(object).to_dict("records")
    assert_close(scores(kigi.convert(source), records), scores(source, X), name)


@pytest.mark.parametrize("suffix", ["txt", "json", "ubj"])
def test_files(suffix, tmp_path):
    name = "lightgbm classes" if suffix == "txt" else "xgboost classes"
    (source, X), path = fitted(name), tmp_path / f"model.{suffix}"
    getattr(source, "booster_", source).save_model(path)
    assert_close(scores(kigi.convert(path), X), scores(source, X), name)
    assert run("convert", path, "--out", tmp_path / "model.kigi").status == 0
    assert_close(scores(kigi.load(tmp_path / "model.kigi"), X), scores(source, X), name)


@pytest.mark.parametrize("name", ["lightgbm classes", "xgboost regression", "sklearn isolation"])
def test_it_does_what_a_fitted_model_does(name, tmp_path):
    source, X = fitted(name)
    converted, X = kigi.convert(source), X[:50]
    converted.save(tmp_path / "model.kigi")
    for copy in (kigi.load(tmp_path / "model.kigi"), pickle.loads(pickle.dumps(converted))):
        assert (type(copy), copy.source) == (type(converted), converted.source)
        np.testing.assert_array_equal(scores(copy, X), scores(converted, X))
    assert converted.predict_one(X.iloc[0]) == converted.predict(X)[0]
    root = X.columns[converted.model_.trees[0].feature[0]]
    assert all(root in str(text) for text in (converted.rules(), converted.plot()))
    shap = converted.explain(X)
    np.testing.assert_allclose(shap.values.sum(1) + shap.base_values, converted.predict_raw(X))
    for refused in (converted.fit, converted.trace):
        with pytest.raises(kigi.errors.InputError):
            refused(X, targets("quantity")[:50])


def test_shap_and_importances_match_lightgbm():
    source, X = fitted("lightgbm regression")
    converted, gains = kigi.convert(source), source.booster_.feature_importance("gain")
    np.testing.assert_allclose(converted.feature_importances_, gains / gains.sum(), atol=1e-5)
    wanted = source.predict(X[:50], pred_contrib=True)[:, :-1]
    np.testing.assert_allclose(converted.explain(X[:50]).values, wanted, atol=1e-9)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_arrays_with_bare_codes(library):
    X, y = table()
    codes = X["天気"].cat.codes.replace(-1, np.nan) * 3
    X = np.column_stack([X.wide, codes, X.gappy])
    if library == "lightgbm":
        source = lgb("Regressor").fit(X, y, categorical_feature=[1])
    else:
        source = xgb("Regressor", feature_types=["q", "c", "q"]).fit(X, y)
    X[:300, 1] = np.resize([1, 1000, -1], 300)
    assert_close(kigi.convert(source).predict(X), source.predict(X), library)


def test_early_stopping_is_followed_as_each_library_follows_it(tmp_path):
    (X, y), (held_out, _) = table(), table(seed=1)
    watch = {"eval_set": [(held_out, y)]}
    stop = [package("lightgbm").early_stopping(3, verbose=False)]
    source = lgb("Regressor").fit(X, y, **watch, callbacks=stop)
    assert_close(kigi.convert(source).predict(X), source.predict(X), "lightgbm")
    source = xgb("Regressor", early_stopping_rounds=3).fit(X, y, **watch, verbose=False)
    source.save_model(tmp_path / "model.json")
    for given_model in (source, tmp_path / "model.json"):
        assert_close(kigi.convert(given_model).predict(X), source.predict(X), "xgboost")
    booster = source.get_booster()
    assert booster.num_boosted_rounds() > source.best_iteration + 1
    assert_close(kigi.convert(booster).predict(X), booster.inplace_predict(X), "xgboost")


def test_pruned_xgboost_trees():
    X, y = table()
    X = X.select_dtypes(exclude="category")
    source = xgb("Regressor", tree_method="exact", gamma=30, enable_categorical=False).fit(X, y)
    assert_close(kigi.convert(source).predict(X), source.predict(X), "xgboost")


def test_lightgbm_ordered_categories_and_spaces_in_names():
    X, y = table()
    size = pd.Categorical.from_codes(targets("classes"), ["small", "medium", "large"], ordered=True)
    X = X.assign(**{"shirt size": size, "same": pd.Categorical(["only"] * len(X))})
    source = lgb("Regressor").fit(X, y)
    assert_close(kigi.convert(source, X[:1]).predict(X), source.predict(X), "lightgbm")
    assert "shirt size" in kigi.convert(source, X).feature_names_in_
    with pytest.raises(ValueError, match="not like the frame"):
        kigi.convert(source, table()[0])
    with pytest.raises(ValueError, match=r"convert\(model, X\)"):  # `flag` could be those codes.
        kigi.convert(source)
    X = X.drop(columns="flag")
    source = lgb("Regressor").fit(X, y)
    assert_close(kigi.convert(source).predict(X), source.predict(X), "lightgbm")


def test_names_with_spaces_are_matched_by_every_method(tmp_path):
    X, y = table()
    X = X[["wide", "tenths"]].rename(columns={"tenths": "in tenths"})
    source = lgb("Regressor").fit(X, y)
    kigi.convert(source).save(tmp_path / "model.kigi")
    converted, wanted, row = kigi.load(tmp_path / "model.kigi"), source.predict(X[:1]), X.iloc[0]
    for found in (converted.predict_one(row), converted.predict(X[:1].to_dict("records"))):
        assert_close(found, wanted, "lightgbm")
    shap = converted.explain(X[:1])
    assert_close(shap.values.sum(1) + shap.base_values, wanted, "lightgbm")
    assert converted.path(row.to_dict()) == converted.path(row.tolist())


@settings(derandomize=True, deadline=None)
@given(st.floats(allow_nan=False, max_value=1e300) | st.floats(width=32, allow_nan=False))
def test_float32_bound_is_the_last_float_that_passes(threshold):
    bound = float32_bound(np.array([threshold]))[0]
    with np.errstate(over="ignore"):
        assert float(np.float32(bound)) <= threshold
        assert bound == np.inf or float(np.float32(np.nextafter(bound, np.inf))) > threshold


def test_japanese_labels_that_older_xgboost_cuts_short_are_restored_or_refused():
    X = pd.DataFrame({"県": pd.Categorical(["東京都", "大阪府", "北海道"] * 20)})
    source = xgb("Regressor").fit(X, [1, 2, 4] * 20)
    assert_close(kigi.convert(source, X[:1]).predict(X), source.predict(X), "xgboost")
    if not OLDER_XGBOOST:
        return
    for frame in (None, X["県"].cat.rename_categories(list("abc")).to_frame()):
        with pytest.raises(ValueError, match=r"only part of labels.*'県'"):
            kigi.convert(source, frame)


@pytest.mark.parametrize("make", [lgb, xgb])
def test_large_integers_are_rounded_only_where_the_source_rounds_them(make, tmp_path):
    X = 2**30 + np.arange(3000)[:, np.newaxis]
    source = make("Regressor").fit(X[::7], np.sin(X[::7, 0] / 200))
    kigi.convert(source).save(tmp_path / "model.kigi")
    model, wanted = kigi.load(tmp_path / "model.kigi"), source.predict(X)
    assert (wanted != source.predict(X.astype(float))).any() == (make is lgb)
    for rows in (X, X.astype(np.uint32), X.tolist(), X.astype(float), pd.DataFrame(X)):
        np.testing.assert_allclose(model.predict(rows), source.predict(rows), atol=1e-6)
    for rows in (X, X.tolist()):
        np.testing.assert_allclose([model.predict_one(row) for row in rows], wanted, atol=1e-6)
    parts = model.explain(X)
    np.testing.assert_allclose(parts.values[:, 0] + parts.base_values, wanted, atol=1e-6)


def test_many_trees_are_converted_in_batches(monkeypatch):
    monkeypatch.setattr("kigi.importers.foreign._NODES_AT_ONCE", 50)
    for name in ("lightgbm classes", "xgboost vectors", "sklearn extra trees", "sklearn histogram"):
        source, X = fitted(name)
        found = kigi.convert(source).predict_proba(X)
        np.testing.assert_allclose(found, source.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("bits", [16, 32])
def test_unsigned_categories(bits, tmp_path):
    labels = np.array([1, 2**bits - 25536, 2**bits - 15536] * 50, f"uint{bits}")
    X = pd.DataFrame({"c": pd.Categorical(labels)})
    # An older XGBoost cannot train on them. It is given the same bits, and its file is retyped.
    given = pd.DataFrame({"c": pd.Categorical(labels.view(f"int{bits}"))}) if OLDER_XGBOOST else X
    source = xgb("Regressor").fit(given, [0, 10, 20] * 50)
    content, signed = bytes(source.get_booster().save_raw("ubj")), {16: 11, 32: 13}[bits]
    content = content.replace(b"typei%c" % signed, b"typei%c" % (signed + 1))
    (tmp_path / "model.ubj").write_bytes(content)
    assert_close(kigi.convert(tmp_path / "model.ubj").predict(X), source.predict(given), "xgboost")


def test_a_frame_restores_the_labels_that_xgboost_once_left_out(tmp_path):
    (source, X), path = fitted("xgboost regression"), tmp_path / "model.json"
    document = json.loads(source.get_booster().save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    path.write_text(json.dumps(document))
    assert_close(kigi.convert(path, X[:1]).predict(X), source.predict(X), "xgboost")
    with pytest.raises(ValueError, match="only by their codes"):
        kigi.convert(path).predict(X)
    with pytest.raises(ValueError, match="not like the frame"):
        kigi.convert(path, X.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("make", "label"),
    [
        (lambda: sk("HistGradientBoostingClassifier"), "only"),
        (lambda: sk("RandomForestClassifier"), "only"),
        (lambda: lgb("Classifier"), 7),
        (lambda: xgb("Classifier"), 0),
    ],
)
def test_one_class(make, label):
    X = table()[0][["wide", "tenths"]][:100]
    source = make().fit(X, [label] * 100)
    converted, wanted = kigi.convert(source), source.predict_proba(X)[:, 0]
    assert converted.predict(X).tolist() == source.predict(X).tolist()
    np.testing.assert_allclose(converted.predict_proba(X)[:, 0], wanted, 1e-6)
    assert run_python(converted.model_, X[:1].to_dict("records"))[0] == [label]
    assert all(map(str, (converted.rules(), converted.plot(), converted.explain(X[:1]))))


@pytest.mark.parametrize(("objective", "value"), [("binary:logistic", 1), ("count:poisson", 0)])
def test_an_xgboost_target_that_never_varies(objective, value):
    library, X = package("xgboost"), table()[0][["wide"]]
    source = library.train({"objective": objective}, library.DMatrix(X, [value] * len(X)), 2)
    found = scores(kigi.convert(source), X).reshape(len(X), -1)[:, -1]
    np.testing.assert_allclose(found, source.inplace_predict(X), atol=1e-7)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("finite", [0, 3, 600])
def test_histogram_boosting_on_infinities(finite):
    rng = np.random.default_rng(0)
    x = np.append([np.inf, -np.inf, np.nan] * 100, np.repeat(rng.normal(size=finite), 2))
    y = np.nan_to_num(x, nan=9, posinf=5, neginf=-5)
    source = sk("HistGradientBoostingRegressor").fit(x[:, np.newaxis], y)
    rows = np.append(x, [0, 1e308, -1e308])[:, np.newaxis]
    assert_close(kigi.convert(source).predict(rows), source.predict(rows), "sklearn")
