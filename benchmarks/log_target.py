"""What `target_transform="auto"` gains and costs, beside the Poisson loss."""

import time
import warnings

import numpy as np

import kigi
from benchmarks.support.harness import case
from benchmarks.support.tasks import Task

# The rule that chooses was settled on other tables, and on samples of the first three.
TABLES = [
    Task("ggplot2/diamonds", "price", "plain"),
    Task("ggplot2/txhousing", "volume", "plain", "sales median"),
    Task("modeldata/ames", "Sale_Price", "plain"),
    Task("AER/Guns", "violent", "plain", "robbery"),
    Task("AER/Grunfeld", "invest", "plain"),
    Task("AER/Municipalities", "expenditures", "plain", "municipality"),
    Task("AER/PSID7682", "wage", "plain", "id"),
    Task("Ecdat/Produc", "gsp", "plain", "state"),
    Task("Ecdat/Cigar", "sales", "plain"),
    Task("plm/EmplUK", "emp", "plain", "firm"),
    Task("ggplot2/midwest", "popdensity", "plain", "PID county"),
    Task("ggplot2/mpg", "hwy", "plain", "cty"),
    Task("wooldridge/mlb1", "salary", "plain", "lsalary"),
    Task("wooldridge/airfare", "passen", "plain", "lpassen id"),
    Task("wooldridge/wage2", "wage", "plain", "lwage"),
    Task("datasets/airquality", "Ozone", "plain"),
    Task("ISLR/Carseats", "Sales", "plain"),
    Task("modeldata/meats", "fat", "plain", "water protein"),
    Task("COUNT/rwm1984", "docvis", "plain"),
    Task("mosaicData/RailTrail", "volume", "plain"),
]
SETTINGS = {
    "none": {"target_transform": None},
    "auto": {},
    "log": {"target_transform": "log"},
    "poisson": {"loss": "poisson"},
}


@case("log_target/loss")
def losses() -> None:
    warnings.simplefilter("ignore", kigi.OutlierWarning)
    print(
        "table, share of fits with the logarithm; for auto, log and Poisson: RMSE, total, CPU time"
    )
    ratios, (X, y) = [], TABLES[-1].load()
    for settings in SETTINGS.values():  # Loads the kernels.
        kigi.GradientBoostingRegressor(n_jobs=1, **settings).fit(X, y)
    for task in TABLES:
        X, y = task.load()
        squares, totals, seconds = np.zeros((3, len(SETTINGS)))
        chosen, actual = [], 0.0
        for train, test in task.splits(y):
            actual += y[test].sum()
            for index, (name, settings) in enumerate(SETTINGS.items()):
                model, start = (
                    kigi.GradientBoostingRegressor(n_jobs=1, **settings),
                    time.process_time(),
                )
                model.fit(X.iloc[train], y[train])
                seconds[index] += time.process_time() - start
                predicted = model.predict(X.iloc[test])
                squares[index] += np.square(predicted - y[test]).sum()
                totals[index] += predicted.sum()
                chosen += [model.target_transform_ == "log"] * (name == "auto")
        ratios.append([np.sqrt(squares / squares[0]), totals / actual, seconds / seconds[0]])
        figures = np.array(ratios[-1])[:, 1:].T.round(3).tolist()
        print(f"{task.name:24} {np.mean(chosen):4.0%}", *figures, flush=True)
    print("geometric mean", *np.exp(np.log(ratios).mean(axis=0))[:, 1:].T.round(3).tolist())
