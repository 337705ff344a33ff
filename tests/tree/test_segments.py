import re

import fastexcel
import numpy as np
import polars as pl
import pytest
from command_line import run
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread
from scipy import stats

import kigi

CITIES, SIZES = list("abcdefgh"), ["S", "M", "L", "XL"]


def people(seed, n_rows=200, cities=CITIES, blanks=(0.02, 0.2, 0.1, 0.02)):
    rng = np.random.default_rng(seed)
    cells = {
        "age": rng.integers(20, 40, n_rows).tolist(),
        "pay": rng.normal(size=n_rows).round(1).tolist(),
        "city": rng.choice(cities, n_rows).tolist(),
        "size": rng.choice(SIZES, n_rows).tolist(),
    }
    return pl.DataFrame({
        name: [None if rng.random() < share else cell for cell in own]
        for (name, own), share in zip(cells.items(), blanks, strict=True)
    })  # fmt: skip


def meets(row, condition, also_missing):
    """Reads a condition as a person would."""
    name = re.search("age|pay|city|size", condition)[0]
    value, test = row[name], condition.strip("()").removesuffix(" or missing")
    if value is None or value == "new":
        return name in also_missing or condition.endswith(("or missing)", "is missing"))
    if test.endswith(" missing"):
        return test.endswith("not missing")
    if listed := re.fullmatch(r"\w+ (=|is not|in|not in) \{?(.*?)\}?", test):
        return (value in listed[2].split(", ")) != ("not" in listed[1])
    ranks = {size: rank for rank, size in enumerate(SIZES)}
    return eval(test, {**ranks, name: ranks.get(value, value)})


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.integers(2, 40), st.sampled_from(["subset", "each"]), st.booleans()
)
def test_every_row_falls_in_one_segment_which_is_its_leaf(seed, leaves, split, is_class):
    X, y = people(seed), np.random.default_rng(seed + 1).normal(size=200)
    kind = kigi.DecisionTreeClassifier if is_class else kigi.DecisionTreeRegressor
    model = kind(
        ccp_alpha=0, shrinkage=1, max_leaf_nodes=leaves, categorical_split=split,
        category_order={"size": SIZES},
    ).fit(X, y > 0 if is_class else y)  # fmt: skip
    segments = model.segments()
    rows = pl.concat([X.head(40), people(seed + 2, 40, [*CITIES, "new"], [0.2] * 4)])
    estimates = model.predict_proba(rows)[:, 1] if is_class else model.predict(rows)
    listed = [(own, own["conditions"].split(" and ")) for own in segments.iter_rows(named=True)]
    for row, leaf, estimate in zip(rows.to_dicts(), model.apply(rows), estimates, strict=True):
        found = [
            (own["leaf"], own["estimate"])
            for own, tests in listed
            if all(test == "all rows" or meets(row, test, own["also_missing"]) for test in tests)
        ]
        assert found == [(leaf, estimate)]
    for _, tests in listed:
        assert all(" ".join(tests).count(name) <= 1 for name in X.columns)
    assert segments["rows"].to_list() == np.bincount(model.apply(X))[segments["leaf"]].tolist()
    assert segments["estimate"].is_sorted(descending=True)
    assert segments["estimate"].is_between(segments["lower"], segments["upper"]).all()


@pytest.fixture(scope="module")
def offers():
    """Of 100 people aged 30 to 39, 41 buy. So do 40 of the 400 below, and 19 of the 500 above."""
    ages = np.repeat([25, 35, 45], [400, 100, 500])
    counts = [40, 360, 41, 59, 19, 481]
    return pl.DataFrame({"age": ages, "buys": np.repeat(["yes", "no"] * 3, counts)})


@pytest.fixture(scope="module")
def plain(offers):
    return kigi.DecisionTreeClassifier(ccp_alpha=0).fit(offers.drop("buys"), offers["buys"])


def test_a_rare_class_is_shown_by_default(plain):
    best = plain.segments().row(0, named=True)
    assert list(best)[:6] == ["conditions", "rows", "estimate", "lower", "upper", "lift"]
    assert (best["conditions"], best["rows"], best["class"]) == ("30 < age <= 40", 100, "yes")
    wilson = stats.binomtest(41, 100).proportion_ci(method="wilson")
    figures = [best[name] for name in ("estimate", "lower", "upper", "lift")]
    assert figures == pytest.approx([0.41, *wilson, 4.1])
    assert "→ yes 41%, lift 4.1  [100 rows | no: 59, yes: 41]" in plain.rules()
    assert plain.rules().startswith("all rows  yes 10%, lift 1.0  [1,000 rows")
    assert all(f">{own}<" in str(plain.plot()) for own in ("41%", "lift 4.1", "41 of 100 rows"))


@pytest.mark.parametrize(("rare", "common", "found"), [(0, 1, 1), (1, 0, 1), ("a", "b", "a")])
def test_segments_rules_and_evaluation_are_about_one_class(rare, common, found):
    X, y = np.arange(100.0)[:, np.newaxis], [rare] * 10 + [common] * 90
    tree = kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, y)
    assert set(tree.segments()["class"]) == {str(found)}
    assert tree.classes_[tree.evaluate(X, y).scored.positive_index] == found
    assert ("lift" in tree.rules()) == (found == rare)


def test_another_class_can_be_named(plain):
    assert plain.segments("no")["conditions"][0] == "age > 40"
    assert "→ no 59%、リフト 0.66" in plain.rules(lang="ja", positive="no")
    with pytest.raises(ValueError, match="maybe"):
        plain.plot(positive="maybe")


def test_a_mean_has_about_students_interval():
    y = np.random.default_rng(0).normal(size=200) + np.repeat([5, 6], 100)
    model = kigi.DecisionTreeRegressor(ccp_alpha=0).fit({"x": np.arange(200) // 100}, y)
    best, expected = model.segments().row(0, named=True), stats.ttest_1samp(y[100:], 0)
    assert (best["lower"], best["upper"]) == pytest.approx(expected.confidence_interval(), abs=2e-3)
    assert best["lift"] == pytest.approx(y[100:].mean() / y.mean())


def test_only_a_single_tree_has_segments(offers):
    forest = kigi.RandomForestClassifier(2).fit(offers.drop("buys"), offers["buys"])
    with pytest.raises(ValueError, match="single tree"):
        forest.segments()


def test_the_workbook_keeps_text_as_text(offers, tmp_path):
    X = offers.select(pl.col("age").alias("=1+1"))
    kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, offers["buys"]).save(tmp_path / "m.kigi")
    out = tmp_path / "segments.xlsx"
    run("show", tmp_path / "m.kigi", "--segments", "--out", out)
    sheet = fastexcel.read_excel(out).load_sheet(0).to_polars()
    assert sheet["Conditions"].to_list() == ["30 < =1+1 <= 40", "=1+1 <= 30", "=1+1 > 40"]
    assert sheet["Rows of yes"].to_list() == [41, 40, 19]
    assert sheet["Cumulative share of yes"].to_list() == pytest.approx([0.41, 0.81, 1])


def test_a_png_draws_japanese(offers, tmp_path):
    pytest.importorskip("resvg_py")

    def pixels(name):
        model = kigi.DecisionTreeClassifier().fit({name: offers["age"]}, offers["buys"])
        picture = model.plot()
        try:
            picture.save(tmp_path / "tree.png")
        except ValueError as error:
            if "No font" not in str(error):
                raise
            pytest.skip("no Japanese font is installed")
        drawn = imread(tmp_path / "tree.png")
        assert drawn.shape[:2] == (2 * picture.height, 2 * picture.width)
        return drawn

    assert (pixels("年齢") != pixels("身長")).any()  # Missing glyphs would look alike.


def test_fit_names_a_smaller_tree_that_is_nearly_as_good(tmp_path):
    rng, data, model = np.random.default_rng(0), tmp_path / "data.csv", tmp_path / "m.kigi"
    x, z = rng.normal(size=(2, 3000))
    y = x + z + rng.normal(size=3000) / 2
    pl.DataFrame({"x": x, "z": z, "y": y}).write_csv(data)
    said = run("fit", data, "--target", "y", "--out", model).err
    leaves, chosen = int(re.search(r"--leaves (\d+)", said)[1]), kigi.load(model)
    run("fit", data, "--target", "y", "--out", model, "--leaves", leaves)
    smaller, new = kigi.load(model), dict(zip("xz", rng.normal(size=(2, 3000)), strict=True))
    assert smaller.get_n_leaves() <= leaves <= chosen.get_n_leaves() / 2
    truth = new["x"] + new["z"]
    assert smaller.score(new, truth) > 0.87 * chosen.score(new, truth)


def test_the_report_shows_the_class_that_is_named(plain, offers):
    X, y = offers.drop("buys"), offers["buys"]
    assert ">41 of 100 rows<" in str(plain.report(X, y))
    assert ">59 of 100 rows<" in str(plain.report(X, y, positive="no"))
