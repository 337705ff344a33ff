"""Odd values, slumps and changes of level, where the noise is 2%."""

import numpy as np
import pandas as pd
import pytest

import kigi

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("error")]


def monthly(count, seed):
    steps, noise = np.arange(count), np.random.default_rng(seed).normal(0, 0.02, count)
    values = (100 + 0.2 * steps) * (1 + 0.15 * np.sin(np.pi * steps / 6)) * (1 + noise)
    return pd.Series(values, pd.date_range("2015-01-01", periods=count, freq="MS"))


def error_of(forecaster, truth):
    return np.abs(forecaster.predict()["forecast"] / truth.to_numpy() - 1).mean()


@pytest.mark.parametrize("count", [30, 60])
@pytest.mark.parametrize("factor", [0, 0.5, 3])
def test_one_odd_last_value_widens_the_bounds_and_moves_nothing(count, factor):
    truth = monthly(count + 12, count)
    history, future = truth[:count].copy(), truth[count:]
    history.iloc[-1] *= factor
    forecaster = kigi.Forecaster().fit(history)
    got = forecaster.predict()
    assert error_of(forecaster, future) < 0.04
    values = future.to_numpy()
    assert ((got["lower"] <= values) & (values <= got["upper"])).mean() > 0.6
    np.testing.assert_allclose(got["upper" if factor > 1 else "lower"] / values, factor, 0.1, 0.1)
    assert f"does not follow: {history.index[-1].date()}. The last" in forecaster.summary()


@pytest.mark.parametrize("since", [1, 3, 9, 18])
@pytest.mark.parametrize("slump", [[0.6] * 5, [0.3, 0.4, 0.55, 0.7, 0.85], [0] * 5])
def test_a_slump_leaves_no_trace(since, slump):
    errors = []
    for seed in range(4):
        truth = monthly(84, seed)
        history = truth[:72].copy()
        history.iloc[67 - since : 72 - since] *= slump
        errors.append(error_of(forecaster := kigi.Forecaster().fit(history), truth[72:]))
        assert f"{history.index[67 - since].date()} to " in forecaster.summary()
    assert np.mean(errors) < 0.035


def test_a_new_level_is_followed_and_the_bounds_allow_a_return():
    truth = monthly(72, 0)
    lowered = truth * np.where(np.arange(72) < 56, 1, 0.6)
    forecaster = kigi.Forecaster().fit(lowered[:60])
    assert error_of(forecaster, lowered[60:]) < 0.05
    assert (forecaster.predict()["upper"] > truth[60:].to_numpy()).mean() > 0.6


def test_a_slump_of_days_does_not_become_the_years_season():
    days = pd.date_range("2021-01-01", periods=900)
    noise = np.random.default_rng(0).normal(0, 2, 900)
    truth = pd.Series(100 + 20 * (days.day_of_week > 4) + noise, days)
    history = truth[:840].copy()
    history["2022-04-01":"2022-08-31"] *= 0.5
    assert error_of(kigi.Forecaster(60).fit(history), truth[840:]) < 0.03


def test_ordinary_noise_is_not_called_odd():
    assert not any("Odd" in kigi.Forecaster().fit(monthly(60, s)).summary() for s in range(20))
