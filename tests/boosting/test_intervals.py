"""Intervals that follow the row, in Python, the model file and the command."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from command_line import run
from noisy_sales import fitted_with_new_rows

import kigi
from kigi.model.checks import check_model


@pytest.fixture(params=["plain", "log"])
def fitted(request):
    return fitted_with_new_rows(request.param)


def test_every_large_group_is_covered(fitted):
    model, X, y = fitted
    lower, upper = model.predict_interval(X)
    inside, x, weekday = (lower <= y) & (y <= upper), X["x"], X["day"].dt.weekday()
    groups = [*(X["shop"] == shop for shop in "abcde"), weekday == 7, weekday < 7, x > 1, x < -1]
    assert [inside[own].mean() for own in groups] == pytest.approx([0.9] * len(groups), abs=0.05)
    assert model.model_.spread.n_leaves < 0.1 * model.model_.grown_leaves


def test_even_noise_gets_even_intervals():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 5))
    model = kigi.GradientBoostingRegressor(n_jobs=1).fit(X, X[:, 0] + random.normal(size=500))
    lower, upper = model.predict_interval(X)
    assert model.model_.spread is None
    assert lower.min() < 0
    assert np.ptp(upper - lower) < 1e-9


@pytest.mark.parametrize("held_out", [False, True])
def test_a_target_that_is_never_negative_has_no_negative_bounds(held_out):
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 3))
    y = (X[:, 0] + random.normal(size=1200)).clip(0)
    model = kigi.GradientBoostingRegressor(30 if held_out else "auto", target_transform=None)
    model.fit(X[:600], y[:600], eval_set=(X[600:], y[600:]) if held_out else None)
    lower, upper = model.predict_interval(3 * X)
    assert lower.min() == 0
    assert (lower <= upper).all()


def test_the_file_and_the_command_give_the_same_bounds(fitted, tmp_path):
    model, X, _ = fitted
    X, saved, data, out = X[:50], *(tmp_path / own for own in ("m.kigi", "in.csv", "out.csv"))
    model.save(saved)
    X.write_csv(data)
    expected = np.array(model.predict_interval(X, 0.8))
    assert np.array_equal(kigi.load(saved).predict_interval(X, 0.8), expected)
    run("predict", saved, data, "--interval", "0.8", "--out", out)
    assert pytest.approx(expected) == pl.read_csv(out)["lower", "upper"].to_numpy().T


def test_a_damaged_spread_is_refused(fitted):
    model = fitted[0].model_
    feature = np.where(model.spread.arrays["feature"] < 0, -1, 999)
    spread = replace(model.spread, arrays={**model.spread.arrays, "feature": feature})
    with pytest.raises(ValueError, match="unknown column"):
        check_model(replace(model, spread=spread))


def test_a_file_of_format_1_keeps_its_intervals():
    model = kigi.load(Path(__file__).parents[1] / "model/saved/0.1.0/boost-quantity.kigi")
    X, table = {name: [None] for name in model.model_.schema.names}, model.model_.error_quantiles
    (predicted,), levels = model.predict(X), [np.abs(table.levels - q).argmin() for q in (0.1, 0.9)]
    errors = [np.interp(predicted, table.predictions, table.errors[:, own]) for own in levels]
    assert np.ravel(model.predict_interval(X, 0.8)) == pytest.approx(predicted + np.array(errors))
