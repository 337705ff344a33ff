"""A loss given as a function, against the built-in ones and against its own formula."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor

RNG = np.random.default_rng(0)
X, NEW_X = RNG.normal(size=(2, 600, 4))
Y, NEW_Y = (50 + 3 * np.sin(2 * x[:, 0]) + x[:, 1] + RNG.normal(size=600) for x in (X, NEW_X))


def squared(y, raw):
    return raw - y, np.ones(len(y))


def logistic(y, raw):
    return expit(raw) - y, expit(raw) * expit(-raw)


def several(y, raw):
    shares = softmax(raw, axis=1)
    return shares - np.eye(3)[y], 1.5 * shares * (1 - shares)


def lopsided(y, raw):
    cost = np.where(raw < y, 10.0, 1.0)
    return 2 * cost * (raw - y), 2 * cost


def poisson(y, raw):
    return np.exp(raw) - y, np.exp(raw)


@pytest.mark.parametrize("weights", [None, RNG.integers(1, 4, 600)])
@pytest.mark.parametrize(
    ("kind", "function", "name", "y"),
    [
        (Regressor, squared, "squared_error", Y),
        (Regressor, poisson, "poisson", np.exp(Y / 5)),
        (Classifier, logistic, "log_loss", Y > 51),
        (Classifier, several, "log_loss", np.array(["a", "b", "c"])[np.digitize(Y, [48, 52])]),
    ],
)
def test_a_function_matches_the_built_in_loss(kind, function, name, y, weights):
    ours, theirs = (kind(10, loss=loss).fit(X, y, weights) for loss in (function, name))
    # Log loss leaves out splits among rows that all take nearly the same step.
    gap = 5e-3 if kind is Classifier else 1e-6
    np.testing.assert_allclose(ours.predict_raw(X), theirs.predict_raw(X), atol=gap)


@pytest.mark.parametrize(
    ("kind", "function", "y", "formula"),
    [
        (Regressor, lopsided, Y, lambda y, raw: np.where(raw < y, 10, 1) * (raw - y) ** 2),
        (Regressor, poisson, Y, lambda y, raw: np.exp(raw) - y + y * (np.log(y) - raw)),
        (Classifier, logistic, Y > 51, lambda y, raw: np.logaddexp(0, raw) - y * raw),
    ],
)
def test_held_out_rows_are_judged_by_the_loss_itself(kind, function, y, formula):
    model = kind(200, loss=function).fit(X[:400], y[:400], eval_set=(X[400:], y[400:]))
    wanted = formula(y[400:], model.predict_raw(X[400:])).mean()
    assert model.n_estimators_ < 200
    assert model.validation_loss_.min() == pytest.approx(wanted, rel=2e-3)


def test_the_default_does_as_well_with_a_function():
    def error(loss):
        return np.std(Regressor(loss=loss).fit(X, Y).predict(NEW_X) - NEW_Y)

    wanted = error("squared_error")
    assert error(squared) == pytest.approx(wanted, rel=0.01)
    assert error(lambda y, raw: np.multiply(squared(y, raw), 1e-6)) == pytest.approx(wanted, 0.01)
    assert 0.7 < np.mean(Regressor(loss=lopsided).fit(X, Y).predict(NEW_X) > NEW_Y) < 0.9


def test_scores_in_other_units_get_no_intervals():
    model = Regressor(20, loss=poisson).fit(X, Y, eval_set=(NEW_X, NEW_Y))
    with pytest.raises(ValueError, match="Intervals"):
        model.predict_interval(X)


def fails_late(y, raw):
    return squared(y, raw) if np.ptp(raw) < 1 else (np.full(len(y), np.nan), np.ones(len(y)))


@pytest.mark.parametrize("rounds", [50, "auto"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, raw: 1 / 0, "failed with ZeroDivisionError"),
        (lambda y, raw: raw - y, "two arrays"),
        (lambda y, raw: None, "two arrays"),
        (lambda y, raw: (raw - y, np.ones(3)), r"hessian of shape \(3,\)"),
        (lambda y, raw: (raw - y, np.full(len(y), np.inf)), "hessian of inf"),
        (lambda y, raw: (raw - y, np.zeros(len(y))), "no hessian above 0"),
        (fails_late, "gradient of nan"),
    ],
)
def test_a_faulty_function_is_named_and_changes_nothing(function, message, rounds):
    model = Regressor(3).fit(X, Y).set_params(loss=function, n_estimators=rounds)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(X[:, :2], Y)
    assert vars(model) == before


def test_the_file_holds_no_function(tmp_path):
    model = Regressor(5, loss=lambda y, raw: lopsided(y, raw)).fit(X, Y)
    model.save(tmp_path / "model.kigi")
    loaded = kigi.load(tmp_path / "model.kigi")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert "<html" in str(loaded.report(X, Y).html)
    with pytest.raises(ValueError, match="holds no code"):
        loaded.fit(X, Y)
    assert "The loss is your own" in str(loaded.set_params(loss=lopsided).trace(X, Y))
