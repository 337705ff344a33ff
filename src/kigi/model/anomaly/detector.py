"""A row's outlier score: the surprise of its cells, and how easily random cuts isolate it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array
from kigi.kernels.runtime.threads import blocks, run
from kigi.model.anomaly.checks import Check
from kigi.model.anomaly.series import BY_RULE, Events, Timeline
from kigi.model.model import Model
from kigi.model.serving.predict import raw_scores
from kigi.table.schema import Schema
from kigi.table.table import Table

ORDINARY_SURPRISE = 3.25  # Every row has many small surprises, which must not add up.
LEAST_CUTOFF = 9.0
# Isolation is 0 for the median row and 1 at the forest's own cut-off. Up to there it only orders
# the ordinary rows, for real tables are full of rows that are extreme and yet right.
SLOPE, BEND, RISE = 2.5, 1.0, 6.0
_ROWS_AT_ONCE = 1 << 13


class Usual(NamedTuple):
    """What a column holds, whatever the rest of the row."""

    values: tuple[float, ...]  # The ends of the middle 90% of a quantity, or the commonest labels.
    typical: float  # The median, or the commonest label. NaN if the column is never to be blamed.
    rare: tuple[float, ...] = ()  # The labels that are far rarer than the others.
    is_seldom_blank: bool = True
    step: float = 0.0  # What numbers are rounded to.


@dataclass(frozen=True, eq=False)
class Detector:
    """Immutable, and free of training rows. An anomaly's outlier score is over `cutoff`."""

    forest: Model  # An isolation forest. Every model here has the same schema.
    median_length: float  # Of the training rows' paths in it.
    checks: tuple[Check, ...]
    usual: tuple[Usual, ...]  # For each column of the schema.
    cutoff: float = LEAST_CUTOFF
    timeline: Timeline | None = None
    event_unit: float = 0.0  # What the least gap or stuck value adds: enough to be flagged.

    # Commands ask these, as of a `Model`.
    task, n_outputs, error_quantiles, output_names = "anomaly", 1, None, ()

    @property
    def schema(self) -> Schema:
        return self.forest.schema

    @property
    def length_unit(self) -> float:
        assert self.forest.cutoff is not None
        return self.median_length - self.forest.cutoff

    def outlier_score(self, table: Table, threads: int = 1) -> Array:
        """Of each row by itself, without what its neighbours in time say."""

        def of_block(span: tuple[int, int]) -> Array:
            part = table.take(slice(*span))
            if not part.is_sparse:
                part = Table(part.schema, np.asfortranarray(part.values))
            total = self.isolation(part)
            for check in self.checks:
                total += excess(surprises(check, part, raw_scores(check.model, part)))
            return total

        parts = run(of_block, blocks(table.n_rows, _ROWS_AT_ONCE), threads)
        return np.concatenate([np.empty(0), *parts])

    def isolation(self, table: Table, threads: int = 1) -> Array:
        lengths = raw_scores(self.forest, table, threads)[:, 0]
        isolation = (self.median_length - lengths) / self.length_unit
        return SLOPE * isolation + RISE * np.maximum(isolation - BEND, 0)


def surprises(check: Check, table: Table, raw: Array) -> Array:
    """0 where the check does not apply."""
    with np.errstate(all="ignore"):
        found = check.surprise(table.values[:, check.column].astype(np.float64), raw)
        return np.where(check.applies(table.values) & (found > 0), found, 0.0)


def excess(surprise: Array) -> Array:
    return np.maximum(surprise - ORDINARY_SURPRISE, 0)


def scored(detector: Detector, table: Table, threads: int = 1) -> tuple[Array, list[Events]]:
    """Each row's outlier score, and the events in time that add their `size` to it."""
    total, events = detector.outlier_score(table, threads), []
    for own in detector.timeline.events(table) if detector.timeline else ():
        size = own.size * detector.event_unit if own.kind in BY_RULE else excess(own.size)
        at = size > 0
        events.append(own._replace(rows=own.rows[at], size=size[at], figures=own.figures[at]))
        total[own.rows[at]] += size[at]
    return total, events
