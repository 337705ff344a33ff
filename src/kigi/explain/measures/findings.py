"""What `kigi.inspection` finds in the rows, ready to be told."""

from typing import NamedTuple


class WeakSegment(NamedTuple):
    """Rows on which the model does worse than on the others."""

    conditions: str
    rows: int
    error: float  # The share of wrong classes, or the mean absolute error.
    overall: float  # The same of all the rows.
    bias: float | None  # The mean prediction less the mean truth: a quantity, or a probability.


class Shift(NamedTuple):
    """A column whose values are no longer like those that the model learned from."""

    column: str
    size: float  # Cohen's h of the share of cells that has changed most, from 0 to π.
    effect: float  # How far undoing it moves a prediction, on average.
    description: str
