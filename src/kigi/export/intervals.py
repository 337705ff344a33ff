"""Prediction intervals in an export. The logarithm of a row's spread is a second raw score."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kigi.errors import InputError
from kigi.export.program import Program, lower
from kigi.export.sql.query import Query
from kigi.model.forest import Forest
from kigi.model.serving.intervals import error_bounds, lowest_bound

DEFAULT_COVERAGE = 0.9


@dataclass(frozen=True)
class Bounds:
    """A bound is the prediction, plus the spread times an error read off these broken lines."""

    coverage: float
    points: list[float]  # Ascending predictions.
    below: list[float]
    above: list[float]
    never_negative: bool
    has_spread: bool

    @property
    def percent(self) -> str:
        return f"{100 * self.coverage:.10g}%"


def with_bounds(program: Program, interval: float | str | None) -> tuple[Program, Bounds | None]:
    """`interval` is a coverage; None or 0 for no intervals; or "auto", if the model has any."""
    model = program.model
    if interval == "auto":
        interval = None if model.error_quantiles is None else DEFAULT_COVERAGE
    if not interval:
        return program, None
    if isinstance(interval, str):
        raise InputError("boost.coverage", value=interval)
    points, below, above = (own.tolist() for own in error_bounds(model, interval))
    is_floored = math.isfinite(lowest_bound(model))
    bounds = Bounds(float(interval), points, below, above, is_floored, bool(model.spread))
    if not model.spread:
        return program, bounds
    trees = Forest.joined([model.trees, replace(model.spread, output=model.spread.output + 1)])
    return lower(replace(model, base=np.append(model.base, 0), trees=trees)), bounds


def sql_bounds(
    bounds: Bounds, query: Query, prediction: str, spread: str | None
) -> list[tuple[str, str]]:
    """The name and the expression of each column of the result."""
    number, greatest = query.dialect.syntax.number, query.dialect.greatest
    value, scale, zero = query.name("value"), query.name("spread"), number(0.0)
    query.add_step({value: prediction, scale: spread or number(1.0)})

    def bound(errors: list[float], sign: int) -> str:
        points, sizes = bounds.points, [sign * error for error in errors]
        cases = [f"WHEN {value} < {number(points[0])} THEN {number(sizes[0])}"]
        for start, end, first, last in zip(points, points[1:], sizes, sizes[1:], strict=False):
            if start < end:
                rise = f"({value} - {number(start)}) * {number((last - first) / (end - start))}"
                cases.append(f"WHEN {value} < {number(end)} THEN {number(first)} + {rise}")
        size = "\n    ".join(["CASE", *cases, f"ELSE {number(sizes[-1])} END"])
        text = f"{value} {'+' if sign > 0 else '-'} {scale} * {greatest}({size}, {zero})"
        return f"{greatest}({text}, {zero})" if bounds.never_negative else text

    lowest, highest = bound(bounds.below, -1), bound(bounds.above, 1)
    return [("prediction", value), ("lower", lowest), ("upper", highest)]
