"""Rules and paths say exactly what the model does."""

import datetime as dt
import re
from dataclasses import replace

import numpy as np
import pytest
from hand_trees import Node, build_tree

import kigi
from kigi.explain.text.formatting import percent, rounded, value_text
from kigi.explain.text.path import path
from kigi.explain.text.rules import rules
from kigi.kernels.predict.route import LEFT, RIGHT
from kigi.model.model import Model
from kigi.table.dates.instants import DAY
from kigi.table.schema import Column, Schema


def unpruned(X, y, **parameters):
    return kigi.DecisionTreeClassifier(ccp_alpha=0, **parameters).fit(X, y)


def conditions_in(text):
    return re.findall(r"[├└]─ (.*?)(?: →|  \[)", text)


def leaf(value=1.0, rows=1):
    return Node([value], rows, rows)


def model_of(column, nodes, **fields):
    return Model(Schema((column,)), np.zeros(1), (build_tree(nodes),), **fields)


def test_a_whole_tree_in_both_languages():
    X = {"天気": ["晴れ"] * 4 + ["雨"] * 2, "気温": [18, 20, 22, 35, 19, 21]}
    tree = unpruned(X, ["外"] * 3 + ["家"] * 3)
    assert tree.rules().splitlines()[:5] == [
        "all rows  [6 rows | 外: 3, 家: 3]",
        "├─ 天気 = 雨 → 家 (100%)  [2 rows]",
        "└─ 天気 = 晴れ  [4 rows | 外: 3, 家: 1]",
        "   ├─ 気温 <= 28.5 → 外 (100%)  [3 rows]",
        "   └─ 気温 > 28.5 → 家 (100%)  [1 row]",
    ]
    assert not re.search("[a-z]", tree.rules(lang="ja"))
    assert "天気 = 晴れ → 外 (75%)  [4 rows | 外: 3, 家: 1]  … 2 leaves" in tree.rules(max_depth=1)


@pytest.mark.parametrize(
    "pair", [(0.1, 0.2), (0, 1e-8), (20180131, 20180132), (1.7e9, 1.7e9 + 1), (1, 1 + 2e-16)]
)
def test_the_printed_threshold_is_the_one_compared(pair):
    tree = unpruned({"x": pair}, ["low", "high"])
    printed = float(conditions_in(tree.rules())[0].removeprefix("x <= "))
    for x, side in ((printed, "low"), (np.nextafter(printed, np.inf), "high")):
        assert tree.predict_one({"x": x}) == side
        assert f"Prediction: {side}" in tree.path({"x": x})
        assert f"x: {float(x)!r}".removesuffix(".0") in tree.path({"x": x})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 5)], "x <= 2024-01-03"),
        ([dt.datetime(2024, 1, 1, 9), dt.datetime(2024, 1, 1, 11)], "x <= 2024-01-01 10:00:00"),
        ([dt.timedelta(hours=25), dt.timedelta(hours=27)], "x <= 1 day 02:00:00"),
        ([False, True], "x = false"),
        ([1.5, None], "x is not missing"),
    ],
)
def test_each_kind_of_column_in_its_own_terms(values, expected):
    assert conditions_in(unpruned({"x": values}, [0, 1]).rules())[0].startswith(expected)


def test_times_before_1970_and_negative_durations():
    assert value_text(Column("x", "date"), -DAY) == "1969-12-31"
    assert value_text(Column("x", "datetime"), -0.5) == "1969-12-31 23:59:59.999999"
    assert value_text(Column("x", "duration"), -90e6) == "-00:01:30"
    assert value_text(Column("x", "date"), -np.inf) == "-inf"


def test_figures_do_not_mislead():
    assert [percent(share) for share in (0, 1e-5, 0.5, 0.99999, 1)] == [
        "0%", "<0.1%", "50%", ">99.9%", "100%",
    ]  # fmt: skip
    assert [rounded(x) for x in (9999.7, 1234567.8, 1.23456e-9)] == [
        "10,000",
        "1,234,568",
        "1.235e-09",
    ]
    tree = kigi.DecisionTreeRegressor().fit([[0], [1]], [1e9 + 0.25, 1e9 + 0.5])
    assert re.findall(r"→ (\S+)", tree.rules()) == ["1,000,000,000.25", "1,000,000,000.5"]


def test_blanks_are_mentioned_where_they_leave_the_larger_branch():
    tree = unpruned({"x": [1, None, 5, 6, 7]}, [0, 0, 1, 1, 1])
    assert conditions_in(tree.rules()) == ["x <= 3 or missing", "x > 3"]
    tree = unpruned({"x": [1, 5, 6] * 10 + [None]}, [0, 1, 1] * 10 + [1])
    assert conditions_in(tree.rules()) == ["x <= 3", "x > 3"]
    assert "missing value takes the branch with the most rows" in tree.rules()
    assert "x > 3 or missing" in tree.path({"x": None})


def test_a_branch_names_the_labels_still_possible():
    def split(left, labels):
        return Node([0], 9, 9, feature=0, left=left, labels=labels, missing=RIGHT)

    nodes = [split(1, [0]), leaf(), split(3, [1, 2, 3, 4, 5]), leaf(), leaf(rows=7)]
    model = model_of(Column("x", "text", tuple("abcdefgh")), nodes)
    assert conditions_in(rules(model, model.trees[0])) == [
        "x = a", "x is not a", "x not in {g, h}", "x in {g, h}",
    ]  # fmt: skip


def test_unseen_labels_are_mentioned_where_they_part_from_blanks():
    root = Node([0], 3, 3, feature=0, left=1, labels=[0], missing=RIGHT, unseen=LEFT)
    model = model_of(Column("x", "text", ("a", "b")), [root, leaf(), leaf(rows=2)])
    assert conditions_in(rules(model, model.trees[0])) == ["x = a or an unseen label", "x = b"]
    assert "x: z (not seen in training)" in path(model, model.trees[0], ["z"])


def test_a_many_way_split_is_one_level():
    tree = unpruned({"天気": ["晴れ", "曇り", "雨"]}, [0, 1, 2], categorical_split="each")
    assert [line[:7] for line in tree.rules().splitlines()[1:4]] == ["├─ 天気 ="] * 2 + [
        "└─ 天気 ="
    ]
    assert len(re.findall(r"^  \d", tree.path(["雨"]), re.MULTILINE)) == 1


def test_long_lists_of_labels_are_cut_unless_asked_for():
    labels = [f"shop{number:03}" for number in range(100)] * 5
    tree = unpruned({"x": labels}, np.arange(500) % 2)
    assert tree.rules().count("… 38 more") == 2
    assert set(re.findall(r"shop\d+", tree.rules(max_labels=None))) == set(labels)


def test_awkward_names_stay_on_their_line():
    X = {"a\nb\x1b[2J{0}": ["x, y", "missing", "\u202e", "z"]}
    tree = unpruned(X, ["yes\r", "yes\r", "no", "no"])
    for text in (
        tree.rules(),
        tree.path(["x, y"]),
        str(tree.trace(X, ["yes\r", "yes\r", "no", "no"])),
    ):
        assert all(line.isprintable() for line in text.split("\n"))
        assert 'a\\nb\\x1b[2J{0} in {"missing", "x, y"}' in text


def test_text_grows_in_proportion_to_a_very_deep_tree():
    nodes = []
    for level in range(5000):
        rows = 5001 - level
        nodes += [Node([0], rows, rows, feature=0, left=2 * level + 1, threshold=level), leaf()]
    model = model_of(Column("x"), [*nodes, leaf()])
    text = rules(model, model.trees[0])
    assert text.count("→") == 5001
    assert max(map(len, text.splitlines())) < 160
    assert len(path(model, model.trees[0], [1e9]).splitlines()) < 5010


def test_a_tree_among_many_says_what_it_gives():
    root = Node([0], 2, 2, feature=0, left=1)
    alone = model_of(Column("x"), [root, leaf(2), leaf(4)], target="price")
    halves = tuple(replace(alone.trees[0], scale=0.5) for _ in range(2))
    forest = replace(alone, trees=halves)
    boosted = replace(forest, criterion="loss", base=np.ones(1))
    isolation = replace(forest, link="isolation", cutoff=3.0)
    for model, heading, own, whole in (
        (forest, "averages its trees", "2", "2"),
        (boosted, "added to the predicted price", "+1", "3"),
        (isolation, "more unusual", "relative path length 2", "an anomaly (score -0.25)"),
    ):
        text = rules(model, model.trees[1])
        assert text.startswith("Tree 1 of 2")
        assert heading in text
        assert f"→ {own}  [" in text
        assert path(model, model.trees[1], [0]).endswith(
            f"This tree: {own}\nThe whole model: {whole}"
        )


def test_a_path_that_is_shared_out_ends_at_the_models_probability():
    X = {"sky": ["sun"] * 6 + ["rain"] * 3 + ["snow"] * 3}
    text = kigi.C45Classifier().fit(X, ["out"] * 6 + ["in"] * 3 + ["ski"] * 3).path([None])
    assert re.findall(r"\(100%\) +(\d+)%", text) == ["25", "25", "50"]
    assert text.endswith("Prediction: out (50%)")


@pytest.mark.parametrize("cells", [["call", "friend", None], [9, 1, None]])
def test_a_branch_that_is_mostly_blanks_says_so(cells, tmp_path):
    X, y = {"note": cells[:1] * 10 + cells[1:2] * 10 + cells[2:] * 80}, [1] * 10 + [0] * 90
    unpruned(X, y).save(tmp_path / "model")
    assert re.search(r"or missing → .*\[90 rows", kigi.load(tmp_path / "model").rules())
