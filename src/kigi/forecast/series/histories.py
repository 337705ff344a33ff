"""Evenly spaced series, end to end in one array."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.errors import InputError
from kigi.table.limits import MAX_HISTORY, MAX_SERIES_STEPS

_NEVER = 2**62


class Points(NamedTuple):
    """At most one value for each series and position, in that order."""

    series: Array
    positions: Array
    values: Array
    known: Array

    def take(self, rows: Array) -> "Points":
        is_all = rows.dtype == bool and rows.all()
        return self if is_all else Points(*(array[rows] for array in self))


@dataclass(frozen=True, eq=False)
class Histories:
    sizes: Array
    ends: Array  # The position of each series' last value.
    values: Array  # NaN for a gap.
    known: Array  # Values × inputs. A missing one is the last that was given.

    @classmethod
    def empty(cls, n_inputs: int) -> "Histories":
        return cls(
            np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros((0, n_inputs))
        )

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def bounds(self) -> Array:
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def owners(self) -> Array:
        """The series of each value."""
        return np.arange(len(self)).repeat(self.sizes)

    @cached_property
    def positions(self) -> Array:
        return np.arange(len(self.values)) + (self.ends + 1 - self.bounds[1:]).repeat(self.sizes)

    def sums(self, values: Array) -> Array:
        """For each series, of numbers that go with its values."""
        sums = np.zeros(len(self))
        sums[self.sizes > 0] = np.add.reduceat(
            values, self.bounds[:-1][self.sizes > 0], dtype=float
        )
        return sums

    def means(self, values: Array) -> Array:
        """Likewise, of those that are not NaN."""
        is_known = ~np.isnan(values)
        counts = self.sums(is_known)
        return self.sums(np.where(is_known, values, 0)) / np.where(counts, counts, np.nan)

    def cut(self, series: Array, ends: Array, most: int = MAX_HISTORY) -> "Histories":
        """Some series, each with its last `most` values up to a position."""
        dropped = np.clip(self.ends[series] - ends, 0, self.sizes[series])
        sizes = np.minimum(self.sizes[series] - dropped, most)
        sources = self.bounds[series + 1] - dropped - sizes
        runs = np.stack([sources, starts_of(sizes), sizes], axis=1).tolist()
        values, known = np.empty(sizes.sum()), np.empty((sizes.sum(), self.known.shape[1]))
        _copy(runs, self.values, values)
        _copy(runs, self.known, known)
        return Histories(sizes, self.ends[series] - dropped, values, known)

    def of(self, series: Array) -> "Histories":
        return self if len(series) == len(self) else self.cut(series, self.ends[series])

    def counts_before(self, later: "Histories") -> tuple[Array, Array]:
        """Of each series, the steps and the values that `later` no longer has."""
        firsts = (later.ends - later.sizes)[: len(self)]
        steps = np.clip(firsts - (self.ends - self.sizes), 0, self.sizes)
        rows = np.arange(steps.sum()) + (self.bounds[:-1] - starts_of(steps)).repeat(steps)
        owners = np.arange(len(self)).repeat(steps)[~np.isnan(self.values[rows])]
        return np.pad(steps, (0, len(later) - len(self))), np.bincount(owners, minlength=len(later))

    def extended(
        self, count: int, points: Points, zeros_until: int | None, most: int
    ) -> "Histories":
        """`count` series, with the points written over these. Other steps are unknown or zero.

        Old values beyond the `most` latest steps are dropped, but for one to carry inputs on from.
        """
        firsts, ends = np.full(count, _NEVER), np.full(count, -_NEVER)
        old = np.flatnonzero(self.sizes)
        old_firsts = self.ends[old] + 1 - self.sizes[old]
        firsts[old], ends[old] = old_firsts, self.ends[old]
        given = points.take(~np.isnan(points.values))
        np.minimum.at(firsts, given.series, given.positions)
        np.maximum.at(ends, given.series, given.positions)
        is_empty = firsts == _NEVER
        ends = np.where(is_empty, 0, ends if zeros_until is None else zeros_until)
        firsts = np.where(is_empty, 1, np.maximum(firsts, ends + 1 - MAX_HISTORY))
        firsts[old] = np.maximum(firsts[old], np.minimum(ends[old] + 1 - most, self.ends[old]))
        sizes = ends + 1 - firsts
        if (total := int(sizes.sum())) > MAX_SERIES_STEPS:
            raise InputError("forecast.too_many_steps", count=total, limit=MAX_SERIES_STEPS)
        values = np.full(total, np.nan if zeros_until is None else 0.0)
        known, offsets = np.full((total, self.known.shape[1]), np.nan), starts_of(sizes) - firsts
        lost = np.clip(firsts[old] - old_firsts, 0, self.sizes[old])
        places = self.bounds[old] + lost, offsets[old] + old_firsts + lost, self.sizes[old] - lost
        runs = np.stack(places, axis=1).tolist()
        _copy(runs, self.values, values)
        _copy(runs, self.known, known)
        points = given if zeros_until is None else points
        series, positions = points.series, points.positions
        points = points.take((positions >= firsts[series]) & (positions <= ends[series]))
        rows = offsets[points.series] + points.positions
        values[rows], known[rows] = points.values, points.known
        _carry_forward(known, starts_of(sizes)[sizes > 0])
        return Histories(sizes, ends, values, known)


def _copy(runs: Iterable[list[int]], source: Array, target: Array) -> None:
    for start, place, size in runs if target.size else ():
        target[place : place + size] = source[start : start + size]


def _carry_forward(known: Array, starts: Array) -> None:
    for column in known.T if np.isnan(known).any() else ():
        is_source = ~np.isnan(column)
        is_source[starts] = True
        column[:] = column[np.maximum.accumulate(np.arange(len(column)) * is_source)]
