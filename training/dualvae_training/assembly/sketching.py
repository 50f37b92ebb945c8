"""Lay the item latents out for the quick scan in `dualvae_model.retrieval.sketch`."""

import math
from dataclasses import replace

import numpy as np

from dualvae_model.arrays import Floats, Places, best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import NO_HISTORY, Histories, History
from dualvae_model.retrieval.ranking import SHORT
from dualvae_model.retrieval.shortlists import block_estimates, shortlist
from dualvae_model.retrieval.sketch import BLOCK, ITEM_SCALE, Sketch
from dualvae_model.scoring import Scorer
from dualvae_model.selection import roughly_best
from dualvae_model.terms.dualvae import DualVae, unit

FEWEST_PROBES, MOST_PROBES = 32, 192
TRIALS, TRIED_DEPTH, MISSED_SHARE = 250, 20, 0.001


def sketch_of(dualvae: DualVae) -> Sketch | None:
    """None for rates that saturate, which the scan cannot follow."""
    if dualvae.saturates:
        return None
    probabilities, gated = dualvae.item_probabilities, dualvae.item_gates
    means = np.einsum("ia,iaw->iw", probabilities * dualvae.latent_step, dualvae.item_latents)
    tops = probabilities.argmax(axis=1)
    groups = [np.flatnonzero(tops == aspect) for aspect in range(probabilities.shape[1])]
    if len(means) > FEWEST_PROBES * BLOCK:
        groups = [_like_with_like(group, means) for group in groups]
    padded = [np.append(group, np.full(-len(group) % BLOCK, -1)) for group in groups]
    items = np.concatenate(padded).astype(np.int32).reshape(-1, BLOCK)
    real = (items >= 0)[..., None]
    codes = (means * ITEM_SCALE).round().clip(-127, 127).astype(np.int8)
    block_weights = np.ascontiguousarray((gated[items] * real).mT)
    return Sketch(
        items=items,
        groups=tops[items[:, 0]].astype(np.int32),
        codes=np.ascontiguousarray(np.pad(codes, [(0, 0), (0, -codes.shape[1] % 8)])[items].mT),
        weights=block_weights,
        centres=unit(means[items].sum(axis=1, where=real)),
        peaks=block_weights.max(axis=2),
        affinities=np.stack([gated[group].sum(axis=0) for group in groups]),
        probes=MOST_PROBES,
    )


def with_enough_probes(scorer: Scorer, plan: Sketch, histories: Histories) -> Sketch:
    """Measure how few blocks hold nearly all the best items, for users and for odd baskets."""
    random = np.random.default_rng(0)
    if len(plan.items) <= FEWEST_PROBES:
        return plan
    block_of = np.zeros(scorer.item_count, int)
    block_of[plan.items[plan.items >= 0]] = np.nonzero(plan.items >= 0)[0]
    rules = Rules(np.ones(scorer.item_count, bool))

    def probes_needed(history: History) -> Places:
        profile = scorer.profile(history)
        assert profile.encoding
        likely = shortlist(profile, plan, rules.eligible(history), None, SHORT, probe=False).items
        items = likely[best(profile.scores(likely), TRIED_DEPTH)]
        ranks = (-block_estimates(plan, profile.encoding)).argsort().argsort()
        # The other terms' best items are on every shortlist.
        offered = np.isin(items, roughly_best(profile.totals * rules.eligible(history), SHORT))
        return np.where(offered, 0, ranks[block_of[items]] + 1)

    def basket(size: int) -> History:
        items = random.choice(scorer.item_count, size, replace=False)
        return NO_HISTORY.plus_chosen(items.tolist(), 0)

    users = [histories[row] for row in random.integers(len(histories.offsets) - 1, size=TRIALS)]
    kinds = [[basket(size) for _ in range(TRIALS)] for size in (1, 3)]
    kinds.append([history for history in users if history.interest_count])
    needs = [np.concatenate([[0], *map(probes_needed, kind)]) for kind in kinds]
    enough = max(np.quantile(need, 1 - MISSED_SHARE) for need in needs)
    return replace(plan, probes=int(np.clip(enough, FEWEST_PROBES, MOST_PROBES)))


def _like_with_like(items: Places, vectors: Floats) -> Places:
    """Cut the items in two by 2-means, at a whole number of blocks, and each side likewise."""
    if len(items) <= BLOCK:
        return items
    points = vectors[items] - vectors[items].mean(axis=0)
    direction = points[0]
    for _ in range(6):
        direction = np.sign(points @ direction) @ points
    along = points @ direction
    blocks = math.ceil(len(items) / BLOCK)
    cut = BLOCK * int(np.clip(round((along < 0).sum() / BLOCK), math.ceil(blocks / 8), blocks - 1))
    return np.concatenate(
        [_like_with_like(side, vectors) for side in np.split(items[along.argsort()], [cut])]
    )
