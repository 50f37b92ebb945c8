"""Scoring results as the dictionaries that `schemas.py` describes."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from model.scoring.arrays import Floats
from model.scoring.explaining import break_down, summary
from model.scoring.history import History
from model.scoring.live import LiveModel
from model.scoring.profiles import Personal, Profile
from model.scoring.ranking import Ranked, aspect_scores, leading

Answer = dict[str, Any]


def titled(live: LiveModel, index: int) -> Answer:
    return {"item": live.catalogue.ids[index], "title": live.catalogue.titles[index]}


def listed_items(
    live: LiveModel, profile: Profile, ranked: Ranked, boost: Floats | None, breakdown: bool
) -> list[Answer]:
    ids, titles, first_new = live.catalogue.ids, live.catalogue.titles, live.first_new_item
    parts = aspect_scores(profile, ranked.items, boost)
    rows = zip(ranked.items.tolist(), ranked.scores, leading(parts, boost).tolist(), strict=True)
    items = [
        {"item": ids[i], "score": score, "title": titles[i], "aspect": top, "new": i >= first_new}
        for i, score, top in rows
    ]
    if breakdown:
        for item, row in zip(items, parts, strict=True):
            item["aspect_scores"] = row
    return items


def explanation(
    live: LiveModel, user_id: str | None, history: History, index: int, boost: Floats | None
) -> Answer:
    profile = live.scorer.profile(history)
    breakdown = break_down(profile, index, boost)
    scores = breakdown.latent + breakdown.links
    positive = np.maximum(scores, 0)
    columns = {
        "score": scores,
        "share": positive / max(positive.sum(), 1e-37),
        "latent": breakdown.latent,
        "links": breakdown.links,
        "user_probability": user_probabilities(profile),
        "item_probability": live.scorer.weights.item_probabilities[index],
    }
    return {
        "user": user_id,
        **titled(live, index),
        "model": live.version,
        "source": profile.source,
        "score": profile.scores(np.array([index], np.int32), boost)[0],
        "seen": index in history.items,
        "new": index >= live.first_new_item,
        "aspects": [
            {"aspect": aspect, "name": live.aspect_names[aspect]}
            | {name: column[aspect] for name, column in columns.items()}
            for aspect in np.argsort(-scores, kind="stable").tolist()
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
