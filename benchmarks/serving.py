"""Every route of dualvae beside implicit behind FastAPI and Cornac's server, in one run.

It serves a copy of a trained model directory, and fits the peers on that model's histories.
Needs Linux, two cores, wrk and redis-server.
"""

import argparse
import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import numpy as np
from scipy.sparse import csr_matrix, save_npz

from benchmarks.harness import DUALVAE, header, load, measured, row
from benchmarks.load import Rate, Running, private_megabytes, running
from benchmarks.peers import cornac_data, fit_als
from dualvae_model.events.entries import ItemChange
from dualvae_model.events.log import open_log
from dualvae_model.live import LiveModel
from dualvae_model.terms.sources import Sources

DISTINCT = 60_000
CATEGORIES = 10
REPEATING_USERS = 1000


class Traffic:
    """Seeded requests, in dualvae's ids or in the peers' indices."""

    def __init__(self, live: LiveModel, *, indices: bool) -> None:
        random, bundle = np.random.default_rng(0), live.bundle
        self.histories = [
            Sources.of(bundle.histories[u]).items for u in range(len(bundle.users.ids))
        ]
        self.users, self.items = (
            list(range(len(ids))) if indices else ids
            for ids in (bundle.users.ids, bundle.items.ids)
        )
        active = [user for user, items in enumerate(self.histories) if len(items)]
        self.order = np.resize(random.permutation(active), DISTINCT)
        self.others = np.resize(random.permutation(live.first_new_item), DISTINCT + 100)
        self.round = min(len(active), live.first_new_item)

    def gets(self, template: str, count: int = DISTINCT) -> list[str]:
        """Each round of the users adds an `&`, which makes a new cache key for the same work."""
        return [
            f"GET {template}{'' if '?' in template else '?'}{'&' * (n // self.round)}".format(
                user=quote(str(self.users[user]), safe=""),
                item=quote(str(self.items[self.others[n]]), safe=""),
                aspect=n % 4,
                category=n % CATEGORIES,
            )
            for n, user in enumerate(self.order[:count])
        ]

    def sessions(self, length: int | None = None) -> list[str]:
        """The users' histories, or `length` items that start with them."""

        def history(n: int) -> list:
            users = self.order[n : n + (length or 1)]
            items = np.concatenate([self.histories[user] for user in users[:50]])
            return [self.items[item] for item in list(dict.fromkeys(items.tolist()))[:length]]

        return [f"POST /recommend {json.dumps({'history': history(n)})}" for n in range(2000)]

    def ranks(self) -> list[str]:
        bodies = (
            {"user": self.users[user], "items": [self.items[i] for i in self.others[n : n + 100]]}
            for n, user in enumerate(self.order[:5000])
        )
        return [f"POST /rank {json.dumps(body)}" for body in bodies]

    def events(self, size: int = 100, kind: str = "view") -> list[str]:
        events = [
            {"user": self.users[user], "item": self.items[item], "type": kind}
            for user, item in zip(self.order, self.others, strict=False)
        ]
        return [
            f"POST /events {json.dumps(events[n : n + size])}" for n in range(0, DISTINCT, size)
        ]


def time_peers(live: LiveModel, folder: Path, seconds: int) -> tuple[dict[str, Rate], float]:
    """The peers' rates, and the seconds of implicit's batch `recommend` for every user."""
    from cornac.models import BPR
    from threadpoolctl import threadpool_limits

    traffic = Traffic(live, indices=True)
    offsets = np.cumsum([0, *map(len, traffic.histories)])
    parts = (np.ones(offsets[-1], np.float32), np.concatenate(traffic.histories), offsets)
    matrix = csr_matrix(parts, shape=(len(traffic.users), len(traffic.items)))
    als = fit_als(matrix, 256, 150, 20)
    als.save(folder / "als.npz")
    save_npz(folder / "pairs.npz", matrix)
    batches = []
    for blas_threads in (1, 2):
        with threadpool_limits(blas_threads, "blas"):
            start = time.perf_counter()
            als.recommend(np.arange(matrix.shape[0]), matrix, N=20)
            batches.append(time.perf_counter() - start)
    saved = BPR(k=100, max_iter=5).fit(cornac_data(matrix)).save(str(folder), save_trainset=True)

    command = [sys.executable, "-m", "uvicorn", "benchmarks.peer_server:app", "--port", "PORT"]
    with running([*command, "--no-access-log"], "/empty", folder, PEER_FOLDER=str(folder)) as peer:
        rates = {
            name: peer.load(requests, seconds)
            for name, requests in {
                "empty FastAPI route": ["GET /empty"],
                "implicit list": traffic.gets("/recommend/{user}"),
                "implicit history": traffic.sessions(),
                "implicit history of 2": traffic.sessions(2),
                "implicit history of 500": traffic.sessions(500),
                "implicit explain": traffic.gets("/explain/{user}/{item}"),
            }.items()
        }
    command = [sys.executable, "-m", "gunicorn", "-b", "127.0.0.1:PORT", "cornac.serving.app:app"]
    variables = {"MODEL_PATH": saved, "MODEL_CLASS": "cornac.models.BPR"}
    with running(command, "/recommend?uid=0&k=1", folder, **variables) as peer:
        requests = traffic.gets("/recommend?uid={user}&k=20&remove_seen=true")
        rates["Cornac list"] = peer.load(requests, seconds)
    return rates, min(batches)


def uncached(server: Running, requests: list[str], seconds: int) -> Rate:
    """The rate of requests that all miss the cache, as the server's own count confirms."""

    def hits() -> list[bytes]:
        return [line for line in server.get("/metrics").splitlines() if b'result="hit"' in line]

    before, rate = hits(), server.load(requests, seconds, once=True)
    if hits() != before:
        raise SystemExit(f"Requests such as {requests[0]} hit the cache.")
    return rate


def time_routes(server: Running, traffic: Traffic, seconds: int):
    """Yields each route's name, its rate, and the peer's route that it is compared with."""
    for name, template, peer in (
        ("GET /recommend, first request", "/recommend/{user}?n=20", "list"),
        ("GET /explain", "/explain/{user}/{item}", "implicit explain"),
        ("GET /similar", "/similar/{item}", "list"),
        ("list with diversity", "/recommend/{user}?diversity=0.5", "list"),
        ("list with category", "/recommend/{user}?category=c{category}", "list"),
        ("list with boost", "/recommend/{user}?boost={aspect}:2.5", "list"),
        ("list with an aspect muted", "/recommend/{user}?boost={aspect}:0", "list"),
        ("list of 500", "/recommend/{user}?n=500", "list"),
        ("list for an unknown user", "/recommend/nobody-{user}", "list"),
    ):
        yield name, uncached(server, traffic.gets(template), seconds), peer
    if json.loads(server.get("/model"))["reviews"]:
        yield "GET /rating", uncached(server, traffic.gets("/rating/{user}/{item}"), seconds), None
    repeating = traffic.gets("/recommend/{user}", REPEATING_USERS)
    server.load(repeating, 1)
    for name, requests, peer in (
        ("GET /recommend, cached", repeating, "list"),
        ("POST /recommend", traffic.sessions(), "implicit history"),
        ("POST /recommend, 2 items", traffic.sessions(2), "implicit history of 2"),
        ("POST /recommend, 500 items", traffic.sessions(500), "implicit history of 500"),
        ("POST /rank, 100 items", traffic.ranks(), "list"),
        ("GET /users/{user}", traffic.gets("/users/{user}"), None),
        ("GET /items/{item}", traffic.gets("/items/{item}"), None),
        ("GET /items?q=", traffic.gets("/items?q={item}"), None),
    ):
        yield name, server.load(requests, seconds), peer
    with ThreadPoolExecutor() as pool:
        reads = pool.submit(server.load, repeating, seconds, connections=1)
        yield (
            "POST /events, 100 a batch",
            server.load(traffic.events(), seconds, connections=4),
            None,
        )
        yield "lists during those writes", reads.result(), None


def soak(server: Running, traffic: Traffic, minutes: int) -> None:
    mixed = [*traffic.gets("/recommend/{user}"), *traffic.gets("/explain/{user}/{item}")]
    mixed += [*traffic.gets("/recommend/{user}?boost={aspect}:2", 4000), *traffic.ranks()]
    mixed += [
        *traffic.gets("/similar/{item}", 8000),
        *traffic.sessions(),
        *traffic.events(1)[:4000],
    ]
    header("Minute of mixed load", "requests/s", "private MB")
    for minute in range(1, minutes + 1):
        rate = server.load(np.random.default_rng(minute).permutation(mixed), 60)
        row(minute, f"{rate.per_second:,.0f}", f"{private_megabytes(server.process.pid):.0f}")


def add_categories(models: Path, live: LiveModel) -> None:
    """Many data sets have none, so every item gets one of ten."""
    open_log(models).append(
        [
            ItemChange(item_id, {"categories": [f"c{index % CATEGORIES}"]}, 0)
            for index, item_id in enumerate(live.catalogue.ids)
        ]
    )


def compare(models: Path, folder: Path, live: LiveModel, serve: list[object], seconds: int) -> None:
    traffic = Traffic(live, indices=False)
    peers, batch_seconds = time_peers(live, folder, seconds)
    header("Route", "requests/s", "median ms", "p99 ms", "against the peer")

    def report(name: str, rate: Rate, peer: str | None) -> None:
        ratio = f"{rate.per_second / peers[peer].per_second:.1f}" if peer else ""
        row(name, f"{rate.per_second:,.0f}", f"{rate.median_ms:.1f}", f"{rate.p99_ms:.1f}", ratio)

    for name, rate in peers.items():
        report(name, rate, None)
    peers["list"] = max(peers["implicit list"], peers["Cornac list"], key=lambda r: r.per_second)
    _, export_seconds, _ = measured(*DUALVAE, "export", folder / "lists.csv", "--models", models)
    repeating = traffic.gets("/recommend/{user}", REPEATING_USERS)
    redis_command = ["redis-server", "--port", "PORT", "--bind", "127.0.0.1", "--save", ""]
    with running(redis_command, None, folder, core=1) as redis:
        with_redis = [*serve, "--redis", redis.url.replace("http", "redis")]
        with running(with_redis, "/health/ready", folder) as server:
            first = uncached(server, traffic.gets("/recommend/{user}?n=20"), seconds)
            report("GET /recommend, first request, with Redis", first, "list")
            server.load(repeating, 1)
            report("GET /recommend, cached, with Redis", server.load(repeating, seconds), "list")
            ready, private = server.ready_seconds, private_megabytes(server.process.pid)
        with running(with_redis, "/health/ready", folder, DUALVAE_CACHE_MB="0") as server:
            report("GET /recommend, cached in Redis only", server.load(repeating, seconds), "list")
    add_categories(models, live)
    with running(serve, "/health/ready", folder) as server:
        for result in time_routes(server, traffic, seconds):
            report(*result)
    print(f"\nexport: {export_seconds:.1f} s; implicit's batch recommend: {batch_seconds:.1f} s")
    print(
        f"ready after {ready:.2f} s; a worker under load holds {private:.0f} MB of private memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--soak", type=int, metavar="MINUTES", help="watch memory instead")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        models = shutil.copytree(options.models, folder / "models")
        live, serve = load(models), [*DUALVAE, "serve", "--models", models, "--port", "PORT"]
        if options.soak:
            with running(serve, "/health/ready", folder) as server:
                soak(server, Traffic(live, indices=False), options.soak)
        else:
            compare(models, folder, live, serve, options.seconds)


if __name__ == "__main__":
    main()
