"""A loss in plain NumPy trains a booster, and every compiled gradient has such a twin."""

import numpy as np
import pytest
from boosted import table
from sklearn.ensemble import HistGradientBoostingRegressor

from kigi.kernels.histogram.gradients import FROM_PYTHON
from kigi.learn.boosting import losses
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.ensemble.fit import Validation, fit_boosted
from kigi.learn.training import TrainingSet
from kigi.model.serving.predict import leaves_of
from kigi.table.encode import encode_new

pytestmark = pytest.mark.kernels
BUILT_IN = {
    "squared": (losses.SquaredError, lambda y: y),
    "absolute": (losses.AbsoluteError, lambda y: y),
    "quantile": (lambda: losses.Quantile(0.8), lambda y: y),
    "huber": (losses.Huber, lambda y: y),
    "poisson": (losses.Poisson, np.abs),
    "tweedie": (lambda: losses.Tweedie(1.3), lambda y: y.clip(0)),
    "gamma": (losses.Gamma, np.abs),
    "power of 3": (lambda: losses.Tweedie(3), lambda y: np.exp(y / 3)),
    "binary": (losses.BinaryLogLoss, lambda y: (y > 0).astype(np.int32)),
    "softmax": (lambda: losses.LogLoss(3), lambda y: np.digitize(y, [-1, 1]).astype(np.int32)),
}


class Gamma(losses.Loss):
    name, link = "gamma", "exp"

    def start(self, targets):
        return np.log([targets.mean()])

    def value(self, raw, target):
        return raw[0] + target * np.exp(-raw[0])

    def gradient(self, raw, target):
        return 1 - target * np.exp(-raw)

    def hessian(self, raw, target):
        return target * np.exp(-raw)


def raw_scores(X, y, loss, threads=1):
    classes = np.unique(y) if y.dtype.kind == "i" else None
    data = TrainingSet(encode_new(X), y, None, classes)
    model = fit_boosted(data, loss, BoostSettings(5, max_leaf_nodes=6), Validation(), threads)
    raw = np.tile(model.base, (len(y), 1))
    for tree in model.trees:
        raw[:, tree.output] += tree.scale * tree.value[leaves_of(tree, data.table), 0]
    return raw


def test_a_new_loss_is_four_methods():
    X, y = table(3000, 5, blanks=0)
    X, y = np.round(X * 4), np.exp(y / 3)
    peer = HistGradientBoostingRegressor("gamma", max_iter=5, max_leaf_nodes=6).fit(X, y)
    assert np.exp(raw_scores(X, y, Gamma(), 2)[:, 0]) == pytest.approx(peer.predict(X), rel=1e-5)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_kernel_grows_what_its_numpy_twin_does(name):
    (X, y), (make, target) = table(1000, 5), BUILT_IN[name]
    twin = make()
    twin.kernel = FROM_PYTHON
    assert raw_scores(X, target(y), twin) == pytest.approx(
        raw_scores(X, target(y), make()), abs=1e-6
    )


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_gradient_is_the_slope_of_the_value(name):
    make, target = BUILT_IN[name]
    loss, y = make(), target(table(200, 5)[1])
    loss.start(LossTargets(y))
    raw = np.random.default_rng(0).standard_normal((loss.n_outputs, len(y)))
    for gradient, step in zip(
        loss.gradient(raw, y), 1e-6 * np.eye(len(raw))[..., None], strict=True
    ):
        slope = (loss.value(raw + step, y) - loss.value(raw - step, y)) / 2e-6
        assert slope == pytest.approx(loss.value_scale * gradient, abs=1e-6)
