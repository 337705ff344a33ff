"""Quinlan's C4.5."""

from functools import partial
from typing import Annotated

import numpy as np

from kigi.estimators.parameters import BOOLEAN, SHARE, number, row_count, whole
from kigi.estimators.supervised import Classifier
from kigi.estimators.tree import SingleTree
from kigi.kernels.predict.route import LEAF
from kigi.learn.c45.fit import C45Settings, fit_c45
from kigi.learn.learner import Learner
from kigi.learn.training import TrainingSet


class C45Classifier(Classifier, SingleTree):
    """A C4.5 tree, as Weka's J48 grows it: by gain ratio, with a branch for each category.

    A row with a missing value is shared among the branches.

    Args:
        confidence: Of the pessimistic error estimate. Smaller values prune more.
        min_samples_leaf: The weight that at least two branches of a split must have, or a share
            of all rows.
        prune: Whether to prune by estimated errors, with subtree raising.
        class_weight: A dict of weights by class, or "balanced".
        threshold: With two classes, the probability of the second from which it is predicted.
        categorical_features: Columns whose numbers are codes: names, positions or a mask.
        category_order: Categories from the lowest to the highest, as `{"size": ["S", "M", "L"]}`.
        derive: Which features are made from the columns: "auto", False, or a list of "calendar",
            "words", "labels" and "pairs".
        screen_outliers: Whether to lower a few absurd weights, with an `OutlierWarning`.
        random_state: Unused: C4.5 has no randomness.
        n_jobs: Threads. None uses every available core; the tree is the same for any number.
    """

    confidence: Annotated[float, number(0, 0.5, "(]")] = 0.25
    min_samples_leaf: Annotated[float, whole(1) | SHARE] = 2
    prune: Annotated[bool, BOOLEAN] = True

    def _learner(self, data: TrainingSet) -> Learner:
        least = row_count(self.min_samples_leaf, data.n_rows)
        return partial(fit_c45, settings=C45Settings(self.confidence, least, bool(self.prune)))

    def get_n_leaves(self) -> int:
        """The leaves that hold training rows, so not those for categories absent from a node."""
        tree = self._model.trees[0]
        return int(np.count_nonzero((tree.feature == LEAF) & (tree.rows > 0)))
