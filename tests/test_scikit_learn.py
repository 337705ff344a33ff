"""Every estimator behaves as scikit-learn expects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from estimators import CLASSIFIERS, REGRESSORS, expected_failures
from sklearn import config_context, ensemble
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kigi

EVERY = [make() for make in (*CLASSIFIERS.values(), *REGRESSORS.values())]


@parametrize_with_checks(EVERY, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", EVERY, ids=repr)
def test_pipeline_search_clone_and_pickle(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    y = (X["a"] > 0).astype(int)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), clone(estimator))
    grid = {f"{pipeline.steps[-1][0]}__min_samples_leaf": [100, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert list(search.best_params_.values()) == [2]
    assert search.score(X, y) > 0.9
    assert list(search.best_estimator_[-1].feature_names_in_) == ["a", "b"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def noisy_rows(n_classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = np.digitize(X[:, 0] + rng.normal(size=150), [0, 1][: n_classes - 1])
    return X, y, np.arange(150) // 5, rng.uniform(0.5, 2, 150)


@pytest.mark.parametrize("make", [kigi.DecisionTreeRegressor, kigi.GradientBoostingClassifier])
def test_routed_groups_and_weights_reach_the_splitter_and_the_fit(make):
    X, y, groups, weights = noisy_rows()
    folds = list(GroupKFold(2).split(X, y, groups))
    by_hand = [make().fit(X[t], y[t], groups=groups[t]).score(X[v], y[v]) for t, v in folds]
    weighted = make().fit(X, y, weights, groups)
    with config_context(enable_metadata_routing=True):
        for estimator in (make(), make_pipeline(make())):
            scores = cross_val_score(estimator, X, y, cv=GroupKFold(2), params={"groups": groups})
            assert scores.tolist() == by_hand
        asking = make().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(asking, {"n_jobs": [1]}, cv=GroupKFold(2), error_score="raise")
        search.fit(X, y, groups=groups, sample_weight=weights)
        np.testing.assert_array_equal(
            search.best_estimator_.predict_raw(X), weighted.predict_raw(X)
        )
        declining = make().set_fit_request(groups=False)
        result = cross_validate(declining, X, y, cv=GroupKFold(2), params={"groups": groups})
    plain = [make().fit(X[t], y[t]).score(X[v], y[v]) for t, v in folds]
    assert result["test_score"].tolist() == plain


def test_categories_from_dtype():
    X = pd.DataFrame({"shop": pd.Categorical([1, 2, 3, 1]), "size": [1, 2, 3, 4]})
    tree = kigi.DecisionTreeClassifier(categorical_features="from_dtype").fit(X, [0, 1, 0, 0])
    assert [column.kind for column in tree.model_.schema.columns] == ["code", "number"]


@pytest.mark.filterwarnings("error")
def test_log_probabilities_of_pure_leaves():
    tree = kigi.DecisionTreeClassifier(ccp_alpha=0).fit([[0], [0], [1]], ["a", "b", "b"])
    expected = [[np.log(0.5), np.log(0.5)], [-np.inf, 0]]
    np.testing.assert_array_equal(tree.predict_log_proba([[0], [1]]), expected)


@pytest.mark.parametrize(
    ("source", "n_classes"),
    [
        (ensemble.HistGradientBoostingClassifier(max_iter=3), 2),
        (ensemble.GradientBoostingClassifier(n_estimators=3), 3),
        (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), 2),
        (ensemble.RandomForestClassifier(3, min_samples_leaf=30, random_state=0), 2),
        (ensemble.IsolationForest(n_estimators=3, contamination=0.1, random_state=0), 2),
    ],
    ids=repr,
)
def test_a_converted_model_scores_as_its_source(source, n_classes, tmp_path):
    X, y, _, _ = noisy_rows(n_classes)
    kigi.convert(source.fit(X, y)).save(tmp_path / "model.kigi")
    converted = kigi.load(tmp_path / "model.kigi")
    assert hasattr(converted, "decision_function") == hasattr(source, "decision_function")
    for name in ("decision_function", "predict_log_proba"):
        if hasattr(source, name):
            ours, theirs = getattr(converted, name)(X), getattr(source, name)(X)
            np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_dask_passes_a_fitted_estimator_on_whole():
    dask, X = pytest.importorskip("dask"), np.arange(40.0)[:, np.newaxis]
    first, second = (kigi.DecisionTreeRegressor().fit(X, X[:, 0] * k) for k in (1, 2))
    passed, _ = dask.compute(first, dask.delayed(0))
    assert np.array_equal(passed.predict(X), first.predict(X))
    assert dask.base.tokenize(first) != dask.base.tokenize(second)
