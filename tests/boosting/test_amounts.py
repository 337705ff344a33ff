"""Tweedie and gamma losses, against scikit-learn's deviances and LightGBM."""

import numpy as np
import pytest
from policies import policies
from sklearn.metrics import mean_tweedie_deviance

from kigi import GradientBoostingRegressor as Regressor
from kigi import OutlierWarning
from kigi.learn.boosting.losses import regression_loss

X, COUNTS, AMOUNTS, _ = policies(3000)


@pytest.mark.parametrize("power", [0, 1, 1.3, 2, 2.5, 3])
def test_the_value_is_the_deviance(power):
    y = AMOUNTS[AMOUNTS > 0] if power >= 2 else AMOUNTS
    raw, loss = np.linspace(5, 8, len(y)), regression_loss("tweedie", None, power)
    wanted = mean_tweedie_deviance(y, np.exp(raw) if power else raw, power=power)
    assert loss.value(raw[np.newaxis], y).mean() == pytest.approx(wanted)


def test_the_lightgbm_insurance_pricing_recipe():
    """Frequency with an exposure, severity weighted by claims, and pure premium in one model."""
    lightgbm = pytest.importorskip("lightgbm")
    same = {"n_estimators": 60, "learning_rate": 0.05}

    def tasks(X, counts, amounts, _):
        years, X, some = X["years"].to_numpy(), X.drop(columns="years"), counts > 0
        yield "poisson", 1, X, counts, None, np.log(years)
        yield "gamma", 2, X[some], amounts[some] / counts[some], counts[some], None
        yield "tweedie", 1.5, X, amounts / years, years, None

    for task, new in zip(tasks(*policies(8000)), tasks(*policies(20_000, 1)), strict=True):
        (loss, power, X, y, weights, offset), (*_, new_x, new_y, new_weights, added) = task, new
        theirs = lightgbm.LGBMRegressor(objective=loss, num_leaves=6, n_jobs=1, verbose=-1, **same)
        theirs.fit(X, y, sample_weight=weights, init_score=offset)
        ours = Regressor(loss=loss, max_leaf_nodes=6, **same).fit(X, y, weights, offset=offset)
        found, wanted = (
            mean_tweedie_deviance(new_y, predicted, sample_weight=new_weights, power=power)
            for predicted in (
                ours.predict(new_x, offset=added),
                theirs.predict(new_x) * (1 if added is None else np.exp(added)),
            )
        )
        assert found < 1.01 * wanted, loss


@pytest.mark.parametrize("loss", ["tweedie", "gamma"])
def test_the_default_keeps_the_total_and_a_real_large_claim(loss):
    rows = AMOUNTS > 0 if loss == "gamma" else slice(None)
    y = AMOUNTS[rows].copy()
    y[y.argmax()] *= 30
    model = Regressor(loss=loss).fit(X[rows], y)
    assert model.outlier_rows_ == []
    assert model.predict(X[rows]).sum() == pytest.approx(y.sum())
    y[y.argmax()] *= 1000
    with pytest.warns(OutlierWarning):
        assert model.fit(X[rows], y).outlier_rows_ == [y.argmax()]


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"loss": "tweedie"}, AMOUNTS - 1, "holds -1, but loss='tweedie'"),
        ({"loss": "gamma"}, AMOUNTS, "holds 0.*use loss='tweedie'"),
        ({"loss": "tweedie", "power": 2.5}, AMOUNTS, "above 0"),
        ({"loss": "tweedie", "power": 0.5}, AMOUNTS, "power"),
        ({"power": 1.5}, AMOUNTS, "power belongs to"),
    ],
)
def test_a_target_or_a_power_without_meaning_is_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**settings).fit(X, y)
