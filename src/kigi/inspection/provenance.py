"""Whether some rows are the ones that a model learned from, judged by the counts in its leaves.

A model holds no rows, but each leaf knows how many it was grown from. Sent down the tree, the
training rows fill every leaf to exactly that count. Where a tree saw only a part of them, as in
forests and validated boosting, they fill every leaf at least that far, and more evenly than fresh
rows would. Nothing here can show that rows are held out: half the training set looks fresh.
"""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import binom, nbinom

from kigi.arrays import Array
from kigi.explain.report.scores import Origin
from kigi.kernels.predict.route import LEAF
from kigi.model.model import Model
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree
from kigi.table.table import Table

_TREES_ASKED = 16
_ODDS_NEEDED = 1000


def origin_of(model: Model, table: Table, threads: int) -> Origin:
    """One of "training", "includes_training" and "unknown"."""
    trees = [tree for tree in model.trees if len(tree) > 1 and tree.rows[0]]
    # Later trees of a booster cut finer, and so tell more.
    asked = trees[:: max(1, len(trees) // _TREES_ASKED)]
    odds = []
    for tree in asked:
        own, given = _leaf_counts(tree, table, threads)
        if (own > given).any():
            return "unknown"
        odds.append(_log_odds(own, given))
    # Trees that share splits repeat each other's evidence, so odds are averaged, not multiplied.
    if not odds or logsumexp(odds) - np.log(len(odds)) < np.log(_ODDS_NEEDED):
        return "unknown"
    return "training" if asked[0].rows[0] == table.n_rows else "includes_training"


def _leaf_counts(tree: Tree, table: Table, threads: int) -> tuple[Array, Array]:
    is_leaf = tree.feature == LEAF
    given = np.bincount(leaves_of(tree, table, threads), minlength=len(tree))
    return tree.rows[is_leaf], given[is_leaf]


def _log_odds(own: Array, given: Array) -> float:
    """How much likelier the counts are if the tree's rows were drawn from the given ones.

    Fresh rows would be two independent samples of one population. The last term takes out the
    credit for the totals, which were matched by choosing `part`.
    """
    part = own.sum() / given.sum()

    def log_ratio(own: Array, given: Array) -> float:
        fresh = nbinom.logpmf(own, given + 0.5, 1 / (1 + part))
        return float(np.sum(binom.logpmf(own, given, part) - fresh))

    return log_ratio(own, given) - log_ratio(own.sum(), given.sum())
