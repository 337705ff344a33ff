"""The learned effects, and how they are taken out of a history and put into a forecast."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kigi.arrays import Array
from kigi.forecast.effects.dates import Dated, Dates
from kigi.forecast.effects.inputs import Inputs
from kigi.forecast.series.histories import Histories
from kigi.forecast.trees import tree_scores
from kigi.kernels.runtime.threads import blocks
from kigi.model.model import Model

LEAST_EFFECT = -1.6  # A day with under a fifth of the usual sales says nothing about the level.
MOST_EFFECT = 20.0
_ROWS_AT_ONCE = 1 << 19


@dataclass(frozen=True, eq=False)
class Effects:
    """A value is multiplied by exp(effect), or else gains effect × its series' unit.

    Arrays by series have a last row more, for any series that the fit did not see.
    """

    dates: Dates
    inputs: Inputs
    is_relative: bool
    units: Array
    coefficients: Array  # Series × terms: those of the inputs, and then those of the date.
    labels: Mapping[str, float]  # What each holiday, and each day near it, adds.
    trees: Model | None = None
    profiles: tuple[Array, ...] = ()  # Each is series × the points of a season.
    yearly: Array | None = None  # Likewise, for a season too long for a window to learn.

    def rows_of(self, series: Array) -> Array:
        return np.minimum(series, len(self.units) - 1)

    def at(
        self, series: Array, positions: Array, scaled: Array, with_holidays: bool = True
    ) -> tuple[Array, Array]:
        """The effect on each step, and the part of it that is the series' own."""
        rows, timeline = self.rows_of(series), self.dates.timeline
        own = np.zeros(len(rows))
        if self.coefficients.any() or self.labels or self.trees:
            dated = self.dates.at(positions)
            if not with_holidays:
                dated.terms[:, : self.dates.n_holiday_terms] = 0
                dated = dated._replace(labels=[""] * len(dated.labels))
            own += self.of_lines(rows, scaled, dated) + self.of_labels(dated.labels)[dated.rows]
            for start, stop in blocks(len(rows), _ROWS_AT_ONCE) if self.trees else ():
                features = tree_features(scaled[start:stop], dated, dated.rows[start:stop])
                own[start:stop] += tree_scores(self.trees, features)
        if self.yearly is not None:
            own += self.yearly[rows, timeline.phases(positions, self.yearly.shape[1])]
        shared = sum(p[rows, timeline.phases(positions, p.shape[1])] for p in self.profiles)
        total = own + shared
        return np.clip(total, -MOST_EFFECT, MOST_EFFECT) if self.is_relative else total, own

    def of_lines(self, rows: Array, scaled: Array, dated: Dated) -> Array:
        terms, total = self.inputs.terms(scaled), np.zeros(len(rows))
        for i, coefficients in enumerate(self.coefficients.T):
            if coefficients.any():
                term = terms[i] if i < len(terms) else dated.terms[:, i - len(terms)][dated.rows]
                total += coefficients[rows] * term
        return total

    def of_labels(self, labels: list[str]) -> Array:
        """A holiday's own effect, and its effect on a weekday or at the weekend."""
        get = self.labels.get
        return np.array([get(label.rpartition("|")[0], 0.0) + get(label, 0.0) for label in labels])

    def adjusted(self, histories: Histories, series: Array) -> tuple[Array, Array, Array]:
        """Some series' values as they would have been without the effects, those effects, and the
        inputs that they came from."""
        scaled = self.inputs.of_history(histories, self.inputs.centres_of(histories, series))
        owners, values = series[histories.owners], histories.values
        effects, own = self.at(owners, histories.positions, scaled)
        if self.is_relative:
            return np.where(own < LEAST_EFFECT, np.nan, values / np.exp(effects)), effects, scaled
        return values - effects * self.units[self.rows_of(owners)], effects, scaled

    def applied(self, values: Array, series: Array, effects: Array) -> Array:
        """`values` and `effects` have a row for each of `series`."""
        if self.is_relative:
            return values * np.exp(effects)
        return values + effects * self.units[self.rows_of(series), None]


def tree_features(scaled: Array, dated: Dated, index: Array) -> Array:
    return np.hstack([scaled, np.hstack([dated.terms, dated.parts])[index]])
