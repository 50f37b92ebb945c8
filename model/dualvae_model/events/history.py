"""What one user, or one visitor, has done."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Ranked
from dualvae_model.events.signals import Signal

OLDEST_WEIGHT = 0.1
REPEAT_HALF_LIFE = 90 * 86_400


def merge_pairs(
    keys: NDArray[Any], signals: NDArray[np.int8], counts: Indices, times: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[np.int8], Indices, NDArray[np.float64]]:
    """One entry a key, sorted. A rejection outlasts any interest; else the strongest wins."""
    order = np.argsort(keys, kind="stable")
    keys, signals = keys[order], signals[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    rejected = np.minimum.reduceat(signals, starts) == Signal.REJECTION
    return (
        keys[starts],
        np.where(rejected, np.int8(Signal.REJECTION), np.maximum.reduceat(signals, starts)),
        np.add.reduceat(counts[order], starts, dtype=np.int32),
        np.fmax.reduceat(times[order], starts),
    )


class Head(NamedTuple):
    """What training worked out for a history: the top of its list, and both its `Z`."""

    ranked: Ranked
    sizes: tuple[float, float]


@dataclass(frozen=True)
class History:
    """One entry for each item seen, sorted by item index."""

    items: Indices
    signals: NDArray[np.int8]
    counts: Indices
    times: NDArray[np.float64]  # NaN where unknown.
    head: Head | None = None

    def plus(self, events: Sequence[tuple[int, int, float]]) -> "History":
        """With more (item index, signal, time) events."""
        if not events:
            return self
        items, signals, times = zip(*events, strict=True)
        return History(
            *merge_pairs(
                np.concatenate([self.items, np.array(items, np.int32)]),
                np.concatenate([self.signals, np.array(signals, np.int8)]),
                np.concatenate([self.counts, np.ones(len(items), np.int32)]),
                np.concatenate([self.times, times]),
            )
        )

    def plus_chosen(self, items: Sequence[int], time: float) -> "History":
        """With distinct items of interest. A visitor's history needs no merging."""
        if len(self.items):
            return self.plus([(item, Signal.INTEREST, time) for item in items])
        ones = np.ones(len(items), np.int32)
        signals = np.full(len(items), Signal.INTEREST.value, np.int8)
        return History(
            np.array(sorted(items), np.int32), signals, ones, np.full(len(items), float(time))
        )

    @property
    def interest_count(self) -> int:
        return int(np.count_nonzero(self.signals))

    def interests(self) -> "History":
        if self.interest_count == len(self.items):
            return self
        kept = self.signals != Signal.REJECTION
        return History(self.items[kept], self.signals[kept], self.counts[kept], self.times[kept])

    def rejections(self) -> Indices:
        rejected: Indices = self.items[self.signals == Signal.REJECTION]
        return rejected

    def recency(self, half_life: float) -> Floats:
        """Each item's weight. It halves with every `half_life` later items; 0 means never."""
        if not half_life:
            return np.ones(len(self.items), np.float32)
        times = np.fmax(self.times, -np.inf)
        later = len(times) - np.searchsorted(np.sort(times), times, side="right")
        weights = OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * np.exp2(later / -half_life)
        return weights.astype(np.float32)

    def repeat_scores(self) -> Floats:
        """How often each item was chosen, fading with the time from then to the latest one."""
        ages = np.nan_to_num(np.fmax.reduce(self.times, initial=-np.inf) - self.times)
        scores: Floats = (self.counts / (1 + ages / REPEAT_HALF_LIFE)).astype(np.float32)
        return scores


NO_HISTORY = History(
    np.empty(0, np.int32), np.empty(0, np.int8), np.empty(0, np.int32), np.empty(0, np.float64)
)


@dataclass(frozen=True)
class Histories:
    """Every user's history, end to end."""

    offsets: NDArray[np.int64]
    items: Indices
    signals: NDArray[np.int8]
    counts: Indices
    times: NDArray[np.float64]

    def __getitem__(self, user_index: int) -> History:
        return self.with_head(user_index, None)

    def with_head(self, user_index: int, head: Head | None) -> History:
        part = slice(self.offsets.item(user_index), self.offsets.item(user_index + 1))
        return History(
            self.items[part], self.signals[part], self.counts[part], self.times[part], head
        )
