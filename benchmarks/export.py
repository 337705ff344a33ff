"""Exports beside m2cgen's, and converted models beside the libraries that trained them."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import kigi
from benchmarks.support.data import flights, generated
from benchmarks.support.harness import THREADS, case, race

# Both headers predict the same rows, one call a row, and the quickest of several passes counts.
_C_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
void predict(double *row, double *shares);
int main(int argc, char **argv) {
    long rows = atol(argv[2]), columns = atol(argv[3]);
    double *X = malloc(rows * columns * sizeof *X), shares[2], total = 0, best = 1e9;
    if (argc != 4 || !fread(X, sizeof *X, rows * columns, fopen(argv[1], "rb"))) return 1;
    for (int pass = 0; pass < 7; pass++) {
        clock_t start = clock();
        total = 0;
        for (long i = 0; i < rows; i++) {
            predict(X + i * columns, shares);
            total += shares[1];
        }
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        best = seconds < best ? seconds : best;
    }
    printf("%g %.17g", best / rows, total / rows);
}
"""
_KIGI_ENTRY = """
void predict(double *values, double *shares) {
    kigi_row row;
    memcpy(&row, values, sizeof row);
    kigi_predict_proba(&row, shares);
}
"""
_M2CGEN_ENTRY = "\nvoid predict(double *row, double *shares) { score(row, shares); }\n"


def _lightgbm(X: Any, y: Any) -> Any:
    """100 trees of 31 leaves."""
    import lightgbm

    return lightgbm.LGBMClassifier(n_jobs=THREADS, verbose=-1).fit(X, y)


def _numeric(table: str) -> tuple[np.ndarray, np.ndarray]:
    if table == "generated":
        return generated(40_000, dtype=np.float64)
    X, delay = flights()
    rows = np.random.default_rng(0).permutation(len(X))[:40_000]
    return X.select_dtypes("number").to_numpy(np.float64)[rows], delay.to_numpy()[rows] > 15


def _time_c(source: str, X: np.ndarray) -> tuple[float, ...]:
    """Seconds to compile, seconds a row, and the mean probability."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source, "utf-8")
        Path(folder, "main.c").write_text(_C_DRIVER)
        X.tofile(Path(folder, "rows"))
        start = time.perf_counter()
        subprocess.run(["gcc", "-O2", "-c", "model.c"], cwd=folder, check=True)
        compiling = time.perf_counter() - start
        subprocess.run(["gcc", "-O2", "main.c", "model.o", "-lm"], cwd=folder, check=True)
        printed = subprocess.check_output(["./a.out", "rows", *map(str, X.shape)], cwd=folder)
    return compiling, *map(float, printed.split())


@case("export/generated", "generated")
@case("export/flights", "flights")
def beside_m2cgen(table: str) -> None:
    import m2cgen

    X, y = _numeric(table)
    source = _lightgbm(X[:20_000], y[:20_000])
    model = kigi.convert(source)
    scripts = model.export("javascript"), m2cgen.export_to_javascript(source)
    for label, blank in (("JavaScript", ""), ("JavaScript without white space", r"\s")):
        ours, theirs = (len(re.sub(blank, "", script).encode()) for script in scripts)
        print(f"  {label}: {ours / theirs:.2f} of the size (kigi {ours:,} B, m2cgen {theirs:,} B)")
    ours = _time_c(model.export("c") + _KIGI_ENTRY, X[20_000:])
    theirs = _time_c(m2cgen.export_to_c(source) + _M2CGEN_ENTRY, X[20_000:])
    np.testing.assert_allclose(ours[2], theirs[2], 1e-9)
    times = f"kigi {ours[1] * 1e6:.2f} µs, m2cgen {theirs[1] * 1e6:.2f} µs"
    print(f"  C, a row: {theirs[1] / ours[1]:.1f}x ({times})")
    print(f"  C, gcc -O2: kigi {ours[0]:.2f} s, m2cgen {theirs[0]:.2f} s")


@case("convert/generated", "generated")
@case("convert/flights", "flights")
def beside_lightgbm(table: str) -> None:
    if table == "generated":
        X, y = generated(300_000)
    else:
        X, delay = flights()
        X, y = X.astype(dict.fromkeys(["carrier", "origin", "dest"], "category")), delay > 15
        X.loc[::11, "dep_delay"] = X.loc[::13, "dest"] = np.nan
    source = _lightgbm(X[::5], y[::5])
    model = kigi.convert(source).set_params(n_jobs=THREADS)
    for rows in (X, X[:1000], X[:1]):
        results = race(
            f"{len(rows):,} rows",
            lambda rows=rows: model.predict_proba(rows),
            {"LightGBM": lambda rows=rows: source.booster_.predict(rows, num_threads=THREADS)},
        )
        np.testing.assert_allclose(results["kigi"][:, 1], results["LightGBM"], 1e-9)
