"""What Chromium makes of pictures and reports. `visit` fails on any console error or request."""

import re

import numpy as np
import pytest
from picture_checks import MARKUP, faults_of, long_japanese, marked_up, penguins

import kigi
from kigi.explain.shap.waterfall import waterfall


def classifier(X, y, **settings):
    return kigi.DecisionTreeClassifier(ccp_alpha=0, **settings).fit(X, y)


def japanese_tree(leaves, n_classes=3, **settings):
    return classifier(*long_japanese(n_classes=n_classes)[:2], max_leaf_nodes=leaves, **settings)


def quantities(estimator):
    X, _, y = long_japanese()
    return estimator.fit(X, y * 1e6)


FIRST_ROW = {name: values[0] for name, values in long_japanese()[0].items()}
PICTURES = {
    "one leaf": lambda: classifier({"x": [1]}, ["a"]).plot(),
    "penguins": lambda: classifier(*penguins()).plot(),
    "long labels": lambda: japanese_tree(7).plot(lang="ja", row=FIRST_ROW),
    "200 leaves": lambda: japanese_tree(200).plot(lang="ja"),
    "folded, 14 classes": lambda: japanese_tree(None, 14).plot(max_depth=4),
    "many-way": lambda: japanese_tree(40, categorical_split="each").plot(lang="ja"),
    "regression": lambda: quantities(kigi.DecisionTreeRegressor(max_depth=3)).plot(),
    "boosted": lambda: quantities(kigi.GradientBoostingRegressor(n_estimators=3)).plot(
        2, lang="ja"
    ),
    "markup": lambda: classifier(*marked_up()).plot(),
    "waterfall": lambda: waterfall(
        1e6, [(f"{k} = {v}", 5e4) for k, v in FIRST_ROW.items()], "題" * 70
    ),
}


@pytest.mark.parametrize("name", PICTURES)
def test_nothing_overlaps_or_is_clipped(visit, name):
    page = visit(PICTURES[name]())
    assert page.locator("text").count() > 3
    assert faults_of(page) == []


def test_text_still_fits_in_a_much_wider_font(visit):
    page = visit(PICTURES["penguins"]())
    page.evaluate("document.documentElement.setAttribute('font-family', 'DejaVu Sans, Verdana')")
    assert faults_of(page) == []


def test_the_check_notices_faults(visit):
    page = visit(PICTURES["penguins"]())
    page.evaluate("document.querySelector('.box text').setAttribute('font-size', 60)")
    assert {fault.split(":")[0] for fault in faults_of(page)} >= {"overlap", "spills"}


@pytest.fixture(scope="module")
def report():
    return classifier(*penguins(), max_depth=2).report(*penguins())


def shown(page):
    return page.locator(".node:visible").count()


def test_clicking_a_node_shows_its_rivals_and_their_curves(visit, report):
    page = visit(report)
    traced = classifier(*penguins(), max_depth=2).trace(*penguins()).nodes[0].children[0]
    page.locator(".node .box").nth(1).click()
    assert traced.condition.replace("<=", "≤").startswith(page.inner_text("#condition"))
    winner = page.locator(".rival").first.inner_text()
    assert traced.winner.feature in winner
    assert f"{traced.winner.gain:.3g}" in winner
    first_curve = page.get_attribute("#gains .gain", "d")
    page.locator(".rival:not(.used)", has_text="≤").first.click()
    assert page.get_attribute("#gains .gain", "d") != first_curve
    page.locator(".node .box").nth(2).click()
    assert "max_depth" in page.inner_text("#facts")


def test_the_tree_folds_and_zooms(visit, report):
    page = visit(report)

    def width():
        return page.locator("#drawing").bounding_box()["width"]

    whole = width()
    page.locator(".toggle").nth(1).click()
    assert (shown(page), faults_of(page)) == (5, [])
    assert width() < whole
    page.click("#fold-all")
    assert shown(page) == 3
    page.click("#unfold-all")
    page.click("#zoom-in")
    assert (shown(page), width()) == (7, pytest.approx(1.25 * whole, abs=1))


def test_the_keyboard_reaches_everything(visit, report):
    page = visit(report)
    page.focus("#fold-all")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert page.locator(".node:focus").get_attribute("aria-level") == "2"
    assert "≤" in page.inner_text("#condition")
    for key, count in [("ArrowLeft", 5), ("ArrowRight", 7), ("Home", 7), ("Enter", 1)]:
        page.keyboard.press(key)
        assert shown(page) == count
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator(".rival").nth(1).get_attribute("aria-pressed") == "true"


@pytest.mark.parametrize("leaves", [6, 60])
def test_the_script_lays_a_tree_out_as_python_does(visit, leaves):
    report = japanese_tree(leaves).report(long_japanese()[0])
    page = visit(report)
    if page.locator(".listed").count():
        page.click("#view")
    page.click("#unfold-all")

    def numbers(markup):
        drawing = markup.partition('<g class="edges"')[2].partition("</svg>")[0]
        places = re.findall(r'class="node" transform="([^"]+)|<path d="(M[^"]+Z)', drawing)
        return [float(n) for n in re.findall(r"-?[\d.]+(?:e-\d+)?", str(places))]

    assert len(numbers(str(report))) > 100
    assert numbers(page.content()) == pytest.approx(numbers(str(report)), abs=0.51)


def test_markup_in_a_label_stays_text(visit):
    X, y = marked_up()
    page = visit(classifier(X, y).report(X, y))
    assert MARKUP in page.text_content("#rivals")
    page.locator(".node .box").nth(1).click()
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 2
    for part in ("#condition", ".confusion", "#tree .keys"):
        assert MARKUP[:36] in page.text_content(part)


@pytest.mark.parametrize("width", [360, 1300])
@pytest.mark.parametrize("kind", ["classes", "quantities"])
def test_the_page_fits_a_phone_and_a_desk(visit, kind, width):
    X, classes, y = long_japanese(600, 12)
    if kind == "classes":
        report = kigi.DecisionTreeClassifier().fit(X, classes).report(X, classes, lang="ja")
    else:
        held = ({name: np.asarray(values)[:200] for name, values in X.items()}, y[:200])
        report = kigi.GradientBoostingRegressor(n_estimators=20).fit(X, y).report(*held)
    page = visit(report, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert faults_of(page) == []
