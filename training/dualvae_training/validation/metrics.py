"""Accuracy of ranked lists against held-out items."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Indices, Mask

CUTOFFS = (20, 50)


def recall(hits: Mask, sizes: NDArray[np.int64], cutoff: int) -> NDArray[np.float64]:
    """Per user. `hits` is (users, ranks), and `sizes` counts each user's held-out items."""
    shares: NDArray[np.float64] = hits[:, :cutoff].sum(axis=1) / sizes
    return shares


def ndcg(hits: Mask, sizes: NDArray[np.int64], cutoff: int) -> NDArray[np.float64]:
    gains = 1 / np.log2(np.arange(2, cutoff + 2))
    found = hits[:, :cutoff]
    ideal = gains.cumsum()[np.minimum(sizes, cutoff) - 1]
    shares: NDArray[np.float64] = found @ gains[: found.shape[1]] / ideal
    return shares


def mrr(hits: Mask, sizes: NDArray[np.int64], cutoff: int) -> NDArray[np.float64]:
    """One over the rank of the first hit."""
    found = hits[:, :cutoff]
    return np.where(found.any(axis=1), 1 / (found.argmax(axis=1) + 1), 0)


def figures(
    lists: Iterable[Indices],
    truths: Sequence[Indices],
    item_count: int,
    more_cutoffs: Sequence[int] = (),
) -> dict[str, float]:
    """Means over users. A negative index in `truths` is an item that the model cannot offer."""
    cutoffs = sorted({*CUTOFFS, *more_cutoffs})
    hits = np.zeros((len(truths), max(cutoffs)), bool)
    shown = np.zeros(item_count, bool)
    for row, (items, truth) in enumerate(zip(lists, truths, strict=True)):
        hits[row, : len(items)] = (items[:, None] == truth).any(axis=1)
        shown[items[: CUTOFFS[0]]] = True
    sizes = np.array([len(truth) for truth in truths])
    return {
        f"{metric.__name__}@{cutoff}": float(metric(hits, sizes, cutoff).mean())
        for cutoff in cutoffs
        for metric in (recall, ndcg, *[mrr] * (cutoff in more_cutoffs))
    } | {f"coverage@{CUTOFFS[0]}": float(shown.mean())}
