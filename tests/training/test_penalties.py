"""The L1 and least-gain penalties, against LightGBM and by hand."""

import numpy as np
import pytest

import kigi

rng = np.random.default_rng(1)
X = rng.integers(0, 12, (1500, 4)).astype(float)  # Few values, so that both find the same bins.
SIGNAL = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 40 + rng.normal(size=1500) / 2


@pytest.mark.parametrize(("l1", "gain"), [(12, 0), (0, 25), (4, 2)])
@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
@pytest.mark.parametrize("weights", [None, rng.uniform(1, 3, 1500)], ids=["even", "weighted"])
def test_the_model_is_lightgbms(task, l1, gain, weights):
    lightgbm = pytest.importorskip("lightgbm")
    y, kind = (
        SIGNAL if task == "Regressor" else SIGNAL > 1,
        getattr(kigi, f"GradientBoosting{task}"),
    )
    shared = {"n_estimators": 5, "min_split_gain": gain, "n_jobs": 1, "max_depth": 3}
    ours = kind(l1_regularization=l1, min_samples_leaf=1, **shared).fit(X, y, weights)
    theirs = getattr(lightgbm, f"LGBM{task}")(
        reg_alpha=l1, min_child_samples=1, verbose=-1, **shared
    )
    expected = theirs.fit(X, y, weights).booster_.predict(X, raw_score=True)
    assert ours.predict_raw(X) == pytest.approx(expected, abs=1e-5)
    ours.set_params(l1_regularization=0, min_split_gain=0)
    assert ours.fit(X, y, weights).predict_raw(X) != pytest.approx(expected, abs=1e-3)


def test_the_trace_shows_both_penalties():
    rows, y = np.arange(4.0).repeat(5)[:, np.newaxis], np.repeat([0.0, 2, 10, 12], 5)
    model = kigi.GradientBoostingRegressor(
        1, learning_rate=1, l1_regularization=1, min_split_gain=9, min_samples_leaf=1
    ).fit(rows, y)
    # Each half's residuals add up to 50, which the penalty makes 49.
    assert model.predict([[0], [3]]) == pytest.approx([6 - 4.9, 6 + 4.9])
    text = str(model.trace(rows, y))
    assert "moved 1 toward 0" in text
    assert "min_split_gain=9" in text
    # Splitting a half gains (29² + 19²) / 5 - 49² / 10 = 0.3.
    assert model.set_params(min_split_gain=0.31).fit(rows, y).model_.trees[0].n_leaves == 2
    assert model.set_params(min_split_gain=0.29).fit(rows, y).model_.trees[0].n_leaves == 4
