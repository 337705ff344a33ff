import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from picture_checks import MARKUP, long_japanese, marked_up, penguins

import kigi
from kigi.explain.svg.layout import GAP, place_subtrees
from kigi.explain.svg.text_width import width_of, wrapped


def parts(picture, kind):
    return [g for g in ET.fromstring(str(picture)).iter() if kind in g.get("class", "").split()]


def words(element):
    return [text.text for text in element.iterfind(".//{*}text")]


def whole_tree(X, y, **settings):
    return kigi.DecisionTreeClassifier(ccp_alpha=0, **settings).fit(X, y)


def test_boxes_hold_the_figures_of_a_hand_calculation():
    X = {"rule": [0] * 190 + [1] * 110}
    y = ["out"] * 10 + ["in"] * 180 + ["out"] * 90 + ["in"] * 20
    picture = whole_tree(X, y).plot()
    root, left, right = map(words, parts(picture, "box"))
    assert {"rule?", "300 rows", "Gini 0.444", "gain 0.272"} <= set(root)
    assert left == ["in", "94.7%", "190 rows", "Gini 0.0997"]
    assert right == ["out", "81.8%", "110 rows", "Gini 0.298"]
    assert [words(label) for label in parts(picture, "label")] == [["rule ≤ 0.5"], ["rule > 0.5"]]


def test_edges_are_as_wide_as_their_rows():
    picture = whole_tree({"x": [0] * 30 + [1] * 10}, [0] * 30 + [1] * 10).plot()
    ends = [
        re.search(r"([-\d.]+) \d+V\d+H([-\d.]+)", e[0].get("d")) for e in parts(picture, "edge")
    ]
    wide, narrow = (float(end[2]) - float(end[1]) for end in ends)
    assert wide / narrow == pytest.approx(3, rel=0.02)


def test_a_regression_leaf_shows_its_mean_and_spread():
    tree = kigi.DecisionTreeRegressor(ccp_alpha=0).fit({"x": [0, 0, 1, 1]}, [1, 5, 20, 30])
    assert [words(box)[:2] for box in parts(tree.plot(), "box")[1:]] == [
        ["3", "± 2"],
        ["25", "± 5"],
    ]


@pytest.mark.parametrize("blank_class", [0, 1])
def test_the_ring_is_on_the_branch_that_blanks_take(blank_class):
    tree = whole_tree({"x": [1, 1, 1, 1, 2, None]}, [0, 0, 0, 0, 1, blank_class])
    rings = [label.find("{*}circle") is not None for label in parts(tree.plot(), "label")]
    assert rings.index(True) == tree.predict_one({"x": None}) == blank_class
    assert sum(rings) == 1


@pytest.mark.parametrize(
    ("values", "threshold"),
    [
        ([20180131, 20180132], "20180131.5"),
        (np.array(["2024-03-01", "2024-03-03"], "M8[D]"), "2024-03-0"),
    ],
)
def test_thresholds_are_written_in_full(values, threshold):
    assert (
        f"x ≤ {threshold}" in words(parts(whole_tree({"x": values}, [0, 1]).plot(), "label")[0])[0]
    )


def test_a_rows_path_ends_at_its_prediction():
    X, y = penguins()
    tree = whole_tree(X, y)
    for row in X[::37].iter_rows(named=True):
        marked = parts(tree.plot(row=row), "marked")
        assert tree.predict_one(row) in words(marked[-1])
        assert all("this row: " in " ".join(words(node)) for node in marked[1:])


def test_two_hundred_leaves_are_all_drawn_and_more_are_folded():
    X, y, _ = long_japanese(4000)
    assert len(parts(whole_tree(X, y, max_leaf_nodes=200).plot(), "box")) == 399
    tree = whole_tree(X, y)
    boxes = [" ".join(words(box)) for box in parts(tree.plot(), "box")]
    ends = [re.search(r"\+ (\d+) leaves", box) for box in boxes if "gain" not in box]
    assert len(ends) == 256
    assert sum(int(end[1]) if end else 1 for end in ends) == tree.get_n_leaves()


def test_depth_folds_a_picture():
    tree = whole_tree(*penguins())
    assert [len(parts(tree.plot(max_depth=depth), "box")) for depth in (0, 1)] == [1, 3]
    with pytest.raises(ValueError, match="max_depth"):
        tree.plot(max_depth=-1)


def test_a_path_is_followed_to_any_depth():
    tree = whole_tree({"x": np.arange(1500)}, np.arange(1500) % 2)
    deepest = int(np.argmax(tree.apply({"x": np.arange(1500)})))
    assert len(parts(tree.plot(row=[deepest]), "marked")) == tree.get_depth() + 1 > 1000


def test_a_very_wide_split_counts_the_branches_it_leaves_out():
    X = {"label": [f"L{i % 300}" for i in range(3000)]}
    boxes = parts(whole_tree(X, np.arange(3000) % 2, categorical_split="each").plot(), "box")
    assert len(boxes) == 61
    assert " ".join(words(boxes[-1])) == "241 more branches 2,410 rows"


def test_markup_stays_text():
    document = ET.fromstring(str(whole_tree(*marked_up()).plot()))
    tags = {element.tag.partition("}")[2] for element in document.iter()}
    assert tags <= {"svg", "title", "g", "rect", "path", "circle", "text"}
    assert MARKUP in "".join(document.itertext())


def test_a_picture_is_saved_only_under_a_name_that_fits(tmp_path):
    picture = whole_tree(*penguins()).plot(lang="ja")
    picture.save(tmp_path / "木.SVG")
    assert (tmp_path / "木.SVG").read_text("utf-8") == str(picture) == picture._repr_svg_()
    assert str(picture) in picture._repr_html_()
    with pytest.raises(ValueError, match=r"tree\.jpg.*\.svg"):
        picture.save(tmp_path / "tree.jpg")
    assert not (tmp_path / "tree.jpg").exists()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(10, 200)), max_size=60))
def test_no_two_nodes_of_a_depth_come_close(steps):
    parents, depths, path = [-1], [0], [0]
    for back, _ in steps:
        del path[max(1, len(path) - back) :]
        parents.append(path[-1])
        depths.append(len(path))
        path.append(len(parents) - 1)
    breadths = np.array([50, *(breadth for _, breadth in steps)])
    middles = np.array(place_subtrees(parents, breadths))
    for depth in set(depths):
        at, half = middles[np.equal(depths, depth)], breadths[np.equal(depths, depth)] / 2
        assert ((at - half)[1:] - (at + half)[:-1] >= GAP - 1e-9).all()


@given(st.text("ab W_≤、（木々ー😀", max_size=80), st.integers(40, 200))
def test_wrapping_fits_and_loses_nothing(text, width):
    lines = wrapped(text, width, 12)
    assert all(width_of(line, 12) <= width + 1e-6 for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_shortened_condition_keeps_its_negation():
    X, _, _ = long_japanese()
    shops = next(iter(X.values()))
    tree = whole_tree({"店": shops}, [int(re.search(r"\d+", shop)[0]) < 5 for shop in shops])
    labels = ["".join(words(label)) for label in parts(tree.plot(lang="ja"), "label")]
    assert all("…" in label for label in labels)
    assert sorted("以外" in label for label in labels) == [False, True]
