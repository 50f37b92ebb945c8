import signal
import time

import redis

from dualvae_service.cache import ENTRY_OVERHEAD, LocalCache, RedisCache
from tests.harness import more, traffic, train, wait_for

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


def test_a_late_reply_is_never_taken_for_another_keys(redis_server):
    cache = RedisCache(redis_server.url)

    def stored(key):
        cache.put("model", key, key * 2)
        return cache.get("model", key)

    assert (wait_for(lambda: stored(b"a")), wait_for(lambda: stored(b"b"))) == (b"aa", b"bb")
    redis_server.process.send_signal(signal.SIGSTOP)
    time.sleep(0.05)
    assert cache.get("model", b"a") is None
    assert not cache.connected
    redis_server.process.send_signal(signal.SIGCONT)
    assert wait_for(lambda: cache.get("model", b"b")) == b"bb"
    cache.close()


def test_the_local_cache_drops_the_least_recently_used():
    cache = LocalCache(2 * (ENTRY_OVERHEAD + 2))
    for key in (b"a", b"b", b"c"):
        cache.put(key, key)
        cache.get(b"a")
    assert [cache.get(key) for key in (b"a", b"b", b"c")] == [b"a", None, b"c"]
