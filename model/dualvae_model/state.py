"""A model directory's current DualVAE, with the event log applied."""

from collections.abc import Iterable
from pathlib import Path

from dualvae_model.events.entries import Erasure, Logged
from dualvae_model.events.log import log_of
from dualvae_model.live import LiveModel
from dualvae_model.store.files import Header
from dualvae_model.store.versions import ModelDirectory


class Served:
    """There is no `live` where only the review model has been trained."""

    def __init__(self, live: LiveModel | None, manifest: Header, models: Path, url: str | None):
        self.live, self.log = live, log_of(manifest, models, url)
        self.position = manifest.log_position
        # Each erased user's last erasure, and the last of all.
        self.erased: dict[str, int] = {}
        self.erasure_position = 0
        self.apply(self.log.standing_entries(self.position))
        self.apply(self.log.entries(manifest.log_position))

    def apply(self, entries: Iterable[Logged]) -> None:
        for position, entry in entries:
            if isinstance(entry, Erasure):
                self.erased[entry.user_id] = self.erasure_position = position
            if self.live:
                self.live.apply(position, entry)
            self.position = max(self.position, position)


def current_model(models: Path, url: str | None = None) -> LiveModel:
    """As it stands now, for a command that does not go on following the log."""
    live = LiveModel(ModelDirectory(models).load())
    Served(live, live.bundle.manifest, models, url).log.close()
    return live
