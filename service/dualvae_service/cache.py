"""Finished answers, in this process and behind that in Redis.

A key covers everything that its answer depends on, so nothing is ever invalidated.
"""

import hashlib
from importlib.metadata import version
from typing import NamedTuple

from cachetools import LRUCache

from dualvae_service.redis_cache import RedisCache

ENTRY_OVERHEAD = 450  # The bytes that a key and the bookkeeping add to each local answer.
_NAMESPACE = f"dualvae:{version('dualvae')}".encode()


class Answer(NamedTuple):
    body: bytes
    source: str  # For the metrics. Empty where the route counts none.


def cache_key(model: str | None, *parts: bytes) -> bytes:
    """Short however long the request, and free of users' ids."""
    digest = hashlib.blake2b(b"\n".join(parts), digest_size=16).hexdigest()
    return b"%s:%s:%s" % (_NAMESPACE, (model or "reviews").encode(), digest.encode())


class Cache:
    def __init__(self, megabytes: int, redis_url: str | None) -> None:
        self._local = LRUCache[bytes, bytes](megabytes << 20, getsizeof=_size)
        self.shared = RedisCache(redis_url) if redis_url else None

    async def open(self) -> None:
        if self.shared:
            await self.shared.open()

    async def close(self) -> None:
        if self.shared:
            await self.shared.close()

    async def get(self, key: bytes) -> Answer | None:
        value = self._local.get(key)
        if value is None and self.shared and (value := await self.shared.get(key)):
            self._keep(key, value)
        if not value:
            return None
        source, _, body = value.partition(b"\n")
        return Answer(body, source.decode())

    def put(self, key: bytes, answer: Answer) -> None:
        value = b"%s\n%s" % (answer.source.encode(), answer.body)
        self._keep(key, value)
        if self.shared:
            self.shared.put(key, value)

    def _keep(self, key: bytes, value: bytes) -> None:
        if _size(value) <= self._local.maxsize:
            self._local[key] = value


def _size(value: bytes) -> int:
    return len(value) + ENTRY_OVERHEAD
