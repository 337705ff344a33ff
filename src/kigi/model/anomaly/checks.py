"""What one column is expected to hold, given the rest of its row, and the surprise if it does not.

A surprise is the logarithm of how much less likely a value is in its row than in its column. So a
value that is rare everywhere, such as one name among many, is no surprise.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.model.model import Model

DEGREES_OF_FREEDOM = 4  # Of Student's t, where nothing says how heavy the tails are.
RARITY_DISCOUNT = 0.7  # Of the surprise that a number would be with no context.
LABEL_WEIGHT = 1.5
LEAST_RATIO = 1e-5  # Trees cannot know that a label is less likely than this, against its share.
MISMATCH = 15.0  # The surprise of a label that another column rules out.
MOST_SPREADS = 1e9
USUAL_LABELS, USUAL_CHANCE = 3, 0.2  # At most so many, each this likely against the likeliest.
USUAL_SPREADS = 2.0  # Nine rows in ten lie within so many spreads of what is expected.


class Bound(NamedTuple):
    """A check says nothing of a row whose value here is blank or outside what training showed."""

    column: int
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Check:
    column: int
    given: tuple[int, ...]  # The columns that say most about it, the most telling first.
    bounds: tuple[Bound, ...]
    model: Model

    kind: ClassVar[str]  # Its name in a model file and in an export.

    def applies(self, values: Array) -> Array:
        applies = ~np.isnan(values[:, self.column])
        for column, low, high in self.bounds:
            cells = values[:, column].astype(np.float64, copy=False)
            applies &= (low <= cells) & (cells <= high)
        return applies

    def surprise(self, cells: Array, raw: Array) -> Array:
        """For each row, from its value in this column and the model's outputs."""
        raise NotImplementedError

    def expected(self, raw: Array) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class NumberCheck(Check):
    """The model's outputs are a formula of other columns, the trees' correction to it, and the
    logarithm of the spread. All but the first are on the scale of `compressed`."""

    knee: float
    step: float  # The column is rounded to this, so a smaller error is none.
    median: float
    scale: float  # The spread about the median, with no context.
    reach: float  # Training had hardly any value farther than this from the median.
    tail_error: float  # If trees miss the far values, their usual error as a share of that.
    freedom: float  # Of the Student's t that errors follow: the less, the heavier its tails.

    kind = "number"

    def center(self, raw: Array) -> Array:
        return compressed(raw[:, 0], self.knee) + raw[:, 1]

    def surprise(self, cells: Array, raw: Array) -> Array:
        values = compressed(cells, self.knee)
        distance = np.minimum(np.abs(values - self.median), self.reach)
        spread = np.maximum(np.exp(raw[:, 2]), rounding_error(cells, self.step, self.knee))
        errors = (values - self.center(raw)) / np.maximum(spread, self.tail_error * distance)
        return student(errors, self.freedom) - RARITY_DISCOUNT * student(distance / self.scale)

    def expected(self, raw: Array, spreads: float = 0.0) -> Array:
        return expanded(self.center(raw) + spreads * np.exp(raw[:, 2]), self.knee)


@dataclass(frozen=True, eq=False)
class LabelCheck(Check):
    """The model's outputs are the logits of `labels`, and then of all rarer labels if any."""

    labels: tuple[float, ...]  # Encoded values, ascending. Two numbers may serve as labels too.
    shares: tuple[float, ...]  # Of the training rows, for each output.

    kind = "label"

    def chances(self, raw: Array) -> Array:
        odds = np.exp(raw - raw.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def surprise(self, cells: Array, raw: Array) -> Array:
        outputs = outputs_of(cells, self.labels)
        own = outputs.clip(max=len(self.shares) - 1)
        ratios = self.chances(raw)[np.arange(len(raw)), own] / np.take(self.shares, own)
        return np.where(outputs == own, -LABEL_WEIGHT * np.log(ratios + LEAST_RATIO), 0.0)

    def expected(self, raw: Array) -> Array:
        return np.take(self.labels, raw[:, : len(self.labels)].argmax(axis=1))

    def usual(self, raw: Array) -> list[float]:
        """The likeliest labels of one row."""
        chances = self.chances(raw)[0, : len(self.labels)]
        order = np.argsort(-chances, kind="stable")[:USUAL_LABELS]
        return [self.labels[k] for k in order if chances[k] >= USUAL_CHANCE * chances[order[0]]]


@dataclass(frozen=True, eq=False)
class LookupCheck(Check):
    """The model's one output is the code of the only label to expect, or -1 if there is none."""

    kind = "lookup"

    def surprise(self, cells: Array, raw: Array) -> Array:
        return MISMATCH * ((raw[:, 0] >= 0) & (raw[:, 0] != cells))

    def expected(self, raw: Array) -> Array:
        return raw[:, 0].clip(-1, len(self.model.schema.columns[self.column].labels) - 1)

    def usual(self, raw: Array) -> list[float]:
        return [code for code in self.expected(raw).tolist() if code >= 0]


def outputs_of(cells: Array, labels: tuple[float, ...]) -> Array:
    """Each cell's position among `labels`, or their number if it is not there."""
    places = np.searchsorted(labels, cells)
    return np.where(np.take(labels, places, mode="clip") == cells, places, len(labels))


def compressed(values: Array, knee: float) -> Array:
    """Logarithmic beyond `knee` on either side of 0. A knee of 0 leaves the values as they are."""
    return np.sign(values) * np.log1p(np.abs(values) / knee) if knee else values


def expanded(values: Array, knee: float) -> Array:
    return np.sign(values) * np.expm1(np.abs(values).clip(max=600)) * knee if knee else values


def rounding_error(cells: Array, step: float, knee: float) -> Array | float:
    return step / 2 / (np.abs(cells) + knee) if knee else step / 2


def student(errors: Array, freedom: float = DEGREES_OF_FREEDOM) -> Array:
    """The negative logarithm of the density of an error, less that of no error."""
    return (freedom + 1) / 2 * np.log1p(np.minimum(np.abs(errors), MOST_SPREADS) ** 2 / freedom)
