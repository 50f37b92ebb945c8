"""Each preset's network, and the values that its fit starts from."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from dualvae_model.arrays import Floats
from dualvae_model.networks.dualvae import Frozen, PublishedSide, Side, SphericalSide
from dualvae_model.networks.settings import FitSettings

START_SCALE = 0.1
POWER_ITERATIONS = 4
RESTARTS = 8
CLUSTER_ROUNDS = 20
CLUSTER_SAMPLE = 10_000


@dataclass(frozen=True)
class Start:
    users: tuple[Side, Frozen]
    items: tuple[Side, Frozen]
    spectral_items: Tensor | None = None  # (items, width), of unit length, on the CPU.
    earlier: Floats | None = None  # The (item, aspect) probabilities that the fit stays near.


def spectral_start(user_items: csr_array, settings: FitSettings, earlier: Floats | None) -> Start:
    """Spectral vectors as the latents, and their clusters as the prototypes."""
    users, items = spectral_vectors(user_items, settings.width)
    weights = torch.from_numpy(user_items.sum(axis=0)).sqrt()
    if earlier is not None:
        prototypes = continued_centres(items, weights, torch.from_numpy(earlier))
    else:
        prototypes = cluster_centres(items, weights, settings.aspects)

    def start(own: Tensor, other: Tensor, disentangled: bool) -> tuple[Side, Frozen]:
        table = other * START_SCALE * math.sqrt(settings.width)
        side = SphericalSide(table, prototypes, settings, disentangled)
        latents = own.repeat(settings.aspects, 1, 1)
        return side, Frozen(latents, side.probabilities(latents).detach(), torch.ones(len(own)))

    return Start(
        start(users, items, settings.user_aspects),
        start(items, users, settings.item_aspects),
        items,
        earlier,
    )


def published_start(user_items: csr_array, settings: FitSettings, earlier: Floats | None) -> Start:
    """Random latents, whatever an earlier model found.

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
        vectors, probabilities = side.vectors(latents), side.probabilities(latents)
        return side, Frozen(vectors.detach(), probabilities.detach(), torch.ones(rows))

    return Start(
        start(users, items, settings.user_aspects, 1),
        start(items, users, settings.item_aspects, -1),
    )


STARTS = {"default": spectral_start, "paper": published_start}


def spectral_vectors(user_items: csr_array, width: int) -> tuple[Tensor, Tensor]:
    """Unit-length user and item vectors from a randomised SVD of the degree-normalised matrix."""
    user_scale = np.maximum(user_items.sum(axis=1), 1) ** -0.5
    item_scale = np.maximum(user_items.sum(axis=0), 1) ** -0.5
    matrix = (user_items * user_scale[:, None] * item_scale).tocsr().astype(np.float32)
    basis = torch.randn(matrix.shape[1], min(width + 16, *matrix.shape))
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(
            torch.from_numpy(matrix.T @ (matrix @ basis.contiguous().numpy()))
        ).Q
    left, values, right = torch.linalg.svd(
        torch.from_numpy(matrix @ basis.contiguous().numpy()), full_matrices=False
    )

    def unit(vectors: Tensor) -> Tensor:
        # LAPACK's results are in column order, in which every look-up of a row is slow.
        leading = (vectors * values)[:, :width].contiguous()
        return torch.nn.functional.pad(normalize(leading, dim=1), (0, width - leading.shape[1]))

    return unit(left), unit(basis @ right.T)


def cluster_centres(vectors: Tensor, weights: Tensor, count: int) -> Tensor:
    """The best of several runs of spherical k-means, on points drawn in proportion to `weights`."""
    points = vectors[torch.multinomial(weights, CLUSTER_SAMPLE, replacement=True)]

    def run() -> Tensor:
        centres = points[torch.randint(len(points), (count,))]
        for _ in range(CLUSTER_ROUNDS):
            members = one_hot((centres @ points.T).max(0).indices, count).float()
            centres = normalize(members.T @ points + centres, dim=1)
        return centres

    runs = [run() for _ in range(RESTARTS)]
    return max(runs, key=lambda centres: float((points @ centres.T).amax(1).sum()))


def continued_centres(vectors: Tensor, weights: Tensor, earlier: Tensor) -> Tensor:
    """The centres of an earlier model's aspects, given as (item, aspect) probabilities."""
    members = earlier * (earlier == earlier.amax(1, keepdim=True))
    return normalize((members.T * weights) @ vectors + 1e-6 * torch.randn_like(vectors[:1]), dim=1)
