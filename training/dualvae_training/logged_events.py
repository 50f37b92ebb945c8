"""Add the logged events to the rows of the files."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dualvae_model.events.entries import Event
from dualvae_model.events.history import Histories
from dualvae_model.events.matching import add_events
from dualvae_training.dataset import Interactions


def with_events(data: Interactions, events: list[Event], listed: Collection[str]) -> Interactions:
    """New users and items go after the files' own. `listed` are the ids of the catalogue.

    Anyone can invent an item id, so one that is in no file or catalogue needs two users.
    """
    if not events:
        return data
    users = {user_id: index for index, user_id in enumerate(data.user_ids)}
    items = {item_id: index for index, item_id in enumerate(data.item_ids)}
    first_senders: dict[str, str] = {}
    for user_id, item_id, *_ in events:
        users.setdefault(user_id, len(users))
        if item_id not in items and (
            item_id in listed or first_senders.setdefault(item_id, user_id) != user_id
        ):
            items[item_id] = len(items)
    events = [event for event in events if event.item_id in items]

    table, known = data.histories_table, len(data.user_ids)
    empty = np.full(len(users) - known, table.offsets[known])
    table, places = add_events(
        replace(table, offsets=np.insert(table.offsets, known, empty)),
        events,
        np.array([users[event.user_id] for event in events], np.int32),
        [items[event.item_id] for event in events],
        data.rating_rule,
    )
    table = Histories.of_rows(table.compacted(), table.offsets, table.ordered, table.logged)
    later = data.row_positions.max() + 1 + np.arange(len(events), dtype=np.int32)
    positions = np.append(data.row_positions, later)[places]
    return Interactions.of(list(users), list(items), table, positions, data.facts, data.rating_rule)
