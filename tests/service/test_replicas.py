"""Replicas that share Redis, the model directory and a PostgreSQL log."""

import os
import signal
import time

import pytest

from tests.harness import ids, more, traffic, train, wait_for

EVENT = [{"user": "42", "item": "1"}]


@pytest.fixture
def replica(models, moved, serve, redis_server):
    return lambda: serve(models, "--events", moved, "--redis", redis_server.url)


def test_each_replica_sees_the_others_events_at_once_through_a_swap(sample, models, moved, replica):
    first, second = replica(), replica()

    def request(client, number):
        (top,) = ids(client.get(f"/recommend/{number % 1500 + 1}?n=1").json())
        written = first.http.post("/events", json=[{"user": str(number % 1500 + 1), "item": top}])
        return written.status_code, top in ids(client.get(f"/recommend/{number % 1500 + 1}").json())

    with traffic(second, request) as results:
        more(results)
        version = train(models, *sample, force=True, events=moved).version
        wait_for(
            lambda: first.get("/model")["version"] == second.get("/model")["version"] == version
        )
        more(results)
    assert set(results) == {(200, False)}
    for path in ("/recommend/1", "/users/1", f"/users/{len(results) % 1500 + 1}"):
        assert first.get(path) == second.get(path)
    second.call("DELETE", "/users/1")
    first.get("/users/1", status=404)


def test_with_the_database_down_lists_are_stale_and_histories_are_withheld(replica, postgres):
    server = replica()
    server.call("POST", "/events", EVENT)
    before, _ = server.get("/recommend/42"), server.get("/explain/42/2")
    assert not before["stale"]
    postgres.crash()
    try:
        assert server.get("/recommend/42") == before | {"stale": True}
        assert server.get("/similar/1")["stale"]
        assert server.call("POST", "/explain", {"history": ["1"], "item": "2"})["because"]
        assert server.get("/health/ready")["status"] == "stale"
        assert "dualvae_log_connected 0" in server.http.get("/metrics").text
        for method, path, body in (
            ("GET", "/explain/42/2", None),
            ("GET", "/rating/42/2", None),
            ("GET", "/users/42", None),
            ("GET", "/users?q=4", None),
            ("GET", "/recommend/42?seen=only", None),
            ("POST", "/rank", {"user": "42", "items": ["1"], "seen": "only"}),
            ("POST", "/explain", {"user": "42", "item": "2"}),
            ("POST", "/events", EVENT),
            ("PUT", "/items/1", {"title": "x"}),
            ("DELETE", "/users/42", None),
        ):
            assert server.call(method, path, body, 503)["error"] == "log_unavailable"
    finally:
        postgres.start()
    wait_for(lambda: server.get("/recommend/42") == before)
    server.call("POST", "/events", EVENT)
    assert len(server.get("/users/42")["events"]) == 2
    assert "not-for-logs" not in server.log.read_text()


def test_a_frozen_database_does_not_freeze_the_service(replica, moved, postgres):
    server, name = replica(), moved.rpartition("/")[2]
    backends = postgres.query(f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}'")
    assert backends
    for (pid,) in backends:
        os.kill(pid, signal.SIGSTOP)
    try:
        time.sleep(0.3)
        assert server.get("/health/live")["status"] == "ok"
        assert len(server.get("/recommend/42")["items"]) == 20
        wait_for(lambda: "log_back" in server.log.read_text())
    finally:
        for (pid,) in backends:
            os.kill(pid, signal.SIGCONT)
