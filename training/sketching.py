"""Lay the item latents out for the quick scan in `model.scoring.sketch`."""

import math

import numpy as np

from model.scoring.arrays import Floats, Places
from model.scoring.bundle import Formula, Sketch, Weights
from model.scoring.profiles import PROBED_BLOCKS
from model.scoring.sketch import BLOCK, ITEM_SCALE


def sketch_of(weights: Weights, formula: Formula) -> Sketch:
    """The published rate saturates, which the scan cannot follow, so its sketch has no blocks."""
    probabilities, gated = weights.item_probabilities, weights.gated(formula)
    means = (probabilities[:, None] @ weights.item_latents)[:, 0]
    tops = probabilities.argmax(axis=1)
    groups = [np.flatnonzero(tops == aspect) for aspect in range(probabilities.shape[1])]
    if len(means) > PROBED_BLOCKS * BLOCK:
        groups = [_like_with_like(group, means) for group in groups]
    padded = [np.append(group, np.full(-len(group) % BLOCK, -1)) for group in groups]
    items = np.concatenate(padded).astype(np.int32).reshape(-1, BLOCK)
    items = items[:0] if formula.published else items
    real = (items >= 0)[..., None]
    codes = (means * ITEM_SCALE).round().clip(-127, 127).astype(np.int8)
    return Sketch(
        items=items,
        groups=tops[items[:, 0]].astype(np.int32),
        codes=np.ascontiguousarray(np.pad(codes, [(0, 0), (0, -codes.shape[1] % 8)])[items].mT),
        weights=np.ascontiguousarray((gated[items] * real).mT),
        centres=means[items].mean(axis=1, where=real),
        affinities=np.stack([gated[group].sum(axis=0) for group in groups]),
    )


def _like_with_like(items: Places, vectors: Floats) -> Places:
    """Cut the items in two by 2-means, at a whole number of blocks, and each side likewise."""
    if len(items) <= BLOCK:
        return items
    points = vectors[items] - vectors[items].mean(axis=0)
    direction = points[0]
    for _ in range(6):
        direction = np.sign(points @ direction) @ points
    along = points @ direction
    blocks = math.ceil(len(items) / BLOCK)
    cut = BLOCK * int(np.clip(round((along < 0).sum() / BLOCK), math.ceil(blocks / 8), blocks - 1))
    return np.concatenate(
        [_like_with_like(side, vectors) for side in np.split(items[along.argsort()], [cut])]
    )
