import shutil

import pytest

from lanediff.reports.html import to_html

PLAIN_HTTP = "http://reports.test/report.html"  # the browser is handed its content, and connects to nothing


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a record's report, or a page. Every test also checks that it logged no error and fetched nothing."""
    page = browser.new_page()
    path = tmp_path / "report.html"
    complaints = []
    requests = set()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.add(request.url))

    def open_report(record=None, on_plain_http=False):
        if record:
            path.write_text(to_html(record), encoding="utf-8")
        if on_plain_http:
            page.route("**/*", lambda route: route.fulfill(path=path))
        page.goto(PLAIN_HTTP if on_plain_http else path.as_uri())
        return page

    yield open_report
    page.close()
    assert (complaints, requests - {path.as_uri(), PLAIN_HTTP}) == ([], set())
