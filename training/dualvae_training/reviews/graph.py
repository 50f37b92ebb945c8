"""From reviews and their text vectors to the network's edges. Only training rows shape them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from dualvae_model.arrays import Places
from dualvae_model.networks.dgclr import LEVELS, Edges
from dualvae_model.reviews.bundle import Scale
from dualvae_training.dataset import Reviews
from dualvae_training.reviews.encoding import Vectors

WHITENING_SAMPLE = 200_000
ROWS_AT_ONCE = 50_000
TONE_RIDGE = 2
TONE_SIZE = 0.4
FAINTEST = 0.1


@dataclass(frozen=True)
class Split:
    training: Places
    validation: Places
    test: Places


def split_rows(count: int, seed: int) -> Split:
    """At random, 8:1:1."""
    order, tenth = np.random.default_rng(seed).permutation(count), count // 10
    return Split(order[2 * tenth :], order[tenth : 2 * tenth], order[:tenth])


class Graph:
    def __init__(
        self, reviews: Reviews, vectors: Vectors, training: Places, width: int, device: torch.device
    ) -> None:
        known = reviews.ratings[training].astype(np.float64)
        self.scale = scale = Scale(
            lowest=known.min(), highest=known.max(), mean=known.mean(), deviation=known.std()
        )
        self.sizes = len(reviews.user_ids), len(reviews.item_ids)
        steps = (reviews.ratings - scale.lowest) / (scale.highest - scale.lowest) * (LEVELS - 1)
        self._levels = steps.round().clip(0, LEVELS - 1).astype(np.int64)
        ratings = torch.from_numpy((reviews.ratings - scale.mean) / scale.deviation)
        columns = map(torch.from_numpy, (reviews.users, reviews.items, self._levels))
        texts = _whitened(vectors, ratings, training, width)
        self._edges = Edges(*(x.to(device) for x in (*(c.long() for c in columns), ratings, texts)))

    def ordered(self, rows: Places) -> Places:
        """The rows in the order that `edges` gives them."""
        return rows[np.argsort(self._levels[rows], kind="stable")]

    def edges(self, rows: Places) -> Edges:
        return self._edges[torch.from_numpy(self.ordered(rows))]

    def error(self, predictions: Tensor, pairs: Edges) -> float:
        """The mean squared error on the ratings' own scale, after clipping to it."""
        scale = self.scale
        ends = ((end - scale.mean) / scale.deviation for end in (scale.lowest, scale.highest))
        return (
            float((predictions.clamp(*ends) - pairs.ratings).square().mean()) * scale.deviation**2
        )


def _whitened(vectors: Vectors, ratings: Tensor, training: Places, width: int) -> Tensor:
    """The text's tone, then its leading principal components, whitened and of unit length.

    The tone is a ridge regression of the rating on the whole vector. The components keep what
    texts are about, and little of how pleased they sound.
    """
    has_text = np.asarray(vectors.any(axis=1))
    rows = training[has_text[training]][:WHITENING_SAMPLE]
    if len(rows) < 2:
        return torch.zeros(len(vectors), width)
    sample = torch.from_numpy(vectors[rows]).float()
    centre = sample.mean(0)
    sample -= centre
    variances, axes = torch.linalg.eigh(sample.T @ sample / len(rows))
    along = axes.T @ (sample.T @ ratings[rows]) / len(rows)
    tone = axes @ (along / (variances + TONE_RIDGE / len(rows)))
    tone *= TONE_SIZE / (sample @ tone).std().clamp(min=1e-6)
    # Stretched to full size, faint components would drown the topics of a few stock phrases.
    floor = FAINTEST * float(variances[-1]) + 1e-6
    whitening = (axes / variances.clamp(min=floor).sqrt())[:, 1 - width :]
    parts = []
    for start in range(0, len(vectors), ROWS_AT_ONCE):
        part = torch.from_numpy(vectors[start : start + ROWS_AT_ONCE].astype(np.float32)) - centre
        parts.append(torch.cat([(part @ tone)[:, None], normalize(part @ whitening, dim=1)], dim=1))
    texts = torch.cat(parts) * torch.from_numpy(has_text)[:, None]
    return pad(texts, (0, width - texts.shape[1]))
