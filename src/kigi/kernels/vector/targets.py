"""Several targets: the mixture that a tree grows on, and each target's steps in that tree."""

import numpy as np

from kigi.arrays import Array
from kigi.kernels.histogram.layout import NONE
from kigi.kernels.runtime.hashing import mix, uniform
from kigi.kernels.runtime.jit import inlined, kernel

TINY = 1e-280
_OTHERS = 0.7  # The length of the random part of a mixture, beside the target whose turn it is.


@kernel
def draw_shares(seed: int, number: int, is_open: Array, is_signed: bool, shares: Array) -> None:
    """A direction of length 1: the open targets lead it in turn, and the rest of it is random."""
    key, n_open = mix(mix(seed, number), seed >> 32), 0
    for output in range(len(shares)):
        share = uniform(key, 2 * output) - uniform(key, 2 * output + 1)
        shares[output] = (share if is_signed else abs(share)) * is_open[output]
        n_open += is_open[output]
    _rescale(shares, _OTHERS)
    turn = number % max(1, n_open)
    for output in range(len(shares)):
        if is_open[output] and not turn:
            shares[output] = 1.0
        turn -= is_open[output]
    _rescale(shares, 1.0)


@inlined
def _rescale(shares: Array, length: float) -> None:
    total = TINY
    for output in range(len(shares)):
        total += shares[output] * shares[output]
    for output in range(len(shares)):
        shares[output] *= length / np.sqrt(total)


@kernel
def newton_steps(
    nodes: Array, gradients: Array, hessians: Array, norms: Array, least: Array, l2: float,
    l2_per_dispersion: float, max_step: float, steps: Array, gains: Array,
) -> None:  # fmt: skip
    """From the leaves' sums, their steps and each split's gain, in what noise would gain."""
    for output in range(len(steps)):
        gradient, hessian, gain = gradients[output], hessians[output], gains[output]
        for node in range(len(nodes) - 1, -1, -1):
            left = nodes[node].left
            if left != NONE:
                gradient[node] = gradient[left] + gradient[left + 1]
                hessian[node] = hessian[left] + hessian[left + 1]
        norm, total = norms[output], max(hessian[0], TINY)
        penalty = l2 + l2_per_dispersion * norm * (norm / total)
        for node in range(len(nodes)):
            bend = max(hessian[node], least[output], TINY) + penalty
            steps[output, node] = min(max(-gradient[node] / bend, -max_step), max_step)
            gain[node] = (gradient[node] / norm) ** 2 * (total / bend)
        for node in range(len(nodes)):
            left = nodes[node].left
            gain[node] = 0.0 if left == NONE else max(0.0, gain[left] + gain[left + 1] - gain[node])


@kernel
def share_steps(
    nodes: Array, gains: Array, is_open: Array, most: float, steps: Array, shared: Array
) -> None:  # fmt: skip
    """A split suits some targets better than others. They take the steps that the rest skip.

    Without that, each of six unrelated targets would learn at a sixth of the rate. One split's gain
    is noisy, so the whole tree's counts as much.
    """
    n_open = 0
    for output in range(len(steps)):
        own, whole, n_open = gains[output], 0.0, n_open + is_open[output]
        for node in range(len(nodes)):
            whole += own[node]
        whole = max(whole / max(1, len(nodes) // 2) - 1, 1e-9)
        for node in range(len(nodes)):
            own[node] = np.sqrt(np.sqrt((own[node] + 1) * whole)) * is_open[output]
        shared[output, 0] = steps[output, 0] * is_open[output]
    for node in range(len(nodes)):
        left, total = nodes[node].left, TINY
        if left != NONE:
            for output in range(len(steps)):
                total += gains[output, node]
            for output in range(len(steps)):
                factor = min(gains[output, node] / total * n_open, most)
                for child in range(left, left + 2):
                    change = steps[output, child] - steps[output, node]
                    shared[output, child] = shared[output, node] + factor * change
