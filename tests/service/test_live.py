"""Feedback, item changes and erasure, on two workers that share a Redis, with each log."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import cli, ids, wait_for


@pytest.fixture
def server(models, events, serve, redis_server):
    variables = {"DUALVAE_EVENT_TYPES": '{"save": "interest"}', "DUALVAE_EVENTS": events or ""}
    return serve(models, "--redis", redis_server.url, workers=2, **variables)


def everywhere(server, path):
    first, *others = (server.fresh(path).json() for _ in range(12))
    assert others == [first] * 11
    return first


def send(server, *events, status=200):
    return server.call("POST", "/events", list(events), status)


def test_events_show_at_once_on_every_worker(server, models, events, tmp_path):
    before = everywhere(server, "/recommend/42")
    top, second = ids(before)[:2]
    send(server, {"user": "42", "item": top}, {"user": "42", "item": second, "type": "dislike"})
    after = everywhere(server, "/recommend/42")
    assert not {top, second} & set(ids(after))
    assert after["items"][:5] != before["items"][2:7]
    assert {top, second} & set(ids(server.get("/recommend/42", seen="include", n=500))) == {top}

    send(server, {"user": "new", "item": "1", "type": "impression"})
    assert everywhere(server, "/recommend/new")["source"] == "popular"
    event = {"user": "new", "item": "1", "type": "save", "id": "e1", "time": "2026-01-01T00:00Z"}
    assert send(server, event, event) == {"accepted": 1, "duplicates": 1}
    assert send(server, event) == {"accepted": 0, "duplicates": 1}
    assert everywhere(server, "/recommend/new")["source"] == "personal"
    assert [row["count"] for row in server.get("/users/new")["history"]] == [1]

    refusal = send(server, {"user": "x", "item": "1"}, event | {"type": "hover"}, status=422)
    assert "'hover'" in refusal["detail"]
    server.get("/users/x", status=404)

    cli("export", tmp_path / "out.csv", "--models", models, DUALVAE_EVENTS=events or "")
    rows = [line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines()]
    for user in ("42", "new"):
        assert [row[2] for row in rows if row[0] == user] == ids(server.get(f"/recommend/{user}"))


def test_item_changes_show_at_once_in_every_list(server):
    for path in ("/recommend/42", "/recommend/nobody", "/similar/1"):
        top, *rest = ids(everywhere(server, path))
        server.call("PUT", f"/items/{top}", {"available": False})
        refilled = ids(everywhere(server, path))
        assert (refilled[:19], len(refilled)) == (rest, 20)
        assert ids(server.call("POST", "/rank", {"user": "42", "items": [top]})) == []
    server.get("/items", q="lamp")
    changes = [{"item": "5", "title": "Lamp", "categories": ["Sale"]}, {"item": "x", "title": "X"}]
    server.call("PUT", "/items", changes)
    (item,) = everywhere(server, "/recommend/nobody?category=Sale")["items"]
    assert (item["item"], item["title"]) == ("5", "Lamp")
    assert "5" not in ids(server.get("/recommend/nobody", category="Camping", n=500))
    assert ids(server.get("/items", q="lamp")) == ["5"]
    assert server.get("/items/x")["title"] == "X"
    everywhere(server, "/explain/42/1")
    server.call("PUT", "/aspects/0", {"name": "Ours"})
    assert "Ours" in [aspect["name"] for aspect in everywhere(server, "/explain/42/1")["aspects"]]
    server.call("PUT", "/aspects/1", {"name": "Ours"}, 422)


def test_erasure_leaves_nothing_in_answers_or_in_the_log_file(server, models):
    send(server, {"user": "42", "item": "embarrassing-item"})
    everywhere(server, "/explain/42/1")
    server.call("DELETE", "/users/42")
    assert everywhere(server, "/explain/42/1")["error"] == "unknown_user"
    assert everywhere(server, "/recommend/42")["source"] == "popular"
    server.get("/users/42", status=404)
    assert not [path for path in models.glob("events*") if b"embarrassing" in path.read_bytes()]
    send(server, {"user": "42", "item": "7"})
    assert [row["item"] for row in everywhere(server, "/users/42")["history"]] == ["7"]


def test_metrics_add_up_over_workers_and_shutdown_is_clean(server):
    for user in ["42"] * 30 + ["nobody"] * 10:
        server.fresh(f"/recommend/{user}")

    def total(name, **labels):
        families = text_string_to_metric_families(server.fresh("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    wait_for(lambda: total("dualvae_request_seconds_count", route="/recommend/{user}") == 40)
    assert total("dualvae_requests_total", route="/recommend/{user}", status="200") == 40
    assert total("dualvae_lists_total", source="popular") == 10
    assert total("dualvae_cache_lookups_total", result="hit") >= 36
    assert total("dualvae_model_info", version=server.get("/model")["version"]) == 1
    assert total("dualvae_model_age_seconds") > 0
    server.process.terminate()
    assert server.process.wait(20) == 0
    assert server.log.read_text().count('"stopped"') == 2
