"""Requests that are too large, too slow or malformed get a cheap refusal in the usual JSON."""

import http.client
import json
import re
import socket
import sys
from pathlib import Path

import pytest

from tests.harness import ids

GET = b"GET /health/live HTTP/1.1\r\nhost: localhost\r\n"
POST = b"POST /recommend HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
CHUNKED = POST + b"transfer-encoding: chunked\r\n\r\n"
MIB = 1 << 20


def with_body(route, body):
    head = POST.replace(b"POST /recommend", route) + b"content-length: %d\r\n\r\n" % len(body)
    return head + body


def with_target(target):
    return GET.replace(b"/health/live", target) + b"\r\n"


def as_json(value):
    return json.dumps(value, separators=(",", ":")).encode()


def unknown_keys():
    return b"{%s}" % b",".join(b'"%x":0' % number for number in range(400_000))


# Each maker gives a whole request, and beside it stands the status that refuses it.
REFUSED = {
    "empty categories": (
        422,
        lambda: with_body(
            b"PUT /items", as_json([{"item": "1", "categories": [""] * 100}] * 10**4)
        ),
    ),
    "a wrong last item": (
        422,
        lambda: with_body(
            b"PUT /items", as_json([{"item": "1", "categories": ["a"] * 90}] * 9999 + [{}])
        ),
    ),
    "unknown keys": (422, lambda: with_body(b"POST /recommend", unknown_keys())),
    "unknown keys in a row": (422, lambda: with_body(b"POST /events", b"[%s]" % unknown_keys())),
    "a million rows": (422, lambda: with_body(b"POST /events", b"[%s{}]" % (b"{}," * 1_390_000))),
    "nested lists": (
        422,
        lambda: with_body(b"POST /rank", b"[%s0]" % ((b"[" * 50 + b"]" * 50 + b",") * 41_000)),
    ),
    "deep nesting": (422, lambda: with_body(b"POST /rank", b"[" * 50_000)),
    "a million options": (422, lambda: with_target(b"/recommend/1?" + b"n&" * 2_000_000)),
    "one huge option": (422, lambda: with_target(b"/recommend/1?exclude=" + b"%41" * 1_300_000)),
    "a huge query": (414, lambda: with_target(b"/recommend/1?" + b"exclude=1&" * MIB)),
    "a huge path": (414, lambda: with_target(b"/recommend/" + b"a" * MIB)),
    "a large header": (431, lambda: GET + b"x: %s\r\n\r\n" % (b"a" * 70_000)),
    "a huge header": (431, lambda: GET + b"x: %s\r\n\r\n" % (b"a" * 20 * MIB)),
    "many headers": (431, lambda: GET + b"x:\r\n" * MIB + b"\r\n"),
    "a huge trailer": (431, lambda: CHUNKED + b"2\r\n{}\r\n0\r\nx: %s\r\n\r\n" % (b"a" * MIB)),
    "no HTTP": (400, lambda: b"hello\r\n\r\n"),
}
HALF_SENT = [GET, POST + b"content-length: 100\r\n\r\n{", CHUNKED + b"5\r\n{"]


def connect(server, request):
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=30)
    connection.sendall(request)
    return connection


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read())


def peak_megabytes(server):
    """The most memory that the server has held since the last call."""
    process = Path(f"/proc/{server.process.pid}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1000
    (process / "clear_refs").write_text("5")
    return peak


@pytest.fixture(scope="module", autouse=True)
def stalled(api):
    """Connections that stop sending. They start first, so the other tests fill the wait."""
    answered_early = b"POST /nowhere HTTP/1.1\r\ncontent-length: 2\r\n\r\n{"
    connections = [connect(api, request) for request in (b"", answered_early, *HALF_SENT)]
    assert answer(connections[1])[0] == 404
    connections[1].sendall(b"}")
    yield connections
    for connection in connections:
        connection.close()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("kind", REFUSED)
def test_a_refusal_is_short_json_and_takes_little_memory(api, kind):
    expected, request = REFUSED[kind]
    peak_megabytes(api)
    before = peak_megabytes(api)
    with connect(api, request()) as connection:
        status, body = answer(connection)
    assert (status, body.keys()) == (expected, {"error", "detail"})
    assert len(body["detail"]) < 400
    assert peak_megabytes(api) - before < 100
    assert api.get("/health/ready") == {"status": "ok"}


@pytest.mark.parametrize(("count", "length"), [(9_000, 4), (10_000, 256)])
def test_a_get_takes_as_many_ids_as_a_body(api, count, length):
    top, *rest = ids(api.get("/recommend/42"))
    excluded = [*(f"x{number}".ljust(length, "x") for number in range(count - 1)), top]
    query = "&".join(f"exclude={item}" for item in excluded).encode()
    with connect(api, with_target(b"/recommend/42?n=19&" + query)) as connection:
        status, body = answer(connection)
    assert (status, ids(body)) == (200, rest)


def test_one_id_too_many_in_a_get_names_the_limit(api):
    with connect(api, with_target(b"/recommend/42?" + b"exclude=1&" * 10_001)) as connection:
        status, body = answer(connection)
    assert status == 422
    assert "10000" in body["detail"]


def test_brackets_in_text_do_not_count_as_nesting(api):
    history = [f'\\"{number}' + "[{" * 100 + "\\" for number in range(1000)]
    assert api.call("POST", "/recommend", {"history": history})["ignored"] == history


def test_half_sent_requests_time_out(stalled):
    for connection in stalled[2:]:
        status, body = answer(connection)
        assert (status, body["error"]) == (408, "request_timeout")
    assert [connection.recv(1) for connection in stalled] == [b""] * len(stalled)
