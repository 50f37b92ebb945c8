"""The scoring loops that numpy could run only by copying their inputs.

The signatures make them compile, or load from numba's cache, at import and never in a request.
"""

import numba
import numpy as np
from numba import boolean, float32, int32, int64
from numpy.typing import NDArray

from model.scoring.arrays import Floats, Indices


def _array(kind: numba.types.Type, dimensions: int = 1) -> numba.types.Array:
    return numba.types.Array(kind, dimensions, "C", readonly=True)


_FLOATS, _MATRIX, _INDICES = _array(float32), _array(float32, 2), _array(int32)
_LINKS = (_array(int64), _INDICES, _FLOATS)


@numba.njit(
    (_MATRIX, _FLOATS, _array(float32, 3), _MATRIX, _INDICES, boolean, float32),
    cache=True,
    nogil=True,
    fastmath=True,
    error_model="numpy",
)
def latent_parts(
    user_vectors: Floats,
    user_weights: Floats,
    item_vectors: Floats,
    item_weights: Floats,
    items: Indices,
    bounded: bool,
    power: float,
) -> tuple[Floats, Floats]:
    """`g ** power` for each item, split in proportion to the aspects' rates, and whole."""
    aspects, width = user_vectors.shape
    parts, totals = np.empty((len(items), aspects), np.float32), np.empty(len(items), np.float32)
    one = np.float32(1)
    for place, item in enumerate(items):
        for aspect in range(aspects):
            dot = np.float32(0)
            for index in range(width):
                dot += user_vectors[aspect, index] * item_vectors[item, aspect, index]
            parts[place, aspect] = dot
    for place, item in enumerate(items):
        total = np.float32(1e-30)
        for aspect in range(aspects):
            rate = np.exp(min(parts[place, aspect], np.float32(60)))
            if bounded:
                rate /= one + rate
            parts[place, aspect] = rate * user_weights[aspect] * item_weights[item, aspect]
            total += parts[place, aspect]
        totals[place] = total**power
        for aspect in range(aspects):
            parts[place, aspect] *= totals[place] / total
    return parts, totals


@numba.njit((*_LINKS, _INDICES, _FLOATS), cache=True, nogil=True)
def link_totals(
    offsets: NDArray[np.int64], targets: Indices, weights: Floats, sources: Indices, scales: Floats
) -> Floats:
    """For every item, the sum of its links from the sources, each times the source's scale."""
    totals = np.zeros(len(offsets) - 1, np.float32)
    for row, source in enumerate(sources):
        scale = scales[row]
        for link in range(np.uint64(offsets[source]), np.uint64(offsets[source + 1])):
            totals[np.uint32(targets[link])] += scale * weights[link]
    return totals


@numba.njit((*_LINKS, _INDICES, _MATRIX, _INDICES), cache=True, nogil=True)
def link_parts(
    offsets: NDArray[np.int64],
    targets: Indices,
    weights: Floats,
    sources: Indices,
    scales: Floats,
    items: Indices,
) -> Floats:
    """`link_totals` at the distinct `items` alone, with one column of scales for each aspect."""
    slots = np.zeros(len(offsets) - 1, np.int32)
    for place, item in enumerate(items):
        slots[item] = place + 1
    parts = np.zeros((len(items), scales.shape[1]), np.float32)
    for row, source in enumerate(sources):
        for link in range(np.uint64(offsets[source]), np.uint64(offsets[source + 1])):
            slot = slots[np.uint32(targets[link])]
            if slot:
                for aspect in range(scales.shape[1]):
                    parts[slot - 1, aspect] += scales[row, aspect] * weights[link]
    return parts


@numba.njit((*_LINKS, _INDICES, int64), cache=True, nogil=True)
def links_into(
    offsets: NDArray[np.int64], targets: Indices, weights: Floats, sources: Indices, item: int
) -> Floats:
    """The weight of each source's link to one item."""
    found = np.zeros(len(sources), np.float32)
    for row, source in enumerate(sources):
        for link in range(np.uint64(offsets[source]), np.uint64(offsets[source + 1])):
            if targets[link] == item:
                found[row] = weights[link]
    return found
