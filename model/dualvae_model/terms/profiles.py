"""Scores for one history. A score depends on the bundle and the history, never on the request."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.events.history import History
from dualvae_model.retrieval import sketch
from dualvae_model.store.bundle import Formula, Sketch, Weights
from dualvae_model.terms import kernels
from dualvae_model.terms.encoder import Encoder

BASE_CANDIDATES = 100
SCALE_SAMPLE = 20
GUESSED_FOCUS = 2
BOOST_WIDENING, MUTE_WIDENING, WIDEST = 5, 700, 12_000


class Scorer:
    """A model's weights, prepared for scoring."""

    def __init__(self, weights: Weights, formula: Formula, sketch: Sketch) -> None:
        self.weights, self.formula, self.sketch = weights, formula, sketch
        self.encoder = Encoder(weights, formula)
        self.links = (weights.link_offsets, weights.link_targets, weights.link_weights)
        self.item_weights = weights.gated(formula)
        self.item_shares = formula.gate(weights.item_probabilities) ** formula.focus
        self.item_shares /= self.item_shares.sum(axis=1, keepdims=True)
        self.item_count, self.aspect_count = weights.item_probabilities.shape
        self.blocks = np.arange(len(sketch.items), dtype=np.int32)

    def profile(self, history: History) -> "Profile":
        if history.interest_count:
            return Personal(self, history)
        return Counted(self, history, self.weights.popularity)

    def repeats(self, history: History) -> "Counted":
        scores = np.zeros(self.item_count, np.float32)
        scores[history.items] = history.repeat_scores()
        return Counted(self, history, scores)


class Profile(ABC):
    def __init__(self, scorer: Scorer, history: History) -> None:
        self.scorer, self.history = scorer, history

    @abstractmethod
    def split(self, items: Indices) -> tuple[Floats, Floats, Floats]:
        """The items' latent parts, their links, and how both divide among the aspects."""

    @abstractmethod
    def shortlist(
        self, eligible: Mask, boost: Floats | None, count: int, *, probe: bool
    ) -> Indices:
        """About `count` likely items, or fewer if it can't tell. `probe` allows a partial scan."""

    def scored(self, items: Indices, boost: Floats | None) -> tuple[Floats, Floats]:
        """The items' scores, and those scores by aspect."""
        latent, links, shares = self.split(items)
        return by_aspect(latent + links, shares, boost)


def by_aspect(totals: Floats, shares: Floats, boost: Floats | None) -> tuple[Floats, Floats]:
    if boost is None:
        return totals, totals[:, None] * shares
    return kernels.boosted(totals, shares, boost)


class Counted(Profile):
    """Scores that come from counting, split by each item's own aspect probabilities."""

    def __init__(self, scorer: Scorer, history: History, scores: Floats) -> None:
        super().__init__(scorer, history)
        self._scores = scores

    def split(self, items: Indices) -> tuple[Floats, Floats, Floats]:
        scores = self._scores[items]
        return scores, np.zeros_like(scores), self.scorer.item_shares[items]

    def shortlist(
        self, eligible: Mask, boost: Floats | None, count: int, *, probe: bool
    ) -> Indices:
        scores = self._scores * eligible
        if boost is not None:
            scores *= self.scorer.item_shares @ boost
        return kernels.shortlist(scores, count)


class Personal(Profile):
    """The latent part plus the links, each on a scale set by the history's base candidates."""

    def __init__(self, scorer: Scorer, history: History) -> None:
        super().__init__(scorer, history)
        formula = scorer.formula
        self.evidence = history.interests()
        self.strengths = self.evidence.recency(formula.half_life)
        self.encoding = scorer.encoder.encode(self.evidence.items, self.strengths)
        self._vectors = self.encoding.vectors / formula.tau
        self._steps = self._vectors * scorer.weights.latent_step
        self._gates = formula.gate(self.encoding.probabilities)
        self.links = kernels.link_totals(*scorer.links, self.evidence.items, self.strengths)
        self.sizes = history.head.sizes if history.head else self._sizes()
        self.latent_scale = formula.latent_weight / self.sizes[0]
        self.links_scale = (1 - formula.latent_weight) / self.sizes[1]

    @cached_property
    def base(self) -> Indices:
        """The unseen items with the strongest links."""
        seen = self.history.items
        kept, self.links[seen] = self.links[seen], 0
        found: Indices = kernels.shortlist(self.links, BASE_CANDIDATES)
        self.links[seen] = kept
        return found

    def latents(self, items: Indices) -> tuple[Floats, Floats]:
        """The items' unscaled latent parts, and the aspects' shares."""
        scorer, formula = self.scorer, self.scorer.formula
        return kernels.latent_scores(
            self._steps,
            self._gates,
            scorer.weights.item_latents,
            scorer.item_weights,
            items,
            formula.published,
            formula.power,
            formula.focus,
        )

    def split(self, items: Indices) -> tuple[Floats, Floats, Floats]:
        latents, shares = self.latents(items)
        return self.latent_scale * latents, self.links_scale * self.links.take(items), shares

    def shortlist(
        self, eligible: Mask, boost: Floats | None, count: int, *, probe: bool
    ) -> Indices:
        plan, blocks, formula = self.scorer.sketch, self.scorer.blocks, self.scorer.formula
        queries = self.queries(boost)
        if probe and len(blocks) > plan.probes:
            blocks = blocks.take(self.promises(queries).argpartition(-plan.probes)[-plan.probes :])
        estimates = sketch.latent_estimates(
            plan.codes, plan.weights, plan.groups, blocks, queries, self._gates, formula.power
        )
        sketch.add_links(
            estimates, self.latent_scale, self.links, self.links_scale, plan.items, blocks, eligible
        )
        if boost is not None:
            focus = min(formula.focus, GUESSED_FOCUS)
            sketch.apply_boost(estimates, plan.weights, blocks, self._gates, boost, focus)
            # That is a guess, and worst where the user's main aspects are all but muted.
            muted = float(self.encoding.probabilities[boost < boost.max() / 8].sum())
            count = round(min(count * (BOOST_WIDENING + MUTE_WIDENING * muted**2), WIDEST))
        places = kernels.shortlist(estimates.ravel(), count)
        return sketch.items_at(plan.items, blocks, places, self.base, eligible)

    def queries(self, boost: Floats | None = None) -> Floats:
        gates = self._gates if boost is None else self._gates * (boost + 1e-6)
        return sketch.queries_for(self.scorer.sketch.affinities, self._vectors, gates)

    def promises(self, queries: Floats) -> Floats:
        plan = self.scorer.sketch
        return sketch.promises(plan.centres, plan.peaks, plan.groups, queries, self._gates)

    def _sizes(self) -> tuple[float, float]:
        """`Z`, for the latent part and for the links."""
        base, formula = self.base, self.scorer.formula
        return (
            max(kernels.mean_of_best(self.latents(base)[0], SCALE_SAMPLE), formula.latent_floor),
            max(kernels.mean_of_best(self.links.take(base), SCALE_SAMPLE), formula.links_floor),
        )
