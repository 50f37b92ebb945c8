"""One side of DualVAE. Users and items are mirror images, so a model is two of these."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from model.networks.losses import (
    aspect_probabilities,
    gaussian_kl,
    neighbour_contrast,
    poisson_mass,
)
from model.networks.settings import FitSettings
from model.networks.sparse import Rows, pair_dots, pool, weighted_sums

CONTRAST_ROWS = 128
CONTRAST_TEMPERATURE = 0.2
TINY = 1e-9


@dataclass(frozen=True)
class Frozen:
    """A whole side, held still while the other one learns."""

    vectors: Tensor  # (aspects, rows, width): what the decoder multiplies.
    probabilities: Tensor  # (aspects, rows)


class Side(nn.Module, ABC):
    """Encodes rows of the interaction matrix, whose columns are the other side."""

    table: nn.Parameter

    def __init__(self, prototypes: Tensor, settings: FitSettings, disentangled: bool) -> None:
        super().__init__()
        self.prototypes = nn.Parameter(prototypes.clone())
        self.settings = settings
        self.disentangled = disentangled

    @abstractmethod
    def posterior(self, pooled: Tensor) -> Tensor:
        """The means, from the pooled rows of the table."""

    @abstractmethod
    def sample(self, pooled: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        """A draw of the latents, and each row's KL term."""

    @abstractmethod
    def reconstruction(
        self, vectors: Tensor, probabilities: Tensor, rows: Rows, other: Frozen
    ) -> Tensor:
        """The batch's negative log-likelihood."""

    def vectors(self, latents: Tensor) -> Tensor:
        return latents

    def probabilities(self, means: Tensor) -> Tensor:
        if not self.disentangled:
            return means.new_full(means.shape[:2], 1 / len(means))
        return aspect_probabilities(means, self.prototypes, self.settings.aspect_temperature)

    def pooled(self, rows: Rows, other: Frozen) -> Tensor:
        mix = self.settings.mix
        masks = other.probabilities.index_select(1, rows.columns)
        return pool(self.table, rows, (1 - mix) * masks + mix / len(masks))

    def encode(self, rows: Rows, other: Frozen) -> Frozen:
        pooled = self.pooled(rows, other)
        means = self.posterior(pooled)
        latents = self.sample(pooled, means)[0] if self.settings.sample_frozen and self.training else means
        return Frozen(self.vectors(latents), self.probabilities(means))

    def loss(self, rows: Rows, other: Frozen) -> Tensor:
        """The negative ELBO plus the neighbour constraint, per row of the batch."""
        settings = self.settings
        kept = torch.rand(len(rows.columns), device=rows.columns.device) >= settings.dropout
        pooled = self.pooled(rows.keep(kept), other)
        means = self.posterior(pooled)
        latents, divergence = self.sample(pooled, means)
        fit = self.reconstruction(self.vectors(latents), self.probabilities(means), rows, other)
        loss = fit / len(rows) + settings.kl_weight * divergence.mean()
        if settings.gamma:
            contrast = self.contrast(latents[:, :CONTRAST_ROWS], rows.head(CONTRAST_ROWS), other)
            loss = loss + settings.gamma * contrast.sum(0).mean()
        return loss

    def contrast(self, latents: Tensor, rows: Rows, other: Frozen) -> Tensor:
        settings = self.settings
        neighbourhoods = latents
        if settings.neighbourhood_positives:
            weights = other.probabilities.index_select(1, rows.columns)
            neighbourhoods = weighted_sums(other.vectors, rows, weights)[..., : settings.width]
        return neighbour_contrast(
            latents,
            neighbourhoods,
            CONTRAST_TEMPERATURE,
            other_rows=settings.row_negatives,
            other_aspects=settings.aspect_negatives,
        )

    def draw_columns(self, other: Frozen) -> Tensor:
        """Distinct columns, drawn uniformly, over which a batch estimates the Poisson mass."""
        count = other.vectors.shape[1]
        return torch.randperm(count, device=other.vectors.device)[: self.settings.negatives]


class SphericalSide(Side):
    """The default: unit-length means, and rates that are exponential in the cosine."""

    def __init__(
        self, table: Tensor, prototypes: Tensor, settings: FitSettings, disentangled: bool
    ) -> None:
        super().__init__(prototypes, settings, disentangled)
        self.table = nn.Parameter(table)
        self.column_bias = nn.Parameter(torch.zeros(len(table)))
        self.spread = nn.Parameter(torch.zeros(settings.width, 1))

    def posterior(self, pooled: Tensor) -> Tensor:
        return pooled * (pooled.square().sum(-1, keepdim=True) + TINY).rsqrt()

    def sample(self, pooled: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        width = self.settings.width
        log_ratio = means @ self.spread
        deviation = self.settings.noise / math.sqrt(width) * log_ratio.exp()
        # A prior on the mean would only fight its fixed length, so the KL is on the variance.
        divergence = width * gaussian_kl(torch.zeros_like(log_ratio), log_ratio).mean(0)
        return torch.addcmul(means, deviation, torch.randn_like(means)), divergence

    def reconstruction(
        self, vectors: Tensor, probabilities: Tensor, rows: Rows, other: Frozen
    ) -> Tensor:
        """Poisson, with each row's own bias solved for: a softmax over the columns."""

        def column_weights(columns: Tensor) -> Tensor:
            roots = (other.probabilities.index_select(1, columns) + TINY).sqrt()
            return roots * self.column_bias.index_select(0, columns).exp()

        scaled, roots = vectors / self.settings.tau, (probabilities + TINY).sqrt()
        drawn = self.draw_columns(other)
        negatives = other.vectors.index_select(1, drawn)
        mass = (roots * poisson_mass(scaled, negatives, column_weights(drawn), bounded=False)).sum(0)
        row_weights = rows.lengths.clamp(min=1).float() ** -self.settings.row_power
        row_weights = row_weights * rows.lengths.sum() / (row_weights * rows.lengths).sum()
        if self.settings.cap:
            chance = (self.settings.cap / rows.lengths.clamp(min=1)).clamp(max=1)
            rows = rows.keep(torch.rand(len(rows.columns)) < chance[rows.owners])
            row_weights = row_weights / chance
        rates = pair_dots(scaled, other.vectors, rows).exp() * column_weights(rows.columns)
        positives = (roots.index_select(1, rows.owners) * rates).sum(0)
        return (row_weights * rows.lengths * mass.log()).sum() - (row_weights[rows.owners] * positives.log()).sum()


class PublishedSide(Side):
    """As in the paper: Gaussian latents from a shallow network, and rates through a sigmoid."""

    def __init__(self, columns: int, settings: FitSettings, disentangled: bool) -> None:
        width, hidden = settings.width, settings.hidden
        super().__init__(torch.randn(settings.aspects, width) / width**.5, settings, disentangled)
        self.table = nn.Parameter((2 * torch.rand(columns, hidden) - 1) / math.sqrt(columns))
        self.hidden_bias = nn.Parameter(torch.zeros(hidden))
        self.mean = nn.Linear(hidden, width)
        self.deviation = nn.Linear(hidden, width)
        self.skip = nn.Linear(width, width)

    def posterior(self, pooled: Tensor) -> Tensor:
        means: Tensor = self.mean((pooled + self.hidden_bias).tanh())
        return means

    def sample(self, pooled: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        log_deviations = nn.functional.logsigmoid(self.deviation((pooled + self.hidden_bias).tanh()))
        latents = torch.addcmul(means, log_deviations.exp(), torch.randn_like(means))
        return latents, gaussian_kl(means, log_deviations).mean(0)

    def vectors(self, latents: Tensor) -> Tensor:
        """`[z, f(z)]`, so that one dot product gives `z_u . z_i + f(z_u) . f(z_i)`."""
        return torch.cat([latents, self.skip(latents).tanh()], dim=-1)

    def reconstruction(
        self, vectors: Tensor, probabilities: Tensor, rows: Rows, other: Frozen
    ) -> Tensor:
        """Poisson over all pairs. The sampled mass is an unbiased estimate of the full sum."""
        if not self.settings.own_weights:
            probabilities = torch.ones_like(probabilities)
        drawn = self.draw_columns(other)
        weights = other.probabilities.index_select(1, drawn) * (len(self.table) / len(drawn))
        mass = poisson_mass(vectors, other.vectors.index_select(1, drawn), weights, bounded=True)
        rates = pair_dots(vectors, other.vectors, rows).sigmoid()
        rates = rates * other.probabilities.index_select(1, rows.columns)
        positives = (probabilities.index_select(1, rows.owners) * rates).sum(0)
        return (probabilities * mass).sum() - (positives + TINY).log().sum()
