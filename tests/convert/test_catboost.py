"""CatBoost's numeric models, from objects and from files."""

import json
import sys
from functools import cache

import numpy as np
import pytest
from command_line import run
from export_runners import package
from foreign_models import table, targets
from numpy.testing import assert_allclose
from sklearn.metrics import d2_pinball_score

import kigi
from kigi.errors import InputError

X, Y = table()[0].select_dtypes(exclude="category").assign(flag=1.0), table()[1]
AMOUNT, CLASSES, WORDS = map(targets, ("positive", "classes", "words"))
SOURCES = {
    "regression": ("Regressor", {"depth": 8}, Y),
    "missing above": ("Regressor", {"nan_mode": "Max"}, Y),
    "depthwise": ("Regressor", {"grow_policy": "Depthwise", "min_data_in_leaf": 200}, Y),
    "poisson": ("Regressor", {"objective": "Poisson"}, AMOUNT),
    "tweedie": ("Regressor", {"loss_function": "Tweedie:variance_power=1.5"}, AMOUNT),
    "quantile": ("Regressor", {"loss_function": "Quantile:alpha=0.8"}, Y),
    "quantiles": ("Regressor", {"loss_function": "MultiQuantile:alpha=0.6,0.5"}, Y),
    "targets": ("Regressor", {"loss_function": "MultiRMSE"}, np.c_[Y, AMOUNT]),
    "ranker": ("Ranker", {}, CLASSES),
    "booleans": ("Classifier", {"auto_class_weights": "Balanced"}, Y > 2),
    "floats": ("Classifier", {}, (Y > 2) * 2.0),
    "shares": ("Classifier", {"loss_function": "CrossEntropy"}, CLASSES / 2),
    "words": ("Classifier", {"grow_policy": "Lossguide", "nan_mode": "Max"}, WORDS),
    "ordered words": ("Classifier", {"class_names": ["高", "中", "低"]}, WORDS),
    "absent word": ("Classifier", {"class_names": ["高", "無", "中", "低"]}, WORDS),
    "absent classes": ("Classifier", {"classes_count": 6}, CLASSES * 2),
}


def cat(kind, **settings):
    quiet = {"iterations": 6, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return getattr(package("catboost"), f"CatBoost{kind}")(**{"depth": 4, **quiet, **settings})


@cache
def fitted(name):
    kind, settings, y = SOURCES[name]
    groups = {"group_id": np.arange(len(X)) // 15} if kind == "Ranker" else {}
    return cat(kind, **settings).fit(X, y, **groups)


def edge_rows(source):
    """Each cell is missing, infinite, or within a float32 or two of one of its column's borders."""
    rng, rows = np.random.default_rng(0), X.copy()
    for index, borders in source.get_borders().items():
        near = np.outer(borders, 1 + np.linspace(-2e-7, 2e-7, 21)).clip(-3e38, 3e38)
        odd = [np.nan, np.inf, -np.inf] * (1 + len(borders))
        rows[X.columns[index]] = rng.choice(np.append(near, odd), len(X))
    return rows


def assert_same_answers(model, source, rows):
    if hasattr(source, "predict_proba"):
        assert_allclose(model.predict_proba(rows), source.predict_proba(rows), atol=1e-12)
        assert model.predict(rows).tolist() == source.predict(rows).ravel().tolist()
    else:
        assert_allclose(model.predict(rows), source.predict(rows), 1e-12, 1e-12, strict=True)


@pytest.mark.parametrize("name", SOURCES)
def test_same_answers_from_the_object_and_its_files(name, tmp_path):
    source = fitted(name)
    for rows in (X, edge_rows(source)):
        assert_same_answers(kigi.convert(source), source, rows)
    for kind in ("json", "cbm"):
        source.save_model(path := str(tmp_path / f"model.{kind}"), format=kind)
        assert run("convert", path, "--out", tmp_path / "model.kigi").status == 0
        assert_same_answers(kigi.load(tmp_path / "model.kigi"), source, X)
    loaded = type(source)().load_model(path)
    assert_same_answers(kigi.convert(loaded), loaded, X)


@pytest.mark.parametrize("name", ["regression", "booleans", "words", "targets"])
def test_shap_values_are_catboosts_with_empty_leaves_too(name):
    """CatBoost's own values do not add up on "depthwise", whose splits may have one leaf."""
    source = fitted(name)
    assert name != "regression" or not source.get_leaf_weights().all()
    rows = edge_rows(source)[:40]
    expected = source.get_feature_importance(package("catboost").Pool(rows), type="ShapValues")
    explanation = kigi.convert(source).explain(rows)
    found = np.concatenate([explanation.values, explanation.base_values[:, None]], axis=1)
    assert_allclose(found, np.moveaxis(expected, -1, 1), atol=1e-10)


def test_row_counts_and_importances():
    model = kigi.convert(fitted("depthwise"))
    assert {tree.rows[0] for tree in model.model_.trees} == {len(X)}
    assert_allclose(100 * model.feature_importances_, fitted("depthwise").feature_importances_)


def test_a_classifier_with_a_loss_of_the_users():
    class SquaredError:
        def calc_ders_range(self, scores, targets, weights):
            return [(targets[i] - scores[i], -1.0) for i in range(len(scores))]

    source = cat("Classifier", loss_function=SquaredError(), eval_metric="Logloss").fit(X, Y > 2)
    assert_same_answers(kigi.convert(source), source, X)


def test_a_threshold_a_scale_a_sum_of_models_and_a_tree_without_splits():
    source = fitted("booleans").copy()
    source.set_probability_threshold(0.7)
    source.set_scale_and_bias(1.5, 0.25)
    assert_same_answers(kigi.convert(source), source, X)
    source = package("catboost").sum_models([fitted("poisson"), fitted("poisson")], [0.2, 0.5])
    assert_same_answers(kigi.convert(source), source, X)
    for policy in ("SymmetricTree", "Lossguide"):
        source = cat("Regressor", depth=0, grow_policy=policy).fit(X.to_numpy(), Y)
        assert_same_answers(kigi.convert(source), source, X.to_numpy())


def test_categories_text_and_other_answers_are_refused_by_name(tmp_path):
    rows = X.assign(shop=WORDS)
    source = cat("Regressor", cat_features=["shop"]).fit(rows, Y)
    source.save_model(path := str(tmp_path / "model.json"), format="json")
    for given in (source, path):
        with pytest.raises(InputError, match=r"cat_features=\['shop'\]"):
            kigi.convert(given)
    rows = X.assign(note=[f"{own} and so on {n % 7}" for n, own in enumerate(WORDS)])
    with pytest.raises(InputError, match=r"text_features=\['note'\]"):
        kigi.convert(cat("Classifier", text_features=["note"]).fit(rows, Y > 2))
    for kind, loss in [("Classifier", "MultiClassOneVsAll"), ("Regressor", "RMSEWithUncertainty")]:
        with pytest.raises(InputError, match=loss):
            kigi.convert(cat(kind, loss_function=loss).fit(X, CLASSES))
    with pytest.raises(InputError, match="not fitted"):
        kigi.convert(cat("Regressor"))


def test_damaged_files_and_a_binary_one_without_catboost(tmp_path, monkeypatch):
    fitted("regression").save_model(str(path := tmp_path / "model"), format="json")
    text = path.read_text("utf-8")
    for key, value in [("leaf_values", [1]), ("leaf_weights", [1]), ("splits", [{}] * 70)]:
        document = json.loads(text)
        document["oblivious_trees"][0][key] = value
        path.write_text(json.dumps(document))
        with pytest.raises(InputError, match="damaged"):
            kigi.convert(path)
    fitted("regression").save_model(str(path))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        kigi.convert(path)
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(InputError, match="format='json'"):
        kigi.convert(path)


def test_a_model_of_several_classes_keeps_its_loss_for_more_rounds():
    booster = kigi.convert(fitted("words")).set_params(warm_start=True)
    assert isinstance(booster, kigi.GradientBoostingClassifier)
    assert booster.loss == "log_loss"


def test_a_quantile_and_a_power_are_kept_for_more_rounds():
    assert kigi.convert(fitted("quantile")).set_params(warm_start=True).quantile == 0.8
    assert kigi.convert(fitted("tweedie")).set_params(warm_start=True).power == 1.5


def test_several_quantiles_are_judged_and_continued_on_one_target(tmp_path):
    source = cat("Regressor", loss_function="MultiQuantile:alpha=0.1,0.9").fit(X, Y)
    model, predicted = kigi.convert(source), source.predict(X)
    both = [d2_pinball_score(Y, predicted[:, k], alpha=own) for k, own in enumerate([0.1, 0.9])]
    assert model.score(X, Y) == pytest.approx(np.mean(both))
    assert "pinball" in str(model.evaluate(X, Y)).lower()
    assert "pinball" in str(model.report(X[:200], Y[:200])).lower()
    model.save(path := tmp_path / "model.kigi")
    X.assign(y=Y).to_csv(tmp_path / "new.csv", index=False)
    assert "pinball" in run("evaluate", path, tmp_path / "new.csv", "-t", "y").out.lower()
    model.set_params(warm_start=True, n_estimators=9).fit(X, Y)
    assert model.quantile == [0.1, 0.9]
    assert model.score(X, Y) > np.mean(both)
