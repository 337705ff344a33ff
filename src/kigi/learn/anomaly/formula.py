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

_ROWS, _MOST_TERMS, _REWEIGHTINGS = 1_000, 12, 4
_MULTIPLIED, _DIVIDED = 10, 6  # So many of the most related columns are tried in pairs.
_PAIR_PENALTY = 1.25  # There are so many pairs that one will often do a little better by chance.
_TERM_GAIN, _FORMULA_GAIN = 0.97, 0.5  # The share of the error that each may leave, at most.
_MOST_BLANK = 0.05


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
    if not terms:
        return None
    target, is_pair = values[:, column], np.array([isinstance(term, Pair) for term in terms])
    sizes = np.abs(target)
    units = 1 / (sizes + knee + np.quantile(sizes, 0.25)) if knee else np.ones(len(target))
    ends = np.sort(candidates)[:, [len(target) // 100, -1 - len(target) // 100]]
    clipped = candidates.clip(ends[:, :1], ends[:, 1:])
    least = 1e-12 * np.mean(sizes * units)

    def weighed(chosen: list[int], coefficients: Array, misses: Array) -> _Fit:
        misses = np.abs(misses) * units
        error = float(np.partition(misses, k := 3 * len(misses) // 4)[k] + least)
        return _Fit(error, chosen, coefficients, units / np.hypot(1, misses / (2 * error)))

    def design(chosen: list[int]) -> Array:
        return np.vstack([np.ones(len(target)), candidates[chosen]]).T

    def extended(fit: _Fit, term: int) -> _Fit:
        chosen = [*fit.chosen, term]
        columns, weights = design(chosen), fit.row_weights * (clipped[term] == candidates[term])
        for _ in range(_REWEIGHTINGS):
            coefficients = _solved(columns * weights[:, np.newaxis], target * weights)
            fit = weighed(chosen, coefficients, target - columns @ coefficients)
            weights = fit.row_weights
        return fit

    fit = constant = weighed([], np.empty(0), target - np.median(target))
    while len(fit.chosen) < _MOST_TERMS and fit.error > 1e-9 * constant.error:
        gains = _gains(design(fit.chosen), clipped, target, fit.row_weights)
        gains[fit.chosen] = 0
        best = int(np.argmax(gains * ~is_pair)), int(np.argmax(gains))
        trials = [
            ((trial := extended(fit, term)).error * (_PAIR_PENALTY if is_pair[term] else 1), trial)
            for term in dict.fromkeys(best)
            if gains[term] > 0
        ]
        error, trial = min(trials, key=lambda pair: pair[0], default=(np.inf, fit))
        if not error < _TERM_GAIN * fit.error:
            break
        fit = trial
    if not fit.chosen or fit.error > _FORMULA_GAIN * constant.error:
        return None
    intercept, *weights = fit.coefficients.tolist()
    # A term that was taken early may have nothing left to add.
    kept = np.flatnonzero(
        np.abs(weights) * (np.abs(clipped[fit.chosen]) * units).mean(1) > 1e4 * least
    )
    return Formula(
        intercept, tuple(terms[fit.chosen[k]] for k in kept), tuple(weights[k] for k in kept)
    )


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


def _solved(columns: Array, target: Array) -> Array:
    sizes = np.linalg.norm(columns, axis=0) + 1e-300
    return np.linalg.lstsq(columns / sizes, target)[0] / sizes


def _gains(design: Array, candidates: Array, target: Array, weights: Array) -> Array:
    """How much each candidate would lower the weighted sum of squares."""
    basis = np.linalg.qr(design * weights[:, np.newaxis])[0]
    target, candidates = target * weights, candidates * weights
    whole = np.einsum("ij,ij->i", candidates, candidates)
    new = whole - np.square(candidates @ basis).sum(axis=1)
    shared = np.square(candidates @ (target - basis @ (target @ basis)))
    return np.divide(shared, new, np.zeros(len(new)), where=new > 1e-9 * whole)
