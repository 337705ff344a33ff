"""The trace is the model's own story, and its arithmetic holds."""

import math
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from command_line import run
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import kigi
from kigi.model.serving.predict import leaves_of

X5, Y5 = [[2, 3], [10, 15], [4, 5], [8, 9], [3, 4]], [0, 1, 0, 1, 0]
LEARNERS = {
    "gini": lambda: kigi.DecisionTreeClassifier(),
    "each": lambda: kigi.DecisionTreeClassifier(
        criterion="entropy", categorical_split="each", ccp_alpha=0.01
    ),
    "limited": lambda: kigi.DecisionTreeClassifier(max_leaf_nodes=4, ccp_alpha=0),
    "squared": lambda: kigi.DecisionTreeRegressor(min_impurity_decrease=0.01, ccp_alpha=0),
    "absolute": lambda: kigi.DecisionTreeRegressor(criterion="absolute_error", min_samples_leaf=2),
    "median": lambda: kigi.DecisionTreeRegressor(splitter="median", max_depth=3, ccp_alpha=0),
    "forest": lambda: kigi.RandomForestClassifier(n_estimators=1),
    "c45": lambda: kigi.C45Classifier(min_samples_leaf=1),
    "c45 unpruned": lambda: kigi.C45Classifier(prune=False),
    "boost": lambda: kigi.GradientBoostingRegressor(n_estimators=2, max_leaf_nodes=5),
    "boost classes": lambda: kigi.GradientBoostingClassifier(n_estimators=2, max_depth=2),
}


def table(seed, n_rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({
        "気温": rng.integers(-5, 30, n_rows) / 2,
        "天気": rng.choice(["晴れ", "曇り", "雨", "雪"], n_rows),
        "休日": rng.integers(0, 2, n_rows),
    })  # fmt: skip
    y = (X["気温"] > 6) * 1 + (X["天気"] == "雨") * X["休日"]
    y = np.where(rng.random(n_rows) < 0.3, rng.integers(0, 3, n_rows), y)
    return X.mask(rng.random(X.shape) < 0.1 * (seed % 2)), y


@given(st.sampled_from(list(LEARNERS)), st.integers(0, 10_000), st.sampled_from([6, 25, 70, 400]))
def test_the_winner_is_the_models_split_at_every_node(learner, seed, n_rows):
    X, y = table(seed, n_rows)
    model = LEARNERS[learner]().fit(X, y)
    tree, trace = model.model_.trees[0], model.trace(X, y)
    traced = {node.node: node for node in trace.nodes}
    for number in tree.walk():
        children = tree.branches(number)
        if not children:
            continue
        node = traced[number]
        best, *rivals = node.candidates
        assert best.feature == X.columns[tree.feature[number]]
        if best.threshold is not None:
            assert best.threshold == tree.threshold[number]
        else:
            assert set(best.record.labels[0]) == set(tree.labels(number))
        if learner.startswith("c45"):
            competing = [rival for rival in rivals if not rival.record.ruled_out]
            assert all(rival.gain_ratio <= best.gain_ratio + 1e-6 for rival in competing)
            continue
        assert best.rows == tuple(tree.rows[children])
        assert best.gain == pytest.approx(node.impurity - np.dot(best.weights, best.impurities))
        if not learner.startswith("boost"):  # There, labels compete with a charged gain.
            assert all(rival.gain <= best.gain + 1e-9 for rival in rivals)


def evaluate(formula):
    formula = re.sub(r"\|([^|]+)\|", r"abs(\1)", formula)
    formula = formula.replace("×", "*").replace("²", "**2").replace(",", "")
    return eval(formula, {"log2": math.log2})


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("seed", "n_rows"), [(0, 9), (1, 40), (3, 300)])
def test_every_sum_that_is_written_out_can_be_checked(learner, seed, n_rows):
    X, y = table(seed, n_rows)
    weights = np.arange(n_rows) % 3 + 1.0 if seed == 1 else None
    model = LEARNERS[learner]().fit(X, y, sample_weight=weights)
    text = re.sub(r"\n += ", " = ", str(model.trace(X, y, sample_weight=weights)))
    checked = 0
    for line in re.findall(r"^  [A-Za-z][a-zA-Z ×]* = ([-\d(].*\d)$", text, re.MULTILINE):
        *steps, result = line.split(" = ")
        for step in steps:
            assert evaluate(step) == pytest.approx(evaluate(result), rel=2e-3, abs=1e-3), line
            checked += 1
    assert checked


def test_a_small_table_names_the_rows_of_each_node():
    X, y = table(1, 25)
    model = LEARNERS["each"]().fit(X, y, sample_weight=np.arange(25) > 0)
    trace = model.trace(X, y, sample_weight=np.arange(25) > 0)
    leaves = leaves_of(model.model_.trees[0], model._encode(X))
    for node in trace.nodes[1:]:
        if node.node in leaves:
            rows = re.search(r"^Rows? (.*)", str(trace.node(node.number)), re.MULTILINE)[1]
            assert rows == ", ".join(map(str, 1 + np.flatnonzero(leaves[1:] == node.node)))


def test_five_rows_by_entropy():
    trace = kigi.DecisionTreeClassifier(criterion="entropy", max_depth=3).fit(X5, Y5).trace(X5, Y5)
    root = trace.nodes[0]
    assert (root.impurity, root.candidates[0].gain) == pytest.approx((0.9710, 0.9710), abs=5e-5)
    assert (root.candidates[0].rule, len(root.candidates)) == ("x0 <= 6", 8)
    assert [node.stop for node in trace.nodes] == [None, "pure", "pure"]
    assert "entropy = -3/5 × log2(3/5) - 2/5 × log2(2/5) = 0.9710" in str(trace)
    assert "ties with x1 <= 7" in str(trace)


def test_three_hundred_people_by_gini():
    X = {
        "rule 1": [False] * 10 + [True] * 90 + [False] * 180 + [True] * 20,
        "rule 2": [False] * 50 + [True] * 50 + [False] * 120 + [True] * 80,
    }
    y = ["out"] * 100 + ["in"] * 200
    trace = kigi.DecisionTreeClassifier().fit(X, y).trace(X, y)
    first, second = trace.nodes[0].candidates
    figures = [
        trace.nodes[0].impurity,
        *first.impurities,
        first.gain,
        *second.impurities,
        second.gain,
    ]
    expected = ["0.4444", "0.0997", "0.2975", "0.2722", "0.4152", "0.4734", "0.0040"]
    assert [f"{figure:.4f}" for figure in figures] == expected
    assert all(figure in str(trace) for figure in expected)
    assert (first.feature, first.weights) == ("rule 1", pytest.approx((190 / 300, 110 / 300)))


def test_the_median_is_the_only_candidate():
    X, y = {"score": [3, 4, 5, 5, 6, 7, 7, 8, 9, 10]}, [0, 0, 0, 1, 0, 1, 1, 1, 1, 1]
    trace = kigi.DecisionTreeClassifier(splitter="median").fit(X, y).trace(X, y)
    assert [candidate.rule for candidate in trace.nodes[0].candidates] == ["score <= 6.5"]


def test_boosting_starts_at_the_mean_and_shrinks_each_residual():
    model = kigi.GradientBoostingRegressor(
        n_estimators=100, learning_rate=0.1, l2_regularization=0, min_samples_leaf=1
    )
    trace = model.fit(X5, Y5).trace(X5, Y5)
    assert "Starting value: 0.4 " in str(trace)
    assert len(trace.rounds) == 100
    for done, entry in enumerate(trace.rounds):
        assert entry.residuals == pytest.approx((np.array(Y5) - 0.4) * 0.9**done, rel=1e-4)
        assert entry.loss == pytest.approx(0.24 * 0.81 ** (done + 1), rel=1e-3)
    assert "0.3600   -0.3600" in str(trace.round(2))


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile", "poisson"])
@pytest.mark.parametrize("lang", ["en", "ja"])
def test_every_loss_has_its_words(loss, lang):
    X, y = table(0, 80)
    model = kigi.GradientBoostingRegressor(loss=loss, quantile=0.8, n_estimators=4).fit(X, y)
    assert str(model.trace(X, y, lang=lang)).count("━━ ") == 5


def test_c45_shows_the_textbooks_gain_ratio():
    X = {"outlook": ["sunny"] * 5 + ["overcast"] * 4 + ["rainy"] * 5}
    y = [0, 0, 0, 1, 1] + [1] * 4 + [1, 1, 1, 0, 0]
    trace = kigi.C45Classifier().fit(X, y).trace(X, y)
    best = trace.nodes[0].candidates[0]
    figures = best.gain, best.split_information, best.gain_ratio
    assert figures == pytest.approx((0.2467, 1.5774, 0.1564), abs=5e-5)
    assert "gain ratio = 0.2467 / 1.5774 = 0.1564" in str(trace)


def test_pruning_says_what_it_removed():
    X, y = {"x": range(8)}, [0, 0, 0, 0, 1, 1, 1, 0]
    trace = kigi.DecisionTreeClassifier(ccp_alpha=0.2).fit(X, y).trace(X, y)
    assert [node.node for node in trace.nodes] == [0, 1, 2, None, None]
    assert re.search(r"2  x > 3.5 +2  0.1875  0.2000", str(trace))  # 0.375 × 4/8 for one leaf.


@pytest.mark.parametrize("learner", LEARNERS)
def test_japanese_tables_line_up(learner):
    X, y = table(1, 40)
    text = str(LEARNERS[learner]().fit(X, y).trace(X, y, lang="ja"))
    assert not re.search(r"\b(the|rows?|node|gain|leaf)\b", text)
    tables = re.findall(r"^(  ─[─ ]*)\n((?:.+\n)+)", text, re.MULTILINE)
    assert tables
    for ruler, body in tables:
        gaps = [found.start() for found in re.finditer(r"(?<=─)  ", ruler)]
        for line in body.splitlines():
            cells = "".join(character * cell_len(character) for character in line).ljust(300)
            assert all(cells[gap : gap + 2] == "  " for gap in gaps), line


def test_markup_stays_text_in_a_notebook():
    X, y = {"<img src=x>": ["<script>", "a&b"]}, ["</td>", "<b>"]
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(kigi.DecisionTreeClassifier().fit(X, y).trace(X, y)._repr_html_())
    assert "table" in tags
    assert not tags & {"img", "script", "b"}
    assert {"<img src=x> = <script>", "</td>", "<b>"} <= set(texts)


def test_a_deep_tree_is_traced_and_a_notebook_shows_its_start():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    trace = kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, y).trace(X, y)
    assert str(trace).count("── Node ") == len(trace.nodes) == 2999
    assert "2,899 more nodes" in trace._repr_html_()


def test_columns_match_by_name_and_a_saved_model_is_traced(tmp_path):
    X, y = table(0, 50)
    model = kigi.DecisionTreeClassifier().fit(X, y)
    model.save(tmp_path / "model.kigi")
    shuffled = X[X.columns[::-1]].assign(extra=y)
    assert str(kigi.load(tmp_path / "model.kigi").trace(shuffled, y)) == str(model.trace(X, y))


@pytest.mark.parametrize("learner", ["limited", "c45", "boost"])
def test_other_data_is_refused(learner):
    X, y = table(0, 50)
    model = LEARNERS[learner]().fit(X, y)
    with pytest.raises(ValueError, match="do not grow this model"):
        model.trace(X[1:], y[1:])
    with pytest.raises(ValueError, match="do not grow this model"):
        model.trace(X, y, sample_weight=np.arange(50) + 1)


def test_rounding_in_a_models_sums_does_not_stop_a_trace():
    X, y = table(0, 50)
    model = kigi.C45Classifier().fit(X, y)
    expected, tree = str(model.trace(X, y)), model.model_.trees[0]
    model.model_ = replace(model.model_, trees=(replace(tree, value=tree.value * (1 + 1e-15)),))
    assert str(model.trace(X, y)) == expected
    model.model_ = replace(model.model_, trees=(replace(tree, value=tree.value * (1 + 1e-9)),))
    with pytest.raises(ValueError, match="another version"):
        model.trace(X, y)


@pytest.fixture
def files(tmp_path):
    X, y = table(0, 20)
    frame = X.assign(y=y)
    frame.to_csv(tmp_path / "data.csv", index=False)
    kigi.DecisionTreeClassifier().fit(X, frame["y"]).save(tmp_path / "model.kigi")
    return tmp_path / "model.kigi", tmp_path / "data.csv"


def in_sheet(trace):
    """The text as the command has it, where the first row is the second of the spreadsheet."""

    def moved(listed):
        return "Spreadsheet r" + re.sub(r"\d+", lambda row: str(int(row[0]) + 2), listed[1])

    text = str(trace).replace("The table's rows are numbered from 0.\n", "")
    return re.sub(r"(?m)^R(ows? [\d, ]+)$", moved, text) + "\n"


def test_the_command(files):
    model, (X, y) = kigi.load(files[0]), table(0, 20)
    assert run("trace", *files).out == in_sheet(model.trace(X, y))
    assert run("trace", *files, "--node", 1).out == in_sheet(model.trace(X, y).node(1))
    assert (
        run("trace", *files, "--row", 3, "--lang", "ja").out
        == model.path(X.iloc[3], lang="ja") + "\n"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--node", 99], "no node 99"),
        (["--row", 20], "no row 20"),
        (["--row", -1], "no row -1"),
        (["--round", 1], "Only a boosted model"),
        (["--row", 0, "--node", 0], "Give one"),
        (["--row", 0, "--tree", 1], "no tree 1"),
        (["--tree", 0], "give --row too"),
    ],
)
def test_the_command_names_what_is_wrong(files, options, message):
    status, out, err = run("trace", *files, *options)
    assert (status, out) == (1, "")
    assert message in err


def test_long_tables_of_branches_and_of_columns_are_cut():
    X, y = {"shop": [f"s{n:02}" for n in range(40)] * 8}, np.arange(320) % 2
    X |= {f"x{n}": np.random.default_rng(n).random(320) for n in range(30)}
    trace = kigi.DecisionTreeClassifier(categorical_split="each").fit(X, y).trace(X, y)
    assert "… 28 more branches" in str(trace)
    assert "… and 11 weaker" in str(trace)
    assert all(f"x{n} <= " in str(trace.node(0)) for n in range(30))


def test_an_isolation_forest_has_rules_and_paths_but_says_why_it_has_no_trace():
    X, _ = table(1, 50)
    model = kigi.IsolationForest(n_estimators=3).fit(X)
    assert model.rules(1).count("→ relative path length") == model.model_.trees[1].n_leaves
    assert "added to the mean path length" in model.rules(3)
    assert "The whole model: " in model.path(X.iloc[0], 1)
    with pytest.raises(ValueError, match="at random"):
        model.trace(X)
