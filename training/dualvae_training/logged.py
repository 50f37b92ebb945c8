"""What a training takes from the event log."""

import math
from array import array
from collections.abc import Iterable, MutableSequence, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dualvae_model.errors import UserError
from dualvae_model.events.decimal_ids import mostly_decimal, respelled, spellings
from dualvae_model.events.entries import Erasure, Event, ItemChange, Logged
from dualvae_model.events.log import EventLog
from dualvae_model.events.signals import Signal
from dualvae_model.reviews.bundle import ReviewBundle
from dualvae_model.store.bundle import Bundle, Items
from dualvae_model.store.versions import ModelDirectory
from dualvae_training.erasures import Erasures


@dataclass
class EarlierTraining:
    """The items as a stored bundle read them from the files. It is loaded only if asked."""

    directory: ModelDirectory
    version: str
    held_back: bool
    same_log: bool  # Whether its positions mean what they do in today's log.

    def cell(self, item_id: str, name: str) -> Any:
        """None if the files did not say."""
        row = self._rows.get(self._spelled(item_id))
        return None if row is None else getattr(self._items, name)[row]

    def superseded_up_to(self, item_id: str, name: str) -> int:
        """The position of the last logged change that lost to this cell, or zero."""
        if self._items and self.same_log:
            return self._items.superseded.get(self._spelled(item_id), {}).get(name, 0)
        return 0

    def _spelled(self, item_id: str) -> str:
        """A bundle of format 1 may know the item `7` as `7.0`."""
        return (
            f"{item_id}.0"
            if item_id not in self._rows and f"{item_id}.0" in self._rows
            else item_id
        )

    @cached_property
    def _items(self) -> Items | None:
        try:
            return self.directory.load(self.version).items
        except UserError:
            return None

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self._items.ids if self._items else ())}


@dataclass
class LogContents:
    """`LogContents("")` is what a training without a log has."""

    log_id: str
    position: int = 0
    stamp: int = 0
    events: list[Event] = field(default_factory=list)
    erased: Erasures = field(default_factory=Erasures)
    item_changes: list[tuple[int, ItemChange]] = field(default_factory=list)
    # The positions of the other item changes: a later one sets the same fields of the same item.
    overwritten: MutableSequence[int] = field(default_factory=lambda: array("q"))
    earlier: Sequence[EarlierTraining] = ()  # Newest first.
    decimal_ids: set[str] = field(default_factory=set)  # As in `Header`.

    @staticmethod
    def of(log_id: str, entries: Iterable[Logged]) -> "LogContents":
        contents, erased_before = LogContents(log_id), {}
        changes: dict[tuple[str, ...], tuple[int, ItemChange]] = {}
        for contents.position, entry in entries:
            if isinstance(entry, Event) and entry.signal != Signal.NEUTRAL:
                contents.events.append(entry)
            elif isinstance(entry, Erasure):
                contents.erased.times[entry.user_id] = entry.time
                erased_before[entry.user_id] = len(contents.events)
            elif isinstance(entry, ItemChange):
                key = (entry.item_id, *sorted(entry.fields))
                if older := changes.pop(key, None):
                    contents.overwritten.append(older[0])
                changes[key] = (contents.position, entry)
        contents.item_changes = list(changes.values())
        # An erasure that lands while the log is being read comes after events that it deleted.
        numbered = enumerate(contents.events)
        contents.events = [e for n, e in numbered if n >= erased_before.get(e.user_id, 0)]
        return contents

    def follow(self, previous: Bundle | ReviewBundle | None) -> None:
        """Note the roles in which the last model's files, or any before them, had `7.0` for `7`."""
        if previous:
            ids = {"user": previous.users.ids, "item": previous.items.ids}
            self.decimal_ids = {role for role in ids if mostly_decimal(ids[role])}
            self.decimal_ids.update(previous.manifest.decimal_ids)
            self.erased.decimal = "user" in self.decimal_ids

    def respell(self, roles: set[str], user_ids: Sequence[str], item_ids: Sequence[str]) -> None:
        """Spell the entries' ids as the files' are, which lost a `.0` in these roles."""
        ids, roles = {"user": user_ids, "item": item_ids}, roles | self.decimal_ids
        self.decimal_ids = {role for role in ids if role in roles and not mostly_decimal(ids[role])}
        if not self.decimal_ids:
            return
        if "user" in self.decimal_ids:
            # An erasure deleted only the events under its own spelling.
            erased = self.erased.times
            self.events = [
                event
                for event in self.events
                if all(
                    event.time > erased.get(name, -math.inf) for name in spellings(event.user_id)
                )
            ]
        self.events = [respelled(event, self.decimal_ids) for event in self.events]
        self.item_changes = [
            (at, respelled(one, self.decimal_ids)) for at, one in self.item_changes
        ]


def read_log(log: EventLog, directory: ModelDirectory) -> LogContents:
    """Read the whole log for a training, and delete the item changes that no longer matter."""
    contents = LogContents.of(log.id, log.entries())
    contents.erased.folder = directory.path
    contents.stamp = log.stamp_at(contents.position) or 0
    log.delete_item_changes(contents.overwritten)
    contents.earlier = [
        EarlierTraining(directory, m.version, bool(m.held_back), log.has_training_of(m))
        for m in reversed(directory.manifests())
    ]
    return contents


def read_erasures(log: EventLog, directory: ModelDirectory) -> LogContents:
    """Read the log for the review model, which takes no events from it."""
    position = log.last_position()
    erased = LogContents.of(log.id, log.non_events(position)).erased
    erased.folder = directory.reviews.path
    return LogContents(log.id, position, log.stamp_at(position) or 0, erased=erased)
