"""The reading routes, on a real server."""

import pytest

from tests.harness import ids


def test_a_list_and_its_explanations_agree(api):
    answer, history = api.get("/recommend/42"), api.get("/users/42")["history"]
    assert (answer["user"], answer["source"], len(answer["items"])) == ("42", "personal", 20)
    assert not set(ids(answer)) & {row["item"] for row in history}
    for item in answer["items"]:
        why = api.get(f"/explain/42/{item['item']}")
        scores = [aspect["score"] for aspect in why["aspects"]]
        assert why["score"] == item["score"] == pytest.approx(sum(scores), rel=1e-4)
        assert scores == sorted(scores, reverse=True)
        assert (why["aspects"][0]["aspect"], why["seen"]) == (item["aspect"], False)
        for name in ("share", "user_probability", "item_probability"):
            assert sum(aspect[name] for aspect in why["aspects"]) == pytest.approx(1, abs=1e-4)
        for aspect in why["aspects"]:
            assert aspect["latent"] + aspect["links"] == pytest.approx(aspect["score"], abs=1e-6)
        assert {row["item"] for row in why["because"]} <= {row["item"] for row in history}
        assert why["because"][0]["title"] in why["summary"]


def test_an_unknown_user_gets_the_popular_list_and_no_explanation(api):
    answer = api.get("/recommend/nobody")
    assert (answer["source"], len(answer["items"])) == ("popular", 20)
    assert api.get(f"/items/{ids(answer)[0]}")["interactions"] > 100
    assert api.get("/explain/nobody/1", status=404)["error"] == "unknown_user"
    assert api.get("/explain/42/nothing", status=404)["error"] == "unknown_item"


def test_a_posted_history_gives_the_trained_users_list(api):
    history = [row["item"] for row in reversed(api.get("/users/42")["history"])]
    answer = api.call("POST", "/recommend", {"history": [*history, "nothing"]})
    assert (answer["items"], answer["ignored"]) == (api.get("/recommend/42")["items"], ["nothing"])
    top = ids(answer)[0]
    why = api.call("POST", "/explain", {"history": history, "item": top})
    assert why["aspects"] == api.get(f"/explain/42/{top}")["aspects"]
    assert top not in ids(api.call("POST", "/recommend", {"user": "42", "history": [top]}))
    assert ids(api.get("/recommend/42"))[0] == top


@pytest.mark.parametrize("who", [{"user": "42"}, {"history": ["1"]}, {}])
def test_five_pages_equal_one_long_list(api, who):
    def items(**options):
        return api.call("POST", "/recommend", who | options)["items"]

    assert [i for page in range(5) for i in items(n=100, offset=100 * page)] == items(n=500)


@pytest.mark.parametrize("path", ["/recommend/42", "/recommend/nobody", "/similar/1"])
def test_options_apply_on_every_list(api, path):
    top = ids(api.get(path))
    assert ids(api.get(path, n=3, exclude=top[:2])) == top[2:5]
    assert ids(api.get(path, n=3, offset=4)) == top[4:7]
    for category in ("Games", "Baking", "Music"):
        found = ids(api.get(path, category=category))
        assert [api.get(f"/items/{i}")["categories"] for i in found[::4]] == [[category]] * 5
    lead = api.get(path)["items"][0]["aspect"]
    muted = api.get(path, boost=f"{lead}:0", breakdown=True)["items"]
    assert all(item["aspect"] != lead and item["aspect_scores"][lead] == 0 for item in muted)
    assert ids(api.get(path, diversity=1)) != top


def test_a_boosted_explanation_matches_the_boosted_list(api):
    item = api.get("/recommend/42", boost="1:2.5")["items"][0]
    assert api.get(f"/explain/42/{item['item']}", boost="1:2.5")["score"] == item["score"]


def test_similar_items_share_a_department_or_a_brand_and_omit_the_item(api):
    similar = api.get("/similar/1", seen="include")["items"]
    assert all(2 <= int(item["item"]) <= 64 for item in similar[:5])
    assert all(2 <= int(i["item"]) <= 64 or i["title"].startswith("Alder") for i in similar)
    assert "Alder Tent" not in [item["title"] for item in similar]


def test_ranking_a_subset_keeps_the_scores_and_puts_unknown_items_last(api):
    full = api.get("/recommend/42", n=100)["items"]
    chosen = [full[place] for place in (0, 12, 23, 79)]
    given = ["nothing", *(item["item"] for item in reversed(chosen))]
    *known, last = api.call("POST", "/rank", {"user": "42", "items": given})["items"]
    assert (known, last["item"], last["score"]) == (chosen, "nothing", None)


def test_look_ups(api):
    assert [item["title"] for item in api.get("/items", q="TÉNT alder")["items"]] == ["Alder Tent"]
    aspects = api.get("/aspects")["aspects"]
    assert sum(aspect["size"] for aspect in aspects) == 512
    for aspect in aspects:
        typical = api.get(f"/items/{aspect['typical_items'][0]['item']}")
        assert typical["categories"] == aspect["top_categories"] == [aspect["name"]]
    assert api.get("/users", q="149", n=2)["users"] == ["149", "1490"]
    assert api.get("/model")["counts"]["users"] == 1500


@pytest.mark.parametrize(
    "path",
    [
        *(f"/recommend/42?{query}" for query in ("n=0", "n=501", "n=x", "offset=490", "seen=no")),
        *(f"/recommend/42?{query}" for query in ("boost=99:1", "boost=1:-1", "diversity=nan")),
        "/recommend/" + "x" * 257,
        "/recommend/%ff",
    ],
)
def test_bad_requests_get_one_error_shape(api, path):
    assert api.get(path, status=422).keys() == {"error", "detail"}


def test_limits_are_refused_quickly(api):
    assert "10000" in api.call("POST", "/recommend", {"history": ["1"] * 10_001}, 422)["detail"]
    headers, huge = {"content-type": "application/json"}, b" " * (4 << 20) + b"{}"
    for content in (huge, iter([huge])):
        response = api.http.post("/recommend", content=content, headers=headers)
        assert (response.status_code, response.json()["error"]) == (413, "body_too_large")
