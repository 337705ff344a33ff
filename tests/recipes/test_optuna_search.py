"""An Optuna search that prunes poor trials by their held-out loss, as is usual with LightGBM."""

import pytest
from sklearn.datasets import make_friedman1

import kigi

lightgbm, optuna = pytest.importorskip("lightgbm"), pytest.importorskip("optuna")
pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")

X, y = make_friedman1(2000, noise=1, random_state=0)
TRAIN, VALID, ROUNDS = (X[:1400], y[:1400]), (X[1400:], y[1400:]), 60


def report(trial, number, loss):
    trial.report(loss, number)
    if trial.should_prune():
        raise optuna.TrialPruned


def with_kigi(trial, rate, leaves, l1):
    model = kigi.GradientBoostingRegressor(
        ROUNDS, learning_rate=rate, max_leaf_nodes=leaves, l1_regularization=l1,
        n_iter_no_change=None, n_jobs=1,
    )  # fmt: skip
    model.fit(*TRAIN, eval_set=VALID, callbacks=[lambda n, scores: report(trial, n, scores[-1])])
    return model


def with_lightgbm(trial, rate, leaves, l1):
    def callback(env):
        report(trial, env.iteration + 1, env.evaluation_result_list[-1][2])

    model = lightgbm.LGBMRegressor(
        n_estimators=ROUNDS, learning_rate=rate, num_leaves=leaves, reg_alpha=l1, verbose=-1,
        n_jobs=1,
    )  # fmt: skip
    return model.fit(*TRAIN, eval_set=[VALID], callbacks=[callback])


def search(fit):
    def objective(trial):
        rate = trial.suggest_float("rate", 0.01, 0.4, log=True)
        leaves, l1 = trial.suggest_int("leaves", 4, 32), trial.suggest_float("l1", 0, 5)
        return ((fit(trial, rate, leaves, l1).predict(VALID[0]) - VALID[1]) ** 2).mean()

    pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=10)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
    study.optimize(objective, n_trials=15)
    return study


def test_it_prunes_the_same_trials_and_finds_as_good_a_model():
    ours, theirs = search(with_kigi), search(with_lightgbm)
    pruned = [trial for trial in ours.trials if trial.state.name == "PRUNED"]
    assert len(pruned) >= 3
    assert all(trial.last_step < ROUNDS for trial in pruned)
    pairs = zip(ours.trials, theirs.trials, strict=True)
    assert sum(own.state == other.state for own, other in pairs) >= 13
    assert ours.best_trial.intermediate_values[ROUNDS] == pytest.approx(ours.best_value)
    assert ours.best_value < 1.05 * theirs.best_value
