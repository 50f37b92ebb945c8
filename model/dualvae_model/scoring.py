"""Exact scores for one history. They depend on the model and the history, never on the request."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import boolean

from dualvae_model.arrays import Floats, Indices, Mask
from dualvae_model.compiled import FLOATS, INDICES, MATRIX, kernel
from dualvae_model.events.history import History
from dualvae_model.selection import among, mean_of_best, roughly_best
from dualvae_model.terms.blend import DUALVAE, LINKS, POPULARITY, SIZE_SAMPLE, Blend
from dualvae_model.terms.dualvae import DualVae
from dualvae_model.terms.popularity import Popularity
from dualvae_model.terms.sources import Sources
from dualvae_model.terms.term import Term

MOST_LINKED = 100
# Bounds the (items, sources) arrays, for a long history and many items.
PARTS_AT_ONCE = 1 << 20
# The links' kernel numbers the items of one call in sixteen bits.
ITEMS_AT_ONCE = (1 << 16) - 1

_POPULAR = Blend(weights={POPULARITY: 1})


@dataclass(frozen=True)
class Scorer:
    """A model's terms and their blend."""

    dualvae: DualVae
    terms: Mapping[str, Term]  # The other terms, by name.
    blend: Blend
    popularity: Popularity  # The whole score, for a history with no item of interest.

    @property
    def item_count(self) -> int:
        return len(self.dualvae.item_probabilities)

    @property
    def aspect_count(self) -> int:
        return len(self.dualvae.prototypes)

    @cached_property
    def top_aspects(self) -> Indices:
        """The aspect in which each item has its largest probability."""
        tops: Indices = self.dualvae.item_probabilities.argmax(axis=1).astype(np.int32)
        return tops

    def profile(self, history: History) -> "Profile":
        return Profile(self, history)


class Profile:
    """One history, read by every term."""

    def __init__(self, scorer: Scorer, history: History) -> None:
        personal = history.interest_count > 0
        self.scorer, self.history, self.sources = scorer, history, Sources.of(history)
        self.blend = scorer.blend if personal else _POPULAR
        self.encoding = scorer.dualvae.encode(self.sources) if personal else None
        self.terms = scorer.terms if personal else {POPULARITY: scorer.popularity}
        self.term_values = {name: term.score(self.sources) for name, term in self.terms.items()}

    @property
    def probabilities(self) -> Floats:
        """The history's aspect probabilities, which are all equal if it has no item of interest."""
        count = self.scorer.aspect_count
        return self.encoding.probabilities if self.encoding else np.full(count, 1 / count, "f4")

    @cached_property
    def most_linked(self) -> Indices:
        """The unseen items with the strongest links, on which the terms' sizes are measured."""
        if LINKS not in self.term_values:
            return self.history.items[:0]
        links = self.term_values[LINKS].values.copy()
        links[self.history.items] = 0
        return roughly_best(links, MOST_LINKED)

    @cached_property
    def sizes(self) -> dict[str, float]:
        return {
            name: mean_of_best(self.values(name, self.most_linked), SIZE_SAMPLE)
            for name in self.blend.floors
        }

    @cached_property
    def totals(self) -> Floats:
        """Every item's score without DualVAE's part."""
        if not self.term_values:
            return np.zeros(self.scorer.item_count, np.float32)
        values = {name: scored.values for name, scored in self.term_values.items()}
        return self.blend.total(values, self.sizes, self.history.items)

    def values(self, name: str, items: Indices) -> Floats:
        """One term's unweighted values."""
        if name == DUALVAE and self.encoding:
            return self.scorer.dualvae.score(self.encoding, items)[0]
        return self.term_values[name].values.take(items)

    def scores(self, items: Indices, boost: Floats | None = None) -> Floats:
        """A boost multiplies each aspect's part of the score by its factor."""
        if boost is not None:
            return _boosted(self.by_aspect(items), boost)
        scores = self.totals.take(items)
        if self.encoding:
            scores += self._weighted({DUALVAE: self.values(DUALVAE, items)}, items)
        return scores

    def by_aspect(self, items: Indices) -> Floats:
        """The distinct items' scores as (items, aspects)."""
        step = min(max(PARTS_AT_ONCE // (len(self.sources) + 1), 1), ITEMS_AT_ONCE)
        if len(items) > step:
            starts = range(0, len(items), step)
            return np.concatenate([self.by_aspect(items[at : at + step]) for at in starts])
        parts = self._dualvae_by_aspect(items)
        if self.term_values:
            parts += self._divided(items, *self.term_values, summed=True)[:, 0]
        return parts

    def _dualvae_by_aspect(self, items: Indices) -> Floats:
        """DualVAE's part, divided in proportion to its rates, as (items, aspects)."""
        if not self.encoding:
            return np.zeros((len(items), self.scorer.aspect_count), np.float32)
        values, shares = self.scorer.dualvae.score(self.encoding, items)
        return self._weighted({DUALVAE: values}, items)[:, None] * shares

    def term_parts(self, item: int) -> dict[str, Floats]:
        """One item's score by term, and each of those as (sources + 1, aspects)."""
        items, dualvae, parts = np.array([item], np.int32), self.scorer.dualvae, {}
        if self.encoding:
            by_aspect = self._dualvae_by_aspect(items)[0]
            parts[DUALVAE] = dualvae.by_source(self.encoding, self.sources, item, by_aspect).T
        for name in self.term_values:
            parts[name] = self._divided(items, name, summed=False)[0]
        return parts

    def has_seen(self, items: Indices) -> Mask:
        return among(self.history.items, items)

    def _divided(self, items: Indices, *names: str, summed: bool) -> Floats:
        """What the named terms give, divided among the sources and then among the aspects."""
        by_source = self._weighted({n: self.term_values[n].by_source(items) for n in names}, items)
        probabilities = self.scorer.dualvae.item_probabilities
        return _among_aspects(by_source, probabilities, self.sources.items, items, summed)

    def _weighted(self, values: Mapping[str, Floats], items: Indices) -> Floats:
        return self.blend.total(values, self.sizes, self.has_seen(items))


@kernel(MATRIX, FLOATS, exact=True)
def _boosted(parts: Floats, boost: Floats) -> Floats:
    """Not a matrix product, whose rounding would depend on how many items there are."""
    scores: Floats = (parts * boost).sum(axis=1)
    return scores


@kernel(MATRIX, MATRIX, INDICES, INDICES, boolean)
def _among_aspects(
    by_source: Floats, probabilities: Floats, sources: Indices, items: Indices, summed: bool
) -> Floats:
    """What source `j` adds to item `i` divides by `c_j^a c_i^a`, and the rest by `c_i^a`.

    The result is (items, sources + 1, aspects), or (items, 1, aspects) if `summed`.
    """
    aspects, tiny = probabilities.shape[1], np.float32(1e-15)
    parts = np.zeros((len(items), 1 if summed else len(sources) + 1, aspects), np.float32)
    of_sources = np.ones((len(sources) + 1, aspects), np.float32)
    of_sources[:-1] = probabilities[sources] + tiny
    for row, item in enumerate(items):
        for place in range(len(of_sources)):
            if by_source[row, place] == 0:
                continue
            overlap, column = np.float32(0), place * (1 - summed)
            for aspect in range(aspects):
                overlap += of_sources[place, aspect] * probabilities[item, aspect]
            amount = by_source[row, place] / overlap
            for aspect in range(aspects):
                product = of_sources[place, aspect] * probabilities[item, aspect]
                parts[row, column, aspect] += amount * product
    return parts
