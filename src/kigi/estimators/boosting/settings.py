"""The boosters' parameters, and the learner's settings that they stand for."""

import math
from collections.abc import Iterable
from dataclasses import field
from numbers import Integral
from typing import Annotated, Any, Literal

from kigi.estimators.boosting.constraints import INTERACTIONS, interactions_of, monotone_directions
from kigi.estimators.other_libraries.refusals import refuse_other_values
from kigi.estimators.parameters import (
    BOOLEAN,
    FOLDS,
    NONE,
    SHARE,
    Allowed,
    named,
    number,
    one_of,
    row_count,
    seed_of,
    whole,
)
from kigi.estimators.supervised import SupervisedEstimator
from kigi.learn.boosting.settings import MAX_LEAVES, BoostSettings
from kigi.learn.ensemble.plan import AutomaticParameters, patience_at
from kigi.learn.training import TrainingSet

Auto = Literal["auto"]
_AUTO = one_of("auto")
_COLUMNS_TRIED = one_of("auto", "sqrt", "log2", None) | whole(1) | SHARE
_DIRECTIONS = Allowed(
    named("list_or_dict"), lambda v: isinstance(v, Iterable) and not isinstance(v, str)
)
_SCORING = Allowed(named("scoring"), lambda v: isinstance(v, str) or callable(v))
# A model file holds no code, so a custom loss comes back from one as "custom".
CUSTOM_LOSS = Allowed(named("loss_function"), lambda v: callable(v) or one_of("custom").accepts(v))
_MOST_AUTO_ROUNDS = 2000
_LEFT_TO_THE_PLAN = {  # Parameters that may be "auto", and the settings that they stand for.
    "learning_rate": "learning_rate",
    "max_leaf_nodes": "max_leaf_nodes",
    "min_samples_leaf": "min_samples_leaf",
    "max_features": "column_share",
    "l2_regularization": "l2_regularization",
    "n_iter_no_change": "patience",
}


class BoostingParameters(SupervisedEstimator):
    n_estimators: Annotated[int | Auto, _AUTO | whole(1)] = field(default="auto", kw_only=False)
    learning_rate: Annotated[float | Auto, _AUTO | number(0, 2, "(]")] = "auto"
    max_leaf_nodes: Annotated[int | Auto | None, _AUTO | whole(2, MAX_LEAVES) | NONE] = "auto"
    max_total_leaves: Annotated[int | None, whole(2) | NONE] = None
    max_depth: Annotated[int | None, whole(1) | NONE] = None
    min_samples_leaf: Annotated[float | Auto, _AUTO | whole(1) | SHARE] = "auto"
    max_features: Annotated[float | str | None, _COLUMNS_TRIED] = "auto"
    subsample: Annotated[float, number(0, 1, "(]")] = 1.0
    sampling_method: Annotated[str, one_of("uniform", "gradient_based")] = "uniform"
    l2_regularization: Annotated[float | Auto, _AUTO | number(0, 1e100)] = "auto"
    l1_regularization: Annotated[float, number(0)] = 0.0
    min_split_gain: Annotated[float, number(0)] = 0.0
    max_bins: Annotated[int, whole(2, 255)] = 255
    monotonic_cst: Annotated[Any, NONE | _DIRECTIONS] = None
    interaction_cst: Annotated[Any, INTERACTIONS] = None
    n_iter_no_change: Annotated[int | Auto | None, _AUTO | whole(1) | NONE] = "auto"
    scoring: Annotated[Any, _SCORING | NONE] = "loss"
    linear_start: Annotated[bool | str, one_of("auto", "clipped", True, False)] = "auto"
    cv: Annotated[Any, _AUTO | FOLDS] = "auto"
    warm_start: Annotated[bool, BOOLEAN] = False
    verbose: Annotated[int, one_of(False, True) | whole(0)] = 0

    def _check_parameters(self) -> None:
        refuse_other_values(vars(self))
        super()._check_parameters()

    def _automatic_parameters(self) -> AutomaticParameters:
        """What is left for the plan to choose."""
        left = {
            name for name in _LEFT_TO_THE_PLAN if _unless_auto(getattr(self, name), _AUTO) is _AUTO
        }
        linear = self.linear_start
        return AutomaticParameters(
            is_ensemble=self.n_estimators == "auto",
            names=frozenset(_LEFT_TO_THE_PLAN[name] for name in left),
            linear=linear if isinstance(linear, str) else bool(linear),
            pairs="auto" if self.derive == "auto" else "pairs" in (self.derive or ()),
        )

    def _settings(self, data: TrainingSet) -> BoostSettings:
        rate = float(_unless_auto(self.learning_rate, 0.1))
        patience = _unless_auto(self.n_iter_no_change, patience_at(rate))
        # Twenty rows a leaf would leave a tiny table nothing to split.
        least_rows = _unless_auto(self.min_samples_leaf, min(20, max(1, data.total_rows // 30)))
        return BoostSettings(
            rounds=int(_unless_auto(self.n_estimators, _MOST_AUTO_ROUNDS)),
            patience=patience and int(patience),
            max_bins=int(self.max_bins),
            learning_rate=rate,
            max_leaf_nodes=int(_unless_auto(self.max_leaf_nodes, 31) or MAX_LEAVES),
            max_depth=self.max_depth and int(self.max_depth),
            min_samples_leaf=row_count(least_rows, data.total_rows),
            column_share=_column_share(self.max_features, len(data.table.schema)),
            subsample=float(self.subsample),
            samples_by_gradient=self.sampling_method == "gradient_based" and self.subsample < 1,
            l2_regularization=float(_unless_auto(self.l2_regularization, 0)),
            l1_regularization=float(self.l1_regularization),
            min_split_gain=float(self.min_split_gain),
            monotone=monotone_directions(self.monotonic_cst, data),
            interactions=interactions_of(self.interaction_cst, data.table.schema),
            seed=seed_of(self.random_state),
        )


def _unless_auto(value: Any, default: Any) -> Any:
    return default if isinstance(value, str) and value == "auto" else value


def _column_share(max_features: Any, n_columns: int) -> float:
    named = {
        "auto": n_columns,
        None: n_columns,
        "sqrt": n_columns**0.5,
        "log2": math.log2(n_columns),
    }
    if max_features in named:
        return max(1, int(named[max_features])) / n_columns
    return min(1.0, float(max_features) / (n_columns if isinstance(max_features, Integral) else 1))
