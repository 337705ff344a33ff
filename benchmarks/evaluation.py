"""Whether `kigi fit`'s score holds later, whether its warnings and drift cry wolf, and the cost."""

import io
import re
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import kigi
from benchmarks.support.data import flights, generated
from benchmarks.support.harness import case
from benchmarks.support.raw_tables import FURTHER_RAW_TABLES, RAW_TABLES
from benchmarks.support.tasks import TASKS
from kigi.cli import main

DATED = [own for own in RAW_TABLES + FURTHER_RAW_TABLES if own.time]
_HALVES = 20


def printed(*args: Any) -> str:
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
        main(["--lang", "en", *map(str, args)])
    return out.getvalue()


def small_tree(has_classes: bool) -> Any:
    kind = kigi.DecisionTreeClassifier if has_classes else kigi.DecisionTreeRegressor
    return kind(max_depth=5, ccp_alpha=0, n_jobs=1)


def cpu_seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@case("evaluation/dated")
def dated(models: tuple[str, ...] = ("tree", "boost"), tables: Any = DATED) -> None:
    print("table, model, how it was scored; the printed error, shuffled, and on the last quarter")
    keys = {"accuracy": "accuracy", "AUC": "roc_auc", "error (RMSE)": "root_mean_squared_error"}
    with tempfile.TemporaryDirectory() as folder:
        data, saved = Path(folder, "data.parquet"), Path(folder, "model.kigi")
        for table in tables:
            X, y, later_X, later_y = table.split()
            pl.from_pandas(X.assign(y=y)).write_parquet(data)
            for model in models:
                out = printed(
                    "fit", data, "-t", "y", "-o", saved, "--model", model, "--set", "n_jobs=1"
                )
                name, score = re.findall(r"Held-out ([^:]*): ([\d.,]*\d)", out)[0]
                shuffled = re.findall(r"would be ([\d.,]*\d%?)", out)
                later = kigi.load(saved).evaluate(later_X, later_y).metrics[keys[name]]
                score = float(score.replace(",", "")) / (100 if name == "accuracy" else 1)
                figures = f"{name} {score:.4g}, {shuffled}, {later:.4g}: {score / later:.2f}"
                print(f"{table.name:16} {model:6}", figures, flush=True)


@case("evaluation/drift")
def drift() -> None:
    print("table; alarms on random halves; found and tried: a unit, a swap, a new label in a tenth")
    random = np.random.default_rng(0)
    for task in TASKS:
        X, y = task.load()
        kept = random.permutation(len(y))[:6000]
        X, y, alarms = pl.from_pandas(X)[kept], y[kept], 0
        for _ in range(_HALVES):
            old, new = np.array_split(random.permutation(len(y)), 2)
            tree = small_tree(not task.is_regression).set_params(derive=False, max_depth=2)
            alarms += bool(tree.fit(X[old], y[old]).evaluate(X[new]).drifted)
        numbers = [own.name for own in X if own.dtype.is_numeric() and own.n_unique() > 10][:8]
        labels = [own.name for own in X if own.dtype == pl.String][:8]
        tenth = pl.int_range(pl.len()) % 10 == 0
        kinds = (
            [{name: pl.col(name) * 10} for name in numbers],
            [{a: pl.col(b), b: pl.col(a)} for a, b in pairwise(numbers)],
            [{name: pl.when(tenth).then(pl.lit("new")).otherwise(name)} for name in labels],
        )
        missed = [
            [
                list(own)
                for own in kind
                if not set(own) <= {*tree.evaluate(X[new].with_columns(**own)).drifted}
            ]
            for kind in kinds
        ]
        found = [
            f"{len(kind) - len(own)}/{len(kind)}" for kind, own in zip(kinds, missed, strict=True)
        ]
        print(f"{task.name:28} {alarms}", *found, *filter(None, missed), flush=True)


@case("evaluation/warnings")
def warnings_of_fit() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for task in TASKS:
            X, y = task.load()
            pl.from_pandas(X.assign(y=y)[:5000]).write_parquet(data := Path(folder, "data.parquet"))
            out = printed("fit", data, "-t", "y", "-o", Path(folder, "m"), "--set", "n_jobs=1")
            print(
                task.name, *re.findall("(?:Warning|The model leans).*", out), sep="\n  ", flush=True
            )


@case("evaluation/summary")
def summary() -> None:
    from kigi.learn.summary import training_summary

    print("rows, model: the summary's share of a fit's CPU time")
    warnings.simplefilter("ignore", kigi.OutlierWarning)
    X, y = flights()
    for n_rows in 300, 3_000, 30_000, 300_000:
        tables = {
            "numbers": generated(n_rows),
            "flights": (X[:n_rows], np.asarray(y[:n_rows]) > 15),
        }
        for name, (some, target) in tables.items():
            models = {
                "tree": kigi.DecisionTreeClassifier(n_jobs=1),
                "depth 5": small_tree(True),
                "100 rounds": kigi.GradientBoostingClassifier(100, n_jobs=1),
            }
            for kind, model in list(models.items())[n_rows > 30_000 :]:
                whole = cpu_seconds(lambda: model.fit(some, target), 1 + 9000 // n_rows)  # noqa: B023
                data = model._training_set(some, target, None, None)
                own = cpu_seconds(lambda: training_summary(model.model_, data), 9)  # noqa: B023
                print(f"{n_rows:7} {name:8} {kind:10} {own * 1000:.2f} ms, {own / whole:.1%}")


@case("evaluation/speed")
def speed() -> None:
    from sklearn import metrics

    X, y = generated(1_020_000)
    model = kigi.GradientBoostingClassifier(100, n_jobs=1).fit(X[:20_000], y[:20_000])
    X, y = X[20_000:], y[20_000:]

    def peer() -> None:
        shares = model.predict_proba(X)[:, 1]
        for name in "roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss":
            getattr(metrics, name)(y, shares)
        for name in "accuracy", "balanced_accuracy", "precision", "recall", "f1":
            getattr(metrics, f"{name}_score")(y, shares > 0.5)

    str(model.evaluate(X[:2000], y[:2000]))
    ours, theirs = cpu_seconds(lambda: str(model.evaluate(X, y))), cpu_seconds(peer)
    print(f"a million rows: evaluate {ours:.1f} s, scikit-learn's nine measures {theirs:.1f} s")


@case("evaluation/reasons")
def reasons() -> None:
    X, y = flights()
    table = pl.from_pandas(X).with_columns(late=np.asarray(y) > 15).sample(120_000, seed=0)
    old = table[:20_000]
    with tempfile.TemporaryDirectory() as folder:
        data, saved = Path(folder, "data.csv"), Path(folder, "model.kigi")
        table[20_000:].write_csv(data)
        for model in (
            kigi.DecisionTreeClassifier(n_jobs=1),
            kigi.GradientBoostingClassifier(n_jobs=1),
        ):
            model.fit(old.drop("late"), old["late"]).save(saved)
            model.explain(old[:2])
            options = "--sort", "--reasons", 3, "-o", Path(folder, "list.xlsx")
            seconds = cpu_seconds(lambda: printed("predict", saved, data, *options))  # noqa: B023
            print(f"100,000 rows, {len(model.model_.trees)} trees, to a workbook: {seconds:.1f} s")
