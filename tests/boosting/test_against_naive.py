"""The kernels against the textbook's algorithm, which works in floats."""

import numpy as np
import pytest
from boosted import fingerprint, table
from scipy import sparse

import kigi
from kigi.kernels.histogram import finished, histograms
from kigi.kernels.histogram.packing import new_packing
from kigi.kernels.runtime.lanes import WIDTH
from kigi.learn.boosting import precision
from kigi.learn.boosting.binning import BinnedData, bin_tables, choose_bins
from kigi.learn.boosting.booster import Booster
from kigi.learn.boosting.losses import BinaryLogLoss, Poisson, SquaredError
from kigi.learn.boosting.settings import BoostSettings
from kigi.learn.boosting.stopping import EarlyStopping
from kigi.model.serving.predict import leaves_of
from kigi.table.encode import encode_new
from kigi.textbook import boosting as textbook

pytestmark = pytest.mark.kernels
EVERYTHING, NOTHING = slice(None), slice(0)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "binary", "multiclass"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_tree_is_the_one_that_trying_every_value_finds(loss, form):
    X, y = table(200, 9)
    X, weights = np.round(X * 2), np.random.default_rng(1).uniform(0.5, 2, 200)
    settings = {"max_leaf_nodes": 6, "min_samples_leaf": 7, "l2_regularization": 0.5}
    if loss in ("binary", "multiclass"):
        y = np.digitize(y, [0] if loss == "binary" else [-1, 1])
        estimator = kigi.GradientBoostingClassifier(2, **settings)
    else:
        y, estimator = np.abs(y), kigi.GradientBoostingRegressor(2, loss=loss, **settings)
    model = estimator.fit(form(X), y, sample_weight=weights).model_
    Y = np.eye(3)[y] if loss == "multiclass" else y[:, None]
    same = textbook.Settings(loss, rounds=2, max_leaves=6, min_rows=7, l2=0.5)
    (twins, raw), encoded = textbook.boost(X, Y, weights, same), encode_new(X)
    assert estimator.predict_raw(X).reshape(raw.shape) == pytest.approx(raw, abs=1e-6)
    for tree, twin in zip(model.trees, twins, strict=True):
        leaves = leaves_of(tree, encoded)
        assert tree.value[leaves, 0] == pytest.approx(twin.predict(X), abs=1e-6)
        assert tree.gain[tree.inner[np.argsort(tree.left[tree.inner])]] == pytest.approx(
            twin.gains, 1e-5
        )
        assert tree.rows[leaves].tolist() == np.bincount(leaves)[leaves].tolist()
        assert tree.weight[leaves] == pytest.approx(np.bincount(leaves, weights)[leaves])


def binned(X, y):
    encoded = encode_new(X)
    mapper = choose_bins(encoded, 255, 1, 1)
    return BinnedData(mapper, bin_tables(mapper, [encoded], 1), y)


def run(booster):
    return booster.run(lambda done: None, EarlyStopping())


def test_bins_are_the_intervals_between_edges_and_hold_equal_numbers():
    X = table(20_000)[0].astype(np.float32)
    X[:3, 4] = np.inf, -np.inf, np.finfo(np.float32).max
    data = binned(X, X[:, 5])
    mapper, by_feature = data.mapper, data.bins.by_feature
    for feature, column in enumerate(X.T[mapper.column_of].astype(np.float64)):
        first, count = mapper.edge_spans[feature]
        expected = np.searchsorted(mapper.edges[first : first + count], column) + 1
        assert np.array_equal(by_feature[feature], np.where(np.isnan(column), 0, expected))
    sizes = np.bincount(by_feature[list(mapper.column_of).index(5)])[1:]
    assert len(sizes) == 255
    assert sizes.max() < 1.1 * 20_000 / 255


@pytest.mark.parametrize("loss", [SquaredError(), BinaryLogLoss(), Poisson()])
@pytest.mark.parametrize("n_few_valued", [0, 53])
def test_the_root_histogram_is_the_sum_of_its_rows(loss, n_few_valued):
    X, y = table(70_000, 37)  # Past a chunk of rows in each packing, and past a panel of features.
    rng = np.random.default_rng(0)
    few = rng.integers(rng.choice([2, 2, 3, 9], n_few_valued), size=(len(X), n_few_valued))
    X = np.column_stack([X, few])
    X[5::9, 37::20] = np.nan
    y = (y > 0).astype(np.int32 if isinstance(loss, BinaryLogLoss) else float)
    y[0] = 1e4 if isinstance(loss, Poisson) else 0  # An outlier calls for two words a row.
    data = binned(X, y)
    assert data.bins.bundles.width <= 37 + n_few_valued / 2
    booster = Booster(data, EVERYTHING, NOTHING, loss, BoostSettings(max_leaf_nodes=2))
    exact = loss.gradient(booster.raw, y)[0]
    booster.boost_one_round(0)
    state = booster.grower.state
    sums = state.histograms.sums[0].reshape(-1, 2, WIDTH)  # A stump sums only its root.
    gradients, masses = np.zeros((2, len(y)), np.int64)
    for words, (shift, gradient, hessian, count, lift) in zip(
        state.gradients.words, state.packing.planes, strict=True
    ):
        gradients += (words >> shift) & gradient
        masses += (words & hessian) + ((words & count) << lift)
    assert np.abs(gradients - exact * state.packing.units["gradient_scale"]).max() <= 1
    for feature, bins in enumerate(data.bins.by_feature):
        start, stop = data.mapper.tile_lines[feature // WIDTH : feature // WIDTH + 2]
        expected = np.zeros((stop - start, 2), np.int64)
        np.add.at(expected, bins, np.column_stack([gradients, masses]))
        assert np.array_equal(sums[start:stop, :, feature % WIDTH], expected.cumsum(axis=0))


@pytest.mark.parametrize("n_rows", [1, 2001, 4096, 2**20, 20_000_000, 2**30 - 1])
@pytest.mark.parametrize("kind", ["counted", "coarse", "fine"])
def test_no_field_overflows_when_every_row_is_the_largest(n_rows, kind):
    packing = new_packing(kind, n_rows, None, 1)
    count_shift, gradient_bits, hessian_bits, chunk_rows, *_ = packing.units.item()
    assert (2**gradient_bits + 1) * n_rows < 2**50
    assert 2**hessian_bits * n_rows < 2**count_shift <= 2**63 // (n_rows + 1)
    if len(packing.planes) == 1:
        shift, _, hessian_mask, count_mask, _ = packing.planes[0].tolist()
        assert (2**gradient_bits + 1) * chunk_rows < 2 ** (63 - shift)
        assert 2**hessian_bits * chunk_rows <= hessian_mask
        assert chunk_rows < 2 ** count_mask.bit_count()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_running_out_of_room_for_histograms_changes_nothing(form, monkeypatch):
    X, y = table(5000)
    estimator = kigi.GradientBoostingRegressor(5, subsample=0.9, max_features=0.7)
    expected = fingerprint(estimator.fit(form(X), y).model_.trees)
    monkeypatch.setattr(histograms, "_MOST_BYTES", 1)
    assert fingerprint(estimator.fit(form(X), y).model_.trees) == expected


@pytest.mark.parametrize("n_columns", [4, 12, 45])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ranking_small_nodes_and_growing_many_trees_a_call_change_nothing(
    n_columns, is_weighted, monkeypatch
):
    X, y = table(400, n_columns)
    X[:, 1], X[:, 2] = np.round(X[:, 1]), np.abs(np.round(X[:, 2] * 9))
    weights = np.abs(y) if is_weighted else None
    estimator = kigi.GradientBoostingRegressor(
        learning_rate=0.5, categorical_features=[2], n_jobs=3
    )
    expected = estimator.fit(X, y, weights).model_
    monkeypatch.setattr(histograms, "_most_ranked_rows", lambda *_: 0)
    monkeypatch.setattr(finished, "_MOST_TREES", 1)
    assert fingerprint(estimator.fit(X, y, weights).model_.trees) == fingerprint(expected.trees)
    assert np.array_equal(estimator.validation_loss_, expected.curve.held_out)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("outlier", [0, 1e7])
def test_coarse_gradients_are_used_only_where_they_cost_nothing(loss, outlier, monkeypatch):
    X, y = table(80_000, 4)
    y, weights = np.exp(y / 4), np.random.default_rng(0).uniform(0.5, 2, 60_000)
    y[0] = outlier

    def error():
        model = kigi.GradientBoostingRegressor(30, loss=loss).fit(X[:60_000], y[:60_000], weights)
        return np.abs(model.predict(X[60_000:]) - y[60_000:]).mean()

    found = error()
    monkeypatch.setattr(precision, "_FEW_QUANTITIES", 10**9)
    assert (found == error()) == bool(outlier)
    assert found == pytest.approx(error(), rel=0.01)


def test_a_random_cut_is_allowed_but_seldom_the_best():
    X, y = table(2000, blanks=0)
    rows = binned(X[:, :1], y)
    settings = BoostSettings(50, learning_rate=1e-6, max_leaf_nodes=2, random_cuts=True)
    booster = Booster(rows, EVERYTHING, NOTHING, SquaredError(), settings)
    left_rows = np.array([tree.rows[1] for tree in run(booster).trees(1)])
    assert 20 <= left_rows.min() < 400
    assert 1600 < left_rows.max() <= 1980


def test_a_booster_starts_from_given_scores():
    X, y = table(500)
    offsets = np.nan_to_num(X[:, :1].T)

    def held_out_scores(target, start):
        parts = slice(400), slice(400, None)
        booster = Booster(binned(X, target), *parts, SquaredError(), BoostSettings(5), 1, start)
        return run(booster).held_out_raw

    from_zero = held_out_scores(y - offsets[0], np.zeros_like(offsets))
    assert held_out_scores(y, offsets) == pytest.approx(from_zero + offsets[:, 400:])
