"""A column as a short weighted sum of other columns, or of products and ratios of two.

Trees only come near a total that is quantity times price, and a formula finds it to the yen. Terms
are added one at a time. Each fit gives little weight to rows that it misses by far, so that a
mistake which many rows share does not bend it.
"""

from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.features import Pair
from kigi.features.encode import values_of
from kigi.table.table import Table

Term = int | Pair

_ROWS, _MOST_TERMS, _MOST_REWEIGHTINGS = 1_000, 12, 20
_SETTLED = 0.95
_MULTIPLIED, _DIVIDED = 10, 6  # So many of the most related columns are tried in pairs.
_PAIR_PENALTY = 1.25  # There are so many pairs that one will often do a little better by chance.
_TERM_GAIN, _FORMULA_GAIN = 0.97, 0.5  # The share of the error that each may leave, at most.
EXACT, _EQUAL = 0.9, 1e-5  # The share of rows that an exact formula meets, and how nearly.
_MOST_BLANK = 0.05
_LOST = 20  # A row whose weight has fallen so many times has no say until a term is added.


class Formula(NamedTuple):
    intercept: float
    terms: tuple[Term, ...] = ()
    weights: tuple[float, ...] = ()

    @property
    def sources(self) -> set[int]:
        return {
            k for term in self.terms for k in (term.sources if isinstance(term, Pair) else [term])
        }

    def parts(self, values: Array) -> list[Array]:
        return [w * _values(term, values) for term, w in zip(self.terms, self.weights, strict=True)]

    def values(self, values: Array) -> Array:
        return sum(self.parts(values), np.full(len(values), self.intercept))


class _Fit(NamedTuple):
    error: float
    chosen: list[int]
    coefficients: Array
    row_weights: Array


def find_formula(table: Table, column: int, others: list[int], knee: float) -> Formula | None:
    """With a `knee`, errors count in proportion to the value."""
    values = table.values[np.flatnonzero(np.isfinite(table.values[:, column]))[:_ROWS]]
    paired = [k for k in others if k < len(table.schema.inputs) and table.schema.is_number[k]]
    terms, candidates = _candidates(values, others, paired)
    if not terms or not (np.abs(values[:, column]) < 1e100).all():
        return None
    is_pair = np.array([isinstance(term, Pair) for term in terms])
    search = _Search(values[:, column], candidates, knee)
    fit = search.exact_sum(np.flatnonzero(~is_pair).tolist()) or search.term_by_term(is_pair)
    if not fit.chosen or fit.error > _FORMULA_GAIN * search.constant.error:
        return None
    intercept, *weights = fit.coefficients.tolist()
    # A term that was taken early may have nothing left to add.
    sizes = np.abs(weights) * (np.abs(search.clipped[fit.chosen]) * search.units).mean(axis=1)
    kept = np.flatnonzero(sizes > 1e4 * search.least)
    return Formula(
        intercept, tuple(terms[fit.chosen[k]] for k in kept), tuple(weights[k] for k in kept)
    )


class _Search:
    """`candidates` is terms × rows."""

    def __init__(self, target: Array, candidates: Array, knee: float) -> None:
        self.target, self.candidates, sizes = target, candidates, np.abs(target)
        self.units = 1 / (sizes + knee + np.quantile(sizes, 0.25)) if knee else np.ones(len(target))
        ends = np.sort(candidates)[:, [len(target) // 100, -1 - len(target) // 100]]
        self.clipped = candidates.clip(ends[:, :1], ends[:, 1:])
        self.least = 1e-12 * np.mean(sizes * self.units)
        self.constant = self._weighed([], np.empty(0), target - np.median(target))

    def exact_sum(self, plain: list[int]) -> _Fit | None:
        """Tried all at once, for each of a dozen parts says little about their total."""
        if not plain or len(self.target) < 4 * len(plain):
            return None
        if not self._is_exact(fit := self._fitted(plain, self.constant)):
            return None
        weights = self.units * (self._misses(fit) <= _EQUAL * self.constant.error)
        for term in plain[::-1]:
            fewer = self._solved([own for own in fit.chosen if own != term], weights)
            fit = fewer if self._is_exact(fewer) else fit
        return fit

    def term_by_term(self, is_pair: Array) -> _Fit:
        fit = self.constant
        while len(fit.chosen) < _MOST_TERMS and fit.error > 1e-9 * self.constant.error:
            gains = _gains(self._design(fit.chosen), self.clipped, self.target, fit.row_weights)
            gains[fit.chosen] = 0
            best = dict.fromkeys([int(np.argmax(gains * ~is_pair)), int(np.argmax(gains))])
            trials = [self._fitted([*fit.chosen, term], fit) for term in best if gains[term] > 0]
            errors = [own.error * _PAIR_PENALTY ** is_pair[own.chosen[-1]] for own in trials]
            if not min(errors, default=np.inf) < _TERM_GAIN * fit.error:
                break
            fit = trials[np.argmin(errors)]
        return fit

    def _fitted(self, chosen: list[int], fit: _Fit) -> _Fit:
        """Starting from the weights of `fit`, and without the rows that hold extreme terms."""
        weights = fit.row_weights * (self.clipped[chosen] == self.candidates[chosen]).all(axis=0)
        for done in range(_MOST_REWEIGHTINGS):
            last, fit = fit.error, self._solved(chosen, weights)
            weights = fit.row_weights * (fit.row_weights * _LOST > self.units)
            if done and fit.error > _SETTLED * last:
                break
        return fit

    def _solved(self, chosen: list[int], weights: Array) -> _Fit:
        design = self._design(chosen)
        columns = design * weights[:, np.newaxis]
        sizes = np.linalg.norm(columns, axis=0) + 1e-300
        coefficients = np.linalg.lstsq(columns / sizes, self.target * weights)[0] / sizes
        return self._weighed(chosen, coefficients, self.target - design @ coefficients)

    def _weighed(self, chosen: list[int], coefficients: Array, misses: Array) -> _Fit:
        misses = np.abs(misses) * self.units
        error = float(np.partition(misses, k := 3 * len(misses) // 4)[k] + self.least)
        return _Fit(error, chosen, coefficients, self.units / np.hypot(1, misses / (2 * error)))

    def _design(self, chosen: list[int]) -> Array:
        return np.vstack([np.ones(len(self.target)), self.candidates[chosen]]).T

    def _misses(self, fit: _Fit) -> Array:
        return np.abs(self.target - self._design(fit.chosen) @ fit.coefficients) * self.units

    def _is_exact(self, fit: _Fit) -> bool:
        return bool(np.mean(self._misses(fit) <= _EQUAL * self.constant.error) > EXACT)


def _candidates(values: Array, others: list[int], paired: list[int]) -> tuple[list[Term], Array]:
    terms: list[Term] = [
        *others,
        *(Pair(*sorted(pair), "product") for pair in combinations(paired[:_MULTIPLIED], 2)),  # type: ignore[call-arg, arg-type]
        *(Pair(*pair, "ratio") for pair in permutations(paired[:_DIVIDED], 2)),
    ]
    candidates = np.reshape([_values(term, values) for term in terms], (len(terms), len(values)))
    is_known = np.abs(candidates) < 1e100
    kept = np.flatnonzero(is_known.mean(axis=1) > 1 - _MOST_BLANK)
    return [terms[k] for k in kept], np.where(is_known, candidates, 0)[kept]


def _values(term: Term, values: Array) -> Array:
    return values_of(term, values) if isinstance(term, Pair) else values[:, term]


def _gains(design: Array, candidates: Array, target: Array, weights: Array) -> Array:
    """How much each candidate would lower the weighted sum of squares."""
    basis = np.linalg.qr(design * weights[:, np.newaxis])[0]
    target, candidates = target * weights, candidates * weights
    whole = np.einsum("ij,ij->i", candidates, candidates)
    new = whole - np.square(candidates @ basis).sum(axis=1)
    shared = np.square(candidates @ (target - basis @ (target @ basis)))
    return np.divide(shared, new, np.zeros(len(new)), where=new > 1e-9 * whole)
