"""Fold the event log into what the files say."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from model.entries import Erasure, Event, ItemChange, Logged
from model.scoring.bundle import Items
from model.scoring.history import merge_pairs
from model.signals import Signal
from training.interactions import Interactions, ItemFacts

# A file's times may be local, and no zone is further ahead of UTC than this.
ZONE_MARGIN = 14 * 3600


@dataclass
class LogContents:
    log_id: str
    position: int = 0
    events: list[Event] = field(default_factory=list)
    erased: dict[str, float] = field(default_factory=dict)
    item_changes: list[tuple[int, ItemChange]] = field(default_factory=list)

    @staticmethod
    def of(log_id: str, entries: Iterable[Logged]) -> "LogContents":
        contents, erased_before = LogContents(log_id), {}
        for contents.position, entry in entries:
            if isinstance(entry, Event) and entry.signal != Signal.NEUTRAL:
                contents.events.append(entry)
            elif isinstance(entry, Erasure):
                contents.erased[entry.user_id] = entry.time + ZONE_MARGIN
                erased_before[entry.user_id] = len(contents.events)
            elif isinstance(entry, ItemChange):
                contents.item_changes.append((contents.position, entry))
        # An erasure that lands while the log is being read comes after events that it deleted.
        numbered = enumerate(contents.events)
        contents.events = [e for n, e in numbered if n >= erased_before.get(e.user_id, 0)]
        return contents


def with_events(data: Interactions, events: list[Event]) -> Interactions:
    """New users and items go after the files' own. Each event comes after every row."""
    if not events:
        return data
    users = {user_id: index for index, user_id in enumerate(data.user_ids)}
    items = {item_id: index for index, item_id in enumerate(data.item_ids)}
    event_users = [users.setdefault(event.user_id, len(users)) for event in events]
    event_items = [items.setdefault(event.item_id, len(items)) for event in events]
    added = len(users) - len(data.user_ids)
    histories = data.histories + added * (data.histories >= len(data.user_ids))
    keys = np.append(histories, event_users) * len(items) + np.append(data.items, event_items)
    merged, signals, counts, times = merge_pairs(
        keys,
        np.append(data.signals, np.array([event.signal for event in events], np.int8)),
        np.append(data.counts, np.ones(len(events), np.int32)),
        np.append(data.times, [event.time for event in events]),
    )
    later = data.positions.max() + 1 + np.arange(len(events), dtype=np.int32)
    positions = np.zeros(len(merged), np.int32)
    np.maximum.at(positions, np.searchsorted(merged, keys), np.append(data.positions, later))
    return replace(
        data,
        user_ids=list(users),
        item_ids=list(items),
        history_count=data.history_count + added,
        histories=(merged // len(items)).astype(np.int32),
        items=(merged % len(items)).astype(np.int32),
        signals=signals,
        counts=counts,
        times=times,
        positions=positions,
    )


def overlaid(base: Mapping[str, ItemFacts], top: Mapping[str, ItemFacts]) -> dict[str, ItemFacts]:
    """Field by field, what `top` says and else what `base` says."""
    merged = dict(base)
    for item_id, facts in top.items():
        stated = {name: value for name, value in vars(facts).items() if value is not None}
        merged[item_id] = replace(base[item_id], **stated) if item_id in base else facts
    return merged


def superseded_changes(
    listed: Mapping[str, ItemFacts], edited: float, log: LogContents, previous: Items | None
) -> dict[str, dict[str, int]]:
    """The logged changes that lose to a cell of the items file which changed after them.

    `edited` is when the file was last saved; `previous` holds the file as it was last read.
    """
    if previous is None:
        return {}
    superseded = {item_id: dict(fields) for item_id, fields in previous.superseded.items()}
    index = {item_id: row for row, item_id in enumerate(previous.ids)}
    for position, change in log.item_changes:
        if change.item_id in listed and change.time <= edited:
            row = index.get(change.item_id)
            for name in change.fields:
                now = getattr(listed[change.item_id], name)
                before = None if row is None else getattr(previous, name)[row]
                if now is not None and (list(now) if name == "categories" else now) != before:
                    superseded.setdefault(change.item_id, {})[name] = position
    return superseded


def current_facts(
    facts: Mapping[str, ItemFacts], log: LogContents, superseded: dict[str, dict[str, int]]
) -> dict[str, ItemFacts]:
    current = dict(facts)
    for position, change in log.item_changes:
        before = asdict(current.get(change.item_id, ItemFacts()))
        current[change.item_id] = ItemFacts(**before | change.standing(position, superseded))
    return current
