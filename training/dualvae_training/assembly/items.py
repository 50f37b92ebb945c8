"""The catalogue of a bundle: the items that have rows, and then the new ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dualvae_model.store.bundle import ITEM_FIELDS, Items
from dualvae_training.dataset import Interactions, ItemFacts
from dualvae_training.logged import LogContents
from dualvae_training.logged_items import known_items


def catalogue_of(
    data: Interactions, listed: Mapping[str, ItemFacts], listed_at: float, log: LogContents
) -> tuple[Items, list[ItemFacts]]:
    """The items as the files have them, and their facts with the logged changes applied.

    An item with no rows is taken in if it has a title or categories to be known by.
    """
    filed, current, superseded = known_items(data.facts, listed, listed_at, log)
    trained = set(data.item_ids)
    new_ids = [i for i, f in current.items() if i not in trained and (f.title or f.categories)]
    ids = data.item_ids + new_ids
    rows = [filed.get(item_id, ItemFacts()) for item_id in ids]
    columns: dict[str, Any] = {name: [_cell(row, name) for row in rows] for name in ITEM_FIELDS}
    counts = np.bincount(data.items[data.signals > 0], minlength=len(ids)).astype(np.int32)
    items = Items(ids=ids, counts=counts, superseded=superseded, **columns)
    return items, [current.get(item_id, ItemFacts()) for item_id in ids]


def _cell(facts: ItemFacts, name: str) -> Any:
    """As it will read when the bundle is loaded from JSON."""
    value = getattr(facts, name)
    return list(value) if isinstance(value, tuple) else value
