"""Redis as a cache that requests never depend on."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from redis import ReadOnlyError, RedisError
from redis.asyncio import ConnectionPool, Redis, SSLConnection
from redis.asyncio.connection import parse_url, to_bool
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from dualvae_model.errors import UserError
from dualvae_model.options import unknown_option
from dualvae_service.diagnostics import log_event

EXPIRY_SECONDS = 600
# Requests wait this long, plus three usual round trips, before they go on without Redis.
GRACE_SECONDS = 0.025
SLOWEST_USEFUL_SECONDS = 0.1  # No request waits for a Redis whose usual round trip is longer.
GIVE_UP_SECONDS = 2
RETRY_SECONDS = 0.25
HEARTBEAT_SECONDS = 5

URL_OPTIONS = (
    *("db", "username", "password", "client_name", "protocol", "health_check_interval"),
    *("socket_timeout", "socket_connect_timeout", "socket_keepalive", "retry_on_timeout"),
    *("max_connections", "decode_responses", "ssl", "ssl_cert_reqs", "ssl_check_hostname"),
    *("ssl_ca_certs", "ssl_ca_path", "ssl_ca_data", "ssl_certfile", "ssl_keyfile"),
    *("ssl_password", "ssl_ciphers", "ssl_min_version"),
)
_URL_PARTS = ("host", "port", "path", "connection_class")

Lookup = tuple[bytes, asyncio.Future[bytes | None]]


def redis_pool(url: str) -> ConnectionPool:
    """Raises `UserError` for a URL with which no connection could be made. Connects to nothing."""
    try:
        options: dict[str, Any] = {"protocol": 2, "socket_timeout": None, **parse_url(url)}
        for name in options:
            if name not in URL_OPTIONS + _URL_PARTS:
                raise unknown_option(name, URL_OPTIONS)
        if to_bool(options.pop("ssl", None)):
            options["connection_class"] = SSLConnection
        uses_tls = options.get("connection_class") is SSLConnection
        if not uses_tls and any(name.startswith("ssl_") for name in options):
            raise UserError("TLS options need a URL that starts with rediss://.")
        options.update(decode_responses=False, retry=Retry(NoBackoff(), 0))
        pool = ConnectionPool(**options)
        if isinstance(connection := pool.make_connection(), SSLConnection):
            connection.ssl_context.get()  # Reads the certificate files.
    except (UserError, RedisError, ValueError, TypeError, OSError) as error:
        raise UserError(f"The Redis URL is not valid: {error}") from None
    return pool


class RedisCache:
    """One background task talks to Redis, and sends all that is waiting as one pipeline.

    So a round trip holds up only the requests in it, and they share its cost. Once a reply is
    overdue, every lookup is a miss at once, until the reply comes or a new connection is made.
    """

    def __init__(self, url: str) -> None:
        self.connected = False
        self._client = Redis.from_pool(redis_pool(url))
        self._lookups: list[Lookup] = []
        self._writes: list[tuple[bytes, bytes]] = []
        self._responsive = False
        self._round_trip = 0.0  # A moving average, in seconds.
        self._has_work, self._has_tried = asyncio.Event(), asyncio.Event()

    async def open(self) -> None:
        """Start the background task, and give its first connection a moment."""
        self._task = asyncio.create_task(self._stay_connected())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_tried.wait(), 1)

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._disconnect()

    async def get(self, key: bytes) -> bytes | None:
        if not self._responsive or self._round_trip > SLOWEST_USEFUL_SECONDS:
            return None
        reply: asyncio.Future[bytes | None] = asyncio.get_running_loop().create_future()
        self._lookups.append((key, reply))
        self._has_work.set()
        return await reply

    def put(self, key: bytes, value: bytes) -> None:
        if self._responsive:
            self._writes.append((key, value))
            self._has_work.set()

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._connect()
                while True:
                    await self._wait_for_work()
                    await self._exchange()
            except Exception as error:  # Whatever went wrong, the next attempt may work.
                if self.connected or not self._has_tried.is_set():
                    event = "redis_lost" if self.connected else "redis_unreachable"
                    log_event("warning", event, cause=type(error).__name__)
                self.connected = False
                self._has_tried.set()
                self._go_without([])
                await self._disconnect()
                await asyncio.sleep(RETRY_SECONDS)

    async def _connect(self) -> None:
        await self._send([], [])
        # The first round trip included the handshakes.
        _, self._round_trip = await self._send([], [])
        self.connected = self._responsive = True
        self._has_tried.set()
        log_event("info", "redis_connected")

    async def _disconnect(self) -> None:
        with suppress(RedisError, OSError):
            await self._client.connection_pool.disconnect()

    async def _wait_for_work(self) -> None:
        """An idle worker sends a heartbeat, as managed servers close quiet connections."""
        heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._has_work.set)
        await self._has_work.wait()
        heartbeat.cancel()
        self._has_work.clear()

    async def _exchange(self) -> None:
        lookups, writes, self._lookups, self._writes = self._lookups, self._writes, [], []
        patience = GRACE_SECONDS + 3 * self._round_trip
        overdue = asyncio.get_running_loop().call_later(patience, self._go_without, lookups)
        try:
            values, seconds = await self._send([key for key, _ in lookups], writes)
            for (_, reply), value in zip(lookups, values, strict=False):
                if isinstance(value, bytes) and not reply.done():
                    reply.set_result(value)
        finally:
            overdue.cancel()
            _miss(lookups)
        self._round_trip += (seconds - self._round_trip) / 8
        self._responsive = True

    async def _send(
        self, keys: list[bytes], writes: list[tuple[bytes, bytes]]
    ) -> tuple[list[object], float]:
        """The replies for the keys, and the seconds that they took."""
        pipeline = self._client.pipeline(transaction=False)
        for key, value in writes:
            pipeline.execute_command(b"SET", key, value, b"EX", EXPIRY_SECONDS)
        # Not MGET, which a clustered server refuses across its shards.
        for key in keys:
            pipeline.execute_command(b"GET", key)
        if is_heartbeat := not (keys or writes):
            pipeline.execute_command(b"GET", b"dualvae:heartbeat")
        start = time.monotonic()
        async with asyncio.timeout(GIVE_UP_SECONDS):
            replies = await pipeline.execute(raise_on_error=is_heartbeat)
        # A full server refuses writes and still gives hits. A demoted one must be looked up anew.
        if writes and isinstance(replies[0], ReadOnlyError):
            raise replies[0]
        return replies[len(writes) :], time.monotonic() - start

    def _go_without(self, sent: list[Lookup]) -> None:
        _miss(sent + self._lookups)
        self._responsive, self._lookups, self._writes = False, [], []


def _miss(lookups: list[Lookup]) -> None:
    for _, reply in lookups:
        if not reply.done():
            reply.set_result(None)
