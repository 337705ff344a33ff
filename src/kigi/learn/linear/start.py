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
from kigi.learn.offsets import without_offsets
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
class Part:
    design: Array
    targets: LossTargets

    def take(self, rows: Array) -> "Part":
        every = self.targets
        offsets = None if every.offsets is None else every.offsets.T
        own = LossTargets(every.values, every.weights, rows=rows, offsets=offsets)
        return Part(self.design.compress(rows, axis=1), own)

    def loss(self, loss: Loss, coefficients: Array) -> float:
        raw = self.targets.with_offsets(scores(coefficients, self.design[: coefficients.shape[1]]))
        with np.errstate(over="ignore", invalid="ignore"):
            return self.targets.mean(loss.value(raw, self.targets.values))


class LinearStarts:
    """The terms that all members share, and each member's own fit of them.

    Only about `most_rows` rows are read. `given` is an `eval_set`, which judges every member's
    fit. `signs` are the terms' monotone constraints.
    """

    def __init__(
        self, data: TrainingSet, given: TrainingSet | None, terms: Terms, signs: Array,
        most_rows: int,
    ) -> None:  # fmt: skip
        self.data, self.terms, self.signs = data, terms, signs
        self._parts = [part for part in (data, given) if part]
        self.read_at_most(most_rows)
        self.given = given and given.on_sample(self._part, self.most_rows)
        self._sample: Part | None = None

    @staticmethod
    def of(
        data: TrainingSet, given: TrainingSet | None, columns: Array, loss: Loss,
        mode: bool | str, monotone: Array | None,
    ) -> "LinearStarts":  # fmt: skip
        """`columns` are those that may be used, and `mode` is `linear_start`."""
        most = max(_FEWEST_ROWS, _MOST_CELLS // len(data.table.schema))
        choose = partial(choose_terms, columns=columns, loss=loss, mode=mode)
        terms: Terms = without_offsets(data, loss).on_sample(choose, most)
        signs = np.zeros(len(terms)) if monotone is None else monotone[terms.term.features]
        products = (len(terms) + 1) ** 2 * loss.n_outputs
        return LinearStarts(data, given, terms, signs, _MOST_PRODUCTS // products)

    def read_at_most(self, rows: int) -> None:
        self.most_rows = max(_FEWEST_ROWS, min(_MOST_ROWS, rows))

    def scores(self, start: Start) -> Array:
        """Outputs × the training rows and then any given ones, with their offsets."""
        parts = [(start.scores(own.table), own.offsets) for own in self._parts]
        return np.hstack([raw if offsets is None else raw + offsets.T for raw, offsets in parts])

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
            self._sample = whole = self._sample or self._part(sample)
            rows, judges = whole.take(roles[:, 0]), self.given or whole.take(roles[:, 1])
            if not rows.targets.count:
                return None
            flat = loss.start_beside_offsets(rows.targets)[:, np.newaxis]
            if like is None:
                best, penalty = self._best_fit(rows, judges, loss, flat, is_required)
            else:
                ridge, penalty = self._ridge(rows, len(like.penalty), loss, flat), like.penalty
                best = self._within_signs(ridge, penalty, ridge.mean_hessian)
            return None if best is flat else self._start(rows, loss, flat, best, penalty, share)

        return self.data.on_sample(fit_sample, self.most_rows, roles)

    def _part(self, sample: TrainingSet) -> Part:
        targets = LossTargets(sample.target, sample.weights, offsets=sample.offsets)
        return Part(self.terms.design(sample.table), targets)

    def _ridge(self, rows: Part, n_terms: int, loss: Loss, start: Array) -> Ridge:
        own = rows.targets
        return Ridge(rows.design[:n_terms], own.values, own.weights, loss, start, own.offsets)

    def _bar(self, judges: Part, loss: Loss, flat: Array) -> float:
        """The loss that a fit must beat, to be preferred to a constant."""
        return judges.loss(loss, flat) * (1 - chance_gain(loss, judges.targets))

    def _start(
        self, rows: Part, loss: Loss, flat: Array, best: Array, penalty: Array, share: float
    ) -> Start:
        coefficients = np.pad(best, ((0, 0), (0, len(rows.design) - best.shape[1])))
        coefficients[:, :1] += (1 - share) / share * flat
        coefficients *= share
        saved = max(0.0, rows.loss(loss, flat) - rows.loss(loss, coefficients))
        slopes = np.ascontiguousarray(
            (coefficients[:, self.terms.term_of + 1] / self.terms.spread).T
        )
        gain = self._credit(rows, coefficients) * saved * _gain_per_loss(loss, flat, rows.targets)
        term = replace(self.terms.term, coefficients=slopes, gain=gain)
        return Start(coefficients[:, 0], term, penalty)

    def _best_fit(
        self, rows: Part, judges: Part, loss: Loss, flat: Array, is_required: bool
    ) -> tuple[Array, Array]:
        """Straight lines, and then bends in them, each with as small a penalty as helps."""
        is_judged, n_lines = judges.targets.count > 0, self.terms.n_lines + 1
        lowest = self._bar(judges, loss, flat) if is_judged and not is_required else np.inf
        best, chosen, unit = flat, np.zeros(1), 0.0
        shares = _PENALTIES if is_judged else (_UNJUDGED_PENALTY,)
        least = _LEAST_CLASS_PENALTY if isinstance(loss, LogLoss) else 0.0
        for size in sorted({n_lines, len(rows.design) if is_judged else n_lines}):
            ridge = self._ridge(rows, size, loss, best)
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

    def _credit(self, rows: Part, coefficients: Array) -> Array:
        """Shares of the fit, by the variance of what each column adds; its first term takes it."""
        stretches, credit = self.terms.first_stretches, np.zeros(len(self.terms.term_of))
        features = self.terms.term.features[stretches]
        _, firsts, counts = np.unique(features, return_index=True, return_counts=True)
        alone = np.square(coefficients[:, 1:]).sum(axis=0) * rows.design[1:].var(axis=1)
        credit[stretches[firsts]] = alone[firsts]
        for first in firsts[counts > 1]:
            own = np.flatnonzero(features == features[first]) + 1
            added = scores(coefficients[:, own], rows.design[own])
            credit[stretches[first]] = added.var(axis=1).sum()
        return credit / (credit.sum() or 1.0)


def _gain_per_loss(loss: Loss, raw: Array, targets: LossTargets) -> float:
    """The gain, G² / H, of a whole step that takes 1 off the loss."""
    if loss.leaf_quantile is None:
        return 2 / loss.value_scale
    return (
        float(hessians(loss, targets.with_offsets(raw), targets.values).mean())
        * 2
        / loss.value_scale
    )


def blended(terms: list[tuple[float, LinearTerm]]) -> LinearTerm | None:
    """The sum of shares of some members' terms, without the entries that none of them uses."""
    if not terms:
        return None
    entries = np.vstack([np.c_[own.features, own.low, own.high, own.center] for _, own in terms])
    _, first, entry_of = np.unique(entries, True, True, axis=0)
    slopes, gain = np.zeros((len(first), terms[0][1].coefficients.shape[1])), np.zeros(len(first))
    np.add.at(slopes, entry_of.ravel(), np.vstack([part * own.coefficients for part, own in terms]))
    np.add.at(gain, entry_of.ravel(), np.concatenate([own.gain for _, own in terms]))
    order = np.argsort(first)
    used = order[(slopes.any(axis=1) | (gain > 0))[order]]
    if not len(used):
        return None
    features, low, high, center = entries[first[used]].T.copy()
    return LinearTerm(features.astype(np.int64), low, high, center, slopes[used], gain[used])
