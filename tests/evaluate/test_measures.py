"""The measures against scikit-learn's, and their intervals against repeated samples."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from kigi.explain.measures.evaluation import Evaluation
from kigi.explain.measures.measures import measures_of
from kigi.explain.measures.scored import Intervals, ScoredRows


def two_classes(n, seed=0, shift=-2.0, decimals=9, **more):
    random = np.random.default_rng(seed)
    p = (1 / (1 + np.exp(-shift - 1.5 * random.normal(size=n)))).round(decimals)
    y = (random.random(n) < p).astype(int)
    return ScoredRows("unknown", y, 1 * (p > 0.5), np.c_[1 - p, p], classes=["no", "yes"], **more)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("positive", [0, 1])
def test_two_classes_equal_scikit_learn(weighted, decimals, positive):
    w = np.random.default_rng(1).random(3000) if weighted else None
    scored = two_classes(3000, decimals=decimals, weights=w, positive=positive)
    y, p, said = (
        scored.actual == positive,
        scored.outputs[:, positive],
        scored.predicted == positive,
    )
    expected = {
        name: getattr(metrics, f"{name}_score")(y, given, sample_weight=w)
        for given, names in (
            (p, "roc_auc average_precision"),
            (said, "accuracy balanced_accuracy precision recall f1"),
        )
        for name in names.split()
    }
    expected["log_loss"] = metrics.log_loss(y, p, sample_weight=w)
    expected["brier_score"] = metrics.brier_score_loss(y, p, sample_weight=w)
    evaluation = Evaluation(scored)
    assert evaluation.metrics == pytest.approx({**expected, "lift": evaluation.metrics["lift"]})
    for at, rows, precision, recall, _ in evaluation.thresholds[::17].iter_rows():
        assert rows == (p >= at).sum()
        assert precision == pytest.approx(metrics.precision_score(y, p >= at, sample_weight=w))
        assert recall == pytest.approx(metrics.recall_score(y, p >= at, sample_weight=w))


def test_lift_and_calibration_equal_a_plain_count():
    scored = two_classes(2000)
    y, p, evaluation = scored.actual, scored.outputs[:, 1], Evaluation(scored)
    assert evaluation.metrics["lift"] == pytest.approx(y[np.argsort(-p)[:200]].mean() / y.mean())
    actual, predicted = calibration_curve(y, p, n_bins=10, strategy="quantile")
    assert evaluation.calibration["actual"].to_list() == pytest.approx(actual)
    assert evaluation.calibration["predicted"].to_list() == pytest.approx(predicted)


def test_many_classes_equal_scikit_learn():
    random = np.random.default_rng(0)
    p = random.dirichlet(np.ones(4), 1000)
    y, said = (p.cumsum(axis=1) < random.random((1000, 1))).sum(axis=1), p.argmax(axis=1)
    scored = ScoredRows("unknown", y, said, p, classes=[*"abcd"])
    assert Evaluation(scored).metrics == pytest.approx({
        "accuracy": metrics.accuracy_score(y, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said),
        "f1_macro": metrics.f1_score(y, said, average="macro"),
        "roc_auc_ovr": metrics.roc_auc_score(y, p, multi_class="ovr"),
        "log_loss": metrics.log_loss(y, p),
        "brier_score": np.square(p - np.eye(4)[y]).sum(axis=1).mean(),
    })  # fmt: skip


def test_quantities_equal_scikit_learn():
    y, noise, weights = np.random.default_rng(0).random((3, 500))
    said = y + noise - 0.4
    bounds = Intervals(0.9, said - 0.3, said + 0.3)
    scored = ScoredRows("unknown", y, said, weights=weights, intervals=bounds)
    names = "mean_absolute_error", "mean_squared_error", "root_mean_squared_error"
    assert Evaluation(scored).metrics == pytest.approx({
        **{name: getattr(metrics, name)(y, said, sample_weight=weights) for name in names},
        "r2": metrics.r2_score(y, said, sample_weight=weights),
        "bias": np.average(noise - 0.4, weights=weights),
        "coverage": np.average(abs(noise - 0.4) <= 0.3, weights=weights),
    })  # fmt: skip


def test_a_rare_class_does_not_lead_with_accuracy():
    assert measures_of(two_classes(2000))[0].name == "roc_auc"
    assert measures_of(two_classes(2000, shift=0))[0].name == "accuracy"


def test_intervals_hold_the_true_value_about_95_times_in_100():
    truth = Evaluation(two_classes(200_000, seed=999)).metrics
    held = [
        [own.interval[0] <= truth[own.name] <= own.interval[1] for own in measures_of(scored)]
        for scored in (two_classes(700, seed) for seed in range(60))
    ]
    assert np.mean(held, axis=0).min() > 0.85
    assert 0.92 < np.mean(held) < 0.985


def test_copies_of_a_row_in_one_group_do_not_narrow_an_interval():
    y = np.random.default_rng(0).normal(size=100)
    once = ScoredRows("unknown", y, np.zeros(100))
    copied = ScoredRows("unknown", y.repeat(20), np.zeros(2000), groups=np.arange(100).repeat(20))
    assert measures_of(copied)[0].interval == pytest.approx(measures_of(once)[0].interval)


@pytest.mark.parametrize("lang", ["en", "ja"])
@pytest.mark.parametrize("n", [1, 2, 12, 500])
def test_any_number_of_rows_is_told_without_nan(n, lang):
    y = np.arange(n, dtype=float)
    for scored in two_classes(n), two_classes(n, shift=0), ScoredRows("unknown", y, y + 1):
        assert "nan" not in str(Evaluation(scored, lang))
