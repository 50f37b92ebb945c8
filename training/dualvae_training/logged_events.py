"""Add the logged events to the rows of the files."""

from dataclasses import replace

import numpy as np

from dualvae_model.events.entries import Event
from dualvae_model.events.history import merge_pairs
from dualvae_training.dataset import Interactions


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
