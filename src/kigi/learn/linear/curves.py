"""A start that curves: besides its lines, a parabola in each column and in each sum of two.

The square of a sum holds the product of its columns, so together they make a quadratic surface.
Each parabola is drawn with four straight stretches, and is flat beyond the ordinary values.
"""

from dataclasses import replace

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
    """`data` and `given` are those of `lines`, with sums added. `columns` get a parabola."""

    def __init__(
        self, lines: LinearStarts, data: TrainingSet, given: TrainingSet | None, columns: Array
    ) -> None:
        terms = data.on_sample(
            lambda rows: _with_parabolas(lines.terms, rows, columns), _ROWS_MEASURED
        )
        n_outputs = terms.term.coefficients.shape[1]
        most_rows = _MOST_PRODUCTS // ((len(terms) + 1) * (n_outputs + 4))
        signs = np.pad(lines.signs[: terms.n_lines], (0, len(terms) - terms.n_lines))
        super().__init__(data, given, terms, signs, most_rows)

    def _ridge(self, rows: Part, n_terms: int, loss: Loss, start: Array) -> Ridge:
        targets = rows.targets
        return QuasiNewtonRidge(rows.design, targets.values, targets.weights, loss, start)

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


def _with_parabolas(terms: Terms, rows: TrainingSet, columns: Array) -> Terms:
    """The lines of `terms`, and in place of its bends a parabola for each of the columns."""
    values = rows.table.values.T[columns].astype(np.float64, copy=False)
    _, least, median, most, spread = scaled(values)
    knots = (median + np.outer(_KNOTS, spread)).clip(least, most).T
    owner, stretch = np.nonzero(knots[:, :-1] < knots[:, 1:])
    low, high = knots[owner, stretch], knots[owner, stretch + 1]
    center = np.nanmean(values[owner].T.clip(low, high), axis=0)
    count, old = terms.n_lines, terms.term
    features, low, high, center, spread, term_of = (
        np.concatenate([lines[:count], parabolas])
        for lines, parabolas in (
            (old.features, columns[owner]), (old.low, low), (old.high, high), (old.center, center),
            (terms.spread, spread[owner] / _SLOPES[stretch]),
            (terms.term_of, count + np.unique(owner, return_inverse=True)[1]),
        )
    )  # fmt: skip
    slopes = np.zeros((len(features), old.coefficients.shape[1]))
    term = LinearTerm(features, low, high, center, slopes)
    return replace(terms, term=term, spread=spread, term_of=term_of)
