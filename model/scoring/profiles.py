"""Scores for one history. A score depends on the bundle and the history, never on the request."""

from abc import ABC, abstractmethod

import numpy as np

from model.scoring import kernels, sketch
from model.scoring.arrays import Floats, Indices, Mask
from model.scoring.bundle import Formula, Sketch, Weights
from model.scoring.encoder import Encoder
from model.scoring.history import History

BASE_CANDIDATES = 100
SCALE_SAMPLE = 20
# The most blocks of the sketch that the head of a plain list is sought in.
PROBED_BLOCKS = 192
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
        if history.signals.any():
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
        totals = latent + links
        if boost is None:
            return totals, totals[:, None] * shares
        parts = totals[:, None] * shares * boost
        return parts.sum(axis=1), parts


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
        found: Indices = kernels.shortlist(scores, count)
        return found


class Personal(Profile):
    """The latent part plus the links, each on a scale set by the history's base candidates."""

    def __init__(self, scorer: Scorer, history: History) -> None:
        super().__init__(scorer, history)
        formula = scorer.formula
        self.evidence = history.interests()
        self.strengths = self.evidence.recency(formula.half_life)
        self.encoding = scorer.encoder.encode(self.evidence.items, self.strengths)
        self._vectors = self.encoding.vectors / formula.tau
        self._gates = formula.gate(self.encoding.probabilities)
        self.links = kernels.link_totals(*scorer.links, self.evidence.items, self.strengths)
        self.sizes = history.head.sizes if history.head else self._sizes()
        self.latent_scale = formula.latent_weight / self.sizes[0]
        self.links_scale = (1 - formula.latent_weight) / self.sizes[1]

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
        found: tuple[Floats, Floats] = kernels.latent_scores(
            self._vectors,
            self._gates,
            scorer.weights.item_latents,
            scorer.item_weights,
            items,
            formula.published,
            formula.power,
            formula.focus,
        )
        return found

    def split(self, items: Indices) -> tuple[Floats, Floats, Floats]:
        latents, shares = self.latents(items)
        return self.latent_scale * latents, self.links_scale * self.links.take(items), shares

    def shortlist(
        self, eligible: Mask, boost: Floats | None, count: int, *, probe: bool
    ) -> Indices:
        plan, blocks, formula = self.scorer.sketch, self.scorer.blocks, self.scorer.formula
        gates = self._gates if boost is None else self._gates * (boost + 1e-6)
        queries = sketch.queries_for(plan.affinities, self._vectors, gates)
        if partial := probe and len(blocks) > PROBED_BLOCKS:
            promise = np.vecdot(plan.centres, queries[plan.groups])
            blocks = blocks[np.argpartition(promise, -PROBED_BLOCKS)[-PROBED_BLOCKS:]]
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
        rows, columns = np.divmod(kernels.shortlist(estimates.ravel(), count), sketch.BLOCK)
        items: Indices = plan.items[blocks[rows], columns]
        if partial or boost is not None:
            base = self.base()
            return np.union1d(items, base[eligible[base]])
        return items

    def _sizes(self) -> tuple[float, float]:
        """`Z`, for the latent part and for the links."""
        base, formula = self.base(), self.scorer.formula
        return (
            max(kernels.mean_of_best(self.latents(base)[0], SCALE_SAMPLE), formula.latent_floor),
            max(kernels.mean_of_best(self.links.take(base), SCALE_SAMPLE), formula.links_floor),
        )
