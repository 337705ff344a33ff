"""Path-dependent SHAP values and their interactions, beside other programs."""

from functools import partial

import numpy as np
import pandas as pd

import kigi
from benchmarks.prediction import boosters
from benchmarks.support.data import generated
from benchmarks.support.harness import THREADS, case, race


@case("shap/booster", 10_000)
def booster(n_rows):
    """Each library explains its own model; shap and WOODELF explain LightGBM's."""
    import shap
    import woodelf
    import xgboost

    X, y = generated(100_000)
    ours, light, xgb = boosters(X, y, 31)
    rows = generated(n_rows, seed=1)[0]
    frame = pd.DataFrame(rows, columns=light.booster_.feature_name())
    peers = {
        "XGBoost": lambda: xgb.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True),
        "LightGBM": lambda: light.predict(rows, pred_contrib=True),
        "shap": lambda: shap.TreeExplainer(light).shap_values(rows),
        "WOODELF": lambda: woodelf.WoodelfExplainer(light).shap_values(frame),
    }
    race(f"{n_rows} rows", lambda: ours.explain(rows), peers)


@case("shap/tree")
def deep_tree():
    """One unpruned tree of 20,000 rows."""
    import shap
    from sklearn.tree import DecisionTreeRegressor

    X, y = generated(20_000, classes=0)
    ours = kigi.DecisionTreeRegressor(ccp_alpha=0, n_jobs=THREADS).fit(X, y)
    peer = shap.TreeExplainer(DecisionTreeRegressor(random_state=0).fit(X, y))
    rows = np.ascontiguousarray(X[:200])
    race("200 rows", lambda: ours.explain(rows), {"shap": lambda: peer.shap_values(rows)})


@case("shap/interactions", 1_000)
def interactions(n_rows):
    """XGBoost's own 100 trees of 31 leaves, on 28 columns and on 8."""
    import xgboost

    X, y = generated(20_000)
    by_leaf = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    for columns in (28, 8):
        peer = xgboost.XGBClassifier(n_estimators=100, n_jobs=THREADS, **by_leaf)
        booster, rows = peer.fit(X[:, :columns], y).get_booster(), X[:n_rows, :columns].copy()
        ours = kigi.convert(peer).set_params(n_jobs=THREADS)
        theirs = partial(booster.predict, xgboost.DMatrix(rows), pred_interactions=True)
        found = race(
            f"{n_rows} rows of {columns} columns",
            partial(ours.explain, rows, interactions=True),
            {"XGBoost": theirs},
        )
        gap = np.abs(found["kigi"].interactions - found["XGBoost"][:, :-1, :-1]).max()
        print(f"    largest difference {gap:.1e}")
