"""Retries, restores, failovers and stalls of the event log, as a worker's clients see them."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
import redis

from dualvae_model.errors import UserError
from dualvae_model.live import LiveModel
from dualvae_service.follower import Follower
from tests.harness import ids, wait_for
from tests.tiny_shop import TinyShop

EVENT = {"user": "u0", "item": "i5", "type": "purchase"}


@pytest.fixture
def on_sqlite(tmp_path):
    shop = TinyShop(tmp_path)
    shop.train()
    return shop


@pytest.fixture
def on_postgres(tmp_path, postgres):
    shop = TinyShop(tmp_path, postgres.new_database())
    shop.train()
    return shop


@pytest.fixture(params=["on_sqlite", "on_postgres"])
def tiny(request):
    return request.getfixturevalue(request.param)


def readiness(client):
    return client.get("/health/ready").json()["status"]


def backends(postgres, shop):
    name = shop.url.rpartition("/")[2]
    found = postgres.query(f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}'")
    return [pid for (pid,) in found]


def test_a_retried_batch_brings_nothing_back_after_an_erasure(tiny):
    batch = [EVENT | {"id": "private-order"}, EVENT | {"user": "u1", "id": "other"}]
    late = EVENT | {"time": time.time() - 60}  # Its first attempt never arrived.
    with tiny.worker() as client:
        client.post("/events", json=batch)
        for _ in range(2):
            assert client.delete("/users/u0").is_success
            answer = client.post("/events", json=[*batch, late]).json()
            assert answer == {"accepted": 0, "duplicates": 3}
            assert client.get("/users/u0").status_code == 404
        assert client.post("/events", json=[EVENT | {"id": "new"}]).json()["accepted"] == 1
    assert not [path for path in tiny.models.glob("events*") if b"private" in path.read_bytes()]


def test_after_a_restore_redis_serves_nothing_from_the_lost_entries(on_sqlite, redis_server):
    shop, shared = on_sqlite, redis.Redis.from_url(redis_server.url)
    shop.back_up_log()
    with shop.worker(redis_server.url) as client:
        client.post("/events", json=[EVENT])
        client.put("/items/i3", json={"title": "Lost"})
        # A worker may drop an answer that it could not store at once, so each try is a new one.
        sizes = iter(range(8, 500))
        wait_for(lambda: client.get(f"/recommend/u0?n={next(sizes)}") and shared.dbsize())
        asked = range(8, next(sizes))
    shop.restore_log()
    with shop.worker(redis_server.url) as client:
        client.delete("/users/u0")
        client.put("/items/i3", json={"available": False})
        for size in asked:
            response = client.get(f"/recommend/u0?n={size}")
            assert (response.headers["x-cache"], response.json()["source"]) == ("miss", "popular")
            assert "i3" not in ids(response.json())


def test_a_worker_that_has_read_nothing_notices_a_lossy_failover(tiny):
    tiny.back_up_log()
    for item in ("i1", "i2", "i3"):
        tiny.put(item, title="Lost")
    tiny.train()
    with tiny.worker() as client:
        tiny.restore_log()
        assert client.delete("/users/u0").status_code == 503
        # Another replica, on an older bundle, makes the log as long as it was.
        for user in ("u0", "a", "b", "c"):
            tiny.erase(user)
        assert client.get("/users/u0").status_code == 503
        assert readiness(client) == "stale"
    with pytest.raises(UserError, match="older copy"):
        tiny.load()


def test_a_swap_does_not_hide_that_an_erasure_was_lost(on_sqlite, capfd):
    shop = on_sqlite
    shop.back_up_log()
    with shop.worker() as client:
        client.delete("/users/u0")
        shop.restore_log()
        shop.train()
        wait_for(lambda: "model_refused" in capfd.readouterr().err, 5)
        assert (client.get("/users/u0").status_code, readiness(client)) == (503, "stale")


def test_a_log_file_that_is_swapped_on_disk_shows_in_readiness(on_sqlite):
    on_sqlite.back_up_log()
    with on_sqlite.worker() as client:
        on_sqlite.backup.replace(on_sqlite.models / "events.sqlite3")
        wait_for(lambda: readiness(client) == "stale", 5)


def test_a_stale_list_names_nothing_that_its_user_did(on_sqlite):
    on_sqlite.back_up_log()
    with on_sqlite.worker() as client:

        def reasons(**visitor):
            answer = client.post("/recommend", json={"n": 2, "because": True, **visitor}).json()
            return ["reason" in item for item in answer["items"]]

        assert reasons(user="u0") == [True, True]
        on_sqlite.backup.replace(on_sqlite.models / "events.sqlite3")
        wait_for(lambda: readiness(client) == "stale", 5)
        assert reasons(user="u0") == [False, False]
        assert reasons(history=["i0"]) == [True, True]


def test_a_full_disk_shows_on_a_worker_that_gets_no_writes(on_sqlite, monkeypatch):
    with on_sqlite.worker() as client:
        with monkeypatch.context() as full:
            full.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4096))
            wait_for(lambda: readiness(client) == "read_only", 5)
        wait_for(lambda: readiness(client) == "ok", 5)


def test_a_worker_recovers_from_the_restore_of_a_dump(on_postgres, postgres):
    shop = on_postgres
    with shop.worker() as client:
        client.post("/events", json=[EVENT | {"id": "1"}])
        shop.back_up_log()
        shop.restore_log("--clean", "--section=pre-data")  # The tables are back, and empty.
        for pid in backends(postgres, shop):
            postgres.query(f"SELECT pg_terminate_backend({pid})")
        wait_for(lambda: readiness(client) == "stale", 5)
        assert client.post("/events", json=[EVENT]).status_code == 503
        time.sleep(0.6)  # For the background read to meet the empty tables.
        shop.restore_log("--section=data", "--section=post-data")
        wait_for(lambda: readiness(client) == "ok", 5)
        answer = client.post("/events", json=[EVENT | {"id": "1"}, EVENT]).json()
        assert answer == {"accepted": 1, "duplicates": 1}
        version = shop.train()
        wait_for(lambda: client.get("/model").json()["version"] == version, 10)


def test_background_work_outlives_any_error_and_readiness_shows_it(on_sqlite, monkeypatch, capfd):
    def fail(*_):
        raise ZeroDivisionError

    refresh, broken = Follower.refresh, []
    monkeypatch.setattr(Follower, "refresh", lambda self: fail() if broken else refresh(self))
    with on_sqlite.worker() as client:
        with monkeypatch.context() as faults:
            faults.setattr(LiveModel, "apply", fail)
            broken.append(True)
            on_sqlite.erase("u0")
            wait_for(lambda: readiness(client) == "stale", 5)
            assert client.get("/users/u0").status_code == 503
            wait_for(lambda: "task_failed" in capfd.readouterr().err, 5)
            broken.clear()
        wait_for(lambda: client.get("/users/u0").status_code == 404, 5)
        version = on_sqlite.train()
        wait_for(lambda: client.get("/model").json()["version"] == version, 10)


def test_a_list_does_not_wait_for_writes_to_a_paused_database(on_postgres, postgres):
    postmaster = int(Path(postgres.folder, "postmaster.pid").read_text().split()[0])
    with on_postgres.worker() as client, ThreadPoolExecutor(41) as pool:
        client.post("/events", json=[EVENT])
        paused = [postmaster, *backends(postgres, on_postgres)]
        try:
            for pid in paused:
                os.kill(pid, signal.SIGSTOP)
            writes = [pool.submit(client.post, "/events", json=[EVENT]) for _ in range(40)]
            time.sleep(0.3)
            # A write gives up after ten seconds, and a read after two.
            assert pool.submit(client.get, "/recommend/u1").result(timeout=9).json()["stale"]
        finally:
            for pid in paused:
                os.kill(pid, signal.SIGCONT)
        assert {write.result().status_code for write in writes} <= {200, 503}


def test_swaps_leave_a_worker_with_two_connections(on_postgres, postgres):
    shop = on_postgres
    versions = [shop.directory.latest(), shop.train()]
    with shop.worker() as client:
        for version in versions * 2:
            shop.directory.use(version, pinned=True)
            wait_for(lambda v=version: client.get("/model").json()["version"] == v, 10)
            assert client.post("/events", json=[EVENT]).is_success
        wait_for(lambda: len(backends(postgres, shop)) == 2, 3)
    wait_for(lambda: not backends(postgres, shop), 3)
