"""A bundle with the event log applied on top."""

from dualvae_model.catalogue.items import Catalogue
from dualvae_model.digests import digest_of
from dualvae_model.events.decimal_ids import respelled
from dualvae_model.events.entries import Entry, Erasure, Event, ItemChange
from dualvae_model.events.history import History
from dualvae_model.events.signals import Signal
from dualvae_model.events.users import LiveUsers
from dualvae_model.store.bundle import Bundle


class LiveModel:
    """The bundle already holds the events and erasures up to its own position in the log."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.version = bundle, bundle.manifest.version
        self.scorer = bundle.scorer()
        self.catalogue = Catalogue(bundle.items)
        self.first_new_item = len(bundle.items.ids) - bundle.manifest.counts["new_items"]
        self.aspect_names = [aspect.name for aspect in bundle.manifest.aspects]
        self._identity = f"{bundle.manifest.log_id} {self.version}".encode()
        self._names_digest = digest_of(self.aspect_names)
        self._user_digests: dict[str | None, int] = {}
        self.users = LiveUsers(bundle, self.catalogue.index)

    def apply(self, position: int, entry: Entry) -> None:
        """Apply one entry. Events must come after the bundle's position; the rest need not."""
        entry = respelled(entry, self.bundle.manifest.decimal_ids)
        if isinstance(entry, Event):
            if entry.signal != Signal.NEUTRAL:
                self.users.add(entry)
                earlier = self._user_digests.get(entry.user_id)
                self._user_digests[entry.user_id] = digest_of(earlier, *entry)
        elif isinstance(entry, Erasure):
            if position > self.bundle.manifest.log_position:
                self.users.erase(entry.user_id)
                self._user_digests[entry.user_id] = digest_of(*entry)
        elif isinstance(entry, ItemChange):
            self.catalogue.apply(position, entry)
        else:
            for number, aspect in enumerate(self.bundle.manifest.aspects):
                if aspect.key == entry.aspect_key:
                    self.aspect_names[number] = entry.name or aspect.name
            self._names_digest = digest_of(self.aspect_names)

    def cache_key(self, user_id: str | None) -> bytes:
        """Identifies the bundle, the catalogue and this user's history, by their content."""
        user_digest = self._user_digests.get(user_id, 0)
        return b"%s %x %x" % (
            self._identity,
            self.catalogue.digest ^ self._names_digest,
            user_digest,
        )

    def knows(self, user_id: str) -> bool:
        return user_id in self.users

    def history(self, user_id: str | None) -> History:
        """Empty for an unknown user."""
        return self.users.history(user_id)
