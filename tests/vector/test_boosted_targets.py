"""Several targets in one boosted model."""

import numpy as np
import pytest
from several_outputs import houses
from sklearn.base import clone

import kigi
from kigi.kernels.predict.vectorized import VectorizedLayout
from kigi.model.serving.predictor import predictor_of

LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "tweedie", "gamma"]


def table(n_rows, is_related, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    signals = np.sin(2 * X[:, :4]) + (X[:, 4:] > 0)
    signals = signals[:, :1] * [1, -1, 2, 1] if is_related else signals
    return X, signals + rng.normal(size=signals.shape) * [0.3, 0.5, 0.5, 1]


def booster(n_estimators=100, **settings):
    return kigi.GradientBoostingRegressor(n_estimators, **{"n_jobs": 1} | settings)


@pytest.mark.parametrize("rounds", [100, "auto"])
@pytest.mark.parametrize(("is_related", "most"), [(True, 1.01), (False, 1.04)])
def test_it_is_about_as_good_as_a_booster_for_each(is_related, most, rounds):
    (X, Y), (new, actual) = table(1000, is_related), table(4000, is_related, 1)
    alone = np.column_stack([booster(rounds).fit(X, y).predict(new) for y in Y.T])
    together = booster(rounds).fit(X, Y).predict(new)
    errors = [np.sqrt(np.square(own - actual).mean(axis=0)) for own in (together, alone)]
    assert np.divide(*errors).mean() < most


@pytest.mark.parametrize("loss", LOSSES)
def test_two_copies_of_a_target_give_the_booster_of_one(loss):
    X, Y = table(250, True)
    y, weights = np.exp(Y[:, 0]), np.random.default_rng(0).uniform(0.5, 2, 250)
    model = booster(4, loss=loss, quantile=0.75, max_leaf_nodes=4)
    expected = model.fit(X, y, sample_weight=weights).predict(X)
    both = model.fit(X, np.column_stack([y, y]), sample_weight=weights).predict(X)
    np.testing.assert_allclose(both, np.column_stack([expected] * 2), 1e-6)


@pytest.mark.parametrize("rounds", [20, "auto"])
def test_units_do_not_matter_and_a_constant_target_stays(rounds):
    (X, Y), units = table(200, False), 2.0 ** np.array([-30, 0, 30, 3])
    Y[:, 3] = 7
    plain, scaled = (booster(rounds).fit(X, own).predict(X) for own in (Y, Y * units))
    np.testing.assert_allclose(scaled / units, plain, atol=1e-6)
    np.testing.assert_allclose(plain[:, 3], 7)


@pytest.mark.parametrize("rounds", [30, "auto"])
def test_every_target_obeys_a_monotone_direction(rounds):
    X, Y = table(300, True)
    model = booster(rounds, monotonic_cst={0: 1, 4: -1}).fit(X, Y)
    for column, sign in ((0, 1), (4, -1)):
        change = sign * (model.predict(X + 0.4 * np.eye(8)[column]) - model.predict(X))
        assert change.min() >= -1e-9
        assert change.max() > 0.1


@pytest.mark.parametrize("rounds", [10, "auto"])
def test_threads_change_nothing(rounds):
    X, Y = houses(3000)
    model, weights = booster(rounds, subsample=0.7, learning_rate=0.6), np.arange(3000) % 3
    one, three = (model.set_params(n_jobs=n).fit(X, Y, weights).predict(X) for n in (1, 3))
    assert one.tobytes() == three.tobytes()
    assert isinstance(predictor_of(model.model_).for_batches, VectorizedLayout)


def test_more_rounds_go_on_where_the_first_stopped():
    X, Y = houses()
    model = booster(4, warm_start=True).fit(X, Y).set_params(n_estimators=9).fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), booster(9).fit(X, Y).predict(X))


def test_the_default_gives_an_unrelated_target_its_own_boosters(tmp_path):
    (X, related), (_, unrelated) = table(200, True), table(200, False)
    Y = np.column_stack([related[:, 0], 1e6 * unrelated[:, 1], related[:, 2]])
    model = booster("auto", learning_rate=0.5).fit(X, Y)
    model.save(tmp_path / "model.kigi")
    predicted, alone = kigi.load(tmp_path / "model.kigi").predict(X), clone(model)
    np.testing.assert_allclose(predicted[:, 1], alone.fit(X, Y[:, 1]).predict(X), atol=1e-3)
    np.testing.assert_allclose(predicted[:, ::2], alone.fit(X, Y[:, ::2]).predict(X), atol=1e-9)
    assert model.feature_importances_[[0, 4]].sum() > model.feature_importances_[[1, 5]].sum() > 0.1
    trace = model.trace(X, Y)
    assert [own.trees for own in trace.rounds] == [[n] for n in range(model.n_estimators_)]
    last = str(trace.round(model.n_estimators_))
    assert "residual of y1" in last
    assert "residual of y0" not in last


def test_a_noisy_target_stops_before_a_clean_one():
    X, Y = table(400, True)
    Y = np.column_stack([Y[:, 3], np.sin(2 * X[:, 0]) + (X[:, 4] > 0)])
    trees = booster("auto", linear_start=False).fit(X, Y).model_.trees
    noisy, clean = np.sum([tree.value.any(axis=0) for tree in trees], axis=0)
    assert 2 * noisy < clean


def test_an_eval_set_is_matched_by_name_and_counts_each_target_alike():
    (X, Y), (new, actual) = houses(), houses(seed=1)
    model = booster(300).fit(X, Y, eval_set=(new, actual[:, ::-1]))
    squares = np.square(model.predict(new) - actual.to_numpy()).mean(axis=0)
    assert model.n_estimators_ < 300
    assert model.validation_loss_.min() == pytest.approx((squares / Y.to_numpy().var(0)).mean())


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_the_trace_tells_the_mixture(lang):
    X, Y = houses(50)
    trace = booster(2, max_leaf_nodes=3).fit(X, Y).trace(X, Y, lang=lang)
    np.testing.assert_allclose(trace.rounds[0].residuals, Y.to_numpy() - Y.to_numpy().mean(axis=0))
    assert "× [空室日数]" in str(trace)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "quantile", "quantile": [0.1, 0.9]}, "need one target"),
        ({"target_transform": "log"}, "target_transform"),
        ({"loss": lambda y, raw: (raw - y, y**0)}, "function"),
        ({"min_split_gain": 1}, "min_split_gain"),
        ({"loss": "poisson"}, "y0"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        booster(**settings).fit(*table(30, True))


@pytest.mark.parametrize("kind", [kigi.GradientBoostingRegressor, kigi.GradientBoostingClassifier])
def test_a_dict_as_y_holds_columns(kind):
    rows, y = {"x": [1, 2, 3, 4]}, [0, 1, 1, 1]
    model = kind(2).fit(rows, {"sold": y})
    assert model.score(rows, {"sold": y}) == kind(2).fit(rows, y).score(rows, y)
    for wrong in dict(enumerate(y)), {}:
        with pytest.raises(ValueError, match=r"list\(y.values\(\)\)"):
            kind(2).fit(rows, wrong)
