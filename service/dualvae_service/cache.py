"""Finished answers, in this process and behind that in Redis.

A key names everything that its answer depends on, so nothing is ever invalidated.
"""

import hashlib
import threading
from collections import OrderedDict
from importlib.metadata import version

import redis
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from dualvae_model.errors import UserError
from dualvae_service.diagnostics import log_event

ENTRY_OVERHEAD = 200
EXPIRY_SECONDS = 600
ANSWER_SECONDS = 0.005
CONNECT_SECONDS = 2
RETRY_SECONDS = 0.25


class LocalCache:
    """Drops the least recently used answers beyond a number of bytes."""

    def __init__(self, capacity: int) -> None:
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._room = capacity

    def get(self, key: bytes) -> bytes | None:
        if (value := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
        return value

    def put(self, key: bytes, value: bytes) -> None:
        if key not in self._entries:
            self._entries[key] = value
            self._room -= len(key) + len(value) + ENTRY_OVERHEAD
        while self._room < 0:
            self._room += sum(map(len, self._entries.popitem(last=False))) + ENTRY_OVERHEAD


def redis_pool(url: str) -> redis.ConnectionPool:
    try:
        return redis.ConnectionPool.from_url(
            url,
            protocol=2,
            socket_timeout=CONNECT_SECONDS,
            socket_connect_timeout=CONNECT_SECONDS,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError as error:
        raise UserError(f"The Redis URL is not valid: {error}") from None


class RedisCache:
    """One blocking connection with a short deadline, given up at the first sign of trouble.

    A round trip costs less than the event loop's own overhead would, and its deadline measures
    Redis rather than the other requests. Only a background thread ever connects.
    """

    def __init__(self, url: str) -> None:
        self._pool = redis_pool(url)
        self._prefix = f"dualvae:{version('dualvae')}:"
        self._connection: AbstractConnection | None = None
        self._unread = 0
        self._closed = threading.Event()
        self._attempted = threading.Event()
        self._reconnect(delay=0)
        self._attempted.wait(RETRY_SECONDS)

    @property
    def connected(self) -> bool:
        return self._connection is not None

    def get(self, model: str, key: bytes) -> bytes | None:
        if (connection := self._connection) is None:
            return None
        try:
            connection.send_command("GET", self._name(model, key))
            for _ in range(self._unread):
                connection.read_response()
            self._unread = 0
            value: bytes | None = connection.read_response()
        except (redis.RedisError, OSError) as error:
            self._give_up(connection, error)
            return None
        return value

    def put(self, model: str, key: bytes, value: bytes) -> None:
        """The next `get` collects the reply."""
        if (connection := self._connection) is None:
            return
        try:
            connection.send_command("SET", self._name(model, key), value, "EX", EXPIRY_SECONDS)
            self._unread += 1
        except (redis.RedisError, OSError) as error:
            self._give_up(connection, error)

    def close(self) -> None:
        self._closed.set()
        if self._connection:
            self._connection.disconnect()

    def _name(self, model: str, key: bytes) -> str:
        return f"{self._prefix}{model}:{hashlib.blake2b(key, digest_size=16).hexdigest()}"

    def _give_up(self, connection: AbstractConnection, error: Exception) -> None:
        self._connection, self._unread = None, 0
        connection.disconnect()
        log_event("warning", "redis_lost", cause=type(error).__name__)
        self._reconnect(delay=RETRY_SECONDS)

    def _reconnect(self, delay: float) -> None:
        threading.Thread(target=self._connect, args=(delay,), daemon=True).start()

    def _connect(self, delay: float) -> None:
        while not self._closed.wait(delay):
            connection = self._pool.connection_class(**self._pool.connection_kwargs)
            try:
                connection.send_command("GET", self._prefix)
                connection.read_response()
                connection.update_current_socket_timeout(ANSWER_SECONDS)
            except (redis.RedisError, OSError) as error:
                connection.disconnect()
                if not self._attempted.is_set():
                    log_event("warning", "redis_unreachable", cause=type(error).__name__)
                delay = RETRY_SECONDS
            else:
                self._connection = connection
                log_event("info", "redis_connected")
                return
            finally:
                self._attempted.set()


class Cache:
    def __init__(self, megabytes: int, redis_url: str | None) -> None:
        self.local = LocalCache(megabytes << 20)
        self.shared = RedisCache(redis_url) if redis_url else None

    def get(self, model: str, key: bytes) -> bytes | None:
        value = self.local.get(key)
        if value is None and self.shared and (value := self.shared.get(model, key)):
            self.local.put(key, value)
        return value

    def put(self, model: str, key: bytes, value: bytes) -> None:
        self.local.put(key, value)
        if self.shared:
            self.shared.put(model, key, value)
