"""The tables of `shapes`, a tiny one and a large one, for learners of classes or of nothing."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.shapes import SHAPES
from benchmarks.support.data import flights
from benchmarks.support.harness import fastest
from benchmarks.support.tasks import Task, as_codes

TASKS = {**SHAPES, "tiny": Task("datasets/iris", "Species", "classes")}
NAMES = [*TASKS, "large"]


def load(name):
    """A pandas frame and its classes. A quantity is cut at its median."""
    frame, y = flights() if name == "large" else TASKS[name].load()
    if name == "mostly-blank":
        frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.7)
    return frame, np.asarray(y > np.median(y) if y.dtype.kind == "f" else y)


def race_inputs(label, frame, ours, peers):
    """Print our time and each peer's ratio, for NumPy, pandas and Polars.

    Against either frame, a peer gets the pandas one and first turns its text into codes.
    """
    codes = np.array(as_codes(frame), float)
    inputs = codes, frame, pl.from_pandas(frame)
    for X in inputs:
        ours(X)
    own = np.array([fastest(partial(ours, X), 0.25)[0] for X in inputs])
    print(f"  {label}:", ", ".join(f"{seconds * 1e3:,.1f}" for seconds in own), "ms", end="")
    for name, peer in peers.items():
        calls = partial(peer, codes), lambda peer=peer: peer(as_codes(frame))
        theirs = np.array([fastest(call, 0.25)[0] for call in calls])[[0, 1, 1]]
        print(f" | {name}", ", ".join(f"{ratio:.1f}" for ratio in theirs / own), end="")
    print(flush=True)
