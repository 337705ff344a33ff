"""Random forests."""

import math
from contextlib import nullcontext
from operator import or_
from typing import Any, ClassVar, Literal

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.base import Classifier, Regressor, SupervisedEstimator
from kigi.estimators.parameters import NONE, SHARE, Allowed, one_of, part_of, seed_of, whole
from kigi.estimators.tree import SIZE_LIMITS, cart_settings
from kigi.learn.distributed.communicator import Communicator
from kigi.learn.forest.fit import ForestSettings, forest_model, grow_trees, out_of_bag
from kigi.learn.progress import progress_bar, progress_listener
from kigi.learn.targets import in_order_of_target
from kigi.learn.training import TrainingSet
from kigi.model.model import Criterion, Model
from kigi.model.tree import Tree
from kigi.words import say

_FOREST = {
    **SIZE_LIMITS,
    "n_estimators": whole(1, 100_000),
    "max_features": whole(1) | SHARE | one_of("sqrt", "log2", None),
    "bootstrap": one_of(True, False),
    "max_samples": whole(1) | SHARE | NONE,
    "oob_score": one_of(True, False),
    "verbose": whole(0) | one_of(True, False),
}


class _Forest(SupervisedEstimator):
    _saved = (*SupervisedEstimator._saved, "oob_score_")
    _on_cluster = "trees"
    _out_of_bag_name: ClassVar[str]

    n_estimators: int
    criterion: Criterion
    max_features: Any
    bootstrap: bool
    max_samples: float | None
    oob_score: bool
    random_state: Any
    verbose: int

    def _settings(self, n_rows: int, n_columns: int) -> ForestSettings:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise InputError("model.needs_bootstrap")
        named = {"sqrt": math.isqrt(n_columns), "log2": n_columns.bit_length() - 1, None: 1.0}
        max_features = part_of(named.get(self.max_features, self.max_features), n_columns)
        return ForestSettings(
            tree=cart_settings(self, n_rows, max_features=max_features),
            n_trees=int(self.n_estimators),
            n_draws=part_of(self.max_samples or 1.0, n_rows) if self.bootstrap else None,
            seed=seed_of(self.random_state),
        )

    def _learn(self, data: TrainingSet) -> Model:
        comm, data = data.comm, data.gathered()
        settings, position = self._settings(*data.table.values.shape), np.arange(data.n_rows)
        kept = np.ones(data.n_rows, bool) if data.kept is None else data.kept
        if self.criterion == "absolute_error":
            data, position = in_order_of_target(data)
        with progress_bar(say("model.growing")) if self.verbose else nullcontext():
            model = forest_model(data, settings, self._grow(data, settings, comm), self._threads)
        for name in ("oob_score_", self._out_of_bag_name):
            self.__dict__.pop(name, None)
        if self.oob_score:
            predicted = out_of_bag(model, data, settings, self._threads)
            self.oob_score_ = _score(predicted, data)
            by_row = np.full((len(kept), model.n_outputs), np.nan)
            by_row[kept] = predicted[position]
            setattr(self, self._out_of_bag_name, by_row[:, 0] if data.classes is None else by_row)
        return model

    def _grow(self, data: TrainingSet, settings: ForestSettings, comm: Communicator) -> list[Tree]:
        report, numbers = progress_listener.get(), comm.own_jobs(settings.n_trees)
        done: list[int] = []

        def on_trees(n_trees: int) -> None:
            comm.check_cancelled()
            done.append(n_trees)
            report(sum(done), len(numbers))

        own = grow_trees(data, settings, numbers, self._threads, on_trees, self._recorder)
        trees = comm.allreduce(or_, dict(zip(numbers, own, strict=True)))
        return [trees[number] for number in range(settings.n_trees)]


def _score(predicted: Array, data: TrainingSet) -> float:
    """Accuracy or R² over the rows that some tree left out."""
    from sklearn.metrics import accuracy_score, r2_score  # A third of a second to import.

    rows = ~np.isnan(predicted[:, 0])
    if not rows.any():
        return math.nan
    if data.classes is None:
        return float(r2_score(data.target[rows], predicted[rows, 0]))
    return float(accuracy_score(data.target[rows], predicted[rows].argmax(axis=1)))


class RandomForestClassifier(Classifier, _Forest):
    """The mean of many unpruned trees, each grown on resampled rows and random columns.

    Args:
        n_estimators: The number of trees.
        max_features: Columns tried at each node: a count, a share, "sqrt", "log2" or None for all.
        bootstrap: Whether each tree draws its rows with replacement, or has them all.
        max_samples: Rows drawn for each tree: a count or a share, at most all of them.
        oob_score: Whether to score each row by the trees that never saw it.
        verbose: Whether to show a progress bar.
        random_state: Seeds the draws. The forest is the same for any `n_jobs`.

    The other parameters are those of `DecisionTreeClassifier`.

    Attributes:
        oob_score_: Out-of-bag accuracy.
        oob_decision_function_: Out-of-bag probabilities by training row. It is not saved.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_FOREST, "criterion": one_of("gini", "entropy")}
    _out_of_bag_name = "oob_decision_function_"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Criterion = "gini",
        max_features: float | str | None = "sqrt",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        categorical_features: Any = None,
        screen_outliers: bool | Literal["auto"] = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())


class RandomForestRegressor(Regressor, _Forest):
    """A random forest for quantities. See `RandomForestClassifier` and `DecisionTreeRegressor`.

    Attributes:
        oob_score_: Out-of-bag R².
        oob_prediction_: Out-of-bag predictions by training row. It is not saved.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_FOREST,
        "criterion": one_of("squared_error", "absolute_error"),
    }
    _out_of_bag_name = "oob_prediction_"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: Criterion = "squared_error",
        max_features: float | str | None = 1.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = None,
        screen_outliers: bool | Literal["auto"] = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._keep_parameters(locals())
