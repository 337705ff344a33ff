"""Under weights, counts are still those of the table, and what is weighted says so."""

import json
import pickle
import re
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import kigi

N_ROWS = 600
LEARNERS = {
    "tree": lambda **more: kigi.DecisionTreeClassifier(max_depth=3, ccp_alpha=0, **more),
    "c45": lambda **more: kigi.C45Classifier(min_samples_leaf=40, **more),
    "forest": lambda **more: kigi.RandomForestClassifier(3, max_depth=3, **more),
}
WEIGHTS = {
    "balanced": ({"class_weight": "balanced"}, {}),
    "dict": ({"class_weight": {"no": 1, "yes": 7}}, {}),
    "by_row": ({}, {"sample_weight": np.arange(N_ROWS) % 4 + 0.5}),
}


def table():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, N_ROWS)).round(2)
    y = np.where(a + b + random.normal(size=N_ROWS) > 1.5, "yes", "no")
    return pl.DataFrame({"a": a, "b": b}), y


def counts_text(y):
    return ", ".join(
        f"{label}: {n}" for label, n in zip(*np.unique(y, return_counts=True), strict=True)
    )


def lines_with_their_rows(rules, X):
    """Each line of the rules, with a mask of the rows that its printed conditions pick."""
    masks = []
    for line in filter(lambda line: "[" in line, rules.splitlines()):
        if found := re.match(r"([│├└─ ]+)(\w) (<=|>) (\S+)", line):
            is_low = X[found[2]].to_numpy() <= float(found[4])
            del masks[len(found[1]) // 3 :]
            masks.append(masks[-1] & (is_low == (found[3] == "<=")))
        else:
            masks = [np.ones(len(X), bool)]
        yield line, masks[-1]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_rules_count_the_rows_that_their_conditions_pick(learner, weights, tmp_path):
    (X, y), (settings, given) = table(), WEIGHTS[weights]
    model = LEARNERS[learner](**settings).fit(X, y, **given)
    model.save(tmp_path / "model.kigi")
    last = len(model.model_.trees) - 1
    for copy in (model, kigi.load(tmp_path / "model.kigi"), pickle.loads(pickle.dumps(model))):
        lines = list(lines_with_their_rows(copy.rules(last), X))
        assert len(lines) > 2
        for line, mask in lines:
            assert f"[{mask.sum()} row" in line
            assert len(set(y[mask])) == 1 or f"| {counts_text(y[mask])} | weight " in line
            assert ("%" in line) == ("% by weight)" in line)


@pytest.mark.parametrize(("lang", "mark"), [("en", "by weight"), ("ja", "重み付き")])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_view_has_the_real_counts_and_calls_shares_weighted(learner, lang, mark):
    X, y = table()
    model = LEARNERS[learner](class_weight="balanced").fit(X, y)
    views = [
        model.rules(lang=lang),
        model.path(X[0], lang=lang),
        model.plot(lang=lang),
        model.trace(X, y, lang),
        model.report(X, y, lang),
    ]
    for view in map(str, views):
        assert counts_text(y) in view
        assert mark in view
        assert not re.search(r"(yes|no) ?[(（][\d.]+%[)）]", view)
    assert mark in model.explain(X[0], lang).sentence()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_trace_counts_the_nodes_that_pruning_removed(form):
    X, y = table()
    X, y = X[:150].to_numpy().clip(0), y[:150]
    model = kigi.DecisionTreeClassifier(class_weight="balanced", ccp_alpha=0.02).fit(form(X), y)
    trace, masks = model.trace(form(X), y), {0: np.ones(150, bool)}
    assert any(node.node is None for node in trace.nodes)
    for node in trace.nodes[1:]:
        split = node.parent.winner
        is_low = X[:, split.record.feature] <= split.threshold
        mask = masks[node.number] = masks[node.parent.number] & (is_low == ("<=" in node.condition))
        assert f"| {counts_text(y[mask])} | weight " in str(trace.node(node.number))


def test_c45_counts_a_row_with_a_blank_in_every_branch():
    X = pl.DataFrame({"sky": ["sun"] * 6 + ["rain"] * 6 + ["fog"] * 6 + [None]})
    y = ["yes"] * 6 + ["no"] * 13
    rules = kigi.C45Classifier(class_weight="balanced").fit(X, y).rules()
    assert re.search(r"sky = sun .*\[7 rows \| no: 1, yes: 6 \|", rules)
    assert re.search(r"sky = rain .*\[7 rows \| weight", rules)
    unweighted = kigi.C45Classifier().fit(X, y).rules()
    assert "[19 rows | no: 13, yes: 6]" in unweighted
    assert "by weight, no: 0.3333, yes: 6]" in unweighted


def test_a_forest_calls_its_draws_weights():
    X, y = table()
    rules = LEARNERS["forest"]().fit(X, y).rules()
    assert f"weight {N_ROWS} | by weight, no: " in rules
    assert "how often it was drawn" in rules


def test_an_unweighted_tree_says_nothing_of_weights():
    X, y = table()
    model = LEARNERS["tree"]().fit(X, y)
    assert "weight" not in model.rules() + model.path(X[0]) + model.explain(X[0]).text()


def test_a_weighted_booster_calls_its_probability_weighted():
    X, y = table()
    model = kigi.GradientBoostingClassifier(n_estimators=3, class_weight="balanced").fit(X, y)
    assert "% by weight)" in model.explain(X[0]).sentence()


def from_older_file(model, folder):
    model.save(folder / "new.kigi")
    with (
        zipfile.ZipFile(folder / "new.kigi") as new,
        zipfile.ZipFile(folder / "old.kigi", "w") as old,
    ):
        members = {name: new.read(name) for name in new.namelist()}
        document = json.loads(members["model.json"])
        del document["model"]["class_rows"], document["model"]["weighted"]
        for name, content in {**members, "model.json": json.dumps(document)}.items():
            old.writestr(name, content)
    return kigi.load(folder / "old.kigi")


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_an_older_file_calls_its_figures_weighted(learner, weights, tmp_path):
    (X, y), (settings, given) = table(), WEIGHTS[weights]
    rules = from_older_file(LEARNERS[learner](**settings).fit(X, y, **given), tmp_path).rules()
    assert "| by weight, no: " in rules
    assert "| no: " not in rules
    assert rules.count("%") == rules.count("% by weight)") > 0


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_an_older_files_prediction_is_weighted_if_its_classes_were(learner, class_weight, tmp_path):
    X, y = table()
    X[0, "a"] = None
    model = from_older_file(LEARNERS[learner](class_weight=class_weight).fit(X, y), tmp_path)
    assert ("weight" in model.explain(X[1]).sentence()) == bool(class_weight)


def test_a_validated_booster_says_which_rows_it_counts():
    rules = kigi.GradientBoostingClassifier().fit(*table()).rules()
    assert f"all rows  [{N_ROWS} rows" not in rules
    assert "none that was held out" in rules


def test_counts_of_the_wrong_shape_are_damage(tmp_path):
    model = LEARNERS["tree"](class_weight="balanced").fit(*table())
    (tree,) = model.model_.trees
    model.model_ = replace(model.model_, trees=(replace(tree, class_rows=tree.class_rows[1:]),))
    model.save(tmp_path / "model.kigi")
    with pytest.raises(ValueError, match="bad counts of classes"):
        kigi.load(tmp_path / "model.kigi")
