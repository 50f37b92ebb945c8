"""A bundle with the event log applied on top."""

from collections.abc import Iterator

from model.entries import Entry, Erasure, Event, ItemChange
from model.scoring.bundle import Bundle
from model.scoring.catalogue import Catalogue
from model.scoring.history import NO_HISTORY, History
from model.scoring.profiles import Scorer
from model.signals import Signal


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
        self._user_index = {user_id: index for index, user_id in enumerate(bundle.users.ids)}
        self._events: dict[str, list[tuple[int, int, float]]] = {}

    def apply(self, position: int, entry: Entry) -> None:
        """Follow the log. All but its events are wanted from its very start."""
        if isinstance(entry, Event):
            if entry.signal != Signal.NEUTRAL:
                events = self._events.setdefault(entry.user_id, [])
                if (index := self.catalogue.index.get(entry.item_id)) is not None:
                    events.append((index, entry.signal, entry.time))
                self.user_positions[entry.user_id] = position
        elif isinstance(entry, Erasure):
            if position > self.bundle.manifest.log_position:
                self._user_index.pop(entry.user_id, None)
                self._events.pop(entry.user_id, None)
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
        return user_id in self._user_index or user_id in self._events

    def user_ids(self) -> Iterator[str]:
        yield from self._user_index
        yield from (user_id for user_id in self._events if user_id not in self._user_index)

    def history(self, user_id: str | None) -> History:
        """Empty for an unknown user."""
        if user_id is None:
            return NO_HISTORY
        trained, index = NO_HISTORY, self._user_index.get(user_id)
        if index is not None:
            trained = self.bundle.histories.with_head(index, self.bundle.heads.get(index))
        return trained.plus(self._events.get(user_id, ()))
