"""Lay the item latents out for the quick scan in `model.scoring.sketch`."""

import math
from dataclasses import replace

import numpy as np

from dualvae_model.arrays import Floats, Places
from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import NO_HISTORY, Histories, History
from dualvae_model.retrieval.ranking import in_order
from dualvae_model.retrieval.sketch import BLOCK, ITEM_SCALE
from dualvae_model.store.bundle import Formula, Sketch, Weights
from dualvae_model.terms.encoder import unit
from dualvae_model.terms.profiles import Personal, Scorer

FEWEST_PROBES, MOST_PROBES = 32, 192
TRIALS, TRIED_DEPTH, MISSED_SHARE = 250, 20, 0.001


def sketch_of(weights: Weights, formula: Formula) -> Sketch:
    """The published rate saturates, which the scan cannot follow, so its sketch has no blocks."""
    probabilities, gated = weights.item_probabilities, weights.gated(formula)
    means = np.einsum("ia,iaw->iw", probabilities * weights.latent_step, weights.item_latents)
    tops = probabilities.argmax(axis=1)
    groups = [np.flatnonzero(tops == aspect) for aspect in range(probabilities.shape[1])]
    if len(means) > FEWEST_PROBES * BLOCK:
        groups = [_like_with_like(group, means) for group in groups]
    padded = [np.append(group, np.full(-len(group) % BLOCK, -1)) for group in groups]
    items = np.concatenate(padded).astype(np.int32).reshape(-1, BLOCK)
    items = items[:0] if formula.published else items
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


def with_enough_probes(scorer: Scorer, histories: Histories) -> Sketch:
    """Measure how few blocks hold nearly all the best items, for users and for odd baskets."""
    plan, random = scorer.sketch, np.random.default_rng(0)
    if len(plan.items) <= FEWEST_PROBES:
        return plan
    block_of = np.zeros(scorer.item_count, int)
    block_of[plan.items[plan.items >= 0]] = np.nonzero(plan.items >= 0)[0]
    rules = Rules(np.ones(scorer.item_count, bool))

    def probes_needed(history: History) -> Places:
        profile = Personal(scorer, history)
        likely = profile.shortlist(rules.eligible(history), None, 100, probe=False)
        items = in_order(profile, rules, likely, TRIED_DEPTH).items
        ranks = (-profile.promises(profile.queries())).argsort().argsort()
        return np.where(np.isin(items, profile.base), 0, ranks[block_of[items]] + 1)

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
