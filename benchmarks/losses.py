"""Each loss beside LightGBM's, at equal settings: the time of a fit, and the held-out score."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics

import kigi
from benchmarks.support.data import generated
from benchmarks.support.harness import THREADS, case, race

ROWS, HELD_OUT = 100_000, 100_000


class Job(NamedTuple):
    name: str
    y: np.ndarray
    ours: dict[str, Any]
    theirs: dict[str, Any]
    loss: Any  # Of the held-out targets and predictions.
    offset: np.ndarray | None = None


def lopsided(y: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cost = np.where(raw < y, 3.0, 1.0)
    return cost * (raw - y), cost


def jobs(signal: np.ndarray) -> Iterator[Job]:
    rng, count = np.random.default_rng(0), len(signal)
    noisy, years = signal + rng.standard_t(5, count), rng.uniform(0.05, 1, count)
    rate = np.exp(signal / 2 - 1)
    claims = rng.poisson(rate * years)

    def named(name: str, y: np.ndarray, loss: Any, offset: Any = None) -> Job:
        return Job(name, y, {"loss": name}, {"objective": name}, loss, offset)

    yield named(
        "tweedie", rng.gamma(2 * claims, 1000), partial(metrics.mean_tweedie_deviance, power=1.5)
    )
    yield named("gamma", rng.gamma(2, 1000 * rate), metrics.mean_gamma_deviance)
    poisson = named("poisson", claims * 1.0, metrics.mean_poisson_deviance)
    yield poisson._replace(name="poisson with an offset", offset=np.log(years))
    yield poisson
    yield Job("squared_error", noisy, {}, {}, metrics.mean_squared_error)
    absolute = named("absolute_error", noisy, metrics.mean_absolute_error)
    yield absolute._replace(theirs={"objective": "l1"})
    ours, theirs = {"loss": "quantile", "quantile": 0.9}, {"objective": "quantile", "alpha": 0.9}
    yield Job("quantile", noisy, ours, theirs, partial(metrics.mean_pinball_loss, alpha=0.9))
    # LightGBM's threshold is fixed, so it is given the one at which kigi's settles.
    theirs = {"objective": "huber", "alpha": np.quantile(np.abs(noisy - signal), 0.9)}
    yield named("huber", noisy, metrics.mean_absolute_error)._replace(theirs=theirs)
    yield Job("log_loss", (noisy > 0).astype(int), {}, {}, metrics.log_loss)
    yield Job(
        "custom", noisy, {"loss": lopsided}, {"objective": lopsided},
        lambda y, raw: np.mean(lopsided(y, raw)[0] * (raw - y)),
    )  # fmt: skip


def table() -> tuple[np.ndarray, np.ndarray]:
    X, y = generated(ROWS + HELD_OUT, 28, classes=0)
    return X, (y - y.mean()) / y.std()


@case("losses/pointwise")
def pointwise() -> None:
    """100 rounds of 31 leaves at rate 0.1, on 100,000 × 28."""
    import lightgbm

    X, signal = table()
    for job in jobs(signal):
        kind = "Classifier" if job.name == "log_loss" else "Regressor"
        ours = getattr(kigi, f"GradientBoosting{kind}")(100, n_jobs=THREADS, **job.ours)
        theirs = getattr(lightgbm, f"LGBM{kind}")(n_jobs=THREADS, verbose=-1, **job.theirs)
        rows, new = (X[:ROWS], job.y[:ROWS]), X[ROWS:]
        offset, added = (None, None) if job.offset is None else np.split(job.offset, [ROWS])
        peer = partial(theirs.fit, *rows, init_score=offset)
        race(job.name, partial(ours.fit, *rows, offset=offset), {"LightGBM": peer})
        if kind == "Classifier":
            both = ours.predict_proba(new), theirs.predict_proba(new)
        else:
            exposure = 1 if added is None else np.exp(added)
            both = ours.predict(new, added), theirs.predict(new) * exposure
        found, wanted = (job.loss(job.y[ROWS:], predicted) for predicted in both)
        print(f"    held-out loss: {found / wanted - 1:+.2%} ({found:.5g}, LightGBM {wanted:.5g})")


@case("losses/ranking")
def ranking() -> None:
    """The same settings and table, in groups of three sizes."""
    import lightgbm

    (X, signal), rng = table(), np.random.default_rng(0)
    for size in (20, 125, 1000):
        groups = np.arange(len(X)) // size
        merit = signal + rng.normal(size=len(X)) + rng.normal(size=len(X))[groups] / 2
        y = np.digitize(merit, [0.5, 1.5, 2.5, 3.5])
        rows, sizes = (X[:ROWS], y[:ROWS]), np.bincount(groups[:ROWS])
        ours = kigi.GradientBoostingRanker(100, n_jobs=THREADS)
        theirs = lightgbm.LGBMRanker(n_jobs=THREADS, verbose=-1)
        peer = {"LightGBM": partial(theirs.fit, *rows, group=sizes)}
        race(f"groups of {size}", partial(ours.fit, *rows, groups=groups[:ROWS]), peer)
        gains = 2.0 ** y[ROWS:].reshape(-1, size) - 1
        found, wanted = (
            metrics.ndcg_score(gains, model.predict(X[ROWS:]).reshape(-1, size), k=10)
            for model in (ours, theirs)
        )
        print(
            f"    held-out NDCG@10: {found / wanted - 1:+.2%} ({found:.4f}, LightGBM {wanted:.4f})"
        )
