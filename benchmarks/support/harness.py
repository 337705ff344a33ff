"""Named cases and the stopwatch. A case imports its peers itself, so that others run without."""

import multiprocessing
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

THREADS = 2
CASES: dict[str, Callable[[], None]] = {}


def case(name: str, *args: Any, **kwargs: Any) -> Callable[[Callable], Callable]:
    """Register the decorated function, called with these arguments, under `name`."""

    def register(function: Callable) -> Callable:
        CASES[name] = partial(function, *args, **kwargs)
        return function

    return register


def fastest(call: Callable[[], Any], budget: float = 0.5) -> tuple[float, Any]:
    """The shortest run in seconds and its result, repeating until `budget` seconds are spent."""
    times: list[float] = []
    while sum(times) < budget and len(times) < 1000:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def _with_peak(call: Callable[[], Any]) -> tuple[Any, float]:
    result = call()
    # getrusage would report the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return result, int(peak) / 1024


def in_new_process(call: Callable[[], Any]) -> tuple[Any, float]:
    """The call's result, and the peak resident memory in MB of the process that made it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, call).result()


def race(
    label: str, ours: Callable[[], Any], peers: Mapping[str, Callable[[], Any]]
) -> dict[str, Any]:
    """Print each time, and how many times faster kigi is than the fastest peer.

    kigi runs once untimed, so that compiling is left out. A machine's speed drifts, so kigi and the
    fastest peer then take two more turns each. Returns everyone's result by name.
    """
    ours()
    calls = {"kigi": ours, **peers}
    runs = {name: fastest(call) for name, call in calls.items()}
    best = {name: seconds for name, (seconds, _) in runs.items()}
    for name in ("kigi", min(peers, key=best.get)) * 2:
        best[name] = min(best[name], fastest(calls[name], 0.1)[0])
    ratio = min(best[name] for name in peers) / best["kigi"]
    times = ", ".join(f"{name} {seconds * 1e3:,.3f} ms" for name, seconds in best.items())
    print(f"  {label}: {ratio:.1f}x ({times})", flush=True)
    return {name: result for name, (_, result) in runs.items()}
