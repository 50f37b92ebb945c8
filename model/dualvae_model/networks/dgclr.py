"""DGCLR (arXiv 2209.01524): ratings from a graph whose edges are reviews.

Vectors are (rows, factors, width / factors). docs/reviews.md has the equations.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, leaky_relu, relu

from dualvae_model.networks.review_settings import ReviewSettings

EDGES_AT_ONCE = 16_384
HIDDEN = 32
LEVELS = 5
SLOPE = 0.1
TINY = 1e-6

Pair = tuple[Tensor, Tensor]  # Something of the users, and the same of the items.


@dataclass(frozen=True)
class Edges:
    """Reviews, in order of `levels`."""

    users: Tensor
    items: Tensor
    levels: Tensor  # Which of `LEVELS` even steps of the scale the rating is nearest to.
    ratings: Tensor  # In deviations from the mean.
    texts: Tensor  # (edges, width): whitened and of unit length, or zero for no text.

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Tensor | slice) -> "Edges":
        return Edges(*(column[rows] for column in vars(self).values()))

    def parts(self) -> Iterator[tuple[int, "Edges"]]:
        """Runs of one level, short enough to stay in the processor's cache."""
        end = 0
        for level, count in enumerate(self.levels.bincount().tolist()):
            for start in range(end, end := end + count, EDGES_AT_ONCE):
                yield level, self[start : min(start + EDGES_AT_ONCE, end)]


def _unit(vectors: Tensor) -> Tensor:
    return vectors * (vectors.square().sum(-1, keepdim=True) + TINY).rsqrt()


def _xavier(*shape: int) -> nn.Parameter:
    bound = (6 / (shape[-1] + shape[-2])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Layer(nn.Module):
    """One round of messages, to the users and to the items."""

    def __init__(self, factors: int, chunk: int) -> None:
        super().__init__()
        self.by_level = _xavier(2, LEVELS, factors, chunk, chunk)
        self.output = _xavier(2, factors, chunk, chunk)


class Network(nn.Module):
    def __init__(self, ids: Pair, facts: int, centres: Tensor, settings: ReviewSettings) -> None:
        """`ids` starts the id embeddings, and `centres` of the texts start the prototypes."""
        super().__init__()
        self.settings = settings
        width, factors, hidden = settings.width, settings.factors, HIDDEN
        chunk = width // factors
        self.ids = nn.ParameterList(table.view(-1, factors, chunk).clone() for table in ids)
        self.projection = nn.Linear(width, width)
        nn.init.orthogonal_(self.projection.weight, gain=width**0.5 / 2)
        self.prototypes = nn.Parameter(self.project(centres).detach().diagonal().T.clone())
        self.layers = nn.ModuleList(Layer(factors, chunk) for _ in range(settings.layers))
        self.first = _xavier(2, factors, chunk + facts, hidden)
        self.second = nn.Linear(hidden, hidden)
        self.last = nn.Linear(hidden, 2)  # A factor's rating, and the logit of its weight.
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)
        self.node_critics = _xavier(2, factors, chunk, chunk)
        self.edge_critic = _xavier(factors, hidden, chunk)

    def project(self, texts: Tensor) -> Tensor:
        """`e^k`: each review as each factor sees it."""
        projected: Tensor = self.projection(texts).tanh()
        return projected.view(len(texts), self.settings.factors, -1)

    def edge_weights(self, reviews: Tensor, users: Tensor, items: Tensor) -> Tensor:
        """`s^k`, from what a review says and from its two ends, which come at unit length."""
        tau, eta = self.settings.tau, self.settings.eta
        semantic = ((_unit(reviews) * _unit(self.prototypes)).sum(-1) / tau).softmax(-1)
        structural = ((users * items).sum(-1) / tau).softmax(-1)
        return eta * semantic + (1 - eta) * structural

    def propagate(self, edges: Edges) -> tuple[Pair, Tensor]:
        """Every node's vector, and the edges' weights in the last layer."""
        parts = [(level, part, self.project(part.texts)) for level, part in edges.parts()]
        nodes, outputs = list(self.ids), []
        for layer in self.layers:
            assert isinstance(layer, Layer)
            nodes, weights = self._pass(layer, nodes, parts)
            outputs.append(nodes)
        users, items = (torch.stack(side).mean(0) for side in zip(*outputs, strict=True))
        return (users, items), weights

    def _pass(
        self, layer: Layer, nodes: list[Tensor], parts: list[tuple[int, Edges, Tensor]]
    ) -> tuple[list[Tensor], Tensor]:
        units = [_unit(side) for side in nodes]
        weights = [
            self.edge_weights(
                reviews, units[0].index_select(0, part.users), units[1].index_select(0, part.items)
            )
            for _, part, reviews in parts
        ]
        degrees = [side.new_full(side.shape[:2], TINY) for side in nodes]
        for (_, part, _), weight in zip(parts, weights, strict=True):
            degrees[0].index_add_(0, part.users, weight)
            degrees[1].index_add_(0, part.items, weight)
        scales = [degree.rsqrt() for degree in degrees]
        outputs = []
        for side in range(2):
            sums = torch.zeros_like(nodes[side])
            for (level, part, reviews), weight in zip(parts, weights, strict=True):
                own, other = (part.items, part.users) if side else (part.users, part.items)
                said = reviews.flatten(1) @ torch.block_diag(*layer.by_level[side, level])
                messages = said.view_as(reviews) + nodes[1 - side].index_select(0, other)
                weight = weight * scales[1 - side].index_select(0, other)
                sums.index_add_(0, own, messages * weight[..., None])
            active = leaky_relu(sums * scales[side][..., None], SLOPE)
            kept = dropout(active, self.settings.dropout, self.training)
            outputs.append(torch.einsum("nkc,kcd->nkd", kept, layer.output[side]))
        return outputs, torch.cat(weights)

    def halves(self, nodes: Pair, facts: Pair) -> Pair:
        """Each end's half of the head's first layer. `facts` are numbers that all factors see."""
        users, items = (
            torch.einsum(
                "nkc,kch->nkh",
                torch.cat([vectors, known[:, None].expand(-1, vectors.shape[1], -1)], dim=-1),
                first,
            )
            for vectors, known, first in zip(nodes, facts, self.first, strict=True)
        )
        return users, items

    def head(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From some pairs' halves: `h^k`, each factor's shift of the rating, and `alpha^k`."""
        hidden = relu(self.second(relu(users + items)))
        shifts, logits = self.last(hidden).unbind(-1)
        return hidden, shifts, (logits * self.settings.attention).softmax(-1)

    def node_contrast(self, first: Pair, second: Pair) -> Tensor:
        """FND: a node's factor in one view against its own in the other, and another node's."""
        users, items = map(_contrast, first, second, self.node_critics)
        return users + items

    def edge_contrast(self, hidden: Tensor, texts: Tensor) -> Tensor:
        """FED: a pair's `h^k` against its own review, and against another."""
        return _contrast(hidden, self.project(texts), self.edge_critic)


def _contrast(anchors: Tensor, partners: Tensor, critic: Tensor) -> Tensor:
    """A bilinear discriminator's cross-entropy on true pairs and on shuffled ones."""
    queries = torch.einsum("nkc,kcd->nkd", anchors, critic)
    strangers = partners.index_select(0, torch.randperm(len(partners), device=partners.device))
    logits = torch.cat([(queries * partners).sum(-1), -(queries * strangers).sum(-1)])
    return binary_cross_entropy_with_logits(logits, torch.ones_like(logits))
