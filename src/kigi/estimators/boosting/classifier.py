"""Boosted trees for classes."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.boosting.base import Boosting
from kigi.estimators.boosting.offsets import ROUTED
from kigi.estimators.boosting.settings import CUSTOM_LOSS
from kigi.estimators.dask_support import by_partition
from kigi.estimators.parameters import one_of
from kigi.estimators.supervised import Classifier
from kigi.learn.boosting.custom import CustomClassLoss, LossFunction
from kigi.learn.boosting.losses import Loss, class_loss
from kigi.learn.distributed.communicator import Communicator
from kigi.learn.training import TrainingSet
from kigi.model.serving.predict import linked
from kigi.table.target import encode_classes, unwrapped


class GradientBoostingClassifier(Classifier, Boosting):
    """Boosted trees for classes, grown leaf by leaf on binned columns.

    Args:
        n_estimators: The rounds of one plain booster. "auto" averages several unlike boosters,
            each stopped by its own held-out rows, and chooses the other "auto" values for each.
        learning_rate: The share of each tree's step that is taken; 0.1 in a plain booster.
        max_leaf_nodes: The most leaves in a tree; 31 in a plain booster.
        max_total_leaves: The most leaves in all trees together. A larger model is compressed to
            fit. With None, only `n_estimators="auto"` is compressed, as far as that costs little.
        max_depth: The most questions on a path.
        min_samples_leaf: The fewest rows in a leaf, or a share of all rows. A plain booster takes
            20, or fewer on a table of under 600 rows.
        max_features: Columns tried at each node: a count, a share, "sqrt" or "log2". A plain
            booster tries all.
        subsample: The share of the rows that each round trains on.
        sampling_method: "gradient_based" draws that share with a higher chance for rows that have
            large gradients, and weighs them back. It loses less accuracy than "uniform".
        l2_regularization: Added to a leaf's hessian, which shrinks its value; 0 in a plain booster.
        l1_regularization: Moves a leaf's gradient this far toward 0, as LightGBM's `reg_alpha`.
        min_split_gain: What a split must gain, on LightGBM's scale.
        max_bins: The most bins for a column of numbers, besides the one for missing values.
        monotonic_cst: 1, -1 or 0 for each column, as a list or as a dict by name.
        offset_column: A column of X that is added to the raw score, and not learned from.
        interaction_cst: Which columns may act together: "no_interactions", "pairwise", a list of
            sets of columns, or a number of pairs for kigi to choose. Columns in no set form one
            more, unless the list also holds "no_interactions".
        n_iter_no_change: Rounds without a better held-out score before stopping; None never stops.
        scoring: What decides when to stop: "loss", a scikit-learn scorer's name, a function
            `(estimator, X, y)` for which higher is better, or None for `score`.
        loss: "log_loss", or a function `(y, raw) -> (gradient, hessian)`, in which `y` holds
            positions in `classes_`, and `raw` log-odds, or rows × classes of scores.
        linear_start: Start from a linear fit of the numeric columns. True follows its lines beyond
            the training range, "clipped" does not, and "auto" is "clipped" for those boosters of
            `n_estimators="auto"` that it helps.
        cv: The number of folds, a splitter, or a list of (train, test) rows. "auto" chooses the
            number.
        class_weight: A dict of weights by class, or "balanced".
        threshold: With two classes, the probability of the second from which it is predicted.
        categorical_features: Columns whose numbers are codes: names, positions or a mask.
        category_order: Categories from the lowest to the highest, as `{"size": ["S", "M", "L"]}`.
        derive: Which features are made from the columns: "auto", False, or a list of "calendar",
            "words", "labels" and "pairs".
        screen_outliers: Whether to leave out a few rows with absurd targets, and to lower a few
            absurd weights, with an `OutlierWarning`. If `n_estimators` is a number, "auto" only
            lowers weights that are over a million times the rest.
        warm_start: Add rounds to the fitted model, on the same rows or on new ones, until it has
            `n_estimators`. Under "auto", rounds are added for as long as held-out rows gain.
        verbose: Draw a progress bar on standard error.
        random_state: Seeds the held-out part and the sampling of rows and columns.
        n_jobs: Threads. None uses every available core; the model is the same for any number.

    Attributes:
        n_estimators_: The rounds that were kept, over all boosters.
        validation_loss_: The first booster's held-out loss after each round.
        validation_score_: Its score by `scoring` there; under "loss", the loss negated.
        eval_scores_: Evaluation sets × rounds: the loss, or the score that `scoring` names.
        outlier_rows_: The positions of the rows that were left out for their targets.
        heavy_rows_: The positions of the rows whose weights were lowered.
        eval_outlier_rows_: Like `outlier_rows_`, in `eval_set`.
        eval_heavy_rows_: Like `heavy_rows_`, in `eval_set`.
    """

    __metadata_request__score: ClassVar = ROUTED
    __metadata_request__predict_proba: ClassVar = ROUTED
    __metadata_request__predict_log_proba: ClassVar = ROUTED
    __metadata_request__decision_function: ClassVar = ROUTED

    loss: Annotated[str | LossFunction, one_of("log_loss") | CUSTOM_LOSS] = "log_loss"

    @by_partition
    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Rows × classes, in the order of `classes_`."""
        return self._raw(X, linked, offset)

    @by_partition
    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """The natural logarithm of `predict_proba`, which is -inf for a probability of 0."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset))

    def predict_proba_one(self, row: Any, offset: Any = None) -> Array:
        """`predict_proba` for one dict or sequence of raw values."""
        return linked(self._model, self._raw_one(row, offset))[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows whose class is predicted."""
        from sklearn.metrics import accuracy_score

        if (predicted := self._scored(X, offset)) is None:
            return super().score(X, y, sample_weight)
        return float(accuracy_score(unwrapped(y), predicted, sample_weight=sample_weight))

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log-odds of the second class, or with more classes one score each."""
        return self.predict_raw(X, offset)

    def staged_predict_proba(self, X: Any, offset: Any = None) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return self._staged(X, self._adding(linked, offset))

    def staged_decision_function(self, X: Any, offset: Any = None) -> Iterator[Array]:
        """`decision_function` after each round."""
        finish = self._adding(lambda _, raw: raw[:, 0] if raw.shape[1] == 1 else raw, offset)
        return self._staged(X, finish)

    def _classes_of(self, y: Any, comm: Communicator) -> tuple[Array, Array]:
        if self._earlier is None or self._earlier.classes is None:
            return super()._classes_of(y, comm)
        return self._earlier.classes, _codes(y, self._earlier.classes, "training.new_class")

    def _loss(self, data: TrainingSet, given: TrainingSet | None) -> Loss:
        assert data.classes is not None
        usual = class_loss(len(data.classes))
        return usual if self.loss == usual.name else CustomClassLoss(self.loss, usual)

    def _held_out_targets(
        self, y: Any, weights: Array | None, data: TrainingSet
    ) -> tuple[Array, Array | None]:
        """Held-out rows take the class weights too, or stopping would aim at another loss."""
        assert data.classes is not None
        target, labels = _codes(y, data.classes, "boost.unknown_class"), data.classes.tolist()
        if isinstance(self.class_weight, Mapping):
            by_row = np.array([self.class_weight.get(label, 1.0) for label in labels])[target]
            return target, by_row * (1.0 if weights is None else weights)
        return target, self._targets(y, weights, data.comm)[1]


def _codes(y: Any, known: Array, error: str) -> Array:
    position = {label: code for code, label in enumerate(known.tolist())}
    classes, codes = encode_classes(y)
    for label in classes.tolist():
        if label not in position:
            raise InputError(error, value=label)
    return np.array([position[label] for label in classes.tolist()], np.int32)[codes]
