"""From a history and the list options to one page of a ranking. Every list goes through here."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from model.scoring import kernels
from model.scoring.arrays import Floats, Indices, Mask, Places, best
from model.scoring.history import NO_HISTORY, History
from model.scoring.profiles import Profile, Scorer

DEEPEST = 500
HEAD = 50
SHORT, LONG = 120, 2000
FEW_ITEMS = 1000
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

    In a large catalogue its head comes from a short shortlist and the rest from a long one. An
    item that the short one missed stays out, so that scores descend and no page ever changes.
    """
    eligible = eligible_items(profile.history, rules)
    estimates = None
    if np.count_nonzero(eligible) > FEW_ITEMS and profile.estimable:
        estimates = profile.estimates(rules.boost) * eligible

    def scored(count: int) -> tuple[Indices, Floats]:
        items = NO_HISTORY.items if estimates is None else kernels.shortlist(estimates, count)
        if len(items) < count:
            items = np.flatnonzero(eligible).astype(np.int32)
        return items, profile.scores(items, rules.boost)

    if estimates is None:
        return in_order(profile, rules, *scored(DEEPEST), depth)
    plain = rules.boost is None and not rules.diversity
    head = in_order(profile, rules, *scored(SHORT if plain else 2 * SHORT), min(depth, HEAD))
    if depth <= HEAD:
        return head
    items, scores = scored(LONG)
    later = ~np.isin(items, head.items, kind="table")
    if not rules.diversity:
        scores[scores > head.scores[-1]] = -np.inf
    tail = in_order(profile, rules, items[later], scores[later], depth - HEAD)
    return Ranked(np.append(head.items, tail.items), np.append(head.scores, tail.scores))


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
