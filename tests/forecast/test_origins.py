"""Nothing after its origin reaches a forecast, or a forecast of the backtest."""

import numpy as np
import polars as pl
import pytest
from shop_sales import ROLES, chain

import kigi
from kigi.forecast import backtest
from kigi.kernels.smoothing import trend

pytestmark = pytest.mark.kernels


def backtest_forecasts(table, roles, monkeypatch):
    """The origin of each, in days since the first, and what it was."""
    seen, score = [], backtest._score

    def watched(replay, forecasts, length, cutoff, tested):
        is_tested = replay.origins >= cutoff
        seen.append((replay.origins[is_tested], forecasts[is_tested]))
        score(replay, forecasts, length, cutoff, tested)

    with monkeypatch.context() as patch:
        patch.setattr(backtest, "_score", watched)
        kigi.Forecaster(7, holidays="JP").fit(table, **roles)
    return map(np.concatenate, zip(*seen, strict=True))


@pytest.mark.parametrize("seed", range(6))
def test_changing_the_future_changes_no_backtest_forecast(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    count, length = [(1, 700), (3, 200), (30, 200)][seed % 3]
    table = chain(count, length, noise=0.2)[0]
    origins, before = backtest_forecasts(table, ROLES, monkeypatch)
    now, ages = rng.choice(origins[origins < origins.max()]), np.tile(np.arange(length), count)
    other = rng.choice([0, 1e4, -50 * (seed > 2), 100], len(table))
    changed = table.with_columns(
        sales=np.where(ages > now, other, table["sales"]),
        price=np.where(ages > now + 7, other, table["price"]),  # The steps ahead know theirs.
    )
    again, after = backtest_forecasts(changed, ROLES, monkeypatch)
    np.testing.assert_array_equal(again, origins)
    np.testing.assert_allclose(after[origins <= now], before[origins <= now], rtol=1e-12)
    assert not np.allclose(after[origins > now], before[origins > now])


def test_a_target_in_the_future_is_never_read():
    history, future = chain(2, 60)
    forecaster = kigi.Forecaster(14).fit(history, **ROLES)
    wild = future.with_columns(sales=pl.lit(1e9))
    assert forecaster.predict(wild).equals(forecaster.predict(future.drop("sales")))


def test_the_smoother_against_one_written_out():
    values, drift = np.array([10, 13, np.nan, 12, 15.0]), 0.5
    levels, errors = [], []
    for gain in trend.LEVEL_GAINS:
        for kind, (share, damping) in enumerate(
            zip(trend.SLOPE_GAINS, trend.DAMPINGS, strict=True)
        ):
            level, slope, misses = values[0], drift * (kind > 0), []
            for value in values[1:]:
                level, slope = level + damping * slope, damping * slope
                if not np.isnan(value):
                    misses.append(value - level)
                    level, slope = level + gain * misses[-1], slope + gain * share * misses[-1]
            fading = trend.ERROR_MEMORY ** np.array([2, 1, 0])
            levels.append(level), errors.append(np.average(np.abs(misses), weights=fading))
    weights = np.array(errors) ** (-0.3 * fading.sum())
    smooth = getattr(trend.smooth, "py_func", trend.smooth)
    level, _, error, _ = smooth(values, 0, 5, drift, False, 0.3, np.zeros(6), np.zeros((6, 48)))
    expected = np.average([levels, errors], axis=1, weights=weights)
    assert [level, error] == pytest.approx(expected)
