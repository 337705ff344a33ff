"""Random forests."""

import math
from dataclasses import field
from functools import partial
from typing import Annotated, Any

from kigi.errors import InputError
from kigi.estimators.parameters import BOOLEAN, NONE, SHARE, one_of, part_of, seed_of, whole
from kigi.estimators.supervised import Classifier
from kigi.estimators.tree import CartEstimator, CartRegressor
from kigi.learn.forest.fit import ForestSettings, fit_forest
from kigi.learn.learner import Learner
from kigi.learn.training import TrainingSet
from kigi.model.model import Criterion

_MaxFeatures = Annotated[float | str | None, whole(1) | SHARE | one_of("sqrt", "log2", None)]


class _Forest(CartEstimator):
    _saved = (*CartEstimator._saved, "oob_score_")
    _optional = ("oob_score_", "oob_prediction_", "oob_decision_function_")
    _on_cluster = "trees"

    n_estimators: Annotated[int, whole(1, 100_000)] = field(default=100, kw_only=False)
    max_features: Any
    bootstrap: Annotated[bool, BOOLEAN] = True
    max_samples: Annotated[float | None, whole(1) | SHARE | NONE] = None
    oob_score: Annotated[bool, BOOLEAN] = False
    verbose: Annotated[int, whole(0) | BOOLEAN] = 0

    def _settings(self, n_rows: int, n_columns: int) -> ForestSettings:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise InputError("model.needs_bootstrap")
        named = {"sqrt": math.isqrt(n_columns), "log2": n_columns.bit_length() - 1, None: 1.0}
        max_features = part_of(named.get(self.max_features, self.max_features), n_columns)
        return ForestSettings(
            tree=self._cart_settings(n_rows, max_features=max_features),
            n_trees=int(self.n_estimators),
            n_draws=part_of(self.max_samples or 1.0, n_rows) if self.bootstrap else None,
            seed=seed_of(self.random_state),
            oob_score=bool(self.oob_score),
        )

    def _learner(self, data: TrainingSet) -> Learner:
        return partial(fit_forest, settings=self._settings(data.total_rows, len(data.table.schema)))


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

    The other parameters are those of `DecisionTreeClassifier`, but for `splitter`,
    `categorical_split`, `ccp_alpha`, `cv` and `shrinkage`.

    Attributes:
        oob_score_: Out-of-bag accuracy.
        oob_decision_function_: Out-of-bag probabilities by training row. It is not saved.
    """

    criterion: Annotated[Criterion, one_of("gini", "entropy")] = "gini"
    max_features: _MaxFeatures = "sqrt"


class RandomForestRegressor(CartRegressor, _Forest):
    """A random forest for regression. See `RandomForestClassifier` and `DecisionTreeRegressor`.

    Attributes:
        oob_score_: Out-of-bag R².
        oob_prediction_: Out-of-bag predictions by training row. It is not saved.
    """

    criterion: Annotated[Criterion, one_of("squared_error", "absolute_error")] = "squared_error"
    max_features: _MaxFeatures = 1.0
