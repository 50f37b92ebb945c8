"""`dualvae.load`: a stored model that keeps up with its event log."""

import os
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from dualvae_model.errors import UserError
from dualvae_model.events.log import has_log, require_log_of
from dualvae_model.events.log.opening import ID_FILE
from dualvae_model.extras import install_advice
from dualvae_model.live import LiveModel
from dualvae_model.recommender import Recommender
from dualvae_model.results import Rating
from dualvae_model.reviews.ratings import Ratings
from dualvae_model.state import ServingState
from dualvae_model.store.versions import ModelDirectory, VersionStore


@install_advice()
def load(
    models: str | os.PathLike[str] = "models",
    *,
    version: str | None = None,
    events: str | None = None,
) -> Recommender:
    """The directory's current model, or the named version. It needs no torch.

    Each answer first applies the event log's new entries, so it obeys a later erasure. `events` is
    the URL of a log in PostgreSQL, and defaults to `DUALVAE_EVENTS`.
    """
    directory = ModelDirectory(Path(models).expanduser().absolute())
    live = LiveModel(directory.load(None if version is None else find_version(directory, version)))
    follower = _LogFollower(live, directory, events_url(events))
    return Recommender(live, rate=follower.rate, catch_up=follower.catch_up)


def events_url(given: str | None) -> str | None:
    return given or os.environ.get("DUALVAE_EVENTS") or None


def find_version(store: VersionStore[Any, Any], name: str) -> str:
    """The stored version that a name, or `latest`, stands for."""
    version, versions = store.latest() if name == "latest" else name, store.versions()
    if version is None or version not in versions:
        listing = ", ".join(versions) or "none"
        raise UserError(f"There is no version {name!r} in {store.path}. There are: {listing}.")
    return version


class _LogFollower:
    """A model that was saved from Python has no log until it is first served or retrained."""

    def __init__(self, live: LiveModel, directory: ModelDirectory, url: str | None) -> None:
        self._live, self._directory, self._url = live, directory, url
        self._state: ServingState | None = None
        self._ratings: Ratings | None = None
        self._lock = threading.Lock()
        if url or has_log(directory.path):
            self._open()

    def catch_up(self) -> None:
        with self._lock:
            if state := self._state:
                state.log.database.check_place()
                state.apply(state.log.entries(state.position))
            elif (self._directory.path / ID_FILE).exists():
                self._open()

    def rate(self, user_id: str, item_id: str) -> Rating | None:
        ratings, state = self._ratings, self._state
        return ratings.rate(user_id, item_id, state.erased) if ratings and state else None

    def _open(self) -> None:
        models = self._directory.path
        self._state = ServingState(self._live, self._live.bundle.manifest, models, self._url)
        weakref.finalize(self, self._state.log.close)
        # As in the service, lists go on without a review model that is absent or can't be used.
        with suppress(UserError):
            reviews = self._directory.reviews.load()
            require_log_of(reviews.manifest, models, self._state.log)
            self._ratings = Ratings(reviews)
