"""Each feature through NumPy, pandas, Polars and the command, at a size and at ten times it.

Figures are CPU seconds on one thread, from one run each. NumPy gets the same table as an array of
objects. The command runs in this process, so add its start-up, which is the case `start`.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl

import kigi
from benchmarks.support.harness import case, fastest

INTERFACES = "numpy", "pandas", "polars"
TARGETS = "returned", "cost", "claims", "grade"
PHRASES = "至急お願いします 箱が破損 ギフト包装 再配達を希望 サイズ違い 領収書が必要 置き配で"


@cache
def orders(rows: int) -> pl.DataFrame:
    """A date, free text, a code of many labels, a category and four numbers, then the targets."""
    rng = np.random.default_rng(rows)
    day, shop = rng.integers(730, size=rows), rng.integers(rows // 20, size=rows)
    said, (a, b, c, d) = rng.integers(7, size=(rows, 3)), rng.normal(size=(4, rows))
    phrases = np.array(PHRASES.split())[said]
    score = np.sin(2 * a) + b * c / 2 + (day % 7 > 4) + (said == 1).any(axis=1) + np.sin(shop) / 2
    noisy = score + rng.normal(size=(4, rows)) / 2
    return pl.DataFrame({
        "ordered": np.datetime64("2024-01-01") + day,
        "note": ["。".join([*own, f"{n}便"]) for own, n in zip(phrases, day, strict=True)],
        "shop": [f"S{k:04}" for k in shop],
        "region": rng.choice(list("東西南北"), rows),
        "price": np.exp(7 + a).round(), "weight": (5 + b).round(2),
        "distance": (50 + 9 * c).round(1), "years": np.exp(d / 3).round(2),
        "returned": np.where(noisy[0] > 1.8, "yes", "no"),
        "cost": (100 + 20 * noisy[1]).round(1),
        "claims": (rng.poisson(np.exp(noisy[2] / 2 - 1.5)) * rng.gamma(2, 50, rows)).round(),
        "grade": np.digitize(noisy[3], [0, 1, 2]),
    })  # fmt: skip


def sales(rows: int) -> pl.DataFrame:
    """200 days of each shop, of which the last 14 are still to come."""
    rng, (shop, day) = np.random.default_rng(rows), np.divmod(np.arange(rows), 200)
    price = rng.choice([80, 100], rows)
    sold = rng.poisson((20 + shop % 30) * (1 + (day % 7 > 4) / 2) * 100 / price)
    table = {"day": np.datetime64("2024-01-01") + day, "shop": [f"S{k}" for k in shop]}
    return pl.DataFrame(
        {**table, "price": price, "sold": np.where(day < 186, sold, np.nan)}
    ).fill_nan(None)


def given_as(interface: str, table: Any) -> Any:
    return table if interface == "polars" else getattr(table, f"to_{interface}")()


class Feature(NamedTuple):
    use: Callable[..., Any]  # Takes the model, X and y. Unless `is_fitted`, it fits the model.
    command: str | None
    model: Callable[[], Any]
    targets: tuple[str, ...] = ("returned",)
    rows: int = 2000
    is_fitted: bool = False


def fit(model: Any, X: Any, y: Any) -> Any:
    return model.fit(X, y)


def shortage(y: Any, raw: Any) -> tuple[Any, Any]:
    cost = np.where(raw < y, 5.0, 1.0)
    return cost * (raw - y), cost


def with_exposure(model: Any, X: Any, y: Any) -> Any:
    return model.set_params(exposure_column=7 if isinstance(X, np.ndarray) else "years").fit(X, y)


def by_shop(model: Any, X: Any, y: Any) -> Any:
    return model.fit(X, y, groups=X[:, 2] if isinstance(X, np.ndarray) else X["shop"])


def with_more_rounds(model: Any, X: Any, y: Any) -> Any:
    return kigi.load("m.kigi").set_params(warm_start=True, n_estimators=150).fit(X, y)


def saved_and_used(model: Any, X: Any, y: Any) -> Any:
    model.save("o.kigi")
    return kigi.load("o.kigi").predict(X)


def made(name: str, *args: Any, **settings: Any) -> Callable[[], Any]:
    return lambda: getattr(kigi, name)(*args, n_jobs=1, **settings)


classifier = partial(made, "GradientBoostingClassifier")
regressor = partial(made, "GradientBoostingRegressor")
TREE, BOOST = made("DecisionTreeClassifier"), "fit --model boost --set n_estimators=100"
using = partial(Feature, model=classifier(100), is_fitted=True)
FEATURES = {
    "derive": Feature(fit, BOOST, classifier(100)),
    "tree": Feature(fit, "fit", TREE),
    "segments": using(lambda m, X, y: m.segments(), "show m.kigi --segments", model=TREE),
    "evaluate": using(lambda m, X, y: str(m.evaluate(X, y)), "evaluate m.kigi t.csv"),
    # Only the command words its reasons. The others stop at the SHAP values.
    "reasons": using(
        lambda m, X, y: m.explain(X), "predict m.kigi t.csv --sort --reasons 3 -o o.csv"),
    "interactions": using(
        lambda m, X, y: m.explain(X, interactions=True),
        "explain m.kigi t.csv --interactions -o o.csv", rows=300),
    "staged": using(lambda m, X, y: deque(m.staged_predict_proba(X), 0), None),
    "save": using(saved_and_used, "predict m.kigi t.csv -o o.csv"),
    "warm-start": using(with_more_rounds, "fit --warm-start m.kigi --set n_estimators=150"),
    "report": Feature(
        lambda m, X, y: m.fit(X, y).report(X, y).save("o.html"), f"{BOOST} --report o.html",
        classifier(100)),
    "anomalies": Feature(
        lambda m, X, y: m.fit(X).anomalies(X), "anomalies t.csv", made("AnomalyDetector"), ()),
    "tweedie": Feature(
        with_exposure, f"{BOOST} --loss tweedie --exposure years", regressor(100, loss="tweedie"),
        ("claims",)),
    "custom-loss": Feature(fit, None, regressor(100, loss=shortage), ("cost",)),
    "quantiles": Feature(
        fit, f"{BOOST} --quantile 0.1,0.5,0.9",
        regressor(100, loss="quantile", quantile=[0.1, 0.5, 0.9]), ("cost",)),
    "ranker": Feature(
        by_shop, f"{BOOST} --task rank --group shop", made("GradientBoostingRanker", 100),
        ("grade",)),
    "scoring": Feature(
        fit, f"{BOOST} --scoring roc_auc --set n_iter_no_change=20",
        classifier(100, scoring="roc_auc", n_iter_no_change=20)),
    "additive": Feature(
        fit, "fit --interactions none", classifier(interaction_cst="no_interactions"), rows=300),
    "compression": Feature(
        fit, "fit --model boost --leaves 500", classifier(max_total_leaves=500), rows=300),
    "targets": Feature(
        fit, "fit --model boost --task regress", regressor(), ("cost", "grade"), rows=300),
}  # fmt: skip


def command(line: str) -> None:
    from kigi.cli import main

    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        status = main(line.split())
    assert not status, said.getvalue()


def calls_of(feature: Feature, rows: int) -> dict[str, Callable[[], Any]]:
    """By interface. A fitted model gets rows that it has not seen."""

    def inputs(interface: str, table: pl.DataFrame) -> tuple[Any, Any]:
        y = table.select(feature.targets)
        y = given_as(interface, y.to_series() if y.width == 1 else y) if y.width else None
        return given_as(interface, table.drop(TARGETS)), y

    calls, table = {}, orders(rows)
    for interface in INTERFACES:
        model = feature.model()
        if feature.is_fitted:
            model.fit(*inputs(interface, orders(feature.rows + 1))).save("m.kigi")
        calls[interface] = partial(feature.use, model, *inputs(interface, table))
    if line := feature.command:
        table.drop(set(TARGETS).difference(feature.targets)).write_csv("t.csv")
        if line.startswith("fit"):
            line += " t.csv -o o.kigi" + "".join(f" -t {name}" for name in feature.targets)
        calls["command"] = partial(command, line)
    return calls


def forecasts(rows: int) -> dict[str, Callable[[], Any]]:
    def forecast(table: Any) -> Any:
        return (
            kigi.Forecaster(14)
            .fit(table, time="day", target="sold", by="shop", known=["price"])
            .predict()
        )

    (table := sales(rows)).write_csv("t.csv")
    line = "forecast t.csv --time day -t sold --by shop --known price --horizon 14 -o o.csv"
    calls = {own: partial(forecast, given_as(own, table)) for own in INTERFACES[1:]}
    return calls | {"command": partial(command, line)}


def cpu_seconds(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def compare(calls_at: Callable[[int], dict[str, Callable[[], Any]]], rows: int) -> None:
    home, one_thread = Path.cwd(), patch.dict(os.environ, OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder, one_thread:
        os.chdir(folder)
        try:
            calls = calls_at(rows)
            calls.get("command", calls["polars"])()  # Imports and kernels are loaded.
            small = {name: cpu_seconds(call) for name, call in calls.items()}
            large = {name: cpu_seconds(call) for name, call in calls_at(10 * rows).items()}
        finally:
            os.chdir(home)
    cells = (f"{name} {small[name]:.2f} / {large[name]:.2f}" for name in small)
    print(f"  {rows:,} / {10 * rows:,} rows: {', '.join(cells)}", flush=True)


@case("interfaces/start")
def start() -> None:
    modules = "import kigi.cli.app, kigi.estimators.boosting"
    seconds = fastest(partial(subprocess.run, [sys.executable, "-c", modules], check=True))[0]
    print(f"  {seconds:.2f} s on the clock")


case("interfaces/forecast", forecasts, 2000)(compare)
for name, feature in FEATURES.items():
    case(f"interfaces/{name}", partial(calls_of, feature), feature.rows)(compare)
