"""From a history and the list rules to the top of a ranking. Every list goes through here."""

import numpy as np
from numba import float32, int8, int64
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Ranked, best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.compiled import FLOATS, kernel, readonly
from dualvae_model.retrieval.shortlists import shortlist
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.scoring import Profile

# The first places come from a short shortlist, and the rest from a long one.
FIRST_PLACES, SHORT, LONG = 50, 120, 2000
# Up to this many eligible items are all scored.
FEW_ITEMS = 1000
DIVERSITY_POOL = 1000


def usable_part(stored: Ranked, rules: Rules, seen_count: int) -> Ranked | None:
    """What the filters leave of a list that training stored, if that is most of it."""
    if rules.seen != "exclude" or rules.boost is not None or rules.diversity:
        return None
    if rules.allowed_count - len(rules.excluded) - seen_count <= FEW_ITEMS:
        return None
    kept = rules.allowed.take(stored.items)
    if len(rules.excluded):
        kept &= ~np.isin(stored.items, rules.excluded)
    count = np.count_nonzero(kept)
    return stored if count == len(stored) else stored[kept] if 2 * count >= len(stored) else None


def ranking(
    profile: Profile, sketch: Sketch | None, rules: Rules, depth: int, first: Ranked | None = None
) -> Ranked:
    """The top `depth` items of a ranking that does not depend on `depth`.

    `first` holds its first places, if they are known. An item that those missed stays out, so
    that scores descend and no page ever changes.
    """
    eligible = rules.eligible(profile.history)
    count = int(np.count_nonzero(eligible))
    if sketch is None or count <= FEW_ITEMS:
        return in_order(profile, rules, np.flatnonzero(eligible).astype(np.int32), depth)

    def candidates(length: int, probe: bool) -> Indices:
        items = shortlist(profile, sketch, eligible, rules.boost, length, probe)
        return items if len(items) >= length else np.flatnonzero(eligible).astype(np.int32)

    if not first:
        length = 2 * SHORT if rules.diversity else SHORT
        probe = rules.boost is None and 4 * count > 3 * len(eligible)
        first = in_order(profile, rules, candidates(length, probe), min(depth, FIRST_PLACES))
    if depth <= len(first):
        return first[:depth]
    eligible[first.items] = False
    ceiling = np.inf if rules.diversity else first.scores[-1]
    rest = in_order(profile, rules, candidates(LONG, False), depth - len(first), ceiling)
    return Ranked(*map(np.append, vars(first).values(), vars(rest).values()))


def in_order(
    profile: Profile, rules: Rules, items: Indices, depth: int, ceiling: float = np.inf
) -> Ranked:
    """The best of the given items that score no more than `ceiling`."""
    scores = profile.scores(items, rules.boost)
    above = 0 if ceiling == np.inf else int(np.count_nonzero(scores > ceiling))
    places = best(scores, max(DIVERSITY_POOL, depth) if rules.diversity else above + depth)[above:]
    items, scores = items.take(places), scores.take(places)
    parts = profile.by_aspect(items)
    if rules.boost is not None:
        parts = np.where(rules.boost, parts * rules.boost, -np.inf)  # A muted aspect never leads.
    ranked = Ranked(items, scores, parts.argmax(axis=1).astype(np.int8))
    if not rules.diversity:
        return ranked
    return ranked[best(_discounted(scores, ranked.aspects, parts.shape[1], rules.diversity), depth)]


@kernel(FLOATS, readonly(int8), int64, float32)
def _discounted(
    scores: Floats, leaders: NDArray[np.int8], aspects: int, diversity: float
) -> Floats:
    """Descending scores, each lowered for the better ones that its aspect leads."""
    led, lowered = np.zeros(aspects, np.float32), np.empty_like(scores)
    for place, score in enumerate(scores):
        led[leaders[place]] += 1
        lowered[place] = min(score, score * led[leaders[place]] ** np.float32(-2 * diversity))
    return lowered
