"""The report in headless Chromium: no errors, no requests, and no sideways scroll on a phone."""

import os
import shutil

import polars as pl
import pytest
from support import data

from linmod import lm

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LONG = "total_household_disposable_income_after_taxes_and_transfers_in_dollars"
MARKUP = "</td><script>console.error('ran')</script><img src=x>"

MODELS = {
    "savings": lambda: lm("sr ~ .", data("savings")).step(),
    "wide factor": lambda: lm("hwy ~ model + displ", data("mpg")),
    "long names and markup": lambda: lm(
        f"Sepal.Width ~ {LONG} * Species",
        data("iris").rename({"Sepal.Length": LONG}).with_columns(pl.col("Species").replace("virginica", MARKUP)),
    ),
}


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH, or CHROMIUM set")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.mark.parametrize("name", MODELS)
def test_the_page_is_quiet_and_fits(name, browser, tmp_path):
    MODELS[name]().report(path := tmp_path / "report.html")
    page, complaints, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    for width, media in ((390, "screen"), (768, "screen"), (1280, "screen"), (672, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (
            page.evaluate("[...document.querySelectorAll('.table')].filter(e => e.scrollWidth > e.clientWidth).length")
            == 0
        )
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 8 and all(widths)
    assert page.evaluate("[...document.links].every(link => document.getElementById(link.hash.slice(1)))")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    page.close()
