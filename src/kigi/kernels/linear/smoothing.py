"""Exponential smoothing with a damped trend, for many windows and many settings at once."""

import math

from kigi.arrays import Array
from kigi.kernels.runtime.jit import kernel


@kernel
def smooth(
    windows: Array, first_slopes: Array, squared: Array, settings: Array, memory: float,
    levels: Array, slopes: Array, losses: Array,
) -> None:  # fmt: skip
    """Fill in the last level and slope, and the sum of fading one-step errors: windows × settings.

    The rows of `settings` are the level's gain, the slope's gain, the damping, and the share of
    the window's first slope to start with. A blank is stepped over. Errors count by their size,
    or by their square in the windows that `squared` marks.
    """
    level_gain, slope_gain, damping, start = settings[0], settings[1], settings[2], settings[3]
    for row in range(len(windows)):
        level, slope, loss = levels[row], slopes[row], losses[row]
        started, squares = False, squared[row]
        for value in windows[row]:
            if math.isnan(value):
                if started:
                    for i in range(len(level)):
                        slope[i] *= damping[i]
                        level[i] += slope[i]
            elif started:
                for i in range(len(level)):
                    step = slope[i] * damping[i]
                    error = value - level[i] - step
                    level[i] += step + level_gain[i] * error
                    slope[i] = step + slope_gain[i] * error
                    loss[i] = memory * loss[i] + (error * error if squares else abs(error))
            else:
                started = True
                for i in range(len(level)):
                    level[i], slope[i], loss[i] = value, start[i] * first_slopes[row], 0.0
