"""Servers pinned to one core, and `wrk` on another. Everything stays on loopback."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}

# Sends the lines of a file in order. With "once", it stops at the end instead of starting over.
SCRIPT = """
local requests, sent, once = {}, 0, false
function init(args)
  once = args[2] == "once"
  for line in io.lines(args[1]) do
    local method, path, body = line:match("(%S+) (%S+) ?(.*)")
    local headers = {["Content-Type"] = "application/json"}
    requests[#requests + 1] = wrk.format(method, path, headers, body ~= "" and body or nil)
  end
end
function request()
  sent = sent + 1
  if once and sent > #requests then os.exit(3) end
  return requests[(sent - 1) % #requests + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%f, %f, %f, %d]", 1e6 * summary.requests / summary.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    e.status + e.connect + e.read + e.write))
end
"""


@dataclass(frozen=True)
class Rate:
    per_second: float
    median_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Running:
    url: str
    process: subprocess.Popen
    ready_seconds: float
    folder: Path

    def get(self, path: str) -> bytes:
        return urllib.request.urlopen(self.url + path, timeout=30).read()

    def load(
        self, requests: Iterable[str], seconds: int, *, once: bool = False, connections: int = 16
    ) -> Rate:
        """Each request is `METHOD PATH [BODY]`."""
        lines, script = self.folder / f"requests-{connections}.txt", self.folder / "load.lua"
        lines.write_text("\n".join(requests))
        script.write_text(SCRIPT)
        command = ["taskset", "-c", "1", "wrk", "-t1", f"-c{connections}", f"-d{seconds}s"]
        command += ["--timeout", "10s", "-s", script, self.url, "--", lines, "once" if once else ""]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(f"wrk failed, or ran out of distinct requests. {result.stderr}")
        *rate, errors = json.loads(result.stdout.splitlines()[-1])
        if errors:
            raise SystemExit(f"{errors} requests failed:\n{result.stdout}")
        return Rate(*rate)


@contextmanager
def running(
    command: list[object], probe: str | None, folder: Path, core: int = 0, **variables: str
) -> Iterator[Running]:
    """Start a server. `PORT` in the command stands for a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [str(word).replace("PORT", str(port)) for word in command]
    url, start, log = f"http://127.0.0.1:{port}", time.perf_counter(), folder / f"{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            ["taskset", "-c", str(core), *words],
            env=os.environ | ONE_THREAD | variables,
            stdout=output,
            stderr=output,
        )
    try:
        while True:
            if process.poll() is not None or time.perf_counter() > start + 120:
                raise SystemExit(log.read_text())
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", port)).close()
                if probe:
                    urllib.request.urlopen(url + probe).close()
                break
            time.sleep(0.02)
        yield Running(url, process, time.perf_counter() - start, folder)
    finally:
        process.terminate()
        process.wait()


def private_megabytes(pid: int) -> float:
    """Memory that no other process can share: the bundle's mapped pages are not in it."""
    status = dict(
        line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines()
    )
    return int(status["RssAnon"].split()[0]) * 1024 / 1e6
