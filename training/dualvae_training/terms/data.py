"""What the terms are fitted on. Several of them need the same things, so each is made once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dualvae_model.arrays import Floats, Indices, Mask, Places
from dualvae_model.events.history import owners_of
from dualvae_model.events.sequence import Sequences
from dualvae_model.events.signals import Signal
from dualvae_model.terms.sources import VIEWS, Weighting
from dualvae_training.sequences import kept_rows

# A pair's weight in `lately` halves with each further such share of all pairs that came after it.
LATELY_SHARE = 0.1
TREND_PRIOR = 1.0


@dataclass(frozen=True)
class TrainingData:
    """The rows before validation, or all of them."""

    sequences: Sequences
    clock: NDArray[np.float64] | None  # By row; see `clock_of`.
    trained_count: int  # The items that have rows. The new ones come after them.
    text_neighbours: csr_array  # (items, items): the cosines of the most alike texts.
    categories: csr_array  # (items, categories), binary.
    order_matters: bool

    @property
    def item_count(self) -> int:
        return int(self.text_neighbours.shape[0])

    def with_rows(self, kept: Mask) -> "TrainingData":
        clock = None if self.clock is None else self.clock[kept]
        return replace(self, sequences=kept_rows(self.sequences, kept), clock=clock)

    @cached_property
    def owners(self) -> Indices:
        """Each row's history."""
        return owners_of(self.sequences.offsets)

    @cached_property
    def last_rows(self) -> Places:
        """The last row of each pair of a history and an item, sorted by both."""
        keys = self.owners.astype(np.int64) * self.item_count + self.sequences.items
        order = keys.argsort(kind="stable")
        return order.compress(np.diff(keys[order], append=-1))

    @cached_property
    def user_items(self) -> csr_array:
        """The binary (history, trained item) matrix."""
        rows, shape = self.last_rows, (len(self.sequences), self.trained_count)
        offsets = np.searchsorted(self.owners[rows], np.arange(shape[0] + 1)).astype(np.int32)
        return csr_array(
            (np.ones(len(rows), np.float32), self.sequences.items[rows], offsets), shape
        )

    @cached_property
    def counts(self) -> Floats:
        """In how many histories each item is."""
        return self.per_item(self.last_rows)

    @cached_property
    def lately(self) -> Floats:
        """The counts, with older pairs weighing less.

        Age is counted in pairs and not in days, which suits any pace of traffic, and leaves a
        wrong date little effect.
        """
        if self.clock is None:
            return self.counts
        moments, sizes = np.unique(self.clock[self.last_rows], False, True, True)[1:]
        later = 1 - sizes.cumsum() / max(len(moments), 1)
        return self.per_item(self.last_rows, np.exp2(-later / LATELY_SHARE)[moments])

    @cached_property
    def trend(self) -> Floats:
        """Recent interest in each item, over what its count would lead one to expect."""
        expected = self.counts * self.lately.sum() / self.counts.sum()
        trend: Floats = (self.lately + TREND_PRIOR) / (expected + TREND_PRIOR)
        return trend

    @cached_property
    def view_share(self) -> float:
        """The share of views and clicks in the rows that have a type."""
        counts = np.bincount(self.sequences.signals, minlength=max(Signal) + 1)
        return float(counts[list(VIEWS)].sum() / max(counts[Signal.INTEREST + 1 :].sum(), 1))

    def weighting(self, decay: float, view_weight: float, half_life: float = 0) -> Weighting:
        """An event with no type counts as much as the average typed one."""
        untyped = 1 - self.view_share * (1 - view_weight)
        return Weighting(float(decay), float(view_weight), untyped, float(half_life))

    def per_item(self, rows: Places | Mask, weights: NDArray[np.float64] | None = None) -> Floats:
        return np.bincount(self.sequences.items[rows], weights, self.item_count).astype(np.float32)
