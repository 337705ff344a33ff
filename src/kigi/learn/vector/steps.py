"""What a tree grows on, and what its leaves then hold, for several quantiles or targets."""

from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.packing import finest_bits
from kigi.kernels.vector import sums
from kigi.kernels.vector.grower import VectorGrower
from kigi.kernels.vector.nodes import draw_rows, leaf_quantiles
from kigi.learn.boosting.binning import BinnedData
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.vector.losses import SeveralQuantiles, VectorLoss

# A large leaf's quantiles are those of a sample, with about this many rows beyond the outermost.
_LEAF_SAMPLE, _TAIL_SAMPLE = 256, 25
_POOLED_ROWS = 50  # A leaf of this many rows takes half the common step, and half each one's own.
_MOST_RATE = 0.5
_ONE = np.ones((1, 1))


class Steps:
    """`projection` is called before a tree grows, and `values` after."""

    mixture: Array  # What the last projection multiplied each output's gradient by.

    def __init__(
        self, data: BinnedData, training: LossTargets, loss: VectorLoss, settings: BoostSettings
    ) -> None:
        self.data, self.training, self.loss, self.settings = data, training, loss, settings
        self._positions = data.comm.global_rows(np.arange(len(data.target)))
        self._drawn = np.empty(len(data.target), np.int64)
        self._projection = np.empty((2, 1, len(data.target)))

    def projection(self, raw: Array, number: int) -> tuple[Array, Array]:
        """One gradient and one hessian for each row."""
        raise NotImplementedError

    def values(self, raw: Array, grower: VectorGrower, leaves: Array) -> Array:
        """Outputs × nodes. Only the leaves' count."""
        raise NotImplementedError

    def _quantiles(self, raw: Array, grower: VectorGrower, leaves: Array) -> Array:
        """Each leaf's quantiles of its residuals."""
        data, parts, rows = self.data, self.loss.parts, grower.nodes["rows"]
        levels, deltas = np.array([(part.leaf_quantile, part.delta) for part in parts]).T.copy()
        wanted = max(_LEAF_SAMPLE, _TAIL_SAMPLE / min(levels.min(), 1 - levels.max()))
        shares = wanted / np.maximum(rows, 1)
        count = draw_rows(leaves, grower.words, self._positions, shares, grower.key, self._drawn)
        of_rows = partial(_quantiles_of_rows, levels, deltas, len(rows))
        return data.comm.on_rows(
            of_rows, self._drawn[:count], leaves, raw.T, data.target, data.weights
        )

    def _shrinkage(self, grower: VectorGrower) -> Array:
        """What the L2 penalty leaves of a step that is not Newton's."""
        weights = grower.nodes["weight"] * grower.weight_unit
        return weights / np.maximum(weights + self.settings.l2_regularization, 1e-300)


def _quantiles_of_rows(
    levels: Array, deltas: Array, n_nodes: int, leaves: Array, raw: Array, target: Array,
    weights: Array | None,
) -> Array:  # fmt: skip
    residuals = np.column_stack([target]) - raw
    return leaf_quantiles(leaves, residuals, weights, levels, deltas, n_nodes)


class QuantileSteps(Steps):
    """Trees grow in turn for all the quantiles alike, for the upper ones, and for the lower."""

    loss: SeveralQuantiles

    def projection(self, raw: Array, number: int) -> tuple[Array, Array]:
        levels, gradients = self.loss.levels, self._projection[0]
        direction = (np.ones(len(levels)), np.square(levels), np.square(1 - levels))[number % 3]
        self.mixture = direction / direction.sum()
        sums.project_pinball(raw, self.data.target, levels, self.mixture, gradients[0])
        return gradients, _ONE

    def values(self, raw: Array, grower: VectorGrower, leaves: Array) -> Array:
        """Few rows can show where a leaf's targets lie, but not how they are spread."""
        own, levels, rows = (
            self._quantiles(raw, grower, leaves),
            self.loss.levels,
            grower.nodes["rows"],
        )
        trust = np.sqrt(levels * (1 - levels))[:, np.newaxis]
        common = sum(own * (trust / trust.sum()))
        return (common + (own - common) * (rows / (rows + _POOLED_ROWS))) * self._shrinkage(grower)


class TargetSteps(Steps):
    """Trees grow on random mixtures of the targets' gradients, each in units of its spread."""

    def __init__(
        self, data: BinnedData, training: LossTargets, loss: VectorLoss, settings: BoostSettings
    ) -> None:
        super().__init__(data, training, loss, settings)
        self._weights = training.mask * (1.0 if data.weights is None else data.weights)
        self._targets = np.asfortranarray(data.target)
        self._total_weight = training.count * training.mean_weight()
        self._has_hessians = not loss.has_unit_hessian
        constant = loss.start(training)[:, np.newaxis]
        self._least_hessians = np.array([
            [part.min_hessian(start) * min(1.0, training.mean_weight())]
            for part, start in zip(loss.parts, constant, strict=True)
        ])  # fmt: skip
        self.is_learning = np.ones(loss.n_outputs, bool)
        self._measure(constant.repeat(len(data.target), axis=1))
        self._first_norms = self._norms

    def projection(self, raw: Array, number: int) -> tuple[Array, Array]:
        loss, (gradients, hessians) = self.loss, self._projection
        self._measure(raw)
        shares = self._mixture(number)
        spreads = self._norms / self._total_weight * self.training.count**0.5
        left = np.sqrt(
            np.square(self._norms / self._first_norms).mean()
        )  # So late gains are small.
        self.mixture = left * shares / spreads
        sums.project(self._gradients, self.mixture, gradients[0])
        if not self._has_hessians:
            return gradients, _ONE
        self._hessians = loss.hessian(raw, self._targets)
        means = np.array(self.data.comm.means(self._hessians, self._weights)).clip(1e-280)
        sums.project(self._hessians, np.square(shares) / means, hessians[0])
        return gradients, hessians

    def values(self, raw: Array, grower: VectorGrower, leaves: Array) -> Array:
        settings, nodes = self.settings, grower.nodes
        weights = self._weights if settings.subsample == 1 else self._weights * (grower.words != 0)
        by_leaf = partial(self._sums, weights, leaves, len(nodes))
        gradients = by_leaf(self._gradients, self._largest)
        hessians = (nodes["weight"] * grower.weight_unit * (nodes["left"] < 0))[np.newaxis]
        if self._has_hessians:
            hessians = by_leaf(self._hessians, self._largest_of(self._hessians))
        total, norms = hessians.sum(axis=1, keepdims=True).clip(1e-280), self._norms[:, np.newaxis]
        hessians = np.maximum(hessians, self._least_hessians).clip(1e-280)
        hessians += settings.l2_regularization
        if settings.l2_per_dispersion:
            hessians += settings.l2_per_dispersion * norms * (norms / total)
        # In what a leaf of pure noise would gain.
        gains = (np.square(gradients / norms) * (total / hessians)).sum(axis=1) / settings.subsample
        if (part := self.loss.parts[0]).leaf_quantile is None:
            steps = (-gradients / hessians).clip(-part.max_step, part.max_step)
        else:
            steps = self._quantiles(raw, grower, leaves) * self._shrinkage(grower)
        return steps * self._paces(gains / (len(nodes) // 2 + 1))[:, np.newaxis]

    def _measure(self, raw: Array) -> None:
        """Take the gradients, and for each target the largest and their norm, all weighted."""
        self._gradients = self.loss.gradient(raw, self._targets)
        self._largest, squares = self._largest_of(self._gradients), np.empty(len(raw), np.int64)
        sums.add_squares(self._gradients, self._weights, self._largest, squares)
        squares = self.data.comm.allreduce(np.add, squares).clip(1)
        self._norms = np.sqrt(squares) * self._largest / 2**sums.SQUARED_BITS

    def _mixture(self, number: int) -> Array:
        rng = np.random.default_rng([self.settings.seed % 2**64, number])
        shares = rng.standard_normal(self.loss.n_outputs) * self.is_learning
        if self.settings.monotone is not None and self.settings.monotone.any():
            shares = np.square(shares)  # A negative share would turn a column's direction round.
        return shares / (np.sqrt(np.square(shares).sum()) or 1.0)

    def _paces(self, gains: Array) -> Array:
        """A tree suits some targets better than others. They take the steps that the rest skip."""
        evidence = np.sqrt((gains - 1).clip(1e-9)) * self.is_learning
        paces = evidence * (self.is_learning.sum() / (evidence.sum() or 1.0))
        return np.minimum(paces, max(1.0, _MOST_RATE / self.settings.learning_rate))

    def _largest_of(self, values: Array) -> Array:
        largest = np.empty(len(values))
        sums.find_largest(values, self._weights, largest)
        return self.data.comm.allreduce(np.maximum, largest).clip(1e-280)

    def _sums(
        self, weights: Array, leaves: Array, n_nodes: int, values: Array, largest: Array
    ) -> Array:
        scales = 2.0 ** finest_bits(self.training.count) / largest
        whole = np.zeros((n_nodes, len(values)), np.int64)
        sums.add_by_leaf(values, weights, leaves, scales, whole)
        return (self.data.comm.allreduce(np.add, whole) / scales).T
