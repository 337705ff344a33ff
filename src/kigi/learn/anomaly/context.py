"""Learn each column from the others.

A first pass predicts each half of the rows from the other half. It shows the spread to expect and
which rows are suspect. The final trees never see those rows, so that no mistake vouches for itself.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.learn.anomaly.boosters import FEWEST_ROWS, Grown, Predictors, as_output, gain_shares
from kigi.learn.anomaly.exceptions import exception_tree, lacks_a_term
from kigi.learn.anomaly.formula import EXACT, Formula, find_formula
from kigi.learn.anomaly.numbers import freedom_of, knee_of, step_of
from kigi.learn.boosting.losses import Loss, SquaredError, class_loss
from kigi.learn.boosting.settings import BoostSettings
from kigi.model.anomaly.checks import (
    DEGREES_OF_FREEDOM,
    USUAL_SPREADS,
    Check,
    LabelCheck,
    NumberCheck,
    compressed,
    outputs_of,
    rounding_error,
)
from kigi.model.forest import Forest
from kigi.model.model import LinearTerm, Model
from kigi.table.table import Table

FEWEST_KNOWN = 30
_FOR_NUMBERS = BoostSettings(
    rounds=60, patience=3, learning_rate=0.25, max_leaf_nodes=24, min_samples_leaf=FEWEST_ROWS,
    l2_regularization=1.0,
)  # fmt: skip
# Without early stopping, which would leave a combination that never occurs looking merely rare.
_FOR_LABELS = BoostSettings(
    rounds=20, learning_rate=0.3, max_leaf_nodes=6, min_samples_leaf=FEWEST_ROWS,
    l2_regularization=1.0,
)  # fmt: skip
MOST_LABELS = 24
_AS_GOOD = 0.01  # In log loss, which hardly notices a combination that never occurs.
_SETTLED, _UNSETTLED = 0.7, 1.0
# Those trees may be too sure or not sure enough. Held-out rows choose a factor, allowing that a
# small share of them are mistakes.
_SHARPNESSES, _MISTAKEN = (0.9, 0.6, 1.3, 1.7), 0.001
_LEAST_GAIN = 0.1  # The share of a number's error that its context must remove.
_SUSPECT_SPREADS, _SUSPECT_LOG_RATIO = 4.0, 3.0
_TAIL = 0.96
_ROUNDED = 0.002  # If fewer rows of an exact formula are rounded, the least error is a mistake.
_LACKING = 8.0  # The usual size of a part that a sum lacks, in spreads.
_EQUAL = 1e-6  # Of the column's spread, which lets float32 pass.


class Draft:
    """One column after the first pass. `raw` holds the outputs for rows that were not seen."""

    check: Check
    predictors: Predictors
    raw: Array
    suspicion: Array  # Over 1 for a row that the final trees should not see.
    is_useful = is_exact = False
    formula = Formula(0.0)

    def __init__(self, table: Table, column: int) -> None:
        self.table, self.column = table, column
        self.cells = table.values[:, column]
        self.is_known = np.isfinite(self.cells)

    def finished(self, is_trusted: Array) -> tuple[Check, Array]:
        """The check, without `given` and `bounds`, and each column's share in its predictions."""
        raise NotImplementedError

    def _out_of_fold(
        self, target: Array, loss: Loss, settings: BoostSettings
    ) -> tuple[Array, Grown]:
        raw, rounds = np.zeros((loss.n_outputs, len(target))), 0
        is_first = self.is_known & (self.is_known.cumsum() % 2 == 0)
        for rows in (is_first, self.is_known & ~is_first):
            others = self.is_known & ~rows
            grown = self.predictors.boost(target, rows, loss, settings, others)
            raw[:, others], rounds = grown.raw[:, others], max(rounds, grown.rounds)
        return raw, grown._replace(rounds=rounds)

    def _model(self, base: Any, forests: list[Forest]) -> Model:
        return Model(self.table.schema, np.array(base, np.float64), Forest.joined(forests))


class NumberDraft(Draft):
    def __init__(self, table: Table, column: int, predictors: Predictors, terms: list[int]) -> None:
        super().__init__(table, column)
        self.predictors = predictors
        known = self.cells[self.is_known]
        knee, step, median = knee_of(known), step_of(known), float(np.median(known))
        self.formula = find_formula(table, column, terms, knee) or Formula(median)
        start = self.formula.values(table.values)
        self.is_known &= np.isfinite(start)
        if (rows := self.is_known).sum() < FEWEST_KNOWN:
            return
        values, median = compressed(self.cells, knee), float(compressed(np.array(median), knee))
        rest = np.where(rows, values - compressed(start, knee), 0)
        distance, rounding = np.abs(values - median)[rows], rounding_error(self.cells, step, knee)
        scale = float(np.quantile(distance, 0.9) or distance.mean()) / 2
        if not 1e-100 < scale < 1e100:
            return
        self.target, self.rounds = rest.clip(*np.quantile(rest[rows], [0.005, 0.995])), 0
        differs = np.abs(rest) > _EQUAL * scale
        is_off = differs & (np.abs(self.cells - start) > 1.01 * step)
        self.is_exact = bool(self.formula.terms) and is_off[rows].mean() < 1 - EXACT
        if self.is_exact:
            correction, log_spread = np.zeros(len(rest)), self._exact(start, rest, is_off, scale)
            step *= 1 if (differs & ~is_off)[rows].mean() > _ROUNDED else 1e-3
        else:
            raw, last = self._out_of_fold(self.target, SquaredError(), _FOR_NUMBERS)
            self.rounds = last.rounds
            grown = predictors.spread(rest - raw[0], rows, 2e-3 * scale)
            self.spread = self._model(grown.base, [grown.trees])
            correction, log_spread = raw[0], grown.raw[0]
        errors = np.abs(rest - correction)
        spreads = errors / np.maximum(np.exp(log_spread), rounding)
        is_far = (distance >= np.quantile(distance, _TAIL)) & (distance > 0)
        # As in a column that is mostly 0, where every other value would be a surprise.
        misses_tail = np.median(spreads[rows][is_far]) > USUAL_SPREADS
        self.check = NumberCheck(
            column, (), (), self.spread, knee, step, median, scale,
            reach=float(np.quantile(distance[is_far], 0.95)),
            tail_error=float(np.median(errors[rows][is_far] / distance[is_far]) * misses_tail),
            freedom=DEGREES_OF_FREEDOM if self.is_exact else freedom_of(spreads[rows]),
        )  # fmt: skip
        self.raw = np.column_stack(np.broadcast_arrays(start, correction, log_spread))
        self.suspicion = np.where(rows, spreads / _SUSPECT_SPREADS, 0)
        left, whole = (np.minimum(own, 6 * scale).mean() for own in (errors[rows], distance))
        self.is_useful = left < (1 - _LEAST_GAIN) * whole

    def _exact(self, start: Array, rest: Array, is_off: Array, scale: float) -> Array:
        """Set the spread about an exact formula, and give each row's logarithm of it."""
        tree, is_exempt = exception_tree(self.table, self.column, self.is_known, is_off)
        least, off = _EQUAL * scale, is_off & (is_exempt == 0)
        if lacks_a_term(self.formula, self.cells, start, off):
            least = float(np.median(np.abs(rest[off]))) / _LACKING
        widening = np.log(np.abs(rest).max(initial=scale) / least)
        self.spread = self._model([np.log(least)], [replace(tree, scale=widening * tree.scale)])
        return np.log(least) + widening * is_exempt

    def finished(self, is_trusted: Array) -> tuple[Check, Array]:
        shares, forests = np.zeros(len(self.table.schema)), [as_output(self.spread.trees, 2)]
        base = [self.formula.intercept, 0.0, self.spread.base[0]]
        if self.rounds:
            settings = replace(_FOR_NUMBERS, rounds=self.rounds)
            rows = self.is_known & is_trusted
            grown = self.predictors.boost(self.target, rows, SquaredError(), settings)
            base[1], shares = grown.base[0], gain_shares(grown.trees, len(shares))
            forests.insert(0, as_output(grown.trees, 1))
        if self.formula.terms:
            parts = np.array(self.formula.parts(self.table.values))[:, self.is_known]
            sizes = np.ptp(np.quantile(parts, [0.02, 0.98], axis=1), axis=0)
            shares *= 0.3 * (self.rounds > 0)
            for term, size in zip(self.formula.terms, sizes / (sizes.sum() or 1), strict=True):
                shares[list(term.sources) if isinstance(term, Pair) else term] += size
        return replace(self.check, model=self._model(base, forests)), shares


class LabelDraft(Draft):
    def __init__(self, table: Table, column: int, predictors: Predictors) -> None:
        super().__init__(table, column)
        self.predictors = predictors
        values, counts = np.unique(self.cells[rows := self.is_known], return_counts=True)
        common = np.argsort(-counts, kind="stable")[:MOST_LABELS]
        common = np.sort(common[counts[common] >= FEWEST_ROWS])
        if len(common) < 2 or 2 * counts[common].sum() < rows.sum():
            return
        labels = tuple(values[common].tolist())
        self.target = np.where(rows, outputs_of(self.cells, labels), 0).astype(np.int32)
        shares = np.bincount(self.target[rows]) / rows.sum()
        self.loss = class_loss(len(shares))
        raw, last = self._out_of_fold(self.target, self.loss, _FOR_LABELS)
        raw = np.vstack([np.zeros((len(shares) - len(raw), len(rows))), raw]).T
        self.check = check = LabelCheck(
            column, (), (), self._model([0], []), labels, tuple(shares.tolist())
        )

        def logits(sharpness: float) -> Array:
            return np.log(shares) + sharpness * (raw - np.log(shares))

        def ratios(sharpness: float) -> Array:
            chances = check.chances(logits(sharpness))[np.arange(len(rows)), self.target]
            return np.where(rows, chances / shares[self.target], 1)

        # Only categories can settle a label. Across a cut in numbers, the next label is never far.
        by_labels = gain_shares(last.trees, len(table.schema))[table.schema.unseen_codes >= 0].sum()
        factors = [own for own in _SHARPNESSES if own <= _UNSETTLED or by_labels > _SETTLED]
        gains = {own: np.log(ratios(own) + _MISTAKEN)[rows].mean() for own in factors}
        self.sharpness = max(k for k in gains if gains[k] >= max(gains.values()) - _AS_GOOD)
        self.raw, log_ratios = logits(self.sharpness), np.log(ratios(self.sharpness) + 1e-9)
        self.suspicion = -log_ratios / _SUSPECT_LOG_RATIO
        self.is_useful = log_ratios.clip(-_SUSPECT_LOG_RATIO).sum() > 0

    def finished(self, is_trusted: Array) -> tuple[Check, Array]:
        rows = self.is_known & is_trusted
        grown = self.predictors.boost(self.target, rows, self.loss, _FOR_LABELS)
        first = self.raw.shape[1] - len(grown.base)  # Of two labels, the first has a logit of 0.
        trees = replace(grown.trees, scale=self.sharpness * grown.trees.scale)
        model = self._model([0.0] * first + [*grown.base], [as_output(trees, first)])
        return replace(self.check, model=model), gain_shares(grown.trees, len(self.table.schema))


def linear_term(formula: Formula, columns: list[int]) -> LinearTerm | None:
    """A formula as the first of three outputs, given the column that holds each of its terms."""
    if not columns:
        return None
    most = np.full(len(columns), 1e150)
    coefficients = np.outer(formula.weights, [1.0, 0.0, 0.0])
    return LinearTerm(np.array(columns), -most, most, np.zeros(len(columns)), coefficients)
