"""Which cells of an odd row are most likely wrong.

One wrong cell makes its neighbours surprising too. So each suspect cell in turn is given the value
that was expected of it, and the blame goes to the one whose repair helps the whole row most.
"""

from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.features.encode import values_of
from kigi.model.anomaly.checks import Check, NumberCheck
from kigi.model.anomaly.detector import ORDINARY_SURPRISE, Detector, Usual, surprises
from kigi.model.serving.predict import raw_scores
from kigi.table.table import Table

SUSPECTS = 4  # Cells that are tried, of those odd in context, and again of those odd in a column.
LEAST_SURPRISE, LEAST_GAIN = 1.75, 1e-6
# Between repairs that help alike, the more surprising cell is blamed, and a number before a label.
OWN_WEIGHT, LABEL_DISCOUNT = 0.2, 0.7
ALONE_DISCOUNT = 0.8  # And a reason with a context before one without.
OWN_GAIN = 0.5
_EARLIER_DISCOUNT = 0.94
FAR_DISCOUNT = 0.2  # A repair to a value that the column hardly ever holds is seldom the right one.
MOST_REASONS, WORTH_TELLING = 3, 0.4  # Of the first reason's weight.


class Blame(NamedTuple):
    column: int
    effect: float  # On the score: how much lower it is than with the expected value.
    weight: float
    check: Check | None  # None if the value is odd whatever the rest of the row.
    raw: Array | None = None  # The outputs of the check's model, as one row.


def blames(detector: Detector, table: Table, threads: int = 1) -> list[list[Blame]]:
    """For each row of a dense table, the weightiest first."""
    checks, n_rows = detector.checks, table.n_rows
    raws = [raw_scores(check.model, table, threads) for check in checks]
    in_context = np.zeros((n_rows, len(checks)))
    for k, check in enumerate(checks):
        in_context[:, k] = surprises(check, table, raws[k])
    alone = np.column_stack([
        rarity(usual, table.values[:, index], table.schema.unseen_codes[index])
        for index, usual in enumerate(detector.usual)
    ])  # fmt: skip
    trials: list[tuple[int, Blame]] = []
    repairs: list[float] = []
    for row, k in _largest(in_context * [*map(place_discount, checks)], LEAST_SURPRISE):
        raw = raws[k][row : row + 1]
        expected, step = checks[k].expected(raw)[0], detector.usual[checks[k].column].step
        is_rounded = isinstance(checks[k], NumberCheck) and step > 0
        repair = np.floor(expected / step + 0.5) * step if is_rounded else expected
        if abs(repair - table.values[row, checks[k].column]) > step / 2 * is_rounded:
            trials.append((row, Blame(checks[k].column, 0.0, in_context[row, k], checks[k], raw)))
            repairs.append(repair)
    for row, column in _largest(alone, 0.0):
        trials.append((row, Blame(column, 0.0, 0.0, None)))
        repairs.append(detector.usual[column].typical)
    rows, columns = [row for row, _ in trials], [blame.column for _, blame in trials]
    repaired = _repaired(table.take(np.array(rows, np.intp)), columns, repairs)
    gains = detector.outlier_score(table, threads)[rows] - detector.outlier_score(repaired, threads)
    found: list[list[Blame]] = [[] for _ in range(n_rows)]
    for (row, blame), gain in zip(trials, gains.tolist(), strict=True):
        # A repair may break a formula that was worked out from the wrong value.
        gain = max(gain, OWN_GAIN * (blame.weight - ORDINARY_SURPRISE))
        weight = _discount(blame) * (gain + OWN_WEIGHT * blame.weight)
        if gain > LEAST_GAIN:
            found[row].append(blame._replace(effect=-gain, weight=weight))
    return [sorted(own, key=lambda blame: -blame.weight) for own in found]


def _discount(blame: Blame) -> float:
    if not isinstance(check := blame.check, NumberCheck):
        return ALONE_DISCOUNT if check is None else LABEL_DISCOUNT
    assert blame.raw is not None
    is_far = abs(check.center(blame.raw)[0] - check.median) > check.reach
    return FAR_DISCOUNT if is_far else place_discount(check)


def place_discount(check: Check) -> float:
    """Of the columns of one formula, the last is most often the one that was worked out."""
    return _EARLIER_DISCOUNT if any(other > check.column for other in check.given) else 1.0


def rarity(usual: Usual, cells: Array, unseen_code: int) -> Array:
    """Above 0 for a value that is unusual in its column. A number gets more the farther it is."""
    if np.isnan(usual.typical):
        return np.zeros(len(cells))
    if unseen_code >= 0:
        found = np.isin(cells, [*usual.rare, unseen_code]).astype(np.float64)
    else:
        low, high = usual.values
        with np.errstate(all="ignore"):
            found = np.fmax(low - cells, cells - high) / ((high - low) or abs(high) or 1.0)
    return np.where(np.isnan(cells), float(usual.is_seldom_blank), np.nan_to_num(found))


def _largest(amounts: Array, least: float) -> list[tuple[int, int]]:
    """The rows and columns of each row's few largest amounts."""
    columns = np.argsort(-amounts, kind="stable")[:, :SUSPECTS]
    rows, places = np.nonzero(np.take_along_axis(amounts, columns, 1) > least)
    return list(zip(rows.tolist(), columns[rows, places].tolist(), strict=True))


def _repaired(table: Table, columns: list[int], repairs: list[float]) -> Table:
    schema, values = table.schema, table.values.astype(np.float64)
    places = np.arange(len(values)), np.array(columns, np.intp)
    values[places] = repairs
    for index, feature in enumerate(schema.features, len(schema.inputs)):
        values[:, index] = values_of(feature, values)
    values[places] = repairs  # The days between two dates are repaired with the dates as they are.
    return Table(schema, values)
