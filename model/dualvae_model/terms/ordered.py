"""The ordered latent: a vector for the history's last occasions, trained on the next item.

`dualvae_model.networks.ordered` has the formula. Its query is a scaled sum of one vector for each
row of the history, so each row's pull on an item is exact.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numba import float32, int8, int64
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices
from dualvae_model.compiled import FLOATS, INDICES, MATRIX, kernel, readonly
from dualvae_model.selection import mean_of_best
from dualvae_model.terms.sources import Sources
from dualvae_model.terms.term import TermValues, shared_by_pull

REFERENCE_ITEMS = 20


@dataclass(frozen=True)
class OrderedLatent:
    """An item's value is its predicted odds against the best unseen items', to the `power`."""

    group: ClassVar[Literal["latent", "links"]] = "latent"

    inputs: Floats  # (items, width)
    outputs: NDArray[np.int8]  # (items, width), in units of the item's step.
    output_steps: Floats
    biases: Floats
    item_scales: Floats  # Zero for an item that the fit never saw.
    heads: Floats  # (heads * width, width): each head's matrix, transposed, one below the other.
    decays: Floats  # (places, heads)
    gate_queries: Floats  # (items, gate width)
    gate_keys: Floats
    power: float

    def score(self, sources: Sources) -> TermValues:
        first = np.searchsorted(-sources.row_distances, -len(self.decays))
        rows, distances = sources.sequence.items[first:], sources.row_distances[first:]
        weights, inputs = self.decays[distances - 1], self.inputs[rows]
        if self.gate_keys.shape[1]:
            gate_query = self.gate_queries[rows[distances == 1]].mean(axis=0)
            weights *= 1 + np.tanh(self.gate_keys[rows] @ gate_query / 2)[:, None]
        query = (weights.T @ inputs).ravel() @ self.heads
        logits = _logits(self.outputs, self.output_steps, self.biases, query)
        values = np.exp(_relative(logits, sources.history.items, self.power))
        values *= self.item_scales if query.any() else 0

        def by_source(items: Indices) -> Floats:
            vectors = (weights[:, :, None] * inputs[:, None]).reshape(len(rows), -1) @ self.heads
            pulls = _pulls(self.outputs, items, vectors, sources.row_sources[first:], len(sources))
            return shared_by_pull(values[items], pulls)

        return TermValues(values, by_source)


@kernel(readonly(int8, 2), FLOATS, FLOATS, FLOATS)
def _logits(outputs: NDArray[np.int8], steps: Floats, biases: Floats, query: Floats) -> Floats:
    unit = query / np.float32(np.sqrt((query * query).sum() + 1e-9))
    logits = np.empty_like(biases)
    for item in range(len(outputs)):
        dot = np.float32(0)
        for index in range(len(unit)):
            dot += unit[index] * np.float32(outputs[item, index])
        logits[item] = dot * steps[item] + biases[item]
    return logits


@kernel(readonly(int8, 2), INDICES, MATRIX, INDICES, int64)
def _pulls(
    outputs: NDArray[np.int8], items: Indices, vectors: Floats, row_sources: Indices, count: int
) -> Floats:
    """(items, sources). A matrix product's rounding would depend on how many items there are."""
    pulls = np.zeros((len(items), count), np.float32)
    for place, item in enumerate(items):
        output = outputs[item].astype(np.float32)
        for row, source in enumerate(row_sources):
            dot = np.float32(0)
            for index in range(len(output)):
                dot += output[index] * vectors[row, index]
            pulls[place, source] += dot
    return pulls


@kernel(FLOATS, INDICES, float32)
def _relative(logits: Floats, seen: Indices, power: float) -> Floats:
    """`power` times each logit's distance from the mean of the best unseen ones."""
    shifted = logits - logits.min()
    kept = shifted[seen]
    shifted[seen] = 0
    reference = np.float32(mean_of_best(shifted, min(REFERENCE_ITEMS, len(logits) - len(seen))))
    shifted[seen] = kept
    exponents: Floats = np.minimum(power * (shifted - reference), np.float32(30))
    return exponents
