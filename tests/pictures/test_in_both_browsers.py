"""The report and the example page in Chromium and Firefox, on a phone's screen and by keyboard."""

import os
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import firefox
import pytest
from picture_checks import faults_of, long_japanese, penguins

import kigi

PHONE, DESK = {"width": 390, "height": 800}, {"width": 1300, "height": 900}
WEB = Path(__file__).parents[2] / "examples" / "web"

# Whether an element lies in the window and in its scrolling frame, with nothing over it.
IN_VIEW = """(query) => {
  const element = document.querySelector(query), box = element.getBoundingClientRect();
  return [0.1, 0.9].every((part) => {
    const hit = document.elementFromPoint(box.x + box.width * part, box.y + box.height * part);
    return element.contains(hit);
  });
}"""
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("main *")]
  .filter((e) => e.getBoundingClientRect().width && [...e.childNodes].some((c) => c.data?.trim()))
  .map((e) => parseFloat(getComputedStyle(e).fontSize)
    * (e.ownerSVGElement?.getScreenCTM().a ?? 1)))
"""
CHOSEN_BOX, CHOSEN_ROW = '.node[aria-selected="true"] .box', '#outline [aria-selected="true"]'


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def either(request, tmp_path_factory):
    if request.param == "chromium":
        yield request.getfixturevalue("browser")
    else:
        with firefox.launched(tmp_path_factory.mktemp("profile")) as browser:
            yield browser


@pytest.fixture
def open_page(either, tmp_path, request):
    """Set KIGI_SCREENSHOTS to a folder to see how each test leaves its page."""
    pages, errors = [], getattr(either, "errors", [])

    def opened(what, size):
        if not isinstance(what, str):
            what.save(tmp_path / "page.html")
            what = (tmp_path / "page.html").as_uri()
        pages.append(page := either.new_page(viewport=size))
        if hasattr(page, "on"):
            page.on("pageerror", errors.append)
        page.goto(what)
        return page

    yield opened
    for page in pages:
        if folder := os.environ.get("KIGI_SCREENSHOTS"):
            (Path(folder) / f"{request.node.name}.png").write_bytes(page.screenshot())
        page.close()
    assert errors == []


def text_of(page, query):
    return page.evaluate("(query) => document.querySelector(query).textContent", query)


def shown(page, query):
    script = (
        "(q) => [...document.querySelectorAll(q)].filter((e) => e.getClientRects().length).length"
    )
    return page.evaluate(script, query)


def click(page, query, index=0):
    script = """([query, index]) => {
      const element = document.querySelectorAll(query)[index];
      element.scrollIntoView({ block: "nearest" });
      const box = element.getBoundingClientRect();
      return [box.x + box.width / 2, box.y + box.height / 2];
    }"""
    page.mouse.click(*page.evaluate(script, [query, index]))


def tab_from(page, query):
    page.evaluate("(query) => document.querySelector(query).focus()", query)
    page.keyboard.press("Tab")


@cache
def report_of(kind):
    if kind == "penguins":
        X, y = penguins()
        return kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, y).report(X, y)
    X, y, _ = long_japanese(500, 7)
    model = kigi.RandomForestClassifier(5, max_leaf_nodes=30)
    return model.fit(X, y).report(X, y, lang="ja")


@pytest.mark.parametrize("kind", ["penguins", "japanese"])
def test_a_phone_shows_everything_whole_and_readable(open_page, kind):
    page = open_page(report_of(kind), PHONE)
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 390
    assert page.evaluate(SMALLEST_TEXT) >= 10
    assert faults_of(page) == []
    assert shown(page, "#outline li") > 2
    assert page.evaluate("""() => [...document.querySelectorAll("#outline li")]
        .every((row) => row.scrollWidth <= row.clientWidth)""")
    # A crushed name is a tall, narrow stack of characters.
    assert page.evaluate("""() => [...document.querySelectorAll(".confusion th")]
        .every((cell) => cell.getBoundingClientRect().height < 100)""")
    page.evaluate("() => document.querySelector('.confusion').scrollIntoView()")


def test_on_a_phone_the_panel_changes_in_view(open_page):
    page = open_page(report_of("penguins"), PHONE)
    before = text_of(page, "#condition")
    click(page, "#outline li", 1)
    assert text_of(page, "#condition") != before
    assert page.evaluate(IN_VIEW, "#condition")
    assert page.evaluate(IN_VIEW, CHOSEN_ROW)


@pytest.mark.parametrize(
    ("size", "view"), [(PHONE, "list"), (PHONE, "picture"), (DESK, "picture")], ids=["a", "b", "c"]
)
def test_the_view_follows_the_keyboard(open_page, size, view):
    page = open_page(report_of("penguins"), size)
    if bool(shown(page, "#outline")) != (view == "list"):
        click(page, "#view")
    click(page, "#fold-all")
    tab_from(page, "#fold-all")
    chosen, visited = CHOSEN_ROW if view == "list" else CHOSEN_BOX, set()
    for key in ["End", *["ArrowRight"] * 4, "+", "+", "End", "ArrowUp", "-", "Home", "ArrowDown"]:
        page.keyboard.press(key)
        visited.add(text_of(page, "#trail") + text_of(page, "#condition"))
        assert page.evaluate(IN_VIEW, chosen), key
        assert page.evaluate(IN_VIEW, "#condition"), key
    assert len(visited) >= 5


def test_zooming_keeps_the_chosen_node_in_view(open_page):
    page = open_page(report_of("penguins"), DESK)
    click(page, "#unfold-all")
    tab_from(page, "#fold-all")
    page.keyboard.press("End")
    for _ in range(4):
        click(page, "#zoom-in")
        assert page.evaluate(IN_VIEW, CHOSEN_BOX)


def test_a_printed_tree_is_whole_and_says_what_its_picture_folds(open_page):
    page = open_page(report_of("penguins"), DESK)
    click(page, "#fold-all")
    page.evaluate("""() => { for (const rule of document.styleSheets[0].cssRules) {
        if (rule.media) rule.media.mediaText = rule.media.mediaText === "print" ? "all" : "not all";
    } }""")
    count = 2 * kigi.DecisionTreeClassifier(ccp_alpha=0).fit(*penguins()).get_n_leaves() - 1
    assert shown(page, "#outline li") == count
    assert shown(page, "#print-cut")
    assert text_of(page, "#print-cut").endswith(f"{count - 3} / {count}")
    page.evaluate("() => document.querySelector('#tree').scrollIntoView()")


def test_a_gain_curve_has_named_axes_and_its_own_best(open_page):
    page = open_page(report_of("penguins"), DESK)
    script = (
        "() => [...document.querySelectorAll('.rival')].findLastIndex((e) => /≤/.test(e.innerText))"
    )
    last = page.evaluate(script)
    click(page, ".rival", last)
    rule, score = (text_of(page, f'[aria-pressed="true"] > :nth-child({n})') for n in (1, 2))
    assert last > 0
    assert text_of(page, "#gains .peak") == f"This column's best: {score}"
    axes = page.evaluate(
        "() => [...document.querySelectorAll('#gains .axis')].map((e) => e.textContent)"
    )
    assert axes == ["gain", rule.split(" ≤ ")[0]]


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def example():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=WEB)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def type_into(page, name, text):
    script = """(name) => [...document.forms[0].children]
      .find((label) => label.innerText.startsWith(name)).control.focus()"""
    page.evaluate(script, name)
    for key in text:
        page.keyboard.press(key)


def test_the_example_says_what_an_answer_rests_on(open_page, example):
    page = open_page(f"{example}/index.html", PHONE)
    assert text_of(page, "output").startswith("Fill in")
    assert not shown(page, "meter")
    assert "usually 13" in text_of(page, "form")
    assert "Biscoe" in text_of(page, "select")
    type_into(page, "flipper_length_mm", "218")
    assert "bill_depth_mm" in text_of(page, "#remarks")
    assert "outside" not in text_of(page, "#remarks")
    type_into(page, "bill_depth_mm", "-1")
    assert "bill_depth_mm is -1, outside its usual range" in text_of(page, "#remarks")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 390


def test_after_back_the_example_agrees_with_its_form(open_page, example):
    page = open_page(f"{example}/index.html", PHONE)
    type_into(page, "flipper_length_mm", "218")
    filled = text_of(page, "section")
    page.goto(f"{example}/")
    empty = text_of(page, "section")
    page.go_back()
    values = page.evaluate("() => [...document.forms[0].elements].map((e) => e.value).join('')")
    assert filled != empty
    assert (values, text_of(page, "section")) in [("218", filled), ("", empty)]
