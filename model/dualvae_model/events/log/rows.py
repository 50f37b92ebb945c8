"""How an entry is stored as a row of `dualvae_entries`, after its position.

A new field of `Event` needs nothing here, as the optional ones share one JSON column. A new kind
of entry with a subject, a JSON value and a time needs only a number in `KINDS`.
"""

from typing import Any

import orjson

from dualvae_model.events.entries import AspectName, Entry, Erasure, Event, ItemChange

Row = tuple[Any, ...]

EVENT, ERASURE, ITEM_CHANGE = range(3)
# Logs store these numbers.
KINDS: dict[type[Any], int] = {
    Event: EVENT,
    Erasure: ERASURE,
    ItemChange: ITEM_CHANGE,
    AspectName: 3,
}

_CLASSES = {kind: entry_class for entry_class, kind in KINDS.items()}
_EXTRA_FIELDS = Event._fields[Event._fields.index("id") + 1 :]


def to_row(entry: Entry) -> Row:
    if isinstance(entry, Event):
        extra = {name: v for name in _EXTRA_FIELDS if (v := getattr(entry, name)) is not None}
        columns = entry.user_id, entry.item_id, int(entry.signal), entry.type, entry.id
        return EVENT, entry.time, *columns, _json(extra) if extra else None
    if isinstance(entry, Erasure):
        return ERASURE, entry.time, entry.user_id, None, None, None, None, None
    subject_id, value, time = entry
    return KINDS[type(entry)], time, None, subject_id, None, _json(value), None, None


def from_row(row: Row) -> Entry:
    """Raises ValueError, LookupError or TypeError for a row that `to_row` cannot have made."""
    kind, time, user_id, subject_id, signal, detail, event_id, extra = row
    if kind == EVENT:
        optional = orjson.loads(extra) if extra else {}
        return Event(user_id, subject_id, signal, time, detail, event_id, **optional)
    if kind == ERASURE:
        return Erasure(user_id, time)
    entry: Entry = _CLASSES[kind](subject_id, orjson.loads(detail), time)
    return entry


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
