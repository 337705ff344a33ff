import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit

import kigi
from kigi.learn.folds import validation_folds


def folds_of(X, y, cv=5, weights=None, groups=None):
    data = kigi.DecisionTreeClassifier()._training_set(X, y, weights, groups)
    return validation_folds(data, cv, seed=0)


def straddles(folds, units):
    return any(set(units[train]) & set(units[held_out]) for train, held_out in folds)


@pytest.mark.parametrize("factors", [[100], [-1e6], [1e3, 1e3, 1e9]], ids=str)
def test_a_few_wild_targets_do_not_prune_the_rest_away(factors):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(500, 3))
    truth = 10 + 2 * (X[:, 0] > 0.5) + (X[:, 1] > 0.3)
    y = truth + rng.normal(size=500) / 3
    y[: len(factors)] *= factors
    model = kigi.DecisionTreeRegressor().fit(X, y)
    assert np.quantile(abs(model.predict(X) - truth), 0.9) < 0.2
    assert model.get_n_leaves() < 30


@pytest.mark.parametrize(("is_explained", "leaves"), [(True, 2), (False, 1)])
def test_rare_large_targets_are_learned_if_a_column_explains_them(is_explained, leaves):
    rng, is_rare = np.random.default_rng(0), np.arange(2000) % 125 == 0
    X = np.column_stack([rng.integers(5, size=2000), is_rare * is_explained])
    model = kigi.DecisionTreeRegressor().fit(X, rng.normal(size=2000) + 1000 * is_rare)
    assert model.get_n_leaves() == leaves


def test_each_row_is_held_out_once_and_classes_keep_their_shares():
    y = np.repeat([0, 1], [90, 10])
    folds = folds_of(np.arange(100.0)[:, None], y)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(100))
    assert [y[held_out].sum() for _, held_out in folds] == [2] * 5


def test_groups_stay_together():
    groups = np.array(list("abc") * 20)
    folds = folds_of(np.arange(60.0)[:, None], np.arange(60) % 2, groups=groups)
    assert len(folds) == 3
    assert not straddles(folds, groups)


def test_the_groups_that_hold_a_rare_class_reach_every_fold():
    groups, y = np.arange(500) // 10, np.arange(500) % 100 == 7
    folds = folds_of(np.arange(500.0)[:, None], y, groups=groups)
    assert [(len(held_out), y[held_out].sum()) for _, held_out in folds] == [(100, 1)] * 5


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copied_rows_stay_together(form):
    rng, units = np.random.default_rng(0), np.tile(np.arange(50), 4)
    assert not straddles(folds_of(form(rng.normal(size=(50, 3))[units]), units % 2), units)


def test_rows_that_repeat_by_chance_are_spread_even_when_columns_restate_each_other():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 100, 2000)
    y = rng.random(2000) < town / 100
    assert straddles(folds_of({"code": town, "name": [f"town {t}" for t in town]}, y), town)


def test_a_splitter_is_followed():
    folds = folds_of(np.arange(40.0)[:, None], np.arange(40) % 2, TimeSeriesSplit(3))
    assert [(train.max(), held_out.min()) for train, held_out in folds] == [
        (9, 10),
        (19, 20),
        (29, 30),
    ]


def test_listed_folds_count_the_callers_rows():
    X, y = np.arange(5.0)[:, None], [0, 1, 0, 1, 0]
    ((train, held_out),) = folds_of(X, y, [([0, 1, 2], [3, 4])], weights=[1, 0, 1, 1, 1])
    assert (train.tolist(), held_out.tolist()) == ([0, 1], [2, 3])
    with pytest.raises(ValueError, match="cv gave no fold"):
        folds_of(X, y, [([0, 1], [99])])
