"""Add the logged events to the rows of the files."""

import numpy as np

from dualvae_model.events.entries import Event
from dualvae_model.events.history import Histories, owners_of
from dualvae_model.events.meaning import rows_of
from dualvae_model.events.merging import sort_rows
from dualvae_training.dataset import Interactions


def with_events(data: Interactions, events: list[Event]) -> Interactions:
    """New users and items go after the files' own. Of equal times, an event follows a row."""
    if not events:
        return data
    users = {user_id: index for index, user_id in enumerate(data.user_ids)}
    items = {item_id: index for index, item_id in enumerate(data.item_ids)}
    event_users = [users.setdefault(event.user_id, len(users)) for event in events]
    event_items = [items.setdefault(event.item_id, len(items)) for event in events]
    table, added = data.histories_table, len(users) - len(data.user_ids)
    owners = owners_of(table.offsets)
    owners[owners >= len(data.user_ids)] += added
    rows = table.followed_by(rows_of(events, event_items))
    offsets, order = sort_rows(
        np.append(owners, np.array(event_users, np.int32)), data.history_count + added, rows.times
    )
    later = data.row_positions.max() + 1 + np.arange(len(events), dtype=np.int32)
    return Interactions.of(
        list(users),
        list(items),
        Histories.of_rows(rows.compacted().take(order), offsets, data.ordered),
        np.append(data.row_positions, later)[order],
        data.facts,
    )
