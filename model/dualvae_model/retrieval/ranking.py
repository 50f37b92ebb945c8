"""From a history and the list options to one page of a ranking. Every list goes through here."""

import numpy as np

from dualvae_model.arrays import Indices, Ranked, best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.events.history import History
from dualvae_model.options import DEEPEST, Seen
from dualvae_model.results import Source
from dualvae_model.terms import kernels
from dualvae_model.terms.profiles import Profile, Scorer

HEAD = 50
SHORT, LONG = 120, 2000
FEW_ITEMS = 1000
DIVERSITY_POOL = 1000


def source_of(history: History, seen: Seen) -> Source:
    return "repeat" if seen == "only" else "personal" if history.interest_count else "popular"


def profile_for(scorer: Scorer, history: History, seen: Seen) -> Profile:
    return scorer.repeats(history) if seen == "only" else scorer.profile(history)


def ranking(scorer: Scorer, history: History, rules: Rules, depth: int) -> Ranked:
    """The first `depth` items of a ranking that does not depend on `depth`."""
    head = _stored_head(history, rules)
    if head and depth <= len(head):
        return head[:depth]
    return profile_ranking(profile_for(scorer, history, rules.seen), rules, depth, head)


def _stored_head(history: History, rules: Rules) -> Ranked | None:
    """What the filters leave of the list that training stored, if that is most of it."""
    if not history.head or rules.seen != "exclude" or rules.boost is not None or rules.diversity:
        return None
    if rules.allowed_count - len(rules.excluded) - len(history.items) <= FEW_ITEMS:
        return None
    head = history.head.ranked
    kept = rules.allowed.take(head.items)
    if len(rules.excluded):
        kept &= ~np.isin(head.items, rules.excluded)
    count = np.count_nonzero(kept)
    return head if count == HEAD else head[kept] if 2 * count >= HEAD else None


def profile_ranking(
    profile: Profile, rules: Rules, depth: int, head: Ranked | None = None
) -> Ranked:
    """In a large catalogue the head comes from a short shortlist and the rest from a long one.

    An item that the head missed stays out, so that scores descend and no page ever changes.
    """
    eligible = rules.eligible(profile.history)
    count = int(np.count_nonzero(eligible))
    shortlisted = count > FEW_ITEMS and len(profile.scorer.blocks)

    def candidates(length: int, probe: bool) -> Indices:
        if shortlisted:
            items = profile.shortlist(eligible, rules.boost, length, probe=probe)
            if len(items) >= length:
                return items
        return np.flatnonzero(eligible).astype(np.int32)

    if not head:
        if not shortlisted:
            return in_order(profile, rules, candidates(DEEPEST, False), depth)
        length = 2 * SHORT if rules.diversity else SHORT
        probe = rules.boost is None and 4 * count > 3 * len(eligible)
        head = in_order(profile, rules, candidates(length, probe), min(depth, HEAD))
        if depth <= HEAD:
            return head
    eligible[head.items] = False
    ceiling = np.inf if rules.diversity else head.scores[-1]
    tail = in_order(profile, rules, candidates(LONG, False), depth - len(head), ceiling)
    return Ranked(*map(np.append, vars(head).values(), vars(tail).values()))


def in_order(
    profile: Profile, rules: Rules, items: Indices, depth: int, ceiling: float = np.inf
) -> Ranked:
    """The best of the given items that score no more than `ceiling`."""
    scores, parts = profile.scored(items, rules.boost)
    above = 0 if ceiling == np.inf else int(np.count_nonzero(scores > ceiling))
    places = best(scores, max(DIVERSITY_POOL, depth) if rules.diversity else above + depth)[above:]
    scores, parts = scores.take(places), parts.take(places, axis=0)
    # A muted aspect never leads.
    leaders = (parts if rules.boost is None else np.where(rules.boost, parts, -np.inf)).argmax(1)
    ranked = Ranked(items.take(places), scores, leaders.astype(np.int8))
    if not rules.diversity:
        return ranked
    aspects = profile.scorer.aspect_count
    return ranked[best(kernels.discounted(scores, ranked.aspects, aspects, rules.diversity), depth)]
