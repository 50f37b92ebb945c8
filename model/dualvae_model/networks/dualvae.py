"""One side of DualVAE. Users and items are mirror images, so a model is two of these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from dualvae_model.networks.batches import Batch, batches
from dualvae_model.networks.losses import (
    TINY,
    aspect_probabilities,
    gaussian_kl,
    neighbour_contrast,
    poisson_mass,
    unit,
)
from dualvae_model.networks.settings import FitSettings
from dualvae_model.networks.sparse import SparseRows, pair_dots, pool, weighted_sums

CONTRAST_TEMPERATURE = 0.2
# The weight of the pull towards an item's topics, beside 1 for each of its interactions.
TOPIC_PULL = 0.5


@dataclass(frozen=True)
class Frozen:
    """A whole side, held still while the other one learns."""

    vectors: Tensor  # (aspects, rows, width): what the decoder multiplies.
    probabilities: Tensor  # (aspects, rows)
    popularity: Tensor  # (rows,): the root of the count. Negatives are drawn in proportion.

    def vectors_at(self, drawn: Tensor) -> Tensor:
        """Each aspect's vectors at its own (aspects, count) indices."""
        aspects, rows, width = self.vectors.shape
        places = drawn + rows * torch.arange(aspects, device=drawn.device)[:, None]
        return (
            self.vectors.view(-1, width).index_select(0, places.flatten()).view(aspects, -1, width)
        )

    def neighbourhoods(self, rows: SparseRows) -> Tensor:
        """For each of the other side's rows, the aspect-weighted sum of its neighbours here."""
        return weighted_sums(self.vectors, rows, rows.look_up(self.probabilities))


def draw_columns(weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For each aspect, columns and shares that estimate a weighted sum without bias.

    `weights` is (aspects, columns). The aspects draw apart, so together they see more columns.
    """
    (aspects, columns), device = weights.shape, weights.device
    if columns <= count:
        return torch.arange(columns, device=device).expand(aspects, -1), weights
    totals = weights.cumsum(1, dtype=torch.double)
    steps = totals[:, -1:] / count
    # One draw from each of `count` equal slices of the total weight.
    points = torch.arange(count, device=device) + torch.rand(aspects, count, device=device)
    drawn = torch.searchsorted(totals, points * steps).clamp(max=columns - 1)
    return drawn, steps.float().expand(-1, count)


class Side(nn.Module, ABC):
    """Encodes rows of the interaction matrix, whose columns are the other side."""

    # Whether the other side learns against draws of these latents, rather than their means.
    shows_samples: ClassVar[bool] = False
    # Whether the neighbour constraint sees all of a long row, rather than its sampled targets.
    contrasts_whole_rows: ClassVar[bool] = False

    def __init__(
        self, table: Tensor, prototypes: Tensor, settings: FitSettings, disentangled: bool
    ) -> None:
        super().__init__()
        self.table = nn.Parameter(table)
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
        self, vectors: Tensor, probabilities: Tensor, batch: Batch, other: Frozen
    ) -> Tensor:
        """The batch's negative log-likelihood."""

    def batches(self, rows: SparseRows, members: Sequence[Tensor]) -> Iterator[Batch]:
        dropout = self.settings.dropout
        return batches(rows, members, dropout, contrast_whole_rows=self.contrasts_whole_rows)

    def vectors(self, latents: Tensor) -> Tensor:
        return latents

    def directions(self, means: Tensor) -> Tensor:
        return means

    def probabilities(self, means: Tensor, rows: SparseRows, other: Frozen) -> Tensor:
        """The rows' aspect probabilities, as (aspects, rows)."""
        return self.by_prototypes(means)

    def by_prototypes(self, means: Tensor) -> Tensor:
        if not self.disentangled:
            return means.new_full(means.shape[:2], 1 / len(means))
        directions = self.directions(means)
        return aspect_probabilities(directions, self.prototypes, self.settings.aspect_temperature)

    def pooled(self, rows: SparseRows, other: Frozen) -> Tensor:
        mix, masks = self.settings.mix, rows.look_up(other.probabilities)
        return pool(self.table, rows, (1 - mix) * masks + mix / len(masks))

    def encode(self, rows: SparseRows, other: Frozen, *, sampled: bool) -> Frozen:
        pooled = self.pooled(rows, other)
        means = self.posterior(pooled)
        latents = self.sample(pooled, means)[0] if sampled else means
        popularity = rows.lengths.clamp(min=1).sqrt()
        return Frozen(self.vectors(latents), self.probabilities(means, rows, other), popularity)

    def loss(self, batch: Batch, other: Frozen, topics: Tensor | None = None) -> Tensor:
        """The negative ELBO plus the neighbour constraint, per row of the batch.

        `topics` holds the (aspects, all rows) probabilities to pull towards. Zeros do not pull.
        """
        settings = self.settings
        pooled = self.pooled(batch.inputs, other)
        means = self.posterior(pooled)
        latents, divergence = self.sample(pooled, means)
        probabilities = self.probabilities(means, batch.inputs, other)
        fit = self.reconstruction(self.vectors(latents), probabilities, batch, other)
        # Left alone, a few aspects take nearly all the rows, and explain nothing.
        imbalance = -batch.lengths.sum() * (probabilities.mean(1) + TINY).log().mean()
        if topics is not None:
            agreement = topics.index_select(1, batch.members) * (probabilities + TINY).log()
            fit = fit - TOPIC_PULL * (agreement * batch.lengths).sum()
        loss = (fit + settings.balance * imbalance) / len(batch.lengths)
        if settings.gamma:
            contrast = self.contrast(latents[:, : len(batch.contrasted)], batch.contrasted, other)
            loss = loss + settings.gamma * contrast.sum(0).mean()
        return loss + settings.kl_weight * divergence.mean()

    def contrast(self, latents: Tensor, rows: SparseRows, other: Frozen) -> Tensor:
        settings, neighbourhoods = self.settings, latents
        if settings.neighbourhood_positives:
            neighbourhoods = other.neighbourhoods(rows)[..., : settings.width]
        return neighbour_contrast(
            latents,
            neighbourhoods,
            CONTRAST_TEMPERATURE,
            other_rows=settings.row_negatives,
            other_aspects=settings.aspect_negatives,
        )


class SphericalSide(Side):
    """The default: unit-length means, and rates that are exponential in the cosine."""

    def __init__(
        self, table: Tensor, prototypes: Tensor, settings: FitSettings, disentangled: bool
    ) -> None:
        super().__init__(table, prototypes, settings, disentangled)
        self.spread = nn.Parameter(torch.zeros(settings.width, 1))

    def posterior(self, pooled: Tensor) -> Tensor:
        return unit(pooled)

    def sample(self, pooled: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        width = self.settings.width
        log_ratio = means @ self.spread
        deviation = self.settings.noise / math.sqrt(width) * log_ratio.exp()
        # A prior on the mean would only fight its fixed length, so the KL is on the variance.
        divergence = width * gaussian_kl(torch.zeros_like(log_ratio), log_ratio).mean(0)
        return torch.addcmul(means, deviation, torch.randn_like(means)), divergence

    def reconstruction(
        self, vectors: Tensor, probabilities: Tensor, batch: Batch, other: Frozen
    ) -> Tensor:
        """Poisson, with each row's own bias solved for: a softmax over the columns.

        A column's bias is its popularity. A learned one is noisy under sampled negatives.
        """
        scaled, roots = vectors / self.settings.tau, (probabilities + TINY).sqrt()
        gates = (other.probabilities + TINY).sqrt_()
        drawn, shares = draw_columns(gates * other.popularity, self.settings.negatives)
        mass = poisson_mass(scaled, other.vectors_at(drawn), shares, bounded=False)
        entries, chances = batch.targets, batch.chances
        rates = pair_dots(scaled, other.vectors, entries).exp() * entries.look_up(gates)
        positives = (entries.spread(roots) * rates).sum(0)
        return (batch.lengths * (roots * mass).sum(0).log()).sum() - (
            positives.log() / chances
        ).sum()


class SphericalUserSide(SphericalSide):
    """The default's users, whose probabilities are the mean of their items'."""

    def probabilities(self, means: Tensor, rows: SparseRows, other: Frozen) -> Tensor:
        if not self.disentangled:
            return super().probabilities(means, rows, other)
        sums = means.new_full(means.shape[:2], TINY)
        sums.index_add_(1, rows.owners, rows.look_up(other.probabilities))
        return sums / sums.sum(0)


class PublishedSide(Side):
    """As in the paper: Gaussian latents from a shallow network, and rates through a sigmoid."""

    shows_samples = True
    contrasts_whole_rows = True

    def __init__(self, columns: int, settings: FitSettings, disentangled: bool) -> None:
        width, hidden = settings.width, 2 * settings.width
        table = (2 * torch.rand(columns, hidden) - 1) / math.sqrt(columns)
        prototypes = torch.randn(settings.aspects, width) / math.sqrt(width)
        super().__init__(table, prototypes, settings, disentangled)
        self.hidden_bias = nn.Parameter(torch.zeros(hidden))
        self.mean = nn.Linear(hidden, width)
        self.deviation = nn.Linear(hidden, width)
        self.skip = nn.Linear(width, width)

    def pooled(self, rows: SparseRows, other: Frozen) -> Tensor:
        return (super().pooled(rows, other) + self.hidden_bias).tanh()

    def posterior(self, pooled: Tensor) -> Tensor:
        means: Tensor = self.mean(pooled)
        return means

    def sample(self, pooled: Tensor, means: Tensor) -> tuple[Tensor, Tensor]:
        log_deviations = nn.functional.logsigmoid(self.deviation(pooled))
        latents = torch.addcmul(means, log_deviations.exp(), torch.randn_like(means))
        return latents, gaussian_kl(means, log_deviations).mean(0)

    def directions(self, means: Tensor) -> Tensor:
        return unit(means)

    def vectors(self, latents: Tensor) -> Tensor:
        """`[z, f(z)]`, so that one dot product gives `z_u . z_i + f(z_u) . f(z_i)`."""
        return torch.cat([latents, self.skip(latents).tanh()], dim=-1)

    def reconstruction(
        self, vectors: Tensor, probabilities: Tensor, batch: Batch, other: Frozen
    ) -> Tensor:
        """Poisson over all pairs. Both sampled sums are unbiased estimates of the full ones."""
        gates = probabilities * self.settings.rate_scale
        odds = other.probabilities * other.popularity
        drawn, shares = draw_columns(odds, self.settings.negatives)
        weights = shares / other.popularity[drawn]
        mass = poisson_mass(vectors, other.vectors_at(drawn), weights, bounded=True)
        entries, chances = batch.targets, batch.chances
        rates = pair_dots(vectors, other.vectors, entries).sigmoid()
        rates = rates * entries.look_up(other.probabilities)
        positives = (entries.spread(gates) * rates).sum(0)
        return (gates * mass).sum() - ((positives + TINY).log() / chances).sum()
