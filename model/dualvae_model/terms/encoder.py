"""The user encoder on numpy: from a history to latents and aspect probabilities, in one pass."""

from typing import NamedTuple

import numpy as np

from dualvae_model.arrays import Floats, Indices
from dualvae_model.compiled import FLOATS, INDICES, MATRIX, kernel
from dualvae_model.store.bundle import TINY, Formula, Weights


class Encoding(NamedTuple):
    vectors: Floats  # (aspects, width): what the decoder multiplies.
    probabilities: Floats  # (aspects,)
    hidden: Floats  # (aspects, pooled width)


def pack_layers(hidden_bias: Floats, *layers: Floats) -> Floats:
    """The published encoder's bias, then the weight and bias of its mean layer and of `f`."""
    return np.concatenate([hidden_bias, *(layer.ravel() for layer in layers)])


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
def _terms(
    table: Floats, masks: Floats, items: Indices, strengths: Floats, target: Floats
) -> Floats:
    """Each item's term of `_pooled`, dotted with `target`, as (history, aspects)."""
    terms = np.empty((len(items), len(target)), np.float32)
    for row, item in enumerate(items):
        for aspect in range(len(target)):
            dot = np.float32(0)
            for index in range(table.shape[1]):
                dot += target[aspect, index] * table[item, index]
            terms[row, aspect] = dot * masks[item, aspect] * strengths[row]
    return terms


@kernel(MATRIX, MATRIX)
def _probabilities(directions: Floats, prototypes: Floats) -> Floats:
    logits = (directions * prototypes).sum(axis=1)
    odds: Floats = np.exp(logits - logits.max())
    odds /= odds.sum()
    return odds


class Encoder:
    def __init__(self, weights: Weights, formula: Formula) -> None:
        self.table, self.formula = weights.encoder_table, formula
        self.prototypes = (
            unit(weights.prototypes) * formula.user_aspects / formula.aspect_temperature
        )
        aspects, width = self.prototypes.shape
        self.masks = (1 - formula.mix) * weights.item_probabilities + formula.mix / aspects
        if formula.published:
            hidden = self.table.shape[1]
            ends = np.cumsum([hidden, width * hidden, width, width * width])
            self.hidden_bias, mean, self.mean_bias, skip, self.skip_bias = np.split(
                weights.encoder_layers, ends
            )
            self.mean, self.skip = mean.reshape(width, hidden), skip.reshape(width, width)

    def encode(self, items: Indices, strengths: Floats) -> Encoding:
        hidden = _pooled(self.table, self.masks, items, strengths)
        if self.formula.published:
            hidden = np.tanh(hidden + self.hidden_bias)
            means = hidden @ self.mean.T + self.mean_bias
            vectors = np.hstack([means, np.tanh(means @ self.skip.T + self.skip_bias)])
            directions = unit(means)
        else:
            vectors = directions = unit(hidden)
        return Encoding(vectors, _probabilities(directions, self.prototypes), hidden)

    def pulls(
        self, encoding: Encoding, items: Indices, strengths: Floats, target: Floats
    ) -> Floats:
        """How far each history item moves each aspect's latent towards `target`.

        The result is (history, aspects), up to a positive factor an aspect. The default encoder
        is linear before its scaling, so this is exact; for the published one it is first-order.
        """
        if self.formula.published:
            width = len(self.mean)
            slopes = 1 - encoding.vectors[:, width:] ** 2
            to_means = target[:, :width] + (target[:, width:] * slopes) @ self.skip
            target = (to_means @ self.mean) * (1 - encoding.hidden**2)
        return _terms(self.table, self.masks, items, strengths, target)
