"""interpret's explainable boosting machine on ten tables. It is slow, so its results are kept."""

import os
import time
from typing import Any

import joblib
import numpy as np
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.support.tasks import Task

# kigi's settings were chosen without the last five.
TABLES = [
    Task("modeldata/credit_data", "Status", "classes"),
    Task("modeldata/concrete", "compressive_strength", "plain"),
    Task("Ecdat/Computers", "price", "log"),
    Task("modeldata/mlc_churn", "churn", "classes"),
    Task("ISLR/Wage", "wage", "log", "logwage"),
    Task("AER/HMDA", "deny", "classes"),
    Task("ggplot2/diamonds", "price", "log"),
    Task("modeldata/wa_churn", "churn", "classes"),
    Task("modeldata/Sacramento", "price", "log"),
    Task("modeldata/hpc_data", "class", "classes"),
]


def measure(model: Any, task: Task) -> tuple[float, float]:
    """The CPU seconds to fit half of the rows, at most 2,000, and the loss on all the others."""
    X, y = task.load()
    X, X_test, y, y_test = train_test_split(X, y, train_size=min(len(y) // 2, 2000), random_state=0)
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    if task.is_regression:
        return seconds, float(root_mean_squared_error(y_test, model.predict(X_test)))
    return seconds, float(log_loss(y_test, model.predict_proba(X_test), labels=np.unique(y)))


@joblib.Memory(os.environ.get("KIGI_BENCHMARK_CACHE"), verbose=0).cache
def measure_ebm(task: Task, pairs: bool) -> tuple[float, float]:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingRegressor if task.is_regression else ExplainableBoostingClassifier
    return measure(kind(n_jobs=1) if pairs else kind(n_jobs=1, interactions=0), task)
