"""A model together with its event log."""

from collections.abc import Iterable
from pathlib import Path

from dualvae_model.digests import digest_of
from dualvae_model.events.entries import Erasure, Logged
from dualvae_model.events.log import log_of
from dualvae_model.live import LiveModel
from dualvae_model.store.files import Header
from dualvae_model.store.versions import ModelDirectory


class ServingState:
    """A model, its open log, and how much of the log has been applied to the model.

    `live` is None where only the review model has been trained.
    """

    def __init__(self, live: LiveModel | None, manifest: Header, models: Path, url: str | None):
        self.live, self.log = live, log_of(manifest, models, url)
        self.position = manifest.log_position
        self.erased: dict[str, int] = {}  # The position of each erased user's last erasure.
        self.erasures_digest = 0  # Identifies the content of `erased`.
        try:
            self.apply(self.log.non_events(up_to=manifest.log_position))
            self.apply(self.log.entries(after=manifest.log_position))
        except BaseException:
            self.log.close()
            raise

    def apply(self, entries: Iterable[Logged]) -> None:
        for position, entry in entries:
            if isinstance(entry, Erasure):
                if earlier := self.erased.get(entry.user_id):
                    self.erasures_digest ^= digest_of(entry.user_id, earlier)
                self.erasures_digest ^= digest_of(entry.user_id, position)
                self.erased[entry.user_id] = position
            if self.live:
                self.live.apply(position, entry)
            self.position = max(self.position, position)


def current_model(models: Path, url: str | None = None, version: str | None = None) -> LiveModel:
    """The current or the named version, with the log applied as it is now."""
    live = LiveModel(ModelDirectory(models).load(version))
    ServingState(live, live.bundle.manifest, models, url).log.close()
    return live
