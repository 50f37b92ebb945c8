"""The client against a real service, and through a proxy that loses answers."""

import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas
import pytest

import dualvae
from dualvae import transport
from tests.conftest import servers
from tests.harness import free_port

KEY = "secret"


@pytest.fixture(scope="module")
def server(shop_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    with servers(folder) as start:
        server = start(shutil.copytree(shop_models, folder / "models"), DUALVAE_API_KEY=KEY)
        server.http.headers["x-api-key"] = KEY
        yield server


@pytest.fixture
def client(server):
    with dualvae.connect(server.url, KEY) as client:
        yield client


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def proxy(server):
    """Passes each request under /prefix on, and then does the next of its `faults`, if any."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            proxy.requests += 1
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            path, headers = self.path.removeprefix("/prefix"), {"content-type": "application/json"}
            answer = server.http.request(self.command, path, content=body, headers=headers)
            fault = proxy.faults.pop(0) if proxy.faults else None
            if fault == "silence":
                time.sleep(1)
            elif fault != "hang up":
                self.send_response(fault or answer.status_code)
                self.end_headers()
                self.wfile.write(b"<html>" if fault else answer.content)

        do_GET = do_POST = do_PUT = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.faults, proxy.requests = [], 0
        proxy.url = f"http://127.0.0.1:{proxy.server_port}/prefix"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize("user", [".", "..", "a/../b", "a b?c=d#e", "%2F", "é/😀", 10**12])
def test_any_id_comes_back_as_it_went(client, user):
    moment = pandas.Timestamp.now("UTC")
    sent = client.send([{"user": user, "item": np.int64(1), "time": moment}])
    assert sent == dualvae.Accepted(1, 0)
    answer = client.recommend(user)
    assert (answer.user, answer.source) == (str(user), "personal")
    assert client.explain(user, 2).user == str(user)
    client.erase(user)
    assert client.recommend(user).source == "popular"


def test_changes_show_in_the_next_answer(client):
    first, second = client.recommend("42", n=2).items
    client.change_items(
        [{"item": first.item, "available": False}, {"item": second.item, "title": "New"}]
    )
    assert client.recommend("42").items[0].title == "New"
    client.name_aspect(second.aspect, "Our pick")
    assert "Our pick" in [aspect.name for aspect in client.explain("42", second.item).aspects]


def test_a_retried_batch_counts_once(proxy, server):
    proxy.faults += ["hang up", 502]
    events = [{"user": "retried", "item": "1"}] * 2 + [{"user": "retried", "item": "2", "id": 0}]
    with dualvae.connect(proxy.url) as client:
        assert client.send(iter(events)) == dualvae.Accepted(0, 3)
    stored = server.get("/users/retried")["events"]
    assert (proxy.requests, len(stored), stored[2]["id"]) == (3, 3, "0")
    assert "id" not in events[0]


def test_a_question_is_retried_a_limited_number_of_times(proxy):
    with dualvae.connect(proxy.url, retries=1) as client:
        proxy.faults += [503]
        assert client.rank(["1", "2"], user="42").items
        proxy.faults += [503] * 3
        with pytest.raises(dualvae.ServiceError, match="503"):
            client.recommend("42")
    assert proxy.requests == 4


@pytest.mark.parametrize("fault", ["hang up", 504])
def test_other_changes_are_sent_only_once(proxy, fault):
    proxy.faults += [fault] * 3
    with dualvae.connect(proxy.url) as client:
        for change in (
            lambda: client.erase("gone"),
            lambda: client.change_items([{"item": "new", "title": "T"}]),
            lambda: client.name_aspect(0, None),
        ):
            with pytest.raises(dualvae.ServiceError):
                change()
    assert proxy.requests == 3


def test_a_silent_service_times_out(proxy):
    proxy.faults += ["silence"]
    client = dualvae.connect(proxy.url, timeout=0.1, retries=0)
    with client, pytest.raises(dualvae.ServiceError, match="timed out"):
        client.recommend("42")


def test_each_kind_of_trouble_is_named(server, client, proxy):
    def trouble(url, key=KEY):
        with dualvae.connect(url, key) as other, pytest.raises(dualvae.ServiceError) as caught:
            other.recommend("42")
        assert "hunter2" not in str(caught.value)
        return caught.value.status, caught.value.code

    assert trouble(server.url, "wrong") == (401, "bad_key")
    assert trouble(f"{server.url}/elsewhere") == (404, "not_found")
    assert trouble(f"http://me:hunter2@127.0.0.1:{free_port()}") == (None, "no_answer")
    proxy.faults += [200]
    assert trouble(proxy.url) == (200, "bad_answer")
    with pytest.raises(dualvae.NotFound, match="review model"):
        client.rating("42", "1")
    with pytest.raises(dualvae.UserError, match="teleport"):
        client.send([{"user": "42", "item": "1", "type": "teleport"}])
    with pytest.raises(dualvae.UserError, match="list of dicts"):
        client.send({"user": "42", "item": "1"})
    with pytest.raises(dualvae.UserError, match="http://localhost:8000"):
        dualvae.connect("localhost:8000")
