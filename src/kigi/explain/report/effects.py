"""What each column does to a model's predictions: permutation importance and partial dependence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from kigi.arrays import Array
from kigi.explain.measures.quantiles import pinball_losses
from kigi.explain.report.variations import Sample
from kigi.features.tokens import Texts
from kigi.model.model import Model
from kigi.model.serving.predict import linked, raw_scores
from kigi.table.schema import Column
from kigi.table.table import Table

Loss: TypeAlias = Literal["brier", "rmse", "pinball", "movement"]

MAX_SHUFFLED = 40
_SHUFFLES = 5
_CHARTS_PER_COLUMN, _WORTH_A_CHART = 3, 0.1
_DEPENDENCE_ROWS, _MOST_WORDS = 500, 10


@dataclass(frozen=True, eq=False)
class Importances:
    """Largest first."""

    measure: Loss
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
    is_own: bool = True  # Whether `column` is the user's own.

    @property
    def is_labels(self) -> bool:
        return self.column.has_labels or self.column.kind == "boolean"

    @property
    def n_left_out(self) -> int:
        """The column's labels that are not in the grid."""
        is_counted = self.is_own and self.column.has_labels
        return len(self.column.labels) - int(np.isfinite(self.grid).sum()) if is_counted else 0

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
    offsets: Array | None = None

    def importances(self) -> Importances:
        """The rise in loss with each column shuffled, or without y how far outputs move."""
        return importances_over([self], self.model)

    def rises(self, features: Array) -> Array:
        """Features × shuffles. A column that the model never reads changes nothing."""
        random, values, uses = np.random.default_rng(0), self.values.copy(), self.model.uses()
        before = self._outputs(values)
        rises = np.full((len(features), _SHUFFLES), self._loss(before, before))
        for row in np.flatnonzero(uses[features]):
            for shuffle in range(_SHUFFLES):
                self._sample.shuffle_into(values, features[row], random.permutation(len(values)))
                rises[row, shuffle] = self._loss(self._outputs(values), before)
            self._sample.shuffle_into(values, features[row], np.arange(len(values)))
        return rises - self._loss(before, before)

    def dependences(self, feature: int, lang: str = "en") -> list[Dependence]:
        """The average prediction with one column set to each value in turn, if it has several.

        Of a date's charts, those in which the prediction moves most.
        """
        rows = slice(None, None, -(-len(self.values) // _DEPENDENCE_ROWS))
        weights, found = None if self.weights is None else self.weights[rows], []
        for column, grid, rows_at, adds_words in self._sample.take(rows).variations(feature, lang):
            averages = np.array(
                [
                    np.average(self._outputs(rows_at(at), rows), axis=0, weights=weights)
                    for at in grid
                ]
            )
            kept = _telling_words(averages) if adds_words else slice(None)
            is_own = column is self.model.schema.columns[feature]
            found.append(Dependence(column, grid[kept], averages[kept], is_own))
        found.sort(key=lambda own: -own.swing)
        telling = [own for own in found if own.swing >= _WORTH_A_CHART * found[0].swing]
        return telling[:_CHARTS_PER_COLUMN]

    @property
    def _sample(self) -> Sample:
        return Sample(self.model, self.values, self.texts, self.values)

    @property
    def measure(self) -> Loss:
        if self.actual is None:
            return "movement"
        if self.model.quantiles:
            return "pinball"
        return "rmse" if self.model.task == "regression" else "brier"

    def _outputs(self, values: Array, rows: slice = slice(None)) -> Array:
        model = self.model
        raw = raw_scores(model, Table(model.schema, values), self.threads)
        return linked(model, raw if self.offsets is None else raw + self.offsets[rows])

    def _loss(self, outputs: Array, before: Array) -> float:
        if self.actual is None:
            by_row = np.abs(outputs - before).max(axis=1)
        elif self.measure == "pinball":
            by_row = pinball_losses(self.actual, outputs, self.model.quantiles).mean(axis=1)
        elif self.measure == "rmse":
            by_row = (outputs[:, 0] - self.actual) ** 2
        else:
            is_actual = self.actual[:, np.newaxis] == np.arange(outputs.shape[1])
            by_row = ((outputs - is_actual) ** 2).sum(axis=1)
        loss = float(np.average(by_row, weights=self.weights))
        return loss**0.5 if self.measure == "rmse" else loss


def importances_over(parts: Sequence[ColumnEffects], model: Model) -> Importances:
    """Of the columns that `model` reads. Each part is that model or a copy, with some rows."""
    used, sizes = used_features(model), [len(part.values) for part in parts]
    features = used[:MAX_SHUFFLED]
    rises = sum(part.rises(features) * len(part.values) for part in parts) / np.sum(sizes)
    order = np.argsort(-rises.mean(axis=1), kind="stable")
    means, deviations = rises.mean(axis=1)[order], rises.std(axis=1)[order]
    return Importances(parts[0].measure, features[order], means, deviations, sum(sizes), len(used))


def _telling_words(averages: Array) -> Array:
    """The texts as they are, and then the words that move the prediction most, in order of that."""
    moves = averages[1:] - averages[0]
    kept = np.argsort(-np.abs(moves).max(axis=1), kind="stable")[:_MOST_WORDS]
    return np.append(0, 1 + kept[np.argsort(-moves[kept, -1], kind="stable")])
