"""The user encoder on numpy: from a history to latents and aspect probabilities, in one pass."""

from dataclasses import dataclass

import numpy as np

from model.scoring.arrays import Floats, Indices
from model.scoring.bundle import TINY, Formula, Weights


@dataclass(frozen=True)
class Encoding:
    vectors: Floats  # (aspects, width): what the decoder multiplies.
    probabilities: Floats  # (aspects,)
    masks: Floats  # (history, aspects): how much of each item went into each aspect.
    hidden: Floats  # (aspects, pooled width)


def pack_layers(hidden_bias: Floats, *layers: Floats) -> Floats:
    """The published encoder's bias, then the weight and bias of its mean layer and of `f`."""
    return np.concatenate([hidden_bias, *(layer.ravel() for layer in layers)])


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + TINY)[..., None]
    return scaled


class Encoder:
    def __init__(self, weights: Weights, formula: Formula) -> None:
        self.table, self.formula = weights.encoder_table, formula
        self.prototypes = unit(weights.prototypes) / formula.aspect_temperature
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
        masks = self.masks.take(items, axis=0) * strengths[:, None]
        hidden = masks.T @ self.table.take(items, axis=0)
        if self.formula.published:
            hidden = np.tanh(hidden + self.hidden_bias)
            means = hidden @ self.mean.T + self.mean_bias
            vectors = np.hstack([means, np.tanh(means @ self.skip.T + self.skip_bias)])
            directions = unit(means)
        else:
            vectors = directions = unit(hidden)
        logits = np.vecdot(directions, self.prototypes) * self.formula.user_aspects
        odds = np.exp(logits - logits.max())
        return Encoding(vectors, odds / odds.sum(), masks, hidden)

    def pulls(self, encoding: Encoding, items: Indices, target: Floats) -> Floats:
        """How far each history item moves each aspect's latent towards `target`.

        The result is (history, aspects), up to a positive factor an aspect. The default encoder
        is linear before its scaling, so this is exact; for the published one it is first-order.
        """
        if self.formula.published:
            width = len(self.mean)
            slopes = 1 - encoding.vectors[:, width:] ** 2
            to_means = target[:, :width] + (target[:, width:] * slopes) @ self.skip
            target = (to_means @ self.mean) * (1 - encoding.hidden**2)
        pulls: Floats = encoding.masks * (self.table.take(items, axis=0) @ target.T)
        return pulls
