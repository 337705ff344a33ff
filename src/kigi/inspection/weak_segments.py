"""The rows on which a model does worst, as the leaves of a small tree on its errors."""

from collections.abc import Iterator

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.findings import WeakSegment
from kigi.explain.measures.scored import ScoredRows
from kigi.explain.text.conditions import Conditions, PathLimits
from kigi.inspection.growing import unseen_as_missing, without_learned_features
from kigi.learn.cart.fit import Pruning, fit_tree
from kigi.learn.cart.grow import CartSettings
from kigi.learn.training import TrainingSet
from kigi.model.serving.predict import leaves_of
from kigi.model.tree import Tree
from kigi.table.table import Table
from kigi.words import say

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 30_000, 1 << 21
_LEAST_SHARE, _LEAST_LEAF = 0.03, 15
_MOST_SEGMENTS, _WORSE, _STANDARD_ERRORS = 3, 1.25, 2.5


def weak_segments(table: Table, scored: ScoredRows, lang: str, threads: int) -> list[WeakSegment]:
    """Some rows grow the tree and the others must confirm a leaf, or noise would be reported."""
    if scored.actual is None or scored.ndcg_at or table.n_rows < _FEWEST_ROWS:
        return []
    if scored.quantiles and 0.5 not in scored.quantiles:  # No other is meant to lie near the truth.
        return []
    errors, biases = _errors(scored, scored.actual)
    weights = scored.row_weights
    if not 0 < (overall := float(np.average(errors, weights=weights))) < np.inf:
        return []
    size = min(table.n_rows // 2, _MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // len(table.schema)))
    grown_on = np.random.default_rng(0).choice(table.n_rows, size, replace=False)
    tree = _tree_of(table.take(grown_on), errors[grown_on], weights[grown_on], threads)
    leaves, judges, found = leaves_of(tree, table, threads), np.ones(table.n_rows, bool), []
    judges[grown_on] = False
    usual, spread = errors[judges].mean(), errors[judges].std()
    for leaf, conditions in _paths(tree, Conditions(table.schema, lang, 4), 0, PathLimits(), {}):
        rows = leaves == leaf
        if not len(judged := errors[rows & judges]):
            continue
        error = float(np.average(errors[rows], weights=weights[rows]))
        is_sure = judged.mean() - usual > _STANDARD_ERRORS * spread / len(judged) ** 0.5
        if is_sure and error >= _WORSE * overall:
            bias = (
                None if biases is None else float(np.average(biases[rows], weights=weights[rows]))
            )
            text = say("evaluate.between_conditions", lang).join(conditions)
            found.append(WeakSegment(text, int(rows.sum()), error, overall, bias))
    return sorted(found, key=lambda segment: -segment.error)[:_MOST_SEGMENTS]


def _errors(scored: ScoredRows, actual: Array) -> tuple[Array, Array | None]:
    if scored.classes is None:
        return np.abs(scored.predicted - actual), scored.predicted - actual
    wrong = (scored.predicted != actual).astype(np.float64)
    if scored.positive_index is None or scored.outputs is None:
        return wrong, None
    return wrong, scored.outputs[:, scored.positive_index] - (actual == scored.positive_index)


def _tree_of(table: Table, errors: Array, weights: Array, threads: int) -> Tree:
    values = unseen_as_missing(without_learned_features(table))
    settings = CartSettings(
        "squared_error",
        max_depth=3,
        max_leaf_nodes=6,
        min_samples_leaf=max(_LEAST_LEAF, int(_LEAST_SHARE * len(errors))),
        min_impurity_decrease=10 * errors.var() / len(errors),  # What noise would seldom gain.
    )
    data = TrainingSet(Table(table.schema, values), errors, weights if np.ptp(weights) else None)
    return fit_tree(data, settings, Pruning(0), threads).model.trees[0]


def _paths(
    tree: Tree, conditions: Conditions, node: int, limits: PathLimits, above: dict[tuple, str]
) -> Iterator[tuple[int, list[str]]]:
    """Each leaf with its conditions, of which a later one replaces any that it narrows."""
    branches = conditions.branches(tree, node, limits)
    if not branches:
        yield node, list(above.values())
    for side, (child, condition, below) in enumerate(branches):
        key = tree.feature[node], side
        yield from _paths(tree, conditions, child, below, {**above, key: condition.text})
