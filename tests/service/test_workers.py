"""Several workers, and what happens when one of them, or their parent, dies."""

import os
import signal
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.harness import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def workers_of(server):
    parent = server.process.pid
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    return [
        int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]


@contextmanager
def crashed(postgres):
    postgres.crash()
    try:
        yield
    finally:
        postgres.start()


def test_the_service_lasts_while_any_worker_serves_and_fails_loudly_when_none_can(
    models, moved, postgres, serve
):
    server = serve(models, workers=2, DUALVAE_EVENTS=moved)

    def logged(event, count):
        assert server.process.poll() is None, server.log.read_text()
        return server.log.read_text().count(f'"{event}"') >= count

    with crashed(postgres):
        os.kill(workers_of(server)[0], signal.SIGKILL)
        wait_for(lambda: logged("worker_exited", 2))  # The one that we killed, and its successor.
        assert server.fresh("/recommend/42").json()["stale"]
    wait_for(lambda: logged("model_loaded", 3))
    with crashed(postgres):
        for worker in workers_of(server):
            os.kill(worker, signal.SIGKILL)
        assert server.process.wait(60) == 1
    assert "Traceback" not in server.log.read_text()


def test_workers_end_with_a_killed_parent_and_free_the_port(shop_models, serve):
    server = serve(shop_models, workers=2)
    workers = workers_of(server)
    assert len(workers) == 2
    server.process.kill()
    wait_for(lambda: not any(map(is_running, workers)), 20)
    socket.create_server(("127.0.0.1", server.http.base_url.port)).close()
