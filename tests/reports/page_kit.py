"""For tests that open a report in a browser. Importing it skips them where there is none."""

import shutil

import pytest

sync_api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
if not shutil.which("chromium"):
    pytest.skip("no chromium on PATH", allow_module_level=True)

expect = sync_api.expect


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def open_everything(page):
    while (closed := page.locator("details:not([open]) > summary")).count():
        closed.first.click()
        expect(page.locator("details[open]:not(:has(> :nth-child(2)))")).to_have_count(0)
