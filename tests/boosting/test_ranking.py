"""LambdaMART, against plain loops, scikit-learn's NDCG and LightGBM."""

import pickle

import numpy as np
import pytest
import sklearn
from searches import mean_ndcg, searches
from sklearn.model_selection import GroupKFold, cross_val_score

import kigi
from kigi import GradientBoostingRanker
from kigi.kernels.ranking.groups import RankedGroups

X, Y, GROUPS = searches(400, 16)
NEW_X, NEW_Y, NEW_GROUPS = searches(600, 16, seed=1)


@pytest.fixture(scope="module")
def plain():
    return GradientBoostingRanker(30).fit(X, Y, groups=GROUPS)


def naive_gradients(y, scores, top):
    order, gains = np.argsort(-scores, kind="stable"), 2.0**y - 1
    discounts = 1 / np.log2(np.arange(len(y)) + 2)
    ideal = np.sort(gains)[::-1][:top] @ discounts[:top]
    gradients, hessians, pull = np.zeros(len(y)), np.zeros(len(y)), 0.0
    for i in range(min(top, len(y))):
        for j in range(i + 1, len(y)):
            better, worse = sorted(order[[i, j]], key=lambda row: -y[row])
            lead = scores[better] - scores[worse]
            swap = (gains[better] - gains[worse]) * (discounts[i] - discounts[j]) / ideal
            swap /= 0.01 + abs(lead) if np.ptp(scores) else 1
            wrong = 1 / (1 + np.exp(lead))
            gradients[[better, worse]] += -wrong * swap, wrong * swap
            hessians[[better, worse]] += wrong * (1 - wrong) * swap
            pull += 2 * wrong * swap
    return np.array([gradients, hessians]) * (np.log2(1 + pull) / pull if pull else 1)


@pytest.mark.kernels
@pytest.mark.parametrize("digits", [-2, 0, 9])
def test_gradients_and_ndcg_equal_plain_loops(digits):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(6), [1, 2, 7, 40, 1600, 5]))
    y = rng.integers(0, 5, len(groups)) * (groups != 5) * 1.0
    scores, laid_out = rng.normal(size=len(y)).round(digits), RankedGroups(groups, y)
    found = laid_out.gradients(scores, 4, 2)
    for rows in (groups == group for group in range(6)):
        wanted = naive_gradients(y[rows], scores[rows], 4) if np.ptp(y[rows]) else 0
        np.testing.assert_allclose(found[:, rows], wanted, 1e-4, 1e-5)
    assert laid_out.ndcg(scores, 5).mean() == pytest.approx(mean_ndcg(y, scores, groups, 5))


def test_the_lightgbm_ranking_recipe():
    lightgbm = pytest.importorskip("lightgbm")
    held_x, held_y, held_groups = searches(300, 16, seed=2)
    theirs = lightgbm.train(
        {"objective": "lambdarank", "ndcg_eval_at": 10, "verbose": -1, "num_threads": 1},
        train := lightgbm.Dataset(X, Y, group=np.bincount(GROUPS)),
        300,
        [train.create_valid(held_x, held_y, group=np.bincount(held_groups))],
        callbacks=[lightgbm.early_stopping(30, verbose=False)],
    )
    ours = GradientBoostingRanker(300, n_iter_no_change=30)
    ours.fit(X, Y, groups=GROUPS, eval_set=(held_x, held_y, held_groups))
    wanted = mean_ndcg(NEW_Y, theirs.predict(NEW_X), NEW_GROUPS)
    assert ours.score(NEW_X, NEW_Y, groups=NEW_GROUPS) > 0.99 * wanted
    assert len(ours.validation_loss_) == ours.n_estimators_ + 30
    best = mean_ndcg(held_y, ours.predict(held_x), held_groups)
    assert 1 - ours.validation_loss_.min() == pytest.approx(best)
    default = GradientBoostingRanker().fit(X, Y, groups=GROUPS)
    assert default.score(NEW_X, NEW_Y, groups=NEW_GROUPS) > wanted


def test_groups_may_be_any_ids_in_any_order(plain):
    place = np.arange(len(Y)) - np.searchsorted(GROUPS, GROUPS)
    dealt = np.argsort(place, kind="stable")
    names = [f"検索 {group}" for group in GROUPS[dealt]]
    other = GradientBoostingRanker(30, n_jobs=2).fit(X[dealt], Y[dealt], groups=names)
    np.testing.assert_array_equal(other.predict(NEW_X), plain.predict(NEW_X))


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        (Y, None, "needs groups"),
        (Y, np.bincount(GROUPS), "LightGBM's group sizes"),
        (Y, np.arange(len(Y)), "no order to learn"),
        (Y, np.where(np.arange(len(Y)) == 3, np.nan, GROUPS), "missing in row 3"),
        (Y, [None, *map(str, GROUPS[1:])], "missing in row 0"),
        (Y - 1, GROUPS, "holds -1"),
        (Y * 100, GROUPS, "from 0 to 30"),
    ],
)
def test_bad_groups_and_grades_are_named(y, groups, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRanker(2).fit(X, y, groups=groups)


def test_one_very_large_group_is_learned():
    big_x, big_y, _ = searches(2, 20_000)
    ranker = GradientBoostingRanker(20).fit(big_x, big_y, groups=np.zeros(len(big_y)))
    assert big_y[np.argsort(-ranker.predict(big_x))[:10]].mean() > 3


def test_a_ranker_is_saved_explained_traced_and_exported(plain, tmp_path):
    plain.save(tmp_path / "ranker.kigi")
    scores = plain.predict(NEW_X[:20])
    for copy in (kigi.load(tmp_path / "ranker.kigi"), pickle.loads(pickle.dumps(plain))):
        assert isinstance(copy, GradientBoostingRanker)
        np.testing.assert_array_equal(copy.predict(NEW_X[:20]), scores)
    explained = plain.explain(NEW_X[:20])
    np.testing.assert_allclose(explained.values.sum(axis=1) + explained.base_values, scores)
    assert "1 - NDCG" in str(plain.trace(X, Y, groups=GROUPS))
    exec(plain.export("python"), exported := {})
    assert [exported["predict"](row) for row in NEW_X[:20].tolist()] == scores.tolist()


def test_evaluate_and_the_report_give_ndcg(plain):
    wanted = mean_ndcg(NEW_Y, plain.predict(NEW_X), NEW_GROUPS)
    judged = plain.evaluate(NEW_X, NEW_Y, groups=NEW_GROUPS)
    assert judged.metrics["ndcg"] == pytest.approx(wanted)
    assert judged.measures[0].baseline == pytest.approx(mean_ndcg(NEW_Y, NEW_Y * 0, NEW_GROUPS))
    page = plain.report(X, Y, groups=GROUPS).html
    assert "NDCG@10" in page
    assert "RMSE" not in page
    with pytest.raises(ValueError, match="needs groups"):
        plain.evaluate(NEW_X, NEW_Y)


def test_cross_validation_routes_the_groups():
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(
            GradientBoostingRanker(5), X, Y, cv=GroupKFold(2), params={"groups": GROUPS}
        )
    train, test = next(GroupKFold(2).split(X, Y, GROUPS))
    scores = GradientBoostingRanker(5).fit(X[train], Y[train], groups=GROUPS[train]).predict(X)
    assert found[0] == pytest.approx(mean_ndcg(Y[test], scores[test], GROUPS[test]))
