"""Trees and forests on several targets, beside scikit-learn's at equal settings."""

from functools import partial

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.metrics import r2_score

import kigi
from benchmarks.support.harness import THREADS, case, race
from benchmarks.vector import TARGETS, several_targets


def generated(n_rows, n_targets):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 20)).astype(np.float32)
    signal = np.sin(X[:, :5] @ random.normal(0, 0.5, (5, n_targets)))
    return X, signal + random.normal(0, 0.3, signal.shape)


@case("targets/speed/3", 3)
@case("targets/speed/20", 20)
def speed(n_targets):
    X, Y = generated(50_000, n_targets)
    ours = kigi.DecisionTreeRegressor(ccp_alpha=0, n_jobs=THREADS)
    theirs = sklearn.tree.DecisionTreeRegressor()
    race("an unpruned tree", partial(ours.fit, X, Y), {"scikit-learn": partial(theirs.fit, X, Y)})
    for max_features in 1.0, "sqrt":
        settings = {"max_features": max_features, "n_jobs": THREADS}
        ours = kigi.RandomForestRegressor(10, scale_targets=False, **settings)
        theirs = sklearn.ensemble.RandomForestRegressor(10, **settings)
        ours, theirs = (partial(own.fit, X[:20_000], Y[:20_000]) for own in (ours, theirs))
        race(f"10 trees, max_features={max_features}", ours, {"scikit-learn": theirs})


@case("targets/scaling")
def scaling():
    """The mean held-out R² of the targets of real tables, with and without `scale_targets`."""
    scores = []
    for task in TARGETS:
        X, Y, new_X, new_Y = several_targets(*task)
        models = [
            make(scale_targets=scales, n_jobs=THREADS).fit(X[:5000], Y[:5000])
            for make in (kigi.DecisionTreeRegressor, partial(kigi.RandomForestRegressor, 30))
            for scales in (True, False)
        ]
        scores.append([r2_score(new_Y, model.predict(new_X)) for model in models])
        print(f"  {task[0]}: {np.round(scores[-1], 3)}")
    print(f"  tree and forest, each scaled and not: {np.mean(scores, axis=0).round(3)}")
