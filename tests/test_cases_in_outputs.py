"""The cases of `test_cases`, through every output, on regressors and the isolation forest too."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from estimators import CLASSIFIERS, REGRESSORS
from numpy.testing import assert_allclose, assert_array_equal
from test_cases import COLUMNS, _fit_and_predict, unpruned, used_columns

import kigi

QUANTITIES = {f"{name} regressor": make for name, make in REGRESSORS.items()}
SUPERVISED = CLASSIFIERS | QUANTITIES
WITHOUT_CLASSES = QUANTITIES | {"isolation": lambda: kigi.IsolationForest(10)}
ALL = SUPERVISED | WITHOUT_CLASSES


def on(estimators):
    return pytest.mark.parametrize("make", estimators.values(), ids=estimators)


def exported(model):
    module = {}
    exec(model.export("python"), module)
    return module["predict_raw"]


def assert_shap_adds_up(model, X):
    explanation = model.explain(X)
    total = explanation.base_values + explanation.values.sum(axis=1)
    assert_allclose(total, model.predict_raw(X), rtol=1e-9, atol=1e-9)


@on(SUPERVISED)
@pytest.mark.parametrize(
    "pair", [(0.1, 0.2), (0, 1e-8), (20180131, 20180132), (1700000000, 1700000001)]
)
def test_every_output_has_the_threshold_that_is_compared(make, pair):
    X, y = {"x": pair * 20}, [0, 1] * 20
    model = make().fit(X, y)
    threshold = float(model.model_.trees[0].threshold[0])
    printed = repr(threshold).removesuffix(".0")
    for output in (model.rules(), model.plot(), model.trace(X, y)):
        assert f"> {printed}" in unescape(str(output))
    around = [np.nextafter(threshold, -1), threshold, np.nextafter(threshold, np.inf)]
    below, at, above = raw = model.predict_raw({"x": around})
    assert np.array_equal(below, at) > np.array_equal(at, above)
    assert_allclose([exported(model)([x]) for x in around], raw, atol=1e-9)
    assert [f"<= {printed}" in model.path([x]) for x in around] == [True, True, False]


@on(ALL)
def test_awkward_names_are_text_in_every_output(make):
    name, labels = 'a,[b] "c" <d> & */ 年齢', ["x'y, {z}", "<b>髙橋</b>\n*/"]
    X, y = {name: labels * 20}, [0, 1] * 20
    model = make().fit(X, y)
    drawn = "".join(ElementTree.fromstring(str(model.plot())).itertext())
    for text in (model.rules(), drawn, model.explain(X).ranking() + model.path([labels[0]])):
        assert "<d>" in text
    page = str(model.report(X, y))
    assert "&lt;d&gt;" in page
    assert "<d>" not in page
    assert_allclose([exported(model)({name: v}) for v in labels], model.predict_raw(X)[:2])


@on(ALL)
def test_alternating_labels(make, tmp_path):
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model, some = unpruned(make()).fit(X, y), X[::100]
    model.save(tmp_path / "deep")
    tree, rules = model.model_.trees[0], model.rules()
    assert f"[{tree.rows[0]:,} rows" in rules
    assert rules.count(" → ") == tree.n_leaves
    if isinstance(model, kigi.DecisionTreeClassifier | kigi.DecisionTreeRegressor):
        assert (tree.rows[0], model.get_depth()) == (1500, 1499)
    for copy in (kigi.load(tmp_path / "deep"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_raw(X), model.predict_raw(X))
    assert_shap_adds_up(model, some)
    assert_allclose(list(map(exported(model), some.tolist())), model.predict_raw(some), atol=1e-9)


@on(ALL)
def test_shap_adds_up_on_sparse_flags(make):
    rng = np.random.default_rng(0)
    X = (rng.random((600, 200)) < 0.01).astype(float)
    assert_shap_adds_up(unpruned(make()).fit(X, rng.integers(0, 2, 600)), X[:20])


@on(WITHOUT_CLASSES)
def test_every_ordinary_type_of_column(make):
    rows, y = [0, 1] * 20 + [2] * 2, [0, 1] * 20 + [1] * 2
    for name, column in COLUMNS.items():
        if name.startswith("pandas"):
            X, raw = column.iloc[rows].to_frame("c"), column.tolist()
        elif name.startswith("polars"):
            X, raw = pl.DataFrame({"c": column.gather(rows)}), column.to_list()
        else:
            X, raw = pa.table({"c": column.take(rows)}), column.to_pylist()
        model = make().fit(X, y)
        assert used_columns(model) == {0}, name
        assert_allclose([model.predict_one([v]) for v in raw], model.predict(X)[[0, 1, -1]])


@on(WITHOUT_CLASSES)
def test_blanks_constants_and_infinities(make):
    X = pd.DataFrame({"empty": None, "same": 1, "x": [-np.inf, 1, np.inf, np.nan] * 30})
    model = make().fit(X, [0, 1, 2, 3] * 30)
    assert np.isfinite(model.predict_raw(X)).all()
    assert "inf" not in model.rules()
    assert_array_equal(model.predict_raw(X[["x", "same", "empty"]]), model.predict_raw(X))


@on(QUANTITIES)
def test_a_regressor_learns_from_blanks_and_sends_new_labels_with_them(make):
    model = make().fit({"shop": ["a", "b", None] * 40}, [0, 0, 10] * 40)
    assert_allclose(model.predict({"shop": ["a", None, "new"]}), [0, 10, 10], atol=0.5)
    assert "is missing" in model.rules()


@on({name: CLASSIFIERS[name] for name in ("tree", "boost")})
def test_a_classifier_does_not_take_repeated_noise_for_signal(make):
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(200, 5)), (10, 1)), np.tile(rng.random(200) < 0.5, 10)
    assert make().fit(X, y).predict_proba(rng.normal(size=(500, 5)))[:, 1].std() < 0.2


@on(WITHOUT_CLASSES)
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_threads_and_forks(make):
    expected = _fit_and_predict(make)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(_fit_and_predict, [make] * 8):
            assert_array_equal(result, expected)
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(
            target=lambda: assert_array_equal(_fit_and_predict(make), expected), daemon=True
        )
        child.start()
        child.join(120)
        assert child.exitcode == 0
