"""Many windows of series which lie end to end in one array."""

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel
from kigi.kernels.smoothing.window import ODD, forecast_window


@kernel
def forecast_windows(
    raw: Array, adjusted: Array, starts: Array, sizes: Array, gaps: Array, past_phases: Array,
    next_phases: Array, lengths: Array, per_year: float, phases: Array, work: Array,
    of_logs: Array, out: Array, odd: Array,
) -> None:  # fmt: skip
    """`past_phases` is seasons × values, and `next_phases` seasons × windows × steps ahead.

    Shocks are marked in `odd`, unless it is empty.
    """
    horizon = out.shape[2]
    for i in range(len(starts)):
        start, n = starts[i], sizes[i]
        for season in range(len(lengths)):
            for t in range(n):
                phases[season, t] = past_phases[season, start + t]
            for h in range(horizon):
                phases[season, n + h] = next_phases[season, i, h]
        forecast_window(
            raw[start : start + n], adjusted[start : start + n], n, phases, lengths, per_year,
            gaps[i], horizon, work, out[i], of_logs,
        )  # fmt: skip
        for t in range(n if len(odd) else 0):
            odd[start + t] = work[ODD, t] > 0
