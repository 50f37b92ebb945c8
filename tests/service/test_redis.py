"""A real Redis that is far away, frozen, full, or behind TLS."""

import asyncio
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest
import redis

from dualvae_model.errors import UserError
from dualvae_service.redis_cache import RedisCache, redis_pool
from tests.harness import RedisServer, free_port, program
from tests.proxy import DelayingProxy

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@asynccontextmanager
async def opened(url):
    cache = RedisCache(url)
    await cache.open()
    try:
        yield cache
    finally:
        await cache.close()


async def stored(cache, key):
    """Write a key and read it back. On a busy machine, a reply may come too late once or twice."""
    async with asyncio.timeout(20):
        while True:
            cache.put(key, key * 2)
            if value := await cache.get(key):
                return value
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("latency", [0.008, 0.03])
async def test_a_distant_redis_hits_on_one_connection_and_holds_up_nothing_else(
    redis_server, latency
):
    async with (
        DelayingProxy(redis_server.port, latency) as proxy,
        opened(f"redis://127.0.0.1:{proxy.port}") as cache,
    ):
        keys = [b"%d" % number for number in range(20)]
        assert await asyncio.gather(*(stored(cache, key) for key in keys)) == [k * 2 for k in keys]
        assert sum([await cache.get(key) == key * 2 for key in keys]) >= 15
        await stored(cache, b"a")
        lookup = asyncio.create_task(cache.get(b"a"))
        for _ in range(5):
            await asyncio.sleep(0)
        assert not lookup.done()  # The loop has turned while the lookup waits.
        await lookup
        assert (cache.connected, proxy.connections) == (True, 1)


async def test_only_the_first_lookups_wait_for_a_frozen_redis_and_no_reply_is_mixed_up(
    redis_server,
):
    async with opened(redis_server.url) as cache:
        assert (await stored(cache, b"a"), await stored(cache, b"b")) == (b"aa", b"bb")
        redis_server.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(0.05)
        assert await cache.get(b"a") is None
        with pytest.raises(StopIteration):  # It ends without having awaited anything.
            cache.get(b"a").send(None)
        redis_server.process.send_signal(signal.SIGCONT)
        assert await stored(cache, b"b") == b"bb"


async def test_health_checks_and_other_url_options_keep_the_connection(redis_server):
    options = "health_check_interval=1&decode_responses=true&socket_timeout=5&ssl=false&protocol=3"
    async with (
        DelayingProxy(redis_server.port, 0) as proxy,
        opened(f"redis://127.0.0.1:{proxy.port}/1?{options}") as cache,
    ):
        cache.put(b"a", b"aa")
        await asyncio.sleep(1.1)
        assert await stored(cache, b"b") == b"bb"
        assert proxy.connections == 1


async def test_a_full_redis_still_gives_hits(redis_server):
    async with opened(redis_server.url) as cache:
        await stored(cache, b"a")
        with redis.Redis.from_url(redis_server.url) as client:
            client.config_set("maxmemory", 1)
        assert await stored(cache, b"a") == b"aa"


async def test_tls_works_by_scheme_or_by_option_and_checks_the_certificate(tmp_path):
    certificate, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", free_port()
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    server = RedisServer(tmp_path, [*tls, "--tls-auth-clients", "no", "--requirepass", "secret"])
    place, trust = f":secret@127.0.0.1:{port}", f"ssl_ca_certs={certificate}"
    try:
        for url in (f"rediss://{place}?{trust}", f"redis://{place}?ssl=true&{trust}"):
            async with opened(url) as cache:
                assert await stored(cache, b"a") == b"aa"
        async with opened(f"redis://{place}?ssl=true") as cache:
            assert not cache.connected
    finally:
        server.kill()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("127.0.0.1:6379", "redis://"),
        ("redis://:secret@127.0.0.1?socket_timout=1", "Did you mean 'socket_timeout'"),
        ("redis://:secret@127.0.0.1?db=first", "'db'"),
        ("redis://:secret@127.0.0.1?ssl_cert_reqs=none", "rediss://"),
        ("rediss://:secret@127.0.0.1?ssl_cert_reqs=perhaps", "perhaps"),
        ("rediss://:secret@127.0.0.1?ssl_ca_certs=missing.pem", "No such file"),
    ],
)
def test_a_url_that_cannot_work_is_refused_with_the_cause(url, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        redis_pool(url)
    assert "secret" not in str(refusal.value)
