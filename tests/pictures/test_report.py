import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from estimators import CLASSIFIERS, REGRESSORS
from picture_checks import long_japanese, penguins
from scipy import sparse
from sklearn import inspection, metrics
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor

import kigi
from kigi.explain.report.effects import ColumnEffects
from kigi.explain.shap.waterfall import waterfall


def origins(report):
    """Of the rows given, which come last."""
    return all_origins(report)[-1:]


def all_origins(report):
    return re.findall(r'data-origin="(\w+)"', str(report))


def measures(report, group=-1):
    part = str(report).partition("</section>")[0].split("data-origin")[1:][group]
    return dict(re.findall(r'data-measure="(\w+)">.*?class="figure">([^<]+)', part))


def figures(report):
    return re.findall(r'class="figure">([^<]+)', str(report))


def nodes(report):
    return json.loads(re.search(r'id="tree-data">(.*?)</script>', str(report))[1])["nodes"]


def noisy(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=n_rows)


@pytest.fixture(scope="module")
def birds():
    X, y = penguins()
    return kigi.DecisionTreeClassifier().fit(X[::2], y[::2]), X, y


def test_rows_are_called_held_out_only_on_the_callers_word(birds):
    tree, X, y = birds
    assert origins(tree.report(X[::2], y[::2])) == ["training"]
    assert origins(tree.report(X[::2].reverse(), y[::2].reverse())) == ["training"]
    assert origins(tree.report(X[::2], y[::2], held_out=True)) == ["training"]
    assert origins(tree.report(X[1::2], y[1::2], held_out=True)) == ["held_out"]
    for rows in (slice(1, None, 2), slice(None, None, 4)):  # Fresh rows, and half the training set.
        report = tree.report(X[rows], y[rows])
        assert origins(report) == ["unknown"]
        assert 'class="badge held_out"' not in str(report)


@pytest.mark.parametrize(
    "estimator",
    [
        kigi.DecisionTreeRegressor(),
        kigi.RandomForestRegressor(n_estimators=10),
        kigi.GradientBoostingRegressor(n_estimators=40, subsample=0.8),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_saved_model_knows_its_training_rows_in_any_order(estimator, tmp_path):
    X, y = noisy(600)
    estimator.fit(X, y).save(tmp_path / "model.kigi")
    loaded = kigi.load(tmp_path / "model.kigi")
    assert origins(loaded.report(np.asfortranarray(X[::-1]), y[::-1], held_out=True)) == [
        "training"
    ]
    assert origins(loaded.report(*noisy(600, 1))) == ["unknown"]


@pytest.mark.parametrize("shape", [(40, 3), (20_000, 30)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_fingerprint_follows_the_rows_and_nothing_else(shape, container):
    random = np.random.default_rng(0)
    X, y = random.integers(0, 2, shape) * 1.0, np.arange(shape[0]) % 2

    def of(X, y, **options):
        stump = kigi.DecisionTreeClassifier(max_depth=1, ccp_alpha=0, **options)
        return stump.fit(container(X), y).model_.fingerprint

    order = random.permutation(len(y))
    assert of(X, y) == of(X[order].astype(np.float32), y[order], n_jobs=1)
    fresh = random.integers(0, 2, shape) * 1.0
    assert len({of(X, y), of(X, y[order]), of(fresh, y), of(X[1:], y[1:])}) == 4


def test_a_model_without_a_fingerprint_does_not_say_whose_rows_they_are(birds):
    tree, X, y = birds
    older = kigi.DecisionTreeClassifier()._adopt(replace(tree.model_, fingerprint=None))
    assert origins(older.report(X[::2], y[::2])) == ["unknown"]


def test_class_scores_and_the_confusion_matrix_are_scikit_learns(birds):
    tree, X, y = birds
    report, predicted = tree.report(X, y), tree.predict(X)
    expected = [
        100 * metrics.accuracy_score(y, predicted),
        100 * metrics.balanced_accuracy_score(y, predicted),
    ]
    names = "accuracy", "balanced_accuracy", "f1_macro"
    accuracy, balanced, f1 = (float(measures(report)[name].rstrip("%")) for name in names)
    assert [accuracy, balanced] == pytest.approx(expected, abs=0.05)
    assert f1 == pytest.approx(metrics.f1_score(y, predicted, average="macro"), abs=5e-4)
    cells = re.findall(r'--share: \d+">(\d+)', str(report))
    assert list(map(int, cells)) == metrics.confusion_matrix(y, predicted).ravel().tolist()


def test_weighted_quantity_scores_are_scikit_learns():
    (X, y), weights = noisy(400), np.arange(400) % 3
    tree = kigi.DecisionTreeRegressor().fit(X, y, sample_weight=weights)
    report = tree.report(X, y, sample_weight=weights)
    scores = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [score(y, tree.predict(X), sample_weight=weights) for score in scores]
    assert list(map(float, measures(report).values()))[:3] == pytest.approx(expected, abs=1e-3)
    assert 'data-source="traced"' in str(report)


def test_validation_takes_classes_or_probabilities():
    X, y = {"x": [1, 2, 3, 4]}, ["a", "a", "b", "b"]
    tree = kigi.DecisionTreeClassifier().fit(X, y)
    by_class = tree.report(X, y, validation=(["a", "b", "c", "b"], ["a", "a", "b", "b"]))
    assert all_origins(by_class) == ["validation", "training"]
    assert measures(by_class, 0)["accuracy"] == "50%"
    by_share = tree.report(X, y, validation=(y, [[0.9, 0.1], [0.4, 0.6], [0.3, 0.7], [0.2, 0.8]]))
    assert figures(by_share)[:2] == ["75%", "1.000"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [0, 1]}, "None of these values is a class"),
        ({"y": ["a"]}, "y"),
        ({"held_out": "no"}, "True or False"),
        ({"heldout": True}, "no option 'heldout'"),
        ({"validation": [1, 2]}, "pair"),
        ({"validation": (["a"], [[1.0]])}, "pair"),
        ({"lang": "fr"}, "lang"),
    ],
)
def test_bad_input_is_named(options, message):
    tree = kigi.DecisionTreeClassifier().fit({"x": [1, 2]}, ["a", "b"])
    with pytest.raises((ValueError, TypeError), match=message):
        tree.report({"x": [1, 2]}, **{"y": ["a", "b"], **options})


def test_rivals_are_the_traces(birds):
    tree, X, y = birds
    rivals, best = nodes(tree.report(X[::2], y[::2]))[0]["rivals"], {}
    for candidate in tree.trace(X[::2], y[::2]).nodes[0].candidates:
        best.setdefault(candidate.feature, candidate.gain)
    assert [float(r["score"]) for r in rivals] == pytest.approx(list(best.values())[:5], abs=5e-4)
    assert [r["used"] for r in rivals] == [True, False, False, False, False]


def test_rivals_on_other_rows_are_those_of_a_stump_on_the_nodes_rows():
    (X, y), (other, target) = noisy(500), noisy(500, 1)
    tree = kigi.DecisionTreeRegressor(max_depth=2, ccp_alpha=0).fit(X, y)
    report, root = tree.report(other, target), tree.model_.trees[0]
    left = other[:, root.feature[0]] <= root.threshold[0]
    stump = kigi.DecisionTreeRegressor(max_depth=1, ccp_alpha=0).fit(other[left], target[left])
    removed = 100 * stump.score(other[left], target[left])
    assert float(nodes(report)[1]["rivals"][0]["score"][:-1]) == pytest.approx(removed, abs=0.05)
    assert 'data-source="measured"' in str(report)


def test_effects_agree_with_scikit_learn():
    X, y = noisy(500)
    tree = kigi.DecisionTreeRegressor(max_depth=5, ccp_alpha=0).fit(X, y)
    effects = ColumnEffects(tree.model_, X, y, None, 1)
    ours, scoring = effects.importances(), "neg_root_mean_squared_error"
    theirs = inspection.permutation_importance(tree, X, y, scoring=scoring, random_state=0)
    assert ours.means == pytest.approx(theirs.importances_mean[ours.features], abs=0.05)
    [curve] = effects.dependences(0)
    expected = inspection.partial_dependence(tree, X, [0], custom_values={0: curve.grid})
    assert curve.averages[:, 0] == pytest.approx(expected["average"][0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [*CLASSIFIERS.values(), *REGRESSORS.values()])
def test_every_estimator_has_a_picture_and_a_report(make):
    estimator = make()
    X, classes, quantities = long_japanese(200)
    y = classes if is_classifier(estimator) else quantities
    fitted = estimator.fit(X, y)
    assert 'class="label"' in str(fitted.plot(lang="ja"))
    report = fitted.report(X, y, lang="ja")
    assert figures(report)
    assert 'id="dependence"' in str(report)
    assert origins(report) == ["training"]
    assert nodes(report)[0]["rivals"]


def test_an_isolation_forest_reports_what_it_flags():
    X, _ = noisy(500)
    forest = kigi.IsolationForest(n_estimators=20, contamination=0.02).fit(X)
    report = forest.report(X)
    assert figures(report) == [str((forest.predict(X) < 0).sum())]
    assert 'data-source="random"' in str(report)
    assert "path length" in str(forest.plot(row=X[0]))


def test_a_converted_model_has_rivals_but_no_trace():
    X, y = noisy(500)
    report = kigi.convert(HistGradientBoostingRegressor(max_iter=5).fit(X, y)).report(X, y)
    assert 'data-source="measured"' in str(report)
    assert nodes(report)[0]["rivals"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ({"x": [1.0]}, [3.0]),
        ({"x": [1, 2, 3], "blank": [None] * 3}, [7, 7, 7]),
        ({"x": [-np.inf, -1e308, 0, 1e308, np.inf] * 4}, [1, 2, 3, 4, 5] * 4),
        ({"x": np.arange(40) * 1e-12}, np.arange(40) * 1e-9),
        ({"x": 1.7e9 + np.arange(40)}, 1e15 + np.arange(40)),
        ({"x": np.arange(40).astype("m8[h]"), "b": np.arange(40) % 2 == 0}, np.arange(40) % 22),
        (sparse.random_array((300, 200), density=0.02, rng=0), np.arange(300) % 7),
    ],
)
def test_odd_tables_give_a_page_without_undefined_figures(X, y):
    report = kigi.DecisionTreeRegressor(ccp_alpha=0, max_leaf_nodes=8).fit(X, y).report(X, y)
    assert figures(report)
    assert not re.search(r"\b(nan|NaN|Infinity)\b", str(report))


def test_a_report_needs_neither_a_target_nor_counts_of_rows(birds):
    tree, X, _ = birds
    bare = replace(tree.model_.trees[0], rows=np.zeros(len(tree.model_.trees[0])))
    model = replace(tree.model_, trees=(bare,), criterion="none")
    report = kigi.DecisionTreeClassifier()._adopt(model).report(X)
    assert origins(report) == ["unknown"]
    assert "weight 172" in str(report)
    assert "Mean change in the output" in str(report)


def test_the_page_holds_no_rows():
    X, y = noisy(600)
    table = {"name": [f"person-{i}" for i in range(600)], "x": X[:, 0]}
    tree = kigi.DecisionTreeRegressor(max_depth=1, ccp_alpha=0).fit(table, y + 5 * (X[:, 0] > 0))
    page = str(tree.report(table, y + 5 * (X[:, 0] > 0)))
    assert "person-" not in page
    numbers = set(re.findall(r"\d+\.\d{5}", page))
    assert not numbers & {f"{abs(value):.6f}"[:-1] for value in [*X[:, 0], *y]}


def test_a_large_table_and_tree_make_a_small_page():
    X, _ = noisy(100_000)
    X = {f"とても長い日本語の列の名前、その{i}": X[:, i % 4] + i * X[:, i // 4] for i in range(8)}
    y = np.random.default_rng(0).integers(10, size=100_000)
    tree = kigi.DecisionTreeClassifier(ccp_alpha=0, min_samples_leaf=100).fit(X, y)
    assert tree.get_n_leaves() > 256
    assert len(str(tree.report(X, y, lang="ja")).encode()) < 2_000_000


def test_the_waterfall_adds_up_and_pools_its_smallest_parts():
    picture = waterfall(10, [(f"c{i}", i) for i in range(1, 15)], "$title$")
    texts = re.findall(r"<text[^>]*>([^<]*)", str(picture))
    assert {"$title$", "10", "115", "c14", "+14", "c4", "3 other columns", "+6"} <= set(texts)
    assert "c3" not in texts


def test_charts_ignore_and_keep_matplotlibs_settings_across_threads():
    import matplotlib

    def draw(_):
        return str(waterfall(0, [("気温 = 3", 1.0)], lang="ja"))

    expected = draw(0)
    with (
        matplotlib.rc_context({"font.size": 30, "text.usetex": True}),
        ThreadPoolExecutor(4) as pool,
    ):
        assert set(pool.map(draw, range(8))) == {expected}
        assert matplotlib.rcParams["font.size"] == 30


def test_a_tree_picture_does_not_import_matplotlib():
    code = "import sys, kigi.explain.svg.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
