"""What a report says must be what decided, what holds on new rows, and all of it."""

import json
import re

import numpy as np
import polars as pl
import pytest
from picture_checks import MARKUP, penguins
from sklearn.model_selection import TimeSeriesSplit

import kigi


def section(report, name):
    after = str(report).partition(f'id="{name}"')[2]
    return re.split(r'<div class="card|</section>', after)[0]


def texts(markup):
    return re.findall(r"<text[^>]*>([^<]*)", markup)


def nodes(report):
    return json.loads(re.search(r'id="tree-data">(.*?)</script>', str(report))[1])["nodes"]


def table(count=2000, seed=0):
    random = np.random.default_rng(seed)
    X = pl.DataFrame({
        "noise": random.normal(size=count),
        "strong": random.integers(2, size=count),
        "weak": random.integers(2, size=count),
    })  # fmt: skip
    return X, (2 * X["strong"] + X["weak"]).to_numpy() + random.normal(size=count)


@pytest.fixture(scope="module")
def forest():
    X, y = table()
    model = kigi.RandomForestRegressor(20, min_samples_leaf=1).fit(X, y)
    return model, model.report(X, y)


def test_importance_on_training_rows_comes_from_rows_that_copies_never_saw(forest):
    part = section(forest[1], "importance")
    assert [own for own in texts(part) if own.isalpha()] == ["strong", "weak", "noise"]
    assert 'class="badge validation"' in part


def test_training_rows_get_scores_like_those_of_new_rows(forest):
    model, report = forest
    held_out, training = map(float, re.findall(r'"r2">.*?"figure">([^<]+)', str(report)))
    assert held_out == pytest.approx(model.score(*table(5000, 1)), abs=0.07)
    assert training > held_out + 0.3


def test_copies_keep_groups_together_and_follow_a_splitter():
    random = np.random.default_rng(0)
    groups = np.arange(600) // 10
    X, y = (groups + random.random(600) / 2)[:, None], random.normal(size=60)[groups]
    for options, cv in ({"groups": groups}, 5), ({}, TimeSeriesSplit(3)):
        tree = kigi.DecisionTreeRegressor(ccp_alpha=0, cv=cv).fit(X, y, **options)
        page = str(tree.report(X, y, **options))
        held_out, training = map(float, re.findall(r'"r2">.*?"figure">([^<]+)', page))
        assert held_out < 0.1 < 0.9 < training


def test_many_trees_lead_with_the_whole_model(forest):
    page = str(forest[1])
    places = [page.index(f'id="{name}"') for name in ("shap", "surrogate", "dependence", "tree")]
    assert places == sorted(places)
    assert texts(section(page, "shap")).count("strong") == 1


@pytest.mark.parametrize("kind", ["steps", "line"])
def test_the_surrogate_says_how_well_it_mimics(kind):
    X = np.random.default_rng(0).random((2000, 8))
    y = 1.0 * (X[:, 0] > 0.5) + (X[:, 1] > 0.5) if kind == "steps" else X.sum(axis=1)
    model = kigi.GradientBoostingRegressor(40, max_leaf_nodes=8).fit(X[:500], y[:500])
    said = int(re.search(r"explains (\d+)%", str(model.report(X[500:], y[500:])))[1])
    predicted = model.predict(X)
    small = kigi.DecisionTreeRegressor(max_leaf_nodes=8, ccp_alpha=0).fit(
        X[:1200], predicted[:1200]
    )
    assert said == pytest.approx(100 * small.score(X[1200:], predicted[1200:]), abs=8)


def test_new_rows_get_drift_weak_segments_and_the_measures_of_evaluate():
    X, y = table(3000)
    model = kigi.GradientBoostingClassifier(20).fit(X, y > 2.5)
    X, y = table(3000, 1)
    X = X.with_columns(noise=pl.col("noise") * 100)
    report, judged = model.report(X, y > 2.5), model.evaluate(X, y > 2.5)
    assert f'"figure">{judged.metrics["roc_auc"]:.3f}<' in str(report)
    assert ">noise<" in section(report, "drift")
    assert f">{judged.segments[0].rows:,}<" in section(report, "segments")
    assert all("of True" in section(report, own) for own in ("calibration", "thresholds", "lift"))
    assert "of False" in section(model.report(X, y > 2.5, positive=False), "lift")


def test_the_tree_shows_the_rate_of_the_positive_class():
    X, y = penguins()
    report = kigi.DecisionTreeClassifier().fit(X, y).report(X, y, positive="Chinstrap")
    assert "Chinstrap" in nodes(report)[0]["facts"][0]
    assert f"{68 / 344:.1%}" in nodes(report)[0]["facts"][0]


def test_a_segment_is_not_found_by_a_feature_that_holds_its_rows_answers():
    random = np.random.default_rng(0)
    customer = random.integers(500, size=1000)
    X, y = {"customer": [f"c{own}" for own in customer]}, random.normal(size=500)[customer]
    y = y + random.normal(size=1000) > 0
    model = kigi.GradientBoostingClassifier(20, derive=["labels"]).fit(X, y)
    assert model.model_.schema.features
    assert "usual" not in section(model.report(X, y), "segments")


def test_the_bars_are_the_figure_that_decided():
    random = np.random.default_rng(0)
    x, ticket = random.integers(2, size=400), random.integers(200, size=400)
    X, y = {"ticket": [f"t{own}" for own in ticket], "x": x}, (random.random(400) < 0.38) ^ (x > 0)
    root = nodes(kigi.DecisionTreeClassifier(max_depth=1).fit(X, y).report(X, y))[0]
    chosen, rival = root["rivals"]
    assert (chosen["used"], chosen["share"], rival["named"]) == (True, 1, "held-out gain")
    assert float(rival["score"]) < float(chosen["score"]) < float(rival["note"].split()[1])
    assert "fits by luck" in root["why"][0]


def test_ties_and_ratios_are_explained():
    X, y = {"a": [0, 0, 1, 1] * 5, "b": [5, 5, 6, 6] * 5}, [0, 0, 1, 1] * 5
    assert (
        "It ties with b" in nodes(kigi.DecisionTreeClassifier().fit(X, y).report(X, y))[0]["why"][0]
    )
    X, y = penguins()
    tree = kigi.C45Classifier().fit(X, y)
    root, winner = nodes(tree.report(X, y))[0], tree.trace(X, y).nodes[0].winner
    assert root["heading"] == "ratio"
    assert float(root["rivals"][0]["score"]) == pytest.approx(winner.gain_ratio, abs=1e-3)
    assert "highest gain ratio" in root["why"][0]


@pytest.mark.parametrize("rounds", [5, "auto"])
def test_a_boosters_split_has_one_gain(rounds):
    X, y = penguins()
    model = kigi.GradientBoostingClassifier(rounds).fit(X, y)
    report = model.report(X, y)
    in_box = next(own for own in texts(str(report).partition('id="drawing"')[2]) if "gain" in own)
    used = next(own for own in nodes(report)[0]["rivals"] if own["used"])
    assert in_box in (f"gain {used['score']}", used["note"])
    elsewhere = nodes(model.report(X[::2], y[::2]))[0]
    assert elsewhere["heading"] == "removed"
    assert all(own["score"].endswith("%") for own in elsewhere["rivals"])


@pytest.mark.parametrize(("count", "title"), [(12, "月"), (30, "月 (the commonest 12 of 30)")])
def test_dependence_shows_every_label_or_says_how_many(count, title):
    codes = np.arange(600) % count
    X = {"月": [f"{own + 1}月" for own in codes]}
    found = texts(section(kigi.DecisionTreeRegressor().fit(X, codes * 1.0).report(X), "dependence"))
    labels = [int(own[:-1]) for own in found if re.fullmatch(r"\d+月", own)]
    assert title in found
    assert len(labels) == 12
    assert labels == sorted(labels)


@pytest.mark.parametrize("count", [7, 14])
def test_a_class_has_one_colour(count):
    X = np.random.default_rng(0).random((700, 2))
    y = [f"class-{int(own)}" for own in count * X[:, 0] ** 0.7]
    page = str(kigi.RandomForestClassifier(3).fit(X, y).report(X))
    keys = re.findall(r'background: (#\w+)"></i>(class-\d+)', page)
    assert len(keys) >= 3 * 7
    assert len(set(keys)) == len(dict(keys)) == len({name for _, name in keys})


def test_a_notebook_shows_text_as_text():
    X, y = {MARKUP: [1, 2, 3, 4]}, [0, 0, 1, 1]
    tree = kigi.DecisionTreeClassifier().fit(X, y)
    days = {"day": np.arange(30).astype("M8[D]"), "sales": np.arange(30.0)}
    forecaster = kigi.Forecaster(2).fit(days, time="day", target="sales")
    explained = tree.explain(X)
    for text in (
        tree.rules(), tree.path([1]), explained.text(), explained.ranking(), forecaster.summary()
    ):  # fmt: skip
        assert isinstance(text, str)
        assert text._repr_html_().count("\n") == text.count("\n")
        assert "<img" not in text._repr_html_()
