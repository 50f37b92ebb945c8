"""DGCLR's loop. Each step hides some reviews from the graph, and predicts their ratings."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from dualvae_model.errors import UserError
from dualvae_model.networks.dgclr import Edges, Network, Pair
from dualvae_model.networks.review_settings import ReviewSettings
from dualvae_training.fitting.spectral import cluster_centres, spectral_vectors
from dualvae_training.progress import Track, untracked
from dualvae_training.reviews.biases import FACTS, Biases, tuned_biases
from dualvae_training.reviews.graph import Graph, Split

HIDDEN_SHARE = 0.2
VIEW_SHARE = 0.2
STEPS_A_ROUND = 10
PATIENCE = 4
ID_SIZE = 0.3
# Free id embeddings learn the training ratings by heart within a few dozen steps.
ID_RATE = 0.01
WEIGHT_DECAY = 0.1
AVERAGING = 0.9


@dataclass(frozen=True)
class Prediction:
    ratings: Tensor
    hidden: Tensor
    shifts: Tensor  # (pairs, factors): what each factor adds to the biases.
    weights: Tensor


@dataclass(frozen=True)
class Embedded:
    """All that the network makes of one graph."""

    halves: Pair
    biases: Pair
    edge_weights: Tensor


@dataclass(frozen=True)
class ReviewModel:
    network: Network
    baseline: Biases

    def embed(self, edges: Edges, sampled: Edges | None = None) -> Embedded:
        """Messages pass along `sampled`, if given. Their scaling makes up for the missing ones."""
        biases = self.baseline.solve(edges)
        nodes, edge_weights = self.network.propagate(sampled or edges)
        halves = self.network.halves(nodes, self.baseline.facts(edges, biases))
        return Embedded(halves, biases, edge_weights)

    def predict(self, embedded: Embedded, users: Tensor, items: Tensor) -> Prediction:
        halves, biases = embedded.halves, embedded.biases
        hidden, shifts, weights = self.network.head(
            halves[0].index_select(0, users), halves[1].index_select(0, items)
        )
        ratings = biases[0][users] + biases[1][items] + (shifts * weights).sum(1)
        return Prediction(ratings, hidden, shifts, weights)

    def loss(self, edges: Edges) -> Tensor:
        settings = self.network.settings
        draws, share = torch.rand_like(edges.ratings), min(1, settings.sampled_edges / len(edges))
        # The review with the lowest draw is always hidden, and the one with the highest never.
        shown = draws > draws.min().clamp(min=HIDDEN_SHARE * share).minimum(draws.median())
        targets, graph = edges[~shown], edges[shown]
        embedded = self.embed(graph, _some(graph, share) if share < 1 else None)
        prediction = self.predict(embedded, targets.users, targets.items)
        loss = (prediction.ratings - targets.ratings).square().mean()
        if settings.edge_contrast:
            contrast = self.network.edge_contrast(prediction.hidden, targets.texts)
            loss = loss + settings.edge_contrast * contrast
        if settings.node_contrast:
            views = (self.network.propagate(_some(edges, VIEW_SHARE * share))[0] for _ in range(2))
            loss = loss + settings.node_contrast * self.network.node_contrast(*views)
        return loss


def _some(edges: Edges, share: float) -> Edges:
    draws = torch.rand_like(edges.ratings)
    return edges[draws <= draws.min().clamp(min=share)]


def fit_reviews(
    graph: Graph, split: Split, settings: ReviewSettings, seed: int, track: Track = untracked
) -> ReviewModel:
    """The running average of the weights, as it was when its validation error was lowest."""
    torch.manual_seed(seed)
    training, validation = graph.edges(split.training), graph.edges(split.validation)
    baseline = tuned_biases(graph.sizes, training, validation)
    network = _start(training, graph.sizes, settings).to(training.users.device)
    shared = [p for name, p in network.named_parameters() if not name.startswith("ids.")]
    groups: list[dict[str, Any]] = [
        {"params": shared},
        {"params": network.ids.parameters(), "lr": ID_RATE * settings.learning_rate},
    ]
    optimiser = torch.optim.AdamW(
        groups, settings.learning_rate, weight_decay=WEIGHT_DECAY, fused=True
    )
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING)).eval()
    assert isinstance(average.module, Network)
    learner, judged = ReviewModel(network, baseline), ReviewModel(average.module, baseline)
    best, errors = judged, []
    for first in track(range(0, settings.steps, STEPS_A_ROUND), "Fitting"):
        for _ in range(min(STEPS_A_ROUND, settings.steps - first)):
            optimiser.zero_grad()
            learner.loss(training).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            average.update_parameters(network)
        with torch.no_grad():
            found = judged.predict(judged.embed(training), validation.users, validation.items)
        errors.append(graph.error(found.ratings, validation))
        if not math.isfinite(errors[-1]):
            raise UserError(
                f"The fit diverged at learning_rate={settings.learning_rate:g}. Try a lower one."
            )
        if errors[-1] == min(errors):
            best = deepcopy(judged)
        elif min(errors[-PATIENCE:]) > min(errors):
            break
    return best


def _start(training: Edges, sizes: tuple[int, int], settings: ReviewSettings) -> Network:
    pairs = (training.users.cpu().numpy(), training.items.cpu().numpy())
    matrix = csr_array((np.ones(len(training), np.float32), pairs), shape=sizes)
    users, items = spectral_vectors(matrix, settings.width)
    # The prototypes start as topics, so the tone is left out.
    topics = training.texts.cpu() * (torch.arange(settings.width) > 0)
    centres = cluster_centres(topics, topics.any(dim=1) + 1e-9, settings.factors)
    size = ID_SIZE * math.sqrt(settings.width)
    return Network((users * size, items * size), FACTS, centres, settings)
