"""Which pairs to hold out, so that validation resembles what the model will be asked next."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dualvae_model.arrays import Mask, Places
from dualvae_model.events.history import Histories
from dualvae_model.events.signals import Signal
from dualvae_training.dataset import Interactions

VALIDATION_HISTORIES = 5000
HISTORY_SHARE = 0.2
LATEST_SHARE = 0.15


@dataclass(frozen=True)
class Split:
    fitted: Mask  # By pair: what the model learns from,
    held: Mask  # and what it has to find. The rest is history that came after its training.
    judged: Places  # The histories that validation ranks for.
    timed: bool
    description: str


def has_times(data: Interactions) -> bool:
    known = data.times[np.isfinite(data.times)]
    return bool(len(known) >= 0.5 * len(data.times) and np.ptp(known) > 0)


def hold_out(data: Interactions, random: np.random.Generator) -> Split:
    """The latest pairs by time; without times, the last rows of some histories.

    A log is written in order, so its last rows stand in for its latest. In a file sorted by item
    that order means nothing, and the rows are drawn at random. Every history keeps at least half.
    """
    pairs = np.flatnonzero(data.signals != Signal.REJECTION)
    owners = data.histories[pairs]
    lengths = np.bincount(owners, minlength=data.history_count)
    shuffled = random.random(len(pairs))
    future, quotas = _future(data), lengths // 2

    def latest(*keys: NDArray[np.generic]) -> Mask:
        order = np.lexsort((*keys, owners))
        from_end = np.empty(len(pairs), np.int64)
        from_end[order] = lengths.cumsum()[owners] - 1 - np.arange(len(pairs))
        return from_end < quotas[owners]

    if future is not None:
        chosen = latest(shuffled, np.fmax(data.times[pairs], -np.inf)) & future[pairs]
        description = "the latest interactions"
        judged = _some(np.unique(owners[chosen]), random)
    else:
        judged = _some(np.flatnonzero(quotas), random)
        quotas = np.zeros_like(quotas)
        quotas[judged] = np.maximum(np.round(HISTORY_SHARE * lengths[judged]), 1)
        if not data.ordered:
            chosen, description = latest(shuffled), "a random fifth of each history"
        else:
            chosen, description = latest(data.positions[pairs]), "the last fifth of each history"
    held = np.zeros(len(data.items), bool)
    held[pairs[chosen]] = True
    fitted = ~held if future is None else ~future
    return Split(fitted, held, judged, future is not None, description)


def _future(data: Interactions) -> Mask | None:
    """The pairs after one moment, if some moment has about the wanted share of them after it."""
    if not has_times(data):
        return None
    cut = np.nanquantile(data.times, 1 - LATEST_SHARE, method="lower")
    future = min((data.times > cut, data.times >= cut), key=lambda m: abs(m.mean() - LATEST_SHARE))
    usable = 0 < future.mean() <= 0.5 and data.signals[~future].any()
    return future if usable else None


def _some(histories: Places, random: np.random.Generator) -> Places:
    return np.sort(random.permutation(histories)[:VALIDATION_HISTORIES])


def histories_of(data: Interactions, kept: Mask, count: int) -> Histories:
    """The first `count` histories, with only the kept pairs."""
    kept = kept & (data.histories < count)
    offsets = np.searchsorted(data.histories[kept], np.arange(count + 1))
    return Histories.of_pairs(
        offsets, data.items[kept], data.signals[kept], data.counts[kept], data.times[kept]
    )


def interest_matrix(data: Interactions, kept: Mask) -> csr_array:
    """The binary (history, item) matrix of the kept pairs that show interest."""
    kept = kept & (data.signals != Signal.REJECTION)
    entries = (data.histories[kept], data.items[kept])
    shape = (data.history_count, len(data.item_ids))
    return csr_array((np.ones(len(entries[0]), np.float32), entries), shape=shape)
