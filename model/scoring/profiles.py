"""Scores for one history. A score depends on the bundle and the history, never on the request."""

from functools import cached_property
from typing import Literal

import numpy as np

from model.scoring import kernels
from model.scoring.arrays import Floats, Indices
from model.scoring.bundle import Formula, Weights
from model.scoring.encoder import TINY, Encoder
from model.scoring.history import History
from model.scoring.sketch import Sketch

BASE_CANDIDATES = 100
SCALE_SAMPLE = 20

Source = Literal["personal", "popular", "repeat"]


class Scorer:
    """A model's weights, prepared for scoring."""

    def __init__(self, weights: Weights, formula: Formula) -> None:
        self.weights, self.formula = weights, formula
        self.encoder = Encoder(weights, formula)
        self.links = (weights.link_offsets, weights.link_targets, weights.link_weights)
        self.item_weights = self.gate(weights.item_probabilities) * weights.item_scales[:, None]
        self.item_count, self.aspect_count = weights.item_probabilities.shape
        self.sketch = Sketch(weights.item_latents, weights.item_probabilities, self.item_weights)

    def gate(self, probabilities: Floats) -> Floats:
        """The factor that aspect probabilities put on a rate."""
        return probabilities if self.formula.published else np.sqrt(probabilities + TINY)

    def profile(self, history: History) -> "Profile":
        if history.signals.any():
            return Personal(self, history)
        return Counted(self, history, "popular", self.weights.popularity)

    def repeats(self, history: History) -> "Counted":
        scores = np.zeros(self.item_count, np.float32)
        scores[history.items] = history.repeat_scores()
        return Counted(self, history, "repeat", scores)


class Counted:
    """Scores that come from counting, split by each item's own aspect probabilities."""

    estimable = True

    def __init__(self, scorer: Scorer, history: History, source: Source, scores: Floats) -> None:
        self.scorer, self.history, self.source, self._scores = scorer, history, source, scores

    def estimates(self, boost: Floats | None) -> Floats:
        if boost is None:
            return self._scores
        return self._scores * (self.scorer.weights.item_probabilities @ boost)

    def scores(self, items: Indices, boost: Floats | None) -> Floats:
        return self._scores[items] if boost is None else np.vecdot(self.parts(items)[0], boost)

    def parts(self, items: Indices) -> tuple[Floats, Floats]:
        parts = self.scorer.weights.item_probabilities[items] * self._scores[items, None]
        return parts, np.zeros_like(parts)


class Personal:
    """The latent part plus the links, each on a scale set by the history's base candidates."""

    source: Source = "personal"

    def __init__(self, scorer: Scorer, history: History) -> None:
        self.scorer, self.history = scorer, history
        formula = scorer.formula
        self.estimable = not formula.published
        self.evidence = history.interests()
        self.strengths = self.evidence.recency(formula.half_life)
        self.encoding = scorer.encoder.encode(self.evidence.items, self.strengths)
        self._vectors = self.encoding.vectors / formula.tau
        self._gates = scorer.gate(self.encoding.probabilities)
        self._links = kernels.link_totals(*scorer.links, self.evidence.items, self.strengths)
        unseen = self._links.copy()
        unseen[history.items] = 0
        self.base = kernels.shortlist(unseen, BASE_CANDIDATES)
        self.latent_size = max(_size(self.latents(self.base)), formula.latent_floor)
        self.links_size = max(_size(self._links[self.base]), formula.links_floor)
        self.latent_scale = formula.latent_weight / self.latent_size
        self.links_scale = (1 - formula.latent_weight) / self.links_size

    def estimates(self, boost: Floats | None) -> Floats:
        """Roughly `scores`, for every item, at a fraction of the cost."""
        scorer = self.scorer
        estimates = scorer.sketch.latents(self._vectors, self._gates, boost, scorer.formula.power)
        estimates *= self.latent_scale
        estimates += self.links_scale * self.links(boost)
        return estimates

    def scores(self, items: Indices, boost: Floats | None) -> Floats:
        if boost is None:
            latents = self.latents(items)
        else:
            latents = np.vecdot(self._latents(items)[0], boost)
        return self.latent_scale * latents + self.links_scale * self.links(boost)[items]

    def latents(self, items: Indices) -> Floats:
        """The items' unscaled latent parts."""
        return self._latents(items)[1]

    def links(self, boost: Floats | None) -> Floats:
        """Every item's unscaled links."""
        if boost is None:
            return self._links
        scales = np.vecdot(self.source_parts, boost)
        return kernels.link_totals(*self.scorer.links, self.evidence.items, scales)

    def parts(self, items: Indices) -> tuple[Floats, Floats]:
        """The latent part and the links of distinct items, each as (items, aspects)."""
        sources = self.evidence.items
        links = kernels.link_parts(*self.scorer.links, sources, self.source_parts, items)
        return self.latent_scale * self._latents(items)[0], self.links_scale * links

    @cached_property
    def source_parts(self) -> Floats:
        """How each history item's links divide among the aspects, as (history, aspects)."""
        probabilities = self.scorer.weights.item_probabilities.take(self.evidence.items, axis=0)
        return probabilities * self.strengths[:, None]

    def _latents(self, items: Indices) -> tuple[Floats, Floats]:
        scorer = self.scorer
        return kernels.latent_parts(
            self._vectors,
            self._gates,
            scorer.weights.item_latents,
            scorer.item_weights,
            items,
            scorer.formula.published,
            scorer.formula.power,
        )


Profile = Personal | Counted


def _size(scores: Floats) -> float:
    """The mean of the best few scores."""
    if len(scores) > SCALE_SAMPLE:
        scores = np.partition(scores, -SCALE_SAMPLE)[-SCALE_SAMPLE:]
    return sum(scores.tolist()) / max(len(scores), 1)
