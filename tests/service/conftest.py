"""A real Chromium. The tests of a file share one tab, as each new one starts a process."""

import pytest

from tests.harness import program


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        tab = browser.new_page()
        tab.problems = problems = []
        # The browser reports every failed request, which some tests bring about.
        tab.on(
            "console",
            lambda said: (
                said.type != "error"
                or said.text.startswith("Failed to load resource")
                or problems.append(said.text)
            ),
        )
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("dialog", lambda dialog: problems.append(dialog))
        tab.on(
            "request",
            lambda r: r.url.startswith(("http://127.0.0.1", "data:")) or problems.append(r.url),
        )
        yield tab
        browser.close()


@pytest.fixture
def page(tab):
    """Fails the test on a script's error, a breach of the page's policy or an outside request."""
    tab.set_viewport_size({"width": 1000, "height": 700})
    tab.goto("about:blank")
    tab.problems.clear()
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    assert tab.problems == []
