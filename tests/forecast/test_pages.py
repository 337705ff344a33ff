"""The example page and the report, in a real browser at a phone's width."""

from pathlib import Path

import pytest
from export_runners import package, program

import kigi

EXAMPLE = Path(__file__).parents[2] / "examples" / "forecast"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"


@pytest.fixture(scope="module")
def page():
    """The example's files are handed straight to the browser, so nothing is served."""
    with package("playwright.sync_api").sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800}, locale="en-US")
        page.route("**/*", lambda route: route.fulfill(path=EXAMPLE / Path(route.request.url).name))
        yield page
        browser.close()


@pytest.fixture(scope="module")
def bakery():
    table = kigi.read_table(EXAMPLE / "bakery.csv")
    return kigi.Forecaster(14, holidays="JP").fit(table, "day", "sales", known="promotion")


def test_the_example_forecasts_from_pasted_rows(page, bakery):
    def shown():
        cells = page.locator("td:nth-child(2)").all_inner_texts()
        return [float(text.replace(",", "")) for text in cells]

    def paste(lines):
        table, text = page.query_selector("table"), "\n".join(["day\tpromotion\tsales", *lines])
        page.eval_on_selector("textarea", "(box, text) => (box.value = text)", text)
        page.dispatch_event("textarea", "input")
        table.wait_for_element_state("hidden")

    page.goto("http://localhost/index.html")
    page.wait_for_selector("td")
    expected = bakery.predict()["forecast"]
    assert shown() == pytest.approx(expected.to_list(), rel=0.03)
    assert page.evaluate(OVERFLOW) == 0
    rows = kigi.read_table(EXAMPLE / "bakery.csv").rows()
    lines = [f"{day:%Y/%m/%d}\t{on}\t{'' if n is None else f'¥{n * 500:,}'}" for day, on, n in rows]
    paste(lines)
    assert shown() == pytest.approx((expected * 500).to_list(), rel=0.03)
    paste(lines[:-1])
    assert "promotion has no value for 2026-05-11" in page.inner_text("#problem")
    assert shown() == []


def test_the_report_fits_a_phone(page, bakery):
    page.set_content(str(bakery.report(lang="ja")))
    page.click("summary")
    assert page.evaluate(OVERFLOW) == 0
    assert page.locator("svg:visible").count() == 4
    assert page.locator("tbody tr").count() == 14
