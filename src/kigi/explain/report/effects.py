"""What each column does to a model's predictions: permutation importance and partial dependence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kigi.arrays import Array
from kigi.explain.report.variations import MOST_LABELS, Sample
from kigi.features.tokens import Texts
from kigi.model.model import Model
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.schema import Column
from kigi.table.table import Table

MAX_SHUFFLED = 40
_SHUFFLES = 5
_CHARTS_PER_COLUMN, _WORTH_A_CHART = 3, 0.1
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
    column: Column  # Or a part of one, such as a date's weekday.
    grid: Array  # Encoded values. Among labels, NaN is the blank.
    averages: Array  # Grid × outputs.

    @property
    def is_labels(self) -> bool:
        return self.column.has_labels or self.column.kind == "boolean"

    @property
    def swing(self) -> float:
        return float(np.ptp(self.averages, axis=0).max())


def used_features(model: Model) -> Array:
    """The columns that the model reads, by falling gain and then by number of splits."""
    uses = model.uses()[: len(model.schema.inputs)]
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
    texts: Mapping[int, Texts] = field(default_factory=dict)

    def importances(self) -> Importances:
        """The rise in loss with each column shuffled, or without y how far outputs move."""
        used, random = used_features(self.model), np.random.default_rng(0)
        features, values = used[:MAX_SHUFFLED], self.values.copy()
        before = self._outputs(values)
        rises = np.empty((len(features), _SHUFFLES))
        for row, feature in enumerate(features):
            for shuffle in range(_SHUFFLES):
                self._sample.shuffle_into(values, feature, random.permutation(len(values)))
                rises[row, shuffle] = self._loss(self._outputs(values), before)
            self._sample.shuffle_into(values, feature, np.arange(len(values)))
        rises -= self._loss(before, before)
        order = np.argsort(-rises.mean(axis=1), kind="stable")
        means, deviations = rises.mean(axis=1)[order], rises.std(axis=1)[order]
        return Importances(
            self._measure, features[order], means, deviations, len(values), len(used)
        )

    def dependences(self, feature: int, lang: str = "en") -> list[Dependence]:
        """The average prediction with one column set to each value in turn, if it has several.

        Of a date's charts, those in which the prediction moves most.
        """
        rows = slice(None, None, -(-len(self.values) // _DEPENDENCE_ROWS))
        weights, found = None if self.weights is None else self.weights[rows], []
        for column, grid, rows_at, adds_words in self._sample.take(rows).variations(feature, lang):
            averages = np.array(
                [np.average(self._outputs(rows_at(at)), axis=0, weights=weights) for at in grid]
            )
            kept = _telling_words(averages) if adds_words else slice(None)
            found.append(Dependence(column, grid[kept], averages[kept]))
        found.sort(key=lambda own: -own.swing)
        telling = [own for own in found if own.swing >= _WORTH_A_CHART * found[0].swing]
        return telling[:_CHARTS_PER_COLUMN]

    @property
    def _sample(self) -> Sample:
        return Sample(self.model, self.values, self.texts)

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


def _telling_words(averages: Array) -> Array:
    """The texts as they are, and then the words that move the prediction most, in order of that."""
    moves = averages[1:] - averages[0]
    kept = np.argsort(-np.abs(moves).max(axis=1), kind="stable")[:MOST_LABELS]
    return np.append(0, 1 + kept[np.argsort(-moves[kept, -1], kind="stable")])
