"""All that this package knows of an estimator. `kigi.estimators.base.inspected` fills it in."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kigi.learn.training import TrainingSet
from kigi.model.model import Model


class Inspected(NamedTuple):
    estimator: Any  # Only for what scikit-learn defines: its parameters, and clones.
    model: Model
    threads: int
    # The rest is for estimators that learned a target themselves.
    outlier_rows: Sequence[int] = ()
    heavy_rows: Sequence[int] = ()
    training_set: Callable[..., TrainingSet] | None = None  # X, y and any groups, as encoded.
    # From X, y, a recorder and `fit`'s other arguments: the model again, and the rows that it used.
    refit: Callable[..., tuple[Model, TrainingSet]] | None = None
