"""Single decision trees."""

from functools import partial
from typing import Annotated, Any, Literal

from sklearn.base import clone
from sklearn.utils import Bunch

from kigi.arrays import Array
from kigi.errors import InputError
from kigi.estimators.base import TreeEstimator
from kigi.estimators.dask_support import by_partition
from kigi.estimators.parameters import FOLDS, NONE, SHARE, number, one_of, row_count, seed_of, whole
from kigi.estimators.supervised import Classifier, Regressor, SupervisedEstimator
from kigi.learn.cart.fit import Pruning, fit_tree
from kigi.learn.cart.grow import CartSettings
from kigi.learn.cart.prune import pruning_path
from kigi.learn.distributed.communicator import Communicator
from kigi.learn.learner import Learner
from kigi.learn.screening import Screened
from kigi.learn.training import TrainingSet
from kigi.model.model import Criterion
from kigi.model.serving.predict import first_tree_leaves


class CartEstimator(SupervisedEstimator):
    """The parameters that a CART tree and a forest of them share."""

    criterion: Criterion
    max_depth: Annotated[int | None, whole(1) | NONE] = None
    max_leaf_nodes: Annotated[int | None, whole(2) | NONE] = None
    min_samples_split: Annotated[float, whole(2) | SHARE] = 2
    min_samples_leaf: Annotated[float, whole(1) | SHARE] = 1
    min_impurity_decrease: Annotated[float, number(0)] = 0.0

    def _cart_settings(self, n_rows: int, **others: Any) -> CartSettings:
        return CartSettings(
            criterion=self.criterion,
            max_depth=self.max_depth and int(self.max_depth),
            max_leaf_nodes=self.max_leaf_nodes and int(self.max_leaf_nodes),
            min_samples_split=row_count(self.min_samples_split, n_rows),
            min_samples_leaf=row_count(self.min_samples_leaf, n_rows),
            min_impurity_decrease=self.min_impurity_decrease,
            **others,
        )


class CartRegressor(Regressor, CartEstimator):
    """What a regression tree and a forest of them share."""

    _takes_several_targets = True

    scale_targets: Annotated[bool | Literal["auto"], one_of("auto", True, False)] = "auto"

    def _cart_settings(self, n_rows: int, **others: Any) -> CartSettings:
        # A number for either is in the targets' own units, as in scikit-learn.
        is_plain = getattr(self, "ccp_alpha", "cv") != "cv" or self.min_impurity_decrease > 0
        scales = not is_plain if self.scale_targets == "auto" else bool(self.scale_targets)
        return super()._cart_settings(n_rows, scale_targets=scales, **others)

    def _target_names(self, y: Any, comm: Communicator) -> tuple[str, ...]:
        if (names := super()._target_names(y, comm)) and self.criterion == "absolute_error":
            raise InputError("targets.absolute_error")
        return names


class SingleTree(TreeEstimator):
    """What an estimator of one tree can tell about it."""

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._model.trees[0].n_leaves

    def get_depth(self) -> int:
        """The most questions on any path. A many-way split is one question."""
        return int(self._model.trees[0].depth.max())

    @by_partition
    def apply(self, X: Any) -> Array:
        """The number of the leaf that each row reaches."""
        return first_tree_leaves(self._model, self._encode(X), self._threads)


class _DecisionTree(SingleTree, CartEstimator):
    _saved = (*SupervisedEstimator._saved, "ccp_alpha_", "shrinkage_")
    shrinkage_ = 0.0  # Older pickles and model files lack it.

    splitter: Annotated[str, one_of("best", "median")] = "best"
    categorical_split: Annotated[str, one_of("subset", "each")] = "subset"
    ccp_alpha: Annotated[float | Literal["cv"], one_of("cv") | number(0)] = "cv"
    cv: Annotated[Any, FOLDS] = 5
    shrinkage: Annotated[float | Literal["auto"], one_of("auto") | number(0)] = "auto"

    def _screen(self, data: TrainingSet) -> Screened:
        is_plain = self.screen_outliers == "auto" and self.ccp_alpha != "cv"
        return Screened(data, [], []) if is_plain else super()._screen(data)

    def _settings(self, n_rows: int) -> CartSettings:
        at_median, each = self.splitter == "median", self.categorical_split == "each"
        return self._cart_settings(n_rows, at_median=at_median, branch_per_label=each)

    def _learner(self, data: TrainingSet) -> Learner:
        pruning = Pruning(self.ccp_alpha, self.cv, seed_of(self.random_state), self.shrinkage)
        return partial(fit_tree, settings=self._settings(data.n_rows), pruning=pruning)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the whole tree shrinks, with `impurities` and `n_leaves`."""
        data = self._training_set(X, y, sample_weight, None)
        settings = clone(self).set_params(ccp_alpha=0)._settings(data.n_rows)
        model, _ = fit_tree(data, settings, Pruning(0), self._threads)
        path = pruning_path(model.trees[0])
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities, n_leaves=path.leaves)


class DecisionTreeClassifier(Classifier, _DecisionTree):
    """A CART tree for classes, which picks its own size by cross-validation.

    Args:
        criterion: "gini" or "entropy" (in bits).
        splitter: "best" tries every threshold; "median" only the one at the node's median.
        categorical_split: "subset" splits the categories in two; "each" gives each a branch.
        max_depth: The most questions on a path.
        max_leaf_nodes: The most leaves. The best splits are made first.
        min_samples_split: The fewest rows that a node needs to split, or a share of all rows.
        min_samples_leaf: The fewest rows in a leaf, or a share of all rows.
        min_impurity_decrease: The least gain of a split, times the node's share of the weight.
        ccp_alpha: The price of a leaf in pruning. "cv" finds it, and 0 leaves the tree whole.
        cv: The number of folds, a scikit-learn splitter, or a list of (train, test) rows.
            A small table is dealt into folds up to four times, and a large one uses only three.
        shrinkage: How far estimates are pulled toward their ancestors', in rows. "auto" finds it
            along with `ccp_alpha="cv"`, and is otherwise 0, which leaves plain shares and means.
        class_weight: A dict of weights by class, or "balanced".
        threshold: With two classes, the probability of the second from which it is predicted.
        categorical_features: Columns whose numbers are codes: names, positions or a mask.
        category_order: Categories from the lowest to the highest, as `{"size": ["S", "M", "L"]}`.
        derive: Which features are made from the columns: "auto", False, or a list of "calendar",
            "words", "labels" and "pairs".
        screen_outliers: Whether to leave out a few rows with absurd targets, and to lower a few
            absurd weights, with an `OutlierWarning`. "auto" does unless `ccp_alpha` is a number.
        random_state: Seeds the folds. Growing itself has no randomness.
        n_jobs: Threads. None uses every available core; the tree is the same for any number.

    Attributes:
        ccp_alpha_: The alpha that the tree was pruned at.
        shrinkage_: The strength that its estimates were shrunk with.
        outlier_rows_: The positions of the rows that were left out for their targets.
        heavy_rows_: The positions of the rows whose weights were lowered.
    """

    criterion: Annotated[Criterion, one_of("gini", "entropy")] = "gini"


class DecisionTreeRegressor(CartRegressor, _DecisionTree):
    """A CART tree for regression, which picks its own size by cross-validation.

    `criterion` is "squared_error", whose leaves are means, or "absolute_error", whose leaves are
    medians. The other parameters are those of `DecisionTreeClassifier`, but for `class_weight` and
    `threshold`, and this one.

    Args:
        scale_targets: Whether each of several targets is divided by its standard deviation when
            splits are compared. "auto" does unless `ccp_alpha` is a number or
            `min_impurity_decrease` is above 0.
    """

    criterion: Annotated[Criterion, one_of("squared_error", "absolute_error")] = "squared_error"
