"""Compiled loops that select: the largest of many values without sorting them, and members."""

import numpy as np
from numba import int64, uint8
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.compiled import FLOATS, INDICES, kernel


@kernel(FLOATS, int64, exact=True)
def mean_of_best(values: Floats, count: int) -> float:
    """The mean of the `count` largest values. A negative one counts as zero."""
    largest = np.zeros(min(count, len(values)) + 1, np.float32)
    for value in values:
        place = len(largest) - 1
        while place and largest[place - 1] < value:
            largest[place] = largest[place - 1]
            place -= 1
        largest[place] = value
    return float(largest[:-1].sum()) / max(len(largest) - 1, 1)


@kernel(uint8[::1])
def flagged(flags: NDArray[np.uint8]) -> Indices:
    """The places of the ones, where most are zeros. The length is a multiple of eight."""
    places, found = np.empty(len(flags) + 1, np.int32), 0
    for word, any_of_eight in enumerate(flags.view(np.uint64)):
        if any_of_eight:
            for place in range(8 * word, 8 * word + 8):
                places[found] = place
                found += flags[place]
    return places[:found].copy()


@kernel(FLOATS, int64)
def roughly_best(values: Floats, count: int) -> Indices:
    """In order, the places of the `count` largest positive values, and of a few more.

    The values are dealt into many piles. Whatever is among the largest is at least as large as
    the `count`-th largest of the piles' maxima, which a histogram of their bits finds.
    """
    bits, piles = values.view(np.int32), 4 * count + 7  # Odd, for items filtered in a rhythm.
    maxima = np.zeros(piles, np.int32)
    for first in range(0, len(bits), piles):
        part = bits[first : first + piles]
        for pile in range(len(part)):
            maxima[pile] = max(maxima[pile], part[pile])
    top = maxima.max() >> 18
    histogram = np.zeros(512, np.int32)
    for maximum in maxima:
        histogram[min(top - (maximum >> 18), 511)] += 1
    depth = np.searchsorted(histogram.cumsum(), count)
    threshold = np.int32(max((top - depth) << 18, 1) if depth < 511 else 1)
    flags = np.zeros(len(bits) // 8 * 8 + 8, np.uint8)
    for place in range(len(bits)):
        flags[place] = bits[place] >= threshold
    return flagged(flags)


@kernel(INDICES, INDICES)
def among(known: Indices, items: Indices) -> Mask:
    """`np.isin` for sorted `known`, without its overhead."""
    found = np.zeros(len(items), np.bool_)
    for row, place in enumerate(np.searchsorted(known, items)):
        found[row] = place < len(known) and known[place] == items[row]
    return found
