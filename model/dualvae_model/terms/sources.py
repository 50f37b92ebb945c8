"""The items of a history that every term sums over, and how much each one counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import float32, int8
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices
from dualvae_model.compiled import FLOATS, INDICES, kernel, readonly
from dualvae_model.events.history import History
from dualvae_model.events.sequence import ItemSequence
from dualvae_model.events.signals import Signal

VIEWS = (Signal.VIEW, Signal.CLICK)
OLDEST_WEIGHT = 0.1


@dataclass(frozen=True)
class Sources:
    """One entry for each item of interest, sorted by item index."""

    items: Indices
    signals: NDArray[np.int8]
    # The distance of the item's last occasion from the end, times the size of that occasion, so
    # that a large order counts no more than a small one. The freshest item has 1.
    ages: Floats
    history: History
    row_sources: Indices  # For each row of the history's sequence: its entry here,
    row_distances: Indices  # and its occasion's distance from the end, from 1.

    @staticmethod
    def of(history: History) -> "Sources":
        items, signals, sequence = history.items, history.signals, history.sequence
        if not signals.all():
            items, signals = items[signals > 0], signals[signals > 0]
        ages, *of_rows = _place(items, sequence.items, sequence.occasions)
        return Sources(items, signals, ages, history, *of_rows)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def sequence(self) -> ItemSequence:
        return self.history.sequence


@kernel(INDICES, INDICES, INDICES)
def _place(items: Indices, rows: Indices, occasions: Indices) -> tuple[Floats, Indices, Indices]:
    ages = np.ones(len(items), np.float32)
    sources, distances = np.searchsorted(items, rows).astype(np.int32), np.empty_like(rows)
    if len(rows):
        sizes = np.bincount(occasions)
        for row, occasion in enumerate(occasions):
            distances[row] = len(sizes) - occasion
            ages[sources[row]] = distances[row] * sizes[occasion]
        ages /= ages.min()
    return ages, sources, distances


@dataclass(frozen=True)
class Weighting:
    """How much a history item counts for one term: less with its age, and by its event type."""

    decay: float = 0  # The weight is `age ** -decay`.
    view_weight: float = 1  # Of a view or a click, beside 1 for any stronger event.
    untyped_weight: float = 1  # Of an event with no type, such as an item of a posted history.
    half_life: float = 0  # If set, the weight also halves with every so many later items.

    def of_sources(self, sources: Sources) -> Floats:
        weights = self.weigh(sources.ages, sources.signals)
        if self.half_life:
            times = np.fmax(sources.history.times[sources.history.signals > 0], -np.inf)
            later = len(times) - np.searchsorted(np.sort(times), times, side="right")
            weights *= OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * np.exp2(later / -self.half_life)
        return weights

    def weigh(self, ages: Floats, signals: NDArray[np.int8]) -> Floats:
        return _weigh(ages, signals, self.decay, self.by_signal)

    @cached_property
    def by_signal(self) -> Floats:
        weights = np.ones(max(Signal) + 1, np.float32)
        weights[list(VIEWS)], weights[Signal.INTEREST] = self.view_weight, self.untyped_weight
        return weights


@kernel(FLOATS, readonly(int8), float32, FLOATS)
def _weigh(ages: Floats, signals: NDArray[np.int8], decay: float, by_signal: Floats) -> Floats:
    weights = np.empty_like(ages)
    for place, age in enumerate(ages):
        weights[place] = by_signal[signals[place]] * (age**-decay if decay else 1)
    return weights
