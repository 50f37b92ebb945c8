"""The items as they are now: the bundle's facts with the logged changes applied."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dualvae_model.arrays import Indices, Mask
from dualvae_model.catalogue.titles import matches, plain
from dualvae_model.digests import digest_of
from dualvae_model.events.entries import ItemChange
from dualvae_model.store.bundle import ITEM_FIELDS, Items


class Catalogue:
    def __init__(self, items: Items) -> None:
        self.ids = items.ids
        self.index = {item_id: index for index, item_id in enumerate(items.ids)}
        self._columns = {
            name: [blank if cell is None else cell for cell in getattr(items, name)]
            or [blank] * len(items.ids)  # A bundle may be older than the field.
            for name, blank in ITEM_FIELDS.items()
        }
        self.titles: list[str | None] = self._columns["title"]
        self.categories: list[list[str]] = self._columns["categories"]
        self.available = np.array(self._columns["available"], bool)
        self.untrained: dict[str, dict[str, Any]] = {}  # Known only from the log.
        self.digest = 0  # Identifies how the items differ from the bundle's.
        self._items = items
        self._members: dict[str, set[int]] = defaultdict(set)
        self._member_arrays: dict[str, Indices] = {}
        for index, names in enumerate(self.categories):
            for name in names:
                self._members[name].add(index)

    def apply(self, position: int, change: ItemChange) -> None:
        item_id, index = change.item_id, self.index.get(change.item_id)
        before = self.untrained.setdefault(item_id, {}) if index is None else self.fields(index)
        for name, value in change.fields_in_force(position, self._items.superseded).items():
            if value != (old := before.get(name)):
                self.digest ^= digest_of(item_id, name, old) ^ digest_of(item_id, name, value)
                if index is None:
                    before[name] = value
                else:
                    self._set(index, name, value)

    def fields(self, index: int) -> dict[str, Any]:
        return {name: column[index] for name, column in self._columns.items()}

    def _set(self, index: int, name: str, value: Any) -> None:
        """Change one cell, and whatever index is kept of its column."""
        old, self._columns[name][index] = self._columns[name][index], value
        if name == "available":
            self.available[index] = value
        elif name == "title" and "_search_texts" in vars(self):
            self._search_texts[index] = self._search_text(index)
        elif name == "categories":
            for category in old:
                self._members[category].discard(index)
            for category in value:
                self._members[category].add(index)
            self._member_arrays.clear()

    def allowed(self, categories: Sequence[str]) -> Mask:
        """The available items that are in any of the categories, if some are given."""
        if not categories:
            return self.available
        wanted = np.zeros_like(self.available)
        for name in self._members.keys() & categories:
            if name not in self._member_arrays:
                self._member_arrays[name] = np.fromiter(self._members[name], np.int32)
            wanted[self._member_arrays[name]] = True
        wanted &= self.available
        return wanted

    def allowed_untrained(
        self, item_ids: Sequence[str], categories: Sequence[str], excluded: Sequence[str]
    ) -> list[str]:
        """The same rules, for ids that the model does not know."""
        wanted, barred = set(categories), set(excluded)
        return [
            item_id
            for item_id in item_ids
            if item_id not in barred
            and (fields := self.untrained.get(item_id, {})).get("available", True)
            and (not wanted or wanted.intersection(fields.get("categories", ())))
        ]

    def known(self, item_ids: Sequence[str]) -> tuple[list[int], list[str]]:
        """The indices of the ids that the model knows, and the other ids, both without repeats."""
        distinct, index = dict.fromkeys(item_ids), self.index
        return [index[i] for i in distinct if i in index], [i for i in distinct if i not in index]

    def categories_in(self, text: str) -> set[str]:
        """The categories that a text names, in any letter case."""
        words = f" {' '.join(text.casefold().replace(',', ' ').split())} "
        return {name for name in self._members if f" {name.casefold()} " in words}

    def label(self, index: int) -> str:
        return self.titles[index] or f"item {self.ids[index]}"

    def search(self, query: str, count: int) -> list[int]:
        """Exact titles, then the item with that id, then looser matches; popular ones first."""
        exact, *looser = matches(query, self._search_texts)
        found: dict[int, None] = {}
        for group in (exact, [self.index[query]] if query in self.index else [], *looser):
            if len(found) < count:
                found |= dict.fromkeys(heapq.nlargest(count, group, key=self._items.counts.item))
        return list(found)[:count]

    @cached_property
    def _search_texts(self) -> list[str]:
        return [self._search_text(index) for index in range(len(self.ids))]

    def _search_text(self, index: int) -> str:
        return plain(self.titles[index] or self.ids[index])
