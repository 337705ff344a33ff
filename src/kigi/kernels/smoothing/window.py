"""From a window of values to a baseline, and to how other simple forecasts differ from it."""

import math

from kigi.arrays import Array
from kigi.kernels.runtime.jit import apart, subkernel
from kigi.kernels.smoothing.seasons import LEAST_CYCLES, centred_trend, fill_gaps, find_profile
from kigi.kernels.smoothing.shocks import find_shocks
from kigi.kernels.smoothing.trend import ERROR_MEMORY, SMOOTHED, damped_rise, find_drift, smooth

# The rows of the result, with a column for each step ahead.
BASELINE = 0
SCALE = 1  # The size of a usual error, and the unit of the alternatives.
SEASON = 2
OTHER_READING = 3  # What would change if a recent shock were read the other way.
FLOOR = 4
ALTERNATIVES = 5
TRAITS = 21  # The distance ahead, the strength of the trend, and the level's gain.
N_RESULTS = 24
# The rows of the scratch space, after those that the functions called from here may use.
CLEANED = 6
ODD = 7
SERIES = 8
FILLED = 9
LEFTOVER = 10
PROFILE = 11
CLOSED = 12
N_WORK_ROWS = 13
YEAR_MEMORY = 0.7
WEEK_MEMORY = 0.85
SLOPE_SHRINKAGE = 0.35
TEMPERING = 0.3  # At 1, the smoothers are weighted by their likelihoods.
SPARSE_TEMPERING = 2.0
LOG_TEMPERING = 0.25
MOST_ALTERNATIVE = 10.0


@apart
def remove_shocks(n: int, lengths: Array, per_year: float, work: Array) -> float:
    """Blank out shocks, and move older values to a new level.

    Returns how far the logs would move if a recent shock were read the other way.
    """
    values, odd, logs, shifts = work[CLEANED], work[ODD], work[SERIES], work[FILLED]
    length, lowest = 1, 0.0
    for candidate in lengths:
        if n > (2 if length == 1 else 3) * candidate:
            length = candidate
    for t in range(n):
        if not math.isnan(values[t]):
            lowest = min(lowest, values[t])
    for t in range(n):
        logs[t] = values[t] if lowest < 0 or math.isnan(values[t]) else math.log(values[t] + 0.1)
    longest = max(2, min(math.floor(0.75 * per_year), n // 2))
    age, distance = find_shocks(values, logs, n, length, longest, odd, shifts, work[0])
    is_passing = age <= (1 if per_year <= 12 else 3)  # So few values make no new level yet.
    if is_passing:
        for t in range(n - age, n):
            odd[t], shifts[t] = 1.0, 0.0
    shift = 0.0
    for t in range(n - 1, -1, -1):
        if math.isnan(values[t]):
            odd[t] = 0.0
        elif odd[t] > 0:
            values[t] = math.nan
        elif shift != 0 and per_year < 367:
            moved = logs[t] + shift
            values[t] = moved if lowest < 0 else max(0.0, math.exp(min(moved, 50.0)) - 0.1)
        shift += shifts[t]
    return distance if is_passing else -distance if age <= 12 else 0.0


@subkernel
def remove_closed(
    raw: Array, n: int, phases: Array, lengths: Array, horizon: int, work: Array
) -> None:
    """Mark the points of a cycle that are always zero, such as a shop's day off."""
    closed, zeros, share = work[CLOSED], work[0], 0.0
    for t in range(n + horizon):
        closed[t] = 0.0
        share += 1 / n if t < n and raw[t] == 0 else 0.0
    for season in range(len(lengths) if share > 0 else 0):
        phase = phases[season]
        for slot in range(lengths[season]):
            zeros[slot] = 0.0
        for t in range(n):
            if not math.isnan(raw[t]):
                zeros[phase[t]] += 1.0 if raw[t] == 0 else -math.inf
        for t in range(n + horizon):
            if zeros[phase[t]] > 2 and share ** zeros[phase[t]] < 1e-3:
                closed[t] = 1.0
    for t in range(n):
        if closed[t] > 0:
            work[CLEANED][t] = math.nan


@subkernel
def mean_before(filled: Array, stop: int, span: int, drift: float) -> float:
    """Of up to `span` values, each carried to the step before `stop` along the drift."""
    span, total = min(span, stop), 0.0
    for t in range(stop - span, stop):
        total += filled[t]
    return total / span + drift * (span - 1) / 2


@apart
def extrapolate(
    n: int, phases: Array, lengths: Array, per_year: float, gap: int, horizon: int,
    is_sparse: bool, work: Array, out: Array,
) -> tuple[float, float]:  # fmt: skip
    """Forecast `work[SERIES]`. Returns the usual error, and how many errors that is worth."""
    series, filled, leftover, profile = work[SERIES], work[FILLED], work[LEFTOVER], work[PROFILE]
    for row in range(N_RESULTS):
        for h in range(horizon):
            out[row][h] = 0.0
    cycle, longest = 0, 4
    for season in range(len(lengths)):
        length, phase = lengths[season], phases[season]
        if n < max(LEAST_CYCLES * length, length + 3):
            continue
        memory = YEAR_MEMORY if per_year <= 12 else WEEK_MEMORY
        fill_gaps(series, n, filled)
        for again in range(2):
            centred_trend(filled, n, length, leftover)
            n_gaps = 0
            for t in range(n):
                leftover[t] = series[t] - leftover[t]
                n_gaps += 1 if math.isnan(series[t]) else 0
            find_profile(leftover, phase, n, length, memory, is_sparse, profile, work)
            if n_gaps == 0 or again == 1:
                break
            for t in range(n):  # Gaps are filled anew, now with the season.
                leftover[t] = series[t] - profile[phase[t]]
            fill_gaps(leftover, n, filled)
            for t in range(n):
                filled[t] += profile[phase[t]]
        for t in range(n):
            series[t] -= profile[phase[t]]
            leftover[t] = 0.0 if math.isnan(series[t]) else leftover[t] - profile[phase[t]]
        row, cycle = ALTERNATIVES + (8 if cycle == 0 else 10), length if cycle == 0 else cycle
        longest = length
        for h in range(horizon):
            last = n - length + (gap + h) % length
            out[SEASON][h] += profile[phase[n + h]]
            out[row][h] = leftover[last]
            out[row + 1][h] = leftover[last - length] if last >= length else 0.0
    fill_gaps(series, n, filled)
    last = n - 1
    while math.isnan(series[last]):
        last -= 1
    first, span = max(0, last + 1 - SMOOTHED), max(cycle, 4)
    drift = 0.0 if is_sparse else find_drift(filled, 0, last + 1)
    tempering = SPARSE_TEMPERING if is_sparse else TEMPERING
    level, gain, error, worth = smooth(series, first, n, drift, is_sparse, tempering, profile, work)
    walk = (filled[last] - filled[0]) / max(last, 1)
    if last < 3:  # A line fits so few values too well.
        error = max(error, abs(walk) / 2 if last > 0 else 0.1)
    recent = find_drift(filled, max(first, last - span), last + 1)
    # A slope that the noise of the level could explain is pulled toward half of the drift.
    doubt = min(1.0, 3 * error * gain / (abs(drift) + 1e-12))
    for k in range(4):
        count = 1 if k == 0 else 3 if k == 1 else span if k == 2 else 4 * span
        leftover[k] = mean_before(filled, last + 1, count, drift) + drift * (n - 1 - last) - level
    settled = mean_before(filled, last + 1, 2 * longest, drift / 2) - level
    for h in range(horizon):
        steps = gap + h + 1
        rise = damped_rise(profile, steps)
        rise += SLOPE_SHRINKAGE * doubt * doubt * (drift * steps / 2 - rise)
        # A few values always look like a trend.
        rise *= min(1.0, (last - first) / (3 if per_year <= 26 else 14))
        out[BASELINE][h] = level + rise + out[SEASON][h]
        for k in range(4):
            out[ALTERNATIVES + k][h] = leftover[k]
        out[ALTERNATIVES + 4][h] = -rise
        out[ALTERNATIVES + 5][h] = drift * steps - rise
        out[ALTERNATIVES + 6][h] = walk * steps - rise
        out[ALTERNATIVES + 7][h] = (recent * min(steps, span) - rise * min(steps, span) / steps) / 2
        out[ALTERNATIVES + 12][h] = out[SEASON][h] / 5
        out[ALTERNATIVES + 15][h] = settled
        out[TRAITS][h] = (
            steps
            / (steps + (per_year / 2 + 2.5 if per_year < 12 else span if per_year > 367 else 8))
            - 0.5
        )
        out[TRAITS + 1][h] = abs(drift) * span / (abs(drift) * span + 2 * error) - 0.5
        out[TRAITS + 2][h] = gain - 0.5
    return error * (1 + (2 + cycle) / (n + 2)), worth  # A short window is fitted too well.


@subkernel
def forecast_window(
    raw: Array, adjusted: Array, n: int, phases: Array, lengths: Array, per_year: float, gap: int,
    horizon: int, work: Array, out: Array, of_logs: Array,
) -> None:  # fmt: skip
    """`adjusted` is `raw` without the learned effects. The steps ahead begin after `gap` more.

    `phases` has a row for each of `lengths`, and goes on to the steps ahead. Values that are never
    negative are also forecast in logs, and the two are mixed by how well they fit.
    """
    values, series, unit, floor, count = work[CLEANED], work[SERIES], 0.0, 0.0, 0
    for t in range(n):
        if not math.isnan(adjusted[t]):
            unit, count = unit + abs(adjusted[t]), count + 1
        floor = -math.inf if raw[t] < 0 else floor
    unit = unit / count if unit > 0 else 1e-300
    for t in range(n):
        values[t] = adjusted[t] / unit
    other = remove_shocks(n, lengths, per_year, work)
    remove_closed(raw, n, phases, lengths, horizon, work)
    zeros, count, lowest, highest = 0, 0, math.inf, 0.0
    for t in range(n):
        series[t] = values[t]
        if not math.isnan(values[t]):
            zeros, count = zeros + (1 if raw[t] == 0 else 0), count + 1
            lowest, highest = min(lowest, values[t]), max(highest, values[t])
    if count == 0:
        series[n - 1], lowest = 0.0, -1.0
    is_sparse = zeros > 0.25 * count + 1
    error, worth = extrapolate(n, phases, lengths, per_year, gap, horizon, is_sparse, work, out)
    share, log_error, offset = 0.0, 0.0, 0.0 if lowest > 0 else 0.25
    has_logs = lowest >= 0 and not is_sparse
    if has_logs:
        size, total = 0.0, 0.0
        for t in range(n):
            series[t] = math.nan if math.isnan(values[t]) else math.log(values[t] + offset)
            if not math.isnan(values[t]):
                size, total = ERROR_MEMORY * size + series[t], ERROR_MEMORY * total + 1
        log_error, worth = extrapolate(
            n, phases, lengths, per_year, gap, horizon, is_sparse, work, of_logs
        )
        advantage = LOG_TEMPERING * worth * (math.log(error / log_error) - size / total)
        share = 1 / (1 + math.exp(min(-advantage, 50.0)))
    for h in range(horizon):
        steps, usual = gap + h + 1, error
        if has_logs:
            # Growth by a rate stops at a hundred times the largest value. Counts keep their total.
            spread = 0.7 * log_error * log_error if offset > 0 else 0.0
            grown = math.exp(min(of_logs[BASELINE][h] + spread, math.log(100 * highest + offset)))
            by_logs = grown - offset - out[BASELINE][h]
            for row in range(ALTERNATIVES, TRAITS):
                out[row][h] += share * (grown * of_logs[row][h] - out[row][h])
            season = grown * (1 - math.exp(min(-of_logs[SEASON][h], 50.0)))
            out[SEASON][h] += share * (season - out[SEASON][h])
            out[BASELINE][h] += share * by_logs
            out[ALTERNATIVES + 13][h] = by_logs
            usual += share * (log_error * grown - error)
        usual = max(usual, 1e-12) * steps**0.25
        out[ALTERNATIVES + 14][h] = usual / 2 if floor == 0 else 0.0
        for row in range(ALTERNATIVES, TRAITS):
            # The median of mostly zeros is zero, so a correction would spoil their total.
            relative = (
                0.0 if is_sparse else out[row][h] / usual * max(0.0, min((count - 3) / 6, 1.0))
            )
            out[row][h] = max(-MOST_ALTERNATIVE, min(relative, MOST_ALTERNATIVE))
        size = 0.0 if work[CLOSED][n + h] > 0 else unit
        if size == 0:
            out[SEASON][h] = 0.0
        # At a higher level, the errors would be larger too.
        moved = out[BASELINE][h] + 0.1 + (1.5 * usual if other > 0 else 0.0)
        change = other if floor < 0 else moved * (math.exp(min(other, 50.0)) - 1)
        out[BASELINE][h] *= size
        out[SEASON][h] *= size
        out[SCALE][h], out[OTHER_READING][h], out[FLOOR][h] = usual * size, change * size, floor
