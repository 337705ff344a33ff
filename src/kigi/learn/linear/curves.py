"""A start that curves: besides its lines, a parabola in each column and in each sum of two.

The square of a sum holds the product of its columns, so together they make a quadratic surface.
Each parabola is drawn with four straight stretches, and is flat beyond the ordinary values.
"""

from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss
from kigi.learn.linear.ridge import QuasiNewtonRidge, Ridge
from kigi.learn.linear.scale import scaled
from kigi.learn.linear.start import LinearStarts, Part
from kigi.learn.linear.terms import Terms
from kigi.learn.training import TrainingSet
from kigi.model.model import LinearTerm

_KNOTS = np.array([-3.0, -1.0, 0.0, 1.0, 3.0])  # In standard deviations from the median.
_SLOPES = np.array([-1.4, -0.6, 0.6, 1.4])
_PENALTIES = (0.5, 0.1, 0.02, 4e-3, 8e-4, 1.5e-4)  # Tried in turn, while they help.
_PENALTY_OF_LINES = 0.2  # As a share of the parabolas'.
_ROWS_MEASURED = 4000
_MOST_PRODUCTS = 20_000_000  # Rows × terms × (outputs + 4), which bounds a step of the fit.


class CurvedStarts(LinearStarts):
    """The columns `straight` get a line, and the columns `curved` a parabola."""

    def __init__(
        self, data: TrainingSet, given: TrainingSet | None, straight: Array, curved: Array,
        loss: Loss, monotone: Array | None,
    ) -> None:  # fmt: skip
        choose = partial(_terms, straight=straight, curved=curved, n_outputs=loss.n_outputs)
        terms: Terms = data.on_sample(choose, _ROWS_MEASURED)
        signs, lines = np.zeros(len(terms)), terms.term.features[: terms.n_lines]
        if monotone is not None:
            signs[: len(lines)] = monotone[lines]
        most_rows = _MOST_PRODUCTS // ((len(terms) + 1) * (loss.n_outputs + 4))
        super().__init__(data, given, terms, signs, most_rows)

    def _ridge(self, rows: Part, n_terms: int, loss: Loss, start: Array) -> Ridge:
        targets = rows.targets
        return QuasiNewtonRidge(
            rows.design, targets.values, targets.weights, loss, start, targets.offsets
        )

    def _best_fit(
        self, rows: Part, judges: Part, loss: Loss, flat: Array, is_required: bool
    ) -> tuple[Array, Array]:
        shares = np.ones(len(rows.design))
        shares[0], shares[1 : self.terms.n_lines + 1] = 0, _PENALTY_OF_LINES
        best, chosen = flat, shares
        if not judges.targets.count:
            return best, chosen
        ridge, lowest = self._ridge(rows, len(shares), loss, flat), self._bar(judges, loss, flat)
        lowest = np.inf if is_required else lowest
        for share in _PENALTIES:
            penalty = shares * share * ridge.mean_hessian
            coefficients = self._within_signs(ridge, penalty, ridge.mean_hessian)
            if not (reached := judges.loss(loss, coefficients)) < lowest:
                break
            best, lowest, chosen = coefficients, reached, penalty
        return best, chosen


def _terms(rows: TrainingSet, straight: Array, curved: Array, n_outputs: int) -> Terms:
    columns = np.append(straight, curved)
    values = rows.table.values.T[columns].astype(np.float64, copy=False)
    _, least, median, most, spread = scaled(values)
    knots = (median + np.outer(_KNOTS, spread)).clip(least, most).T
    slopes = np.tile(_SLOPES, (len(columns), 1))
    lines = slice(len(straight))  # A line is one stretch over all the ordinary values.
    knots[lines], knots[lines, 0], slopes[lines] = most[lines, np.newaxis], least[lines], 1.0
    owner, stretch = np.nonzero((knots[:, :-1] < knots[:, 1:]) & (spread > 0)[:, np.newaxis])
    low, high = knots[owner, stretch], knots[owner, stretch + 1]
    center = np.nanmean(values[owner].T.clip(low, high), axis=0)
    term = LinearTerm(columns[owner], low, high, center, np.zeros((len(owner), n_outputs)))
    n_lines, term_of = int((owner < len(straight)).sum()), np.unique(owner, return_inverse=True)[1]
    return Terms(term, spread[owner] / slopes[owner, stretch], n_lines, term_of)
