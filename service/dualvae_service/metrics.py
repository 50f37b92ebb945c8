"""Prometheus metrics. The workers' counters are files in PROMETHEUS_MULTIPROC_DIR."""

import time
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from dualvae_service.follower import Follower

BUCKETS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics:
    """Each attribute gives the series for some label values, looked up once."""

    def __init__(self) -> None:
        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"dualvae_{name}", description, labels, registry=None)

        latency = Histogram(
            "dualvae_request_seconds", "Time to answer", ["route"], buckets=BUCKETS, registry=None
        )
        self.latency = cache(latency.labels)
        self.requests = cache(counter("requests", "Requests", "method", "route", "status").labels)
        self.cache = cache(counter("cache_lookups", "Cache hits and misses", "result").labels)
        self.lists = cache(counter("lists", "Recommendation lists by source", "source").labels)


class _Gauges(Collector):
    def __init__(self, follower: Follower, redis_connected: bool | None) -> None:
        self.follower, self.redis_connected = follower, redis_connected

    def collect(self) -> Iterator[GaugeMetricFamily]:
        live, ratings = self.follower.state.live, self.follower.ratings
        info = GaugeMetricFamily("dualvae_model_info", "The model served", labels=["version"])
        manifests = [model.bundle.manifest for model in (live, ratings) if model]
        info.add_metric([manifests[0].version], 1)
        yield info
        for name, description, value in (
            ("model_age_seconds", "Time since training", time.time() - manifests[0].created),
            ("model_refused", "1 if a current bundle cannot load", bool(self.follower.refusals)),
            ("log_connected", "1 if the event log can be read", not self.follower.outage),
            ("log_writable", "1 if the event log takes writes", self.follower.writable),
            ("redis_connected", "1 if the answering worker has Redis", self.redis_connected),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"dualvae_{name}", description, float(value))


def exposition(follower: Follower, redis_connected: bool | None) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    registry.register(_Gauges(follower, redis_connected))
    return generate_latest(registry)
