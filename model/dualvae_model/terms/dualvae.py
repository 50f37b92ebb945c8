"""DualVAE's term of the score, which also gives the aspects.

It is the one term that costs too much to work out for every item. `retrieval/sketch.py` estimates
it, to find its candidates.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numba import boolean, float32, int16
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices
from dualvae_model.compiled import FLOATS, INDICES, MATRIX, kernel, prefetch, readonly
from dualvae_model.terms.sources import Sources, Weighting
from dualvae_model.terms.term import shared_by_pull

TINY = 1e-9
CACHE_LINE, ITEMS_AHEAD = 64, 4


class Encoding(NamedTuple):
    """A history as DualVAE's user encoder sees it."""

    latents: Floats  # (aspects, width)
    probabilities: Floats  # (aspects,)
    vectors: Floats  # (aspects, decoder width): what multiplies an item's latents,
    gates: Floats  # and (aspects,): what multiplies each aspect's rate.
    strengths: Floats  # (sources,)
    pooled: Floats  # (aspects, table width)


@dataclass(frozen=True)
class DualVae:
    """`(sum_a rate_a) ** power`, where `rate_a = scale_i sqrt(p_a c_a) exp(z_u . z_i / tau)`."""

    saturates: ClassVar[bool] = False  # Whether a sigmoid takes the place of the exponential.

    # (items, aspects, width), in units of `latent_step`. Fetching them is most of a score's cost.
    item_latents: NDArray[np.int16]
    latent_step: float
    item_probabilities: Floats  # (items, aspects)
    item_scales: Floats
    encoder_table: Floats  # (items, table width)
    prototypes: Floats  # (aspects, width)
    tau: float
    mix: float
    aspect_temperature: float
    user_aspects: bool
    power: float
    weighting: Weighting
    # Whether a history's probabilities are the mean of its items', and not from the prototypes.
    mean_of_items: bool = field(default=False, kw_only=True)

    def gate(self, probabilities: Floats) -> Floats:
        """The factor that aspect probabilities put on a rate."""
        gates: Floats = np.sqrt(probabilities + TINY)
        return gates

    def layers(self, pooled: Floats) -> tuple[Floats, Floats]:
        """The latents, and the vectors that the decoder takes."""
        latents = unit(pooled)
        return latents, latents

    def slopes(self, encoding: Encoding, item_latents: Floats) -> Floats:
        """The direction in which `pooled` has to move to raise each aspect's rate."""
        return item_latents

    @cached_property
    def item_gates(self) -> Floats:
        """What each item multiplies its aspects' rates by."""
        return self.gate(self.item_probabilities) * self.item_scales[:, None]

    def encode(self, sources: Sources) -> Encoding:
        strengths = self.weighting.of_sources(sources)
        pooled = _pooled(self.encoder_table, self._masks, sources.items, strengths)
        latents, vectors = self.layers(pooled)
        if self.mean_of_items:
            probabilities = _mean(self.item_probabilities, sources.items)
        else:
            probabilities = _probabilities(unit(latents), self._prototypes)
        gates = self.gate(probabilities)
        return Encoding(latents, probabilities, vectors / self.tau, gates, strengths, pooled)

    def score(self, encoding: Encoding, items: Indices) -> tuple[Floats, Floats]:
        """The items' values, and the (items, aspects) shares of their rates."""
        user = (encoding.vectors * self.latent_step, encoding.gates)
        return _rates(*user, self.item_latents, self.item_gates, items, self.saturates, self.power)

    def by_source(self, encoding: Encoding, sources: Sources, item: int, parts: Floats) -> Floats:
        """Divide one item's parts by aspect among the sources, as (aspects, sources + 1).

        A source's share follows how far it moves that aspect's latent towards the item's.
        """
        slopes = self.slopes(encoding, self.item_latents[item].astype(np.float32))
        pulls = _pulls(self.encoder_table, self._masks, sources.items, encoding.strengths, slopes)
        return shared_by_pull(parts, pulls)

    @cached_property
    def _masks(self) -> Floats:
        """How much of each item goes into each aspect's latent."""
        return (1 - self.mix) * self.item_probabilities + self.mix / len(self.prototypes)

    @cached_property
    def _prototypes(self) -> Floats:
        return unit(self.prototypes) * self.user_aspects / self.aspect_temperature


@kernel(MATRIX)
def unit(vectors: Floats) -> Floats:
    scaled = np.empty_like(vectors)
    for row, vector in enumerate(vectors):
        scaled[row] = vector / np.float32(np.sqrt((vector * vector).sum() + TINY))
    return scaled


@kernel(MATRIX, MATRIX, INDICES, FLOATS)
def _pooled(table: Floats, masks: Floats, items: Indices, strengths: Floats) -> Floats:
    pooled = np.zeros((masks.shape[1], table.shape[1]), np.float32)
    for row, item in enumerate(items):
        for aspect in range(len(pooled)):
            weight = masks[item, aspect] * strengths[row]
            for index in range(table.shape[1]):
                pooled[aspect, index] += weight * table[item, index]
    return pooled


@kernel(MATRIX, MATRIX, INDICES, FLOATS, MATRIX)
def _pulls(
    table: Floats, masks: Floats, items: Indices, strengths: Floats, slopes: Floats
) -> Floats:
    """Each item's term of `_pooled`, dotted with `slopes`, as (aspects, items)."""
    pulls = np.empty((len(slopes), len(items)), np.float32)
    for row, item in enumerate(items):
        for aspect in range(len(slopes)):
            dot = np.float32(0)
            for index in range(table.shape[1]):
                dot += slopes[aspect, index] * table[item, index]
            pulls[aspect, row] = dot * masks[item, aspect] * strengths[row]
    return pulls


@kernel(MATRIX, INDICES)
def _mean(probabilities: Floats, items: Indices) -> Floats:
    sums = np.full(probabilities.shape[1], TINY, np.float32)
    for item in items:
        sums += probabilities[item]
    sums /= sums.sum()
    return sums


@kernel(MATRIX, MATRIX)
def _probabilities(directions: Floats, prototypes: Floats) -> Floats:
    logits = (directions * prototypes).sum(axis=1)
    odds: Floats = np.exp(logits - logits.max())
    odds /= odds.sum()
    return odds


@kernel(MATRIX, FLOATS, readonly(int16, 3), MATRIX, INDICES, boolean, float32)
def _rates(
    user_vectors: Floats,
    user_gates: Floats,
    item_vectors: NDArray[np.int16],
    item_gates: Floats,
    items: Indices,
    saturates: bool,
    power: float,
) -> tuple[Floats, Floats]:
    aspects, width = user_vectors.shape
    shares, values = np.empty((len(items), aspects), np.float32), np.empty(len(items), np.float32)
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
        total = np.float32(0)
        for aspect in range(aspects):
            rate = np.exp(min(shares[place, aspect], np.float32(60)))
            if saturates:
                rate /= np.float32(1) + rate
            shares[place, aspect] = rate * user_gates[aspect] * item_gates[item, aspect]
            total += shares[place, aspect]
        values[place] = total**power
        for aspect in range(aspects):
            shares[place, aspect] /= max(total, np.float32(1e-30))
    return values, shares
