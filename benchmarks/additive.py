"""Additive models beside interpret's explainable boosting machine, each on one thread.

EBM takes minutes. Name a folder in KIGI_BENCHMARK_CACHE to keep its results.
"""

import numpy as np

import kigi
from benchmarks.support.ebm import TABLES, measure, measure_ebm
from benchmarks.support.harness import case

# With pairs, EBM needs many minutes for each.
_SLOWEST = ("Ecdat/Computers", "ggplot2/diamonds", "modeldata/hpc_data")


@case("additive/alone", 0)
@case("additive/pairs", 10)
def beside_ebm(pairs: int) -> None:
    """Without pairs EBM has `interactions=0`, and otherwise its default."""
    ratios = []
    for task in [own for own in TABLES if not (pairs and own.name in _SLOWEST)]:
        kind = (
            kigi.GradientBoostingRegressor
            if task.is_regression
            else kigi.GradientBoostingClassifier
        )
        if not ratios:  # Loads the kernels.
            measure(kind(interaction_cst=pairs, n_jobs=1), task)
        seconds, loss = measure(kind(interaction_cst=pairs, n_jobs=1), task)
        their_seconds, their_loss = measure_ebm(task, pairs > 0)
        ratios.append((loss / their_loss, their_seconds / seconds))
        times = f"kigi {seconds:.2f} s, EBM {their_seconds:.1f} s of CPU"
        print(
            f"  {task.name:22} loss {ratios[-1][0]:.3f}, {ratios[-1][1]:.0f}x ({times})", flush=True
        )
    print("  geometric mean: loss {:.3f}, {:.0f}x".format(*np.exp(np.log(ratios).mean(axis=0))))
