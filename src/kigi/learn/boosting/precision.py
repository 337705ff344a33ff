"""How many bits a row's gradient and hessian get, so that no sum can overflow."""

from dataclasses import dataclass

import numpy as np

from kigi.kernels.boost_state import PLANE
from kigi.kernels.jit import Array
from kigi.kernels.lanes import EXACT_BITS
from kigi.learn.boosting.losses import LogLoss, Loss
from kigi.learn.team import ALONE, Team

_MOST_BITS = 40
_FEW_ROWS = 2000  # Adding so few rows twice costs little beside scoring their histograms.
_FEW_QUANTITIES = 50_000  # Up to here, a weight of 2 gives just what a repeated row would.
_LEAST_SPREAD = 5e-3  # The mean distance from the mean, beside the largest.
_LEAST_SHARE = 1e-3  # A class rarer than this needs fine units for its hessians.


@dataclass(frozen=True, eq=False)
class Precision:
    count_shift: int
    gradient_bits: int
    hessian_bits: int
    chunk_rows: int  # How many rows' words can be added before their fields collide.
    planes: Array

    @property
    def dithers(self) -> bool:
        """Whether units are so coarse that rounding to the nearest would bias a sum."""
        return 0 < self.hessian_bits < 16


def finest_bits(n_rows: int) -> int:
    return min(_MOST_BITS, EXACT_BITS - 1 - n_rows.bit_length())


def precision_for(
    loss: Loss, target: Array, weights: Array | None, team: Team = ALONE
) -> Precision:
    """The quickest packing that loses nothing that matters on these training rows."""
    n_rows = team.count(len(target))
    row_bits = n_rows.bit_length()
    shift = min(EXACT_BITS, 62 - row_bits)
    fine = finest_bits(n_rows)
    if loss.has_unit_hessian and weights is None:  # The count is the hessian too.
        return Precision(
            shift, min(fine, 31), 0, 0xFFFF, np.array([(16, -1, 0xFFFF, 0xFFFF, shift)], PLANE)
        )
    hessian_bits = min(_MOST_BITS, shift - row_bits)
    if _can_be_coarse(loss, target, weights, n_rows, team):
        # From the top: 28 bits of gradient, 12 of count and 24 of hessian.
        plane = 36, -1, 0xFFFFFF, 0xFFF << 24, shift - 24
        return Precision(shift, 15, min(12, hessian_bits), 0xFFF, np.array([plane], PLANE))
    two_planes = np.array([(0, -1, 0, 0, 0), (0, 0, -1, 0, 0)], PLANE)
    return Precision(shift, fine, hessian_bits, 2**31, two_planes)


def _can_be_coarse(
    loss: Loss, target: Array, weights: Array | None, n_rows: int, team: Team
) -> bool:
    """Whether an ordinary row's derivatives are still many units where the largest just fits."""
    if n_rows <= (_FEW_ROWS if isinstance(loss, LogLoss) else _FEW_QUANTITIES):
        return False
    evenness = 1.0 if weights is None else team.mean(weights) / team.max(weights)
    if isinstance(loss, LogLoss):
        return bool(evenness * loss.shares(target, weights, team).min() >= _LEAST_SHARE)
    distances = np.abs(target - team.mean(target))
    return evenness * team.mean(distances) > _LEAST_SPREAD * team.max(distances)
