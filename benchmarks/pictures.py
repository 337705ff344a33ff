"""The time and size of a report on a large table."""

from typing import Any

import kigi
from benchmarks.support.data import flights, generated
from benchmarks.support.harness import THREADS, case, fastest

ROWS = 100_000


def _time_reports(estimator: Any, X: Any, y: Any) -> None:
    estimator.set_params(n_jobs=THREADS).fit(X[:ROWS], y[:ROWS])
    for rows in (slice(100), slice(ROWS, ROWS + 100)):  # Compile and import before timing.
        estimator.report(X[rows], y[rows])
    for name, rows in (("training rows", slice(ROWS)), ("other rows", slice(ROWS, 2 * ROWS))):
        seconds, report = fastest(lambda rows=rows: estimator.report(X[rows], y[rows]))
        print(f"  {name}: {seconds:.1f} s, {len(str(report).encode()) / 1e6:.2f} MB", flush=True)


@case("pictures/report-tree")
def report_tree() -> None:
    _time_reports(kigi.DecisionTreeClassifier(), *generated(2 * ROWS))


@case("pictures/report-unpruned")
def report_unpruned() -> None:
    _time_reports(kigi.DecisionTreeClassifier(ccp_alpha=0), *generated(2 * ROWS, classes=10))


@case("pictures/report-boost")
def report_boost() -> None:
    _time_reports(kigi.GradientBoostingRegressor(n_estimators=300), *flights())
