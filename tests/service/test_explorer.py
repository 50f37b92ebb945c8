"""The explorer and the OpenAPI page, in a real Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import program
from tests.proxy import prefix_proxy

HOSTILE = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    page = browser.new_page()
    page.problems = []
    page.on(
        "console", lambda message: message.type == "error" and page.problems.append(message.text)
    )
    page.on("pageerror", lambda error: page.problems.append(error))
    page.on("dialog", lambda dialog: page.problems.append(dialog))
    page.on(
        "request",
        lambda r: r.url.startswith(("http://127.0.0.1", "data:")) or page.problems.append(r.url),
    )
    yield page
    page.close()


def titles(answer):
    return [item["title"] for item in answer["items"]]


def test_a_user_is_explored_by_keyboard(page, api):
    page.goto(api.url)
    expect(page.locator("h2")).to_have_text("For user 1")
    page.get_by_label("User", exact=True).fill("42")
    page.keyboard.press("Enter")
    answer = api.get("/recommend/42")
    expect(page.locator(".item .title")).to_have_text(titles(answer))
    top = answer["items"][0]
    page.locator(".item summary").first.press("Enter")
    expect(page.locator(".evidence").first).to_contain_text(
        api.get(f"/explain/42/{top['item']}")["summary"]
    )
    page.get_by_role("slider").nth(top["aspect"]).press("Home")
    muted = api.get("/recommend/42", boost=f"{top['aspect']}:0")
    expect(page.locator(".item .title")).to_have_text(titles(muted))
    for view, text in (("Heat map", "User 42"), ("Aspects", "Camping"), ("Model", "recall@20")):
        page.get_by_role("link", name=view).press("Enter")
        expect(page.locator("#view")).to_contain_text(text)
    assert page.problems == []


def test_a_hostile_title_stays_text_in_every_view_at_phone_width(page, models, serve):
    server = serve(models)
    server.call(
        "PUT", "/items", [{"item": str(i), "title": f"{HOSTILE} {i}"} for i in range(1, 513)]
    )
    server.call("PUT", "/aspects/0", {"name": HOSTILE})
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.url)
    expect(page.locator("h2")).to_have_text("For user 1")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("h2")).to_have_text("Popular items")
    page.get_by_label("Add to the history").fill("onerror 512")
    page.get_by_role("button", name=f"Add {HOSTILE} 512").click()
    expect(page.locator("h2")).to_have_text("For this visitor")
    page.locator(".item summary").first.click()
    expect(page.locator(".evidence").first).to_contain_text(f"you chose {HOSTILE} 512")
    for view, heading in (
        ("Recommendations", "For"),
        ("Heat map", "Aspects of"),
        ("Aspects", "Learned"),
    ):
        page.get_by_role("link", name=view).click()
        expect(page.locator("#view")).to_contain_text(heading)
        expect(page.locator("#view")).to_contain_text(HOSTILE)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.problems == []


def test_negative_scores_lie_left_of_zero(page, api):
    page.goto(api.url)
    edges = page.evaluate(
        """async () => {
            const { barsFor } = await import("./static/parts.js");
            const bar = barsFor([[3, -1]], [{ name: "a" }, { name: "b" }])([3, -1]);
            return [...bar.children].map((p) => [p.className, p.style.left, p.style.width]);
        }"""
    )
    assert edges == [["", "25%", "75%"], ["negative", "0%", "25%"], ["zero", "25%", ""]]


def test_the_page_asks_for_a_key(page, shop_models, serve):
    page.goto(serve(shop_models, DUALVAE_API_KEY="write", DUALVAE_READ_KEY="read").url)
    for key, shown in (("wrong", "That key was refused."), ("read", "For user 1")):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    assert all("401" in problem for problem in page.problems)


def test_the_openapi_page_needs_no_cdn(page, api):
    page.goto(f"{api.url}/docs")
    expect(page.locator("[data-path='/recommend/{user}']")).to_be_visible()
    assert page.problems == []


def test_both_pages_work_behind_a_proxy_whether_it_strips_the_prefix_or_not(
    page, shop_models, serve
):
    server = serve(shop_models, "--root-path", "/shop/recs/", DUALVAE_API_KEY="key")
    for strips in (True, False):
        with prefix_proxy(server.url, "/shop/recs", strips=strips) as url:
            page.goto(url)
            page.get_by_label("API key").fill("key")
            page.keyboard.press("Enter")
            expect(page.locator(".item .title")).to_have_count(20)
            page.get_by_role("link", name="API").click()
            expect(page.locator("[data-path='/recommend/{user}']")).to_be_visible()
            assert page.request.get(f"{url}/openapi.json").json()["servers"] == [
                {"url": "/shop/recs"}
            ]
    assert all("401" in problem for problem in page.problems)


def test_a_predicted_rating_shows_with_its_quotations_as_text(page, both_models, serve):
    server = serve(both_models)
    listed = server.get("/recommend/42", n=500)["items"]
    place = next(n for n, item in enumerate(listed) if int(item["item"]) <= 80)
    hidden = [{"item": item["item"], "available": False} for item in listed[:place]]
    server.call("PUT", "/items", hidden)
    page.goto(server.url)
    expect(page.locator("h2")).to_have_text("For user 1")
    page.get_by_label("User", exact=True).fill("42")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text("For user 42")
    page.locator(".item summary").first.click()
    rating = server.get(f"/rating/42/{listed[place]['item']}")["rating"]
    expect(page.locator(".evidence").first).to_contain_text(f"Predicted rating: {rating:.2f}")
    expect(page.locator(".evidence").first).to_contain_text("<b>Zebedee</b>")
    assert page.problems == []
