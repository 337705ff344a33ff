"""What a tree grows on, and what its leaves then hold, for several quantiles or targets."""

import math
from functools import partial

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.packing import finest_bits
from kigi.kernels.vector import sums
from kigi.kernels.vector.grower import VectorGrower
from kigi.kernels.vector.nodes import draw_rows, fill_inner_nodes, leaf_quantiles
from kigi.kernels.vector.targets import TINY, draw_shares, newton_steps, share_steps
from kigi.learn.boosting.binning import BinnedData
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.targets import LossTargets
from kigi.learn.vector.losses import SeveralQuantiles, VectorLoss

# A large leaf's quantiles are those of a sample, with about this many rows beyond the outermost.
_LEAF_SAMPLE, _TAIL_SAMPLE = 256, 25
# Leaves of these sizes take half of the step that all quantiles share, and half of the rest.
_ROWS_FOR_PLACE, _ROWS_FOR_SPREAD = 8, 50
_MOST_RATE = 0.4  # A target that takes the steps of others goes no faster than this.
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
        steps = common * (rows / (rows + _ROWS_FOR_PLACE))
        steps = steps + (own - common) * (rows / (rows + _ROWS_FOR_SPREAD))
        # No quantile moves further than it would alone, so one that rests on a tie stays there.
        return steps.clip(-np.abs(own), np.abs(own)) * self._shrinkage(grower)


class TargetSteps(Steps):
    """Trees grow on random mixtures of the targets' gradients, each in units of its spread."""

    def __init__(
        self, data: BinnedData, training: LossTargets, loss: VectorLoss, settings: BoostSettings
    ) -> None:
        super().__init__(data, training, loss, settings)
        self.is_learning, weight = np.ones(loss.n_outputs, bool), training.mean_weight()
        self._weights = training.mask * (1.0 if data.weights is None else data.weights)
        self._targets, self._unit = np.asfortranarray(data.target), training.count**0.5 * weight
        # A negative share would turn a column's monotone direction round.
        self._is_signed = settings.monotone is None or not settings.monotone.any()
        constant = loss.start(training)[:, np.newaxis]
        least = [loss.parts[0].min_hessian(own) for own in constant]
        self._least_hessians = np.multiply(least, min(1.0, weight))
        self._measure(constant.repeat(len(data.target), axis=1))
        self._first_norms = self._norms

    def projection(self, raw: Array, number: int) -> tuple[Array, Array]:
        loss, (gradients, hessians), shares = self.loss, self._projection, np.empty(len(raw))
        self._measure(raw)
        draw_shares(self.settings.seed, number, self.is_learning, self._is_signed, shares)
        # Gains shrink with what is left to learn, as they do for one target.
        left = math.hypot(*(self._norms / self._first_norms).tolist()) / len(raw) ** 0.5
        self.mixture = shares * (left * self._unit) / self._norms
        sums.project(self._gradients, self.mixture, gradients[0])
        if loss.has_unit_hessian:
            return gradients, _ONE
        self._hessians = loss.hessian(raw, self._targets)
        means = np.maximum(self.data.comm.means(self._hessians, self._weights), TINY)
        sums.project(self._hessians, np.square(shares) / means, hessians[0])
        return gradients, hessians

    def values(self, raw: Array, grower: VectorGrower, leaves: Array) -> Array:
        settings, nodes, part = self.settings, grower.nodes, self.loss.parts[0]
        weights = self._weights if settings.subsample == 1 else self._weights * (grower.words != 0)
        by_leaf = partial(self._sums, weights, leaves, len(nodes))
        gradients = by_leaf(self._gradients, self._largest)
        hessians, steps, gains, shared = np.empty((4, *gradients.shape))
        if self.loss.has_unit_hessian:
            hessians[:] = nodes["weight"] * grower.weight_unit
        else:
            hessians = by_leaf(self._hessians, self._largest_of(self._hessians))
        newton_steps(
            nodes, gradients, hessians, self._norms * settings.subsample**0.5, self._least_hessians,
            float(settings.l2_regularization), float(settings.l2_per_dispersion), part.max_step,
            steps, gains,
        )  # fmt: skip
        if part.leaf_quantile is not None:
            steps = self._quantiles(raw, grower, leaves) * self._shrinkage(grower)
        fill_inner_nodes(nodes, steps)
        most = max(1.0, _MOST_RATE / settings.learning_rate)
        share_steps(nodes, gains, self.is_learning, most, steps, shared)
        return shared

    def _measure(self, raw: Array) -> None:
        """Take the gradients, and for each target the largest and their norm, all weighted."""
        self._gradients = self.loss.gradient(raw, self._targets)
        self._largest, squares = self._largest_of(self._gradients), np.empty(len(raw), np.int64)
        sums.add_squares(self._gradients, self._weights, self._largest, squares)
        squares = self.data.comm.allreduce(np.add, squares) + 1
        self._norms = np.sqrt(squares) * self._largest / 2**sums.SQUARED_BITS

    def _largest_of(self, values: Array) -> Array:
        largest = np.empty(len(values))
        sums.find_largest(values, self._weights, largest)
        return self.data.comm.allreduce(np.maximum, largest) + TINY

    def _sums(
        self, weights: Array, leaves: Array, n_nodes: int, values: Array, largest: Array
    ) -> Array:
        scales = 2.0 ** finest_bits(self.training.count) / largest
        whole = np.zeros((len(values), n_nodes), np.int64)
        sums.add_by_leaf(values, weights, leaves, scales, whole)
        return self.data.comm.allreduce(np.add, whole) / scales[:, np.newaxis]
