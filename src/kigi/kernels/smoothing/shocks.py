"""Odd values, slumps and changes of level, found by the jumps at their edges."""

import math

from kigi.arrays import Array
from kigi.kernels.runtime.jit import subkernel

JUMP = 5.5  # In standard deviations of the usual change from one step to the next.
PLAIN_JUMP = 2.0
LEAST_JUMP = 0.1  # As a share of the values.
LEAST_CHANGES = 10


@subkernel
def select(items: Array, count: int, rank: int) -> float:
    """The item that would stand at `rank` in sorted order. The items are moved."""
    low, high = 0, count - 1
    while low < high:
        pivot, i, j = items[rank], low, high
        while i <= j:
            while items[i] < pivot:
                i += 1
            while items[j] > pivot:
                j -= 1
            if i <= j:
                items[i], items[j] = items[j], items[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return items[rank]


@subkernel
def find_surprises(values: Array, n: int, length: int, surprises: Array, spare: Array) -> float:
    """Each change less the median change at its point of the cycle. Returns their usual size."""
    for slot in range(length):
        count = 0
        for t in range(slot + 1, n, length):
            if not math.isnan(values[t] - values[t - 1]):
                spare[count] = values[t] - values[t - 1]
                count += 1
        if count == 0 or count == 2:  # Of two changes, the smaller is taken as the usual one.
            spare[count] = 0.0
            count += 1
        median = (select(spare, count, count // 2) + select(spare, count, (count - 1) // 2)) / 2
        for t in range(slot + 1, n, length):
            surprises[t] = median
    count, expected = 0, values[0]
    surprises[0] = 0.0
    for t in range(1, n):
        expected += surprises[t]
        surprise = values[t] - expected
        surprises[t] = 0.0 if math.isnan(surprise) else surprise
        if abs(surprises[t]) > 1e-12:  # Not the medians themselves, or zeros among zeros.
            spare[count] = abs(surprise)
            count += 1
        if not math.isnan(values[t]):
            expected = values[t]
    if count < LEAST_CHANGES:
        return 0.0 if n > 3 * length + LEAST_CHANGES and count <= 4 else math.inf
    return select(spare, count, count * 7 // 10) / 1.04


@subkernel
def end_of_shock(surprises: Array, start: int, stop: int, noise: float) -> int:
    """The step at which the values are back from the jump at `start`, or else `stop`."""
    sign = 1.0 if surprises[start] > 0 else -1.0
    distance, furthest = 0.0, 0.0
    for t in range(start, stop):
        distance += sign * surprises[t]
        furthest = max(furthest, distance)
        if distance < max(1.5 * noise, 0.15 * furthest) or -sign * surprises[t] > 0.7 * furthest:
            return t
    return stop


@subkernel
def find_shocks(
    values: Array, logs: Array, n: int, length: int, longest: int, odd: Array, shifts: Array,
    spare: Array,
) -> tuple[int, float]:  # fmt: skip
    """Mark the steps of each shock that ended within `longest`, and keep the other jumps.

    `values` have a size near 1, and a jump must stand out in them and in their `logs`. Returns how
    long ago a shock began that may yet end, and how far the last log is from the expected one.
    """
    least = PLAIN_JUMP * find_surprises(values, n, length, odd, spare) + 1e-9
    noise = find_surprises(logs, n, length, shifts, spare)
    limit, age, distance, resume = max(JUMP * noise, LEAST_JUMP), 0, 0.0, 0
    for t in range(n):
        spare[t] = shifts[t]
        shifts[t], odd[t] = 1.0 if abs(odd[t]) > least else 0.0, 0.0
    for t in range(n):
        stands_out, shifts[t] = shifts[t] > 0 and abs(spare[t]) > limit, 0.0
        if t < resume or not stands_out:
            continue
        stop = min(n, t + longest + 1)
        start, end = t, end_of_shock(spare, t, stop, noise)
        if abs(spare[t] + spare[t - 1]) < abs(spare[t]) / 2 and t > resume:
            start, end = t - 1, t  # This is the way back from a spike that fell short of the limit.
        if end < stop:
            resume = end + 1
            for u in range(start, end):
                odd[u] = 1.0
        else:
            shifts[t] = spare[t]
            if n - t <= longest and age == 0:
                age = n - t
                for u in range(t, n):
                    distance += spare[u]
    return age, distance
