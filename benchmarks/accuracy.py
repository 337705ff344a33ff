"""The default booster's held-out loss and time beside its peers', none of them tuned."""

import time
from typing import Any

import numpy as np

import kigi
from benchmarks.support.harness import THREADS, case
from benchmarks.support.tasks import FURTHER_TASKS, TASKS, Task

PEERS = ("CatBoost", "LightGBM", "XGBoost")


def default_model(library: str, task: Task, text: list[str]) -> Any:
    kind = "Regressor" if task.is_regression else "Classifier"
    if library == "kigi":
        return getattr(kigi, f"GradientBoosting{kind}")(n_jobs=THREADS)
    if library == "CatBoost":
        import catboost

        return getattr(catboost, f"CatBoost{kind}")(
            cat_features=text, thread_count=THREADS, verbose=0, allow_writing_files=False
        )
    if library == "LightGBM":
        import lightgbm

        return getattr(lightgbm, f"LGBM{kind}")(n_jobs=THREADS, verbose=-1)
    import xgboost

    return getattr(xgboost, f"XGB{kind}")(n_jobs=THREADS, enable_categorical=True)


def prepared(library: str, task: Task) -> tuple[Any, Any, Any]:
    """A model and a table, with text in the form that the library wants."""
    X, y = task.load()
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    if library == "CatBoost":
        X = X.fillna(dict.fromkeys(text, "(blank)")).astype(dict.fromkeys(text, object))
    elif library != "kigi":
        X = X.astype(dict.fromkeys(text, "category"))
    return default_model(library, task, text), X, y


def fit_seconds(library: str, task: Task) -> float:
    """One fit of the first split."""
    model, X, y = prepared(library, task)
    rows = task.splits(y)[0][0]
    X, y = X.iloc[rows], y[rows]
    if library == "kigi":  # Compiles the kernels, or loads them.
        default_model(library, task, []).fit(X[:200], y[:200])
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def geometric_mean(values: Any) -> Any:
    return np.exp(np.log(values).mean(axis=0))


@case("accuracy/loss", TASKS, PEERS)
@case("accuracy/further", FURTHER_TASKS, PEERS[:1])
def losses(tasks: list[Task], peers: tuple[str, ...]) -> None:
    libraries, ratios = ("kigi", *peers), []
    for task in tasks:
        found = np.array([task.loss(*prepared(library, task)) for library in libraries])
        ratios.append(found / found[1])
        told = ", ".join(f"{name} {loss:.5g}" for name, loss in zip(libraries, found, strict=True))
        print(f"  {task.name}: {ratios[-1][0]:.3f} of CatBoost's ({told})", flush=True)
    for name, ratio in zip(libraries, geometric_mean(ratios), strict=True):
        print(f"  {name}: {ratio:.3f} of CatBoost's loss, as a geometric mean")


@case("accuracy/time", TASKS)
def times(tasks: list[Task]) -> None:
    seconds = []
    for task in tasks:
        ours, theirs = (fit_seconds(library, task) for library in ("kigi", "CatBoost"))
        seconds.append((ours, theirs))
        print(
            f"  {task.name}: {ours / theirs:.3f} ({ours:.3f} s, CatBoost {theirs:.2f} s)",
            flush=True,
        )
    for name, (ours, theirs) in (
        ("sum", np.sum(seconds, 0)),
        ("geometric mean", geometric_mean(seconds)),
    ):
        print(f"  {name}: {ours / theirs:.3f} ({ours:.2f} s, CatBoost {theirs:.2f} s)")


@case("accuracy/intervals")
def intervals() -> None:
    """The interval score is the width, plus 20 times the distance to a target that lies outside."""
    figures = []
    for task in (task for task in TASKS if task.is_regression):
        (model, X, y), parts = prepared("kigi", task), []
        for train, test in task.splits(y):
            bounds = model.fit(X.iloc[train], y[train]).predict_interval(X.iloc[test], 0.9)
            parts.append([*bounds, y[test]])
        lower, upper, actual = np.hstack(parts)
        outside, width = np.abs(actual - actual.clip(lower, upper)), np.mean(upper - lower)
        figures.append(np.mean(outside == 0))
        score = width + 20 * outside.mean()
        print(f"  {task.name}: {figures[-1]:.1%}, width {width:.5g}, score {score:.5g}", flush=True)
    print(f"  mean: {np.mean(figures):.1%}")
