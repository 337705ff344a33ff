"""Sharing a step's tasks among threads, which spin between steps: waking one would take too long.

Thread 0, the leader, posts the tasks. Everyone claims them from one counter, and the leader waits
only for tasks that were claimed, so a helper that has lost its core holds nobody up.
"""

from typing import Any

from kigi.arrays import Array
from kigi.kernels.histogram.layout import NONE
from kigi.kernels.runtime.intrinsics import atomic_add, atomic_load, atomic_store, yield_processor
from kigi.kernels.runtime.jit import aligned_zeros, inlined, int64, subkernel

# Positions in the queue, each on a cache line of its own. No helper watches `_UNSHARED`.
_UNCLAIMED, _UNSHARED, _UNFINISHED, CLOSED, _SIZE = range(0, 80, 16)
_KIND = 1  # Beside each counter is the kind of its tasks.
_ONE_TASK = 1 << 32
# Idle turns before a thread offers its core to others. The leader is slow to: it might not get the
# core back for milliseconds, and nothing moves without it.
_HELPER_SPINS, _LEADER_SPINS = 4000, 400_000


def new_queue() -> Array:
    return aligned_zeros((_SIZE,))


@inlined
def _post(queue: Array, kind: int, count: int, is_shared: bool) -> int:
    counter = _UNCLAIMED if is_shared and count > 1 else _UNSHARED
    queue[counter + _KIND] = kind
    atomic_store(queue, _UNFINISHED, count)
    atomic_store(queue, counter, count * _ONE_TASK)
    return counter


@subkernel
def _next_task(queue: Array, counter: int, thread: int) -> int:
    """Wait for a task: as the leader until all are finished, as a helper until the queue closes.

    Even threads take tasks from the front and odd ones from the back, so each tends to meet the
    same rows and tiles again. A counter holds the tasks left and those gone from the front.
    """
    idle = 0
    while True:
        if atomic_load(queue, counter) >= _ONE_TASK:
            before = atomic_add(queue, counter, 1 - (thread & 1) - _ONE_TASK)
            left, front = before >> 32, before & (_ONE_TASK - 1)
            if left > 0:
                return front + (thread & 1) * (left - 1)
        if atomic_load(queue, CLOSED) if thread else not atomic_load(queue, _UNFINISHED):
            return NONE
        idle += 1
        if idle > (_HELPER_SPINS if thread else _LEADER_SPINS):
            yield_processor()


@inlined
def run_tasks(state: Any, kind: int, perform: Any, count: int, is_shared: bool) -> None:
    """As the leader, see `count` tasks done. Helpers know `perform` by its `kind`."""
    queue, leader = state.queue, int64(0)
    counter = _post(queue, int64(kind), count, is_shared)
    while True:
        task = _next_task(queue, counter, leader)
        if task == NONE:
            break
        perform(state, leader, task)
        atomic_add(queue, _UNFINISHED, -1)


@inlined
def help_leader(state: Any, perform_kind: Any, thread: int) -> None:
    queue = state.queue
    while True:
        task = _next_task(queue, int64(_UNCLAIMED), thread)
        if task == NONE:
            break
        perform_kind(state, queue[_UNCLAIMED + _KIND], thread, task)
        atomic_add(queue, _UNFINISHED, -1)
