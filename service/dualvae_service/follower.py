"""Keeps a worker on the current bundles, and level with the event log."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from dualvae_model.errors import UserError
from dualvae_model.events.log import LogError
from dualvae_model.live import LiveModel
from dualvae_model.reviews.ratings import Ratings
from dualvae_model.state import Served
from dualvae_model.store.versions import ModelDirectory, VersionStore
from dualvae_service.diagnostics import log_event

POLL_SECONDS = 0.25
RETRY_SECONDS = 10


class Follower:
    """Everything here changes on the event loop, so a handler that never waits sees one state."""

    def __init__(self, models: Path, url: str | None) -> None:
        self.directory, self._url = ModelDirectory(models), url
        self.ratings: Ratings | None = None
        self.outage: LogError | None = None  # Why the log cannot be read, while it cannot.
        self.refusals: dict[str, str] = {}  # By the command that trains the refused model.
        self._retry_at: dict[str, float] = {}
        self._reading = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None
        if self.directory.only_reviews():
            self.ratings = Ratings(self.directory.reviews.load())
            self.served = Served(None, self.ratings.bundle.manifest, models, url)
            log_event("info", "model_loaded", model=self.ratings.version)
        else:
            self.served = self._open(None)
            log_event("info", "model_loaded", model=self.version)

    @property
    def version(self) -> str | None:
        return self.served.live.version if self.served.live else None

    async def catch_up(self) -> None:
        """Take in all that was acknowledged before this call, or leave `outage` saying why not."""
        if self.outage:
            return
        if self.served.log.remote:
            # Requests share a read, but never one that began before they came.
            self._next_read = self._next_read or asyncio.create_task(self._read())
            await asyncio.shield(self._next_read)
        else:
            try:
                self.served.apply(self.served.log.entries(self.served.position))
            except LogError as error:
                self._report(error)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            # This ends an outage. Also, an idle worker would else meet a backlog in a request.
            await self._read(retry=True)
            await self.refresh()

    async def refresh(self) -> None:
        await self._swap(self.directory, self.version, self._take_model)
        ratings = self.ratings.version if self.ratings else None
        await self._swap(self.directory.reviews, ratings, self._take_ratings)

    async def _read(self, *, retry: bool = False) -> None:
        async with self._reading:
            served = self.served
            if not retry:
                self._next_read = None
                if self.outage:
                    return
            try:
                entries = await asyncio.to_thread(list, served.log.entries(served.position))
            except LogError as error:
                self._report(error)
            else:
                served.apply(logged for logged in entries if logged[0] > served.position)
                self._report(None)

    def _report(self, outage: LogError | None) -> None:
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
            reason = str(error) if isinstance(error, UserError) else repr(error)
            if reason != self.refusals.get(store.command):
                log_event("error", "model_refused", detail=reason)
            self.refusals[store.command], self._retry_at[wanted] = reason, now + RETRY_SECONDS

    def _open(self, version: str | None) -> Served:
        bundle = self.directory.load(version)
        return Served(LiveModel(bundle), bundle.manifest, self.directory.path, self._url)

    async def _take_model(self, version: str) -> None:
        served = await asyncio.to_thread(self._open, version)
        # No read may be under way, and whoever waits for one must find the new model level too.
        async with self._reading:
            served.apply(await asyncio.to_thread(list, served.log.entries(served.position)))
            if served.log.id != self.served.log.id:
                self.ratings = None  # This log does not hold the erasures that it has to obey.
            self.served = served

    async def _take_ratings(self, version: str) -> None:
        def load() -> Ratings:
            bundle = self.directory.reviews.load(version)
            self.served.log.require(bundle.manifest)
            return Ratings(bundle)

        self.ratings = await asyncio.to_thread(load)
