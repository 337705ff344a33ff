"""Making an average of boosters predict the total of each of several targets."""

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss
from kigi.learn.training import TrainingSet
from kigi.model.model import Model
from kigi.model.serving.predict import linked, raw_scores


def shifts_to_keep_totals(model: Model, data: TrainingSet, loss: Loss, threads: int) -> Array:
    """What to add to each raw score. Nothing, under a loss that does not aim at the mean."""
    if loss.name != "squared_error" and loss.link != "exp":
        return np.zeros(model.n_outputs)
    predicted = linked(model, raw_scores(model, data.table, threads))
    wanted, found = (data.comm.means(own.T, data.weights) for own in (data.target, predicted))
    if model.link == "identity":
        return np.subtract(wanted, found)
    return np.log(np.where(wanted, wanted, found) / found)
