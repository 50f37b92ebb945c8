"""Every user's history as it is now: the bundle's, plus the events logged since."""

from collections.abc import Iterator, Mapping

import numpy as np

from dualvae_model.events.entries import Event
from dualvae_model.events.history import NO_HISTORY, NO_ROWS, History
from dualvae_model.events.matching import add_events
from dualvae_model.store.bundle import Bundle


class LiveUsers:
    def __init__(self, bundle: Bundle, item_index: Mapping[str, int]) -> None:
        self._bundle, self._item_index = bundle, item_index
        self._index = {user_id: index for index, user_id in enumerate(bundle.users.ids)}
        self._events: dict[str, list[Event]] = {}

    def add(self, event: Event) -> None:
        events = self._events.setdefault(event.user_id, [])
        if event.item_id in self._item_index:
            events.append(event)

    def erase(self, user_id: str) -> None:
        self._index.pop(user_id, None)
        self._events.pop(user_id, None)

    def __contains__(self, user_id: str) -> bool:
        return user_id in self._index or user_id in self._events

    def __iter__(self) -> Iterator[str]:
        yield from self._index
        yield from (user_id for user_id in self._events if user_id not in self._index)

    def unchanged_index(self, user_id: str | None) -> int | None:
        """The user's row in the bundle, unless an event or an erasure has outdated it."""
        return None if user_id is None or self._events.get(user_id) else self._index.get(user_id)

    def history(self, user_id: str | None) -> History:
        """Empty for an unknown user."""
        if user_id is None:
            return NO_HISTORY
        table, index = self._bundle.histories, self._index.get(user_id)
        if not (events := self._events.get(user_id)):
            return NO_HISTORY if index is None else table[index]
        own, _ = add_events(
            NO_ROWS if index is None else table.between(index, index + 1),
            events,
            np.zeros(len(events), np.int32),
            [self._item_index[event.item_id] for event in events],
            self._bundle.manifest.rating_rule,
        )
        return History.of(own, own.ordered)
