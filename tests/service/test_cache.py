import asyncio
import signal
from collections import Counter

import redis

from dualvae_service.cache import Answer, Cache
from tests.harness import more, traffic, train, wait_for

LISTS = "dualvae_lists_total"
PATHS = [f"/recommend/{user}" for user in range(1, 21)]
PATHS += [f"/explain/{user}/{user}" for user in range(1, 21)]


def answers(server, expected_cache):
    responses = [server.http.get(path) for path in PATHS]
    # On a busy machine Redis may miss its deadline, which turns some hits into misses.
    results = {response.headers["x-cache"] for response in responses}
    assert results == {"miss"} if expected_cache == "miss" else "hit" in results
    return [response.content for response in responses]


def test_answers_are_the_same_from_every_cache_and_never_from_an_old_model(
    sample, models, serve, redis_server
):
    plain, first = serve(models), serve(models, "--redis", redis_server.url)
    expected = answers(plain, "miss")
    assert answers(plain, "hit") == answers(first, "miss") == expected
    second = serve(models, "--redis", redis_server.url)
    assert answers(second, "hit") == expected
    with redis.Redis.from_url(redis_server.url) as client:
        assert all(
            client.ttl(key) > 0 and plain.get("/model")["version"].encode() in key
            for key in client.scan_iter()
        )
    version = train(models, *sample, force=True).version
    wait_for(lambda: second.get("/model")["version"] == version)
    assert all(version.encode() in body for body in answers(second, "miss"))


def test_requests_survive_redis_being_paused_flushed_killed_and_restarted(
    api, models, serve, redis_server
):
    expected = [api.http.get(path).content for path in PATHS]
    server = serve(models, "--redis", redis_server.url, DUALVAE_CACHE_MB="0")

    def request(client, number):
        response = client.get(PATHS[number % len(PATHS)])
        return response.content == expected[number % len(PATHS)], response.headers["x-cache"]

    def hits_again():
        start = len(results)
        wait_for(lambda: (True, "hit") in results[start + 4 :])

    with traffic(server, request) as results, redis.Redis.from_url(redis_server.url) as client:
        hits_again()
        redis_server.process.send_signal(signal.SIGSTOP)
        more(results, 100)
        redis_server.process.send_signal(signal.SIGCONT)
        hits_again()
        client.flushall()
        hits_again()
        redis_server.kill()
        more(results, 100)
        redis_server.start()
        hits_again()
    assert set(results) == {(True, "hit"), (True, "miss")}


def test_the_local_cache_drops_the_least_recently_used_and_skips_what_cannot_fit():
    async def kept():
        cache = Cache(megabytes=1, redis_url=None)
        for key, size in ((b"a", 400_000), (b"b", 400_000), (b"c", 400_000), (b"d", 2_000_000)):
            cache.put(key, Answer(b"\n" * size, "popular"))
            await cache.get(b"a")
        return [await cache.get(key) for key in (b"a", b"b", b"c", b"d")]

    assert asyncio.run(kept()) == [Answer(b"\n" * 400_000, "popular"), None] * 2


def test_lists_are_counted_by_source_whether_cached_or_not(api):
    def counts():
        lines = api.http.get("/metrics").text.splitlines()
        return Counter({k: float(v) for k, v in (x.split() for x in lines if x.startswith(LISTS))})

    before = counts()
    for path in ("/recommend/42", "/recommend/nobody", "/similar/1") * 2:
        api.get(path, n=7)
    api.call("POST", "/recommend", {"history": ["1"]})
    api.call("POST", "/rank", {"user": "42", "items": ["1"]})
    assert counts() - before == {LISTS + '{source="personal"}': 3, LISTS + '{source="popular"}': 2}
