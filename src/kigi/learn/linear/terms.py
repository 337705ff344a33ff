"""What a linear start is made of: stretches of the numeric columns, each with one slope."""

import math
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

import numpy as np

from kigi.arrays import Array
from kigi.learn.boosting.losses import Loss, SquaredError
from kigi.learn.linear.ridge import Ridge, scores
from kigi.learn.linear.scale import LARGEST
from kigi.learn.training import TrainingSet
from kigi.model.model import LinearTerm
from kigi.table.table import Table

_MOST_COLUMNS = 200  # More would take longer to fit than the trees do.
_MOST_BENT = 80  # Columns × outputs. A fit's time grows with the square of its terms.
_LEVELS = (0.0, 0.02, 0.25, 0.5, 0.75, 0.98, 1.0)  # The ends, the middle 96% and the quartiles.
_FAR, _OUTLYING = 0.5, 10.0  # Distances past the middle 96% of a column, in widths of that middle.
_TAIL_ROWS = 3  # Fewer far values cannot show a slope of their own.
_REACH = 1e6  # How many times its range a column is followed when extrapolating.
_STEEP, _BENT = 8.0, 3.5  # Standard errors: going on past the rows takes strong proof.
# A line that is proven straight goes on for up to `_FURTHEST` times its last value's distance from
# the median. A normal tail gets next to nothing, and a lognormal one about four times.
_NORMAL_TAIL, _TAIL_GROWTH, _FURTHEST = 0.3, 5.0, 8.0

Measured = tuple[float, ...]  # A stretch's column, low, high, centre and spread.


@dataclass(frozen=True, eq=False)
class Terms:
    term: LinearTerm  # Its coefficients are still to be fitted.
    spread: Array
    n_lines: int  # These come first. The others bend them.
    term_of: Array  # For each stretch, ascending. Those of one term share a coefficient.

    def __len__(self) -> int:
        return int(self.term_of.max(initial=-1)) + 1

    @property
    def first_stretches(self) -> Array:
        return self.term_of.searchsorted(np.arange(len(self)))

    def design(self, table: Table) -> Array:
        """A row of ones, and then each term in units of its spread."""
        term = self.term
        design = np.ones((len(term.features) + 1, table.n_rows))
        design[1:] = _cells(table, term.features)
        part = design[1:].T
        np.clip(part, term.low, term.high, part)
        part -= term.center
        part /= self.spread
        design[np.isnan(design)] = 0
        if len(self) == len(self.term_of):
            return design
        bounds = [0, *(self.first_stretches + 1), len(design)]
        return np.array([design[start:stop].sum(axis=0) for start, stop in pairwise(bounds)])


def choose_terms(data: TrainingSet, columns: Array, loss: Loss, mode: bool | str) -> Terms:
    columns, extrapolates = _numeric_columns(data, columns, mode), mode is True
    may_bend = not extrapolates and len(columns) * loss.n_outputs <= _MOST_BENT
    lines, bends, whole = [], [], []
    for column, values in zip(columns, _cells(data.table, columns), strict=True):
        known = np.abs(values) < LARGEST
        if known.any():
            ordered, own = _in_order(values, data.weights, known)
            is_open = extrapolates and np.isnan(values[~known]).all()
            if mode == "auto" and len(columns) == 1 and len(np.unique(ordered)) <= 2:
                break  # One split says all, and a line would answer unseen values otherwise.
            straight, bent = _stretches(ordered, own, is_open)
            lines += _measured(column, straight, ordered, own)
            whole += _measured(column, [_whole_stretch(ordered, straight)], ordered, own)
            bends += _measured(column, bent * may_bend, ordered, own)
    if loss.link == "identity" and not extrapolates and not set(whole) <= set(lines):
        sides = (_terms(own, [], 1) for own in (whole, lines + bends))
        proven = _straight_columns(data, *sides)
        lines = [own for own in lines if own[0] not in proven]
        lines = sorted(lines + [own for own in whole if own[0] in proven], key=itemgetter(0))
    return _terms(lines, bends, loss.n_outputs)


def _in_order(values: Array, weights: Array | None, known: Array) -> tuple[Array, Array]:
    if weights is None:
        return np.sort(values[known]), np.ones(known.sum())
    order = np.flatnonzero(known)[np.argsort(values[known], kind="stable")]
    return values[order], weights[order]


def _terms(lines: list[Measured], bends: list[Measured], n_outputs: int) -> Terms:
    features, low, high, center, spread = np.reshape(lines + bends, (-1, 5)).T.copy()
    term = LinearTerm(features.astype(np.int64), low, high, center, np.zeros((len(low), n_outputs)))
    return Terms(term, spread, len(lines), np.arange(len(low)))


def _straight_columns(data: TrainingSet, whole: Terms, pieces: Terms) -> set[int]:
    """Those on which the target plainly has a slope, and the same one in every piece.

    An outlier that the target does not follow flattens its column's line, and so fails this.
    """
    design, columns = whole.design(data.table), whole.term.features
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    shares, loss = weights / weights.sum(), SquaredError()
    ridge = Ridge(design, data.target, weights, loss, np.zeros((1, 1)))
    slopes = ridge.fit(np.append(0, np.full(len(columns), 1e-9)))
    errors = shares * (data.target - scores(slopes, design)[0])
    # The part of the mean squared error that a column of noise would account for.
    chance = np.square(errors).sum() * data.n_rows / max(1, data.n_rows - len(design))
    owners, piece = pieces.term.features, pieces.design(data.table)[1:]
    own = design[1:][columns.searchsorted(owners)]

    def product(first: Array, second: Array) -> Array:
        return np.einsum("tr,tr,r->t", first, second, shares)

    piece -= own * (product(piece, own) / product(own, own))[:, np.newaxis]
    leftover = np.square(np.einsum("tr,r->t", piece, errors))
    is_bent = leftover > _BENT**2 * chance * (product(piece, piece) + 1e-9)
    explained = np.square(slopes[0, 1:]) * product(design[1:], design[1:])
    is_straight = (explained > _STEEP**2 * chance) & ~np.isin(columns, owners[is_bent])
    return set(columns[is_straight].tolist())


def _cells(table: Table, columns: Array) -> Array:
    """Columns × rows."""
    if table.is_sparse:
        return table.values[:, columns].toarray().T.astype(np.float64)
    return table.values.T[columns].astype(np.float64, copy=False)


def _numeric_columns(data: TrainingSet, columns: Array, mode: bool | str) -> Array:
    """Of too many, those that go best with the target, or with its commonest class.

    That choice sees the held-out rows and would fool them, so it is made only when asked for.
    """
    columns = columns[data.table.schema.unseen_codes[columns] < 0]
    if len(columns) <= _MOST_COLUMNS:
        return columns
    if mode == "auto":
        return columns[:0]
    values, target = data.table.values.astype(np.float64), data.target
    if data.classes is not None:
        target = target == np.bincount(target).argmax()
    cells = values.data if data.table.is_sparse else values
    cells[~(np.abs(cells) < LARGEST)] = 0
    mean, together = values.mean(axis=0), (values.T * (target - target.mean())).sum(axis=1)
    variance = ((values * values).mean(axis=0) - mean**2).clip(1e-300)
    strength = (np.abs(together) / np.sqrt(variance))[columns]
    return np.sort(columns[np.argsort(-strength, kind="stable")[:_MOST_COLUMNS]])


def _stretches(
    ordered: Array, weights: Array, is_open: bool
) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """A column's straight stretches, and the quarters in which its line may bend.

    Far values get a slope of their own, so that they cannot tilt the rest, and outliers get none.
    """
    running = np.cumsum(weights)
    at = np.searchsorted(running, np.multiply(_LEVELS, running[-1] * (1 - 1e-12)))
    least, lower, *quartiles, upper, most = ordered[at].tolist()
    if is_open:
        return [(least - _REACH * (most - least), most + _REACH * (most - least))], []
    width = (upper - lower) or (most - least)
    (low, below), (high, above) = (
        _end(-ordered[::-1], -lower, width),
        _end(ordered, upper, width),
    )
    knots = sorted({-low, *quartiles, high})
    straight = [(-low, high), (-below, -low), (high, above)]
    return straight, list(pairwise(knots)) if len(knots) > 2 else []


def _end(ordered: Array, upper: float, width: float) -> tuple[float, float]:
    """Where the main stretch ends above, and where the far values' stretch does."""
    near, sane = ordered.searchsorted([upper + _FAR * width, upper + _OUTLYING * width], "right")
    has_tail = sane - near >= _TAIL_ROWS
    last = float(ordered[(sane if has_tail else near) - 1])
    # New rows will pass the last one seen by a little: the more, the longer the column's tail.
    end = last + min(last - upper, max(width / 4, (last - upper) / 2))
    return float(ordered[near - 1]) if has_tail else end, end


def _whole_stretch(ordered: Array, stretches: list[tuple[float, float]]) -> tuple[float, float]:
    """One stretch over all of a column, and as far beyond as more rows are likely to reach."""
    low, high = stretches[0]
    return -_reach(-ordered[::-1], -low), _reach(ordered, high)


def _reach(ordered: Array, end: float) -> float:
    """Hill's estimate, from the top tenth of the values, tells how heavy the tail is."""
    middle, last = float(ordered[len(ordered) // 2]), float(ordered[-1])
    tail = ordered[len(ordered) * 9 // 10 :] - middle
    if tail[0] <= 0:
        return max(last, end)
    heaviness = float(np.log(tail).mean() - np.log(tail[0])) - _NORMAL_TAIL
    times = math.exp(min(_TAIL_GROWTH * heaviness, math.log(_FURTHEST)))
    return max(middle + times * (last - middle), last, end)


def _measured(
    column: int, stretches: list[tuple[float, float]], values: Array, weights: Array
) -> list[Measured]:
    """Each stretch in which the values vary."""
    terms: list[Measured] = []
    shares = weights / weights.sum()
    for low, high in stretches:
        clipped = values.clip(low, high)
        if clipped[0] < clipped[-1]:
            center = (clipped * shares).sum()
            spread = np.sqrt((np.square(clipped - center) * shares).sum())
            # A rare value would otherwise count as many spreads, and so escape the penalty.
            spread = max(spread, (clipped[-1] - clipped[0]) / 8)
            terms += [(column, low, high, center, spread)] * bool(spread > 1 / LARGEST)
    return terms
