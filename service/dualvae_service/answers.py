"""Scoring results as the dictionaries that `schemas.py` describes."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from dualvae_model.arrays import Floats, Ranked, best
from dualvae_model.events.history import History
from dualvae_model.explaining import break_down, summary
from dualvae_model.live import LiveModel
from dualvae_model.retrieval.ranking import source_of
from dualvae_model.terms.profiles import Personal, Profile

Answer = dict[str, Any]


def titled(live: LiveModel, index: int) -> Answer:
    return {"item": live.catalogue.ids[index], "title": live.catalogue.titles[index]}


def listed_items(live: LiveModel, ranked: Ranked) -> list[Answer]:
    ids, titles, first_new = live.catalogue.ids, live.catalogue.titles, live.first_new_item
    rows = zip(ranked.items.tolist(), ranked.scores, ranked.aspects.tolist(), strict=True)
    return [
        {"item": ids[i], "score": score, "title": titles[i], "aspect": top, "new": i >= first_new}
        for i, score, top in rows
    ]


def explanation(
    live: LiveModel, user_id: str | None, history: History, index: int, boost: Floats | None
) -> Answer:
    profile = live.scorer.profile(history)
    breakdown = break_down(profile, index, boost)
    scores, of_user = breakdown.parts, user_probabilities(profile)
    of_item = live.scorer.weights.item_probabilities[index]
    # The parts of a score all have its sign.
    shares = scores / breakdown.score if breakdown.score > 0 else np.zeros_like(scores)
    return {
        "user": user_id,
        **titled(live, index),
        "model": live.version,
        "source": source_of(history, "exclude"),
        "score": breakdown.score,
        "seen": index in history.items.tolist(),
        "new": index >= live.first_new_item,
        "aspects": [
            {
                "aspect": aspect,
                "name": live.aspect_names[aspect],
                "score": scores[aspect],
                "share": shares[aspect],
                "latent": breakdown.latent[aspect],
                "links": breakdown.links[aspect],
                "user_probability": of_user[aspect],
                "item_probability": of_item[aspect],
            }
            for aspect in best(scores, len(scores)).tolist()
        ],
        "because": [
            titled(live, reason.item) | {"score": reason.score, "aspect": reason.aspect}
            for reason in breakdown.reasons
        ],
        "summary": summary(live, profile, index, breakdown),
    }


def user_probabilities(profile: Profile) -> Floats:
    if isinstance(profile, Personal):
        return profile.encoding.probabilities
    return np.full(profile.scorer.aspect_count, 1 / profile.scorer.aspect_count, np.float32)


def named_probabilities(live: LiveModel, probabilities: Floats) -> list[Answer]:
    return [
        {"aspect": aspect, "name": name, "probability": probabilities[aspect]}
        for aspect, name in enumerate(live.aspect_names)
    ]


def item(live: LiveModel, index: int) -> Answer:
    return titled(live, index) | {
        "categories": live.catalogue.categories[index],
        "available": live.catalogue.available[index],
        "new": index >= live.first_new_item,
        "interactions": live.bundle.items.counts[index],
        "aspects": named_probabilities(live, live.scorer.weights.item_probabilities[index]),
    }


def moment(seconds: float) -> datetime | None:
    """None where the time is unknown or outside the calendar."""
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        return None
