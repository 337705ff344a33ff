"""Passing over the cuts that cannot beat the best so far, which is nearly all of them.

With H the hessian and its penalty, two children's merits are G²/H + d² × H / (H_left × H_right),
where d = G_left - H_left × G/H. Constraints and the L1 penalty only lower that. So a cut can be
ruled out without a division.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kigi.arrays import Array
from kigi.kernels.histogram.layout import LINE
from kigi.kernels.runtime.jit import inlined
from kigi.kernels.runtime.lanes import WIDTH, any_lane, load, to_float


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [args[0].type])
        name = f"llvm.vector.reduce.fmax.v{WIDTH}f64"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, args, fastmath=("nnan",))

    return types.float64(lanes), emit


@inlined
def next_cut_above(
    bar: float, sums: Array, cut: int, stop: int, aside: tuple[Any, Any], masses: tuple[Any, Any],
    terms: tuple[Any, ...],
) -> int:  # fmt: skip
    """The first from `cut` on whose merit may reach `bar` in some feature, or else `stop`.

    `aside` is taken off the left child's sums, and its mass must lie in the range `masses`.
    """
    mask, gradient, l2 = terms[0], terms[1], terms[3]
    hessian = terms[2] + 2.0 * l2
    step = gradient / hessian
    excess = (bar - gradient * step) / hessian
    while cut < stop:
        mass = load(sums, cut * LINE + WIDTH) - aside[1]
        left_hessian = to_float(mass & mask) + l2
        distance = to_float(load(sums, cut * LINE) - aside[0]) - left_hessian * step
        is_good = distance * distance > excess * left_hessian * (hessian - left_hessian)
        if any_lane(is_good & (mass >= masses[0]) & (mass < masses[1])):
            break
        cut += 1
    return cut
