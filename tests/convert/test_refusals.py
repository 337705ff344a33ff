"""What cannot be converted exactly is refused by name, and so is a damaged file."""

import copy
import os
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from foreign_models import fitted, lgb, sk, table, targets, xgb
from random_models import random_rows
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import kigi
from kigi.errors import InputError
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

UNSUPPORTED = {
    "linear_tree": (lambda: lgb("Regressor", linear_tree=True), "quantity"),
    "reg_sqrt": (lambda: lgb("Regressor", reg_sqrt=True), "positive"),
    "multiclassova": (lambda: lgb("Classifier", objective="multiclassova"), "classes"),
    "cross_entropy": (lambda: lgb("Regressor", objective="cross_entropy"), "binary"),
    "gblinear": (lambda: xgb("Regressor", booster="gblinear", max_depth=None), "quantity"),
    "binary:hinge": (lambda: xgb("Classifier", objective="binary:hinge"), "binary"),
    "reg:logistic": (lambda: xgb("Regressor", objective="reg:logistic"), "binary"),
    "num_target=2": (lambda: xgb("Classifier"), "two"),
    "n_outputs_=2": (lambda: sk("DecisionTreeClassifier"), "two"),
    "init=Linear": (lambda: sk("GradientBoostingRegressor", init=LinearRegression()), "quantity"),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_unsupported(name):
    (make, task), (X, y) = UNSUPPORTED[name], table()
    source = make().fit(
        X[["wide", "tenths"]], np.c_[y > 1, y > 2] if task == "two" else targets(task)
    )
    with pytest.raises(InputError, match=name):
        kigi.convert(source)


def test_stand_ins_for_a_blank_among_the_codes_of_categories():
    X, y = table()
    with pytest.raises(InputError, match="missing=0 with categories"):
        kigi.convert(xgb("Regressor", missing=0).fit(X[["天気"]], y))
    ordered = pd.DataFrame({"size": pd.Categorical(targets("classes"), ordered=True)})
    with pytest.raises(InputError, match="zero_as_missing=True with ordered"):
        kigi.convert(lgb("Regressor", zero_as_missing=True).fit(ordered, y))


def test_other_objects():
    for source in (LinearRegression(), make_pipeline(fitted("sklearn tree")[0]), 3):
        with pytest.raises(TypeError, match=f"cannot convert a {type(source).__name__}"):
            kigi.convert(source)
    for source in (lgb("Regressor"), xgb("Regressor"), sk("RandomForestRegressor")):
        with pytest.raises(InputError, match="not fitted"):
            kigi.convert(source)


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(fitted("sklearn tree")[0]))
    with pytest.raises(InputError, match="pickle that you trust"):
        kigi.convert(tmp_path / "model.pkl")


def test_empty_text_as_a_label_of_its_own():
    X = pd.DataFrame({"note": pd.Categorical(["", "a", None] * 100)})
    with pytest.raises(InputError, match="kind of blank from another in column 'note'"):
        kigi.convert(lgb("Regressor").fit(X, [1, 0, 0] * 100))


def test_none_and_nan_as_categories_of_their_own():
    X = pd.DataFrame({"note": pd.Series(["a", None, np.nan] * 100, dtype=object)})
    source = sk("HistGradientBoostingRegressor").set_params(categorical_features=[0])
    with pytest.raises(InputError, match="kind of blank from another in column 'note'"):
        kigi.convert(source.fit(X, [0, 10, 20] * 100))


def test_an_infinite_category():
    X = pd.DataFrame({"size": pd.Categorical([1, np.inf] * 100)})
    with pytest.raises(InputError, match="'size' has the category inf"):
        kigi.convert(lgb("Regressor").fit(X, [0, 1] * 100))


@pytest.mark.parametrize("name", ["sklearn forest", "lightgbm regression", "xgboost regression"])
def test_a_subclass_that_predicts_in_its_own_way(name):
    """As scikit-learn-intelex's forests do."""
    source, X = fitted(name)
    source, parent = copy.copy(source), type(source)
    source.__class__ = type("Renamed", (parent,), {})
    np.testing.assert_allclose(kigi.convert(source).predict(X), source.predict(X), atol=1e-5)
    own = {"predict": lambda self, X: parent.predict(self, X).round(), "__module__": "faster.trees"}
    source.__class__ = type("Faster", (parent,), own)
    with pytest.raises(InputError, match="This Faster predicts with code from faster"):
        kigi.convert(source)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_bare_codes_are_whole_numbers(library, tmp_path):
    X, y = np.array([[0.0], [1], [2]] * 100), [0, 10, 20] * 100
    if library == "lightgbm":
        source = lgb("Regressor").fit(X, y, categorical_feature=[0])
    else:
        source = xgb("Regressor", feature_types=["c"]).fit(X, y)
    kigi.convert(source).save(tmp_path / "model.kigi")
    model = kigi.load(tmp_path / "model.kigi")
    for predict, given in ((model.predict, np.array([[1], [2.5]])), (model.predict_one, [2.5])):
        with pytest.raises(InputError, match=r"'x0'.*whole numbers, but has 2\.5"):
            predict(given)
    with pytest.raises(InputError, match="'x0' only by their codes"):
        model.predict(pd.DataFrame({0: pd.Categorical([1, 2])}))
    found = model.predict(pd.DataFrame({0: pd.Categorical([0, 1, 2])}))
    np.testing.assert_allclose(found, source.predict(X[:3]), rtol=1e-6)


def test_deep_nesting(tmp_path):
    for content in (b'{"a":' * 100_000, b"{i\x01a" * 100_000):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            kigi.convert(tmp_path / "model")


ODD_NUMBERS = [
    b"-1",
    b"0",
    b"1",
    b"2",
    b"7",
    b"",
    b"nan",
    b"1e999",
    b"2147483648",
    b"9" * 20,
    b"[]",
]


def altered(content, rng):
    start = rng.integers(len(content))
    match rng.integers(5):
        case 0:
            return content[:start]
        case 1:
            return content[:start] + content[start + rng.integers(1, 30) :]
        case 2:
            return content[:start] + rng.bytes(1) + content[start + 1 :]
    numbers = list(re.finditer(rb"-?\d[\d.E-]*|\0[\0-\x09](?!\0)", content))
    found = numbers[rng.integers(len(numbers))]
    if found[0].startswith(b"\0"):
        return content[: found.start()] + rng.bytes(2)[::-1] + content[found.end() :]
    return content[: found.start()] + rng.choice(ODD_NUMBERS) + content[found.end() :]


@pytest.mark.kernels
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["txt", "json", "ubj"])
def test_altered_files_are_refused_or_work(suffix, tmp_path):
    """KIGI_FUZZ sets the number of files."""
    path, rng, refused = tmp_path / f"model.{suffix}", np.random.default_rng(0), 0
    source = (lgb if suffix == "txt" else xgb)("Classifier", n_estimators=1, max_depth=3)
    source.fit(table()[0], targets("classes"))
    getattr(source, "booster_", source).save_model(path)
    content, count = path.read_bytes(), int(os.environ.get("KIGI_FUZZ", "300"))
    for _ in range(count):
        path.write_bytes(altered(content, rng))
        try:
            model = kigi.convert(path).model_
        except InputError:
            refused += 1
            continue
        raw = raw_scores(model, Table(model.schema, random_rows(rng, model, 20)))
        assert raw.shape == (20, model.n_outputs)
    assert 0.2 * count < refused < count
