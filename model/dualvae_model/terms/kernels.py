"""The scoring loops that numpy could run only by copying their inputs, or in many small calls."""

import numpy as np
from numba import boolean, float32, int8, int16, int64, uint8
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices
from dualvae_model.compiled import FLOATS, INDICES, MATRIX, kernel, prefetch, readonly

CACHE_LINE, ITEMS_AHEAD = 64, 4
_LINKS = (readonly(int64), INDICES, FLOATS)


@kernel(MATRIX, FLOATS, readonly(int16, 3), MATRIX, INDICES, boolean, float32, int64)
def latent_scores(
    user_vectors: Floats,
    user_weights: Floats,
    item_vectors: NDArray[np.int16],
    item_weights: Floats,
    items: Indices,
    bounded: bool,
    power: float,
    focus: int,
) -> tuple[Floats, Floats]:
    """`g ** power` for each item, and the aspects' shares, which follow `rate ** focus`."""
    aspects, width = user_vectors.shape
    shares, totals = np.empty((len(items), aspects), np.float32), np.empty(len(items), np.float32)
    one, tiny = np.float32(1), np.float32(1e-30)
    start, size = np.int64(item_vectors.ctypes.data), item_vectors.strides[0]
    for place, item in enumerate(items):
        # The items lie scattered, and waiting for each would take longer than scoring it.
        ahead = start + size * items[min(place + ITEMS_AHEAD, len(items) - 1)]
        for address in range(ahead, ahead + size, CACHE_LINE):
            prefetch(address)
        for aspect in range(aspects):
            dot = np.float32(0)
            for index in range(width):
                dot += user_vectors[aspect, index] * np.float32(item_vectors[item, aspect, index])
            shares[place, aspect] = dot
    for place, item in enumerate(items):
        total, largest, focused = np.float32(0), tiny, np.float32(0)
        for aspect in range(aspects):
            rate = np.exp(min(shares[place, aspect], np.float32(60)))
            if bounded:
                rate /= one + rate
            rate = max(rate * user_weights[aspect] * item_weights[item, aspect], tiny)
            shares[place, aspect], total, largest = rate, total + rate, max(largest, rate)
        totals[place] = total**power
        for aspect in range(aspects):
            ratio, share = shares[place, aspect] / largest, one
            for _ in range(focus):
                share = max(share * ratio, np.float32(1e-18))
            shares[place, aspect], focused = share, focused + share
        for aspect in range(aspects):
            shares[place, aspect] /= focused
    return totals, shares


@kernel(FLOATS, MATRIX, FLOATS, exact=True)
def boosted(totals: Floats, shares: Floats, boost: Floats) -> tuple[Floats, Floats]:
    """The scores and their parts, with each aspect's share multiplied by its factor."""
    scores, parts = np.zeros_like(totals), np.empty_like(shares)
    for place, total in enumerate(totals):
        for aspect, factor in enumerate(boost):
            parts[place, aspect] = total * shares[place, aspect] * factor
            scores[place] += parts[place, aspect]
    return scores, parts


@kernel(FLOATS, readonly(int8), int64, float32)
def discounted(scores: Floats, leaders: NDArray[np.int8], aspects: int, diversity: float) -> Floats:
    """Descending scores, each lowered for the better ones that its aspect leads."""
    led, lowered = np.zeros(aspects, np.float32), np.empty_like(scores)
    for place, score in enumerate(scores):
        led[leaders[place]] += 1
        lowered[place] = min(score, score * led[leaders[place]] ** np.float32(-2 * diversity))
    return lowered


@kernel(*_LINKS, INDICES, FLOATS, exact=True)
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


@kernel(*_LINKS, INDICES, int64)
def links_into(
    offsets: NDArray[np.int64], targets: Indices, weights: Floats, sources: Indices, item: int
) -> Floats:
    """The weight of each source's link to one item. A source's targets are in order."""
    found = np.zeros(len(sources), np.float32)
    for row, source in enumerate(sources):
        first, end = offsets[source], offsets[source + 1]
        link = first + np.searchsorted(targets[first:end], item)
        if link < end and targets[link] == item:
            found[row] = weights[link]
    return found


@kernel(MATRIX, float32, FLOATS, float32)
def shared_out(pulls: Floats, latent: float, links: Floats, links_scale: float) -> Floats:
    """Each source's share of `latent` by its positive pull in each aspect, plus its link."""
    parts = np.maximum(pulls, np.float32(0))
    totals = np.maximum(parts.sum(axis=0), np.float32(1e-30))
    for row, aspect in np.ndindex(parts.shape):
        parts[row, aspect] = parts[row, aspect] / totals[aspect] * latent + links_scale * links[row]
    return parts


@kernel(FLOATS, int64, exact=True)
def mean_of_best(values: Floats, count: int) -> float:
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
def shortlist(values: Floats, count: int) -> Indices:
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
