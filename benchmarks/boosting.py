"""Fitting boosted trees beside LightGBM, XGBoost and scikit-learn, at equal settings."""

import gzip
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import kigi
from benchmarks.support.data import flights, generated
from benchmarks.support.harness import THREADS, case, fastest, in_new_process, race
from benchmarks.support.tasks import Task

FASHION = Path("/usr/share/datasets/fashion-mnist")
PEERS = ("LightGBM", "LightGBM quantized", "XGBoost", "scikit-learn")


def booster(library: str, is_regression: bool, rounds: int = 100) -> Any:
    """100 rounds of 31 leaves at rate 0.1 on 255 bins, with no sampling and no early stopping."""
    kind = "Regressor" if is_regression else "Classifier"
    if library == "kigi":
        return getattr(kigi, f"GradientBoosting{kind}")(rounds, n_jobs=THREADS)
    if library == "XGBoost":
        import xgboost

        return getattr(xgboost, f"XGB{kind}")(
            n_estimators=rounds, learning_rate=0.1, max_leaves=31, max_depth=0, max_bin=255,
            grow_policy="lossguide", tree_method="hist", enable_categorical=True, n_jobs=THREADS,
        )  # fmt: skip
    if library == "scikit-learn":
        from sklearn import ensemble

        return getattr(ensemble, f"HistGradientBoosting{kind}")(
            max_iter=rounds, early_stopping=False
        )
    import lightgbm

    return getattr(lightgbm, f"LGBM{kind}")(
        n_estimators=rounds, n_jobs=THREADS, verbose=-1, use_quantized_grad=library != "LightGBM"
    )


def fitted(library: str, X: Any, y: np.ndarray, rounds: int = 100) -> Any:
    from threadpoolctl import threadpool_limits

    model = booster(library, y.dtype.kind == "f", rounds)
    if library != "scikit-learn":
        return model.fit(as_taken_by(library, X), y)
    with threadpool_limits(THREADS):
        return model.fit(as_taken_by(library, X), y)


def as_taken_by(library: str, X: Any) -> Any:
    """The peers refuse text, so turning it into categories is part of their fit."""
    if library == "kigi" or not hasattr(X, "select_dtypes"):
        return X
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))


def held_out_loss(library: str, model: Any, X: Any, y: np.ndarray) -> float:
    X = as_taken_by(library, X)
    if y.dtype.kind == "f":
        return float(np.mean(np.square(model.predict(X) - y)))
    return float(-np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean())


def parted(X: Any, y: np.ndarray, n_training: int) -> tuple[Any, ...]:
    return X[:n_training], y[:n_training], X[n_training:], y[n_training:]


def dense(n_rows: int, n_columns: int = 28, classes: int = 2, seed: int = 0) -> tuple[Any, ...]:
    return parted(*generated(n_rows + 50_000, n_columns, classes, seed=seed), n_rows)


def late_flights(seed: int = 0) -> tuple[Any, ...]:
    X, delay = flights()
    order = np.random.default_rng(seed).permutation(len(X))
    return parted(X.iloc[order], (delay.to_numpy()[order] > 15).astype(np.int64), 260_000)


def one_hot(seed: int = 0) -> tuple[Any, ...]:
    """200,000 rows of 20 categories with 100 labels each, some far commoner than others."""
    rng, n_rows = np.random.default_rng(seed), 250_000
    codes = (100 * rng.random((n_rows, 20)) ** 3).astype(np.int32) + np.arange(0, 2000, 100)
    effects = rng.standard_normal(2000)[codes]
    signal = effects.sum(axis=1) / 3 + effects[:, 0] * effects[:, 1]
    cells = np.ones(codes.size, np.float32), codes.ravel(), np.arange(0, codes.size + 1, 20)
    y = (signal + rng.logistic(size=n_rows) > np.median(signal)).astype(np.int64)
    return parted(sparse.csr_matrix(cells, shape=(n_rows, 2000)), y, 200_000)


def survey(seed: int = 0) -> tuple[Any, ...]:
    """400,000 × 45 float64, as a business's table is: flags, ratings, counts, rounded amounts."""
    rng, n_rows = np.random.default_rng(seed), 450_000
    X, y = generated(n_rows, 45, dtype=np.float64, seed=seed)
    for column in range(45):
        values, kind = X[:, column], column % 5
        if kind < 2:  # A flag, or an amount that is mostly zero.
            is_set = values > np.quantile(values, rng.uniform(0.6, 0.97))
            X[:, column] = is_set if kind == 0 else is_set * (100 * values).round()
        elif kind < 4:
            X[:, column] = (values * rng.uniform(0.7, 2)).round().clip(-3, 8)
        else:
            X[:, column] = values.round(2)
    return parted(X, y, 400_000)


def fashion(seed: int = 0) -> tuple[Any, ...]:
    """Zalando's 60,000 and 10,000 pictures of clothes, from Debian's dataset-fashion-mnist."""

    def read(name: str, header: int) -> np.ndarray:
        content = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    parts = []
    for part in ("train", "t10k"):
        parts.append(read(f"{part}-images-idx3", 16).reshape(-1, 784).astype(np.float32))
        parts.append(read(f"{part}-labels-idx1", 8).astype(np.int64))
    return tuple(parts)


# Each table, its rounds, and the seeds over which its held-out loss is averaged.
TABLES: dict[str, tuple[Callable[..., tuple[Any, ...]], int, int]] = {
    "1k": (partial(dense, 1_000), 100, 40),
    "10k": (partial(dense, 10_000), 100, 20),
    "100k": (partial(dense, 100_000), 100, 10),
    "1m": (partial(dense, 1_000_000), 100, 2),
    "wide": (partial(dense, 50_000, 300), 100, 2),
    "flights": (late_flights, 100, 3),
    "ties": (survey, 100, 2),
    "fashion": (fashion, 20, 1),
    "regression": (partial(dense, 100_000, classes=0), 100, 80),
    "seven-classes": (partial(dense, 50_000, classes=7), 100, 3),
    "one-hot": (one_hot, 100, 3),
}


def time_fit(name: str) -> None:
    table, rounds, _ = TABLES[name]
    X, y, *_ = table()
    peers = [peer for peer in PEERS if peer != "scikit-learn" or not sparse.issparse(X)]
    fits = {library: partial(fitted, library, X, y, rounds) for library in ("kigi", *peers)}
    for peer in peers:
        booster(peer, False)  # Importing is not fitting.
    race(f"{X.shape[0]:,} × {X.shape[1]}, {rounds} rounds", fits.pop("kigi"), fits)


def compare_loss(name: str) -> None:
    table, rounds, seeds = TABLES[name]
    losses = np.zeros((2, seeds))
    for seed in range(seeds):
        X, y, *held_out = table(seed=seed)
        for i, library in enumerate(("kigi", "LightGBM")):
            losses[i, seed] = held_out_loss(library, fitted(library, X, y, rounds), *held_out)
    ours, theirs = losses.mean(axis=1)
    error = np.std(losses[0] - losses[1]) / max(1, seeds - 1) ** 0.5 / theirs
    print(
        f"  {ours / theirs - 1:+.2%} ± {error:.2%} over {seeds} seeds "
        f"(kigi {ours:.5f}, LightGBM {theirs:.5f})",
        flush=True,
    )


for table_name in TABLES:
    case(f"boost/fit/{table_name}", table_name)(time_fit)
    case(f"boost/loss/{table_name}", table_name)(compare_loss)


@case("boost/fashion-100")
def fashion_in_full() -> None:
    """All 100 rounds, beside only the peer that is fastest on 20."""
    X, y, *held_out = fashion()
    for library in ("kigi", "LightGBM quantized"):
        fitted(library, X[:2000], y[:2000], 1)
        start = time.perf_counter()
        model = fitted(library, X, y)
        seconds, loss = time.perf_counter() - start, held_out_loss(library, model, *held_out)
        print(f"  {library}: {seconds:.1f} s, held-out loss {loss:.3f}", flush=True)


@case("boost/sampling")
def sampling_by_gradient() -> None:
    """The time that kigi needs to reach the held-out loss of LightGBM's 100 rounds."""
    X, y, X_new, y_new = dense(1_000_000)
    seconds, peer = fastest(partial(fitted, "LightGBM", X, y))
    goal = held_out_loss("LightGBM", peer, X_new, y_new)
    model = booster("kigi", False, 150).set_params(subsample=0.1, sampling_method="gradient_based")
    stages = model.fit(X, y).staged_predict_proba(X_new)
    losses = np.array([-np.log(stage[np.arange(len(y_new)), y_new]).mean() for stage in stages])
    rounds = 1 + int(np.flatnonzero(losses <= goal)[0])
    ours = fastest(partial(model.set_params(n_estimators=rounds).fit, X, y))[0]
    print(f"  {seconds / ours:.1f}x ({rounds} rounds in {ours:.2f} s, LightGBM {seconds:.2f} s)")


@case("boost/other-losses")
def other_losses() -> None:
    """The losses that need a second word a row, or a quantile in each leaf."""
    X, y = generated(100_000, classes=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    for label, ours, theirs, row_weights in (
        ("weighted squared error", "squared_error", "regression", weights),
        ("Poisson", "poisson", "poisson", None),
        ("absolute error", "absolute_error", "regression_l1", None),
    ):
        models = {peer: booster(peer, True).set_params(objective=theirs) for peer in PEERS[:2]}
        models["kigi"] = booster("kigi", True).set_params(loss=ours)
        fits = {name: partial(m.fit, X, np.abs(y), row_weights) for name, m in models.items()}
        race(label, fits.pop("kigi"), fits)


@case("boost/very-wide")
def very_wide() -> None:
    """30 rounds with leaves of 20 rows, and with the smaller ones that kigi gives a short table."""
    genes, level = Task("ISLR/NCI60", "data.1", "plain", "labs").load()
    tables = (genes.to_numpy(), level), generated(200, 20_000, 0), generated(2000, 5000, 0)
    for X, y in tables:
        for rows in sorted({20, min(20, len(y) // 30)}):
            models = {peer: booster(peer, True, 30) for peer in PEERS[:2]}
            models = {peer: own.set_params(min_child_samples=rows) for peer, own in models.items()}
            models["kigi"] = booster("kigi", True, 30).set_params(min_samples_leaf=rows)
            fits = {name: partial(model.fit, X, y) for name, model in models.items()}
            race(f"{X.shape[0]:,} × {X.shape[1]:,}, leaves of {rows}", fits.pop("kigi"), fits)


@case("boost/growth")
def growth() -> None:
    """Ten times the rows, the columns and the classes. Memory includes room never touched."""
    for shape in ((10_000, 28, 3), (100_000, 28, 3), (10_000, 280, 3), (10_000, 28, 30)):
        X, y = generated(*shape)
        for rounds in (100, "auto"):
            model = kigi.GradientBoostingClassifier(rounds, n_jobs=THREADS)
            model.fit(X[:3000:10], y[:3000:10] % 3)
            tracemalloc.start()
            start, trees = time.perf_counter(), model.fit(X, y).model_.trees
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            told = f"{seconds:.2f} s, {peak / 1e6:.0f} MB, {len(trees):,} trees"
            print(f"  {shape}, {rounds} rounds: {told}", flush=True)


@case("boost/busy-core")
def beside_a_busy_process() -> None:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            time_fit("100k")
        finally:
            other.kill()


def _seconds_to_fit(library: str, n_rows: int) -> float:
    X, y = np.empty((n_rows, 28), np.float32), np.empty(n_rows, np.int64)
    for start in range(0, n_rows, 50_000):
        X[start : start + 50_000], y[start : start + 50_000] = generated(50_000, seed=start)
    fitted(library, X[:5000], y[:5000], 2)
    start = time.perf_counter()
    fitted(library, X, y)
    return time.perf_counter() - start


@case("boost/memory/1m", 1_000_000)
@case("boost/memory/10m", 10_000_000)
def peak_memory(n_rows: int) -> None:
    for library in ("kigi", "LightGBM"):
        seconds, megabytes = in_new_process(partial(_seconds_to_fit, library, n_rows))
        print(f"  {library}: {megabytes:,.0f} MB at the peak, {seconds:.2f} s", flush=True)


@case("boost/twenty-million")
def sums_do_not_overflow() -> None:
    """Every row has the largest gradient, and a root's sums are as large as they can be."""
    X = np.random.default_rng(0).integers(2, size=(20_000_000, 2)).astype(np.float32)
    y = X[:, 0].astype(np.int64)
    for weights in (None, 1.0 + X[:, 1]):
        classifier = kigi.GradientBoostingClassifier(1, learning_rate=1).fit(X, y, weights)
        regressor = kigi.GradientBoostingRegressor(1, learning_rate=1).fit(X, y, weights)
        print(
            f"  log-odds {classifier.decision_function([[0, 0], [1, 1]])} (Newton's step is ∓2),"
            f" quantities {regressor.predict([[0, 0], [1, 1]])} (0 and 1),"
            f" rows {classifier.model_.trees[0].rows}"
        )
