"""The whole answer to `explain`."""

import numpy as np

from dualvae_model.arrays import Floats, best, shortest_floats
from dualvae_model.events.history import History
from dualvae_model.explaining.parts import break_down
from dualvae_model.explaining.sentences import reason, summary
from dualvae_model.live import LiveModel
from dualvae_model.results import AspectScore, Because, Explanation


def explanation(live: LiveModel, history: History, item: int, boost: Floats | None) -> Explanation:
    """All but the user's id, the review and the ignored ids, which the caller fills in."""
    profile, catalogue = live.scorer.profile(history), live.catalogue
    items, personal = np.array([item], np.int32), profile.encoding is not None
    breakdown = break_down(profile, item, boost)
    [score] = shortest_floats(profile.scores(items, boost))
    parts = breakdown.latent + breakdown.links
    shares = parts.clip(0) / max(parts.clip(0).sum(), 1e-30)
    of_item = live.scorer.dualvae.item_probabilities[item]
    columns = [parts, shares, breakdown.latent, breakdown.links, profile.probabilities, of_item]
    rows = shortest_floats(np.column_stack(columns))
    return Explanation(
        user=None,
        item=catalogue.ids[item],
        title=catalogue.titles[item],
        model=live.version,
        source="personal" if personal else "popular",
        score=score,
        seen=bool(profile.has_seen(items)[0]),
        new=item >= live.first_new_item,
        aspects=[
            AspectScore(aspect, live.aspect_names[aspect], *rows[aspect])
            for aspect in best(parts, len(parts)).tolist()
        ],
        terms=breakdown.terms,
        because=[
            Because(catalogue.ids[c.item], catalogue.titles[c.item], c.score, c.aspect)
            for c in breakdown.citations
        ],
        rest=score - sum(citation.score for citation in breakdown.citations),
        summary=summary(live, item, breakdown, history),
        reason=reason(catalogue, item, breakdown.citations),
        review=None,
        ignored=[],
    )
