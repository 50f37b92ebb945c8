"""What a worker serves: the current bundle, kept level with the event log."""

import asyncio
from dataclasses import dataclass

from model.errors import UserError
from model.scoring.directory import ModelDirectory
from model.scoring.live import LiveModel
from service.event_log import EventLog
from service.logs import write_log

POLL_SECONDS = 0.25
RETRY_SECONDS = 10


@dataclass(frozen=True)
class Served:
    live: LiveModel
    log: EventLog

    @staticmethod
    def open(directory: ModelDirectory, version: str | None = None) -> "Served":
        bundle = directory.load(version)
        served = Served(LiveModel(bundle), EventLog.of(directory.path, bundle.manifest))
        served.live.apply(served.log.catalogue_entries(bundle.manifest.log_position))
        served.catch_up()
        return served

    def catch_up(self) -> LiveModel:
        self.live.apply(self.log.entries(self.live.position))
        return self.live


class Follower:
    """Swaps in each new current bundle. A request keeps the `Served` that it started with."""

    def __init__(self, directory: ModelDirectory) -> None:
        self.directory = directory
        self.served = Served.open(directory)
        self.refusal: str | None = None

    async def follow(self) -> None:
        clock, refused, retry_at = asyncio.get_running_loop().time, None, 0.0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            wanted = None
            try:
                pointer = self.directory.pointer()
                wanted = pointer.version if pointer else self.served.live.version
                if wanted == self.served.live.version:
                    # An idle worker would otherwise meet the whole backlog in its next request.
                    self.served.catch_up()
                    self.refusal = None
                elif wanted != refused or clock() >= retry_at:
                    self.served = await asyncio.to_thread(Served.open, self.directory, wanted)
                    write_log("info", "model_loaded", model=wanted)
            except Exception as error:  # Whatever went wrong, the old model must keep serving.
                reason = str(error) if isinstance(error, UserError) else repr(error)
                if reason != self.refusal:
                    write_log("error", "model_refused", detail=reason)
                self.refusal, refused, retry_at = reason, wanted, clock() + RETRY_SECONDS
