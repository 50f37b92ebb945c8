"""A bundle with the event log applied on top."""

from dualvae_model.catalogue.items import Catalogue
from dualvae_model.events.entries import Entry, Erasure, Event, ItemChange
from dualvae_model.events.history import History
from dualvae_model.events.signals import Signal
from dualvae_model.events.users import LiveUsers
from dualvae_model.store.bundle import Bundle
from dualvae_model.terms.profiles import Scorer


class LiveModel:
    """Training has applied the events and erasures up to the bundle's position in the log."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.version = bundle, bundle.manifest.version
        self.scorer = Scorer(bundle.weights, bundle.manifest.formula, bundle.sketch)
        self.catalogue = Catalogue(bundle.items)
        self.identity = f"{bundle.manifest.log_id} {self.version}".encode()
        self.first_new_item = len(bundle.items.ids) - bundle.manifest.counts["new_items"]
        self.aspect_names = [aspect.name for aspect in bundle.manifest.aspects]
        # The last entries that changed an answer: what a cache key has to name.
        self.catalogue_position = 0
        self.user_positions: dict[str, int] = {}
        self.users = LiveUsers(bundle, self.catalogue.index)

    def apply(self, position: int, entry: Entry) -> None:
        """Follow the log. All but its events are wanted from its very start."""
        if isinstance(entry, Event):
            if entry.signal != Signal.NEUTRAL:
                self.users.add(entry)
                self.user_positions[entry.user_id] = position
        elif isinstance(entry, Erasure):
            if position > self.bundle.manifest.log_position:
                self.users.erase(entry.user_id)
                self.user_positions[entry.user_id] = position
        elif isinstance(entry, ItemChange):
            self.catalogue.apply(position, entry)
            self.catalogue_position = position
        else:
            for number, aspect in enumerate(self.bundle.manifest.aspects):
                if aspect.key == entry.aspect_key:
                    self.aspect_names[number] = entry.name or aspect.name
            self.catalogue_position = position

    def knows(self, user_id: str) -> bool:
        return user_id in self.users

    def history(self, user_id: str | None) -> History:
        """Empty for an unknown user."""
        return self.users.history(user_id)
