"""The explorer and the OpenAPI page in a real Chromium, while the model and the log change."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from dualvae_model.store.versions import ModelDirectory
from tests.conftest import servers
from tests.explorer import expect_list, expect_text, open_view, pick_user
from tests.harness import ids, train, wait_for

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def folder(shop_models, tmp_path_factory):
    return shutil.copytree(shop_models, tmp_path_factory.mktemp("changing") / "models")


@pytest.fixture(scope="module")
def server(folder):
    """Each test changes users of its own, and relies on no title or name that it did not set."""
    with servers(folder.parent) as start:
        yield start(folder)


def post(server, user, kind, *items):
    server.call("POST", "/events", [{"user": user, "item": i, "type": kind} for i in items])


def test_work_carries_over_to_a_new_model_with_a_notice(page, server, folder, sample):
    page.goto(f"{server.url}/#list?user=42&add=7&boost=0:0&boost=7:2")
    expect_text(page, "For user 42")
    expect(page.locator("#notice")).to_be_hidden()
    old = server.get("/model")["version"]
    new = train(folder, *sample, force=True).version  # With four aspects in place of eight.
    try:
        wait_for(lambda: server.get("/model")["version"] == new)
        page.get_by_role("slider").nth(1).press("End")
        asked = {"user": "42", "history": ["7"], "boost": ["0:0", "1:4"]}
        expect_list(page, server.call("POST", "/recommend", asked))
        expect(page.locator("#notice")).to_contain_text(f"A new model is serving: {new}")
        expect(page.locator("#notice")).to_contain_text("is gone")
        expect(page.locator("#added")).to_contain_text(server.get("/items/7")["title"])
        open_view(page, "Aspects")
        names = [f"{a['aspect']}{a['name']}" for a in server.get("/aspects")["aspects"]]
        expect(page.locator("h3")).to_have_text(names)
    finally:
        ModelDirectory(folder).use(old, pinned=True)
        wait_for(lambda: server.get("/model")["version"] == old)


def test_an_event_a_new_name_and_an_erasure_show_everywhere_at_the_next_step(page, server):
    page.goto(f"{server.url}/#list?user=50")
    before = server.get("/recommend/50")
    expect_list(page, before)
    post(server, "50", "purchase", ids(before)[5])
    server.call("PUT", "/aspects/1", {"name": "Renamed"})
    page.locator(".item summary").first.click()
    after = server.get("/recommend/50")
    expect_list(page, after)
    score = f"{server.get(f'/explain/50/{ids(before)[0]}')['score']:.3f}"
    assert score != f"{before['items'][0]['score']:.3f}"
    expect(page.locator(".item[open] .score")).to_have_text(score)
    expect(page.locator(".split tbody tr:last-child .number")).to_have_text([score] * 3)
    expect(page.locator("#sliders")).to_contain_text("Renamed")
    expect(page.locator("#past li").first).to_contain_text(before["items"][5]["title"])
    server.call("DELETE", "/users/50")
    open_view(page, "Heat map")
    expect_text(page, "Nothing is known of user “50”")
    expect(page.locator("#past li")).to_have_count(0)


def test_an_event_between_the_list_and_its_evidence_does_not_split_them(page, server):
    def after_an_event(route):
        post(server, "51", "purchase", listed[5])
        route.continue_()

    listed = ids(server.get("/recommend/51"))
    page.route("**/explain", after_an_event, times=1)
    page.goto(f"{server.url}/#list?user=51&open={listed[0]}")
    total = page.locator(".split tbody tr:last-child .number").first
    expect(page.locator(".item[open] .score")).to_have_text(total.inner_text())
    now = server.get("/recommend/51")
    assert listed[5] not in ids(now)
    expect_list(page, now)


def test_search_puts_exact_titles_first_and_works_by_keyboard(page, server):
    titles = ["Her (2013)", "It (1990)", "Schindler's List (1993)", "Her Father, With It"]
    changes = [{"item": str(500 + n), "title": title} for n, title in enumerate(titles)]
    server.call("PUT", "/items", changes)
    page.goto(f"{server.url}/#list?user=")
    box, added = page.get_by_label("Add to the history"), page.locator("#added button")
    for count, (typed, keys) in enumerate(
        [
            ("her", ["ArrowDown", "Enter"]),
            ("it", ["Enter"]),
            ("schindler\u2019s", ["ArrowDown", "Enter"]),
            ("her", ["ArrowDown", "ArrowDown", "ArrowUp", "ArrowDown", "Enter"]),
        ]
    ):
        box.fill(typed)
        if len(keys) > 1:  # Enter alone must wait for the results by itself.
            expect(page.locator("#found button").first).to_be_visible()
        for key in keys:
            page.keyboard.press(key)
        expect(added).to_have_count(count + 1)
        expect(added.last).to_contain_text(titles[count])
        expect(box).to_be_focused()
    expect_list(page, server.call("POST", "/recommend", {"history": ids({"items": changes})}))


def test_a_user_with_only_returns_is_described_and_the_returns_are_marked(page, server):
    post(server, "returner", "return", "1", "2")
    page.goto(f"{server.url}/#list?user=returner")
    expect_text(page, "User returner has only returned or disliked items")
    expect(page.locator("#past .rejected .tag")).to_have_text(["returned or disliked"] * 2)
    expect(page.locator("#past")).to_be_visible()
    open_view(page, "Heat map")
    expect(page.locator(".heat tbody .tag")).to_have_text(["returned or disliked"] * 2)
    expect(page.locator(".heat tbody tr")).to_have_count(2)


def test_a_log_outage_has_a_banner_and_hides_histories_until_it_ends(page, server, folder):
    page.goto(f"{server.url}/#list?user=42")
    expect_text(page, "For user 42")
    banner, log = page.locator("#outage"), folder / "events.sqlite3"
    expect(banner).to_be_hidden()
    moved = log.rename(folder / "moved")
    try:
        wait_for(lambda: server.get("/health/ready")["status"] == "stale")
        page.locator(".item summary").first.click()
        expect(banner).to_be_visible()
        expect(page.locator(".evidence")).to_contain_text("not shown while the event log is down")
        expect_list(page, server.get("/recommend/42"))
        expect(page.locator("#past li")).to_have_count(0)
        page.goto("about:blank")
        page.goto(server.url)
        expect_text(page, "Popular items")
        expect(banner).to_be_visible()
    finally:
        moved.rename(log)
        wait_for(lambda: server.get("/health/ready")["status"] == "ok")
    pick_user(page, "42")
    expect(page.locator("#history")).to_be_visible()
    expect(banner).to_be_hidden()


def test_hostile_text_stays_text_in_every_view_at_phone_width(page, server):
    typical = [a["typical_items"][0]["item"] for a in server.get("/aspects")["aspects"]]
    server.call("PUT", "/items", [{"item": i, "title": f"{HOSTILE} {i}"} for i in typical])
    server.call("PUT", "/aspects/0", {"name": HOSTILE})
    post(server, HOSTILE, "like", typical[0])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.url}/#list?user=")
    pick_user(page, HOSTILE)
    expect_text(page, f"For user {HOSTILE}")
    page.get_by_label("Add to the history").fill(f"onerror {typical[1]}")
    page.get_by_role("button", name=f"Add {HOSTILE} {typical[1]}", exact=True).click()
    expect(page.locator("#added")).to_contain_text(HOSTILE)
    page.locator(".item summary").first.click()
    for view, text in (
        ("Recommendations", "By history item"),
        ("Heat map", "Aspects of"),
        ("Aspects", "most typical"),
    ):
        open_view(page, view)
        expect_text(page, text)
        expect(page.locator(".evidence, .heat, .tiles")).to_contain_text(HOSTILE)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_openapi_page_runs_its_examples_twice_without_a_cdn(page, server):
    page.goto(f"{server.url}/docs")
    answers = []
    for path in ("/events", "/recommend"):
        block = page.locator(".opblock-post", has=page.locator(f"[data-path='{path}']"))
        block.locator(".opblock-summary-control").click()
        block.locator(".try-out__btn").click()
        for _ in range(2):
            with page.expect_response(f"**{path}") as sent:
                block.locator(".execute").click()
            answers.append(sent.value.json())
    assert answers[:2] == [{"accepted": 1, "duplicates": 0}] * 2
    assert [(a["source"], len(a["items"])) for a in answers[2:]] == [("personal", 5)] * 2


def test_every_example_works_twice_and_names_no_real_user(server):
    def run(path, method, operation):
        values = {p["name"]: p["example"] for p in operation.get("parameters", ()) if p["required"]}
        assert values.get("user", "example-user") == "example-user"
        body = operation.get("requestBody")
        body = body and body["content"]["application/json"]["example"]
        assert json.dumps(body).count('"user"') == json.dumps(body).count("example-user")
        for _ in range(2):
            response = server.http.request(method, path.format(**values), json=body)
            assert response.status_code == 200, (path, response.text)
            answer = {} if path == "/metrics" else response.json()
            assert answer.get("items") != []
            assert not answer.get("duplicates")
            assert not answer.get("ignored")

    paths = server.get("/openapi.json")["paths"]
    del paths["/rating/{user}/{item}"]  # Only a real user has reviews.
    for path, operations in paths.items():
        for method, operation in operations.items():
            run("/events", "post", paths["/events"]["post"])
            run(path, method, operation)
