"""What one user, or one visitor, has done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Indices, Mask
from dualvae_model.events.merging import merge_one, sort_rows
from dualvae_model.events.rows import EventRows, constant
from dualvae_model.events.sequence import ItemSequence
from dualvae_model.events.signals import Signal


@dataclass(frozen=True)
class History:
    """One entry for each item seen, sorted by item index, and the interests in their order."""

    items: Indices
    signals: NDArray[np.int8]
    counts: Indices
    times: NDArray[np.float64]  # NaN where unknown.
    sequence: ItemSequence
    rows: EventRows  # What all of the above is made from, oldest first.
    ordered: bool  # Whether the order of undated rows means anything.

    @staticmethod
    def of(rows: EventRows, ordered: bool = True) -> "History":
        """From rows that are oldest first."""
        seen, sequence = merge_one(ordered, *rows.columns())
        return History(*seen, ItemSequence(*sequence), rows, ordered)

    def plus(self, events: Sequence[tuple[Any, ...]]) -> "History":
        """With more rows, each at its time. A tuple is (item index, signal, time), or a `Row`."""
        if not events:
            return self
        rows = self.rows.followed_by(EventRows.of(events))
        _, order = sort_rows(np.zeros(len(rows.items), np.int32), 1, rows.times)
        return History.of(rows.take(order), self.ordered)

    def plus_chosen(self, items: Sequence[int], time: float = 0) -> "History":
        """With a posted history, oldest first: one occasion each, after all of the own rows."""
        count = len(items)
        if not count:
            return self
        if len(self.rows.items) and self.rows.times[-1] > time:
            time = self.rows.times[-1]
        signals, times = np.empty(count, np.int8), np.empty(count)
        signals.fill(Signal.INTEREST.value)
        times.fill(time)
        chosen = EventRows(
            np.array(items, np.int32),
            signals,
            times,
            units=np.zeros(count, np.float32),
            rated=np.zeros(count, np.bool_),
            repeats=np.ones(count, np.int32),
            orders=np.zeros(count, np.uint32),
            # They share a time, so only a session each keeps an item's repeats apart.
            sessions=np.arange(1, count + 1, dtype=np.uint32),
        )
        rows = self.rows.followed_by(chosen) if len(self.rows.items) else chosen
        return History.of(rows, self.ordered)

    @property
    def interest_count(self) -> int:
        return int(np.count_nonzero(self.signals))

    def rejections(self) -> Indices:
        rejected: Indices = self.items[self.signals == Signal.REJECTION]
        return rejected


NO_HISTORY = History.of(EventRows.of([]))


@dataclass(frozen=True)
class Histories(EventRows):
    """The rows of many histories end to end, each oldest first."""

    logged: Mask  # Whether the row is an event of the log, and so can't be the copy of another.
    offsets: NDArray[np.int64]
    ordered: bool  # False where undated rows were sorted by item, so their order means nothing.

    @staticmethod
    def of_rows(
        rows: EventRows, offsets: NDArray[np.int64], ordered: bool, logged: Mask | bool = False
    ) -> "Histories":
        if isinstance(logged, bool):
            logged = constant(logged, np.bool_, len(rows.items))
        added: dict[str, Any] = {"logged": logged, "offsets": offsets, "ordered": ordered}
        return Histories(**vars(rows) | added)

    @staticmethod
    def of_pairs(
        offsets: NDArray[np.int64],
        items: Indices,
        signals: NDArray[np.int8],
        counts: Indices,
        times: NDArray[np.float64],
    ) -> "Histories":
        """From one entry for each history and item.

        Lacking the rows, it takes each purchase to be of one unit and a rejection for a dislike.
        """
        units = (counts * (signals == Signal.PURCHASE)).astype(np.float32)
        none = constant(0, np.uint32, len(items))
        rows = EventRows(items, signals, times, units, signals == Signal.RATING, counts, none, none)
        _, order = sort_rows(owners_of(offsets), len(offsets) - 1, times)
        return Histories.of_rows(rows.compacted().take(order), offsets, ordered=False, logged=True)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> History:
        rows = self.part(self.offsets.item(index), self.offsets.item(index + 1))
        return History.of(rows, self.ordered)

    def first(self, count: int) -> "Histories":
        return self.between(0, count)

    def between(self, first: int, end: int) -> "Histories":
        offsets = self.offsets[first : end + 1]
        start, stop = offsets.item(0), offsets.item(-1)
        rows, logged = self.part(start, stop), self.logged[start:stop]
        return Histories.of_rows(rows, offsets - start, self.ordered, logged)


NO_ROWS = Histories.of_rows(NO_HISTORY.rows, np.zeros(2, np.int64), ordered=True)  # One history.


def owners_of(offsets: NDArray[np.int64]) -> Indices:
    """The history that each entry belongs to."""
    return np.arange(len(offsets) - 1, dtype=np.int32).repeat(offsets[1:] - offsets[:-1])
