"""Small boosters that predict one thing from a few columns, which are binned only once."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.route import LEAF
from kigi.learn.boosting.binning import BinnedData, bin_tables, choose_bins
from kigi.learn.boosting.booster import Booster
from kigi.learn.boosting.losses import Loss, SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.model.anomaly.checks import USUAL_SPREADS
from kigi.model.forest import Forest
from kigi.table.schema import Schema
from kigi.table.table import Table

FEWEST_ROWS = 5  # In a leaf, and of a label that is told from the others.
SPREAD = BoostSettings(
    rounds=10, learning_rate=0.25, max_leaf_nodes=8, min_samples_leaf=20, l2_regularization=10.0
)
_ROWS_PER_SPREAD_LEAF = 150
_WORTH_A_ROUND = 0.01  # Of the held-out loss.
_WIDE = 150


class Grown(NamedTuple):
    base: Array
    trees: Forest  # They read the columns of the whole table.
    raw: Array  # Outputs × all rows.
    rounds: int


class _Impatient(EarlyStopping):
    def loss_to_beat(self, losses: list[float], best: int) -> float:
        return min(super().loss_to_beat(losses, best), (1 - _WORTH_A_ROUND) * losses[best])


def is_wide(table: Table) -> bool:
    """Each column of such a table gets fewer predictors, and fewer and coarser trees."""
    return len(table.schema) > _WIDE


class Predictors:
    def __init__(self, table: Table, columns: list[int], weights: Array | None) -> None:
        schema = Schema(tuple(table.schema.columns[index] for index in columns))
        own = Table(schema, np.asfortranarray(table.values[:, columns]))
        self.columns, self.weights, self.is_wide = columns, weights, is_wide(table)
        self.mapper = choose_bins(own, 40 if self.is_wide else 255, FEWEST_ROWS, 1)
        self.bins = bin_tables(self.mapper, [own], 1)

    def boost(
        self, target: Array, rows: Array, loss: Loss, settings: BoostSettings,
        held_out: Array | None = None,
    ) -> Grown:  # fmt: skip
        """Train on a mask of rows. `raw` is after the best round only for those `held_out`."""
        watched = np.empty(0, np.intp) if held_out is None else np.flatnonzero(held_out)
        if self.is_wide:
            settings = replace(
                settings, rounds=-(-settings.rounds // 2),
                max_leaf_nodes=min(settings.max_leaf_nodes, 8),
                learning_rate=min(1.0, 1.7 * settings.learning_rate),
            )  # fmt: skip
        data = BinnedData(self.mapper, self.bins, target, self.weights)
        booster = Booster(data, np.flatnonzero(rows), watched, loss, settings)
        boosted = booster.run(lambda _: None, _Impatient())
        if len(watched):
            booster.raw[:, watched] = boosted.held_out_raw
        trees = boosted.trees(1.0)
        feature = np.append(self.columns, LEAF)[trees.arrays["feature"]]
        trees = replace(trees, arrays={**trees.arrays, "feature": feature})
        return Grown(boosted.base, trees, booster.raw, boosted.rounds)

    def spread(
        self, errors: Array, rows: Array, least: float, settings: BoostSettings = SPREAD
    ) -> Grown:
        """Of the logarithm of the spread, which a few huge errors hardly move."""
        sizes = np.where(rows, np.abs(errors), 0)
        target = np.log(sizes + least + 0.1 * np.median(sizes[rows]))
        leaves = np.clip(rows.sum() // _ROWS_PER_SPREAD_LEAF, 2, settings.max_leaf_nodes)
        settings = replace(settings, max_leaf_nodes=int(leaves))
        grown = self.boost(target, rows, SquaredError(), settings)
        usual = np.quantile((sizes / np.exp(grown.raw[0]))[rows], 0.9)
        shift = np.log(max(usual / USUAL_SPREADS, 0.3))
        return grown._replace(base=grown.base + shift, raw=grown.raw + shift)


def as_output(trees: Forest, first: int) -> Forest:
    return replace(trees, output=trees.output + first)


def trees_of_one_shape(arrays: dict[str, Any], shape: tuple[int, int], labels: Any = ()) -> Forest:
    """From arrays that spread over trees × nodes. `labels` are as `Forest.of_nodes` takes them."""
    plain = {"threshold": 0, "chained": 0, "impurity": 0, "rows": 1, "weight": 1}
    flat = {
        name: np.broadcast_to(own, shape).reshape(-1, 1) for name, own in (plain | arrays).items()
    }
    return Forest.of_nodes(
        flat, np.arange(shape[0] + 1) * shape[1], np.array(labels, np.int64), 1.0
    )


def gain_shares(trees: Forest, n_columns: int) -> Array:
    """Each column's share of the gain of all splits."""
    columns, gains = trees.split_gains()
    gains = gains.clip(0)
    return np.bincount(columns, gains, n_columns) / (gains.sum() or 1)
