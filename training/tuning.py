"""Choose the blend on held-out pairs, and report the result beside popularity."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from model.scoring import kernels
from model.scoring.arrays import Floats, Indices, Mask, best
from model.scoring.history import History
from model.scoring.profiles import SCALE_SAMPLE, Counted, Personal, Scorer
from model.scoring.ranking import Rules, eligible_items, profile_ranking
from training.fitted import FLOOR_QUANTILE, Fitted
from training.metrics import CUTOFFS, figures, ndcg, recall
from training.parallel import for_rows
from training.settings import Blend

GRID = {
    "alpha": (-0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5),
    "sharpness": (0.85, 1, 1.2, 1.4, 1.7),
    "kappa": (-0.9, -0.6, -0.3, 0, 0.3, 0.6),
    "latent_weight": (0.25, 0.4, 0.55, 0.7, 0.8),
    "power": (0.5, 0.75, 1),
}
TIME_GRID = {"trend": (0, 0.25, 0.5, 0.75, 1), "half_life": (0, 100, 25, 6)}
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
        self.hits, self.present, self.base = np.zeros((3, *shape), bool)
        self.sizes = np.array([len(truth) for truth in truths])
        self.links = lru_cache(8)(self._links)
        anything = Rules(np.ones(scorer.item_count, bool))

        def likely(row: int) -> tuple[Indices, Floats, Mask, Mask, Floats]:
            profile = Personal(scorer, histories[row])
            eligible = eligible_items(profile.history, anything)
            items = profile.shortlist(eligible, None, POOL, probe=True)
            latents, links = profile.latents(items)[0], profile.links[items]
            kept = best(profile.latent_scale * latents + profile.links_scale * links, POOL)
            items = items[kept]
            hits, base = (np.isin(items, x, kind="table") for x in (truths[row], profile.base()))
            return items, latents[kept] ** (1 / scorer.formula.power), hits, base, profile.strengths

        self._sources = []
        for row, (*columns, strengths) in enumerate(for_rows(likely, len(histories))):
            filled = np.s_[row, : len(columns[0])]
            self.items[filled], self.latents[filled], self.hits[filled], self.base[filled] = columns
            self.present[filled] = True
            self._sources.append((histories[row].interests().items, strengths))

    def _links(self, alpha: float, sharpness: float) -> Floats:
        weights = self.fitted.weights
        links = (
            weights.link_offsets,
            weights.link_targets,
            self.fitted.link_weights(alpha, sharpness),
        )
        rows = zip(self._sources, self.items, strict=True)
        return np.stack([kernels.link_totals(*links, *sources)[items] for sources, items in rows])

    def merits(self, blend: Blend) -> NDArray[np.float64]:
        """Each history's accuracy under the blend."""
        to_rates, to_links = self.fitted.item_factors(blend)
        latents = _scaled((self.latents * to_rates[self.items]) ** blend.power, self.base)
        links = _scaled(self.links(blend.alpha, blend.sharpness) * to_links[self.items], self.base)
        scores = blend.latent_weight * latents + (1 - blend.latent_weight) * links
        order = np.argsort(np.where(self.present, -scores, np.inf), axis=1)[:, : max(CUTOFFS)]
        hits = np.take_along_axis(self.hits, order, axis=1)
        return recall(hits, self.sizes, 20) + sum(ndcg(hits, self.sizes, k) for k in CUTOFFS)


def _scaled(scores: Floats, base: Mask) -> Floats:
    sizes = np.partition(scores * base, -SCALE_SAMPLE)[:, -SCALE_SAMPLE:].sum(axis=1)
    sizes /= base.sum(axis=1).clip(1, SCALE_SAMPLE)
    floor = np.quantile(sizes[sizes > 0], FLOOR_QUANTILE) if (sizes > 0).any() else 1
    scaled: Floats = scores / np.maximum(sizes, floor)[:, None]
    return scaled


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

    for name in free * ROUNDS:
        others = [blend.model_copy(update={name: value}) for value in (TIME_GRID | GRID)[name]]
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
