"""The explorer in a real Chromium, on models that nobody changes."""

from decimal import Decimal

import pytest
from playwright.sync_api import expect

from tests.conftest import servers
from tests.explorer import expect_list, expect_text, open_view, pick_user, rows_of
from tests.harness import ids
from tests.proxy import prefix_proxy


@pytest.fixture(scope="module")
def guarded(shop_models, tmp_path_factory):
    """A server with keys and a path prefix."""
    keys = {"DUALVAE_API_KEY": "write", "DUALVAE_READ_KEY": "read"}
    with servers(tmp_path_factory.mktemp("guarded")) as start:
        yield start(shop_models, "--root-path", "/shop/recs/", **keys)


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_a_user_is_explored_by_keyboard_and_reload_a_link_and_back_keep_the_view(page, api):
    page.goto(api.url)
    expect(page.locator("h2")).to_have_text("For user 1")
    pick_user(page, "42")
    plain = api.get("/recommend/42")
    expect_list(page, plain)
    aspect = plain["items"][0]["aspect"]
    for key in ("ArrowLeft", "Home"):
        page.get_by_role("slider").nth(aspect).press(key)
    muted = api.get("/recommend/42", boost=f"{aspect}:0")
    expect_list(page, muted)
    page.locator(".item summary").nth(1).press("Enter")
    summary = api.get(f"/explain/42/{ids(muted)[1]}", boost=f"{aspect}:0")["summary"]
    expect_text(page, summary)
    expect(page.locator(".item summary").nth(1)).to_be_focused()
    link = page.url

    def leave_and_go_back():
        open_view(page, "Heat map")
        expect_text(page, "Aspects of user 42")
        page.go_back()

    def follow_the_link():
        page.goto("about:blank")
        page.goto(link)

    for come_back in (page.reload, leave_and_go_back):
        come_back()
        expect_text(page, summary)
        expect_list(page, muted)
    page.go_back()
    expect(page.locator(".evidence")).to_have_count(0)
    page.go_back()  # Both moves of the slider.
    expect_list(page, plain)
    expect(page.get_by_role("slider").nth(aspect)).to_have_value("1")
    follow_the_link()
    expect_text(page, summary)
    expect(page.get_by_label("User", exact=True)).to_have_value("42")
    expect(page.get_by_role("slider").nth(aspect)).to_have_value("0")


def test_each_split_of_the_evidence_adds_up_to_the_rows_score_in_plain_words(page, api):
    def with_a_term_renamed(route):
        why = route.fetch().json()
        why["terms"]["from_the_future"] = why["terms"].pop("dualvae")
        route.fulfill(json=why)

    item = ids(api.get("/recommend/42", boost="0:2"))[2]
    why = api.get(f"/explain/42/{item}", boost="0:2")
    page.goto(f"{api.url}/#list?user=42&boost=0:2&open={item}")
    expect_text(page, why["reason"])
    score = page.locator(".item[open] .score").inner_text()
    by_item, by_aspect, by_term = map(rows_of, page.locator(".split").all())
    for *parts, total in (by_item, by_term, by_aspect):
        assert total == ["Score", score]
        assert sum(Decimal(part) for _, part in parts) == Decimal(score)
    assert by_item[-2][0] == "The rest of the history, and popularity"
    assert float(by_item[-2][1]) == pytest.approx(why["rest"], abs=0.001)
    terms = page.locator(".split").last
    expect(terms.locator("small")).to_have_count(len(by_term) - 1)
    page.route("**/explain", with_a_term_renamed)
    page.reload()
    expect(terms).to_contain_text("from_the_future")


def test_rounded_parts_add_up_and_negative_ones_lie_left_of_zero(page, api):
    page.goto(f"{api.url}/#aspects")
    rounded, edges = page.evaluate(
        """async () => {
            const { roundedParts } = await import("./static/evidence.js");
            const { barsFor } = await import("./static/parts.js");
            const bar = barsFor([[3, -1]], [{ name: "a" }, { name: "b" }])([3, -1]);
            return [
                roundedParts([0.3334, 0.3333, 0.3333, -0.2], 0.8),
                [...bar.children].map((p) => [p.className, p.style.left, p.style.width]),
            ];
        }"""
    )
    assert rounded == [0.334, 0.333, 0.333, -0.2]
    assert edges == [["", "25%", "75%"], ["negative", "0%", "25%"], ["zero", "25%", ""]]


def test_an_unknown_user_gets_nobodys_list_even_after_a_slider_moves(page, api):
    page.goto(f"{api.url}/#list?user=42")
    expect_text(page, "For user 42")
    pick_user(page, "nobody")
    expect_text(page, "Nothing is known of user “nobody”")
    page.get_by_role("slider").first.press("Home")
    expect(page.locator("#sliders")).to_contain_text("muted")
    expect(page.locator("h2")).to_have_text("Unknown user")
    expect(page.locator(".item")).to_have_count(0)
    expect(page.locator("#history")).to_be_hidden()


def test_a_slow_answer_for_an_earlier_user_is_dropped(page, api):
    page.goto(f"{api.url}/#list?user=1")
    expect_text(page, "For user 1")
    held = []
    page.route("**/users/7", lambda route: held.append(route))
    with page.expect_request("**/users/7"):
        pick_user(page, "7")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/users/7")):
        pick_user(page, "42")
    expect_list(page, api.get("/recommend/42"))
    expect(page.locator("#problem")).to_be_hidden()


@pytest.mark.parametrize(
    ("status", "message"),
    [(None, "The service did not answer."), (502, "proxy (HTTP 502)"), (200, "proxy (HTTP 200)")],
)
def test_a_failed_request_gets_a_plain_message_and_a_retry(page, api, status, message):
    def fail(route):
        route.fulfill(status=status, body="<html>Sign in</html>") if status else route.abort()

    page.goto(f"{api.url}/#list?user=1")
    expect_text(page, "For user 1")
    page.route("**/recommend", fail, times=1)
    pick_user(page, "42")
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator(".item")).to_have_count(0)
    page.get_by_role("button", name="Try again").click()
    expect_text(page, "For user 42")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_key_in_curly_quotes_is_refused_and_the_form_stays(page, guarded):
    page.goto(f"{guarded.url}/shop/recs/#list?user=42")
    enter_key(page, "“read”")
    expect(page.get_by_role("alert")).to_contain_text("That key was refused.")
    expect(page.get_by_label("API key")).to_be_visible()
    page.reload()
    enter_key(page, " read ")
    expect_text(page, "For user 42")
    page.reload()
    expect_text(page, "For user 42")


@pytest.mark.parametrize("strips", [True, False])
def test_both_pages_work_behind_a_proxy_whether_it_strips_the_prefix_or_not(page, guarded, strips):
    with prefix_proxy(guarded.url, "/shop/recs", strips=strips) as url:
        page.goto(url)
        enter_key(page, "read")
        expect(page.locator(".item .title")).to_have_count(20)
        open_view(page, "Aspects")
        expect_text(page, "Camping")
        assert page.url == f"{url}#aspects?user=1"
        open_view(page, "API")
        expect(page.locator("[data-path='/recommend/{user}']")).to_be_visible()
        assert page.request.get(f"{url}/openapi.json").json()["servers"] == [{"url": "/shop/recs"}]


def test_the_model_view_has_exact_settings(page, api):
    def with_a_small_setting(route):
        route.fulfill(json=model)

    model = api.get("/model")
    model["settings"] |= {"small": 0.0004, "unset": None}
    page.route("**/model", with_a_small_setting)
    page.goto(f"{api.url}/#model")
    expect_text(page, "recall@20")
    names, values = (page.locator(f".settings {tag}").all_inner_texts() for tag in ("dt", "dd"))
    shown = dict(zip(names, values, strict=True))
    assert (shown["small"], shown["unset"]) == ("0.0004", "null")
    numbers = {k: v for k, v in model["settings"].items() if isinstance(v, float)}
    assert {name: float(shown[name]) for name in numbers} == numbers
    expect_text(page, "None is serving")


def test_the_review_model_shows_and_a_rating_has_its_quotations_as_text(page, both_models, serve):
    server = serve(both_models)
    listed = ids(server.get("/recommend/42", n=500))
    place = next(n for n, item in enumerate(listed) if int(item) <= 80)
    server.call("PUT", "/items", [{"item": item, "available": False} for item in listed[:place]])
    page.goto(f"{server.url}/#list?user=42&open={listed[place]}")
    rating = server.get(f"/rating/42/{listed[place]}")["rating"]
    expect_text(page, f"Predicted rating: {rating:.2f}")
    expect_text(page, "<b>Zebedee</b>")
    open_view(page, "Model")
    reviews = server.get("/model")["reviews"]
    expect_text(page, f"Review model {reviews['version']}")
    for error in reviews["held_out"]["mse"].values():
        expect_text(page, f"{error:.4f}")
