"""The linear start: a ridge fit on a bounded sample of rows, which the trees then correct."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.predict.link import linear_layout
from kigi.learn.boosting.losses import LogLoss, Loss
from kigi.learn.boosting.stopping import chance_gain
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.linear.ridge import Ridge, hessians, scores
from kigi.learn.linear.terms import Terms, choose_terms
from kigi.learn.training import TrainingSet
from kigi.model.model import LinearTerm
from kigi.table.table import Table, matrix_of

# Ridge penalties, as if this share of the rows said that a slope is 0. They are tried in turn,
# while they help.
_PENALTIES = (1.0, 0.2, 0.04, 8e-3, 1e-3, 1e-4, 1e-6)
_UNJUDGED_PENALTY = 1e-4  # With no rows to judge by, just enough to steady correlated columns.
_LEAST_CLASS_PENALTY = 2e-3  # Classes that a line tells apart would be told ever more surely.
_ROWS_OF_LUCK = 3  # Bends must save this many held-out rows' loss, or one would always seem to.
_RULED_OUT = 1e12  # A penalty that leaves nothing of a slope.
_MOST_PRODUCTS = 200_000_000  # Rows × terms² × outputs, which bounds a step of Newton's method.
_FEWEST_ROWS, _MOST_ROWS = 4000, 100_000  # The sample: enough for 200 slopes, and quick to fit.
_MOST_CELLS = 1 << 20  # Bounds the time that choosing the terms takes.


class Start(NamedTuple):
    base: Array
    term: LinearTerm
    penalty: Array  # For the constant and for each term that was fitted.

    def scores(self, table: Table) -> Array:
        """Outputs × rows, just as the model will work them out."""
        term, raw = self.term, np.tile(self.base, (table.n_rows, 1))
        if table.is_sparse:
            columns, features = np.unique(term.features, return_inverse=True)
            narrow = replace(table.schema, columns=tuple(table.schema.columns[c] for c in columns))
            table, term = Table(narrow, table.values[:, columns]), replace(term, features=features)
        for first, values in table.dense_parts():
            linear_layout(term).add(*matrix_of(values), raw[first : first + len(values)])
        return raw.T


@dataclass(frozen=True, eq=False)
class _Part:
    design: Array
    targets: LossTargets

    def take(self, rows: Array) -> "_Part":
        own = LossTargets(self.targets.values, self.targets.weights, rows=rows)
        return _Part(self.design.compress(rows, axis=1), own)

    def ridge(self, n_terms: int, loss: Loss, start: Array) -> Ridge:
        return Ridge(self.design[:n_terms], self.targets.values, self.targets.weights, loss, start)

    def loss(self, loss: Loss, coefficients: Array) -> float:
        raw = scores(coefficients, self.design[: coefficients.shape[1]])
        with np.errstate(over="ignore", invalid="ignore"):
            return self.targets.mean(loss.value(raw, self.targets.values))


class LinearStarts:
    """The terms that all members share, and each member's own fit of them.

    Only a sample of the rows is read. `given` is an `eval_set`, which judges every member's fit.
    `columns` are those that may be used, and `mode` is `linear_start`.
    """

    def __init__(
        self, data: TrainingSet, given: TrainingSet | None, columns: Array, loss: Loss,
        mode: bool | str, monotone: Array | None,
    ) -> None:  # fmt: skip
        self.data, most = data, max(_FEWEST_ROWS, _MOST_CELLS // len(data.table.schema))
        choose = partial(choose_terms, columns=columns, loss=loss, mode=mode)
        self.terms: Terms = data.on_sample(choose, most)
        features = self.terms.term.features
        self.signs = np.zeros(len(features)) if monotone is None else monotone[features]
        products = (len(features) + 1) ** 2 * loss.n_outputs
        self.most_rows = max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_PRODUCTS // products))
        self.given = given and given.on_sample(self._part, self.most_rows)

    def fit(
        self, training: Array | slice, held_out: Array | slice, loss: Loss, share: float,
        is_required: bool, like: Start | None = None,
    ) -> Start | None:  # fmt: skip
        """Fit the rows `training`, and keep `share` of the slopes. None if that is no help.

        `like` lends its penalty. The term's gain is for one unit of weight, and whole steps.
        """
        if not len(self.signs):
            return None
        roles = np.zeros((self.data.n_rows, 2), bool)
        roles[training, 0] = roles[held_out, 1] = True

        def fit_sample(sample: TrainingSet, roles: Array) -> Start | None:
            whole = self._part(sample)
            rows, judges = whole.take(roles[:, 0]), self.given or whole.take(roles[:, 1])
            if not rows.targets.count:
                return None
            flat = loss.start(rows.targets)[:, np.newaxis]
            if like is None:
                best, penalty = self._best_fit(rows, judges, loss, flat, is_required)
            else:
                ridge, penalty = rows.ridge(len(like.penalty), loss, flat), like.penalty
                best = self._within_signs(ridge, penalty, ridge.mean_hessian)
            return None if best is flat else self._start(rows, loss, flat, best, penalty, share)

        return self.data.on_sample(fit_sample, self.most_rows, roles)

    def _part(self, sample: TrainingSet) -> _Part:
        return _Part(self.terms.design(sample.table), LossTargets(sample.target, sample.weights))

    def _start(
        self, rows: _Part, loss: Loss, flat: Array, best: Array, penalty: Array, share: float
    ) -> Start:
        coefficients = np.pad(best, ((0, 0), (0, len(rows.design) - best.shape[1])))
        coefficients[:, :1] += (1 - share) / share * flat
        coefficients *= share
        saved = max(0.0, rows.loss(loss, flat) - rows.loss(loss, coefficients))
        slopes = np.ascontiguousarray((coefficients[:, 1:] / self.terms.spread).T)
        gain = self._credit(rows, coefficients) * saved * _gain_per_loss(loss, flat, rows.targets)
        term = replace(self.terms.term, coefficients=slopes, gain=gain)
        return Start(coefficients[:, 0], term, penalty)

    def _best_fit(
        self, rows: _Part, judges: _Part, loss: Loss, flat: Array, is_required: bool
    ) -> tuple[Array, Array]:
        """Straight lines, and then bends in them, each with as small a penalty as helps."""
        is_judged, n_lines = judges.targets.count > 0, self.terms.n_lines + 1
        lowest = np.inf
        if is_judged and not is_required:
            lowest = judges.loss(loss, flat) * (1 - chance_gain(loss, judges.targets))
        best, chosen, unit = flat, np.zeros(1), 0.0
        shares = _PENALTIES if is_judged else (_UNJUDGED_PENALTY,)
        least = _LEAST_CLASS_PENALTY if isinstance(loss, LogLoss) else 0.0
        for size in sorted({n_lines, len(rows.design) if is_judged else n_lines}):
            ridge = rows.ridge(size, loss, best)
            unit, settled = unit or ridge.mean_hessian, chosen
            if size > n_lines:
                lowest *= max(0.5, 1 - _ROWS_OF_LUCK / judges.targets.count)
            for share in shares:
                added = max(share, least) * unit
                penalty = np.pad(settled, (0, size - len(settled)), constant_values=added)
                coefficients = self._within_signs(ridge, penalty, unit)
                reached = judges.loss(loss, coefficients) if is_judged else 0.0
                if not reached < lowest:
                    break
                best, lowest, chosen = coefficients, reached, penalty
        return best, chosen

    def _within_signs(self, ridge: Ridge, penalty: Array, unit: float) -> Array:
        """Rule out the terms that slope against a monotone constraint, until none does."""
        signs, barred = np.append(0, self.signs)[: len(penalty)], np.zeros(len(penalty), bool)
        while True:
            coefficients = ridge.fit(np.where(barred, _RULED_OUT * unit, penalty)) * ~barred
            is_wrong = coefficients[0] * signs < 0
            if not is_wrong.any():
                return coefficients
            barred |= is_wrong

    def _credit(self, rows: _Part, coefficients: Array) -> Array:
        """Shares of the fit, by the variance of what each column adds; its first term takes it."""
        features, credit = self.terms.term.features, np.zeros(len(self.signs))
        for first in np.unique(features, return_index=True)[1]:
            own = np.flatnonzero(features == features[first]) + 1
            credit[first] = scores(coefficients[:, own], rows.design[own]).var(axis=1).sum()
        return credit / (credit.sum() or 1.0)


def _gain_per_loss(loss: Loss, raw: Array, targets: LossTargets) -> float:
    """The gain, G² / H, of a whole step that takes 1 off the loss."""
    if loss.leaf_quantile is None:
        return 2 / loss.value_scale
    return float(hessians(loss, raw, targets.values).mean()) * 2 / loss.value_scale


def blended(terms: list[tuple[float, LinearTerm]]) -> LinearTerm | None:
    """The sum of shares of some members' terms, without the entries that none of them uses."""
    if not terms:
        return None
    term, slopes = terms[0][1], np.sum([share * own.coefficients for share, own in terms], axis=0)
    gain = np.sum([own.gain for _, own in terms if own.gain is not None], axis=0)
    used = slopes.any(axis=1) | (gain > 0)
    arrays = term.features, term.low, term.high, term.center, slopes, gain
    return LinearTerm(*(array[used] for array in arrays)) if used.any() else None
