"""What each of the default booster's rules is worth.

A rule is taken out by giving its constant a neutral value. Kernels are compiled with theirs, so for
those, and for a rule with no constant, edit the source and compare two runs of `ablation/losses`.
"""

import time
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

import kigi
from benchmarks.support.harness import case
from benchmarks.support.tasks import Task

TABLES = [
    Task("MASS/Pima.te", "type", "classes"),
    Task("MASS/biopsy", "class", "classes", "ID"),
    Task("AER/SwissLabor", "participation", "classes"),
    Task("AER/CreditCard", "card", "classes", "share expenditure"),
    Task("modeldata/ad_data", "Class", "classes"),
    Task("AER/ResumeNames", "call", "classes"),
    Task("carData/Arrests", "released", "classes"),
    Task("modeldata/lending_club", "Class", "classes"),
    Task("palmerpenguins/penguins", "sex", "classes"),
    Task("MASS/fgl", "type", "classes"),
    Task("modeldata/scat", "Species", "classes"),
    Task("AER/BankWages", "job", "classes"),
    Task("carData/BEPS", "vote", "classes"),
    Task("carData/Chile", "vote", "classes"),
    Task("ggplot2/mpg", "class", "classes", "model"),
    Task("ISLR/Hitters", "Salary", "log"),
    Task("ISLR/Auto", "mpg", "plain"),
    Task("ISLR/Carseats", "Sales", "plain"),
    Task("MASS/cpus", "perf", "plain", "name estperf"),
    Task("datasets/airquality", "Ozone", "plain"),
    Task("datasets/quakes", "depth", "plain"),
    Task("AER/CPS1985", "wage", "plain"),
    Task("AER/NMES1988", "visits", "plain"),
    Task("modeldata/car_prices", "Price", "log"),
    Task("modeldata/meats", "fat", "plain", "water protein"),
    Task("openintro/ncbirths", "weight", "plain", "lowbirthweight"),
    Task("mosaicData/SaratogaHouses", "price", "plain"),
    Task("modeldata/biomass", "HHV", "plain", "sample"),
    Task("mlmRev/Exam", "normexam", "plain", "student"),
    Task("modeldata/deliveries", "time_to_delivery", "plain"),
]
NEUTRAL = {  # Constants of `kigi.learn`.
    "ensemble.selection._STRENGTH_OF_PRIOR": 1e12,
    "ensemble.irrelevant._LEAST_SHARE": 1,
    "ensemble.inputs._FEWEST_VALUES": np.inf,
    "ensemble.inputs._FEWEST_FOR_CURVES": np.inf,
    "ensemble.stopping._OVERRUN": 1,
    "ensemble.stopping._WORTH_KEEPING": 0,
    "ensemble.stopping._NEGLIGIBLE_FOR_CLASSES": 0,
    "linear.start._PENALTIES": (8e-3,),
    "linear.start._LEAST_CLASS_PENALTY": 0,
    "linear.terms._MOST_COLUMNS": 0,
    "linear.terms._MOST_BENT": 0,
    "linear.terms._STEEP": np.inf,
    "linear.terms._TAIL_ROWS": np.inf,
}


def measure(task: Task, seed: int = 0) -> tuple[float, float, int]:
    """The held-out loss, the processor's seconds, and the nodes of the last split's model."""
    kind = kigi.GradientBoostingRegressor if task.is_regression else kigi.GradientBoostingClassifier
    model, (X, y), start = kind(n_jobs=1, random_state=seed), task.load(), time.process_time()
    loss = task.loss(model, X, y)
    return loss, time.process_time() - start, sum(map(len, model.model_.trees))


@case("ablation/losses")
def losses() -> None:
    for task in TABLES:
        print(f"  {task.name}: {measure(task)[0]:.5g}", flush=True)


@case("ablation/rules")
def rules() -> None:
    """Geometric means over the tables that a rule changes. Another seed shows the noise."""
    measure(TABLES[0])  # Compiles the kernels, or loads them.
    baseline = np.log([measure(task) for task in TABLES])
    for name in ("another seed", *NEUTRAL):
        with patch(f"kigi.learn.{name}", NEUTRAL[name]) if name in NEUTRAL else nullcontext():
            changes = (
                np.log([measure(task, int(name not in NEUTRAL)) for task in TABLES]) - baseline
            )
        worst, changed = TABLES[changes[:, 0].argmax()], changes[changes[:, 0] != 0]
        loss, seconds, nodes = np.exp(changed.mean(axis=0))
        print(
            f"  {name}, {len(changed)} tables: loss {loss:.3f}"
            f" ± {changed[:, 0].std(ddof=1) / len(changed) ** 0.5:.3f},"
            f" at worst {np.exp(changes[:, 0].max()):.3f} ({worst.name});"
            f" time {seconds:.2f}, nodes {nodes:.2f}",
            flush=True,
        )
