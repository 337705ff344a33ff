"""Scoring, evaluation sets, penalties, warm starts and staged predictions, beside their peers."""

import warnings
from collections import deque
from copy import copy

import kigi
from benchmarks.support.data import generated
from benchmarks.support.harness import THREADS, case, race


@case("training/small", 5_000)
@case("training/large", 100_000)
def training(n_rows):
    """100 rounds of 31 leaves on 28 columns, and a quarter as many rows to validate on."""
    import lightgbm
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
    X, y = generated(n_rows * 5 // 4)
    train, valid = (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])

    def ours(**settings):
        return kigi.GradientBoostingClassifier(
            100, n_iter_no_change=None, n_jobs=THREADS, **settings
        )

    def light(**settings):
        return lightgbm.LGBMClassifier(n_jobs=THREADS, verbose=-1, **settings)

    for label, sets in ("AUC on one set", [valid]), ("AUC on two sets", [train, valid]):
        race(
            label,
            lambda sets=sets: ours(scoring="roc_auc").fit(*train, eval_set=sets),
            {"LightGBM": lambda sets=sets: light(metric="auc").fit(*train, eval_set=sets)},
        )
    race(
        "L1 and least gain",
        lambda: ours(l1_regularization=1, min_split_gain=0.1).fit(*train),
        {"LightGBM": lambda: light(reg_alpha=1, min_split_gain=0.1).fit(*train)},
    )
    model, peer = ours().fit(*train), light().fit(*train)
    race(
        "100 more rounds",
        lambda: copy(model).set_params(warm_start=True, n_estimators=200).fit(*train),
        {"LightGBM": lambda: light().fit(*train, init_model=peer)},
    )
    with threadpool_limits(THREADS, "openmp"):
        staged = HistGradientBoostingClassifier(early_stopping=False).fit(*train)
        race(
            "staged probabilities",
            lambda: deque(model.staged_predict_proba(valid[0]), 0),
            {"scikit-learn": lambda: deque(staged.staged_predict_proba(valid[0]), 0)},
        )
