"""Clusters of alike items. The fit pulls each item's aspect probabilities towards its own cluster.

Left to itself, the fit makes aspects that are groups of users, and that say little about an item.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from dualvae_model.arrays import Floats
from dualvae_training.fitting.spectral import centres_of, cluster_centres, spectral_vectors

# The leading components hold the broad tastes. Later ones part small circles of users.
COMPONENTS = 24
# Beside 1 for who chose the item. More gives purer categories, which fewer users keep to.
CATEGORY_WEIGHT = 0.7
# An item with the very same text says as much about an item as this many of its own users.
TEXT_USERS = 3
# This much of an item goes to its nearest cluster, and the rest by a softmax over the cosines.
# More makes explanations clearer, and costs accuracy, as fewer aspects have a say in each score.
NEAREST, TEMPERATURE = 0.25, 0.3
# How much of an item's topics comes from the previous model, if that one knew the item.
CONTINUITY = 0.5


class Texts(NamedTuple):
    """What the catalogue says of the trained items."""

    categories: csr_array  # (items, categories), binary.
    neighbours: csr_array  # (items, items): the cosines of the most alike texts.


def item_topics(
    user_items: csr_array, texts: Texts | None, count: int, earlier: Floats | None
) -> Tensor:
    """(items, count) probabilities, with zeros for an item of which nothing is known.

    `earlier` holds a previous model's probabilities, whose aspects these topics continue.
    """
    counts = torch.from_numpy(user_items.sum(axis=0))
    vectors = _by_users(user_items, counts)
    if texts is not None:
        vectors = _with_texts(vectors, counts, texts)
    if earlier is None:
        return _memberships(vectors, cluster_centres(vectors, counts.sqrt(), count))
    before = torch.from_numpy(earlier)
    topics = _memberships(vectors, centres_of(vectors, counts.sqrt(), before))
    return normalize(CONTINUITY * before + (1 - CONTINUITY) * topics, p=1, dim=1)


def _memberships(vectors: Tensor, centres: Tensor) -> Tensor:
    cosines = vectors @ centres.T
    nearest, spread = one_hot(cosines.argmax(1), len(centres)), (cosines / TEMPERATURE).softmax(1)
    return (NEAREST * nearest + (1 - NEAREST) * spread) * vectors.any(dim=1, keepdim=True)


def _by_users(user_items: csr_array, counts: Tensor) -> Tensor:
    """Spectral vectors without the direction that all items share, which is popularity."""
    vectors = spectral_vectors(user_items, COMPONENTS, damping=1)[1] * (counts > 0)[:, None]
    common = normalize(counts @ vectors, dim=0)
    return normalize(vectors - torch.outer(vectors @ common, common), dim=1)


def _with_texts(vectors: Tensor, counts: Tensor, texts: Texts) -> Tensor:
    """Draw each rare item towards those with alike texts, and append its categories."""
    alike = texts.neighbours.power(2)
    lent = alike @ (vectors * (counts / (counts + TEXT_USERS))[:, None]).numpy()
    lent *= TEXT_USERS / np.maximum(alike.sum(axis=1), 1)[:, None]
    vectors = normalize(vectors * counts[:, None] + torch.from_numpy(lent), dim=1)
    if not texts.categories.nnz:
        return vectors
    listed = torch.from_numpy(texts.categories.sum(axis=1) > 0)
    categories = spectral_vectors(texts.categories, COMPONENTS)[0] * listed[:, None]
    return normalize(torch.cat([vectors, CATEGORY_WEIGHT * categories], dim=1), dim=1)
