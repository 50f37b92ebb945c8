"""From a history and the list rules to the top of a ranking. Every list goes through here."""

import numpy as np
from numba import float32, int8, int64
from numpy.typing import NDArray

from dualvae_model.arrays import Floats, Indices, Ranked, best
from dualvae_model.catalogue.rules import Rules
from dualvae_model.compiled import FLOATS, kernel, readonly
from dualvae_model.retrieval.shortlists import Shortlist, shortlist
from dualvae_model.retrieval.sketch import Sketch
from dualvae_model.scoring import Profile
from dualvae_model.selection import among

# The first places come from a short shortlist, and the rest from a long one.
FIRST_PLACES, SHORT, LONG = 50, 120, 2000
# If one of the top places goes to an item that the short list only just held, the estimates are
# poor for this history, and a longer list is drawn.
CHECKED_PLACES = 20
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

    def candidates(length: int, probe: bool) -> Shortlist:
        found = shortlist(profile, sketch, eligible, rules.boost, length, probe)
        if len(found.items) >= length:
            return found
        return Shortlist(np.flatnonzero(eligible).astype(np.int32), found.doubtful[:0])

    if not first:
        # A long history's aspects differ more, and the scan stands one blend in for all of them.
        length = min(SHORT * (1 + bool(rules.diversity)) + 2 * len(profile.sources), LONG // 2)
        items, doubtful = candidates(length, rules.boost is None and 4 * count > 3 * len(eligible))
        places = min(max(depth, CHECKED_PLACES), FIRST_PLACES)
        first = in_order(profile, rules, items, places)
        if not rules.diversity and among(doubtful, first.items[:CHECKED_PLACES]).any():
            first = in_order(profile, rules, candidates(LONG // 2, False).items, places)
    if depth <= len(first):
        return first[:depth]
    eligible[first.items] = False
    ceiling = np.inf if rules.diversity else first.scores[-1]
    rest = in_order(profile, rules, candidates(LONG, False).items, depth - len(first), ceiling)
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
