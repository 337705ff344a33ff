"""Gradient-boosted trees."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from numbers import Integral
from typing import Annotated, Any, Literal, Self, cast

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.base import (
    Classifier,
    Regressor,
    SupervisedEstimator,
    outlier_messages,
)
from kigi.estimators.dask_support import by_partition
from kigi.estimators.parameters import (
    FOLDS,
    NONE,
    SHARE,
    Allowed,
    check,
    named,
    number,
    one_of,
    row_count,
    seed_of,
    whole,
)
from kigi.features.encode import encode
from kigi.learn.boosting.losses import (
    REGRESSION_LOSSES,
    Loss,
    check_counts,
    class_loss,
    regression_loss,
)
from kigi.learn.boosting.settings import MAX_LEAVES, BoostSettings
from kigi.learn.distributed.communicator import LOCAL
from kigi.learn.distributed.partitions import Partitions
from kigi.learn.ensemble.fit import Validation
from kigi.learn.ensemble.plan import AutomaticParameters, patience_at
from kigi.learn.features.labels import without_summarised_labels
from kigi.learn.features.recency import with_recent_rows_ahead
from kigi.learn.features.settings import FeatureSettings
from kigi.learn.learner import Learned, Learner
from kigi.learn.log_target.fit import fit_transformed
from kigi.learn.screening import Screened, screen_weights
from kigi.learn.training import TrainingSet
from kigi.model.records import Recorder
from kigi.model.serving.intervals import intervals
from kigi.table.names import column_positions
from kigi.table.schema import Schema
from kigi.table.target import encode_classes, encode_quantities, encode_weights, one_column
from kigi.words import say

Auto = Literal["auto"]
_AUTO = one_of("auto")
_COLUMNS_TRIED = one_of("auto", "sqrt", "log2", None) | whole(1) | SHARE
_DIRECTIONS = Allowed(
    named("list_or_dict"), lambda v: isinstance(v, Iterable) and not isinstance(v, str)
)
_MOST_AUTO_ROUNDS = 2000
_WIDEST_WEIGHT_GAP = 1e6  # Past this, a plain booster would learn nothing from the other rows.
_LEFT_TO_THE_PLAN = {  # Parameters that may be "auto", and the settings that they stand for.
    "learning_rate": "learning_rate",
    "max_leaf_nodes": "max_leaf_nodes",
    "min_samples_leaf": "min_samples_leaf",
    "max_features": "column_share",
    "l2_regularization": "l2_regularization",
    "n_iter_no_change": "patience",
}


class _Boosting(SupervisedEstimator):
    _saved = (*SupervisedEstimator._saved, "eval_outlier_rows_", "eval_heavy_rows_")
    _on_cluster = "rows"
    _progress = "boost.progress"
    eval_outlier_rows_ = eval_heavy_rows_ = cast(Sequence[int], ())

    n_estimators: Annotated[int | Auto, _AUTO | whole(1)] = field(default="auto", kw_only=False)
    learning_rate: Annotated[float | Auto, _AUTO | number(0, 2, "(]")] = "auto"
    max_leaf_nodes: Annotated[int | Auto | None, _AUTO | whole(2, MAX_LEAVES) | NONE] = "auto"
    max_depth: Annotated[int | None, whole(1) | NONE] = None
    min_samples_leaf: Annotated[float | Auto, _AUTO | whole(1) | SHARE] = "auto"
    max_features: Annotated[float | str | None, _COLUMNS_TRIED] = "auto"
    subsample: Annotated[float, number(0, 1, "(]")] = 1.0
    l2_regularization: Annotated[float | Auto, _AUTO | number(0, 1e100)] = "auto"
    max_bins: Annotated[int, whole(2, 255)] = 255
    monotonic_cst: Annotated[Any, NONE | _DIRECTIONS] = None
    n_iter_no_change: Annotated[int | Auto | None, _AUTO | whole(1) | NONE] = "auto"
    linear_start: Annotated[bool | str, one_of("auto", "clipped", True, False)] = "auto"
    cv: Annotated[Any, _AUTO | FOLDS] = "auto"
    verbose: Annotated[int, one_of(False, True) | whole(0)] = 0

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, eval_set: Any = None
    ) -> Self:
        """Learn `y` from `X`.

        `eval_set` is `(X, y)` or `(X, y, sample_weight)`: rows that are not trained on and decide
        when to stop. Without it, each booster of `n_estimators="auto"` holds out a fold of `cv`, in
        which rows that share a value of `groups` stay together.
        """
        inputs = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        return self._fit(inputs, eval_set=None if eval_set is None else _one_eval_set(eval_set))

    def _screen(self, data: TrainingSet) -> Screened:
        is_plain = self.screen_outliers == "auto" and self.n_estimators != "auto"
        return screen_weights(data, _WIDEST_WEIGHT_GAP) if is_plain else super()._screen(data)

    def _feature_settings(self, data: TrainingSet) -> FeatureSettings:
        settings, directions = super()._feature_settings(data), _monotone(self.monotonic_cst, data)
        is_plain = self.n_estimators != "auto"
        return replace(
            settings,
            families=("calendar", "words")
            if is_plain and self.derive == "auto"
            else settings.families,
            for_boosting=True,
            monotone=() if directions is None else np.flatnonzero(directions).tolist(),
            cv=None if is_plain else self.cv,
        )

    def _outlier_messages(self) -> list[str]:
        held_out = outlier_messages(self.eval_outlier_rows_, self.eval_heavy_rows_)
        named = [say("model.in_eval_set", message=message) for message in held_out]
        return super()._outlier_messages() + named

    def _learner(self, data: TrainingSet, eval_set: Any = None) -> Learner:
        held = None if eval_set is None else self._screen(self._held_out_set(eval_set, data))
        given, outlier_rows, heavy_rows = held or (None, [], [])
        validation = Validation(given, self.cv if self.n_estimators == "auto" else None)
        loss, settings = self._loss(data, given), self._settings(data)
        automatic, transform = self._automatic_parameters(), getattr(self, "target_transform", None)
        attributes = {"eval_outlier_rows_": outlier_rows, "eval_heavy_rows_": heavy_rows}

        def learn(data: TrainingSet, threads: int, recorder: Recorder | None) -> Learned:
            data = without_summarised_labels(data)
            if automatic.is_ensemble:
                data = with_recent_rows_ahead(data, self._feature_settings(data))
            model = fit_transformed(
                transform, data, loss, settings, validation, threads, recorder, automatic
            )
            return Learned(model, attributes)

        return learn

    @property
    def n_estimators_(self) -> int:
        """The rounds that the model holds, those of all its boosters together."""
        return len(self._model.trees) // self._model.n_outputs

    @property
    def validation_loss_(self) -> Array:
        """The first booster's held-out loss after each round; empty if no rows were held out."""
        curve = self._model.curve
        return np.empty(0) if curve is None else curve.held_out

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        raise NotImplementedError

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
            l2_regularization=float(_unless_auto(self.l2_regularization, 0)),
            monotone=_monotone(self.monotonic_cst, data),
            seed=seed_of(self.random_state),
        )

    def _held_out_set(self, eval_set: Any, data: TrainingSet) -> TrainingSet:
        X, y, given = (*_one_eval_set(eval_set), None)[:3]
        if isinstance(X, Partitions):
            table, comm = X.encode(data.table.schema, type(self).__name__), X.comm
        else:
            table, comm = encode(X, data.table.schema, type(self).__name__), LOCAL
        if not comm.total_rows(table.n_rows):
            raise InputError("boost.eval_set")
        with comm.numbering_errors():
            y = one_column(y, "y", table.n_rows)
            weights = None if given is None else encode_weights(given, table.n_rows)
            if weights is not None and not comm.max(weights):
                raise InputError("table.no_weight")
            target, weights = self._held_out_targets(y, weights, data)
        rows = TrainingSet(table, target, weights, data.classes, comm=comm)
        return rows if weights is None or comm.min(weights) else rows.keeping(weights > 0)

    def _held_out_targets(
        self, y: Any, weights: Array | None, data: TrainingSet
    ) -> tuple[Array, Array | None]:
        return encode_quantities(y, "y"), weights


def _one_eval_set(eval_set: Any) -> tuple:
    if isinstance(eval_set, list) and len(eval_set) == 1:  # As LightGBM and XGBoost take it.
        eval_set = eval_set[0]
    if not isinstance(eval_set, tuple) or len(eval_set) not in (2, 3):
        raise InputError("boost.eval_set")
    return eval_set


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


def _monotone(constraints: Any, data: TrainingSet) -> Array | None:
    """Each column's direction: 1, -1 or 0."""
    if constraints is None:
        return None
    schema = data.table.schema
    directions = np.zeros(len(schema))
    for position, direction in _by_position(constraints, schema.inputs):
        column = schema.columns[position]
        if not isinstance(direction, int | float | np.number) or direction not in (-1, 0, 1):
            raise InputError("boost.monotone_value", column=column.name, value=direction)
        if direction and column.is_category:
            raise InputError("boost.monotone_category", column=column.name)
        directions[position] = direction
    if directions.any() and data.classes is not None and len(data.classes) > 2:
        raise InputError("boost.monotone_classes", count=len(data.classes))
    return directions


def _by_position(constraints: Any, schema: Schema) -> list[tuple[int, Any]]:
    if isinstance(constraints, Mapping):
        return [
            (column_positions([column], schema.names, "monotonic_cst").pop(), direction)
            for column, direction in constraints.items()
        ]
    pairs = list(enumerate(constraints))
    if len(pairs) != len(schema):
        raise InputError("boost.monotone_length", found=len(pairs), expected=len(schema))
    return pairs


class GradientBoostingClassifier(Classifier, _Boosting):
    """Boosted trees for classes, grown leaf by leaf on binned columns.

    Args:
        n_estimators: The rounds of one plain booster. "auto" averages several unlike boosters,
            each stopped by its own held-out rows, and chooses the other "auto" values for each.
        learning_rate: The share of each tree's step that is taken; 0.1 in a plain booster.
        max_leaf_nodes: The most leaves in a tree; 31 in a plain booster.
        max_depth: The most questions on a path.
        min_samples_leaf: The fewest rows in a leaf, or a share of all rows. A plain booster takes
            20, or fewer on a table of under 600 rows.
        max_features: Columns tried at each node: a count, a share, "sqrt" or "log2". A plain
            booster tries all.
        subsample: The share of the rows that each round trains on.
        l2_regularization: Added to a leaf's hessian, which shrinks its value; 0 in a plain booster.
        max_bins: The most bins for a column of numbers, besides the one for missing values.
        monotonic_cst: 1, -1 or 0 for each column, as a list or as a dict by name.
        loss: "log_loss".
        n_iter_no_change: Rounds without a better held-out loss before stopping; None never stops.
        linear_start: Start from a linear fit of the numeric columns. True follows its lines beyond
            the training range, "clipped" does not, and "auto" is "clipped" for those boosters of
            `n_estimators="auto"` that it helps.
        cv: The number of folds, a splitter, or a list of (train, test) rows.
        class_weight: A dict of weights by class, or "balanced".
        threshold: With two classes, the probability of the second from which it is predicted.
        categorical_features: Columns whose numbers are codes: names, positions or a mask.
        category_order: Categories from the lowest to the highest, as `{"size": ["S", "M", "L"]}`.
        derive: Which features are made from the columns: "auto", False, or a list of "calendar",
            "words", "labels" and "pairs".
        screen_outliers: Whether to leave out a few rows with absurd targets, and to lower a few
            absurd weights, with an `OutlierWarning`. If `n_estimators` is a number, "auto" only
            lowers weights that are over a million times the rest.
        verbose: Draw a progress bar on standard error.
        random_state: Seeds the held-out part and the sampling of rows and columns.
        n_jobs: Threads. None uses every available core; the model is the same for any number.

    Attributes:
        n_estimators_: The rounds that were kept, over all boosters.
        validation_loss_: The first booster's held-out loss after each round.
        outlier_rows_: The positions of the rows that were left out for their targets.
        heavy_rows_: The positions of the rows whose weights were lowered.
        eval_outlier_rows_: Like `outlier_rows_`, in `eval_set`.
        eval_heavy_rows_: Like `heavy_rows_`, in `eval_set`.
    """

    loss: Annotated[str, one_of("log_loss")] = "log_loss"

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class, or with more classes one score each."""
        return self.predict_raw(X)

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        assert data.classes is not None
        return class_loss(len(data.classes))

    def _held_out_targets(
        self, y: Any, weights: Array | None, data: TrainingSet
    ) -> tuple[Array, Array | None]:
        """Held-out rows take the class weights too, or stopping would aim at another loss."""
        assert data.classes is not None
        position = {label: code for code, label in enumerate(data.classes.tolist())}
        classes, codes = encode_classes(y)
        for label in classes.tolist():
            if label not in position:
                raise InputError("boost.unknown_class", value=label)
        target = np.array([position[label] for label in classes.tolist()], np.int32)[codes]
        if isinstance(self.class_weight, Mapping):
            by_row = np.array([self.class_weight.get(label, 1.0) for label in position])[target]
            return target, by_row * (1.0 if weights is None else weights)
        return target, self._targets(y, weights, data.comm)[1]


class GradientBoostingRegressor(Regressor, _Boosting):
    """Boosted trees for regression, grown leaf by leaf on binned columns.

    Args:
        loss: "squared_error", "absolute_error", "huber", "quantile" or "poisson".
        quantile: The quantile to predict (0.5 if None), or for "huber" the share of the errors
            that count as squared (0.9 if None).
        target_transform: "log" learns the logarithm of the target, and None the target itself.
            "auto" lets held-out rows choose, under `n_estimators="auto"` and squared error.
            Predictions are in the target's own units either way.

    The other parameters are those of `GradientBoostingClassifier`.
    """

    loss: Annotated[str, one_of(*REGRESSION_LOSSES)] = "squared_error"
    quantile: Annotated[float | None, number(0, 1, "()") | NONE] = None
    target_transform: Annotated[str | None, one_of("auto", "log", None)] = "auto"

    @property
    def target_transform_(self) -> str | None:
        """It is "log" if `predict_raw` gives the logarithm of `predict`, and otherwise None."""
        return "log" if self._model.link == "exp" else None

    @by_partition
    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Array, Array]:
        """The lower and the upper bounds, between which about `coverage` of new targets fall.

        They come from the errors on held-out rows, and are wider for rows like the noisy ones.
        """
        check("coverage", coverage, number(0, 1, "()"))
        return intervals(self._model, X, coverage, self._threads, type(self).__name__)

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        if self.loss == "poisson":
            for rows in filter(None, (data, given)):
                check_counts(rows.target, data.target_name or "y")
        return regression_loss(self.loss, self.quantile)
