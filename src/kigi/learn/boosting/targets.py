"""Some rows' targets, and the sums over them that losses need, wherever those rows are kept."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from kigi.arrays import Array
from kigi.learn.distributed.caching import unlocked_cached_property
from kigi.learn.distributed.communicator import LOCAL, SAMPLE_ROWS, Communicator

Result = TypeVar("Result")
_FEW_ROWS = 10_000


class LossTargets:
    """`values` and `weights` are this process's share of `rows`. All else covers all workers'.

    So are `groups`, and `offsets`, which are given as rows × outputs and kept as outputs × rows.
    """

    def __init__(
        self, target: Array, weights: Array | None = None, comm: Communicator = LOCAL,
        rows: Array | slice = slice(None), offsets: Array | None = None,
        groups: Array | None = None,
    ) -> None:  # fmt: skip
        self.values, self.weights = target[rows], None if weights is None else weights[rows]
        self.rows, self._comm, self._whole = rows, comm, (target, weights)
        self.offsets = None if offsets is None else offsets[rows].T
        self._whole_offsets, self._whole_groups = offsets, groups
        self._samples: dict[int, Array | slice] = {}
        self.count = comm.count(len(self.values))

    @cached_property
    def mask(self) -> Array:
        mask = np.zeros(len(self._whole[0]), bool)
        mask[self.rows] = True
        return mask

    @property
    def groups(self) -> Array | None:
        return None if self._whole_groups is None else self._whole_groups[self.rows]

    def with_offsets(self, raw: Array) -> Array:
        return raw if self.offsets is None else raw + self.offsets

    def absorbed(self, absorb: Callable[..., tuple[Array, Array | None]]) -> "LossTargets":
        assert self._whole_offsets is not None
        return LossTargets(*absorb(*self._whole, self._whole_offsets[:, 0]), self._comm, self.rows)

    @unlocked_cached_property
    def by_target(self) -> "list[LossTargets]":
        """Of rows × targets, each column's."""
        targets, weights = self._whole
        return [LossTargets(own, weights, self._comm, self.rows) for own in targets.T]

    def mean_weight(self) -> float:
        return 1.0 if self.weights is None else self._comm.mean(self.weights)

    def heaviest(self) -> float | None:
        return None if self.weights is None else self._comm.max(self.weights)

    def mean(self, of: Array | None = None, is_weighted: bool = True) -> float:
        """The mean target, or the mean of some other number for each row."""
        weights = self.weights if is_weighted else None
        return self._comm.mean(self.values if of is None else of, weights)

    def means(self, of: Array) -> list[float]:
        return self._comm.means(of, self.weights)

    def range(self) -> tuple[float, float]:
        return self._comm.min(self.values), self._comm.max(self.values)

    def class_totals(self, n_classes: int, is_weighted: bool = True) -> Array:
        weights = self.weights if is_weighted else None
        return self._comm.class_totals(self.values, weights, n_classes)

    def on_sample(
        self, function: Callable[..., Result], *more: Array, most: int = SAMPLE_ROWS
    ) -> Result:
        """`function` of a bounded sample's targets, weights, and values in `more` whole columns."""
        return self._comm.on_rows(function, self._sample(most), *self._whole, *more)

    def mean_sizes(self, values_of: Callable[[Array | slice], Array]) -> list[float]:
        """About each output's mean of |weight × value|, from the values of a few rows."""
        rows, weights = self._sample(_FEW_ROWS), self._whole[1]
        sizes = np.abs(values_of(rows)) * (1.0 if weights is None else weights[rows])
        # NumPy's last bits vary with the processor.
        return [float(f"{mean:.3g}") for mean in self._comm.means(sizes)]

    def _sample(self, most: int) -> Array | slice:
        if most not in self._samples:
            drawn = self.mask & self._comm.sample_mask(len(self.mask), most / self.count)
            self._samples[most] = slice(None) if drawn.all() else np.flatnonzero(drawn)
        return self._samples[most]
