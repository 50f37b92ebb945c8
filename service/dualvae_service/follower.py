"""Keeps a worker on the current bundles and up to date with the event log, and writes to it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import Any, Literal, TypeVar

from dualvae_model.errors import UserError
from dualvae_model.events.decimal_ids import spellings
from dualvae_model.events.entries import Entry, Erasure, Event
from dualvae_model.events.log import EventLog, LogError, require_log_of
from dualvae_model.live import LiveModel
from dualvae_model.reviews.ratings import Ratings
from dualvae_model.state import ServingState
from dualvae_model.store.versions import ModelDirectory, VersionStore
from dualvae_service.diagnostics import log_event
from dualvae_service.log_writer import LogWriter

POLL_SECONDS = 0.25
RETRY_SECONDS = 10

T = TypeVar("T")


class Follower:
    """Its state changes only on the event loop, so a handler that never awaits sees one state."""

    def __init__(self, models: Path, url: str | None) -> None:
        self.directory, self._url = ModelDirectory(models), url
        self.ratings: Ratings | None = None
        self.outage: LogError | None = None  # Why the log cannot be read, while it cannot.
        self.refusals: dict[str, str] = {}  # By the command that trains the refused model.
        self._retry_at: dict[str, float] = {}
        # Reads have a thread of their own, so that they never queue behind other work.
        self._reader = ThreadPoolExecutor(1, "log-reader")
        self._reading = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None
        self._writer = LogWriter(self._usable_log)
        if self.directory.only_reviews():
            self.ratings = Ratings(self.directory.reviews.load())
            self.state = ServingState(None, self.ratings.bundle.manifest, models, url)
            log_event("info", "model_loaded", model=self.ratings.version)
        else:
            self.state = self._open(None)
            log_event("info", "model_loaded", model=self.version)

    @property
    def version(self) -> str | None:
        return self.state.live.version if self.state.live else None

    @property
    def writable(self) -> bool:
        return self._writer.healthy and not self.outage

    @property
    def status(self) -> Literal["ok", "read_only", "stale"]:
        return "stale" if self.outage else "ok" if self.writable else "read_only"

    def cache_key(self, user_id: str | None, *, reviews: bool = False) -> bytes:
        """Identifies all that an answer for this user depends on, apart from the request.

        An answer from the review model quotes other users, so it depends on every erasure.
        """
        key = self.state.live.cache_key(user_id) if self.state.live else b""
        if reviews and self.ratings:
            key += b" %s %x" % (self.ratings.version.encode(), self.state.erasures_digest)
        return key

    async def append(self, entries: Sequence[Entry]) -> int:
        """Store entries durably, or raise `LogError`. Returns how many were new."""
        return await self._writer.write(lambda log: log.append(entries))

    async def erase(self, user_id: str) -> None:
        """Erase a user durably, or raise `LogError`."""
        models = [model for model in (self.state.live, self.ratings) if model]
        twice = any("user" in model.bundle.manifest.decimal_ids for model in models)
        for name in spellings(user_id) if twice else [user_id]:
            await self._writer.write(methodcaller("erase", Erasure(name, time.time())))

    async def events_of(self, user_id: str) -> list[Event]:
        async with self._reading:
            try:
                return await self._in_reader(self._usable_log().events_of, user_id)
            except LogError as error:
                self._report(error)
                raise

    async def catch_up(self) -> None:
        """Apply every entry that was acknowledged before this call, or set `outage`."""
        if self.outage:
            return
        if self.state.log.database.remote:
            # Requests share a read, but never one that began before they came.
            self._next_read = self._next_read or asyncio.create_task(self._shared_read())
            await asyncio.shield(self._next_read)
        else:
            try:
                self.state.apply(self.state.log.entries(self.state.position))
            except Exception as error:
                self._report(error)

    async def follow(self) -> None:
        """Run the background work until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for step in (self._poll, self.refresh, self._writer.check):
                tasks.create_task(_repeat(step))

    async def refresh(self) -> None:
        """Load each model whose current version has changed."""
        await self._swap(self.directory, self.version, self._take_model)
        ratings = self.ratings.version if self.ratings else None
        await self._swap(self.directory.reviews, ratings, self._take_ratings)

    def close(self) -> None:
        self._writer.close()
        self._reader.shutdown(cancel_futures=True)
        self.state.log.close()

    def _usable_log(self) -> EventLog:
        if outage := self.outage:
            raise LogError(str(outage))
        return self.state.log

    async def _in_reader(self, call: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._reader, call, *arguments)

    async def _shared_read(self) -> None:
        async with self._reading:
            self._next_read = None
            if not self.outage:
                await self._read()

    async def _poll(self) -> None:
        """Ends an outage, and spares the next request to an idle worker a backlog."""
        async with self._reading:
            await self._read()

    async def _read(self) -> None:
        try:
            await self._apply_news(self.state)
        except Exception as error:
            self._report(error)
        else:
            self._report(None)

    async def _apply_news(self, state: ServingState) -> None:
        state.log.database.check_place()
        entries = await self._in_reader(lambda: list(state.log.entries(state.position)))
        # With SQLite, a request may have applied some of them meanwhile.
        state.apply(logged for logged in entries if logged[0] > state.position)

    def _report(self, error: Exception | None) -> None:
        """Whatever stops the log from being applied is an outage, as answers may be outdated."""
        outage = LogError(_reason(error)) if error else None
        if outage and not self.outage:
            log_event("error", "log_lost", detail=str(outage))
        elif self.outage and not outage:
            log_event("info", "log_back")
        self.outage = outage

    async def _swap(
        self,
        store: VersionStore[Any, Any],
        serving: str | None,
        take: Callable[[str], Awaitable[None]],
    ) -> None:
        now, wanted = asyncio.get_running_loop().time(), ""
        try:
            if not (pointer := store.pointer()) or (wanted := pointer.version) == serving:
                self.refusals.pop(store.command, None)
            elif now >= self._retry_at.get(wanted, 0):
                await take(wanted)
                log_event("info", "model_loaded", model=wanted)
        except Exception as error:  # Whatever went wrong, the old model must keep serving.
            if (reason := _reason(error)) != self.refusals.get(store.command):
                log_event("error", "model_refused", detail=reason)
            self.refusals[store.command], self._retry_at[wanted] = reason, now + RETRY_SECONDS

    def _open(self, version: str | None) -> ServingState:
        bundle = self.directory.load(version)
        return ServingState(LiveModel(bundle), bundle.manifest, self.directory.path, self._url)

    async def _take_model(self, version: str) -> None:
        spare = await asyncio.to_thread(self._open, version)
        try:
            ratings = self.ratings and await asyncio.to_thread(self._if_on, spare.log, self.ratings)
            # A request that waits for a read must find the new model up to date too.
            async with self._reading:
                if spare.log.id == self.state.log.id:
                    # A swap must not hide that the log has lost entries, which may be erasures.
                    self.state.log.database.check_place()
                    await self._in_reader(self.state.log.last_position)
                await self._apply_news(spare)
                self.state, self.ratings, spare = spare, ratings, self.state
        finally:
            self._writer.close_log(spare.log)

    def _if_on(self, log: EventLog, ratings: Ratings) -> Ratings | None:
        """A review model cannot stay on a log that lacks the erasures that it has to obey."""
        with suppress(LogError):
            require_log_of(ratings.bundle.manifest, self.directory.path, log)
            return ratings
        return None

    async def _take_ratings(self, version: str) -> None:
        def load() -> Ratings:
            bundle = self.directory.reviews.load(version)
            require_log_of(bundle.manifest, self.directory.path, self.state.log)
            return Ratings(bundle)

        self.ratings = await asyncio.to_thread(load)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    """Run a step for ever. A failure is logged, once for as long as it repeats."""
    failure = None
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            await step()
            failure = None
        except Exception as error:
            if failure != (failure := _reason(error)):
                log_event("error", "task_failed", task=step.__name__, detail=failure)


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else repr(error)
