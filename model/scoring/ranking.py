"""From a history and the list options to one page of a ranking. Every list goes through here."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from model.scoring.arrays import Floats, Indices, Mask, Places, best
from model.scoring.history import NO_HISTORY, History
from model.scoring.profiles import BASE_CANDIDATES, Personal, Profile, Scorer

DEEPEST = 500
HEAD = 50
FEW_ITEMS = 2000
DIVERSITY_POOL = 1000

Seen = Literal["exclude", "include", "only"]


@dataclass(frozen=True)
class Rules:
    """The list options, in item indices."""

    allowed: Mask  # Available, and in a wanted category.
    excluded: Indices = field(default_factory=lambda: NO_HISTORY.items)
    seen: Seen = "exclude"
    boost: Floats | None = None
    diversity: float = 0


@dataclass(frozen=True)
class Ranked:
    items: Indices
    scores: Floats

    def __getitem__(self, places: slice | Mask) -> "Ranked":
        return Ranked(self.items[places], self.scores[places])


def profile_for(scorer: Scorer, history: History, seen: Seen) -> Profile:
    return scorer.repeats(history) if seen == "only" else scorer.profile(history)


def eligible_items(history: History, rules: Rules) -> Mask:
    eligible = rules.allowed.copy()
    if rules.seen == "only":
        eligible = np.zeros_like(eligible)
        eligible[history.items] = rules.allowed[history.items]
    eligible[history.items if rules.seen == "exclude" else history.rejections()] = False
    eligible[rules.excluded] = False
    return eligible


def ranking(profile: Profile, rules: Rules, depth: int) -> Ranked:
    """The first `depth` items of a ranking that does not depend on `depth`.

    Its head comes from a shortlist where that is safe, and the rest from all eligible items. An
    item that the shortlist missed stays out, so that scores descend and no page ever changes.
    """
    eligible = eligible_items(profile.history, rules)
    head = _head(profile, rules, eligible, depth) if isinstance(profile, Personal) else None
    if head is not None and depth <= HEAD:
        return head
    everything = np.flatnonzero(eligible).astype(np.int32)
    if head is None:
        return in_order(profile, rules, everything, profile.scores(everything, rules.boost), depth)
    everything = np.setdiff1d(everything, head.items, assume_unique=True)
    scores = profile.scores(everything, rules.boost)
    if not rules.diversity:
        scores[scores > head.scores[-1]] = -np.inf
    tail = in_order(profile, rules, everything, scores, depth - HEAD)
    return Ranked(np.append(head.items, tail.items), np.append(head.scores, tail.scores))


def _head(profile: Personal, rules: Rules, eligible: Mask, depth: int) -> Ranked | None:
    if rules.boost is not None or rules.seen != "exclude" or np.count_nonzero(eligible) < FEW_ITEMS:
        return None
    kept = eligible[profile.base]
    if np.count_nonzero(kept) < 0.8 * BASE_CANDIDATES or not profile.links_scale:
        return None
    scores = profile.scores(profile.base, None)
    return in_order(profile, rules, profile.base[kept], scores[kept], min(depth, HEAD))


def in_order(profile: Profile, rules: Rules, items: Indices, scores: Floats, depth: int) -> Ranked:
    """The best of the given items. Diversity discounts each by the better ones of its aspect."""
    places = best(scores, DIVERSITY_POOL if rules.diversity else depth)
    if rules.diversity:
        aspects = leading(aspect_scores(profile, items[places], rules.boost), rules.boost)
        members = aspects[:, None] == np.arange(profile.scorer.aspect_count)
        discounts = members.cumsum(axis=0, dtype=np.float32)[members] ** (-2 * rules.diversity)
        places = places[best(np.minimum(scores[places], scores[places] * discounts), depth)]
    return Ranked(items[places], scores[places])


def aspect_scores(profile: Profile, items: Indices, boost: Floats | None) -> Floats:
    latent, links = profile.parts(items)
    return latent + links if boost is None else (latent + links) * boost


def leading(parts: Floats, boost: Floats | None) -> Places:
    """The aspect that adds most to each item's score. A muted one never leads."""
    aspects: Places = (parts if boost is None else np.where(boost, parts, -np.inf)).argmax(axis=1)
    return aspects
