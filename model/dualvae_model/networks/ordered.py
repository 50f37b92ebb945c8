"""The ordered latent: a weighted sum of a history's item vectors that predicts the next item.

    query = unit(sum_h heads[h] @ sum_j decays[h, d_j - 1] * gate_j * inputs[j])
    score_i = query . unit(outputs[i]) / temperature + biases[i]

`d_j` counts occasions back from the end of the history, from 1. Older items than `decays` has
places for are left out. `gate_j` is `2 sigmoid(gate_query . gate_keys[j])`, where the gate's
query is the mean over the items of the latest occasion.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from dualvae_model.networks.losses import unit

DROPOUT_MASKS = 1024


@dataclass(frozen=True)
class OrderedSettings:
    width: int
    heads: int
    places: int
    gate_width: int
    """0 for no gate."""
    tied: bool
    """Whether an item has one vector as an input and as an output."""
    temperature: float
    dropout: float
    negatives: int
    passes: float


@dataclass(frozen=True)
class Windows:
    """Runs of consecutive rows. Each has several slots, whose items are to be predicted."""

    items: Tensor
    """(windows, rows)"""
    distances: Tensor
    """(windows, slots, rows): occasions from a row to a slot. 0 and `places + 1` do not count."""
    slots: Tensor
    """(cases,): the slots in use, numbered through all windows."""


class OrderedLatent(nn.Module):
    """The item tables get sparse gradients."""

    masks: Tensor

    def __init__(
        self, start: Tensor, biases: Tensor, settings: OrderedSettings, random: torch.Generator
    ) -> None:
        super().__init__()
        self.settings, self.random = settings, random
        width, heads = settings.width, settings.heads

        def noise(*shape: int) -> Tensor:
            return torch.randn(shape, generator=random) / math.sqrt(width)

        start = pad(start, (0, width - start.shape[1]))
        vectors = unit(start + 0.1 * noise(len(start), width))
        self.inputs = nn.Parameter(vectors)
        self.outputs = self.inputs if settings.tied else nn.Parameter(vectors.clone())
        self.biases = nn.Parameter(biases[:, None])
        self.heads = nn.Parameter(torch.eye(width).repeat(heads, 1, 1) / heads)
        powers = torch.linspace(0.3, 2, heads)[:, None]
        self.decays = nn.Parameter(torch.arange(1, settings.places + 1) ** -powers)
        self.gate_query = nn.Parameter(noise(width, settings.gate_width))
        self.gate_key = nn.Parameter(noise(width, settings.gate_width))
        # Drawing fresh masks would take a fifth of each step.
        kept = torch.rand(DROPOUT_MASKS, width, generator=random) >= settings.dropout
        self.register_buffer("masks", kept / (1 - settings.dropout))

    def queries(self, windows: Windows) -> Tensor:
        """Unit vectors, as (cases, width)."""
        vectors = embedding(windows.items, self.inputs, sparse=True)
        if self.training:
            drawn = torch.randint(DROPOUT_MASKS, windows.items.shape, generator=self.random)
            vectors = vectors * embedding(drawn.to(vectors.device), self.masks)
        count, slots, rows = windows.distances.shape
        heads = self.settings.heads
        decays = pad(self.decays, (1, 1)).expand(count, -1, -1)
        weights = decays.gather(2, windows.distances.view(count, 1, -1).expand(-1, heads, -1))
        weights = weights.view(count, heads, slots, rows)
        if self.settings.gate_width:
            weights = weights * self._gates(vectors, windows.distances)[:, None]
        sums = weights.transpose(1, 2).flatten(1, 2) @ vectors
        sums = sums.view(count * slots, -1).index_select(0, windows.slots)
        return unit(sums @ self.heads.mT.flatten(0, 1))

    def _gates(self, vectors: Tensor, distances: Tensor) -> Tensor:
        latest = (distances == 1).float()
        queries = latest @ (vectors @ self.gate_query) / latest.sum(2, keepdim=True).clamp(min=1)
        return 2 * (queries @ (vectors @ self.gate_key).mT).sigmoid()

    def scorers(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """The vectors and biases that turn a query into these items' scores."""
        vectors = unit(embedding(items, self.outputs, sparse=True)) / self.settings.temperature
        return vectors, embedding(items, self.biases, sparse=True).squeeze(1)

    def loss(
        self, windows: Windows, targets: Tensor, negatives: Tensor, draws: Tensor, rivals: Tensor
    ) -> Tensor:
        """Sampled softmax (Jean et al., ACL 2015), summed over the cases.

        The cases share the `negatives`, and `draws` is how often a batch is expected to hold each.
        `rivals` is (cases, negatives), and 0 where a negative does not compete with the target.
        """
        queries = self.queries(windows)
        vectors, biases = self.scorers(torch.cat([targets, negatives]))
        own, others = vectors.split([len(targets), len(negatives)])
        scores = (queries * own).sum(1) + biases[: len(targets)]
        weights = biases[len(targets) :].exp() / draws
        mass: Tensor = _Mass.apply(queries, others, weights, rivals)  # type: ignore[no-untyped-call]
        return torch.log1p(mass * (-scores).exp()).sum()


class _Mass(torch.autograd.Function):
    """`(exp(queries @ vectors.T) * rivals) @ weights`, in place on one array.

    The products are cosines over the temperature, so the exponential cannot overflow.
    """

    @staticmethod
    def forward(
        context: Any, queries: Tensor, vectors: Tensor, weights: Tensor, rivals: Tensor
    ) -> Tensor:
        rates = (queries @ (vectors / math.log(2)).T).exp2_().mul_(rivals)
        context.save_for_backward(queries, vectors, weights, rates)
        return rates @ weights

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        queries, vectors, weights, rates = context.saved_tensors
        by_query = (rates @ (vectors * weights[:, None])).mul_(gradient[:, None])
        by_vector = (rates.T @ (queries * gradient[:, None])).mul_(weights[:, None])
        return by_query, by_vector, gradient @ rates, None
