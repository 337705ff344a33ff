"""What each column does to a model's predictions: permutation importance and partial dependence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kigi.arrays import Array
from kigi.model.model import Model
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.table import Table

MAX_SHUFFLED = 40
LARGEST_DRAWN = 1e150  # Beyond it a value is as good as infinite, and would overflow an axis.
_SHUFFLES = 5
_GRID_POINTS, _FEW_VALUES, _MOST_LABELS = 41, 12, 10
_LEAST_ROWS = 3  # A rarer value or label could point to one person, and is left out.
_DEPENDENCE_ROWS = 500


@dataclass(frozen=True, eq=False)
class Importances:
    """Largest first."""

    measure: Literal["brier", "rmse", "movement"]
    features: Array
    means: Array
    deviations: Array  # Over the shuffles.
    n_rows: int
    n_used: int  # How many columns the model reads.


@dataclass(frozen=True, eq=False)
class Dependence:
    feature: int
    grid: Array  # Encoded values. Among labels, NaN is the blank.
    averages: Array  # Grid × outputs.
    is_labels: bool


def used_features(model: Model) -> Array:
    """The columns that the model reads, by falling gain and then by number of splits."""
    uses = model.uses()
    order = np.lexsort((-uses, -model.importances()))
    return order[uses[order] > 0]


@dataclass(frozen=True, eq=False)
class ColumnEffects:
    """A model and a dense sample of rows to vary."""

    model: Model
    values: Array
    actual: Array | None
    weights: Array | None
    threads: int

    def importances(self) -> Importances:
        """The rise in loss with each column shuffled, or without y how far outputs move."""
        used, random = used_features(self.model), np.random.default_rng(0)
        features, values = used[:MAX_SHUFFLED], self.values.copy()
        before = self._outputs(values)
        rises = np.empty((len(features), _SHUFFLES))
        for row, feature in enumerate(features):
            for shuffle in range(_SHUFFLES):
                values[:, feature] = random.permutation(self.values[:, feature])
                rises[row, shuffle] = self._loss(self._outputs(values), before)
            values[:, feature] = self.values[:, feature]
        rises -= self._loss(before, before)
        order = np.argsort(-rises.mean(axis=1), kind="stable")
        means, deviations = rises.mean(axis=1)[order], rises.std(axis=1)[order]
        return Importances(
            self._measure, features[order], means, deviations, len(values), len(used)
        )

    def dependence(self, feature: int) -> Dependence | None:
        """The average prediction with one column set to each value in turn, if it has several."""
        column = self.model.schema.columns[feature]
        cells = self.values[:, feature].astype(np.float64)
        is_labels = column.has_labels or column.kind == "boolean"
        grid = (
            _label_grid(cells, self.model.schema.unseen_codes[feature])
            if is_labels
            else _grid(cells)
        )
        if len(grid) < 2:
            return None
        step = -(-len(cells) // _DEPENDENCE_ROWS)
        values, averages = self.values[::step].astype(np.float64), []
        weights = None if self.weights is None else self.weights[::step]
        for value in grid:
            values[:, feature] = value
            averages.append(np.average(self._outputs(values), axis=0, weights=weights))
        return Dependence(feature, grid, np.array(averages), is_labels)

    @property
    def _measure(self) -> Literal["brier", "rmse", "movement"]:
        if self.actual is None:
            return "movement"
        return "rmse" if self.model.task == "regression" else "brier"

    def _outputs(self, values: Array) -> Array:
        model = self.model
        return linked(model, raw_scores(model, Table(model.schema, values), self.threads))

    def _loss(self, outputs: Array, before: Array) -> float:
        if self.actual is None:
            by_row = np.abs(outputs - before).max(axis=1)
        elif self._measure == "rmse":
            by_row = (outputs[:, 0] - self.actual) ** 2
        else:
            is_actual = self.actual[:, np.newaxis] == np.arange(outputs.shape[1])
            by_row = ((outputs - is_actual) ** 2).sum(axis=1)
        loss = float(np.average(by_row, weights=self.weights))
        return loss**0.5 if self._measure == "rmse" else loss


def _grid(cells: Array) -> Array:
    """Even steps over all but the tails, or the values themselves where they are few."""
    cells = cells[np.abs(cells) < LARGEST_DRAWN]
    values, counts = np.unique(cells, return_counts=True)
    if len(values) < 2 or (len(values) <= _FEW_VALUES and counts.min() >= _LEAST_ROWS):
        return values
    low, high = np.quantile(cells, [0.02, 0.98])
    if low == high:
        low, high = values[0], values[-1]
    return np.linspace(low, high, _GRID_POINTS)


def _label_grid(cells: Array, unseen_code: int) -> Array:
    codes, counts = np.unique(cells[cells != unseen_code], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LABELS]
    return np.sort(codes[commonest[counts[commonest] >= _LEAST_ROWS]])
