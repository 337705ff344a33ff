"""Intervals keep their coverage when a model is continued, or cut to a budget of leaves."""

import numpy as np
import pandas as pd
import pytest

import kigi


def table(seed, n_rows, shops="bd"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    X["shop"] = rng.choice(list(shops), n_rows)
    noise = rng.normal(size=n_rows) * np.where(X.shop == "d", 1.5, 0.3)
    return X, (3 * np.sin(2 * X.a) + 2 * X.b * X.c + 2 * X.d.abs() + noise).to_numpy()


def coverage(model):
    X, y = table(9, 4000)
    lower, upper = model.predict_interval(X, 0.9)
    return np.mean((lower <= y) & (y <= upper))


def test_rows_that_the_earlier_model_trained_on_do_not_narrow_them(tmp_path):
    (X, y), (more_X, more_y) = table(0, 1200), table(1, 100, "abd")
    model = kigi.GradientBoostingRegressor(warm_start=True, n_jobs=1).fit(X, y)
    model.fit(pd.concat([X, more_X]), np.append(y, more_y)).save(tmp_path / "model.kigi")
    assert 0.86 < coverage(kigi.load(tmp_path / "model.kigi")) < 0.95


def test_there_are_none_if_every_row_was_trained_on():
    X, y = table(0, 300)
    model = kigi.GradientBoostingRegressor(30, warm_start=True, n_jobs=1).fit(X, y)
    with pytest.raises(ValueError, match="held-out rows"):
        model.set_params(n_estimators="auto").fit(X, y).predict_interval(X)


def test_they_widen_by_what_a_budget_costs(tmp_path):
    model = kigi.GradientBoostingRegressor(max_total_leaves=12, n_jobs=1).fit(*table(0, 1200))
    model.save(tmp_path / "model.kigi")
    assert 0.86 < coverage(kigi.load(tmp_path / "model.kigi")) < 0.96
