"""How popular each item is, overall and lately."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Mask
from dualvae_model.events.signals import Signal
from dualvae_training.dataset import Interactions
from dualvae_training.validation.split import has_times

LATELY_SHARE = 0.1
TREND_PRIOR = 1.0


@dataclass(frozen=True)
class Popularity:
    counts: Floats  # At least 1, so that any power of it is safe.
    lately: Floats  # The most popular item has 1.
    trend: Floats  # Recent interest over what the item's count would lead one to expect.


def popularity_of(data: Interactions, kept: Mask) -> Popularity:
    """A pair's weight halves with each further tenth of all pairs that came after it.

    Counting in pairs rather than days suits any pace of traffic, and a wrong date does little harm.
    """
    kept = kept & (data.signals != Signal.REJECTION)
    counts = np.bincount(data.items[kept], minlength=len(data.item_ids)).astype(np.float64)
    recent: NDArray[Any] = counts
    if has_times(data):
        times = np.fmax(data.times, -np.inf)
        _, moments, sizes = np.unique(times[kept], return_inverse=True, return_counts=True)
        later = 1 - sizes.cumsum() / max(len(moments), 1)
        recent = np.bincount(data.items[kept], np.exp2(-later / LATELY_SHARE)[moments], len(counts))
    expected = counts * recent.sum() / counts.sum()
    return Popularity(
        np.maximum(counts, 1).astype(np.float32),
        (recent / max(recent.max(), 1e-30)).astype(np.float32),
        ((recent + TREND_PRIOR) / (expected + TREND_PRIOR)).astype(np.float32),
    )
