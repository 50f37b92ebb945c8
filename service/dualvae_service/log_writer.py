"""A worker's writes to the event log, and whether they succeed."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from dualvae_model.events.log import EventLog, LogError
from dualvae_model.events.log.database import WRITE_SECONDS
from dualvae_service.diagnostics import log_event

TRIAL_SECONDS = 2

T = TypeVar("T")


class LogWriter:
    """The log takes one write at a time, so they queue for one thread and can hold up no other."""

    def __init__(self, usable_log: Callable[[], EventLog]) -> None:
        """`usable_log` gives the log of the moment, or raises `LogError` during an outage."""
        self._failure: str | None = None  # Why the last write failed, if it did.
        self._short_of_room = False
        self._usable_log = usable_log
        self._thread = ThreadPoolExecutor(1, "log-writer")
        self._next_trial = 0.0

    @property
    def healthy(self) -> bool:
        return not (self._failure or self._short_of_room)

    async def write(self, change: Callable[[EventLog], T]) -> T:
        deadline = time.monotonic() + WRITE_SECONDS

        def in_turn() -> T:
            log = self._usable_log()
            if time.monotonic() > deadline:
                raise LogError(f"Too many writes are waiting for {log.label}.")
            try:
                result = change(log)
            except LogError as error:
                self._report(str(error))
                raise
            self._report(None)
            return result

        self._usable_log()
        return await asyncio.get_running_loop().run_in_executor(self._thread, in_turn)

    async def check(self) -> None:
        """Keep `healthy` up to date on a worker that gets no writes."""
        with suppress(LogError):
            self._short_of_room = self._usable_log().database.is_short_of_room()
            if self._failure and not self._short_of_room and time.monotonic() >= self._next_trial:
                await self.write(EventLog.try_writing)

    def close_log(self, log: EventLog) -> None:
        """Close a log that is no longer used, after any write to it that is under way."""
        self._thread.submit(log.close)

    def close(self) -> None:
        self._thread.shutdown()

    def _report(self, failure: str | None) -> None:
        if failure and not self._failure:
            log_event("error", "log_unwritable", detail=failure)
        elif self._failure and not failure:
            log_event("info", "log_writable")
        self._failure = failure
        self._next_trial = time.monotonic() + TRIAL_SECONDS
