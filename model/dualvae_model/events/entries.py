"""The entries of the event log: everything that changes between trainings."""

from typing import Any, NamedTuple


class Event(NamedTuple):
    user_id: str
    item_id: str
    signal: int
    time: float
    type: str | None = None
    id: str | None = None
    quantity: float | None = None
    rating: float | None = None
    order: str | None = None


class Erasure(NamedTuple):
    user_id: str
    time: float


class ItemChange(NamedTuple):
    item_id: str
    # Some of `title`, `categories` and `available`. Each replaces the field's whole value, so
    # training deletes a change once a later one has set the same fields.
    fields: dict[str, Any]
    time: float

    def fields_in_force(
        self, position: int, superseded: dict[str, dict[str, int]]
    ) -> dict[str, Any]:
        """The fields that no later edit of the items file has overruled."""
        limits = superseded.get(self.item_id, {})
        return {name: v for name, v in self.fields.items() if position > limits.get(name, 0)}


class AspectName(NamedTuple):
    aspect_key: str
    name: str | None  # None brings back the automatic name.
    time: float


Entry = Event | Erasure | ItemChange | AspectName
Logged = tuple[int, Entry]  # With its position in the log.
