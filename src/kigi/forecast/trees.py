"""The small booster that takes part in the correction of a long seasonal series."""

from kigi.arrays import Array
from kigi.learn.boosting.losses import regression_loss
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.ensemble.fit import Validation, fit_boosted
from kigi.learn.progress import progress_listener
from kigi.learn.training import TrainingSet
from kigi.model.serving.predict import predict_input, unchanged
from kigi.table.encode import encode_new

_ROUNDS, _RATE, _LEAVES, _BINS = 20, 0.15, 4, 32


def boosted(X: Array, y: Array, weights: Array, seed: int, new: Array) -> Array:
    """What trees fitted to `X` and `y` predict for the `new` rows."""
    settings = BoostSettings(
        rounds=_ROUNDS, learning_rate=_RATE, max_leaf_nodes=_LEAVES,
        min_samples_leaf=max(20, len(y) // 32), column_share=0.4, max_bins=_BINS, seed=seed,
    )  # fmt: skip
    data, loss = TrainingSet(encode_new(X), y, weights), regression_loss("absolute_error", None)
    token = progress_listener.set(lambda done, total: None)  # Progress is counted in series.
    try:
        model = fit_boosted(data, loss, settings, Validation(), 1)
    finally:
        progress_listener.reset(token)
    return predict_input(model, new, unchanged, 1, "Forecaster")
