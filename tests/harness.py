"""Real processes and small trained models for the tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
import torch

from dualvae.training_job import TrainingJob
from dualvae_model.state import current_model
from dualvae_training.settings import parse_settings

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
BIN = Path(sys.executable).parent
QUICK = {"epochs": "1", "width": "16", "aspects": "4"}
QUICK_FLAGS = [flag for pair in QUICK.items() for flag in ("--set", "=".join(pair))]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason=f"no public data sets in {SHARED}")


def lacking(reason):
    """CI must have everything; elsewhere the test skips."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, package=None):
    # Debian keeps PostgreSQL's server programs off PATH.
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    return shutil.which(name, path=os.pathsep.join(folders)) or lacking(
        f"{name} is not on PATH; install it, for example with `apt-get install {package or name}`"
    )


def environment(**extra):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("DUALVAE_")}
    return inherited | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | extra


def cli(*arguments, ok=True, cwd=None, **variables):
    result = subprocess.run(
        [BIN / "dualvae", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(**variables),
        timeout=600,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stderr
    return result


def train(
    models,
    data,
    items=None,
    preset="default",
    seed=0,
    force=False,
    base=QUICK,
    events=None,
    **settings,
):
    """Train in this process, which saves importing torch again. Returns the live model."""
    overrides = base | {key: str(value) for key, value in settings.items()}
    parsed = parse_settings(preset, overrides, seed, "cpu")
    TrainingJob([str(data)], items and str(items), models, parsed, force=force, events=events).run(
        "always"
    )
    return load(models, events)


def load(models, events=None):
    return current_model(models, events)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def segment(text):
    return quote(text, safe="").replace(".", "%2E")


def ids(answer):
    return [item["item"] for item in answer["items"]]


class Server:
    def __init__(self, command, port, log, cwd=None, **variables):
        self.url, self.log = f"http://127.0.0.1:{port}", log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)),
                stdout=output,
                stderr=output,
                cwd=cwd,
                # A killed server leaves its metrics folder behind.
                env=environment(TMPDIR=str(log.parent), **variables),
                start_new_session=True,
            )
        self.http = self.client()

    def client(self):
        return httpx.Client(base_url=self.url, timeout=30, trust_env=False, verify=False)

    def wait(self, workers=1):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                loaded = self.log.read_text().count("model_loaded") >= workers
                return loaded and self.http.get("/health/ready").is_success

        wait_for(ready, 180)
        return self

    def call(self, method, path, body=None, status=200, **parameters):
        response = self.http.request(method, path, json=body, params=parameters or None)
        assert response.status_code == status, response.text
        return response.json()

    def get(self, path, **parameters):
        return self.call("GET", path, **parameters)

    def fresh(self, path):
        """On a new connection, which any worker may take."""
        return self.http.get(path, headers={"connection": "close"})

    def kill(self):
        self.http.close()
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class RedisServer:
    def __init__(self, folder, arguments=("--save", "")):
        self.port, self.folder, self.arguments = free_port(), folder, arguments
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = [program("redis-server"), *self.arguments, "--bind", "127.0.0.1"]
        self.process = subprocess.Popen(
            [*command, "--port", str(self.port)], cwd=self.folder, stdout=subprocess.DEVNULL
        )

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for(listening)

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def traffic(server, request, threads=2, seconds=120):
    """Call `request(client, number)` in loops meanwhile. Yields its results, errors included."""
    results, stop, deadline = [], threading.Event(), time.monotonic() + seconds

    def loop(first):
        with server.client() as client:
            for number in range(first, 10**6, threads):
                if stop.is_set() or time.monotonic() > deadline:
                    return
                try:
                    results.append(request(client, number))
                except httpx.TransportError as error:
                    results.append(error)

    loops = [threading.Thread(target=loop, args=(first,)) for first in range(threads)]
    for thread in loops:
        thread.start()
    try:
        yield results
    finally:
        stop.set()
        for thread in loops:
            thread.join()


def more(results, count=30):
    """Wait until traffic has made some more requests."""
    target = len(results) + count
    wait_for(lambda: len(results) >= target)
