"""Choose the blend on held-out pairs, and report the result beside popularity."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache

import numba
import numpy as np
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Mask, best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import History
from dualvae_model.retrieval.ranking import profile_ranking
from dualvae_model.terms import kernels
from dualvae_model.terms.profiles import SCALE_SAMPLE, Counted, Personal, Scorer
from dualvae_training.assembly.fitted import FLOOR_QUANTILE, Fitted
from dualvae_training.parallel import for_rows
from dualvae_training.settings import Blend
from dualvae_training.validation.metrics import CUTOFFS, figures, ndcg, recall

Sparse = tuple[NDArray[np.int64], Indices, Floats]

GRID = {
    "alpha": (-0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    "sharpness": (0.85, 1, 1.2, 1.4, 1.7, 2),
    "kappa": (-0.9, -0.6, -0.3, 0, 0.3, 0.6),
    "latent_weight": (0.25, 0.4, 0.55, 0.7, 0.8),
    "power": (0.5, 0.75, 1),
}
TIME_GRID = {"trend": (0, 0.25, 0.5, 0.75, 1, 1.5), "half_life": (0, 100, 25, 6)}
TIME_START = {"trend": 0.5, "half_life": 25}
FEWEST_HISTORIES = 20
POOL = 300
ROUNDS = 2


class Pool:
    """Each history's likely items with their raw scores, so that trying a blend is arithmetic."""

    def __init__(
        self,
        fitted: Fitted,
        half_life: float,
        histories: Sequence[History],
        truths: Sequence[Indices],
    ) -> None:
        self.fitted = fitted
        scorer = fitted.scorer(Blend(alpha=0, half_life=half_life))
        shape = (len(histories), POOL)
        self.items = np.zeros(shape, np.int32)
        self.latents = np.zeros(shape, np.float32)
        self.hits, self.base = np.zeros((2, *shape), bool)
        self.lengths = np.zeros(len(histories), np.int32)
        self.sizes = np.array([len(truth) for truth in truths])
        # Each try moves one setting, which leaves one of the two parts as it was.
        self._latent_part, self._links_part = map(
            lru_cache(4), (self._latent_part_of, self._links_part_of)
        )
        anything = Rules(np.ones(scorer.item_count, bool))

        def likely(row: int) -> tuple[Indices, Floats, Mask, Mask]:
            profile = Personal(scorer, histories[row])
            eligible = anything.eligible(profile.history)
            items = profile.shortlist(eligible, None, POOL, probe=True)
            latents, links = profile.latents(items)[0], profile.links[items]
            kept = best(profile.latent_scale * latents + profile.links_scale * links, POOL)
            items = items[kept]
            marks = np.zeros((2, scorer.item_count), bool)
            marks[0, truths[row]] = marks[1, profile.base] = True
            hits, base = marks.take(items, axis=1)
            return items, latents[kept] ** (1 / scorer.formula.power), hits, base

        sources = [history.interests() for history in histories]
        self._sources = (
            np.cumsum([0, *(len(source.items) for source in sources)]),
            np.concatenate([source.items for source in sources]),
            np.concatenate([source.recency(half_life) for source in sources]),
        )
        for row, columns in enumerate(for_rows(likely, len(histories))):
            filled = np.s_[row, : len(columns[0])]
            self.items[filled], self.latents[filled], self.hits[filled], self.base[filled] = columns
            self.lengths[row] = len(columns[0])

    def merits(self, blend: Blend) -> NDArray[np.float64]:
        """Each history's accuracy under the blend."""
        latents = self._latent_part(Blend(**blend.model_dump(include={"kappa", "power", "trend"})))
        links = self._links_part(Blend(**blend.model_dump(include={"alpha", "sharpness", "trend"})))
        scores = blend.latent_weight * latents + (1 - blend.latent_weight) * links
        hits = _hits_by_rank(scores, self.hits, self.lengths, max(CUTOFFS))
        return recall(hits, self.sizes, 20) + sum(ndcg(hits, self.sizes, k) for k in CUTOFFS)

    def _latent_part_of(self, blend: Blend) -> Floats:
        to_rates = self.fitted.rate_factors(blend)
        return self._scaled((self.latents * to_rates.take(self.items)) ** blend.power)

    def _links_part_of(self, blend: Blend) -> Floats:
        weights = self.fitted.weights
        links = (weights.link_offsets, weights.link_targets, self.fitted.link_weights(blend))
        return self._scaled(_link_totals(links, self._sources, self.items))

    def _scaled(self, scores: Floats) -> Floats:
        sizes = _sizes(scores, self.base)
        floor = np.quantile(sizes[sizes > 0], FLOOR_QUANTILE) if (sizes > 0).any() else 1
        scaled: Floats = np.divide(scores, np.maximum(sizes, floor)[:, None])
        return scaled


@numba.njit(cache=True, parallel=True)
def _link_totals(links: Sparse, sources: Sparse, items: Indices) -> Floats:
    totals, (offsets, indices, strengths) = np.empty(items.shape, np.float32), sources
    for row in numba.prange(len(items)):
        part = slice(offsets[row], offsets[row + 1])
        totals[row] = kernels.link_totals(*links, indices[part], strengths[part])[items[row]]
    return totals


@numba.njit(cache=True, parallel=True)
def _sizes(scores: Floats, base: Mask) -> Floats:
    sizes = np.empty(len(scores), np.float32)
    for row in numba.prange(len(scores)):
        sizes[row] = kernels.mean_of_best(scores[row][base[row]], SCALE_SAMPLE)
    return sizes


@numba.njit(cache=True)
def _hits_by_rank(scores: Floats, hits: Mask, lengths: Indices, depth: int) -> Mask:
    """Counting the scores above each hit is cheaper than sorting them all."""
    found = np.zeros((len(scores), depth), np.bool_)
    for row, line in enumerate(scores):
        for place in np.flatnonzero(hits[row]):
            own, rank = line[place], 0
            for other in range(lengths[row]):
                rank += (line[other] > own) | ((line[other] == own) & (other < place))
            if rank < depth:
                found[row, rank] = True
    return found


def choose_blend(
    fitted: Fitted,
    start: Blend,
    histories: Sequence[History],
    truths: Sequence[Indices],
    *,
    timed: bool,
) -> Blend:
    """Move one setting at a time, and only for a gain that stands out from its standard error."""
    free = [
        name for name in (TIME_GRID if timed else {}) | GRID if name not in start.model_fields_set
    ]
    blend = start.model_copy(update={name: TIME_START[name] for name in free if name in TIME_START})
    if len(histories) < FEWEST_HISTORIES:
        return blend
    pool = cache(lambda half_life: Pool(fitted, half_life, histories, truths))
    merits = cache(lambda blend: pool(blend.half_life).merits(blend))

    caution = 1 if len(histories) < 1000 else 0.5

    def sure_gain(candidate: Blend) -> float:
        gains = merits(candidate) - merits(blend)
        return float(gains.mean() - caution * gains.std() / np.sqrt(len(gains)))

    def climb(name: str, values: Iterable[float]) -> Iterator[Blend]:
        """The blends along these values, for as long as they get better."""
        last = blend
        for value in values:
            other = blend.model_copy(update={name: value})
            if merits(other).mean() <= merits(last).mean():
                return
            yield (last := other)

    for name in free * ROUNDS:
        values = (TIME_GRID | GRID)[name]
        at = values.index(getattr(blend, name))
        others = [*climb(name, values[at + 1 :]), *climb(name, reversed(values[:at]))]
        better = [other for other in others if sure_gain(other) > 0]
        blend = max(better, key=lambda other: merits(other).mean(), default=blend)
    return blend


def validate(
    scorer: Scorer, histories: Sequence[History], truths: Sequence[Indices], *, popular: bool
) -> dict[str, float]:
    rules = Rules(np.ones(scorer.item_count, bool))

    def listed(row: int) -> Indices:
        history, popularity = histories[row], scorer.weights.popularity
        profile = Counted(scorer, history, popularity) if popular else scorer.profile(history)
        return profile_ranking(profile, rules, max(CUTOFFS)).items

    return figures(for_rows(listed, len(histories)), truths, scorer.item_count)
