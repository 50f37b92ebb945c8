"""Each preset's network, and the values that its fit starts from."""

import math
from dataclasses import dataclass

import torch
from scipy.sparse import csr_array
from torch import Tensor

from dualvae_model.arrays import Floats
from dualvae_model.networks.dualvae import (
    Frozen,
    PublishedSide,
    Side,
    SphericalSide,
    SphericalUserSide,
)
from dualvae_model.networks.settings import FitSettings
from dualvae_training.fitting.spectral import centres_of, spectral_vectors
from dualvae_training.fitting.topics import Texts, item_topics

START_SCALE = 0.1


@dataclass(frozen=True)
class Start:
    users: tuple[Side, Frozen]
    items: tuple[Side, Frozen]
    spectral_items: Tensor | None = None  # (items, width), of unit length, on the CPU.
    topics: Tensor | None = None  # The (item, aspect) probabilities that the fit is pulled towards.


def spectral_start(
    user_items: csr_array, settings: FitSettings, earlier: Floats | None, texts: Texts | None
) -> Start:
    """Spectral vectors as the latents, and the centres of the items' topics as the prototypes."""
    users, items = spectral_vectors(user_items, settings.width)
    topics = item_topics(user_items, texts, settings.aspects, earlier)
    prototypes = centres_of(items, torch.from_numpy(user_items.sum(axis=0)).sqrt(), topics)

    def start(
        kind: type[SphericalSide], own: Tensor, other: Tensor, disentangled: bool
    ) -> tuple[Side, Frozen]:
        table = other * START_SCALE * math.sqrt(settings.width)
        side = kind(table, prototypes, settings, disentangled)
        latents = own.repeat(settings.aspects, 1, 1)
        return side, Frozen(latents, side.by_prototypes(latents).detach(), torch.ones(len(own)))

    return Start(
        start(SphericalUserSide, users, items, settings.user_aspects),
        start(SphericalSide, items, users, settings.item_aspects),
        items,
        topics if settings.item_aspects else None,
    )


def published_start(
    user_items: csr_array, settings: FitSettings, earlier: Floats | None, texts: Texts | None
) -> Start:
    """Random latents, whatever an earlier model found and the texts say.

    The two `f` start opposed, by as much as brings the mean rate to the data's density. From a
    logit of zero, the first several epochs would learn nothing else.
    """
    users, items = user_items.shape
    share = min(user_items.nnz / (users * items) * settings.aspects / settings.rate_scale, 0.5)
    offset = math.atanh(min(math.sqrt(math.log(1 / share - 1) / settings.width), 0.9))

    def start(rows: int, columns: int, disentangled: bool, sign: int) -> tuple[Side, Frozen]:
        side = PublishedSide(columns, settings, disentangled)
        side.skip.bias.data.fill_(sign * offset)
        latents = 0.01 * torch.randn(settings.aspects, rows, settings.width)
        vectors, probabilities = side.vectors(latents), side.by_prototypes(latents)
        return side, Frozen(vectors.detach(), probabilities.detach(), torch.ones(rows))

    return Start(
        start(users, items, settings.user_aspects, 1),
        start(items, users, settings.item_aspects, -1),
    )


STARTS = {"default": spectral_start, "paper": published_start}
