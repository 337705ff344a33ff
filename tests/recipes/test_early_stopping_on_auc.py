"""LightGBM's usual script for two classes: many rounds, stopped by AUC on a validation set."""

import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

import kigi

lightgbm = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")


def test_it_stops_at_the_best_auc_and_does_as_well_as_lightgbm():
    X, y = make_classification(9000, 12, n_informative=6, weights=[0.8], flip_y=0.1, random_state=0)
    train, valid, test = ((X[start::3], y[start::3]) for start in range(3))

    peer = lightgbm.LGBMClassifier(
        n_estimators=2000, learning_rate=0.05, num_leaves=15, reg_alpha=0.5, metric="auc",
        verbose=-1, n_jobs=1,
    )  # fmt: skip
    peer.fit(*train, eval_set=[train, valid], callbacks=[lightgbm.early_stopping(30)])

    model = kigi.GradientBoostingClassifier(
        2000, learning_rate=0.05, max_leaf_nodes=15, l1_regularization=0.5, scoring="roc_auc",
        n_iter_no_change=30, n_jobs=1,
    )  # fmt: skip
    model.fit(*train, eval_set=[train, valid])

    def auc(fitted, rows):
        return roc_auc_score(rows[1], fitted.predict_proba(rows[0])[:, 1])

    on_train, on_valid = model.eval_scores_
    assert len(on_valid) == model.n_estimators_ + 30 < 2000
    assert on_valid.max() == pytest.approx(auc(model, valid))
    assert on_train[:30] == pytest.approx(peer.evals_result_["training"]["auc"][:30], abs=0.01)
    assert auc(model, test) > 0.99 * auc(peer, test)
